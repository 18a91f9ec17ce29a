"""Listings: a view's images in an order that stays as it is while they are edited, so that none is ever skipped."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scenedex.curate.grid.views import Guesses, Hint, View, images_of
from scenedex.ingest.label_columns import typed_label
from scenedex.query.filters import resolve
from scenedex.query.listing import ImageInfo, infos
from scenedex.workspace import Workspace
from scenedex_storage.catalog import edits
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format.columns import Array

_FIRST = 100
_LISTINGS = 200
_IMAGES = 30_000_000  # In all listings together, at 12 bytes each.

Ranges = Sequence[tuple[int, int]]  # Each from its first index up to, and without, its second.


@dataclass(frozen=True)
class Row:
    """`image` is null while it is removed."""

    image: ImageInfo | None
    hint: Hint | None


@dataclass(frozen=True)
class Rows:
    """`version` is as in the status."""

    version: int
    rows: list[Row]


@dataclass(frozen=True)
class Opened:
    """`first` has the first 100 rows."""

    id: str
    total: int
    first: Rows


@dataclass(frozen=True)
class _Listing:
    """`labels` are those that the images had when it was opened."""

    ids: Array
    labels: Array
    hints: list[Hint | None]
    view: View

    def find(self, catalog: Catalog, indices: Array) -> tuple[Array, Array]:
        """Each image's position, and whether it is still there."""
        positions = catalog.find(self.ids[indices])
        return positions, (positions >= 0) & catalog.are_images(positions)


class Listings:
    """The most recently used ones are kept, in memory."""

    def __init__(self, workspace: Workspace) -> None:
        self.guesses = Guesses()
        self._workspace, self._lock = workspace, threading.Lock()
        self._kept: OrderedDict[str, _Listing] = OrderedDict()

    def open(self, view: View) -> Opened:
        view, catalog = replace(view, filter=resolve(self._workspace, view.filter)), self._workspace.log().catalog
        positions, hints = images_of(self._workspace, catalog, view, self.guesses)
        ids, name = catalog.attribute("id", positions), secrets.token_hex(8)
        with self._lock:
            while len(self._kept) >= _LISTINGS or sum(len(each.ids) for each in self._kept.values()) > _IMAGES:
                self._kept.popitem(last=False)
            self._kept[name] = _Listing(ids, catalog.labels_at(positions), hints, view)
        return Opened(name, len(ids), self.rows(name, 0, _FIRST))

    def rows(self, name: str, offset: int, limit: int) -> Rows:
        listing, catalog = self._get(name), self._workspace.log().catalog
        indices = np.arange(offset, max(min(offset + limit, len(listing.ids)), offset))
        positions, present = listing.find(catalog, indices)
        images, hints = iter(infos(catalog, positions[present])), _hints(catalog, listing, indices, positions)
        rows = [Row(next(images) if there else None, hint) for there, hint in zip(present, hints, strict=True)]
        return Rows(catalog.sequence, rows)

    def ids(self, name: str, ranges: Ranges) -> list[str]:
        """Of the images that are still there."""
        catalog = self._workspace.log().catalog
        return list(map(catalog.id, self._chosen(catalog, name, ranges)[2].tolist()))

    def label(self, name: str, ranges: Ranges, label: str | None, *, fitting: bool) -> int:
        """With `fitting`, the images that edits have taken out of the view are left as they are."""
        log, cleaned = self._workspace.log(), typed_label(label)
        listing, _, positions = self._chosen(log.catalog, name, ranges, fitting)
        doubted = positions if listing.view.show == "suspects" else None
        return edits.label_pictures(log, positions, [cleaned] * len(positions), doubted=doubted)

    def accept(self, name: str, ranges: Ranges) -> int:
        """Give images their guesses, but for unknown ones and those that anyone has labelled meanwhile."""
        log = self._workspace.log()
        listing, indices, positions = self._chosen(log.catalog, name, ranges)
        hints = _hints(log.catalog, listing, indices, positions)
        guesses = [hint.guess if hint and not hint.unknown else None for hint in hints]
        some = np.flatnonzero(list(map(bool, guesses)))
        labels = list(filter(None, guesses))
        return edits.label_pictures(log, positions[some], labels, expected=listing.labels[indices[some]])

    def remove(self, name: str, ranges: Ranges, *, fitting: bool) -> int:
        log = self._workspace.log()
        return edits.remove_files(log, self._chosen(log.catalog, name, ranges, fitting)[2])

    def _get(self, name: str) -> _Listing:
        with self._lock:
            if name not in self._kept:
                raise NotFoundError("this list of images has expired, as it does when the server restarts")
            self._kept.move_to_end(name)
            return self._kept[name]

    def _chosen(
        self, catalog: Catalog, name: str, ranges: Ranges, fitting: bool = False
    ) -> tuple[_Listing, Array, Array]:
        """With the indices and the positions of the images that are still there."""
        listing = self._get(name)
        chosen = np.zeros(len(listing.ids), bool)
        for start, end in ranges:
            if not 0 <= start <= end <= len(chosen):
                raise UsageError(f"{start} to {end} is no range of {len(chosen):,} images")
            chosen[start:end] = True
        indices = np.flatnonzero(chosen)
        positions, present = listing.find(catalog, indices)
        if fitting:
            present &= _still_fit(catalog, listing, indices, positions)
        return listing, indices[present], positions[present]


def _still_fit(catalog: Catalog, listing: _Listing, indices: Array, positions: Array) -> Array:
    """Whether each image still meets those of the view's conditions that an edit can change."""
    view = listing.view
    fit = Filter(label=view.filter.label, unlabelled=view.filter.unlabelled, issue=view.filter.issue).mask(catalog)[
        positions
    ]
    if view.show or view.name:
        fit &= catalog.labels_at(positions) == listing.labels[indices]
    return np.asarray(fit & ~catalog.attribute("confirmed", positions) if view.show == "suspects" else fit)


def _hints(catalog: Catalog, listing: _Listing, indices: Array, positions: Array) -> list[Hint | None]:
    """A hint lapses when its image no longer fits the view, and a classifier's guess when its label is gone."""
    if not listing.hints:
        return [None] * len(indices)
    classes = catalog.label_counts()

    def current(hint: Hint | None, fits: bool) -> Hint | None:
        if not fits:
            return Hint(reason="dealt with") if hint and hint.reason else None
        return None if hint and hint.guess and not listing.view.name and hint.guess not in classes else hint

    fit = _still_fit(catalog, listing, indices, positions).tolist()
    return [current(listing.hints[at], fits) for at, fits in zip(indices.tolist(), fit, strict=True)]
