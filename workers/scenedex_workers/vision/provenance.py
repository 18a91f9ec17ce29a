"""Traces in the pixels of which of two pictures was made from the other."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from scenedex_workers.arrays import Array
from scenedex_workers.vision.overlap import by_pillow, size_of
from scenedex_workers.vision.planes import Turn, blur, quantile, robust_fit, with_tones_of

_WINDOW = 192  # Pixels on a side of the middle part that is examined. Its 576 blocks give a rank to a few per cent.
_FEWEST_LEVELS = 24  # Non-zero DCT levels, below which a window tells nothing.
_SLACK = 0.7  # Levels of error beyond half a step, from rounding the pixels before and after an edit.
_EVEN_ERROR = 0.34  # Steps. 70% of even rounding errors are under 0.35.
_BLURS = (0.7, 1.4, 2.8)  # Pixels. Sums of these match common blurs and sharpenings.
_BAND = (0.7, 0.95)  # Of the smaller picture's highest frequency. Every smooth resampler weakens these.
_DETAIL_WINDOW = 1024  # Pixels on a side of the middle part in which lost detail is sought.
_REAL_DETAIL = 2.2  # Levels in that band. A soft photo's JPEG blocks leave up to 1.9.
_TRACE = 0.2  # The correlation there with a true source is higher, and with an enlarged thumbnail under 0.1.


def _cosines(positions: Array, count: int) -> Array:
    """The first `count` cosines of a DCT, at positions from 0 to 1."""
    return np.asarray(np.cos(np.pi * np.outer(np.arange(count), positions).astype(np.float32)))


_DCT = _cosines((np.arange(8) + 0.5) / 8, 8) * np.array([8**-0.5] + [0.5] * 7, np.float32)[:, None]
_BLOCK_DCT = np.kron(_DCT, _DCT)[1:]  # Without the mean, which a change of tone disturbs most.


@dataclass(frozen=True)
class Lattice:
    """A JPEG's 8x8 quantisation steps, and the x and y of a corner of its blocks."""

    steps: Array
    origin: tuple[int, int] = (0, 0)

    def turned(self, turn: Turn, shape: tuple[int, ...]) -> Lattice:
        """After `turn`, which leaves the picture with `shape`."""
        x, y = self.origin[::-1] if turn.transpose else self.origin
        origin = (shape[1] - x if turn.flip_x else x, shape[0] - y if turn.flip_y else y)
        return Lattice(self.steps.T if turn.transpose else self.steps, origin)


