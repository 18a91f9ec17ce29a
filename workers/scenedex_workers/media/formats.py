"""The image formats that Scenedex reads. Importing this loads no image code."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Format:
    """`pillow` is its name there if Pillow opens it, and `signature` a pattern for a file's first 16 bytes."""

    name: str
    pillow: str
    extensions: str
    signature: bytes


BLANK_SECTOR = bytes(512)  # What a failed disk or a stopped download leaves in a file.

JPEG = Format(name="JPEG", pillow="", extensions="jpg jpeg jpe jfif mpo", signature=rb"\xff\xd8\xff")
JPEG_XL = Format(name="JPEG XL", pillow="", extensions="jxl", signature=rb"\xff\x0a|\0\0\0\x0cJXL ")
TIFF = Format(name="TIFF", pillow="TIFF", extensions="tif tiff", signature=rb"II[*+]\0|MM\0[*+]")
FORMATS = (
    JPEG,
    Format(name="PNG", pillow="PNG", extensions="png apng", signature=rb"\x89PNG"),
    Format(name="WebP", pillow="WEBP", extensions="webp", signature=rb"RIFF....WEBP"),
    Format(name="AVIF", pillow="AVIF", extensions="avif avifs", signature=rb"....ftypavi"),
    Format(name="HEIC", pillow="HEIF", extensions="heic heif hif", signature=rb"....ftyp(hei|mif1)"),
    TIFF,
    Format(name="GIF", pillow="GIF", extensions="gif", signature=rb"GIF8"),
    Format(name="BMP", pillow="BMP", extensions="bmp dib", signature=rb"BM....\0\0\0\0"),
    JPEG_XL,
    Format(
        name="JPEG 2000",
        pillow="JPEG2000",
        extensions="jp2 j2k j2c jpf jpx",
        signature=rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    ),
    Format(name="PPM", pillow="PPM", extensions="ppm pgm pbm pnm", signature=rb"P[1-6]\s+(#|\d+\s+\d)"),
)


def format_of(data: bytes) -> Format | None:
    """By a file's first bytes."""
    return next((each for each in FORMATS if re.match(each.signature, data[:16], re.DOTALL)), None)
