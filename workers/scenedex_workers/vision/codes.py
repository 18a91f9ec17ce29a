"""The binary codes of Cervantes et al., "Binary Pattern Descriptors for Scene Classification".

A code image has the input's size. Borders mirror without repeating the edge pixel, and the first
neighbour is bit 0. Means are cleared of fractions, so the arithmetic is exact.

The kernels slice whole rows first and cast each intermediate to int16: numba then works on
16 or 32 pixels at once, where it would otherwise widen every value to 64 bits.
"""

import cv2
import numpy as np
from numpy import int16

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

_LINES = ((1, 1), (1, -1), (1, 0), (0, 1))  # The (row, column) step along each LL-BP variant's line.


def mct(gray: Array) -> Array:
    """Modified census transform of an (H, W) uint8 image: a bit for each neighbour with `9p >= S`."""
    return _census(_padded(gray, 1), 1)


def mct9(gray: Array) -> Array:
    """The census transform of the nine 3x3 means in each 9x9 window, as (H, W) uint8."""
    sums = cv2.boxFilter(_padded(gray, 4), -1, (3, 3), normalize=False)
    return _census(np.ascontiguousarray(sums[1:-1, 1:-1]), 3)


def lmbp_lt(gray: Array) -> Array:
    """Magnitude pattern with a local threshold, as (H, W) uint8: `9 |p - c| >= S - 9m`."""
    return _magnitude(_padded(gray, 1))


def llbp(gray: Array) -> Array:
    """The four local linear patterns, as (4, H, W) uint8: `7 |p - c| > S - 7m` along a line of 7."""
    padded = _padded(gray, 3)
    codes = np.empty((len(_LINES), *gray.shape), np.uint8)
    for code, (down, right) in zip(codes, _LINES, strict=True):
        _linear(padded, down, right, code)
    return codes


def contrast(gray: Array) -> Array:
    """Variance of each 3x3 window, as (H, W) float32."""
    return _variance(_padded(gray, 1))


def check_gray(gray: Array) -> None:
    """Raise ValueError unless `gray` is an (H, W) uint8 image."""
    if gray.ndim != 2 or gray.dtype != np.uint8 or not gray.size:
        raise ValueError(f"expected a grey (H, W) uint8 image, got {gray.dtype} of shape {gray.shape}")


def _padded(gray: Array, margin: int) -> Array:
    check_gray(gray)
    padded: Array = cv2.copyMakeBorder(gray, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    return padded.astype(int16)


@kernel
def _ring(padded: Array, y: int, step: int) -> tuple[Array, ...]:
    """Row `y` as its eight neighbours see it, clockwise from the top left, and then the row itself."""
    top, middle, bottom = padded[y], padded[y + step], padded[y + 2 * step]
    far = 2 * step
    return (
        top[0:], top[step:], top[far:], middle[far:], bottom[far:], bottom[step:], bottom[0:], middle[0:],
        middle[step:],
    )  # fmt: skip


@kernel
def _bit(is_set: bool | np.bool, value: int) -> int16:
    return int16(value) if is_set else int16(0)


@kernel
def _census(padded: Array, step: int) -> Array:
    codes = np.empty((padded.shape[0] - 2 * step, padded.shape[1] - 2 * step), np.uint8)
    for y in range(codes.shape[0]):
        a, b, c, d, e, f, g, h, centre = _ring(padded, y, step)
        row = codes[y]
        for x in range(row.size):
            total = int16(a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x] + h[x] + centre[x])
            row[x] = (
                _bit(int16(9 * a[x]) >= total, 1)
                | _bit(int16(9 * b[x]) >= total, 2)
                | _bit(int16(9 * c[x]) >= total, 4)
                | _bit(int16(9 * d[x]) >= total, 8)
                | _bit(int16(9 * e[x]) >= total, 16)
                | _bit(int16(9 * f[x]) >= total, 32)
                | _bit(int16(9 * g[x]) >= total, 64)
                | _bit(int16(9 * h[x]) >= total, 128)
            )
    return codes


@kernel
def _gap(pixel: int16, centre: int16, scale: int) -> int16:
    return int16(scale * int16(max(pixel, centre) - min(pixel, centre)))


@kernel
def _magnitude(padded: Array) -> Array:
    codes = np.empty((padded.shape[0] - 2, padded.shape[1] - 2), np.uint8)
    for y in range(codes.shape[0]):
        a, b, c, d, e, f, g, h, centres = _ring(padded, y, 1)
        row = codes[y]
        for x in range(row.size):
            centre = centres[x]
            least = min(a[x], b[x], c[x], d[x], e[x], f[x], g[x], h[x], centre)
            threshold = int16(a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x] + h[x] + centre - 9 * least)
            row[x] = (
                _bit(_gap(a[x], centre, 9) >= threshold, 1)
                | _bit(_gap(b[x], centre, 9) >= threshold, 2)
                | _bit(_gap(c[x], centre, 9) >= threshold, 4)
                | _bit(_gap(d[x], centre, 9) >= threshold, 8)
                | _bit(_gap(e[x], centre, 9) >= threshold, 16)
                | _bit(_gap(f[x], centre, 9) >= threshold, 32)
                | _bit(_gap(g[x], centre, 9) >= threshold, 64)
                | _bit(_gap(h[x], centre, 9) >= threshold, 128)
            )
    return codes


@kernel
def _linear(padded: Array, down: int, right: int, codes: Array) -> None:
    for y in range(codes.shape[0]):
        a = padded[y + 3 - 3 * down, 3 - 3 * right :]
        b = padded[y + 3 - 2 * down, 3 - 2 * right :]
        c = padded[y + 3 - down, 3 - right :]
        centres = padded[y + 3, 3:]
        d = padded[y + 3 + down, 3 + right :]
        e = padded[y + 3 + 2 * down, 3 + 2 * right :]
        f = padded[y + 3 + 3 * down, 3 + 3 * right :]
        row = codes[y]
        for x in range(row.size):
            centre = centres[x]
            least = min(a[x], b[x], c[x], d[x], e[x], f[x], centre)
            threshold = int16(a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + centre - 7 * least)
            row[x] = (
                _bit(_gap(a[x], centre, 7) > threshold, 1)
                | _bit(_gap(b[x], centre, 7) > threshold, 2)
                | _bit(_gap(c[x], centre, 7) > threshold, 4)
                | _bit(_gap(d[x], centre, 7) > threshold, 8)
                | _bit(_gap(e[x], centre, 7) > threshold, 16)
                | _bit(_gap(f[x], centre, 7) > threshold, 32)
            )


@kernel
def _variance(padded: Array) -> Array:
    variance = np.empty((padded.shape[0] - 2, padded.shape[1] - 2), np.float32)
    for y in range(variance.shape[0]):
        a, b, c, d, e, f, g, h, i = _ring(padded, y, 1)
        row = variance[y]
        for x in range(row.size):
            total = a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x] + h[x] + i[x]
            squares = a[x] * a[x] + b[x] * b[x] + c[x] * c[x] + d[x] * d[x] + e[x] * e[x]
            squares += f[x] * f[x] + g[x] * g[x] + h[x] * h[x] + i[x] * i[x]
            row[x] = np.float32(np.int32(9 * squares - total * total)) * np.float32(1 / 81)
    return variance
