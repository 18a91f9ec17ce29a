"""Reading the collection."""

from contextlib import AbstractContextManager
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from scenedex.collection import Collection, workspace_of
from scenedex.curate.audit.records import Finding
from scenedex.ingest.report import NAMED
from scenedex.query import previews
from scenedex.query.listing import ImageInfo, Page
from scenedex.upkeep.status import Status
from scenedex.web.replies import JPEG, jpeg, reply
from scenedex.web.routes.parameters import MOST, Limit, Offset, with_records
from scenedex_storage.catalog.filter import Filter


def router(collection: Collection, turn: AbstractContextManager[Any]) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["images"])

    @router.get("/status", response_model=Status)
    def status() -> Response:
        """Counts, labels, the model, runs, workers and the first failed files."""
        return reply(collection.status(failed=NAMED))

    @router.get("/images", response_model=Page)
    @with_records
    def browse(
        filter: Filter,
        sort: str | None = None,
        offset: Offset = 0,
        limit: Limit = 100,
    ) -> Response:
        """A page of the images that pass a filter. `sort` is an attribute such as `size`, or `-size` to fall."""
        return reply(collection.browse(filter=filter, sort=sort, offset=offset, limit=limit))

    @router.get("/sample", response_model=list[ImageInfo])
    @with_records
    def sample(filter: Filter, count: Annotated[int, Query(ge=1, le=MOST)] = 30) -> Response:
        """The unlabelled images that are most worth labelling next."""
        return reply(collection.sample(count, filter=filter))

    @router.get("/findings", response_model=list[Finding])
    @with_records
    def findings(filter: Filter, dismissed: bool = False, offset: Offset = 0, limit: Limit = 100) -> Response:
        """What the last audit found, with scores and reasons: issue by issue, the worst first."""
        return reply(collection.findings(filter, dismissed=dismissed, offset=offset, limit=limit))

    @router.get("/images/{id}", response_model=ImageInfo)
    def image(id: str) -> Response:
        """One image's path, label and attributes."""
        return reply(collection.image(id))

    @router.get("/images/{id}/thumbnail", **JPEG)
    def thumbnail(id: str) -> Response:
        """A JPEG that is 256 pixels long."""
        return Response(collection.thumbnail(id), 200, {"Cache-Control": "private, max-age=30"}, "image/jpeg")

    @router.get("/images/{id}/preview", **JPEG)
    def preview(id: str) -> Response:
        """A JPEG of up to 2,048 pixels. The header `Scenedex-From` is `file`, or `thumbnail` if the file is away."""
        with turn:
            rendered, is_from_file = previews.of_image(workspace_of(collection), id)
        cache = "private, max-age=30" if is_from_file else "no-store"
        return jpeg(rendered, {"Cache-Control": cache, "Scenedex-From": "file" if is_from_file else "thumbnail"})

    return router
