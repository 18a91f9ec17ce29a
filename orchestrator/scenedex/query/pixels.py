"""Pillow images and NumPy arrays as a file's bytes, so that they go through the one decoder."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from scenedex_storage.errors import UnreadableImageError, UsageError
from scenedex_workers.media.samples import eight_bits

_KEPT_MODES = ("1", "L", "LA", "RGB", "RGBA", "CMYK", "I", "I;16", "F")


def file_of(pixels: Any, name: str) -> bytes:
    """An uncompressed TIFF, which is the quickest file to write that loses nothing."""
    image, file = pixels if isinstance(pixels, Image.Image) else _image(pixels), io.BytesIO()
    try:
        image = ImageOps.exif_transpose(image)
        if image.mode not in _KEPT_MODES or "transparency" in image.info:
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        image.save(file, "TIFF", compression="raw")
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise UnreadableImageError(f"{name}: the Pillow image is damaged, empty or closed ({error})") from None
    return file.getvalue()


def _image(array: Any) -> Image.Image:
    bands = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or bands not in (1, 3, 4) or not array.size or array.dtype.kind not in "buif":
        raise UsageError(
            "an image's array holds numbers, in the shape (height, width) or (height, width, 1, 3 or 4); "
            f"this one has {array.dtype} and {array.shape}"
        )
    samples = array if array.dtype == np.uint8 else eight_bits(array)
    return Image.fromarray(np.ascontiguousarray(samples.reshape(array.shape[:2]) if bands == 1 else samples))
