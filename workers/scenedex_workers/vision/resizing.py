"""The sizes at which features are computed."""

import cv2

from scenedex_workers.arrays import Array

SIDE = 256


def resize(image: Array, width: int, height: int) -> Array:
    """Resize with area interpolation when shrinking, and linear interpolation otherwise."""
    if image.shape[:2] == (height, width):
        return image
    shrinks = image.shape[0] > height or image.shape[1] > width
    resized: Array = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return resized


def square(image: Array) -> Array:
    """The image at 256x256, the first paper's input."""
    return resize(image, SIDE, SIDE)


def fit_within(image: Array, long_side: int) -> Array:
    """The image with its shape kept and its long side at `long_side`."""
    height, width = image.shape[:2]
    scale = long_side / max(height, width)
    return resize(image, max(1, round(width * scale)), max(1, round(height * scale)))
