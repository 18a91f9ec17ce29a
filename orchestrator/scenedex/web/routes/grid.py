"""What the page's grid and map are made from."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Response

from scenedex.collection import Collection, workspace_of
from scenedex.curate import map as mapping
from scenedex.curate.grid.listings import Listings, Opened, Rows
from scenedex.curate.grid.views import NotGuessedError, View
from scenedex.query.counts import Counts, counts
from scenedex.query.filters import resolve
from scenedex.web.jobs import Job, Jobs
from scenedex.web.orders import Order
from scenedex.web.replies import reply
from scenedex.web.routes.edits import Changed, edited
from scenedex.web.routes.parameters import Limit, Offset, check_edit, with_records
from scenedex_storage.catalog.filter import Filter
from scenedex_workers import limits
from scenedex_workers.search.options import SearchOptions

_Ranges = Annotated[list[tuple[int, int]], Body(embed=True, max_length=100_000, examples=[[[0, 10]]])]
_Fitting = Annotated[bool, Body(description="Pass over the images that no longer fit the view.")]


def router(collection: Collection, listings: Listings, jobs: Jobs) -> APIRouter:
    router, workspace = APIRouter(prefix="/api", tags=["grid"]), workspace_of(collection)
    checked = [Depends(check_edit)]

    @router.get("/counts", response_model=Counts)
    @with_records
    def count(view: View) -> Response:
        """How many images pass a filter, and how many each label, split, issue and cluster would give."""
        filter, catalog = resolve(workspace, view.filter), workspace.log().catalog
        return reply(counts(catalog, filter, view.in_area(catalog)))

    @router.post("/listings", response_model=Opened, responses={202: {"model": Job}})
    @with_records
    def open_listing(view: View) -> Response:
        """Fix the order of a view's images. If guesses lack, it answers with their job: then ask again."""
        try:
            return reply(listings.open(view))
        except NotGuessedError:
            return reply(
                jobs.submit(Order("guess", options=SearchOptions(filter=resolve(workspace, view.filter)))), 202
            )

    @router.get("/listings/{id}", response_model=Rows)
    def rows(id: str, offset: Offset = 0, limit: Limit = 100) -> Response:
        """Some of a listing's images, as they are now."""
        return reply(listings.rows(id, offset, limit))

    @router.post("/listings/{id}/labels", response_model=Changed, dependencies=checked)
    def label(
        id: str,
        ranges: _Ranges,
        label: Annotated[str | None, Body(max_length=limits.LABEL_CHARACTERS)],
        fitting: _Fitting = False,
    ) -> Response:
        """Set or clear the label of a listing's images. Each range is a first index and one past the last."""
        return edited(collection, listings.label(id, ranges, label, fitting=fitting))

    @router.post("/listings/{id}/accept", response_model=Changed, dependencies=checked)
    def accept(id: str, ranges: _Ranges) -> Response:
        """Give images their guesses, unless they are unknown or have been labelled since the listing was opened."""
        return edited(collection, listings.accept(id, ranges))

    @router.post("/listings/{id}/remove", response_model=Changed, dependencies=checked)
    def remove(id: str, ranges: _Ranges, fitting: _Fitting = False) -> Response:
        """Take a listing's images out of the collection. Their files stay."""
        return edited(collection, listings.remove(id, ranges, fitting=fitting))

    @router.post("/listings/{id}/dismiss", response_model=Changed, dependencies=checked)
    def dismiss(id: str, ranges: _Ranges, issue: Annotated[str, Body(examples=["blurry"])]) -> Response:
        """Dismiss one issue of a listing's images for good."""
        return edited(collection, collection.dismiss(listings.ids(id, ranges), filter=Filter(issue=issue)))

    @router.get("/map", response_model=mapping.MapPoints)
    def points() -> Response:
        """The images' places on the last map that was drawn, from 1 to 10,000 in each direction."""
        return reply(mapping.points(workspace.log().catalog))

    return router
