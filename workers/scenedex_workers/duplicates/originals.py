"""Weighing the evidence of which of two files is the original."""

import math
from dataclasses import dataclass

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.duplicates.frames import Change, FramePair
from scenedex_workers.media.files import ImageFile
from scenedex_workers.vision.changes import blurred_patch, burnt_share, mark_contrast
from scenedex_workers.vision.overlap import WHOLE
from scenedex_workers.vision.planes import Turn
from scenedex_workers.vision.provenance import Lattice, fine_gain, lacks_detail, rounding_misfit

# Weights, ordered by how seldom each kind of evidence misled on edits of photos.
_CERTAIN = 10.0  # What cannot be made up again: colour, transparency, frames, the edges of the picture.
_MARK = 6.0
_METADATA = 3.0
_SHARPNESS = 3.0
_DESCENT = 2.5
_LIKELY = 1.0
_HINT = 0.2

_EXPLAINED = 0.04  # The `rounding_misfit` at which a file is as likely as not to have been saved from the other.
_ENLARGED = 1.08  # `fine_gain` of the smaller. Shrinking leaves it under 1, and enlarging puts it at 1.2 or more.
_BLURRED = 0.25  # `fine_gain` of the softer. Undoing a sharpening leaves about 0.4, and a blur of radius 1 under 0.15.
_BOLD = 100  # Levels. The outline of a fainter mark counts for less, since texture can pass for it.
_BURNT = 0.002  # The share of a picture by which burnt highlights must differ.


@dataclass(frozen=True)
class Evidence:
    """`weight` is positive for the first file, and `why` is true of the file that it favours."""

    weight: float
    why: str


def _for_greater(first: float, second: float, weight: float, why: str) -> Evidence:
    return Evidence(weight * float(np.sign(first - second)), why)


def of_detail(first: ImageFile, second: ImageFile, pair: FramePair, turn: Turn) -> list[Evidence]:
    """Which was resized or saved from which. `turn` is what `pair` has done to the second."""
    if pair.is_exact and not (first.is_reduced or second.is_reduced):
        # A lossy format cannot repeat given pixels, so it had them first.
        return [_for_greater(second.lossless, first.lossless, _DESCENT, "the other was saved from it")]
    if first.palette != second.palette and not pair.is_resized:
        return [_for_greater(second.palette, first.palette, _DESCENT, "it has more colours")]
    ours = _mismatch(first, Turn(), pair.first[0], pair.second[0], pair.boxes)
    theirs = _mismatch(second, turn, pair.second[0], pair.first[0], pair.boxes[::-1])
    descent = Evidence(_DESCENT * (ours - theirs), "the other was saved from it")
    areas = [
        size.prod() * file.pixels / file.planes[0].size for size, file in zip(pair.sizes, (first, second), strict=True)
    ]
    if math.isclose(*areas, rel_tol=0.01):
        finer = _for_greater(_coarseness(second), _coarseness(first), _HINT, "it is less compressed")
        if first.is_reduced or second.is_reduced:
            return [finer]
        if first.steps is None and second.steps is None and pair.change is None:
            return [finer]  # A lossless file that was saved from the other would have its very pixels.
        if first.steps is not None and second.steps is not None and pair.change is Change.TONE:
            # Had the coarser been saved from the finer, `descent` would show it. The reverse is easily lost in an edit.
            return [descent, Evidence(-2 * finer.weight, descent.why)]
        return [descent, finer]
    larger = _for_greater(areas[0], areas[1], _LIKELY, "it has more detail")
    lumas = [planes[0] for planes in pair.at_one_size]
    if lacks_detail(*(lumas if larger.weight > 0 else lumas[::-1])):
        return [Evidence(-larger.weight * _CERTAIN, "the other is enlarged")]
    if (first if larger.weight > 0 else second).is_reduced:
        return [larger]  # Its finest detail was not decoded, so is taken to be real.
    if _gain(pair, of_first=larger.weight < 0) > _ENLARGED:
        larger = Evidence(-larger.weight, "the other is enlarged")
    elif larger.weight * descent.weight > 0:
        descent = Evidence(descent.weight, larger.why)
    return [descent, larger]


