"""The verdict on two pictures. Thumbnails tell how their frames lie, and only the files can confirm a copy."""

from dataclasses import replace

import numpy as np

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.arrays import Array
from scenedex_workers.duplicates.comparison import compare_files
from scenedex_workers.duplicates.frames import Change
from scenedex_workers.duplicates.pictures import Loaded
from scenedex_workers.duplicates.records import Verdict
from scenedex_workers.vision import warps
from scenedex_workers.vision.alignment import Alignment, align
from scenedex_workers.vision.borders import within_border
from scenedex_workers.vision.surroundings import Surroundings, surroundings

# These were chosen on the benchmark's tuning photos and edits.
_FEWEST_BLOCKS = 8  # Blocks that must agree, of about 110, for two pictures to be related at all.
_RELATED = 0.35  # The share of the common area's edges that must agree for that.
_MOSTLY = 0.45  # The share below which pictures with one frame have other content, whatever their files show.
_ONE_PICTURE = 0.6  # The share that agrees in an edit, even under a large mark.
_MISFIT = 0.05  # How far the median correlation falls below 1 in an edit. Other shots of one scene fall further.
_DIM = 40.0  # Grey levels of deviation. Below them compression weighs more, and the misfit allowed grows,
_MOST_MISFIT = 0.18  # up to this.
_FEWEST_IN_PART = 24  # Blocks in the part of a picture that was pasted into another.
_PART_SHARE = 0.88  # The share that agrees within that part.
_REST = 0.15  # The least share of the blocks that have texture and lie outside it.
_ONE_SIZE = 0.7  # Up to this ratio of areas, a rest that disagrees has more likely moved.
_VISIBLY_OTHER = 0.97  # The share below which thumbnails may settle that two pictures have other content.
_UPRIGHT = 0.012  # The sine of the angle up to which a picture counts as not tilted.
_FLAT = 2.0  # Grey levels of deviation, below which there is no picture within a border.
_ROUGHNESS = 0.025  # How far a proposed warp may be off, as a share of a side.

_OTHER_SHOT = "it is another shot, or has other content"
# What speaks for the original, from least to most, and the words for a picture that has it.
_RANKS = (Surroundings.ADDED, Surroundings.PLAIN, Surroundings.NONE, Surroundings.SCENE)
_SURE = 0.9  # The preference for the picture that another was cut from, or set into.


def may_be_edit(warp: Array) -> bool:
    """Whether one frame lies within the other, apart from the corners that a tilt cuts off."""
    lean = warps.lean(warp)
    return min(map(warps.overhang, (warp, warps.inverse(warp)))) < _ROUGHNESS + (lean if lean > _ROUGHNESS else 0)


def judge(first: Loaded, second: Loaded, rough: Array) -> tuple[Verdict, Alignment | None]:
    """The verdict, and the alignment unless the pictures are unrelated."""
    found = align(first.sharpest, second.sharpest, rough)
    if not found or found.agreeing.sum() < _FEWEST_BLOCKS:
        return Verdict(), None
    part = _pasted_part(found)
    if (found.share < _RELATED and not part) or _share_only_a_border(first.sharpest, second.sharpest, found.warp):
        return Verdict(), None
    around = surroundings(first.sharpest, warps.inverse(found.warp)), surroundings(second.sharpest, found.warp)
    same_frame = set(around) <= {Surroundings.NONE, Surroundings.PLAIN} and warps.lean(found.warp) < _UPRIGHT
    if first.taken and second.taken and first.taken != second.taken:
        return Verdict("similar", Change.TIME.value, same_frame=same_frame), found
    if same_frame and found.share < _MOSTLY:
        return Verdict("similar", Change.CONTENT.value, same_frame=True), found
    if same_frame:
        return replace(_by_files(first, second, found), same_frame=True), found
    if part:
        preference = _SURE if warps.area_ratio(found.warp) < 1 else -_SURE
        return Verdict("edited", "one has a part of the other set in it", preference, "it is the whole picture"), part
    if _is_one_picture(found, _ONE_PICTURE):
        return _by_surroundings(*around), found
    return Verdict("similar", _OTHER_SHOT), found


def _share_only_a_border(first: Array, second: Array, warp: Array) -> bool:
    """Whether two pictures differ within their borders, whose straight edges alone can make them agree."""
    if not (inner := within_border(first)):
        first, second, warp, inner = second, first, warps.inverse(warp), within_border(second)
    if not inner or first[inner].std() < _FLAT:
        return False
    rows, columns = inner
    box = np.array([columns.start, rows.start, columns.stop, rows.stop]) / (first.shape[::-1] * 2)
    found = align(np.ascontiguousarray(first[inner]), second, warps.composed(warps.onto(box), warp))
    if not found or not found.agreeing[1:-1, 1:-1].any():  # The outermost blocks may show a second border.
        return True
    return found.share < _RELATED and not _pasted_part(found)


def _pasted_part(found: Alignment) -> Alignment | None:
    """The one rectangle that agrees if the rest does not, as where a cropped photo is set in a collage."""
    if found.share > _PART_SHARE or _ONE_SIZE < warps.area_ratio(found.warp) < 1 / _ONE_SIZE:
        return None
    core = found.core()
    rest = np.count_nonzero(found.weights) - np.count_nonzero(core.weights)
    inside, stray = core.agreeing.sum(), found.agreeing.sum() - core.agreeing.sum()
    is_apart = inside >= _FEWEST_IN_PART and rest > _REST * found.weights.size and stray < rest / 4
    return core if is_apart and _is_one_picture(core, _PART_SHARE) else None


def _is_one_picture(found: Alignment, share: float) -> bool:
    misfit = min(_MISFIT * max(_DIM / (found.contrast + 1e-3), 1), _MOST_MISFIT)
    return found.share >= share and found.fit >= 1 - misfit


def _by_files(first: Loaded, second: Loaded, found: Alignment) -> Verdict:
    warp = found.warp
    if found.share < _VISIBLY_OTHER and (glance := _by_thumbnails(first, second, warp, "")).kind == "similar":
        return glance  # This spares reading the files of many screenshots or forms of one template.
    if (ours := first.file()) and (theirs := second.file()):
        try:
            return compare_files(ours, theirs, warp)
        except UnreadableImageError, MemoryError:
            return _by_thumbnails(first, second, warp, "a file cannot be decoded in full")
    return replace(_by_thumbnails(first, second, warp, "a file is out of reach"), unconfirmed=True)


def _by_thumbnails(first: Loaded, second: Loaded, warp: Array, cause: str) -> Verdict:
    verdict = compare_files(first.thumbnail, second.thumbnail, warp)
    if verdict.kind == "similar":
        return Verdict("similar", verdict.difference)
    return Verdict("edited", f"they look alike, but {cause}")


def _by_surroundings(first: Surroundings, second: Surroundings) -> Verdict:
    if first is second and first in (Surroundings.SCENE, Surroundings.NONE):  # The camera has moved, or turned.
        return Verdict("similar", Change.SHIFT.value)
    lesser, greater = sorted((first, second), key=_RANKS.index)
    lead = _RANKS.index(first) - _RANKS.index(second)
    if greater is Surroundings.SCENE:
        difference = "one is cropped" if lesser is Surroundings.NONE else "one is cropped or tilted, and filled out"
        why = "it shows more of the picture"
    elif lesser is Surroundings.ADDED:
        difference, why = "one has something added around it", "it has nothing added"
    else:
        difference, why = "one is tilted", "it has no padding"
    return Verdict("edited", difference, _SURE if lead > 0 else -_SURE, why) if lead else Verdict("edited", difference)
