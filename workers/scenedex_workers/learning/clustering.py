"""Clusters of unit vectors: k-means on a diffusion map of their neighbour graph, with the count chosen by modularity.

The map is Coifman and Lafon's, "Diffusion maps". Modularity is Newman and Girvan's, "Finding and evaluating
community structure in networks".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from scenedex_workers.arrays import Array
from scenedex_workers.learning import neighbours
from scenedex_workers.learning.projection import unit

# These were chosen by NMI on every other image of Corel-1k and of 15-scene, and among equals on all of Corel-1k.
_STEPS = 2  # Of the random walk that the map stands for.
_AXES_PER_CLUSTER = 3  # With fewer, a tight series of shots gets a cluster before two loose kinds are parted.
_LOOK = 1.2  # The weight of the vectors themselves beside the map, which cannot tell how far unconnected parts are.
_LOOK_AXES = 16  # Their leading axes, which suffice for that.
_REFINEMENTS = 10  # Rounds of moving images to the cluster of their neighbours. Few move after five.
_STARTS = 20  # Of k-means, for up to `_COUNTS[-1]` clusters. More clusters get one, and depend less on it.

_MOST_AXES = 128  # It bounds the time for many clusters.
_COUNTS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 24, 29, 35, 42, 50, 60)  # Those tried: each a fifth more.
_TRIAL_STARTS = 5  # Of k-means, for each of those. With 2, the right count can lose by bad luck.
_PATIENCE = 3  # Counts in a row that may fail to improve modularity before the search ends.
# These two were chosen on the same images, and on one, three and five of their classes.
_RESOLUTION = 1.75  # At 1, modularity merges kinds, which costs a person more than a kind in two clusters does.
_SLACK = 0.12  # The fewest clusters within this times (1 - peak) ** 2 of the peak win, so a weak division is small.
_FEWEST_TO_DIVIDE = 4  # Pictures. Fewer stay together unless a count is given.


@dataclass(frozen=True)
class Clustering:
    """The distinct vectors that were clustered, and the cluster of each, from 0 and without gaps."""

    vectors: Array
    clusters: Array

    @classmethod
    def fit(cls, vectors: Array, count: int | None = None) -> Self:
        """Divide (n, d) float32 unit vectors. There are fewer than `count` clusters only if fewer vectors differ."""
        distinct = vectors[neighbours.representatives(vectors)]
        if count and len(distinct) < count:
            distinct = np.unique(vectors, axis=0)
        if count and len(distinct) <= count:
            return cls(distinct, np.arange(len(distinct)))
        if count == 1 or (not count and len(distinct) < _FEWEST_TO_DIVIDE):
            return cls(distinct, np.zeros(len(distinct), np.int64))
        divider = _Divider(neighbours.centred(distinct, distinct))
        count = count or divider.best_count()
        return cls(distinct, divider.divide(count, _STARTS if count <= _COUNTS[-1] else 1))

    def assign(self, vectors: Array) -> tuple[Array, Array]:
        """Each vector's cluster by its neighbours' vote, and how typical it is: its cosine to that cluster's mean."""
        known, asked = (neighbours.centred(each, self.vectors) for each in (self.vectors, vectors))
        members = _members(self.clusters)
        clusters = (neighbours.edges(asked, known) @ members).toarray().argmax(axis=1)
        # A vector that was clustered keeps its cluster, so none becomes empty.
        own = {vector.tobytes(): cluster for vector, cluster in zip(self.vectors, self.clusters.tolist(), strict=True)}
        clusters = np.array([own.get(vector.tobytes(), voted) for vector, voted in zip(vectors, clusters, strict=True)])
        return clusters, np.einsum("nd,nd->n", vectors, unit(members.T @ self.vectors)[clusters])


def _modularity(weights: sparse.csr_array, clusters: Array) -> float:
    """The share of the edges that lie within clusters, less `_RESOLUTION` times what chance would put there.

    Each edge counts once, or one tight kind would outweigh all others.
    """
    members = _members(clusters)
    between = (members.T @ weights.sign() @ members).toarray()
    between /= between.sum()
    return float(between.trace() - _RESOLUTION * np.square(between.sum(axis=0)).sum())


class _Divider:
    def __init__(self, vectors: Array) -> None:
        self._weights = neighbours.graph(vectors)
        scale = sparse.diags_array(self._weights.sum(axis=1) ** -0.5)
        # Half of the identity makes every eigenvalue positive, so that they come in the order of the singular values.
        lazy_walk = (scale @ self._weights @ scale + sparse.eye_array(len(vectors), dtype=np.float32)) / 2
        axes, values, _ = randomized_svd(lazy_walk, min(_MOST_AXES, len(vectors)), n_iter=12, random_state=0)
        self._map = axes * np.maximum(2 * values - 1, 0) ** _STEPS
        axes, values, _ = randomized_svd(vectors, _LOOK_AXES, random_state=0)
        self._look = _LOOK * axes * values

    def divide(self, count: int, starts: int) -> Array:
        places = np.hstack([unit(self._map[:, : _AXES_PER_CLUSTER * count]), self._look])
        found = KMeans(count, n_init=starts, random_state=0).fit_predict(places)
        return self._refined(np.unique(found, return_inverse=True)[1])

    def best_count(self) -> int:
        """By modularity, and at most the square root of the number of vectors."""
        scores = []
        for count in (count for count in _COUNTS if count**2 <= len(self._map)):
            scores.append(_modularity(self._weights, self.divide(count, _TRIAL_STARTS)))
            if len(scores) - np.argmax(scores) > _PATIENCE:
                break
        return _COUNTS[np.argmax(np.array(scores) >= max(scores) - _SLACK * (1 - max(scores)) ** 2)]

    def _refined(self, clusters: Array) -> Array:
        """Move each image to where it adds the most modularity, unless that would leave a cluster empty."""
        degrees, count = self._weights.sum(axis=1), clusters.max() + 1
        for _ in range(_REFINEMENTS):
            by_chance = np.outer(degrees, np.bincount(clusters, degrees) / degrees.sum())
            moved = ((self._weights @ _members(clusters)).toarray() - by_chance).argmax(axis=1)
            if len(np.unique(moved)) < count or np.array_equal(moved, clusters):
                break
            clusters = moved
        return clusters


def _members(clusters: Array) -> sparse.csr_array:
    """(n, clusters), with a 1 for each row's cluster."""
    return sparse.csr_array((np.ones(len(clusters), np.float32), clusters, np.arange(len(clusters) + 1)))
