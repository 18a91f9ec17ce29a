"""Seeded samples that respect classes."""

import numpy as np

from scenedex_workers.arrays import Array

SAMPLE = 3000  # Images that scaling, the patch vocabulary and the search basis are fitted on.


def rank_in_class(labels: Array, seed: int | list[int] = 0) -> Array:
    """Each row's place, from 0, in a random order of its class."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - labels[order].searchsorted(labels[order])
    return ranks


def balanced_sample(labels: Array, most: int) -> Array:
    """At most `most` rows, in their order, left out from the largest classes first."""
    return np.sort(rank_in_class(labels).argsort(kind="stable")[: max(most, len(np.unique(labels)))])
