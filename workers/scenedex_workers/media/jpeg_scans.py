"""The scans of a JPEG, and a progressive one without those that a decode at an eighth of its size never uses."""

import re
import struct
from collections.abc import Iterator
from itertools import pairwise

from PIL import JpegImagePlugin

from scenedex_workers.media.formats import BLANK_SECTOR

SCAN, END = b"\xff\xda", b"\xff\xd9"
# The header of the scan that ends a progressive file: luma's highest frequencies, down to their last bit.
LAST_SCAN = re.compile(rb"\xff\xda\x00\x08\x01[\x00\x01]..\x3f[\x00\x10]", re.DOTALL)

_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_STEPS = b"\xff\xdb"
_BETWEEN_SCANS = (SCAN, _STEPS, b"\xff\xc4", b"\xff\xdd")  # With Huffman tables, and the restart interval.


def segment_starts(data: bytes) -> Iterator[int]:
    """Where each segment starts, and lastly where the picture's data ends. A video or a maker's trailer may follow."""
    has_scan, start = False, 2
    while marker := _MARKER.search(data, start):
        yield marker.start()
        if marker[0] == END or (has_scan and marker[0] not in _BETWEEN_SCANS):
            return
        has_scan |= marker[0] == SCAN
        start = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    yield len(data)


def without_luma_detail(data: bytes, image: JpegImagePlugin.JpegImageFile) -> bytes:
    """A progressive file that gives the same pixels at an eighth of its size, where a block of luma is one pixel.

    Luma's AC scans are most of a file. Chroma keeps its own, since a subsampled block is several pixels.
    A file that may be damaged is returned as it is, so that the decoder judges all of it.
    """
    (luma, across, down, table), *chroma = image.layer
    if any(other[1] > across or other[2] > down or other[3] == table for other in chroma):
        return data
    starts = list(segment_starts(data))
    scans = [start for start in starts[:-1] if data.startswith(SCAN, start)]
    detail = {start for start in scans if data[start + 4 : start + 6] == bytes([1, luma]) and data[start + 7]}
    if not data.startswith(END, starts[-1]) or data.find(BLANK_SECTOR, scans[0], starts[-1]) >= 0:
        return data
    if scans[-1] in detail and not LAST_SCAN.match(data, scans[-1]):
        return data
    # libjpeg smooths blocks whose AC values are missing, unless their quantisation steps are zero.
    steps = _STEPS + struct.pack(">HBH126x", 131, 0x10 | table, image.quantization[table][0])
    kept = (data[start:end] for start, end in pairwise(starts) if start >= scans[0] and start not in detail)
    return b"".join([data[: scans[0]], steps, *kept, END])
