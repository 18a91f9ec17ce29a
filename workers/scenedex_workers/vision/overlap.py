"""The area that two upright pictures of one frame share: finding it exactly, and bringing both to one size."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image

from scenedex_workers.arrays import Array
from scenedex_workers.vision.planes import Planes, Turn, blur, gradients, robust_fit
from scenedex_workers.vision.resizing import resize

# A box is [[left, top], [right, bottom]], as shares of a picture's width and height.
WHOLE = np.array([[0.0, 0.0], [1.0, 1.0]])

_SAME_FRAME = 0.02  # Share of a side. A box this near to the whole may be the whole, placed from thumbnails.
_SIDES = (160, 640)  # Pixels on the long side at which a box is refined. At the first, 1% is within the blur's reach.
_STEPS = 6  # The most refining steps at one size. Two or three are usual.
_SETTLED = 0.05  # Pixels. A step this small ends the refining.
_SAME_EDGE = 0.75  # Pixels of the smaller picture. Some resizers shift by a half, and the least crop is one.
_WHOLE_PIXEL = 0.3  # Pixels. An edge this near to a pixel's edge is taken to lie on it.
_SEAM = 3  # Pixels on each side of padding's edge in which resizing and chroma subsampling mix the two.
_RINGING = 8  # Pixels beyond the seam, a JPEG's block, in which padding may vary twice as much.
_PLAIN_PEAK = (6, 10, 10, 6)  # Levels by plane that padding may vary by, blurred. Faint small text gives 10.
_PLAIN_MEAN = 1.0  # Levels of luma that its outermost line may vary by on average. Clear sky varies by more.


def turn_of(warp: Array) -> tuple[Turn, Array]:
    """The turn that sets the second picture like the first, and the first's box in the turned second.

    `warp` is a 2x3 affine map from the first's unit square to the second's.
    """
    transpose = bool(abs(warp[0, 1] * warp[1, 0]) > abs(warp[0, 0] * warp[1, 1]))
    rows = warp[::-1] if transpose else warp
    centre, extent = rows @ (0.5, 0.5, 1), rows.diagonal()
    centre = np.where(extent < 0, 1 - centre, centre)
    turn = Turn(transpose=transpose, flip_x=bool(extent[0] < 0), flip_y=bool(extent[1] < 0))
    return turn, centre + (WHOLE - 0.5) * abs(extent)


def common_boxes(first: Array, second: Array, box: Array) -> tuple[Array, Array]:
    """The shared area within each of two planes, given roughly the first's box in the second."""
    if abs(box - WHOLE).max() < _SAME_FRAME:
        box = WHOLE
    smaller = np.minimum(_size(first), _size(second) * (box[1] - box[0]))
    for side in _SIDES:
        if side == _SIDES[0] or (box != WHOLE).any() or smaller.max() > side:
            box = _refined(first, second, box, np.rint(smaller * min(side / smaller.max(), 1)).astype(int))
            box = np.where(abs(box - WHOLE) * smaller < _SAME_EDGE * (box[1] - box[0]), WHOLE, box)
    in_first, in_second = _shared(box)
    return _snapped(in_first, first), _snapped(in_second, second)


def has_plain_margins(planes: Planes, box: Array) -> bool:
    """Whether each side outside the box is of one colour."""
    for plane, peak in zip(planes, _PLAIN_PEAK, strict=False):
        (left, top), (right, bottom) = np.rint(box * _size(plane)).astype(int)
        # Each runs from the picture's outer edge inwards.
        for margin in (
            plane[:top],
            plane[bottom:][::-1],
            plane[top:bottom, :left].T,
            plane[top:bottom, right:].T[::-1],
        ):
            if margin.size:
                outer = np.ascontiguousarray(margin[: max(len(margin) - _SEAM, 1)])
                variation = abs(blur(outer, 1.2) - np.float32(np.bincount(outer[0]).argmax()))
                variation[-_RINGING:] /= 2
                if variation.max() > peak or (plane is planes[0] and variation[0].mean() > _PLAIN_MEAN):
                    return False
    return True


def size_of(plane: Array, box: Array) -> Array:
    """The box's width and height in whole pixels."""
    return np.asarray(np.rint((box[1] - box[0]) * _size(plane)).astype(int).clip(1))


def crop(plane: Array, box: Array) -> Array:
    """The box, to the nearest pixel, and never empty."""
    (left, top), (width, height) = (
        np.minimum(np.rint(box[0] * _size(plane)).astype(int), _size(plane) - 1),
        size_of(plane, box),
    )
    return plane[top : top + height, left : left + width]


