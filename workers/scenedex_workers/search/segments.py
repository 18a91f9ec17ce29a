"""A segment: the search vectors and corners of some contents, sorted by content hash.

Nothing in it names a path or a shard, so moves, relabelling and compaction leave it valid.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format import columns
from scenedex_storage.format.columns import Ragged, Table
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.learning.projection import Projection
from scenedex_workers.vision import matching

_FEWEST_FOR_FAISS = 8192
_SURPLUS = 2  # Faiss proposes this many candidates for each one wanted, and the exact vectors choose.
_MOST_TO_GATHER = 0.2  # Past this share of the rows, scoring all is quicker than copying those.
_CORNER_SHORTLIST = 0.04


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


def merged(tables: Sequence[Table], *, keep: Array | None = None, approximate: bool = False) -> Table:
    """One segment with each content once, or only those in `keep`. `approximate` adds a Faiss index."""
    hashes, first = np.unique(np.concatenate([table["hash"] for table in tables]), return_index=True)
    if keep is not None:
        first = first[np.isin(hashes, keep)]
    table: Table = {}
    for name in ("hash", "vector", "points", "sketch"):
        table |= columns.take(columns.concatenate([{name: each[name]} for each in tables]), first)
    table["gap_scale"] = np.concatenate([_gap_scales(each) for each in tables])[first]
    if approximate and len(first) >= _FEWEST_FOR_FAISS:
        import faiss

        index = faiss.IndexPQFastScan(
            table["vector"].shape[1], table["vector"].shape[1] // 2, 4, faiss.METRIC_INNER_PRODUCT
        )
        index.train(table["vector"][:_FEWEST_FOR_FAISS])
        index.add(table["vector"])
        table["faiss"] = faiss.serialize_index(index)
    return table


class Segment:
    def __init__(self, table: Table) -> None:
        self.hashes: Array = table["hash"]
        self.vectors: Array = table["vector"]
        self.gap_scales = _gap_scales(table)
        self.points: Ragged = table["points"]
        self._table = table
        self._contents: tuple[object, int, Array] | None = None

    def contents_in(self, catalog: Catalog) -> Array:
        """Each row's position among the catalog's contents, or -1. It is kept until the catalog gains a content."""
        known = self._contents
        if known is None or known[0] is not catalog.texts or known[1] != len(catalog.contents):
            known = self._contents = catalog.texts, len(catalog.contents), catalog.contents.find(self.hashes)
        return known[2]

    def find(self, hashes: Array) -> Array:
        """The row of each content, or -1."""
        if not len(self.hashes):
            return np.full(len(hashes), -1)
        rows = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        return np.where(self.hashes[rows] == hashes, rows, -1)

    def by_cosine(self, vector: Array, count: int, rows: Array | None) -> tuple[Array, Array]:
        """Rows, among `rows` if given, that include the `count` nearest, and their cosines."""
        if rows is None and "faiss" in self._table and count < len(self.hashes) // 100:
            rows = self._faiss.search(vector[None], _SURPLUS * count)[1][0]
        if rows is None:
            return np.arange(len(self.hashes)), self.vectors @ vector
        if len(rows) > len(self.hashes) * _MOST_TO_GATHER:
            return rows, (self.vectors @ vector)[rows]
        return rows, self.vectors.take(rows, axis=0) @ vector

    def by_corners(self, query: Array, count: int, rows: Array | None) -> tuple[Array, Array]:
        """The same for the normalised corner score. A large segment scores only its likeliest rows."""
        if rows is None and "faiss" in self._table:
            sketch = matching.sketches(query, np.array([0, len(query)]))[0]
            estimates = matching.estimated_shares(sketch, len(query), self._table["sketch"], self.points.bounds)
            rows = best(estimates, count + int(_CORNER_SHORTLIST * len(estimates)))
        return self._scored(matching.matched_shares, query, rows)

    def by_pairs(self, query: Array, count: int, rows: Array | None) -> tuple[Array, Array]:
        """The same for the paper's pair count, which is always exact."""
        return self._scored(matching.pair_counts, query, rows)

    def _scored(self, score: Callable[..., Array], query: Array, rows: Array | None) -> tuple[Array, Array]:
        rows = np.arange(len(self.hashes)) if rows is None else rows
        return rows, score(query, self.points.values, self.points.bounds, rows)

    @cached_property
    def _faiss(self) -> Any:
        import faiss

        faiss.omp_set_num_threads(1)
        return faiss.deserialize_index(self._table["faiss"])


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
