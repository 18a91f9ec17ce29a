"""Which of a vision transformer's tokens are kept, and how they become one vector. The class token comes first."""

import math

import numpy as np

from scenedex_workers.arrays import Array


def thinned_rows(count: int) -> list[int]:
    """The class token and a checkerboard of the patches.

    Halfway through DINOv2, neighbouring patches say much the same. Dropping half saves a quarter of the time.
    """
    side = math.isqrt(count - 1)
    return [0, *(1 + patch for patch in range(count - 1) if (patch // side + patch % side) % 2 == 0)]


def pooled(tokens: Array, registers: int = 0) -> Array:
    """From (pictures, tokens, width), the class token, which knows objects, and the mean patch, which knows scenes."""
    return np.hstack([tokens[:, 0], tokens[:, 1 + registers :].mean(axis=1)])
