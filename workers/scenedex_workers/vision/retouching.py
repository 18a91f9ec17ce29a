"""Telling a retouched picture from another one that only resembles it, such as the same form with other text."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision.resizing import resize

_BLUR = 1.0  # Pixels of a thumbnail: enough to hide its compression.
_LARGEST_CHANGE = 35  # Grey levels. Toned and resized photos measured up to 31, and other invoices on a form from 61.
_ASPECT_TOLERANCE = 0.02


def is_retouched(first: Array, second: Array) -> bool:
    """Whether two RGB thumbnails differ only by tone, size, a quarter turn or a mirror."""
    one, other = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (first, second))
    turns = (np.rot90(each, turn) for each in (other, other[:, ::-1]) for turn in range(4))
    return any(_largest_change(one, np.ascontiguousarray(turned)) < _LARGEST_CHANGE for turned in turns)


def _largest_change(one: Array, other: Array) -> float:
    """The most that a smooth tone curve leaves unexplained, in either direction, between two grey pictures."""
    height, width = one.shape
    if abs(np.log(other.shape[0] * width / (other.shape[1] * height))) > _ASPECT_TOLERANCE:
        return np.inf
    pair = [
        cv2.GaussianBlur(each.astype(np.float32), (0, 0), _BLUR).ravel() for each in (one, resize(other, width, height))
    ]
    changes = []
    for source, target in (pair, pair[::-1]):
        powers = np.vander(source / 255, 4)
        changes.append(abs(powers @ np.linalg.lstsq(powers, target)[0] - target).max())
    return float(max(changes))
