"""What a picture has outside the part that it shares with another: more of the scene, or something added."""

import enum

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision import warps

# Pixels are those of a thumbnail. These were chosen on the benchmark's tuning photos and edits.
_SLIVER = 0.015  # The share of a side by which two frames may differ, and count as one.
_CLEAR = 3  # Pixels beside the shared part that compression and the map's error may have touched.
_INK = 32  # Grey levels of contrast within 3x3 pixels, above which a place is not plain.
_MOST_INK = 0.002  # The share of such places in plain padding.
_TILTED = 0.03  # The sine of a tilt, past which plain corners are its filling.
_SAMPLES = 48  # Points tried on each side of the shared part.
_OFFSETS = np.array([-4.5, -1.5, 1.5, 4.5])  # Pixels across that side at which each point is sampled, inside first.
_STEP = 5  # Grey levels. A seam's step passes this, and twice the change on either side of it.
_SEAM = 0.3  # The share of the points with a step, where a picture was pasted. A crop's edge has about 0.04.
_DRAWN = 0.9  # The share of the points with one grey level outside, on a drawn background.
_SEAM_ON_DRAWN = 0.1  # Fewer steps will do there, as between a white caption bar and a bright sky.


class Surroundings(enum.Enum):
    NONE = enum.auto()
    PLAIN = enum.auto()
    ADDED = enum.auto()
    SCENE = enum.auto()


def surroundings(gray: Array, warp: Array) -> Surroundings:
    """What an (H, W) uint8 image has outside another picture, which `warp` takes into it."""
    if warps.overhang(warps.inverse(warp)) < _SLIVER:
        return Surroundings.NONE
    corners = warps.mapped(warps.composed(warp, warps.to_pixels(gray.shape)), warps.SQUARE)
    shared = np.zeros(gray.shape, np.uint8)
    cv2.fillConvexPoly(shared, np.rint(corners).astype(np.int32), 1)
    outside = cv2.dilate(shared, np.ones((2 * _CLEAR + 1,) * 2, np.uint8)) == 0
    ink = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _INK
    if not len(values := gray[outside]):
        return Surroundings.NONE
    is_plain = ink[outside].mean() <= _MOST_INK and values.std() < _INK / 4
    if is_plain and warps.lean(warp) > _TILTED:
        return Surroundings.PLAIN
    if not _has_seam(gray, corners):  # An even sky is no padding.
        return Surroundings.SCENE
    return Surroundings.PLAIN if is_plain else Surroundings.ADDED


def _has_seam(gray: Array, corners: Array) -> bool:
    sides = np.roll(corners, -1, axis=0) - corners
    outward = corners + sides / 2 - corners.mean(axis=0)
    outward /= np.hypot(*outward.T)[:, None]
    along = corners[:, None] + sides[:, None] * ((np.arange(_SAMPLES) + 0.5) / _SAMPLES)[:, None]
    points = np.rint(along[:, :, None] + outward[:, None, None] * _OFFSETS[:, None]).astype(int).reshape(-1, 4, 2)
    size = np.array(gray.shape[::-1])
    points = np.clip(points[((points[:, 2] >= 0) & (points[:, 2] < size)).all(axis=1)], 0, size - 1)
    if len(points) < _SAMPLES / 4:
        return False
    samples = gray[points[..., 1], points[..., 0]].astype(int)
    within, across, beyond = abs(np.diff(samples)).T
    is_step = across > 2 * np.maximum(within, beyond) + _STEP
    is_drawn = (abs(samples[:, 3] - np.median(samples[:, 3])) < _STEP).mean() > _DRAWN
    return bool(is_step.mean() > _SEAM or (is_drawn and (across > 2 * (beyond + _STEP)).mean() > _SEAM_ON_DRAWN))
