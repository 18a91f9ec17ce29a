"""Affine maps between pictures. A `warp` is 2x3, and takes one picture's unit square to another's."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def inverse(warp: Array) -> Array:
    return np.asarray(cv2.invertAffineTransform(warp))


def composed(first: Array, second: Array) -> Array:
    """The map that applies `first`, and then `second`."""
    ((a, b, x), (c, d, y)), rows = first.tolist(), second.tolist()  # Plain floats are quicker at this size.
    return np.array([[u * a + v * c, u * b + v * d, u * x + v * y + shift] for u, v, shift in rows])


def mapped(warp: Array, points: Array) -> Array:
    return np.asarray(points @ warp[:, :2].T + warp[:, 2])


def area_ratio(warp: Array) -> float:
    return float(abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0]))


def overhang(warp: Array) -> float:
    """How far the first picture reaches outside the second, as a share of the second's side."""
    return float(max(abs((u + v) / 2 + shift - 0.5) + (abs(u) + abs(v)) / 2 for u, v, shift in warp.tolist()) - 0.5)


def lean(warp: Array) -> float:
    """About the sine of the angle to the nearest quarter turn."""
    return float(max(min(abs(u), abs(v)) / (max(abs(u), abs(v)) + 1e-9) for u, v, _ in warp.tolist()))


def box_of(points: Array) -> Array:
    """Left, top, right and bottom of the part of the unit square that the points span."""
    return np.asarray(np.clip([*points.min(axis=0), *points.max(axis=0)], 0, 1))


def onto(box: Array) -> Array:
    """The map from the unit square to a box."""
    left, top, right, bottom = box
    return np.array([[right - left, 0, left], [0, bottom - top, top]])


def to_pixels(shape: tuple[int, ...]) -> Array:
    """The map from the unit square to the pixel coordinates of an image, as OpenCV counts them."""
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5]])


def resampled(image: Array, warp: Array, shape: tuple[int, int]) -> Array:
    """An image of this shape, whose unit square `warp` takes to that of `image`. Outside, the edge repeats."""
    matrix = composed(composed(inverse(to_pixels(shape)), warp), to_pixels(image.shape))
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return np.asarray(cv2.warpAffine(image, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE))
