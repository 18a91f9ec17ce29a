"""What a file says about its picture. Location is left out, so that it is never stored."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from PIL import ExifTags, JpegImagePlugin

from scenedex_workers.media.decoding import Picture

_TIME = re.compile(r"\s*(\d{4})\D(\d\d?)\D(\d\d?)(?:\D(\d\d?)\D(\d\d?)(?:\D(\d\d?))?)?")
_XMP_TIME = re.compile(rb"(?:exif:DateTimeOriginal|photoshop:DateCreated)(?:=[\"']|>)([^\"'<]+)")
_LONGEST_CAMERA = 100  # Characters. Real names have under 50.


def format_name(picture: Picture) -> str:
    return picture.format.name


def frame_count(picture: Picture) -> int:
    """Frames or pages. A JPEG's embedded previews and gain maps are no frames, and a stereo pair's are."""
    image = picture.original
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        with suppress(Exception):  # Good pixels outlive a damaged index.
            parts = (image._getmp() or {}).get(0xB002, [])
            return max(sum(part["Attribute"]["MPType"].startswith("Multi-Frame") for part in parts[1:]) + 1, 1)
    return getattr(image, "n_frames", 1)


def capture_time(picture: Picture) -> str | None:
    """In ISO form, as the camera's clock showed it. The plain `DateTime` tag is left out, since editors set it."""
    image = picture.original
    exif = image.getexif()
    tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    xmp = image.info.get("xmp") or b""
    texts = [tags.get(ExifTags.Base.DateTimeOriginal), tags.get(ExifTags.Base.DateTimeDigitized)]
    for text in map(_text, [*texts, *_XMP_TIME.findall(xmp.encode() if isinstance(xmp, str) else xmp)]):
        if found := _TIME.match(text):
            year, month, day, hour, minute, second = map(int, found.groups("0"))
            with suppress(ValueError, OverflowError):  # A camera whose clock was never set writes zeros.
                clock = timedelta(hours=hour % 24, minutes=minute, seconds=second)  # Some count the first hour as 24.
                return (datetime(year, month, day) + clock).isoformat()
    return None


def capture_fraction(picture: Picture) -> float | None:
    """The part of a second that follows `capture_time`, which tells the shots of a burst apart."""
    tags = picture.original.getexif().get_ifd(ExifTags.IFD.Exif)
    digits = _text(tags.get(ExifTags.Base.SubsecTimeOriginal)) or _text(tags.get(ExifTags.Base.SubsecTimeDigitized))
    return float(f"0.{digits}") if digits.isdecimal() else None


def camera_name(picture: Picture) -> str | None:
    """Make and model. Many models repeat the make, as in "NIKON CORPORATION" and "NIKON D70"."""
    exif = picture.original.getexif()
    make, model = _text(exif.get(ExifTags.Base.Make)), _text(exif.get(ExifTags.Base.Model))
    repeats = model.lower().startswith(make.lower().partition(" ")[0])
    return (model if repeats else f"{make} {model}".strip())[:_LONGEST_CAMERA] or None


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    if not isinstance(text, str):
        return ""
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()  # Pillow reads as Latin-1 what phones write as UTF-8.
    return " ".join(text.partition("\0")[0].split())
