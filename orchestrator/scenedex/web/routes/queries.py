"""Searching and classifying."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response, UploadFile

from scenedex.collection import Collection
from scenedex.web.replies import reply
from scenedex.web.routes.parameters import MOST, Count, with_records
from scenedex_storage.errors import UsageError
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Classification, CornerMatch, SearchResult, Subject


def router(collection: Collection, *, local: bool) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["queries"])
    # Without a broker, images are decoded here. More at once than there are cores would only cost memory.
    turn: AbstractContextManager[Any] = threading.Semaphore(os.process_cpu_count() or 1) if local else nullcontext()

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

    return router


def _subject(image: UploadFile | None, id: str | None, text: str | None = None) -> Subject:
    if sum(map(bool, (image, id, text))) != 1:
        raise UsageError("give one query: a file in the multipart field `image`, an `id`, or for a search a `text`")
    if image:
        return Subject(image.filename or "upload", image.file.read())
    return Subject(id or text or "", id=id or None, text=text or None)
