"""GIST (Oliva and Torralba): mean Gabor energy at 4 scales and 8 orientations on a 4x4 grid."""

from functools import cache

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.codes import check_gray
from scenedex_workers.vision.resizing import SIDE, square

_MARGIN = 32  # Mirrored pixels around the image for the Gabor filters, as in the authors' program.
_PADDED = SIDE + 2 * _MARGIN
_ORIENTATIONS = 8  # Filters at each scale.
# A cell's mean needs the response at some of its pixels only. Folding the filtered spectrum onto a
# grid of this size gives exactly those samples, from a much smaller inverse transform.
_SAMPLES = (120, 80, 60, 40)  # Points on a side, from the finest scale to the coarsest.
_NEGLIGIBLE_GAIN = 0.01  # A filter leaves out the frequencies at which its gain is below this share of its peak.
_PREFILTER_MARGIN = 5  # Mirrored pixels for the prefilter, as in the authors' program.
_PREFILTER_CYCLES = 13  # The low-pass's highest frequency, in cycles per padded image. Its gain there is under 0.001.


def gist(gray: Array) -> Array:
    """The 512 float32 values of an (H, W) uint8 image, by scale, orientation, cell row and cell column."""
    check_gray(gray)
    padded = cv2.copyMakeBorder(_prefilter(square(gray)), *[_MARGIN] * 4, cv2.BORDER_REFLECT)
    spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64).ravel()
    energy = np.empty((len(_SAMPLES), _ORIENTATIONS, 4, 4), np.float32)
    for scale, size in enumerate(_SAMPLES):
        # One kernel call serves all orientations, since each call hands the GIL to another thread and waits for it.
        folded = np.empty((_ORIENTATIONS, size, size, 2), np.float32)
        _fold(spectrum, *_filters(scale), folded.view(np.complex64).ravel())
        for response in folded:
            cv2.dft(response, response, flags=cv2.DFT_INVERSE)
        _mean_magnitudes(folded, energy[scale])
    return energy.ravel()


def _prefilter(gray: Array) -> Array:
    """Whiten the log image, and normalise its local contrast."""
    darkest, lightest = cv2.minMaxLoc(gray)[:2]
    stretched = np.maximum(np.arange(256) - darkest, 0) * (255 / max(lightest - darkest, 1))
    padded = cv2.copyMakeBorder(gray, *[_PREFILTER_MARGIN] * 4, cv2.BORDER_REFLECT)
    high = cv2.LUT(padded, np.log1p(stretched).astype(np.float32))
    high -= _low_pass(high)
    _normalise(high.ravel(), _low_pass(high * high).ravel())
    inside: Array = high[_PREFILTER_MARGIN:-_PREFILTER_MARGIN, _PREFILTER_MARGIN:-_PREFILTER_MARGIN]
    return inside


def _low_pass(image: Array) -> Array:
    # The Gaussian is separable and passes few frequencies, so four thin matrix products apply it.
    waves = _waves()
    smooth: Array = waves.T @ (waves @ image @ waves.T @ waves)
    return smooth


@cache
def _waves() -> Array:
    """`W` such that `W.T @ W` is the circular low-pass along one axis."""
    size = SIDE + 2 * _PREFILTER_MARGIN
    cycles = np.arange(_PREFILTER_CYCLES + 1)[:, None]
    gain = np.sqrt(np.exp(-(cycles**2) * np.log(2) / 16) * np.where(cycles, 2, 1) / size)
    phase = 2 * np.pi * cycles * np.arange(size) / size
    return np.vstack([gain * np.cos(phase), (gain * np.sin(phase))[1:]]).astype(np.float32)


@cache
def _filters(scale: int) -> tuple[Array, Array]:
    """The filters of one scale as one, whose targets are in consecutive folds."""
    runs, gains = zip(*(_gabor(scale, orientation) for orientation in range(_ORIENTATIONS)), strict=True)
    shifted = [each + np.array([0, orientation * _SAMPLES[scale] ** 2, 0]) for orientation, each in enumerate(runs)]
    return np.vstack(shifted), np.concatenate(gains)


def _gabor(scale: int, orientation: int) -> tuple[Array, Array]:
    """One filter as runs of (source, target, length) in the flat spectrum and the flat fold, and its gains."""
    size = _SAMPLES[scale]
    centre = 0.3 / 1.85**scale
    reach = min(_PADDED // 2, int(2.2 * centre * _PADDED))
    cycles = np.arange(-reach, reach)
    down, right = cycles[:, None], cycles[None, :]
    turn = np.arctan2(down, right, dtype=np.float32) + np.float32(orientation * np.pi / _ORIENTATIONS)
    turn[turn > np.pi] -= 2 * np.pi
    radius = np.hypot(down, right, dtype=np.float32) / _PADDED
    gain = np.exp(-3.5 * (radius / centre - 1) ** 2 - 2 * np.pi * turn**2)
    rows, columns = np.nonzero(gain > _NEGLIGIBLE_GAIN)
    down, right = cycles[rows], cycles[columns]
    # This shift puts the first sample in the middle of the pixels that it stands for.
    shift = np.exp(2j * np.pi * cycles * (_MARGIN + (_PADDED / size - 1) / 2) / _PADDED) / _PADDED
    source, target = down % _PADDED * _PADDED + right % _PADDED, down % size * size + right % size
    starts = np.flatnonzero((np.diff(source, prepend=-2) != 1) | (np.diff(target, prepend=-2) != 1))
    runs = np.column_stack([source[starts], target[starts], np.diff(starts, append=source.size)])
    return runs, (gain[rows, columns] * shift[rows] * shift[columns]).astype(np.complex64)


@kernel
def _normalise(high: Array, power: Array) -> None:
    for index in range(high.size):
        high[index] /= np.float32(0.2) + np.sqrt(abs(power[index]))


@kernel
def _fold(spectrum: Array, runs: Array, gains: Array, folded: Array) -> None:
    for index in range(folded.size):
        folded[index] = 0
    done = 0
    for run in range(len(runs)):
        source, target, gain = spectrum[runs[run, 0] :], folded[runs[run, 1] :], gains[done:]
        for index in range(runs[run, 2]):
            target[index] += source[index] * gain[index]
        done += runs[run, 2]


@kernel
def _mean_magnitudes(responses: Array, means: Array) -> None:
    for index in range(len(responses)):
        _cell_means(responses[index], means[index])


@kernel
def _cell_means(response: Array, means: Array) -> None:
    cell = len(response) // 5  # The fifth strip is the margin.
    flat = response.reshape(len(response), -1)
    for band in range(4):
        totals = np.zeros(4 * cell, np.float32)
        for y in range(band * cell, (band + 1) * cell):
            row = flat[y]
            for x in range(4 * cell):
                totals[x] += np.sqrt(row[2 * x] * row[2 * x] + row[2 * x + 1] * row[2 * x + 1])
        for column in range(4):
            means[band, column] = totals[column * cell : (column + 1) * cell].sum() / cell**2
