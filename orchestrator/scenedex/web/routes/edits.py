"""Labelling, removing, deciding about duplicates, dismissing findings, and undoing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Response

from scenedex.collection import Collection, workspace_of
from scenedex.curate.history import EditInfo
from scenedex.model.predict import Prediction
from scenedex.model.suspects import Suspect
from scenedex.web.replies import reply
from scenedex.web.routes.parameters import MOST, Count, Ids, check_edit, with_records
from scenedex_storage.catalog.filter import Filter
from scenedex_workers import limits

_SomeIds = Annotated[tuple[str, ...], Body(max_length=MOST)]


@dataclass(frozen=True)
class Changed:
    changed: int


def edited(collection: Collection, changed: int) -> Response:
    """If anything has changed, a header has the edit's id."""
    headers = {"Scenedex-Edit": str(workspace_of(collection).log().catalog.newest_edit)} if changed else None
    return reply(Changed(changed), headers=headers)


def router(collection: Collection, roots: Sequence[str]) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["edits"], dependencies=[Depends(check_edit)])

    def known(ids: Sequence[str]) -> list[str]:
        """`Collection` also takes paths, which clients may not name."""
        return [collection.image(each).id for each in ids]

    @router.post("/labels", response_model=Changed)
    def label(ids: Ids, label: Annotated[str | None, Body(max_length=limits.LABEL_CHARACTERS)]) -> Response:
        """Set these images' label, or clear it with null. A `fit` job then trains on it."""
        return edited(collection, collection.label(known(ids), label, fit=False))

    @router.post("/labels/rename", response_model=Changed)
    @with_records
    def rename(old: Annotated[str, Body()], new: Annotated[str, Body()], filter: Filter) -> Response:
        """Rename a label, or merge it into another."""
        return edited(collection, collection.rename_label(old, new, filter=filter, fit=False))

    @router.get("/labels/suspects", response_model=list[Suspect])
    @with_records
    def suspects(filter: Filter, limit: Count = 50) -> Response:
        """The labels most likely to be wrong."""
        return reply(collection.suspects(limit=limit, filter=filter))

    @router.get("/labels/suggestions", response_model=list[Prediction])
    def suggestions(name: Annotated[list[str], Query(max_length=100)], each: Count = 10) -> Response:
        """Unlabelled images that an image-text model finds for each class `name`."""
        return reply(collection.suggest(name, each=each))

    @router.post("/remove", response_model=Changed)
    def remove(ids: Ids) -> Response:
        """Take these images out of the collection. Their files stay."""
        return edited(collection, collection.remove(known(ids)))

    @router.post("/decisions", response_model=Changed)
    def decide(keep: _SomeIds = (), drop: _SomeIds = (), different: _SomeIds = (), forget: _SomeIds = ()) -> Response:
        """Store which duplicates to keep or drop, and which images are different, or forget that. No file is moved."""
        changed = collection.decide(
            keep=known(keep), drop=known(drop), different=known(different), forget=known(forget)
        )
        return edited(collection, changed)

    @router.post("/findings/dismiss", response_model=Changed)
    def dismiss(ids: Ids, issue: Annotated[str | None, Body()], restore: Annotated[bool, Body()] = False) -> Response:
        """Dismiss these images' `issue` for good, or with null all that they have. `restore` brings it back."""
        return edited(collection, collection.dismiss(known(ids), filter=Filter(issue=issue), restore=restore))

    @router.get("/history", response_model=list[EditInfo])
    def history(limit: Annotated[int, Query(ge=0, le=MOST)] = 50) -> Response:
        """The edits that can be undone, newest first."""
        return reply(collection.history(limit=limit))

    @router.post("/undo", response_model=EditInfo)
    def undo(edit: int | None = None) -> Response:
        """Take back the newest edit. With its id as `edit`, a repeated request undoes no second one.

        A move of duplicates is undone only if all its files, and their folder, are under the roots.
        """
        return reply(collection.undo(edit, within=roots))

    return router