def rounding_misfit(luma: Array, source: Array, boxes: tuple[Array, Array], lattice: Lattice | None) -> float | None:
    """How badly a picture's own rounding explains its distance from the best remake of it out of `source`.

    It is 0 if the picture was saved from the source, toned, filtered or resized: its DCT coefficients then err evenly
    by up to half a step. A JPEG's own descendant is nearer or further. A lossless picture has no lattice.
    None if there is too little to go by.
    """
    size, origin = np.array(luma.shape[::-1]), np.array(lattice.origin if lattice else (0, 0))
    start, end = boxes[0] * size
    spare = (end - start - _WINDOW).clip(0) / 2
    start, end = origin + 8 * np.ceil((start + spare - origin) / 8), origin + 8 * np.floor((end - spare - origin) / 8)
    if (end - start < 16).any():
        return None
    window = luma[int(start[1]) : int(end[1]), int(start[0]) : int(end[0])]
    shares = (np.array([start, end]) / size - boxes[0][0]) / (boxes[0][1] - boxes[0][0])
    edges = (boxes[1][0] + shares * (boxes[1][1] - boxes[1][0])).clip(0, 1) * source.shape[::-1]
    steps = lattice.steps.ravel()[1:] if lattice else np.ones(63, np.float32)
    levels = _coefficients(window) / steps
    # Zeros are left out, since most coefficients are near zero whatever their history.
    used = np.flatnonzero(abs(levels) > 0.5)
    if len(used) < _FEWEST_LEVELS:
        return None
    used = used[:: len(used) // 4000 + 1]
    levels = np.rint(levels.take(used)) if lattice else levels.take(used)
    remakes = np.stack([(_coefficients(each) / steps).take(used) for each in _remakes(source, edges, window)])
    target, design = levels - remakes[0], np.vstack([remakes[:1], remakes[1:] - remakes[0]])
    errors = abs(target - robust_fit(design, target, ridge=0.1) @ design)
    too_far = np.log(max(quantile(errors / (0.5 + _SLACK / steps[used % 63]), 0.93), 1))
    too_near = -np.log(np.clip(quantile(errors, 0.7) / _EVEN_ERROR, 0.01, 1)) if lattice else 0
    return float(too_far + too_near)


def _remakes(source: Array, edges: Array, window: Array) -> list[Array]:
    """The source between `edges`, at the window's size and in its tones, by each usual filter."""
    size = window.shape[::-1]
    first = by_pillow(Image.Resampling.LANCZOS, source, size, edges)
    scale = (edges[1] - edges[0]) / size
    if np.allclose(scale, 1):
        toned = with_tones_of(first, window)
        return [toned, *(blur(toned, sigma) for sigma in _BLURS)]
    methods = (Image.Resampling.BILINEAR, Image.Resampling.BOX, Image.Resampling.NEAREST)
    remakes = [first, *(by_pillow(method, source, size, edges) for method in methods)]
    # OpenCV's nearest neighbour takes the pixel at each corner, and its others interpolate at each centre.
    centre = scale / 2 - 0.5
    for method, shift in ((cv2.INTER_NEAREST, -0.4999), (cv2.INTER_LINEAR, centre), (cv2.INTER_CUBIC, centre)):
        matrix, flags = np.column_stack([np.diag(scale), edges[0] + shift]), method | cv2.WARP_INVERSE_MAP
        remakes.append(cv2.warpAffine(source, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
    return remakes


def _coefficients(plane: Array) -> Array:
    blocks = plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2).reshape(-1, 64)
    return np.asarray(blocks.astype(np.float32, copy=False) @ _BLOCK_DCT.T)


def fine_gain(luma: Array, source: Array, boxes: tuple[Array, Array]) -> float:
    """How strong the source's finest shared detail is in the picture. Resizing and blurring leave it under 1."""
    size = np.minimum(size_of(luma, boxes[0]), size_of(source, boxes[1]))
    counts = size.clip(None, _WINDOW)
    band = _band(counts)
    ours = _spectrum(luma, boxes[0], counts / size, counts)[band]
    theirs = _spectrum(source, boxes[1], counts / size, counts)[band]
    return float(ours @ theirs / (theirs @ theirs + 1e-9))


def _spectrum(plane: Array, box: Array, shares: Array, counts: Array) -> Array:
    """The DCT of the middle `shares` of the box, tapered, up to `counts` frequencies along x and y."""
    bases, spans = [], []
    for (start, end), share, count, length in zip(box.T, shares, counts, plane.shape[::-1], strict=True):
        positions = ((np.arange(length) + 0.5) / length - (start + end) / 2) / ((end - start) * share) + 0.5
        span = slice(*np.searchsorted(positions, (0, 1)))
        taper = np.sin(np.pi * positions[span]).astype(np.float32)
        bases.append(_cosines(positions[span], count) * taper / np.float32(length * (end - start) * share))
        spans.append(span)
    window = plane[spans[1], spans[0]].astype(np.float32) - 128
    return np.asarray(bases[1] @ window @ bases[0].T)


def lacks_detail(luma: Array, other: Array) -> bool:
    """For two planes of one size: whether the other has fine detail of which this one shows no trace."""
    height, width = (min(side, _DETAIL_WINDOW) // 2 * 2 for side in luma.shape)
    if min(height, width) < 16:
        return False
    top, left = (luma.shape[0] - height) // 2, (luma.shape[1] - width) // 2
    band = _band(np.array([width, height]))
    ours, theirs = (
        cv2.dct(each[top : top + height, left : left + width].astype(np.float32))[band] for each in (luma, other)
    )
    return bool(theirs.std() > _REAL_DETAIL and ours @ theirs < _TRACE * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _band(counts: Array) -> Array:
    frequency = np.maximum(np.arange(counts[0]) / counts[0], np.arange(counts[1])[:, None] / counts[1])
    return np.asarray((frequency > _BAND[0]) & (frequency < _BAND[1]))
