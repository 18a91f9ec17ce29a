"""From samples of any depth, and from HDR, to 8-bit sRGB."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array

PQ, HLG = 16, 18  # Transfer curves, as ITU-T H.273 numbers them.

_DEPTHS = (8, 10, 12, 14, 16)
_USUAL_NO_DATA = (-9999, -99999, -32767, -32768, -(2**31))
_FARTHEST = 1e30  # The ends of the float range also stand for no data.
# Linear light in each set of primaries, by its number in H.273, to sRGB's.
_TO_SRGB = {
    9: np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]),  # BT.2020
    12: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),  # Display P3
}
_PQ_WHITE = 203 / 10_000  # Paper white, as shares of each curve's peak, by ITU-R BT.2408.
_HLG_WHITE = 0.265
_KNEE = 0.8  # Of paper white. Light above it is compressed, so that highlights keep some detail.


def eight_bits(samples: Array, no_data: float | None = None) -> Array:
    """Scale by the least usual depth that holds the data, since files seldom state the one in use.

    Samples that stand for no data come out black.
    """
    kind, scaled = samples.dtype.kind, samples.astype(np.float32)
    if kind in "fi" or no_data is not None:
        stand_ins = [*_USUAL_NO_DATA, *([] if no_data is None else [no_data])]
        missing = ~(abs(scaled) < _FARTHEST) | np.isin(scaled, np.clip(stand_ins, -_FARTHEST, _FARTHEST).astype("f4"))
        scaled[missing] = scaled.min(where=~missing, initial=0)
    low, high = min(float(scaled.min()), 0), float(scaled.max())
    ranges = [1.0] * (kind in "fb") + [2.0**depth - 1 for depth in _DEPTHS]
    white = next((top for top in ranges if high <= top), high)
    if low < 0 or (kind == "f" and 1 < high < 32):  # The second is highlights that overshoot a range of 0 to 1.
        white = high
    scaled -= low
    scaled *= 255 / (white - low or 1)
    return np.rint(scaled, out=scaled).astype(np.uint8, order="C")


def tone_mapped(rgb: Array, transfer: int, primaries: int) -> Array:
    """An (H, W, 3) uint8 picture on an HDR curve, as an ordinary screen should show it."""
    light = _linear(np.arange(256) / 255, transfer).astype(np.float32)[rgb]
    light = np.maximum(cv2.transform(light, _TO_SRGB.get(primaries, np.eye(3))), 0)
    light = np.minimum(light, _KNEE) + (1 - _KNEE) * np.tanh(np.maximum(light - _KNEE, 0) / (1 - _KNEE))
    return srgb_levels(light)


def srgb_levels(light: Array) -> Array:
    """The uint8 levels for linear light from 0 to 1."""
    encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * encoded), np.uint8)


def _linear(signal: Array, transfer: int) -> Array:
    """Light as a multiple of paper white, by the curves of ITU-R BT.2100."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return np.asarray(light / _PQ_WHITE)
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.asarray((np.where(signal <= 0.5, signal**2 / 3, upper) / _HLG_WHITE) ** 1.2)
