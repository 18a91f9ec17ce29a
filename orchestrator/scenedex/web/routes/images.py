"""Reading the collection."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from scenedex.collection import Collection
from scenedex.curate.audit.records import Finding
from scenedex.ingest.report import NAMED
from scenedex.query.listing import ImageInfo, Page
from scenedex.upkeep.status import Status
from scenedex.web.replies import reply
from scenedex.web.routes.parameters import MOST, with_records
from scenedex_storage.catalog.filter import Filter

_Offset = Annotated[int, Query(ge=0, le=2**40)]
_Limit = Annotated[int, Query(ge=0, le=MOST)]


def router(collection: Collection) -> APIRouter:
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
        offset: _Offset = 0,
        limit: _Limit = 100,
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
    def findings(filter: Filter, dismissed: bool = False, offset: _Offset = 0, limit: _Limit = 100) -> Response:
        """What the last audit found, with scores and reasons: issue by issue, the worst first."""
        return reply(collection.findings(filter, dismissed=dismissed, offset=offset, limit=limit))

    @router.get("/images/{id}", response_model=ImageInfo)
    def image(id: str) -> Response:
        """One image's path, label and attributes."""
        return reply(collection.image(id))

    @router.get("/images/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def thumbnail(id: str) -> Response:
        """A JPEG that is 256 pixels long."""
        return Response(collection.thumbnail(id), 200, {"Cache-Control": "private, max-age=30"}, "image/jpeg")

    return router
