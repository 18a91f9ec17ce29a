"""Plain PNGs and WebPs through imagecodecs, which gives Pillow's pixels in half to two thirds of its time."""

import re

import cv2
from PIL import Image

_FEWEST = 2**16  # Pixels. Fewer do not repay the import.
_METADATA = re.compile(rb"eXIf|adobe\.xmp|Raw profile")  # Pillow finds it after a PNG's pixels only by decoding them.


def quick_pixels(data: bytes, image: Image.Image, *, keep_alpha: bool) -> Image.Image | None:
    """The pixels of an opened 8-bit colour file of one frame, or None if it is left to Pillow, as a damaged one is.

    An alpha channel that is opaque everywhere, as in most screenshots, is dropped unless `keep_alpha`.
    """
    if image.format not in ("PNG", "WEBP") or image.mode not in ("RGB", "RGBA") or image.width * image.height < _FEWEST:
        return None
    if getattr(image, "is_animated", False) or "transparency" in image.info:
        return None
    if image.format == "PNG" and (data[24:26] not in (b"\x08\x02", b"\x08\x06") or _has_late_metadata(data)):
        return None
    import imagecodecs

    try:
        if image.format == "PNG":
            samples = imagecodecs.png_decode(data)
        else:
            samples = imagecodecs.webp_decode(data, hasalpha=image.mode == "RGBA")
    except RuntimeError, ValueError:
        return None
    if samples.shape != (image.height, image.width, len(image.mode)):
        return None
    if image.mode == "RGBA" and not keep_alpha and cv2.extractChannel(samples, 3).min() == 255:
        samples = cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB)
    image.info.setdefault("exif", None)  # Or Pillow decodes a PNG after all, in search of it.
    return Image.fromarray(samples)


def _has_late_metadata(png: bytes) -> bool:
    return bool(_METADATA.search(png, png.rfind(b"IDAT")))
