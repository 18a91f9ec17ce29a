"""Verifying a proposed map on the pixels: refining it, and measuring where the two pictures' edges then agree."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.vision import warps
from scenedex_workers.vision.resizing import resize

# These were chosen on the benchmark's tuning photos and edits.
_BLOCK = 8  # Pixels on a side of a block whose edges are compared.
_BLOCKS = 110  # About how many cover the common area.
_LEAST_REDUCTION = 1.4  # A thumbnail's own pixels show its compression.
_SMALLEST = 24  # Pixels on a side of a square as large as the least common area, in either picture.
_THINNEST = 6  # Pixels on its short side.
_MOST_STRETCH = 2.5
_STEPS = 8  # The most refinements of the map.
_SETTLED = 0.1  # Pixels. A refinement that moves less is the last.
_HOPELESS = 0.15  # The correlation of edges below which a map is not refined a third time.
_CONTRAST = 50.0  # Grey levels. A dim picture is brought up to this deviation,
_MOST_GAIN = 6.0  # by at most this factor.
_TEXTURE = 0.09  # The mean square of `_edges`, which is about 1 on strong ones, above which a block has texture.
_STRONG = 6.0  # Grey levels of edge. A block with more weighs no more.
_BLANK = 0.5  # Grey levels of edge that one picture may have more in a blank block.
_RIM = 0.2  # The weight of a block at the rim, beside one in the middle.
_AGREEMENT = 0.8  # The correlation of edges above which a block agrees.


@dataclass(frozen=True)
class Alignment:
    """`warp` takes the first picture to the second. `area` takes their common area to the first.

    The other arrays have a value for each block of that. A block's weight is the contrast that it has in both pictures,
    since compression spoils faint blocks first, and is less at the rim, where captions and banners lie.
    `surplus` is the weight by which the first picture has more contrast, or if negative the second.
    """

    warp: Array
    area: Array
    surplus: Array
    correlations: Array
    weights: Array
    contrast: float  # The lesser deviation of the two pictures there, in grey levels.

    @property
    def agreeing(self) -> Array:
        return np.asarray((self.correlations > _AGREEMENT) & (self.weights > 0))

    @property
    def share(self) -> float:
        """The share of the weight that agrees. What one picture adds does not count against it, unless both add."""
        added = min(self.surplus[self.surplus > 0].sum(), -self.surplus[self.surplus < 0].sum())
        return float(self.weights[self.agreeing].sum() / (self.weights.sum() + 2 * added + 1e-9))

    @property
    def fit(self) -> float:
        """The weighted median correlation."""
        order = self.correlations.argsort(axis=None)
        totals = self.weights.ravel()[order].cumsum()
        return float(self.correlations.ravel()[order[totals.searchsorted(totals[-1] / 2)]])

    def core(self) -> Alignment:
        """The same for the rectangle in which agreement most outweighs disagreement. Blank blocks are taken in."""
        differing = (self.weights > 0) | (abs(self.surplus) > _BLANK)
        votes = np.where(self.agreeing, 1, np.where(differing, -1, 0.1))
        columns = _best_run(self.agreeing.sum(axis=0) - self.agreeing.sum(axis=0).max() / 2)
        for _ in range(2):
            rows = _best_run(votes[:, columns].sum(axis=1))
            columns = _best_run(votes[rows].sum(axis=0))
        box = rows, columns
        part = warps.onto(np.array([columns.start, rows.start, columns.stop, rows.stop]) / (votes.shape[::-1] * 2))
        blocks = self.surplus[box], self.correlations[box], self.weights[box]
        return Alignment(self.warp, warps.composed(part, self.area), *blocks, self.contrast)


def align(first: Array, second: Array, warp: Array) -> Alignment | None:
    """Align two (H, W) uint8 images, from a rough map. None if they have no usable area in common."""
    if warps.area_ratio(warp) < 1e-3:
        return None
    if warps.area_ratio(warp) > 1:  # The area is laid out along the sides of the inner picture.
        back = align(second, first, warps.inverse(warp))
        return back and replace(
            back, warp=warps.inverse(back.warp), area=warps.composed(back.area, back.warp), surplus=-back.surplus
        )
    area = warps.onto(warps.box_of(warps.mapped(warps.inverse(warp), warps.SQUARE)))
    to_second = warps.composed(area, warp)
    sides = [_sides(image, each) for image, each in ((first, area), (second, to_second))]
    stretch = sides[0][0] * sides[1][1] / (sides[0][1] * sides[1][0] + 1e-9)
    if (
        np.min(sides) < _THINNEST
        or np.prod(sides, axis=1).min() < _SMALLEST**2
        or not 1 / _MOST_STRETCH < stretch < _MOST_STRETCH
    ):
        return None
    size = np.min(sides, axis=0) / _LEAST_REDUCTION
    columns, rows = np.maximum(np.rint(size * min(np.sqrt(_BLOCKS / size.prod()), 1 / _BLOCK)), 2).astype(int).tolist()
    shape = rows * _BLOCK, columns * _BLOCK
    source = _reduced(second, to_second, shape)
    ours = warps.resampled(_reduced(first, area, shape), area, shape)
    edges, contrast = _edges(ours)
    if (refined := _refined(edges, source, to_second)) is None:
        return None
    theirs = warps.resampled(source, refined, shape)
    others, other_contrast = _edges(theirs)
    one, other, both, our_strength, their_strength = (
        cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA)
        for each in (edges * edges, others * others, edges * others, contrast, other_contrast)
    )
    centres = (np.indices((columns, rows)).T + 0.5) / (columns, rows)
    inside = abs(warps.mapped(refined, centres) - 0.5).max(axis=2) < 0.5
    emphasis = inside * (1 - (1 - _RIM) * (2 * abs(centres - 0.5).max(axis=2)) ** 2)
    our_strength, their_strength = np.minimum(our_strength, _STRONG), np.minimum(their_strength, _STRONG)
    weights = np.minimum(our_strength, their_strength) * (np.minimum(one, other) > _TEXTURE) * emphasis
    correlations = both / np.sqrt(one * other + 1e-9)
    surplus = (our_strength - their_strength) * (correlations <= _AGREEMENT) * emphasis
    warp = warps.composed(warps.inverse(area), refined)
    return Alignment(warp, area, surplus, correlations, weights, min(_deviation(ours), _deviation(theirs)))


def _best_run(values: Array) -> slice:
    """The run with the greatest sum."""
    totals = np.append(0, values.cumsum())
    stop = 1 + int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax())
    return slice(int(totals[:stop].argmin()), stop)


def _sides(image: Array, area: Array) -> Array:
    """The width and height of an area, in this image's pixels."""
    return np.asarray(np.hypot(area[0, :2] * image.shape[1], area[1, :2] * image.shape[0]))


