"""What is measured of each picture at ingest. `scenedex_storage.catalog.attributes.MEASURES` has the types."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from scenedex_workers.media import metadata
from scenedex_workers.media.decoding import Picture

_MEASURES: dict[str, Callable[[Picture], str | float | None]] = {
    "format": metadata.format_name,
    "taken": metadata.capture_time,
    "camera": metadata.camera_name,
    "frames": metadata.frame_count,  # Last, since counting moves through the frames.
}


def measure(picture: Picture) -> dict[str, str | float | None]:
    """Every measure, with None for one that the file has no value for."""
    values: dict[str, str | float | None] = dict.fromkeys(_MEASURES)
    for name, function in _MEASURES.items():
        with suppress(Exception):  # Good pixels outlive damaged metadata, whose parsers have no common error class.
            values[name] = np.asarray(function(picture)).item()  # As a plain value, for the reply.
    return values
