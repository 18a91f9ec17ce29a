"""The small JPEG that is stored of each image."""

import numpy as np
import simplejpeg

from scenedex_workers.arrays import Array

_BYTES = 10_500  # A third of what an image may take in the store.
_QUALITIES = (60, 40, 25, 12)


def encode(small: Array) -> bytes:
    """A JPEG of an image that is 256 pixels long, at the best quality that fits the budget."""
    for quality in _QUALITIES:
        if len(data := encode_at(small, quality)) <= _BYTES:
            break
    return data


def encode_at(rgb: Array, quality: int) -> bytes:
    data: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, colorsubsampling="420")
    return data


def gray_of(thumbnail: bytes) -> Array:
    return np.asarray(simplejpeg.decode_jpeg(thumbnail, "gray")[..., 0])
