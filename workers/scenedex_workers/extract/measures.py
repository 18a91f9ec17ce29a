"""What is measured of each picture at ingest. `scenedex_storage.catalog.attributes.MEASURES` has the types."""

from collections.abc import Callable
from contextlib import suppress

import cv2
import numpy as np

from scenedex_workers.extract.views import Views
from scenedex_workers.media import metadata
from scenedex_workers.media.decoding import Picture, decode
from scenedex_workers.vision import quality
from scenedex_workers.vision.borders import within_border
from scenedex_workers.vision.resizing import SIDE, fit_within

_FLAT = 5  # Levels of contrast. With no more within a border, the rectangle is itself the picture, as on a flag.
_ENLARGED = 1.2  # A thumbnail that was enlarged by more is too soft to tell its picture's sharpness.

_MEASURES: dict[str, Callable[[Picture], str | float | None]] = {
    "format": metadata.format_name,
    "taken": metadata.capture_time,
    "camera": metadata.camera_name,
    "frames": metadata.frame_count,  # Last, since counting moves through the frames.
}


def measure(picture: Picture) -> dict[str, str | float | None]:
    """Every measure of the file, with None for one that the file has no value for."""
    values: dict[str, str | float | None] = dict.fromkeys(_MEASURES)
    for name, function in _MEASURES.items():
        with suppress(Exception):  # Good pixels outlive damaged metadata, whose parsers have no common error class.
            values[name] = np.asarray(function(picture)).item()  # As a plain value, for the reply.
    return values


def measure_pixels(views: Views) -> dict[str, float | None]:
    """The `PIXEL_MEASURES`, at 256 pixels. A smaller picture keeps its size, since enlarging would blur it."""
    if max(views.rgb.shape) < SIDE:
        rgb, gray = views.rgb, cv2.cvtColor(views.rgb, cv2.COLOR_RGB2GRAY)
    else:
        rgb, gray = views.small, views.small_gray
    contrast = quality.contrast(gray)
    tones = quality.tones(rgb, gray)
    if inner := within_border(gray):  # Its tone and its sharp edge would hide the picture's flaws.
        gray = np.ascontiguousarray(gray[inner])
        tones = quality.tones(rgb[inner], gray) | {"colour": tones["colour"]}
        if (within := quality.contrast(gray)) > _FLAT:
            contrast = within
    return {**tones, "margin": quality.plain_margin(gray), "contrast": contrast, "sharpness": quality.sharpness(gray)}


def measure_thumbnail(thumbnail: bytes, long_side: int) -> dict[str, float | None]:
    """The same from the thumbnail of a picture whose long side has that many pixels."""
    measures = measure_pixels(Views(fit_within(decode(thumbnail).rgb, min(long_side, SIDE))))
    return measures | {"sharpness": None} if long_side * _ENLARGED < SIDE else measures
