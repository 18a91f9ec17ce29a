"""An image's corner set: that of Weber and d'Ornellas, from a segmented image, or a quicker one without segments."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision import segmentation
from scenedex_workers.vision.corner_settings import FRAME, CornerSettings
from scenedex_workers.vision.harris import harris, peaks
from scenedex_workers.vision.resizing import fit_within

_PAPER = CornerSettings()
_THRESHOLD = 0.005  # A corner's least response, as a share of the image's strongest.
_WEAKEST = 1.0  # Below this response a flat image would have corners made of rounding errors.

# For quick corners. These were chosen for precision on every second photo of Corel-1k and a quarter of 15-scene.
_QUICK_SIDE = 192  # Pixels on the long side.
_LIGHT_SPAN = (13, 13)  # Pixels over which the light is estimated.
_DARKEST_LIGHT = 25  # Grey levels that are added to the light, which limits the gain in shadows.
_QUICK_K = 0.12
_STRONG = 1.5e9  # The least response. One limit for all images makes the number of corners tell how busy each is.
_FEWEST = 32  # Corners. A soft or dim image keeps its strongest, so that it can be told from others.


def segment(rgb: Array, settings: CornerSettings = _PAPER) -> Array:
    """An (H, W, 3) uint8 image with its illumination corrected and each region painted its mean colour."""
    labels, colours = _segment(rgb, settings)
    return np.asarray(segmentation.to_rgb(colours.T[:, None])[0].take(labels, axis=0))


def corners(rgb: Array, settings: CornerSettings = _PAPER) -> Array:
    """The corners of an (H, W, 3) uint8 image, as (n, 2) uint16 x and y in the paper's 756x504 frame."""
    labels, colours = _segment(fit_within(rgb, settings.working_size), settings)
    return painted_corners(np.take(colours[:, 0].copy(), labels))


def painted_corners(lightness: Array) -> Array:
    """The same from a segmented image's (H, W) float32 lightness. A window of 5 keeps them 3 pixels apart."""
    response = harris(lightness)
    return _in_frame(*peaks(response, least=_floor(response), window=5), response.shape)


def quick_corners(rgb: Array) -> Array:
    """Corners in the same form as `corners`, from each pixel's brightness with its illumination corrected."""
    red, green, blue = cv2.split(fit_within(rgb, _QUICK_SIDE))
    # By the brightest channel alone, pure blue would be as bright as white.
    value = cv2.addWeighted(cv2.max(cv2.max(red, green), blue), 2 / 3, cv2.min(cv2.min(red, green), blue), 1 / 3, 0)
    closed = cv2.morphologyEx(value, cv2.MORPH_CLOSE, np.ones(_LIGHT_SPAN, np.uint8))
    light = cv2.blur(closed, _LIGHT_SPAN)
    gains = (cv2.mean(light)[0] + _DARKEST_LIGHT) / (np.arange(256) + _DARKEST_LIGHT)
    response = harris(value * cv2.LUT(light, gains.astype(np.float32)), k=_QUICK_K)
    rows, columns = peaks(response, least=min(_floor(response), _STRONG), window=3)
    strengths = response[rows, columns]
    kept = strengths >= np.sort(strengths)[-_FEWEST:].min(initial=_STRONG)
    return _in_frame(rows[kept], columns[kept], response.shape)


def _segment(rgb: Array, settings: CornerSettings) -> tuple[Array, Array]:
    luv = segmentation.correct_illumination(segmentation.to_luv(rgb))
    radius, min_region = settings.scaled(max(rgb.shape[:2]))
    return segmentation.regions(segmentation.mean_shift(luv, radius, settings.colour), settings.colour, min_region)


def _floor(response: Array) -> float:
    return max(_THRESHOLD * float(response.max()), _WEAKEST)


def _in_frame(rows: Array, columns: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray((np.column_stack([columns, rows]) + 0.5) * (np.array(FRAME) / shape[::-1]), np.uint16)
