"""The features of Weber and d'Ornellas: Harris corners of a segmented image."""

import cv2
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision import segmentation
from scenedex_workers.vision.corner_settings import FRAME, CornerSettings
from scenedex_workers.vision.resizing import fit_within

_PAPER = CornerSettings()
_K = 0.04  # Harris's k: the weight of the squared trace against the determinant.
_THRESHOLD = 0.005  # A corner's least response, as a share of the image's strongest.
_WEAKEST = 1.0  # Below this response a flat image would have corners made of rounding errors.


def segment(rgb: Array, settings: CornerSettings = _PAPER) -> Array:
    """An (H, W, 3) uint8 image with its illumination corrected and each region painted its mean colour."""
    labels, colours = _segment(rgb, settings)
    return np.asarray(segmentation.to_rgb(colours.T[:, None])[0].take(labels, axis=0))


def corners(rgb: Array, settings: CornerSettings = _PAPER) -> Array:
    """The corners of an (H, W, 3) uint8 image, as (n, 2) uint16 x and y in the paper's 756x504 frame."""
    labels, colours = _segment(fit_within(rgb, settings.working_size), settings)
    found = _peaks(harris(np.take(colours[:, 0].copy(), labels)))
    return np.asarray((found + 0.5) * (np.array(FRAME) / labels.shape[::-1]), np.uint16)


def harris(lightness: Array) -> Array:
    """Harris response of an (H, W) float32 image: Sobel gradients, a 3x3 block and k = 0.04."""
    return _response(cv2.copyMakeBorder(lightness, 2, 2, 2, 2, cv2.BORDER_REFLECT_101))


def _segment(rgb: Array, settings: CornerSettings) -> tuple[Array, Array]:
    luv = segmentation.correct_illumination(segmentation.to_luv(rgb))
    radius, min_region = settings.scaled(max(rgb.shape[:2]))
    return segmentation.regions(segmentation.mean_shift(luv, radius, settings.colour), settings.colour, min_region)


def _peaks(response: Array) -> Array:
    """Points above 0.5% of the strongest that lead their 5x5 window, which keeps them 3 pixels apart."""
    floor = max(_THRESHOLD * float(response.max()), _WEAKEST)
    leads = response >= np.maximum(cv2.dilate(response, np.ones((5, 5), np.uint8)), floor)
    return np.column_stack(np.divmod(np.flatnonzero(leads), response.shape[1])[::-1])


@kernel
def _response(padded: Array) -> Array:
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
            row[x] = xx[x] * yy[x] - xy[x] * xy[x] - float32(_K) * (xx[x] + yy[x]) * (xx[x] + yy[x])
    return response
