"""The image formats that Scenedex reads. Importing this loads no image code."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Format:
    """`pillow` is its name there, and `signature` a pattern for a file's first 16 bytes."""

    name: str
    pillow: str
    extensions: str
    signature: bytes


JPEG = Format(name="JPEG", pillow="JPEG", extensions="jpg jpeg jpe jfif mpo", signature=rb"\xff\xd8\xff")
FORMATS = (
    JPEG,
    Format(name="PNG", pillow="PNG", extensions="png apng", signature=rb"\x89PNG"),
    Format(name="WebP", pillow="WEBP", extensions="webp", signature=rb"RIFF....WEBP"),
    Format(name="AVIF", pillow="AVIF", extensions="avif avifs", signature=rb"....ftypavi"),
    Format(name="HEIC", pillow="HEIF", extensions="heic heif hif", signature=rb"....ftyp(hei|mif1)"),
    Format(name="TIFF", pillow="TIFF", extensions="tif tiff", signature=rb"II[*+]\0|MM\0[*+]"),
    Format(name="GIF", pillow="GIF", extensions="gif", signature=rb"GIF8"),
    Format(name="BMP", pillow="BMP", extensions="bmp dib", signature=rb"BM....\0\0\0\0"),
)