def at_one_size(first: Planes, second: Planes, boxes: tuple[Array, Array]) -> tuple[Planes, Planes]:
    """The shared area of both at the smaller's size, by the filter under which they agree best."""
    size = np.minimum(size_of(first[0], boxes[0]), size_of(second[0], boxes[1]))
    lumas: list[tuple[float, _Filter, Array, Array]] = []
    is_resized = (size_of(first[0], boxes[0]) != size_of(second[0], boxes[1])).any()
    for each in _FILTERS if is_resized else _FILTERS[:1]:
        ours, theirs = _resample(first[0], boxes[0], size, each), _resample(second[0], boxes[1], size, each)
        error = cv2.norm(cv2.blur(ours, (3, 3)), cv2.blur(theirs, (3, 3)), cv2.NORM_L2) if is_resized else 0
        lumas.append((error, each, ours, theirs))
    _, best, ours, theirs = min(lumas, key=lambda tried: tried[0])
    seams = _SEAM * ((boxes[0] != WHOLE) | (boxes[1] != WHOLE)) * (size > 4 * _SEAM)
    inner = np.s_[seams[0, 1] : size[1] - seams[1, 1], seams[0, 0] : size[0] - seams[1, 0]]
    return (
        (ours[inner], *(_resample(plane, boxes[0], size, best)[inner] for plane in first[1:])),
        (theirs[inner], *(_resample(plane, boxes[1], size, best)[inner] for plane in second[1:])),
    )


def _by_area(plane: Array, size: tuple[int, int]) -> Array:
    return resize(plane, *size)


def by_pillow(method: Image.Resampling, plane: Array, size: tuple[int, int], box: Array | None = None) -> Array:
    within = None if box is None else tuple(box.ravel().tolist())
    return np.asarray(Image.fromarray(plane).resize(size, method, within, reducing_gap=3))


def _undoing_nearest(plane: Array, size: tuple[int, int]) -> Array:
    """Undo an enlargement by OpenCV's nearest neighbour, which rounds positions down."""
    xs, ys = (-(-np.arange(new) * old // new) for new, old in zip(size, _size(plane), strict=True))
    return np.asarray(plane.take(ys, 0, mode="clip").take(xs, 1, mode="clip"))


_Filter = Callable[[Array, tuple[int, int]], Array]
_lanczos = partial(by_pillow, Image.Resampling.LANCZOS)
# All but the first two alias. Repeating one of them repeats its aliasing, which then need not be allowed for.
_FILTERS: tuple[_Filter, ...] = (
    _lanczos,
    _by_area,
    partial(by_pillow, Image.Resampling.BOX),
    partial(by_pillow, Image.Resampling.NEAREST),
    partial(cv2.resize, interpolation=cv2.INTER_NEAREST),
    partial(cv2.resize, interpolation=cv2.INTER_LINEAR),
    partial(cv2.resize, interpolation=cv2.INTER_CUBIC),
    _undoing_nearest,
)


def _resample(plane: Array, box: Array, size: Array, method: _Filter = _lanczos) -> Array:
    """The box at `size`, which is a width and a height. One that cuts through pixels is always taken by Lanczos."""
    edges, (width, height) = box * _size(plane), size.tolist()
    if not np.allclose(edges, np.rint(edges), rtol=0, atol=1e-3):
        return _lanczos(plane, (width, height), edges)
    part = crop(plane, box)
    return part if part.shape == (height, width) else method(part, (width, height))


def _size(plane: Array) -> Array:
    return np.array(plane.shape[::-1])


def _shared(box: Array) -> tuple[Array, Array]:
    in_second = box.clip(0, 1)
    return ((in_second - box[0]) / (box[1] - box[0])).clip(0, 1), in_second


def _snapped(box: Array, plane: Array) -> Array:
    edges = box * _size(plane)
    snapped = np.where(abs(edges - np.rint(edges)) < _WHOLE_PIXEL, np.rint(edges), edges) / _size(plane)
    return snapped if (snapped[1] > snapped[0]).all() else WHOLE


def _refined(first: Array, second: Array, box: Array, size: Array) -> Array:
    """Move the box's four edges by Lucas-Kanade steps, giving little weight to where the pictures differ."""
    if size.min() < 16:  # Too little is left within the seams.
        return box
    ours = blur(resize(first, *size.tolist()), 1)
    their_size = np.minimum(np.rint(size / (box[1] - box[0])).astype(int), _size(second))
    theirs = blur(resize(second, *their_size.tolist()), 1)
    (left, top), (right, bottom) = np.rint(_shared(box)[0] * size).astype(int) + np.array([[4], [-4]])
    if min(right - left, bottom - top) < 4:
        return box
    stride = 1 + int(size.max() > _SIDES[0])
    inner = np.s_[top:bottom:stride, left:right:stride]
    xs, ys = ((np.arange(count, dtype=np.float32) + 0.5) / int(count) for count in size)
    xs, ys = xs[inner[1]], ys[inner[0], None]
    along_x, along_y = (each[inner] for each in gradients(ours))
    levels = (ours[inner] - 128) / 128
    columns = [
        along_x * (1 - xs),
        along_y * (1 - ys),
        along_x * xs,
        along_y * ys,
        np.ones_like(levels),
        levels,
        levels**2,
    ]
    design, start = np.stack(columns).reshape(len(columns), -1), box
    for _ in range(_STEPS):
        scale = (box[1] - box[0]) * their_size / size
        matrix = np.column_stack([np.diag(scale), box[0] * their_size + scale / 2 - 0.5])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        moved = cv2.warpAffine(theirs, matrix, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        step = robust_fit(design, (ours - moved)[inner].ravel(), ridge=30)[:4].reshape(2, 2)
        box = box + step / size * (box[1] - box[0])
        if abs(box - start).max() > 2 * _SAME_FRAME:  # Pictures with little in common lead it astray.
            return start
        if abs(step).max() < _SETTLED:
            break
    return box
