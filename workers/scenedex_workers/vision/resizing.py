"""The sizes at which features are computed."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

SIDE = 256  # Pixels on a side of the square that the first paper's descriptor is taken from.


def resize(image: Array, width: int, height: int) -> Array:
    """Resize with area interpolation when shrinking, and linear interpolation otherwise."""
    if image.shape[:2] == (height, width):
        return image
    if image.dtype == np.uint8 and image.shape[0] >= height and image.shape[1] >= width:
        # OpenCV's own area resizing is slow unless the factor is whole. Along rows, it is plain vector code.
        return np.asarray(cv2.transpose(_fewer_rows(cv2.transpose(_fewer_rows(image, height)), width)))
    shrinks = image.shape[0] > height or image.shape[1] > width
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def square(image: Array) -> Array:
    """The image at 256x256, the first paper's input."""
    return resize(image, SIDE, SIDE)


def fit_within(image: Array, long_side: int) -> Array:
    """The image with its shape kept and its long side at `long_side`."""
    height, width = image.shape[:2]
    scale = long_side / max(height, width)
    return resize(image, max(1, round(width * scale)), max(1, round(height * scale)))


def _fewer_rows(image: Array, count: int) -> Array:
    if len(image) == count:
        return image
    rows = np.ascontiguousarray(image).reshape(len(image), -1).view()
    rows.flags.writeable = False  # One compiled kernel then serves decoders' read-only arrays too.
    return _average_rows(rows, count).reshape(count, *image.shape[1:])


@kernel
def _average_rows(rows: Array, count: int) -> Array:
    averaged, total = np.empty((count, rows.shape[1]), np.uint8), np.empty(rows.shape[1], np.float32)
    step = len(rows) / count
    for index in range(count):
        top, bottom, target = index * step, (index + 1) * step, averaged[index]
        for x in range(total.size):
            total[x] = 0.5
        for y in range(int(top), min(int(np.ceil(bottom)), len(rows))):
            row, weight = rows[y], np.float32((min(y + 1, bottom) - max(y, top)) / step)
            for x in range(total.size):
                total[x] += weight * row[x]
        for x in range(total.size):
            target[x] = np.int32(total[x])
    return averaged
