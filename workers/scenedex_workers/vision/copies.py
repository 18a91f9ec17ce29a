"""Telling whether two pictures are copies of one. Nothing here is fitted, so a verdict depends on the pair alone."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.resizing import resize

# The benchmark's `quality` section measures what these thresholds find together.
_FINE = 96  # Pixels on a side of the square in which pictures are aligned and compared.
_COARSE = 32  # Pixels on a side of the square in which a crop is first looked for.
_CROPS = ((32, 32), (30, 30), (29, 29), (27, 27), (25, 25), (29, 32), (32, 29))  # Width and height, in coarse pixels.
_FIRST_FIT = 0.4  # The least correlation of coarse edges at which a pair is aligned.
_LEAST_FIT = 0.6  # The least correlation of fine edges after aligning.
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)  # Most steps, and least gain in correlation.
_OVERHANG = 0.008  # How far a crop may lean, or reach outside the original, as a share of the side.
_LEAST_AREA = 0.55  # The share of the original's area that a crop must keep.
_BLOCK = 8  # Fine pixels on a side of a block whose edges are compared.
_TEXTURE = 0.09  # The mean square of `_edges`, which is about 1 on strong ones, above which a block has texture.
_FEWEST_BLOCKS = 8  # How many blocks must agree, of the 144.
_AGREEING = 0.7  # The share of the textured blocks that must agree.
_CHANGE = 14  # Grey levels, of 255, that a pixel may differ by beyond a change of tone.


@dataclass(frozen=True)
class Likeness:
    """A picture as a small grey square, and a few numbers for its colours."""

    gray: Array
    colour: Array

    @classmethod
    def of(cls, rgb: Array) -> "Likeness":
        small = resize(rgb, _FINE, _FINE).astype(float32)
        gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        return cls(gray, _resized(small - gray[..., None], 4, 4).ravel())

    @property
    def colourfulness(self) -> float:
        return float(abs(self.colour).max())

    @cached_property
    def coarse(self) -> list[Array]:
        """The picture's edges at each size that it could have within another's coarse square."""
        return [_edges(_shrinking(height) @ self.gray @ _shrinking(width).T) for width, height in _CROPS]

    @cached_property
    def fine(self) -> Array:
        return _edges(self.gray)


def are_copies(first: Likeness, second: Likeness) -> bool:
    """Whether one is the other after resizing, compression, a change of tone, a light crop or a watermark."""
    coloured = min(first.colourfulness, second.colourfulness) > 8
    if coloured and first.colour @ second.colour < 0.5 * np.linalg.norm(first.colour) * np.linalg.norm(second.colour):
        return False  # The same shape in other colours is another picture.
    placements = [(*_placement(first, second), first, second), (*_placement(second, first), second, first)]
    fit, warp, part, whole = max(placements, key=lambda placement: placement[0])
    if fit < _FIRST_FIT:
        return False
    try:
        fit, warp = cv2.findTransformECC(part.fine, whole.fine, warp, cv2.MOTION_AFFINE, _CONVERGED, None, 3)
    except cv2.error:  # Unrelated pictures do not converge.
        return False
    if np.linalg.det(warp[:, :2]) > 1:
        part, whole, warp = whole, part, cv2.invertAffineTransform(warp)
    if not (fit >= _LEAST_FIT and _is_crop(warp)):
        return False
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    aligned = cv2.warpAffine(whole.gray, warp, (_FINE, _FINE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return _edges_agree(part.fine, _edges(aligned)) and not _something_moved(part.gray, aligned)


def _resized(image: Array, width: int, height: int) -> Array:
    resized: Array = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return resized


@cache
def _shrinking(size: int) -> Array:
    """The matrix that averages the fine side down to `size`, quicker than a resize at these sizes."""
    return _resized(np.eye(_FINE, dtype=float32), _FINE, size)


def _edges(gray: Array) -> Array:
    """Edges at even strength, so that a bold watermark weighs no more than the picture around it."""
    smooth = cv2.GaussianBlur(gray, (5, 5), 0.8)
    high = smooth - cv2.blur(smooth, (5, 5))
    edges: Array = high / np.sqrt(cv2.blur(high * high, (7, 7)) + 4)
    return edges


def _placement(part: Likeness, whole: Likeness) -> tuple[float, Array]:
    """How well the best crop of `whole` matches `part`, and the affine map to it at the fine size."""
    tried = [(*_best_offset(edges, whole.coarse[0]), *size) for size, edges in zip(_CROPS, part.coarse, strict=True)]
    fit, x, y, width, height = max(tried)
    scales = np.array([width, height]) / _COARSE
    return fit, np.column_stack([np.diag(scales), np.array([x, y]) * _FINE / _COARSE + (scales - 1) / 2]).astype(
        float32
    )


@kernel
def _best_offset(part: Array, whole: Array) -> tuple[float, int, int]:
    """The best correlation of `part` with a window of `whole`, and that window's left and top."""
    (height, width), best, left, top = part.shape, -1e30, 0, 0
    for y in range(_COARSE - height + 1):
        for x in range(_COARSE - width + 1):
            total = float32(0)
            for row in range(height):
                ours, theirs = part[row], whole[y + row, x:]
                for column in range(width):
                    total += ours[column] * theirs[column]
            if total > best:
                best, left, top = float(total), x, y
    return best / (np.sqrt((part * part).sum() * (whole * whole).sum() * part.size / whole.size) + 1e-6), left, top


