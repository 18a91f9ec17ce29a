"""JPEGs that end early. Some cameras leave out the end marker, and a transfer can lose the last bytes."""

import re

import numpy as np
import simplejpeg

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.arrays import Array

_MOST_ROWS = 16  # That may be incomplete: one row of blocks, or a hundredth of a tall picture.
_MISSING = 128  # The level that the decoder gives to blocks without data.
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_BETWEEN_SCANS = (_SCAN, b"\xff\xc4", b"\xff\xdb", b"\xff\xdd")  # Tables, and the restart interval.
# The header of the scan that ends a progressive file: luma's highest frequencies, down to their last bit.
_LAST_SCAN = re.compile(rb"\xff\xda\x00\x08\x01[\x00\x01]..\x3f[\x00\x10]", re.DOTALL)


def lacks_end(data: bytes) -> bool:
    return not data.startswith(_END, _extent(data)[1])


def _extent(data: bytes) -> tuple[int, int]:
    """Where the last scan starts, and where the picture's data ends. A video or a maker's trailer may follow."""
    last_scan, start = 0, 2
    while marker := _MARKER.search(data, start):
        if marker[0] == _END or (last_scan and marker[0] not in _BETWEEN_SCANS):
            return last_scan, marker.start()
        last_scan = marker.start() if marker[0] == _SCAN else last_scan
        start = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    return last_scan, len(data)


def decode_cut_short(data: bytes, size: tuple[int, int], height: int, *, progressive: bool) -> Array:
    """The pixels at about `size`, unless more than the last few of the file's `height` rows are missing."""
    last_scan, end = _extent(data)
    ended = data[:end].rstrip(b"\0") + _END  # A stopped download can leave zeros where the rest should be.
    rgb: Array = simplejpeg.decode_jpeg(ended, min_width=size[0], min_height=size[1], strict=False)
    if progressive:
        is_nearly_whole = bool(_LAST_SCAN.match(ended, last_scan))
    else:
        missing = int(np.append((rgb[::-1, -1] == _MISSING).all(axis=1), False).argmin()) * height / len(rgb)
        is_nearly_whole = missing <= min(max(_MOST_ROWS, height / 100), height / 4)
    if not is_nearly_whole:
        raise UnreadableImageError("damaged image: the file is truncated")
    return rgb
