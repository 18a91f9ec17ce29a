"""A segment: the search vectors and corners of some contents, sorted by content hash.

Nothing in it names a path or a shard, so moves, relabelling and compaction leave it valid.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from scenedex_storage.catalog.contents import Contents
from scenedex_storage.format import columns
from scenedex_storage.format.bundle import BOUNDS, Bundle
from scenedex_storage.format.checked import checksum
from scenedex_storage.format.columns import Table
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.learning.projection import Projection
from scenedex_workers.search.lists import TRAINED_ON, Lists, train_centres
from scenedex_workers.vision import matching

ROW_COLUMNS = ("hash", "vector", "points", "sketch", "gap_scale")
FEWEST_FOR_LISTS = 4096  # Rows. Fewer are all scored in a quarter of a millisecond.
_LISTS = "lists/"
_SAMPLED_PEERS = 3
_MOST_TO_GATHER = 0.2  # Past this share of the rows, scoring all is quicker than copying those.
# The shares of a large segment's rows that its sketches choose to be scored exactly.
_PAIR_SHORTLIST = 0.08
_CORNER_SHORTLIST = 0.04
_MOST_CORNERS = 250_000  # Of those rows, for `corners`. They take 2.5 ms, and `million` measures the recall.


def project(projection: Projection, blocks: Blocks) -> Table:
    """Segment columns for a shard's blocks."""
    points: Any = blocks["points"]
    vectors, gap_scales = projection.search_columns(blocks)
    return {
        "hash": blocks["hash"],
        "vector": vectors,
        "gap_scale": gap_scales,
        "points": points,
        "sketch": matching.sketches(points.values, points.bounds),
    }


def merged(tables: Sequence[Table], *, keep: Array | None = None) -> Table:
    """One segment with each content once, or only those in `keep`."""
    hashes, first = np.unique(np.concatenate([table["hash"] for table in tables]), return_index=True)
    if keep is not None:
        first = first[np.isin(hashes, keep)]
    table: Table = {}
    for name in ("hash", "vector", "points", "sketch"):
        table |= columns.take(columns.concatenate([{name: each[name]} for each in tables]), first)
    table["gap_scale"] = np.concatenate([_gap_scales(each) for each in tables])[first]
    return table


def with_lists(table: Table, peers: Iterable[Bundle]) -> Table:
    """A segment with its vectors in lists, unless it is small.

    It shares the centres of the first of its `peers` that has any. Without one, they are learned from all of these.
    """
    if len(table["hash"]) < FEWEST_FOR_LISTS:
        return table
    others = []
    for peer in peers:
        if _LISTS + "centres" in peer.names:
            centres = peer.column(_LISTS + "centres")
            break
        others.append(peer)
    else:
        # Rows are in order of hash, so the first are a fair sample.
        sample = [peer.column("vector")[:TRAINED_ON].copy() for peer in others[:_SAMPLED_PEERS]]
        centres = train_centres(np.concatenate([table["vector"][:TRAINED_ON], *sample]))
    lists = Lists.of(table["vector"], centres)
    return table | {_LISTS + field.name: getattr(lists, field.name) for field in fields(Lists)}


class Segment:
    """A mapped segment. Its long columns are checked as they are used."""

    def __init__(self, packed: Bundle) -> None:
        self.hashes: Array = packed.column("hash")
        self.contents = Contents(self.hashes)
        self.vectors, self._sketches = packed.checked("vector"), packed.checked("sketch")
        self._points, self._bounds = packed.checked("points"), packed.checked("points" + BOUNDS)
        self.has_lists = _LISTS + "entries" in packed.names
        self._is_large = self.has_lists or "faiss" in packed.names  # Format 1 had a Faiss index, which is not read.
        self._packed = packed

    @cached_property
    def gap_scales(self) -> Array:
        return _gap_scales(self._packed.table({"hash", "gap_scale"}.intersection(self._packed.names)))

    @cached_property
    def lists(self) -> Lists:
        return Lists(*(self._packed.column(_LISTS + field.name) for field in fields(Lists)))

    @cached_property
    def centres_id(self) -> int:
        return checksum(self.lists.centres.data)

    def points(self, row: int) -> Array:
        start, end = self._bounds.take(np.array([row, row + 1]))
        return self._points.covering(np.array([start]), np.array([end]))[start:end]

    def find(self, hashes: Array) -> Array:
        """The row of each content, or -1."""
        if not len(self.hashes):
            return np.full(len(hashes), -1)
        rows = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        return np.where(self.hashes[rows] == hashes, rows, -1)

    def by_cosine(self, vector: Array, count: int, rows: Array | None) -> tuple[Array, Array]:
        """Rows, among `rows` if given, that include the `count` nearest, and their cosines."""
        vectors = self.vectors.whole()
        if rows is None:
            return np.arange(len(self.hashes)), vectors @ vector
        if len(rows) > len(self.hashes) * _MOST_TO_GATHER:
            return rows, (vectors @ vector)[rows]
        return rows, vectors.take(rows, axis=0) @ vector

    def by_corners(self, query: Array, count: int, rows: Array | None) -> tuple[Array, Array]:
        """The same for the normalised corner score. A large segment scores only its likeliest rows."""
        share = min(_CORNER_SHORTLIST, _MOST_CORNERS / max(len(self._points), 1))
        rows = self._likeliest(matching.estimated_shares, query, count + share * len(self.hashes), rows)
        return self.scored(matching.matched_shares, query, rows)

    def by_pairs(self, query: Array, count: int, rows: Array | None) -> tuple[Array, Array]:
        """The same for the paper's pair count."""
        rows = self._likeliest(matching.estimated_pairs, query, count + _PAIR_SHORTLIST * len(self.hashes), rows)
        return self.scored(matching.pair_counts, query, rows)

    def scored(self, score: Callable[..., Array], query: Array, rows: Array | None) -> tuple[Array, Array]:
        """These rows, or all, and their exact scores by their corners."""
        rows = np.arange(len(self.hashes)) if rows is None else rows
        return rows, score(query, self._points.whole(), self._bounds.whole(), rows)

    def _likeliest(
        self, estimate: Callable[..., Array], query: Array, count: float, rows: Array | None
    ) -> Array | None:
        if not self._is_large or (rows is not None and len(rows) <= count):
            return rows
        estimates = estimate(query, self._sketches.whole(), self._bounds.whole())
        return best(estimates, int(count)) if rows is None else rows[best(estimates[rows], int(count))]


def _gap_scales(table: Table) -> Array:
    """Format 1 stored none."""
    return np.asarray(table["gap_scale"]) if "gap_scale" in table else np.ones(len(table["hash"]), np.float32)


def best(scores: Array, count: int) -> Array:
    """The indices of the `count` highest scores, in their own order. The first of equals are taken."""
    if count >= len(scores):
        return np.arange(len(scores))
    least = np.partition(scores, -count)[-count]
    near = np.flatnonzero(scores >= least)
    return np.sort(near[np.argsort(-scores[near], kind="stable")[:count]])
