"""Colour histograms on the 4x4 grid."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

_SIDE = 128  # Pixels on a side of the square that is counted.
_CELL = _SIDE // 4


def colour_histograms(rgb: Array) -> Array:
    """Counts of 16 hues x 4 saturations x 4 values for an (H, W, 3) uint8 image, as (16, 256) uint16."""
    return _count(cv2.cvtColor(cv2.resize(rgb, (_SIDE, _SIDE)), cv2.COLOR_RGB2HSV_FULL))


@kernel
def _count(hsv: Array) -> Array:
    counts = np.zeros((16, 256), np.uint16)
    for y in range(_SIDE):
        for x in range(_SIDE):
            hue, saturation, value = hsv[y, x, 0], hsv[y, x, 1], hsv[y, x, 2]
            if saturation * value < 1536:  # Too grey or too dark for its hue to mean anything.
                hue = saturation = 0
            counts[y // _CELL * 4 + x // _CELL, ((hue + 8) & 0xF0) | (saturation >> 6 << 2) | (value >> 6)] += 1
    return counts
