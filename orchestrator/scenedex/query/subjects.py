"""Sending queries: in this process, to a local pool when there are many, or to the query queue."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar

from scenedex.dispatch.inline import Inline
from scenedex.dispatch.loop import Dispatcher, Task
from scenedex.ingest.sources.found import Found, Unreadable, cause_of
from scenedex.ingest.sources.kinds import ARCHIVE, Selection
from scenedex.ingest.sources.listing import Lister, Location, archive_of, canonical, existing
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.errors import NotFoundError, ScenedexError, UnreadableImageError
from scenedex_workers import limits
from scenedex_workers.media import reading
from scenedex_workers.tasks.messages import Query, Subject

_Reply = TypeVar("_Reply")
_FEW = 600
_FEW_BYTES = 256 * 2**20
Image = Location | bytes | Subject
Images = Image | Iterable[Image]


def as_list(images: Images) -> list[Image]:
    return [images] if isinstance(images, str | os.PathLike | bytes | Subject) else list(images)


def subjects(images: Images) -> Iterator[Subject | Unreadable]:
    """Each image that is given or lies in a folder, an archive or a prefix that is."""
    for image in as_list(images):
        if isinstance(image, Subject):
            yield image
        elif isinstance(image, bytes):
            yield Subject("(bytes)", image)
        elif archive_of(path := canonical(image)):
            yield Subject(path, id=f"{image_ids([path])[0]:016x}")
        elif os.path.isfile(existing(image)) and not ARCHIVE.search(path):
            yield _loaded(Found(path, os.path.getsize(path), 0, ""))
        else:
            empty = True
            for each in Lister(Selection()).walk(path):
                if isinstance(each, Found | Unreadable):
                    empty = False
                    yield each if isinstance(each, Unreadable) else _loaded(each)
            if empty:
                raise NotFoundError(f"there is no image in {os.fspath(image)}")


def are_few(asked: Iterator[Subject | Unreadable]) -> tuple[bool, Iterator[Subject | Unreadable]]:
    """Whether answering here is quicker than starting a pool, and the same subjects again."""
    ahead, size = [], 0
    for subject in asked:
        ahead.append(subject)
        size += len(subject.data or b"") if isinstance(subject, Subject) else 0
        if len(ahead) > _FEW or (size > _FEW_BYTES and len(ahead) > 1):
            return False, chain(ahead, asked)
    return True, iter(ahead)


def _loaded(found: Found) -> Subject | Unreadable:
    try:
        limits.check_bytes(found.size)
        return Subject(found.path, reading.read(found.path) if found.data is None else found.data)
    except reading.FILE_ERRORS as error:
        return Unreadable(found.path, cause_of(error))


def ask(
    dispatcher: Dispatcher | Inline,
    asked: Iterable[Subject | Unreadable],
    request: Callable[[Subject], Query[_Reply]],
    unreadable: Callable[[str, str], _Reply],
) -> list[_Reply]:
    """A reply for each subject, in order. An unreadable one gets `unreadable(name, message)`, unless all are."""
    replies: dict[int, _Reply] = {}
    errors: list[ScenedexError] = []

    def keep(index: int, reply: _Reply) -> None:
        replies[index] = reply
        dispatcher.watcher.progress("Querying", len(replies), None)

    def fail(index: int, name: str, error: ScenedexError) -> None:
        if not isinstance(error, UnreadableImageError):
            raise error
        errors.append(error)
        keep(index, unreadable(name, str(error)))

    for index, subject in enumerate(asked):
        if isinstance(subject, Unreadable):
            fail(index, subject.path, UnreadableImageError(f"{subject.path}: {subject.cause}"))
        else:
            dispatcher.submit(Task(request(subject), partial(keep, index), partial(fail, index, subject.name)))
    dispatcher.drain()
    if errors and len(errors) == len(replies):
        raise errors[0]
    return [replies[index] for index in range(len(replies))]
