"""A dense grid of gradient energy, from which a fit learns its own vocabulary of patches."""

import cv2
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.resizing import SIDE

GRID = 32  # Cells on a side.
DIRECTIONS = 8  # 45 degrees apart.
_CELL = SIDE // GRID


def _pooling() -> Array:
    """Triangular windows, so that an edge which moves a little changes the cells a little."""
    centres = (np.arange(GRID)[:, None] + 0.5) * _CELL - 0.5
    weights = np.maximum(0, 1 - abs(np.arange(SIDE) - centres) / _CELL)
    pooling: Array = (weights / weights.sum(axis=1, keepdims=True)).astype(float32)
    return pooling


_POOLING = _pooling()


def gradient_grid(gray: Array) -> Array:
    """Mean gradient magnitude of a 256x256 uint8 image, as (32, 8, 32) float32: row, direction, column."""
    smooth = cv2.GaussianBlur(gray.astype(float32), (3, 3), 0.6)
    rows = _pool_rows(cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), _POOLING)
    grid: Array = (rows.reshape(-1, SIDE) @ _POOLING.T).reshape(GRID, DIRECTIONS, GRID)
    return grid


@kernel
def _pool_rows(padded: Array, pooling: Array) -> Array:
    # A gradient is split exactly between the axis and the diagonal that enclose it, which needs no arctangent.
    pooled, split = np.zeros((GRID, DIRECTIONS * SIDE), float32), np.empty(DIRECTIONS * SIDE, float32)
    zero, root = float32(0), float32(np.sqrt(2))
    for y in range(SIDE):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(SIDE):
            right, down = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            split[x] = max(right - abs(down), zero)
            split[SIDE + x] = root * max(min(right, down), zero)
            split[2 * SIDE + x] = max(down - abs(right), zero)
            split[3 * SIDE + x] = root * max(min(-right, down), zero)
            split[4 * SIDE + x] = max(-right - abs(down), zero)
            split[5 * SIDE + x] = root * max(min(-right, -down), zero)
            split[6 * SIDE + x] = max(-down - abs(right), zero)
            split[7 * SIDE + x] = root * max(min(right, -down), zero)
        nearest = (y + _CELL // 2) // _CELL
        for cell in range(max(nearest - 1, 0), min(nearest + 1, GRID)):
            weight, total = pooling[cell, y], pooled[cell]
            for index in range(split.size):
                total[index] += weight * split[index]
    return pooled