def _is_crop(warp: Array) -> bool:
    """A crop is upright and lies inside the original. The next shot of a burst is turned or shifted."""
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * _FINE - 0.5
    mapped = (corners @ warp[:, :2].T + warp[:, 2] + 0.5) / _FINE
    upright = max(abs(warp[0, 1]), abs(warp[1, 0])) < _OVERHANG
    return bool(upright and abs(mapped - 0.5).max() < 0.5 + _OVERHANG and np.linalg.det(warp[:, :2]) > _LEAST_AREA)


def _edges_agree(first: Array, second: Array) -> bool:
    """Whether most blocks that have texture in both pictures have the same. Blank pictures have too few."""
    blocks = _FINE // _BLOCK
    ours, theirs, both = (_resized(product, blocks, blocks) for product in (first**2, second**2, first * second))
    textured = np.minimum(ours, theirs) > _TEXTURE
    agreeing = textured & (both > 0.8 * np.sqrt(ours * theirs))
    return bool(agreeing.sum() >= max(_FEWEST_BLOCKS, _AGREEING * textured.sum()))


def _something_moved(first: Array, second: Array) -> bool:
    """A watermark lightens or darkens its place. A thing that moves does both: it leaves one, and enters another."""
    first, second = (cv2.GaussianBlur(gray, (0, 0), 1.5) for gray in (first, second))
    changes = _unexplained(first, second), -_unexplained(second, first)
    lighter, darker = (np.maximum(np.minimum(sign * changes[0], sign * changes[1]) - _CHANGE, 0) for sign in (1, -1))
    # Outlined text and captions do both too, but along a line.
    changed = cv2.dilate((lighter + darker > 0).view(np.uint8), np.ones((1, 7), np.uint8))
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(changed)
    compact = (boxes[:, cv2.CC_STAT_WIDTH] < 1.8 * boxes[:, cv2.CC_STAT_HEIGHT] + 7)[patches]
    less, more = sorted([lighter[compact].sum(), darker[compact].sum()])
    return bool(less > 15 + 0.1 * more)


def _unexplained(source: Array, target: Array) -> Array:
    """What is left of `target` after the tone curve that best takes `source` to it."""
    order, change = source.ravel().argsort(), target - source
    tones, shifts = (np.sort(image.ravel()[order].reshape(24, -1))[:, image.size // 48] for image in (source, change))
    return np.asarray(change - np.interp(source, tones, shifts))
