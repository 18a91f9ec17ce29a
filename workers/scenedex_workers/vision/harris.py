"""Harris and Stephens's corner response, and its peaks."""

import cv2
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel


def harris(image: Array, *, k: float = 0.04) -> Array:
    """The response of an (H, W) float32 image, from Sobel gradients and a 3x3 block.

    `k` weighs the squared trace against the determinant. The higher it is, the less an edge passes for a corner.
    """
    return _response(cv2.copyMakeBorder(image, 2, 2, 2, 2, cv2.BORDER_REFLECT_101), float32(k))


def peaks(response: Array, *, least: float, window: int) -> tuple[Array, Array]:
    """The rows and columns of the points that reach `least` and lead their square window."""
    leads = response >= np.maximum(cv2.dilate(response, np.ones((window, window), np.uint8)), least)
    return np.divmod(np.flatnonzero(leads), response.shape[1])


@kernel
def _response(padded: Array, k: float32) -> Array:
    height, width = padded.shape[0] - 4, padded.shape[1] - 4
    response = np.empty((height, width), float32)
    products, sums = np.zeros((3, 3, width + 2), float32), np.empty((3, width), float32)
    for y in range(height + 2):
        top, middle, bottom = padded[y], padded[y + 1], padded[y + 2]
        xx, xy, yy = products[0, y % 3], products[1, y % 3], products[2, y % 3]
        for x in range(width + 2):
            dx = top[x + 2] - top[x] + float32(2) * (middle[x + 2] - middle[x]) + bottom[x + 2] - bottom[x]
            dy = bottom[x] - top[x] + float32(2) * (bottom[x + 1] - top[x + 1]) + bottom[x + 2] - top[x + 2]
            xx[x], xy[x], yy[x] = dx * dx, dx * dy, dy * dy
        if y < 2:
            continue
        for kind in range(3):
            a, b, c, total = products[kind, 0], products[kind, 1], products[kind, 2], sums[kind]
            for x in range(width):
                total[x] = a[x] + a[x + 1] + a[x + 2] + b[x] + b[x + 1] + b[x + 2] + c[x] + c[x + 1] + c[x + 2]
        xx, xy, yy, row = sums[0], sums[1], sums[2], response[y - 2]
        for x in range(width):
            row[x] = xx[x] * yy[x] - xy[x] * xy[x] - k * (xx[x] + yy[x]) * (xx[x] + yy[x])
    return response
