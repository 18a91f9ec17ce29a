"""A map of search vectors in two dimensions: t-SNE on some of them, and the others beside their nearest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.learning.neighbours import nearest

_PERPLEXITY = 30
_ITERATIONS = 500
_NEIGHBOURS = 5
_APART = 0.03  # Of the map's side. A neighbour farther than this from the nearest one is in another group.
_MARGIN = 0.02


@dataclass(frozen=True)
class Map:
    """`points` are the places of the unit vectors `landmarks`, from 0 to 1."""

    landmarks: Array
    points: Array

    @classmethod
    def fit(cls, vectors: Array) -> Self:
        from sklearn.manifold import TSNE

        if len(np.unique(vectors[:100], axis=0)) < 3:
            points = np.random.default_rng(0).random((len(vectors), 2))
        else:
            perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
            points = TSNE(perplexity=perplexity, max_iter=_ITERATIONS, random_state=0).fit_transform(vectors)
        points -= (points.min(axis=0) + points.max(axis=0)) / 2
        return cls(vectors, 0.5 + points * (0.5 - _MARGIN) / (abs(points).max() or 1))

    def place(self, vectors: Array) -> Array:
        """Each vector's place, as (N, 2). A landmark has its own."""
        cosines, rows = nearest(vectors, self.landmarks, _NEIGHBOURS)
        weights, points = 1 / np.maximum(1 - cosines, 1e-6), self.points[rows]
        weights *= np.linalg.norm(points - points[:, :1], axis=2) < _APART
        return np.asarray((points * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True))
