"""How far each image lies from its peers, by L1 distances between descriptors."""

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

_NEIGHBOURS = 15  # More than the strangers that resemble each other in one group. From 10 to 25, the AUROC is level.
_HEAVIEST = 0.98  # Quantile of the weights. Heavier dimensions are clipped, so that light ones keep some bits.
_BLOCK = 8  # Rows that stay in the cache while the references pass by.


def weighted(descriptors: Array, weights: Array) -> Array:
    """(n, d) uint8 descriptors, scaled so that plain L1 distances weigh each dimension by `weights`."""
    return _scaled(descriptors, (weights / np.quantile(weights, _HEAVIEST)).astype(np.float32))


def neighbour_distances(rows: Array, hashes: Array, references: Array, reference_hashes: Array) -> Array:
    """Each uint8 row's mean L1 distance to its nearest references. One with its own hash is left out."""
    return _nearest(rows, hashes, references, reference_hashes)[0]


def local_ratios(rows: Array, hashes: Array, references: Array, reference_hashes: Array) -> Array:
    """The same over the mean of those references' own distances, which allows for kinds that vary more than others.

    This is a local outlier factor, with plain distances.
    """
    own = neighbour_distances(references, reference_hashes, references, reference_hashes)
    distances, nearest = _nearest(rows, hashes, references, reference_hashes)
    return np.asarray((distances + 1) / (own[nearest].mean(axis=1) + 1))


def extremeness(descriptors: Array, weights: Array) -> Array:
    """The root of the weighted share of each descriptor's values that lie at an end of their range."""
    return np.asarray(np.sqrt(_at_the_ends(descriptors, weights.astype(np.float32)) / weights.sum()))


def _nearest(rows: Array, hashes: Array, references: Array, reference_hashes: Array) -> tuple[Array, Array]:
    distances = _l1(rows, references)
    distances[hashes[:, None] == reference_hashes] = np.inf
    count = int(np.clip(len(references) // 4, 1, _NEIGHBOURS))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.take_along_axis(distances, nearest, axis=1).mean(axis=1, dtype=float), nearest


@kernel
def _at_the_ends(descriptors: Array, weights: Array) -> Array:
    sums = np.empty(len(descriptors))
    for row in range(len(descriptors)):
        values, total = descriptors[row], np.float32(0)
        for k in range(len(weights)):
            total += weights[k] * np.float32((values[k] == 0) | (values[k] == 255))
        sums[row] = total
    return sums


@kernel
def _scaled(descriptors: Array, factors: Array) -> Array:
    scaled = np.empty(descriptors.shape, np.uint8)
    for row in range(len(descriptors)):
        values, target = descriptors[row], scaled[row]
        for k in range(len(factors)):
            level = (np.float32(values[k]) - np.float32(128)) * factors[k] + np.float32(128.5)
            target[k] = np.int32(min(max(level, np.float32(0)), np.float32(255)))
    return scaled


@kernel
def _l1(rows: Array, references: Array) -> Array:
    # Sums in 32 bits throughout, so that it compiles to the instruction for absolute differences of bytes.
    distances = np.empty((len(rows), len(references)), np.float32)
    for block in range(0, len(rows), _BLOCK):
        for j in range(len(references)):
            for i in range(block, min(block + _BLOCK, len(rows))):
                first, second, total = rows[i], references[j], np.int32(0)
                for k in range(len(first)):
                    total = np.int32(total + abs(np.int32(np.int32(first[k]) - np.int32(second[k]))))
                distances[i, j] = total
    return distances
