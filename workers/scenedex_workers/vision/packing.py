"""One byte for each stored count or energy.

Both are used through a root, so the root is what gets rounded. For counts, the step is the
size of their own sampling noise.
"""

import numpy as np

from scenedex_workers.arrays import Array

_COUNT_STEPS = 2  # Byte values for each unit of a count's square root.
ENERGY_STEPS = 5  # The same for the square root of a mean gradient magnitude.
_PACKED_COUNTS = np.rint(_COUNT_STEPS * np.sqrt(np.arange(64 * 64 + 1))).astype(np.uint8)


def pack_counts(counts: Array) -> Array:
    return np.asarray(_PACKED_COUNTS.take(counts))


def unpack_counts(packed: Array) -> Array:
    counts: Array = np.square(packed * np.float32(1 / _COUNT_STEPS))
    return counts


def pack_energy(energy: Array) -> Array:
    packed: Array = (ENERGY_STEPS * np.sqrt(energy) + 0.5).astype(np.uint8)
    return packed
