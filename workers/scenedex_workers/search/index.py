"""Ranking a collection's images for a query. `search` and `evaluate search` both come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_workers.arrays import Array
from scenedex_workers.learning.ranking import MOST_SCORE, SHORTLIST, reranked_cosines, similarity
from scenedex_workers.search.methods import Method
from scenedex_workers.search.passing import Passing
from scenedex_workers.search.proposals import Proposals
from scenedex_workers.search.segments import Segment


@dataclass(frozen=True)
class Example:
    """What is searched for. `hash` is that of its content, and 0 for a text. `score` takes cosines to `vector`."""

    hash: int
    vector: Array
    points: Array
    score: Callable[[Array], Array]

    @classmethod
    def of_image(cls, content: int, vector: Array, points: Array, gap_scale: float = 1.0) -> Example:
        return cls(content, vector, points, partial(similarity, gap_scale=gap_scale))


class Index:
    def __init__(self, catalog: Catalog, segments: Sequence[Segment], *, reranks: bool) -> None:
        self._catalog, self._segments, self._reranks = catalog, segments, reranks

    def example(self, content: int) -> Example | None:
        """What is stored for a content hash."""
        for segment in self._segments:
            if (row := segment.find(np.array([content], np.uint64))[0]) >= 0:
                vector, points = segment.vectors.take(np.array([row]))[0], np.array(segment.points(row))
                return Example.of_image(content, vector, points, float(segment.gap_scales[row]))
        return None

    def vectors(self, hashes: Array) -> Array:
        """The search vectors of these contents, with NaN for any that is not indexed."""
        vectors = np.full((len(hashes), self._segments[0].vectors.shape[1]), np.nan, np.float32)
        for segment in self._segments:
            rows = segment.find(hashes)
            vectors[rows >= 0] = segment.vectors.take(rows[rows >= 0])
        return vectors

    def rank(self, example: Example, method: Method, count: int, passing: Passing | None = None) -> tuple[Array, Array]:
        """Catalog positions of the best `count` images, and their scores.

        A filter's `passing` leaves out images, and changes no other's score.
        """
        catalog, own = self._catalog, np.uint64(example.hash)
        shortlist = SHORTLIST if self._reranks and method.compares == "vector" else 0
        proposals = Proposals(catalog, self._segments, method, getattr(example, method.compares))
        if passing is None:
            hashes, scores = proposals.best(max(count, shortlist) + 1)
        elif shortlist:
            hashes = proposals.best(shortlist + 1)[0]
            hashes = hashes[hashes != own][:shortlist]
            if passing.mask[catalog.with_content(hashes)[1]].sum() < count:
                rest = proposals.best_passing(count + 1, passing)[0]
                hashes = np.concatenate([hashes, rest[~np.isin(rest, hashes)]])
            scores = np.zeros(len(hashes))
        else:
            hashes, scores = proposals.best_passing(count + 1, passing)
        if method.bounded:
            # The query's own content leads, whether or not it has corners or an approximate index proposed it.
            hashes, scores = hashes[hashes != own], scores[hashes != own]
            if shortlist and len(hashes):
                scores = reranked_cosines(example.vector, self.vectors(hashes))
            hashes, scores = np.append(own, hashes), np.append(1.0, np.minimum(scores, 1))
        if passing is None:  # Every content but the query's own has an image, so no more are needed.
            top = np.argsort(-scores, kind="stable")[: count + 1]
            hashes, scores = hashes[top], scores[top]
        which, positions = catalog.with_content(hashes)
        if passing is not None:
            which, positions = which[passing.mask[positions]], positions[passing.mask[positions]]
        order = np.lexsort((catalog.attribute("id", positions), which, -scores[which]))[:count]
        hashes, scores = hashes[which[order]], scores[which[order]]
        if method.bounded:
            scores = example.score(scores) if method.compares == "vector" else scores
            scores = np.where(hashes == own, 1.0, np.minimum(scores, MOST_SCORE))
        return positions[order], scores
