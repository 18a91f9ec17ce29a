"""The routes under /api. Each is a few lines around `Collection`, and its docstring is its OpenAPI description."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response, UploadFile

from scenedex.collection import Collection
from scenedex.ingest.report import NAMED
from scenedex.model.predict import Prediction, Suspect
from scenedex.query.listing import ImageInfo, Page
from scenedex.upkeep.status import Status
from scenedex.web.jobs import Job, Jobs
from scenedex.web.orders import Order
from scenedex.web.replies import reply
from scenedex_storage.errors import UsageError
from scenedex_workers import limits
from scenedex_workers.tasks.messages import Classification, CornerMatch, SearchResult, Subject

_MOST = 1000

_Method = Literal["descriptor", "corners", "corner-pairs"]
_Count = Annotated[int, Query(ge=1, le=limits.RESULTS)]
_Feedback = Annotated[tuple[str, ...], Query(max_length=100)]
_Ids = Annotated[list[str], Body(embed=True, min_length=1, max_length=_MOST)]


@dataclass(frozen=True)
class Changed:
    changed: int


def queries(collection: Collection, *, local: bool) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["queries"])
    # Without a broker, images are decoded here. More at once than there are cores would only cost memory.
    turn: AbstractContextManager[Any] = threading.Semaphore(os.cpu_count() or 1) if local else nullcontext()

    @router.post("/search", response_model=SearchResult)
    def search(
        image: UploadFile | None = None,
        id: str | None = None,
        text: Annotated[str | None, Query(max_length=_MOST)] = None,
        k: _Count = 10,
        method: _Method = "descriptor",
        label: str | None = None,
        liked: _Feedback = (),
        disliked: _Feedback = (),
    ) -> Response:
        """The best matches for an uploaded `image`, an `id` or a `text`. `liked` and `disliked` ids refine them."""
        with turn:
            subject = _subject(image, id, text)
            return reply(collection.search(subject, k, method=method, label=label, liked=liked, disliked=disliked)[0])

    @router.post("/classify", response_model=Classification)
    def classify(image: UploadFile | None = None, id: str | None = None, top: _Count = 1) -> Response:
        """The likeliest labels of an uploaded `image` or an `id`."""
        with turn:
            return reply(collection.classify(_subject(image, id), top=top)[0])

    @router.post("/corners", response_model=CornerMatch)
    def corners(match: str, image: UploadFile | None = None, id: str | None = None) -> Response:
        """Which corners of the query, and of the image with the id `match`, have a partner in the other."""
        with turn:
            return reply(collection.match_corners(_subject(image, id), match))

    return router


def images(collection: Collection) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["images"])

    @router.get("/status", response_model=Status)
    def status() -> Response:
        """Counts, labels, the model, runs, workers and the first failed files."""
        return reply(collection.status(failed=NAMED))

    @router.get("/images", response_model=Page)
    def browse(
        label: str | None = None,
        containing: str = "",
        offset: Annotated[int, Query(ge=0, le=2**40)] = 0,
        limit: Annotated[int, Query(ge=0, le=_MOST)] = 100,
    ) -> Response:
        """A page of images. An empty `label` gives the unlabelled ones, and `containing` filters by path."""
        return reply(collection.browse(label=label, containing=containing, offset=offset, limit=limit))

    @router.get("/images/{id}", response_model=ImageInfo)
    def image(id: str) -> Response:
        """One image's path, label and size."""
        return reply(collection.image(id))

    @router.get("/images/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def thumbnail(id: str) -> Response:
        """A JPEG that is 256 pixels long."""
        return Response(collection.thumbnail(id), 200, {"Cache-Control": "private, max-age=30"}, "image/jpeg")

    def known(ids: list[str]) -> list[str]:
        """`Collection` also takes paths, which clients may not name."""
        return [collection.image(each).id for each in ids]

    @router.post("/labels", response_model=Changed)
    def label(ids: _Ids, label: Annotated[str | None, Body(max_length=limits.LABEL_CHARACTERS)]) -> Response:
        """Set these images' label, or clear it with null. A `fit` job then trains on it."""
        return reply(Changed(collection.label(known(ids), label, fit=False)))

    @router.get("/labels/suspects", response_model=list[Suspect])
    def suspects(limit: _Count = 50) -> Response:
        """The labels most likely to be wrong."""
        return reply(collection.suspects(limit=limit))

    @router.get("/labels/suggestions", response_model=list[Prediction])
    def suggestions(name: Annotated[list[str], Query(max_length=100)], each: _Count = 10) -> Response:
        """Unlabelled images that an image-text model finds for each class `name`."""
        return reply(collection.suggest(name, each=each))

    @router.post("/remove", response_model=Changed)
    def remove(ids: _Ids) -> Response:
        """Take these images out of the collection. Their files stay."""
        return reply(Changed(collection.remove(known(ids))))

    return router


def work(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["jobs"])
    started: dict[str, Any] = {"response_model": Job, "status_code": 202}

    @router.get("/roots", response_model=list[str])
    def roots() -> Response:
        """The folders and prefixes under which clients may ingest."""
        return reply(jobs.roots)

    @router.post("/ingest", **started)
    def ingest(
        sources: _Ids,
        labels: Annotated[str | None, Body(max_length=4096)] = None,
        prune: Annotated[bool, Body()] = False,
    ) -> Response:
        """Start an ingest of sources under the roots. `labels` is `folders`, or a file under the roots."""
        return reply(jobs.submit(Order("ingest", sources, labels, prune)), 202)

    @router.post("/fit", **started)
    def fit() -> Response:
        """Start bringing the model up to date."""
        return reply(jobs.submit(Order("fit")), 202)

    @router.post("/duplicates", **started)
    def duplicates() -> Response:
        """Start looking for identical files and copies."""
        return reply(jobs.submit(Order("duplicates")), 202)

    @router.post("/predict", **started)
    def predict() -> Response:
        """Start classifying up to 5,000 unlabelled images. The result has the 600 least certain."""
        return reply(jobs.submit(Order("predict")), 202)

    @router.post("/batch", **started)
    def batch(
        image: list[UploadFile],
        kind: Literal["search", "classify"] = "search",
        k: Annotated[int, Query(ge=1, le=_MOST)] = 10,
        method: _Method = "descriptor",
    ) -> Response:
        """Start searching for, or classifying, up to 1,000 files that are each sent as `image`."""
        order = Order(kind, names=[each.filename or "upload" for each in image], k=k, method=method)
        return reply(jobs.submit(order, [each.file.read() for each in image]), 202)

    @router.get("/jobs", response_model=list[Job])
    def listing() -> Response:
        """Recent jobs, newest first."""
        return reply(jobs.all())

    @router.get("/jobs/{id}", response_model=Job)
    def follow(id: str) -> Response:
        """A job's progress, and its result once it is done."""
        return reply(jobs.get(id))

    @router.delete("/jobs/{id}", response_model=Job)
    def cancel(id: str) -> Response:
        """Stop a job. What it has done is kept."""
        return reply(jobs.cancel(id))

    return router


def _subject(image: UploadFile | None, id: str | None, text: str | None = None) -> Subject:
    if sum(map(bool, (image, id, text))) != 1:
        raise UsageError("give one query: a file in the multipart field `image`, an `id`, or for a search a `text`")
    if image:
        return Subject(image.filename or "upload", image.file.read())
    return Subject(id or text or "", id=id or None, text=text or None)
