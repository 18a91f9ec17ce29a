"""JPEGs that end early. Some cameras leave out the end marker, and a transfer can lose the last bytes."""

import numpy as np
import simplejpeg

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.arrays import Array
from scenedex_workers.media.jpeg_scans import END, LAST_SCAN, SCAN, segment_starts

_MOST_ROWS = 16  # That may be incomplete: one row of blocks, or a hundredth of a tall picture.
_MISSING = 128  # The level that the decoder gives to blocks without data.


def lacks_end(data: bytes) -> bool:
    return not data.startswith(END, _extent(data)[1])


def _extent(data: bytes) -> tuple[int, int]:
    """Where the last scan starts, and where the picture's data ends."""
    *starts, end = segment_starts(data)
    return max((start for start in starts if data.startswith(SCAN, start)), default=0), end


def decode_cut_short(data: bytes, size: tuple[int, int], height: int, *, progressive: bool) -> Array:
    """The pixels at about `size`, unless more than the last few of the file's `height` rows are missing."""
    last_scan, end = _extent(data)
    ended = data[:end].rstrip(b"\0") + END  # A stopped download can leave zeros where the rest should be.
    rgb: Array = simplejpeg.decode_jpeg(ended, min_width=size[0], min_height=size[1], strict=False)
    if progressive:
        is_nearly_whole = bool(LAST_SCAN.match(ended, last_scan))
    else:
        missing = int(np.append((rgb[::-1, -1] == _MISSING).all(axis=1), False).argmin()) * height / len(rgb)
        is_nearly_whole = missing <= min(max(_MOST_ROWS, height / 100), height / 4)
    if not is_nearly_whole:
        raise UnreadableImageError("damaged image: the file is truncated")
    return rgb
