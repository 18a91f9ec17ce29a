"""The nearest search vectors in the segments that have lists: probe, estimate, and score a shortlist exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.search.lists import Lists, Probes, Shortlist, cosines_at
from scenedex_workers.search.segments import Segment, best

# These were chosen on the tuning queries of the `ten_million` benchmark.
_PROBED = 170  # The share of `n` rows that a query aims to estimate is this over the square root of `n`.
_RESCORED = 3000  # Rows that are then scored exactly,
_SURPLUS = 4  # and this many more for each that is wanted.
_COPIED = 0.5  # The share of passing rows below which their entries are copied, so that no others are read.
_ALL = np.empty(0, bool)


@dataclass(frozen=True)
class _Selection:
    """A segment's rows that pass: the entries of `lists` that are `allowed`, and how many each list has."""

    lists: Lists
    allowed: Array
    sizes: Array


class Nearest:
    """Some segments' rows, or those of them in the mask that `passing` gives for each segment."""

    def __init__(self, segments: Sequence[Segment], passing: Callable[[Segment], Array] | None = None) -> None:
        self._segments = sorted(segments, key=lambda each: each.centres_id)
        self._selections = [_select(each.lists, passing(each) if passing else None) for each in self._segments]
        self._sizes: dict[int, Array] = {}  # For each set of centres. Nearly always there is one.
        for segment, selection in zip(self._segments, self._selections, strict=True):
            self._sizes[segment.centres_id] = self._sizes.get(segment.centres_id, 0) + selection.sizes
        self._passing = max(sum(int(sizes.sum()) for sizes in self._sizes.values()), 1)
        self._entries = max(sum(len(each.lists.entries) for each in self._selections), 1)
        self._is_narrow = self._entries < _COPIED * sum(len(each.hashes) for each in segments)

    def to(self, query: Array, count: int) -> tuple[Array, Array]:
        """Content hashes, among which the `count` nearest are likely to be, and their cosines."""
        query = np.ascontiguousarray(query, np.float32)
        owners, rows = self._shortlist(query, count)
        bounds, cosines = (
            owners.searchsorted(np.arange(len(self._segments) + 1)).tolist(),
            np.empty(len(rows), np.float32),
        )
        for segment, start, end in zip(self._segments, bounds, bounds[1:], strict=False):
            cosines_at(segment.vectors.covering(some := rows[start:end]), some, query, cosines[start:end])
        top = best(cosines, _SURPLUS * count)
        top = top[cosines[top] >= np.unique(cosines[top])[-count:].min(initial=np.inf)]  # A content may be there twice.
        places = zip(owners[top].tolist(), rows[top].tolist(), strict=True)
        return np.array([self._segments[owner].hashes[row] for owner, row in places], np.uint64), cosines[top]

    def _shortlist(self, query: Array, count: int) -> tuple[Array, Array]:
        # What passes a narrow filter may all be far from the query, where estimates tell less.
        rescored = _RESCORED * (2 if self._is_narrow else 1)
        rescored = min(rescored, max(self._passing // 8, _RESCORED // 4)) + _SURPLUS * count
        share = max(_PROBED / self._entries**0.5, 4 * rescored / self._passing)
        probes: dict[int, Probes] = {}
        for segment in self._segments:
            if (centres := segment.centres_id) not in probes:
                probes[centres] = Probes.of(query, segment.lists, self._sizes[centres], share)
        shortlist = Shortlist(rescored, sum(each.rows for each in probes.values()))
        for number, (segment, selection) in enumerate(zip(self._segments, self._selections, strict=True)):
            shortlist.scan(number, selection.lists, probes[segment.centres_id], selection.allowed)
        return shortlist.chosen()


def _select(lists: Lists, passing: Array | None) -> _Selection:
    if passing is not None:
        allowed = lists.in_order(passing)
        if np.count_nonzero(allowed) >= _COPIED * len(allowed):
            return _Selection(lists, allowed, lists.count(allowed))
        lists = lists.only(allowed)
    return _Selection(lists, _ALL, np.diff(lists.starts))
