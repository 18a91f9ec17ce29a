"""Ranking a collection's images for a query. `search` and `evaluate search` both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_workers.arrays import Array
from scenedex_workers.learning.ranking import SHORTLIST, rerank
from scenedex_workers.search.segments import Segment, best

_SCORERS = {"descriptor": Segment.by_cosine, "corners": Segment.by_corners, "corner-pairs": Segment.by_pairs}
_FEW_WITH_LABEL = 50_000  # Up to here a label's images are scored directly; beyond, results are filtered.


@dataclass(frozen=True)
class Example:
    """What is searched for. `hash` is that of its content, and 0 for a text."""

    hash: int
    vector: Array
    points: Array


class Index:
    def __init__(self, catalog: Catalog, segments: Sequence[Segment], *, reranks: bool) -> None:
        self._catalog, self._segments, self._reranks = catalog, segments, reranks

    def example(self, content: int) -> Example | None:
        """What is stored for a content hash."""
        for segment in self._segments:
            if (row := segment.find(np.array([content], np.uint64))[0]) >= 0:
                return Example(content, np.array(segment.vectors[row]), np.array(segment.points.row(row)))
        return None

    def vectors(self, hashes: Array) -> Array:
        """The search vectors of these contents, with NaN for any that is not indexed."""
        vectors = np.full((len(hashes), self._segments[0].vectors.shape[1]), np.nan, np.float32)
        for segment in self._segments:
            rows = segment.find(hashes)
            vectors[rows >= 0] = segment.vectors[rows[rows >= 0]]
        return vectors

    def rank(self, example: Example, method: str, count: int, label: str | None = None) -> tuple[Array, Array]:
        """Catalog positions of the best `count` images, and their scores."""
        catalog, own = self._catalog, np.uint64(example.hash)
        reranks = method == "descriptor" and self._reranks
        hashes, scores = self._nearest(example, method, max(count, SHORTLIST * reranks) + 1, label)
        if method != "corner-pairs":
            # The query's own content leads, whether or not it has corners or an approximate index proposed it.
            hashes, scores = hashes[hashes != own], scores[hashes != own]
            if reranks and len(hashes):
                scores = rerank(example.vector, self.vectors(hashes))
            hashes, scores = np.append(own, hashes), np.append(1.0, np.minimum(scores, 1))
        which, positions = self._images(hashes, label)
        order = np.lexsort((catalog.files["id"][positions], which, -scores[which]))[:count]
        return positions[order], scores[which[order]]

    def _nearest(self, example: Example, method: str, count: int, label: str | None) -> tuple[Array, Array]:
        """The best contents that the catalog still has, best first."""
        among = None
        if label is not None and len(labelled := self._catalog.with_label(label)) <= _FEW_WITH_LABEL:
            among = np.unique(self._catalog.files["hash"][labelled])
        query = example.vector if method == "descriptor" else example.points
        asked = count + 16
        while True:
            hashes, scores, exhausted = self._candidates(method, query, asked, among)
            present = np.unique(self._images(hashes, label)[0])[:count]
            if len(present) == count or exhausted:
                return hashes[present], scores[present]
            asked *= 4

    def _candidates(self, method: str, query: Array, count: int, among: Array | None) -> tuple[Array, Array, bool]:
        found_hashes, found_scores = [np.empty(0, np.uint64)], [np.empty(0)]
        for segment in self._segments:
            rows = None if among is None else segment.find(among)
            rows, scores = _SCORERS[method](segment, query, count, None if rows is None else rows[rows >= 0])
            top = best(scores, count)
            found_hashes.append(segment.hashes[rows[top]])
            found_scores.append(scores[top])
        hashes, first = np.unique(np.concatenate(found_hashes), return_index=True)
        scores = np.concatenate(found_scores)[first]
        order = np.argsort(-scores, kind="stable")[:count]
        return hashes[order], scores[order], len(hashes) < count

    def _images(self, hashes: Array, label: str | None) -> tuple[Array, Array]:
        which, positions = self._catalog.with_content(hashes)
        if label is None:
            return which, positions
        wanted = self._catalog.labels_at(positions) == self._catalog.texts.find(label)
        return which[wanted], positions[wanted]
