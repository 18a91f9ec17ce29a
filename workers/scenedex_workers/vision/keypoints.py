"""Described corners: Harris corners at several scales, each with a direction and a 64-bit code of its patch.

A code holds the signs of the patch's lowest cosine frequencies, the steadiest first. So tone does not change it,
a mirror flips fixed bits, and its first bits can serve as the key of an index.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.harris import harris
from scenedex_workers.vision.resizing import SIDE, fit_within

STEPS_PER_OCTAVE = 12  # At step `s`, the picture's long side is 256 / 2 ** (s / 12) pixels.
GRID_STEP = 127  # Marks a point of a fixed grid on the picture squashed to a square, which outlasts stretching.
GRID_SIDE = 56  # Pixels on a side of that square.
STORED = {2: 46, 6: 36, 10: 26, 14: 18, 18: 12}  # Corners at each step. With the grid, they and their index fill 5 KB.
THOROUGH = {-12: 250, -9: 250, -6: 200, -3: 200, 0: 160, 3: 140, 6: 110, 9: 90, 12: 70, 15: 50, 18: 40, 21: 30, 24: 20}

# These were chosen for the most true matches at one false match in 100,000, on the benchmark's tuning photos.
_PATCH = 12  # Samples on a side of a patch.
_SPACING = 2.3  # Pixels between them.
_BLUR = 1.2  # Pixels.
_DIRECTION_BLUR = 5.0  # Pixels over which the centre of brightness is taken.
_MARGIN = 8  # Pixels at the edge in which no corner is taken. The rest of a patch repeats the edge.
_WEAKEST = 10.0  # Harris response.
_REACH = 16.0  # Pixels. Being the strongest corner over a greater distance counts no more.
_STRENGTH_POWER = 0.25  # The weight of a corner's response against its squared distance to a stronger one.
_EVEN = 12  # Grey levels, within which a row or a column of padding stays.
_MOST_ZOOM = 3  # A picture that is smaller than this beside its padding is taken as it is.
_FLAT = 0.5  # Grey levels. A patch that varies less has no code.

_GRID = np.array([(x, y) for y in range(1, 5) for x in range(1, 5)], float32) * (GRID_SIDE / 5) - 0.5
_BELL = np.exp(-0.5 * (np.arange(-11, 12, dtype=float32) / _DIRECTION_BLUR) ** 2)
# Down and across. The first three say nothing, since every patch is turned to its centre of brightness.
_FREQUENCIES = sorted(np.ndindex(_PATCH, _PATCH), key=lambda pair: (pair[0] ** 2 + pair[1] ** 2, pair))[3:67]
_WAVES = np.cos(np.pi * np.arange(_PATCH)[:, None] * (np.arange(_PATCH) + 0.5) / _PATCH)
_BASIS = np.array([np.outer(_WAVES[down], _WAVES[across]).ravel() for down, across in _FREQUENCIES], float32).T
MIRROR = np.uint64(sum(down % 2 << 63 - bit for bit, (down, _) in enumerate(_FREQUENCIES)))


@dataclass(frozen=True)
class Keypoints:
    """A picture's `codes`, its `shape` as width and height at 256 pixels, and the corners' `places`.

    A place has four bytes: x and y in 256ths of each side, the step as a signed byte, and the direction in
    256ths of a turn.
    """

    codes: Array
    places: Array
    shape: Array


def keypoints(gray: Array, counts: dict[int, int] = STORED) -> Keypoints:
    """The described corners of an (H, W) uint8 image: up to `counts[step]` at each step, and 16 on the grid."""
    shape = np.maximum(np.rint(np.array(gray.shape[::-1]) * SIDE / max(gray.shape)), 1).astype(np.uint16)
    square = cv2.resize(gray.astype(float32), (GRID_SIDE, GRID_SIDE), interpolation=cv2.INTER_AREA)
    found = [_patches(_smooth(square), _GRID, GRID_STEP, np.array([0.0, 0, 1, 1]))]
    left, top, right, bottom = _within_padding(gray)
    box, content = np.array([left, top, right, bottom]) / (gray.shape[::-1] * 2), gray[top:bottom, left:right]
    zoom = round(STEPS_PER_OCTAVE * np.log2(max(gray.shape) / max(content.shape)))
    steps = [step for step in counts if SIDE * _scale(step) <= max(1.2 * max(content.shape), SIDE)]
    image = fit_within(content, max(SIDE, round(SIDE * _scale(steps[0])))).astype(float32)
    for step in steps:
        size = [round(side * SIDE / max(content.shape) * _scale(step)) for side in content.shape[::-1]]
        if min(size) <= 2 * _MARGIN:
            break
        image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
        level = _smooth(image)
        found.append(_patches(level, _spread(_peaks(harris(level)), counts[step]), step - zoom, box))
    patches, places = map(np.concatenate, zip(*found, strict=True))
    textured = patches.std(axis=1) > _FLAT
    codes = np.packbits(patches[textured] @ _BASIS > 0, axis=1).view(">u8").ravel().astype(np.uint64)
    return Keypoints(codes, places[textured], shape)


def _within_padding(gray: Array) -> tuple[int, int, int, int]:
    """The box inside any even border. A letterboxed picture then has the corners of its original."""
    columns, rows = (np.flatnonzero(np.ptp(gray, axis=axis) > _EVEN) for axis in (0, 1))
    if len(columns) and len(rows):
        left, top, right, bottom = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        if _MOST_ZOOM * max(right - left, bottom - top) >= max(gray.shape):
            return left, top, right, bottom
    return 0, 0, gray.shape[1], gray.shape[0]


def _scale(step: int) -> float:
    return float(2 ** (-step / STEPS_PER_OCTAVE))


def _smooth(image: Array) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (7, 7), _BLUR))


def _spread(peaks: Array, count: int) -> Array:
    """The x and y of `count` peaks that are strong, and far from any stronger one. A crop keeps its share of them."""
    peaks = peaks[(-peaks[:, 2]).argsort()[: 8 * count]]
    merits = _isolation(*peaks[:, :2].T.astype(np.int32, order="C")) * peaks[:, 2] ** _STRENGTH_POWER
    return np.ascontiguousarray(peaks[(-merits).argsort()[:count], :2])


@kernel
def _isolation(xs: Array, ys: Array) -> Array:
    """Each point's squared distance to the nearest earlier one."""
    distances = np.empty(len(xs), np.int32)
    for one in range(len(xs)):
        nearest, x, y = np.int32(_REACH**2), xs[one], ys[one]
        for other in range(one):
            nearest = min(nearest, np.int32((xs[other] - x) ** 2 + (ys[other] - y) ** 2))
        distances[one] = nearest
    return distances


