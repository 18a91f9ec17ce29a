"""A query's best contents by a method's own score, before they are ranked again."""

from collections.abc import Sequence

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_workers.arrays import Array
from scenedex_workers.search.methods import Method
from scenedex_workers.search.segments import Segment, best

_SPARE = 16  # Contents asked for beyond those wanted, since segments still hold removed ones.


class Proposals:
    """Each call gives content hashes and their scores, best first."""

    def __init__(self, catalog: Catalog, segments: Sequence[Segment], method: Method, query: Array) -> None:
        self._catalog, self._segments, self._method, self._query = catalog, segments, method, query
        self._scanned: dict[Segment, Array] = {}  # The scores of every row, where they have been computed.

    def best(self, count: int) -> tuple[Array, Array]:
        """Among all images. A large segment's approximate index chooses which rows are scored."""
        asked = count + _SPARE
        while True:
            hashes, scores = self._merged([None] * len(self._segments), asked)
            present = np.unique(self._catalog.with_content(hashes)[0])[:count]
            if len(present) == count or len(hashes) < asked:
                return hashes[present], scores[present]
            asked *= 4

    def best_passing(self, count: int, passing: Array) -> tuple[Array, Array]:
        """Among the images of a filter's mask. Every one is scored, so these are the true best."""
        held = np.append(self._catalog.holds(np.flatnonzero(passing)), False)  # Position -1 is not held.
        return self._merged([np.flatnonzero(held[each.contents_in(self._catalog)]) for each in self._segments], count)

    def _merged(self, among: Sequence[Array | None], count: int) -> tuple[Array, Array]:
        found_hashes, found_scores = [np.empty(0, np.uint64)], [np.empty(0)]
        for segment, rows in zip(self._segments, among, strict=True):
            rows, scores = self._scored(segment, rows, count)
            top = best(scores, count)
            found_hashes.append(segment.hashes[rows[top]])
            found_scores.append(scores[top])
        hashes, first = np.unique(np.concatenate(found_hashes), return_index=True)
        scores = np.concatenate(found_scores)[first]
        order = np.argsort(-scores, kind="stable")[:count]
        return hashes[order], scores[order]

    def _scored(self, segment: Segment, rows: Array | None, count: int) -> tuple[Array, Array]:
        if (known := self._scanned.get(segment)) is not None:
            return (np.arange(len(known)), known) if rows is None else (rows, known[rows])
        rows, scores = self._method.scorer(segment)(self._query, count, rows)
        if len(rows) == len(segment.hashes):
            self._scanned[segment] = scores
        return rows, scores
