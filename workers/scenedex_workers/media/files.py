"""A file at full size, with what its encoding and its metadata say about where it came from."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, JpegImagePlugin, TiffImagePlugin

from scenedex_workers.arrays import Array
from scenedex_workers.media import metadata
from scenedex_workers.media.decoding import Picture, decode, decode_frame, exif_turn
from scenedex_workers.media.extras import extras_of
from scenedex_workers.vision.planes import Planes, Turn, split_planes

MOST_PIXELS = 26_000_000  # Of a decoded frame, at 3 bytes each. Most cameras' files fit; larger ones are halved.
_HEADER = 4096  # Bytes, within which WebP and AVIF files say how they are coded.


@dataclass(frozen=True, kw_only=True)
class ImageFile:
    """`planes` are the first frame, upright. `pixels` counts the file's own, which may be more.

    `steps` is a JPEG's 8x8 luma quantisation table. It applies before `turn`. `is_whole` is as in `Picture`.
    """

    data: bytes
    planes: Planes
    pixels: int
    frames: int
    is_whole: bool
    bits: int
    lossless: bool
    palette: bool
    steps: Array | None
    turn: Turn
    taken: str | None
    fraction: float | None
    camera: str | None
    extras: dict[str, object]

    @property
    def is_reduced(self) -> bool:
        return self.planes[0].size < self.pixels

    def later_frames(self) -> Iterator[Planes]:
        """Raises UnreadableImageError at a damaged one, and at a JPEG's second, which is not decoded."""
        image = decode(self.data, most_pixels=MOST_PIXELS).original if self.frames > 1 else None
        if image is not None:
            for index in range(1, self.frames):
                picture = decode_frame(image, index, most_pixels=MOST_PIXELS)
                yield split_planes(picture.rgb, picture.alpha)


def open_file(data: bytes) -> ImageFile:
    """Raises UnreadableImageError."""
    picture = decode(data, most_pixels=MOST_PIXELS)
    image, name, pixels = picture.original, metadata.format_name(picture), picture.width * picture.height
    return ImageFile(
        data=data,
        planes=split_planes(picture.rgb, picture.alpha),
        pixels=pixels,
        is_whole=picture.is_whole,
        bits=_bits(data, picture, name),
        lossless=_is_lossless(data, picture, name),
        palette=name == "GIF" or image.mode == "P",
        steps=_optional(_luma_steps, picture),
        turn=exif_turn(image),
        taken=_optional(metadata.capture_time, picture),
        fraction=_optional(metadata.capture_fraction, picture),
        camera=_optional(metadata.camera_name, picture),
        extras=extras_of(data, picture),
        frames=_optional(metadata.frame_count, picture) or 2,  # Frames that cannot be counted are more than one.
    )


def _optional[Value](read: Callable[[Picture], Value], picture: Picture) -> Value | None:
    with suppress(Exception):  # Good pixels outlive damaged metadata.
        return read(picture)
    return None


def _luma_steps(picture: Picture) -> Array | None:
    image = picture.original
    if not isinstance(image, JpegImagePlugin.JpegImageFile) or image.mode == "CMYK":
        return None
    return np.array(image.quantization[image.layer[0][3]], np.float32).reshape(8, 8).clip(1)


def _bits(data: bytes, picture: Picture, name: str) -> int:
    """Per sample, and at least 8."""
    image = picture.original
    if image.mode == "F" or image.mode.startswith("I") or not picture.is_whole:
        return 16
    if name == "PPM":
        return 16 if re.match(rb"P[36](\s+(#.*\s+)*\d+){2}\s+(#.*\s+)*\d{4}", data[:_HEADER]) else 8
    if name == "JPEG 2000" and (start := data.find(b"\xff\x4f\xff\x51")) >= 0:
        return max(data[start + 42] % 128 + 1, 8)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return int(np.max(image.tag_v2.get(ExifTags.Base.BitsPerSample, 8), initial=8))
    if name == "PNG":
        return max(data[24], 8)
    if name == "AVIF" and (box := data.find(b"pixi", 0, _HEADER)) >= 0:
        return max([*data[box + 9 : box + 10], 8])
    return int(image.info.get("bit_depth", 8))


def _is_lossless(data: bytes, picture: Picture, name: str) -> bool:
    if name == "WebP":
        return b"VP8L" in data[:_HEADER]
    if name == "TIFF":
        return "jpeg" not in picture.original.info.get("compression", "")
    return name in ("PNG", "TIFF", "GIF", "BMP", "PPM")
