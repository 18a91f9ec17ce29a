"""Starting and following long work."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response, UploadFile

from scenedex.web.jobs import Job, Jobs
from scenedex.web.orders import Order
from scenedex.web.replies import reply
from scenedex.web.routes.parameters import MOST, Ids, with_records
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.errors import UsageError
from scenedex_workers.search.options import SearchOptions


def router(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["jobs"])
    started: dict[str, Any] = {"response_model": Job, "status_code": 202}

    @router.get("/roots", response_model=list[str])
    def roots() -> Response:
        """The folders and prefixes under which clients may ingest."""
        return reply(jobs.roots)

    @router.post("/ingest", **started)
    def ingest(
        sources: Ids,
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
    @with_records
    def duplicates(filter: Filter, similar: bool = False) -> Response:
        """Start looking for identical files, copies and edits, and with `similar` for other shots of one moment."""
        return reply(jobs.submit(Order("duplicates", options=SearchOptions(filter=filter), similar=similar)), 202)

    @router.post("/audit", **started)
    def audit() -> Response:
        """Start an audit of the whole collection. `/api/findings` then has what it found."""
        return reply(jobs.submit(Order("audit")), 202)

    @router.post("/clusters", **started)
    @with_records
    def clusters(filter: Filter, k: Annotated[int | None, Query(ge=1, le=2**24)] = None) -> Response:
        """Start dividing images into `k` groups that look alike, or as many as suit them."""
        return reply(jobs.submit(Order("clusters", options=SearchOptions(filter=filter), clusters=k)), 202)

    @router.post("/map", **started)
    def draw_map() -> Response:
        """Start laying the images out in two dimensions. `GET /api/map` then has their places."""
        return reply(jobs.submit(Order("map")), 202)

    @router.post("/predict", **started)
    @with_records
    def predict(filter: Filter) -> Response:
        """Start classifying up to 5,000 unlabelled images. The result has the 600 least certain."""
        return reply(jobs.submit(Order("predict", options=SearchOptions(filter=filter))), 202)

    @router.post("/batch", **started)
    @with_records
    def batch(
        image: list[UploadFile],
        options: SearchOptions,
        kind: Literal["search", "classify"] = "search",
    ) -> Response:
        """Start searching for, or classifying, up to 1,000 files that are each sent as `image`."""
        if options.k > MOST:
            raise UsageError(f"in a batch, k must be at most {MOST:,}")
        order = Order(kind, names=[each.filename or "upload" for each in image], options=options)
        return reply(jobs.submit(order, [each.file.read() for each in image]), 202)

    @router.get("/jobs", response_model=list[Job])
    def listing() -> Response:
        """Recent jobs, newest first."""
        return reply(jobs.all())

    @router.get("/jobs/{id}", response_model=Job)
    def follow(id: str, result: bool = True) -> Response:
        """A job's progress, and unless `result` is false its result once it is done."""
        return reply(jobs.get(id, result=result))

    @router.delete("/jobs/{id}", response_model=Job)
    def cancel(id: str) -> Response:
        """Stop a job. What it has done is kept."""
        return reply(jobs.cancel(id))

    return router
