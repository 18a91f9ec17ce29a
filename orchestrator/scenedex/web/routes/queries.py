"""Searching and classifying."""

from contextlib import AbstractContextManager
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response, UploadFile

from scenedex.collection import Collection, workspace_of
from scenedex.query import previews
from scenedex.web.replies import JPEG, jpeg, reply
from scenedex.web.routes.parameters import MOST, Count, with_records
from scenedex_storage.errors import UsageError
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Classification, CornerMatch, SearchResult, Subject

_PREVIEW = 768


def router(collection: Collection, turn: AbstractContextManager[Any]) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["queries"])

    @router.post("/search", response_model=SearchResult)
    @with_records
    def search(
        options: SearchOptions,
        image: UploadFile | None = None,
        id: str | None = None,
        text: Annotated[str | None, Query(max_length=MOST)] = None,
    ) -> Response:
        """The best matches for an uploaded `image`, an `id` or a `text`. `liked` and `disliked` ids refine them."""
        with turn:
            subject = _subject(image, id, text)
            return reply(collection.search(subject, **vars(options))[0])

    @router.post("/classify", response_model=Classification)
    def classify(image: UploadFile | None = None, id: str | None = None, top: Count = 1) -> Response:
        """The likeliest labels of an uploaded `image` or an `id`."""
        with turn:
            return reply(collection.classify(_subject(image, id), top=top)[0])

    @router.post("/corners", response_model=CornerMatch)
    def corners(match: str, image: UploadFile | None = None, id: str | None = None) -> Response:
        """Which corners of the query, and of the image with the id `match`, have a partner in the other."""
        with turn:
            return reply(collection.match_corners(_subject(image, id), match))

    @router.post("/preview", **JPEG)
    def preview(image: UploadFile) -> Response:
        """An uploaded `image` as a JPEG of up to 768 pixels. The header `Scenedex-Size` has its own size."""
        with turn:
            return jpeg(previews.of_upload(workspace_of(collection), _subject(image, None), _PREVIEW), {})

    return router


def _subject(image: UploadFile | None, id: str | None, text: str | None = None) -> Subject:
    if sum(map(bool, (image, id, text))) != 1:
        raise UsageError("give one query: a file in the multipart field `image`, an `id`, or for a search a `text`")
    if image:
        return Subject(image.filename or "upload", image.file.read())
    return Subject(id or text or "", id=id or None, text=text or None)