@kernel
def _peaks(response: Array) -> Array:
    """Rows of x, y and response for the points that lead their 3x3 window, placed by a parabola."""
    height, width = response.shape
    peaks, found, leads = np.empty((response.size // 4, 3), float32), 0, np.empty(width - 2 * _MARGIN, np.bool_)
    for y in range(_MARGIN, height - _MARGIN):
        top, row, bottom = response[y - 1, _MARGIN - 1 :], response[y, _MARGIN - 1 :], response[y + 1, _MARGIN - 1 :]
        for x in range(len(leads)):  # Without a branch, so that it becomes vector code.
            beside = max(top[x], top[x + 1], top[x + 2], row[x], row[x + 2], bottom[x], bottom[x + 1], bottom[x + 2])
            leads[x] = row[x + 1] > max(beside, float32(_WEAKEST))
        for x in range(len(leads)):
            if leads[x]:
                value = peaks[found, 2] = row[x + 1]
                peaks[found, 0] = x + _MARGIN + _summit(row[x], value, row[x + 2])
                peaks[found, 1] = y + _summit(top[x + 1], value, bottom[x + 1])
                found += 1
    return peaks[:found]


@kernel
def _summit(before: float, value: float, after: float) -> float:
    return 0.5 * (after - before) / ((value - before) + (value - after) + 1e-6)


@kernel
def _patches(level: Array, points: Array, step: int, box: Array) -> tuple[Array, Array]:
    """The samples around each point, turned to its direction, and its place. `box` is the level's in the picture."""
    height, width = level.shape
    patches, places = np.empty((len(points), _PATCH * _PATCH), float32), np.empty((len(points), 4), np.uint8)
    for index in range(len(points)):
        x, y = points[index]
        angle, patch = _direction(level, x, y), patches[index]
        cosine, sine = float32(_SPACING * np.cos(angle)), float32(_SPACING * np.sin(angle))
        for row in range(_PATCH):
            for column in range(_PATCH):
                across, down = float32(column - (_PATCH - 1) / 2), float32(row - (_PATCH - 1) / 2)
                sample = _between(level, x + across * cosine - down * sine, y + across * sine + down * cosine)
                patch[row * _PATCH + column] = sample
        places[index, 0] = int(256 * (box[0] + (box[2] - box[0]) * (x + 0.5) / width))
        places[index, 1] = int(256 * (box[1] + (box[3] - box[1]) * (y + 0.5) / height))
        places[index, 2], places[index, 3] = step & 255, round(angle * 128 / np.pi) & 255
    return patches, places


@kernel
def _direction(level: Array, x: float, y: float) -> float:
    """The angle from a point to the centre of brightness around it."""
    (height, width), radius = level.shape, len(_BELL) // 2
    column, row, across, down = int(x + 0.5), int(y + 0.5), float32(0), float32(0)
    for dy in range(-radius, radius + 1):
        line, total, moment = level[min(max(row + dy, 0), height - 1)], float32(0), float32(0)
        for dx in range(-radius, radius + 1):
            value = line[np.uint32(min(max(column + dx, 0), width - 1))] * _BELL[np.uint32(dx + radius)]
            total += value
            moment += value * float32(dx)
        across += moment * _BELL[dy + radius]
        down += total * _BELL[dy + radius] * float32(dy)
    return float(np.arctan2(down, across))


@kernel
def _between(level: Array, x: float32, y: float32) -> float32:
    """Linear interpolation. Outside, the edge repeats."""
    x = min(max(x, float32(0)), float32(level.shape[1] - 1.001))
    y = min(max(y, float32(0)), float32(level.shape[0] - 1.001))
    left, top = np.uint32(x), np.uint32(y)  # Unsigned, so that numba does not look for a negative index.
    right, bottom, across = np.uint32(left + 1), np.uint32(top + 1), x - float32(left)
    upper = level[top, left] + across * (level[top, right] - level[top, left])
    lower = level[bottom, left] + across * (level[bottom, right] - level[bottom, left])
    return float32(upper + (y - float32(top)) * (lower - upper))
