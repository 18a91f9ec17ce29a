"""Which images a view of the grid shows, in which order, and with what hints."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from scenedex.curate import labels as labelling
from scenedex.curate import map as mapping
from scenedex.curate.audit.review import findings
from scenedex.curate.sampling import sample
from scenedex.curate.selection import positions_by_id
from scenedex.model.predict import predict
from scenedex.model.suspects import suspects
from scenedex.query.listing import in_order
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import UsageError
from scenedex_storage.format.columns import Array
from scenedex_storage.options import Option, check

_SAMPLED = 60
_SUGGESTED = 30  # For each name.
_SHOWS = ("guesses", "suspects", "sample")


@dataclass(frozen=True, kw_only=True)
class View:
    show: Annotated[
        str | None,
        Option(
            "The unlabelled images with their `guesses`, least certain first; `suspects`; or a `sample` to label next.",
            choices=_SHOWS,
        ),
    ] = None
    name: Annotated[list[str], Option("Classes for which to suggest images.", longest=100)] = field(
        default_factory=list
    )
    area: Annotated[str | None, Option("A polygon on the map: x and y in turn, split by commas.")] = None
    sort: Annotated[str | None, Option("As for `/api/images`.")] = None
    filter: Filter = field(default_factory=Filter)

    def __post_init__(self) -> None:
        check(self)

    def in_area(self, catalog: Catalog) -> Array | bool:
        if self.area is None:
            return True
        parts = self.area.split(",")
        if len(parts) not in range(6, 1001, 2) or not all(each.isdecimal() and len(each) < 6 for each in parts):
            raise UsageError("an area is 3 to 500 corners on the map, as whole numbers that are split by commas")
        return mapping.inside(catalog, list(map(int, parts)))


@dataclass(frozen=True, slots=True)
class Hint:
    """A model's `guess` for an image, or the `reason` why it is shown."""

    guess: str | None = None
    confidence: float | None = None
    unknown: bool = False
    reason: str | None = None


class NotGuessedError(Exception):
    """Some images of a view have not been classified yet, which can take long."""


class Guesses:
    """The classifier's guesses by content. They are kept until it is trained again."""

    def __init__(self) -> None:
        self._known: tuple[str, dict[int, Hint | None]] = "", {}

    def of(self, catalog: Catalog, positions: Array) -> list[Hint | None]:
        classifier, known = self._known
        if classifier != catalog.require_classifier()[0] and len(positions):
            raise NotGuessedError
        try:
            return [known[content] for content in catalog.attribute("hash", positions).tolist()]
        except KeyError:
            raise NotGuessedError from None

    def make(self, workspace: Workspace, filter: Filter) -> int:
        catalog = workspace.log().catalog
        classifier, asked = catalog.require_classifier()[0], replace(filter, unlabelled=True).positions(catalog)
        found: dict[int, Hint | None] = dict.fromkeys(catalog.attribute("hash", asked).tolist())
        predictions = predict(workspace, filter)
        positions = positions_by_id(catalog, [each.id for each in predictions])
        for content, each in zip(catalog.files.at("hash", positions).tolist(), predictions, strict=True):
            found[content] = Hint(each.label, each.confidence, each.unknown)
        self._known = classifier, (self._known[1] if self._known[0] == classifier else {}) | found
        return len(predictions)


def images_of(workspace: Workspace, catalog: Catalog, view: View, guesses: Guesses) -> tuple[Array, list[Hint | None]]:
    """The positions in order, and a hint for each or none at all."""
    passing = view.filter.mask(catalog) & view.in_area(catalog)
    if view.show == "guesses":
        positions = np.flatnonzero(passing & (catalog.labels == 0))
        hints = guesses.of(catalog, positions)
        order = np.argsort([(each and each.confidence) or 0 for each in hints], kind="stable").tolist()
        return positions[order], [hints[at] for at in order]
    if not passing.any() or (hinted := _hinted(workspace, catalog, view)) is None:
        positions = np.flatnonzero(passing)
        return (in_order(catalog, positions, view.sort) if view.sort else positions), []
    positions, hints = positions_by_id(catalog, list(hinted)), list(hinted.values())
    kept = np.flatnonzero((positions >= 0) & passing[positions])
    return positions[kept], [hints[at] for at in kept.tolist()]


def _hinted(workspace: Workspace, catalog: Catalog, view: View) -> dict[str, Hint | None] | None:
    """By id, for a view that has an order of its own."""
    if view.name:
        return {each.id: Hint(each.label) for each in labelling.suggest(workspace, view.name, _SUGGESTED, apply=False)}
    if view.show == "suspects":
        found = workspace.read(lambda log: suspects(log, view.filter, None))
        return {each.id: Hint(each.suggested, each.confidence or None, reason=each.reason) for each in found}
    if view.show == "sample":
        return dict.fromkeys(each.id for each in sample(workspace, view.filter, _SAMPLED))
    if view.filter.issue and not view.sort:
        return {each.id: Hint(reason=each.reason) for each in findings(catalog, view.filter)}
    return None
