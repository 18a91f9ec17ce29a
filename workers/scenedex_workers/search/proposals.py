"""A query's best contents by a method's own score, before they are ranked again."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_workers.arrays import Array
from scenedex_workers.search.methods import Method
from scenedex_workers.search.nearest import Nearest
from scenedex_workers.search.passing import Passing
from scenedex_workers.search.segments import Segment, best

_SPARE = 16  # Contents asked for beyond those wanted, since segments still hold removed ones.
_nearest: WeakKeyDictionary[Catalog, dict[tuple[Segment, ...], Nearest]] = WeakKeyDictionary()


class Proposals:
    """Each call gives content hashes and their scores, best first. A large segment scores only its likeliest rows."""

    def __init__(self, catalog: Catalog, segments: Sequence[Segment], method: Method, query: Array) -> None:
        self._catalog, self._method, self._query = catalog, method, query
        self._listed = tuple(each for each in segments if method.compares == "vector" and each.has_lists)
        self._others = [each for each in segments if not (method.compares == "vector" and each.has_lists)]
        self._scanned: dict[Segment, Array] = {}  # The scores of every row, where they have been computed.

    def best(self, count: int) -> tuple[Array, Array]:
        """Among all images."""
        asked = count + _SPARE
        while True:
            hashes, scores = self._merged([None] * len(self._others), self._all_listed(), asked)
            present = np.unique(self._catalog.with_content(hashes)[0])[:count]
            if len(present) == count or len(hashes) < asked:
                return hashes[present], scores[present]
            asked *= 4

    def best_passing(self, count: int, passing: Passing) -> tuple[Array, Array]:
        """Among the images that pass a filter."""

        def allowed(segment: Segment) -> Array:
            return passing.holds(self._catalog, segment.contents.among(self._catalog))

        def rows(segment: Segment) -> Array:
            return np.flatnonzero(passing.once(segment, lambda: allowed(segment)))

        listed = passing.once(self._listed, lambda: Nearest(self._listed, allowed)) if self._listed else None
        return self._merged(list(map(rows, self._others)), listed, count)

    def _all_listed(self) -> Nearest | None:
        if not self._listed:
            return None
        known = _nearest.setdefault(self._catalog, {})
        return known.get(self._listed) or known.setdefault(self._listed, Nearest(self._listed))

    def _merged(self, among: Sequence[Array | None], listed: Nearest | None, count: int) -> tuple[Array, Array]:
        found = [listed.to(self._query, count)] if listed else []
        least = found[0][1].min() if found and len(found[0][1]) >= count else -np.inf
        for segment, rows in zip(self._others, among, strict=True):
            rows, scores = self._scored(segment, rows, count)
            if not listed or scores.max(initial=-np.inf) >= least:
                top = best(scores, count)
                found.append((segment.hashes[rows[top]], scores[top]))
        hashes, scores = map(np.concatenate, zip((np.empty(0, np.uint64), np.empty(0)), *found, strict=True))
        hashes, first = np.unique(hashes, return_index=True)
        order = np.argsort(-scores[first], kind="stable")[:count]
        return hashes[order], scores[first[order]]

    def _scored(self, segment: Segment, rows: Array | None, count: int) -> tuple[Array, Array]:
        if (known := self._scanned.get(segment)) is not None:
            return (np.arange(len(known)), known) if rows is None else (rows, known[rows])
        rows, scores = self._method.scorer(segment)(self._query, count, rows)
        if len(rows) == len(segment.hashes):
            self._scanned[segment] = scores
        return rows, scores
