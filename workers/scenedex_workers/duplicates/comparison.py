"""Comparing two files that show the same frame: whether they are copies, and which is the original."""

from functools import lru_cache

import cv2
import numpy as np

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.arrays import Array
from scenedex_workers.duplicates import originals
from scenedex_workers.duplicates.frames import Change, FramePair
from scenedex_workers.duplicates.records import Verdict
from scenedex_workers.media.files import ImageFile, open_file
from scenedex_workers.vision import warps
from scenedex_workers.vision.overlap import common_boxes, turn_of
from scenedex_workers.vision.planes import Planes, Turn

# Past either limit, files whose first frames are copies are `edited`. Each allows a few seconds of work.
MOST_FRAMES = 300
MOST_ANIMATION_PIXELS = 100_000_000  # In all the frames of one file.

_SIMILAR = (Change.TIME, Change.FRAMES, Change.CONTENT, Change.HUE, Change.SHIFT)
_NO_LOSS = 1.5  # Levels of noise at edges, which JPEG leaves at quality 90 or so. No eye sees it.
_HALF_SURE = 4  # The sum of weights that gives a preference of a half.

_open = lru_cache(maxsize=2)(open_file)  # One file is often compared with several in a row.


def compare_files(first: bytes, second: bytes, warp: Array) -> Verdict:
    """Compare two files, given a rough 2x3 affine map from the first's upright unit square to the second's.

    The map must be near a quarter turn or mirror, scaled along the axes. Raises UnreadableImageError.
    """
    if first <= second:
        return _compare(_open(first), _open(second), warp)
    # Each pair is judged in one order, so that swapping the files mirrors the answer exactly.
    first_file = _open(first)
    return _compare(_open(second), first_file, warps.inverse(warp)).reversed()


def _compare(first: ImageFile, second: ImageFile, warp: Array) -> Verdict:
    turn, box = turn_of(warp)
    turned = _turned(second.planes, turn)
    pair = FramePair(first.planes, turned, common_boxes(first.planes[0], turned[0], box))
    change = _header_change(first, second) or pair.change or _value_change(first, second, pair, turn)
    change = change or _later_change(first, second, turn, pair.boxes)
    detail = originals.of_detail(first, second, pair, turn)
    evidence = [*originals.of_edits(pair), *originals.of_headers(first, second), *detail]
    total = sum(each.weight for each in evidence)
    why = max(evidence, key=lambda each: each.weight * total).why if total else ""
    preference = round(total / (abs(total) + _HALF_SURE), 2)
    if change is not None:
        return Verdict("similar" if change in _SIMILAR else "edited", change.value, preference, why, same_frame=True)
    lead = sum(each.weight for each in detail)
    if not (pair.is_resized or first.is_reduced or second.is_reduced) and (pair.is_exact or pair.fine.noise < _NO_LOSS):
        lead = 0
    covers = lead >= 0 and _holds(first, second), lead <= 0 and _holds(second, first)
    return Verdict("copy", _turn_words(turn), preference, why, *covers, same_frame=True)


def _turned(planes: Planes, turn: Turn) -> Planes:
    return tuple(map(turn.apply, planes))


def _header_change(first: ImageFile, second: ImageFile) -> Change | None:
    if first.taken and second.taken:
        has_fractions = first.fraction is not None and second.fraction is not None
        if first.taken != second.taken or (has_fractions and first.fraction != second.fraction):
            return Change.TIME
    return Change.FRAMES if first.frames != second.frames and first.is_whole and second.is_whole else None


def _value_change(first: ImageFile, second: ImageFile, pair: FramePair, turn: Turn) -> Change | None:
    """Lossless files of one size may be masks or measurements, in which the least difference counts."""
    if not (first.lossless and second.lossless and first.is_whole and second.is_whole) or pair.is_resized:
        return None
    if min(first.bits, second.bits) > 8:
        ours, theirs = (
            cv2.imdecode(np.frombuffer(file.data, np.uint8), cv2.IMREAD_UNCHANGED) for file in (first, second)
        )
        same = ours is not None and theirs is not None and np.array_equal(ours, turn.apply(theirs))
        return None if same and first.frames == 1 else Change.VALUES
    return None if pair.is_exact or first.palette != second.palette or first.bits != second.bits else Change.VALUES


def _turn_words(turn: Turn) -> str:
    if turn == Turn():
        return ""
    return "mirrored" if turn.transpose ^ turn.flip_x ^ turn.flip_y else "turned"


def _later_change(first: ImageFile, second: ImageFile, turn: Turn, boxes: tuple[Array, Array]) -> Change | None:
    if first.frames > MOST_FRAMES or not (first.is_whole and second.is_whole):
        return Change.UNCHECKED
    pixels, compared = max(first.pixels, second.pixels), 1
    try:
        for ours, theirs in zip(first.later_frames(), second.later_frames(), strict=False):
            pixels += max(ours[0].size, theirs[0].size)
            if pixels > MOST_ANIMATION_PIXELS:
                break
            if FramePair(ours, _turned(theirs, turn), boxes).change:
                return Change.FRAMES
            compared += 1
    except UnreadableImageError:
        return Change.UNCHECKED
    return None if compared == first.frames else Change.UNCHECKED


def _holds(file: ImageFile, other: ImageFile) -> bool:
    """Whether the file has the other's depth, capture time and extras."""
    has_extras = all(file.extras.get(name) == value for name, value in other.extras.items())
    return file.bits >= other.bits and has_extras and (file.taken is not None or other.taken is None)
