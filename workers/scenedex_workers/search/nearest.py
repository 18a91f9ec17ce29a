"""The nearest search vectors in the segments that have lists: probe, estimate, and score a shortlist exactly."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.search.lists import Lists, Probes, Shortlist, cosines_at
from scenedex_workers.search.segments import Segment

# Both were chosen on the tuning queries of the `ten_million` benchmark.
_PROBED = 200  # Rows that are estimated, for each unit of the square root of the number that pass.
_RESCORED = 1200  # Rows that are then scored exactly,
_SURPLUS = 8  # and this many more for each that is wanted.
_COPIED = 0.3  # The share of passing rows below which their entries are copied, so that no others are read.
_ALL = np.empty(0, bool)


@dataclass(frozen=True)
class Selection:
    """A segment's rows that pass: its `lists` less those that are not `allowed`, and how many are left in each."""

    segment: Segment
    lists: Lists
    allowed: Array
    sizes: Array

    @classmethod
    def of(cls, segment: Segment, allowed: Array | None = None) -> Self:
        lists = segment.lists
        if allowed is not None:
            if np.count_nonzero(allowed) >= _COPIED * len(allowed):
                return cls(segment, lists, allowed, lists.count(allowed))
            lists = lists.only(allowed)
        return cls(segment, lists, _ALL, lists.sizes)


def nearest(selections: Sequence[Selection], query: Array, count: int) -> tuple[Array, Array]:
    """Content hashes, among which the `count` nearest are likely to be, and their cosines."""
    query = np.ascontiguousarray(query, np.float32)
    by_centres = defaultdict(list)  # Segments nearly always share their centres.
    for each in selections:
        by_centres[each.segment.centres_id].append(each)
    groups = [(group, np.sum([each.sizes for each in group], axis=0)) for group in by_centres.values()]
    total, rescored = sum(int(sizes.sum()) for _, sizes in groups), _RESCORED + _SURPLUS * count
    share = max(_PROBED * total**0.5, 4 * rescored) / max(total, 1)
    shortlist, scanned = Shortlist(rescored), []
    for group, sizes in groups:
        probes = Probes.of(query, group[0].lists, sizes, share * sizes.sum())
        scanned += [(each.segment, shortlist.scan(each.lists, probes, each.allowed)) for each in group]
    chosen = [(segment, shortlist.chosen(found)) for segment, found in scanned]
    cosines = np.concatenate([cosines_at(segment.vectors.covering(rows), rows, query) for segment, rows in chosen])
    hashes = np.concatenate([segment.hashes.take(rows) for segment, rows in chosen])
    levels = np.unique(cosines)[-count:]  # A content may be in two segments, and must not count twice.
    best = cosines >= levels.min(initial=np.inf)
    return hashes[best], cosines[best]