def of_edits(pair: FramePair) -> list[Evidence]:
    has_margins = [bool((box != WHOLE).any()) for box in pair.boxes]
    evidence = [_for_greater(*pair.shows_more, _CERTAIN, "it shows more of the picture")]
    if not any(pair.shows_more):
        evidence.append(_for_greater(has_margins[1], has_margins[0], _CERTAIN, "it has no border"))
    if pair.change is Change.GREY:
        evidence.append(_for_greater(*pair.colourfulness, _CERTAIN, "it is in colour"))
    elif pair.change is Change.TRANSPARENCY:
        evidence.append(_for_greater(len(pair.first), len(pair.second), _CERTAIN, "it has transparency"))
    elif pair.change is Change.MARK and (side := blurred_patch(pair.aligned[0][0], pair.aligned[1][0])):
        evidence.append(Evidence(_MARK * side, "nothing in it is blurred out"))
    elif pair.change is Change.MARK:
        ours, theirs = pair.outline_shares
        lean = (theirs - ours + mark_contrast(*pair.aligned)) / 2
        weight = 2 * _HINT if pair.is_text else _MARK  # On a page, a line may as well have been whited out as added.
        evidence.append(Evidence(weight * min(pair.fine.peak / _BOLD, 1) * lean, "it has no mark"))
    elif pair.change is Change.SHARPNESS:
        sharper = math.copysign(_SHARPNESS, pair.fine.softening)
        is_blurred = _gain(pair, of_first=sharper < 0) < _BLURRED
        evidence.append(
            Evidence(sharper, "it is sharper") if is_blurred else Evidence(-sharper, "the other is sharpened")
        )
    elif pair.change is Change.TONE and not pair.is_text:  # A page is white by design.
        one, other = pair.aligned[0][0], pair.aligned[1][0]
        ours, theirs = burnt_share(one, other), burnt_share(other, one)
        if abs(ours - theirs) > _BURNT:
            evidence.append(_for_greater(theirs, ours, _DESCENT, "its highlights are not burnt out"))
    return evidence


def of_headers(first: ImageFile, second: ImageFile) -> list[Evidence]:
    tags = [sum(tag is not None for tag in (file.taken, file.fraction, file.camera)) for file in (first, second)]
    poorer, richer = sorted((first, second), key=lambda file: len(file.extras))
    lacking = sorted(richer.extras.keys() - poorer.extras.keys())
    return [
        _for_greater(first.frames, second.frames, _CERTAIN, "it has more frames"),
        _for_greater(len(first.extras), len(second.extras), _METADATA, f"only it has {' and '.join(lacking)}"),
        _for_greater(tags[0], tags[1], _METADATA, "it has the camera's metadata"),
        _for_greater(first.bits, second.bits, _METADATA, "it has more bits per sample"),
    ]


def _mismatch(file: ImageFile, turn: Turn, luma: Array, source: Array, boxes: tuple[Array, Array]) -> float:
    """From 0, if the file's own rounding is all that parts it from a remake out of the source, to 1."""
    if file.is_reduced:
        return 0.5
    misfit = None
    if file.steps is not None:
        lattice = Lattice(file.steps).turned(file.turn, file.planes[0].shape).turned(turn, luma.shape)
        misfit = rounding_misfit(luma, source, boxes, lattice)
    elif file.lossless:
        misfit = rounding_misfit(luma, source, boxes, None)
    return 0.5 if misfit is None else misfit / (misfit + _EXPLAINED)


def _gain(pair: FramePair, *, of_first: bool) -> float:
    if of_first:
        return fine_gain(pair.first[0], pair.second[0], pair.boxes)
    return fine_gain(pair.second[0], pair.first[0], pair.boxes[::-1])


def _coarseness(file: ImageFile) -> float:
    """A JPEG's mean quantisation step, and a like figure for other files."""
    if file.steps is not None:
        return float(file.steps.mean())
    return 0 if file.lossless and not file.palette else 30  # A JPEG's at quality 75.