def _reduced(image: Array, area: Array, shape: tuple[int, int]) -> Array:
    """The image at the size at which `area` has about this shape, so that sampling it does not alias."""
    width, height = np.minimum(np.hypot(*(warps.inverse(area)[:, :2].T * shape[::-1]).T), image.shape[::-1])
    return resize(image, max(round(width), 1), max(round(height), 1)).astype(float32)


def _deviation(gray: Array) -> float:
    return float(cv2.meanStdDev(gray)[1].item())


def _edges(gray: Array) -> tuple[Array, Array]:
    """Edges at even strength, so that a bold watermark weighs no more than the picture, and their true strength."""
    gain = min(max(_CONTRAST / (_deviation(gray) + 1e-3), 1), _MOST_GAIN)
    smooth = cv2.GaussianBlur(gray * float32(gain), (5, 5), 0.8)
    high = smooth - cv2.blur(smooth, (5, 5))
    energy = abs(cv2.blur(high * high, (7, 7)))
    return high / np.sqrt(energy + 4), np.sqrt(energy)


def _refined(edges: Array, source: Array, warp: Array) -> Array | None:
    """Gauss-Newton steps on the map that takes `edges` onto those of `source`."""
    height, width = edges.shape
    xs, ys = (np.arange(width, dtype=float32) + 0.5) / width, (np.arange(height, dtype=float32)[:, None] + 0.5) / height
    across, down = (cv2.Sobel(edges, -1, dx, 1 - dx, scale=side / 8) for dx, side in ((1, width), (0, height)))
    slopes = np.stack([across * xs, across * ys, across, down * xs, down * ys, down]).reshape(6, -1)
    solver = np.linalg.inv(slopes @ slopes.T + np.eye(6) * edges.size)
    ours, energy = edges.ravel(), float(np.vdot(edges, edges))
    for step in range(_STEPS):
        theirs = _edges(warps.resampled(source, warp, (height, width)))[0].ravel()
        correlation = float(ours @ theirs) / (np.sqrt(energy * float(theirs @ theirs)) + 1e-6)
        if step >= 2 and correlation < _HOPELESS:
            return None
        change = (solver @ (slopes @ (ours * correlation - theirs))).reshape(2, 3) / max(correlation, 0.5)
        warp = warps.composed(np.eye(2, 3) + change, warp)
        if abs(warps.mapped(change, warps.SQUARE) * (width, height)).max() < _SETTLED:
            break
    return warp
