"""`search`, `classify` and the matching of corners."""

import re
from collections.abc import Sequence
from functools import partial

from scenedex.dispatch.loop import Timeouts
from scenedex.ingest.sources.listing import as_stored
from scenedex.model.corner_index import ensure_corner_index
from scenedex.model.fit import ensure_index
from scenedex.model.predict import STALE
from scenedex.query.sending import TIMEOUTS, send
from scenedex.query.subjects import Image, Images, as_list
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.errors import NotFoundError, NotIndexedError, UsageError
from scenedex_workers.search.methods import METHODS
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Classification, CornerMatch, SearchResult, Subject
from scenedex_workers.tasks import messages


def search(
    workspace: Workspace, images: Images, ids: Sequence[str], text: str | None, options: SearchOptions
) -> list[SearchResult]:
    asked = _asked(images, ids)
    if text and text.strip():
        asked.append(Subject(text, text=text))
    if not asked:
        raise UsageError("give an image, an id or a text to search for")
    worded = any(isinstance(each, Subject) and each.text is not None for each in asked)
    by_vector = options.method in METHODS and METHODS[options.method].compares == "vector"
    if not by_vector and (worded or options.liked or options.disliked):
        raise UsageError("words and feedback go with the descriptor method only")

    def ask(*, first: bool) -> list[SearchResult]:
        request = partial(messages.Search, options=options, needs_whole_index=first)
        return send(workspace, asked, request, lambda name, error: SearchResult(name, [], error))

    patience = Timeouts(no_worker=TIMEOUTS.no_worker)
    try:
        return ask(first=True)
    except NotIndexedError:
        ensure_corner_index(workspace, patience)
    except NotFoundError:
        catalog = workspace.log().catalog
        if catalog.model or not len(catalog.positions()):
            raise
        ensure_index(workspace, patience)  # No ingest has come so far.
    return ask(first=False)


def classify(workspace: Workspace, images: Images, ids: Sequence[str], top: int) -> list[Classification]:
    if not (asked := _asked(images, ids)):
        raise UsageError("give an image or an id to classify")
    request = partial(messages.Classify, top=top)
    found = send(workspace, asked, request, lambda name, error: Classification(name, None, 0, [], error))
    if any(each.stale for each in found):
        workspace.watcher.tell(STALE)
    return found


def match_corners(workspace: Workspace, query: Image, image: str) -> CornerMatch:
    return send(workspace, [query], partial(messages.MatchCorners, image=image), lambda *_: CornerMatch([], []))[0]


def ids_of(workspace: Workspace, images: Sequence[str]) -> list[str]:
    """The ids of the collection's images that are named by id or by path."""
    ids = list(images)
    for index, image in enumerate(images):
        if not re.fullmatch("[0-9a-f]{16}", image):
            catalog = workspace.log().catalog
            [position] = catalog.find(image_ids(as_stored(lambda: workspace.log().catalog, [image]))).tolist()
            if position < 0 or not catalog.are_images(position):
                raise NotFoundError(f"the collection has no image with the id or the path {image!r}")
            ids[index] = catalog.id(position)
    return ids


def _asked(images: Images, ids: Sequence[str]) -> list[Image]:
    return [*as_list(images), *(Subject(image, id=image) for image in ids)]
