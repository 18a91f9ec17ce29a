"""Any number of search vectors that are distributed like a real collection's.

Real vectors are divided into a few groups, and derived ones are drawn from a normal distribution with each group's mean
and covariance. So none is a near copy of another, and a group has no finer structure that an index could use.
"""

import numpy as np
from sklearn.cluster import KMeans

from scenedex_workers.learning.projection import unit

_GROUPS = 6  # With more than about 8, derived vectors are easier to index than distinct photos are.


class Mixture:
    def __init__(self, real):
        self._real_groups = KMeans(_GROUPS, n_init=1, max_iter=20, random_state=0).fit_predict(real)
        members = [real[self._real_groups == group] for group in range(_GROUPS)]
        self._means = [each.mean(axis=0) for each in members]
        self._roots = [np.linalg.cholesky(np.cov(each.T)).T.astype(np.float32) for each in members]

    def like(self, rows, generator):
        """A unit vector for each of these rows of the real ones, from the same group."""
        groups = self._real_groups[rows]
        vectors = generator.standard_normal((len(rows), len(self._means[0])), np.float32)
        for group, (mean, root) in enumerate(zip(self._means, self._roots, strict=True)):
            vectors[groups == group] = vectors[groups == group] @ root + mean
        return unit(vectors)


def share_to_probe(vectors, queries, lists=64):
    """How hard vectors are to index: the share of them in the k-means lists that hold 95% of the nearest 20."""
    means = KMeans(lists, n_init=1, random_state=0).fit(vectors)
    order = means.transform(queries).argsort(axis=1)
    reached = np.take_along_axis(np.bincount(means.labels_)[order].cumsum(axis=1), order.argsort(axis=1), axis=1)
    nearest = np.argpartition(-queries @ vectors.T, 20, axis=1)[:, :20]
    return np.quantile(np.take_along_axis(reached, means.labels_[nearest], axis=1), 0.95) / len(vectors)
