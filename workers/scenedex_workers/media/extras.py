"""What a file holds beside its picture, and a re-save usually drops. It is compared, and never stored."""

import re
from collections.abc import Callable
from contextlib import suppress

from PIL import ExifTags, Image, JpegImagePlugin

from scenedex_storage.catalog.entry import content_hash
from scenedex_workers.media.decoding import Picture

_AFTER_TYPE = 16  # Bytes. A HEIC or AVIF file names its own type before them, as a video within it does later.
# Bytes that only such a part has. All are long enough not to occur by chance in compressed data.
_VIDEO = (b"ftypmp4", b"ftypisom", b"ftypqt  ")
_GAIN_MAP = (b"hdrgm:GainMapMax", b"aux:hdrgainmap", b"iso:ts:21496")
_DEPTH_MAP = (b"GDepth:", b"hevc:2015:auxid:2", b"apdi:NativeFormat")
_NOTE_TAGS = (ExifTags.Base.ImageDescription, ExifTags.Base.XPTitle, ExifTags.Base.XPComment, ExifTags.Base.XPKeywords)
_XMP_NOTES = re.compile(rb"<dc:(?:title|description|subject)>.{0,9999}?</dc:|xmp:Rating\W+[1-5]", re.DOTALL)


def extras_of(data: bytes, picture: Picture) -> dict[str, object]:
    """Each extra that the file has, by its name for users, with a value that differs where the extra does."""
    extras: dict[str, object] = {}
    for name, read in _EXTRAS.items():
        with suppress(Exception):  # Good pixels outlive damaged metadata.
            if value := read(data, picture.original):
                extras[name] = value
    return extras


def _start_of(signs: tuple[bytes, ...], data: bytes) -> int:
    """Where one of these is found, or 0."""
    return max(0, *(data.find(sign, _AFTER_TYPE) for sign in signs))


def _video(data: bytes, _: Image.Image) -> object:
    return (start := _start_of(_VIDEO, data)) and content_hash(data[start:])


def _more_pictures(data: bytes, image: Image.Image) -> object:
    """Those in a JPEG's multi-picture index that are no previews. They end the file."""
    if not isinstance(image, JpegImagePlugin.JpegImageFile) or _start_of(_GAIN_MAP, data):
        return None
    parts = (image._getmp() or {}).get(0xB002, [])[1:]
    if all(part["Attribute"]["MPType"].startswith("Large Thumbnail") for part in parts):
        return None
    return content_hash(data[-sum(part["Size"] for part in parts) :])


def _location(_: bytes, image: Image.Image) -> object:
    """To about ten metres, since programs write the same place in other fractions."""
    gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    tags = (ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLongitude)
    # The tag before each says north or south, and east or west.
    return [
        (gps.get(tag - 1), round(sum(float(part) / 60**at for at, part in enumerate(gps[tag])), 4))
        for tag in tags
        if tag in gps
    ]


def _notes(_: bytes, image: Image.Image) -> object:
    exif, xmp = image.getexif(), image.info.get("xmp") or b""
    written = [value for tag in _NOTE_TAGS if (value := exif.get(tag)) and str(value).strip(" \0")]
    return written + [
        b"".join(each.split()) for each in _XMP_NOTES.findall(xmp.encode() if isinstance(xmp, str) else xmp)
    ]


_EXTRAS: dict[str, Callable[[bytes, Image.Image], object]] = {
    "a video": _video,
    "a gain map": lambda data, _: bool(_start_of(_GAIN_MAP, data)),
    "a depth map": lambda data, _: bool(_start_of(_DEPTH_MAP, data)),
    "more pictures": _more_pictures,
    "a location": _location,
    "a caption, keywords or a rating": _notes,
}
