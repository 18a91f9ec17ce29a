"""Finding the picture within a plain border, letterbox bars or a canvas that it was pasted on."""

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

_PLAIN = 40  # Grey levels by which a border may vary. A thumbnail's ringing beside a hard edge stays below.
_THINNEST = 2  # Pixels of border.
_SEAM = 2  # Pixels in which resizing mixes the border with the picture.
_STRAIGHT = 0.5  # The share of each side that differs from the border. A product's outline and text have less.
_SMALLEST = 20  # Pixels on each side of the picture.


def within_border(gray: Array) -> tuple[slice, slice] | None:
    """The rows and columns of the picture in an (H, W) uint8 image, if two opposite sides or all four have a border."""
    top, bottom, left, right = _picture(gray)
    return (slice(top, bottom), slice(left, right)) if bottom else None


@kernel
def _picture(gray: Array) -> tuple[int, int, int, int]:
    """Zeros without a border."""
    ground = np.int64(gray[0, 0])
    (top, bottom), (left, right) = _between_bars(gray, ground), _between_bars(gray.T, ground)
    if min(bottom - top, right - left) < _SMALLEST:
        return 0, 0, 0, 0
    picture, least = gray[top:bottom, left:right], 1.0
    if top:
        least = min(_differing(picture[0], ground), _differing(picture[-1], ground)) / (right - left)
    if left:
        least = min(least, min(_differing(picture[:, 0], ground), _differing(picture[:, -1], ground)) / (bottom - top))
    return (top, bottom, left, right) if (top or left) and least > _STRAIGHT else (0, 0, 0, 0)


@kernel
def _between_bars(gray: Array, ground: np.int64) -> tuple[int, int]:
    """The first row within the seams and the one after the last. All rows, unless both ends have a bar."""
    start, stop = 0, len(gray)
    while start < stop and not _differing(gray[start], ground):
        start += 1
    while start < stop and not _differing(gray[stop - 1], ground):
        stop -= 1
    return (start + _SEAM, stop - _SEAM) if min(start, len(gray) - stop) >= _THINNEST else (0, len(gray))


@kernel
def _differing(line: Array, ground: np.int64) -> int:
    count = 0
    for level in line:
        count += int(abs(np.int64(level) - ground) > _PLAIN)
    return count
