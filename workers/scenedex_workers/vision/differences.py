"""How two aligned planes differ, beyond what resizing and compression explain."""

from dataclasses import dataclass

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision.planes import blur, gradients, quantile, robust_fit, sample

# 3x3 filters whose sum models a resampler: a shift along x and y, and a blur along each by its variance.
_SHIFT = np.array([[0, 0, 0], [-0.5, 0, 0.5], [0, 0, 0]], np.float32)
_BLUR = np.array([[0, 0, 0], [0.5, -1, 0.5], [0, 0, 0]], np.float32)
_RESAMPLER = np.stack([_SHIFT, _SHIFT.T, _BLUR, _BLUR.T])

_BLOCK = 4  # Pixels on a side of the squares in which a change is judged.
_CLASSES = (0.5, 1, 2, 4, 8, 16)  # Levels per pixel of contrast. Noise is estimated apart between each two.
_SPREAD = 0.15  # The share of the edges' noise that a codec may leave in even places too.
_ROUNDING = 0.4  # Levels that rounding to 8 bits may leave, blurred.
_FEWEST = 40  # Squares that a class needs for a noise level of its own.


@dataclass(frozen=True, kw_only=True)
class Difference:
    """All in levels of 255, but `softening`: the variance, in square pixels, of the blur from first to second.

    `tone` is the root mean square of the change that depends on the level alone, and `peak` the largest that is left.
    `noise` is the usual change at the strongest edges. `outlier` is the largest as a multiple of what is usual in
    places with as much contrast. `text_peak` is the peak within the mask of text that was given.
    """

    tone: float
    softening: float
    peak: float
    noise: float
    outlier: float
    text_peak: float


def measure(first: Array, second: Array, *, sigma: float, text: Array | None = None) -> Difference:
    """Compare two planes of one size after a Gaussian blur of `sigma` pixels."""
    first, second = blur(first, sigma), blur(second, sigma)
    mean, change = cv2.addWeighted(first, 0.5, second, 0.5, 0), second - first
    levels = sample(mean)
    centre = float(levels.mean())
    levels = (levels - centre) / 64
    filtered = [sample(cv2.filter2D(mean, -1, each)) for each in _RESAMPLER]
    design = np.stack([*filtered, np.ones_like(levels), levels, levels**2])
    fit = robust_fit(design, sample(change), ridge=1e-3 * levels.size)
    offset, slope, curve = fit[4:].tolist()
    change -= cv2.filter2D(mean, -1, np.tensordot(fit[:4], _RESAMPLER, 1))
    mean = (mean - centre) / 64
    change -= offset + mean * (slope + curve * mean)
    peaks = _square_peaks(abs(change))
    noise = _noise(peaks, np.minimum(_contrast(first), _contrast(second)))
    return Difference(
        tone=float(np.sqrt(np.mean((fit[4:] @ design[4:]) ** 2))),
        softening=float(fit[2:4].mean()),
        peak=float(peaks.max()),
        text_peak=0 if text is None else float(abs(change[text]).max(initial=0)),
        noise=float(noise.max()),
        outlier=float((peaks / (noise + _SPREAD * noise.max() + _ROUNDING)).max()),
    )


def _square_peaks(plane: Array) -> Array:
    peaks: Array = cv2.dilate(plane, np.ones((_BLOCK, _BLOCK), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(peaks[::_BLOCK, ::_BLOCK])


def _contrast(plane: Array) -> Array:
    """The steepest slope in or beside each square, since codecs spread an edge's error over a block."""
    return np.asarray(cv2.dilate(_square_peaks(cv2.magnitude(*gradients(plane))), np.ones((3, 3), np.uint8)))


def _noise(peaks: Array, contrast: Array) -> Array:
    classes = np.digitize(contrast, _CLASSES)
    levels, level = np.zeros(len(_CLASSES) + 1, np.float32), 0.0
    for index in range(len(levels)):
        members = peaks[classes == index]
        if len(members) >= _FEWEST:
            level = max(level, quantile(members, 0.75))
        levels[index] = level
    return np.asarray(levels[classes])
