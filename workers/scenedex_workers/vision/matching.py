"""Comparing corner sets in the 756x504 frame. Two corners are partners within SIGMA on both axes.

Many sets come as one array of points, and bounds that say where each set starts.
"""

import cv2
import numpy as np
from numpy import uint32, uint64

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.corner_settings import FRAME, SIGMA

_COLUMNS, _ROWS = 39, 26  # A sketch's cells, about SIGMA pixels on a side.
_WORDS = 16  # 64-bit words that hold a bit for each cell.


def pair_counts(query: Array, points: Array, bounds: Array, sets: Array) -> Array:
    """The paper's score: the number of (query corner, stored corner) partners, for each of `sets`."""
    marks = np.zeros(FRAME[::-1], np.uint16)
    np.add.at(marks, (query[:, 1], query[:, 0]), 1)
    near = cv2.boxFilter(marks, -1, (2 * SIGMA + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    # With a corner as one word and a table of words, the loop becomes vector gathers.
    return _sum_at(near.astype(uint32).ravel(), np.ascontiguousarray(points).view(uint32).ravel(), bounds, sets)


def matched_shares(query: Array, points: Array, bounds: Array, sets: Array) -> Array:
    """`(a + b) / (n + m)`: the share of both images' corners that have a partner in the other."""
    # For each x and each y, the query corners within reach, as bits: a corner's partners are one AND away.
    reach = np.zeros((2, FRAME[0], (len(query) // 64 + 1) * 64), bool)
    reach[..., : len(query)] = (
        abs(np.arange(FRAME[0], dtype=np.int16)[:, None] - query.T[:, None].astype(np.int16)) <= SIGMA
    )
    by_x, by_y = np.packbits(reach, axis=2).view(uint64)
    return _matched_shares(by_x, by_y, len(query), points, bounds, sets)


def partnered(points: Array, others: Array) -> Array:
    """Which of `points` have a partner among `others`."""
    return np.asarray((abs(points[:, None].astype(int) - others) <= SIGMA).all(axis=2).any(axis=1))


@kernel
def sketches(points: Array, bounds: Array) -> Array:
    """For each set, 16 words of the cells that hold a corner, and 16 of those whose middle has a partner."""
    bits = np.zeros((len(bounds) - 1, 2 * _WORDS), uint64)
    width, height = FRAME[0] / _COLUMNS, FRAME[1] / _ROWS
    for index in range(len(bits)):
        for corner in range(bounds[index], bounds[index + 1]):
            x, y = points[corner, 0], points[corner, 1]
            column, row = int(x / width), int(y / height)
            cell = row * _COLUMNS + column
            bits[index, cell >> 6] |= uint64(1) << uint64(cell & 63)
            for down in range(max(row - 1, 0), min(row + 2, _ROWS)):
                for right in range(max(column - 1, 0), min(column + 2, _COLUMNS)):
                    close = (abs((right + 0.5) * width - x) <= SIGMA) & (abs((down + 0.5) * height - y) <= SIGMA)
                    cell = down * _COLUMNS + right
                    bits[index, _WORDS + (cell >> 6)] |= uint64(close) << uint64(cell & 63)
    return bits


@kernel
def estimated_shares(query: Array, count: int, stored: Array, bounds: Array) -> Array:
    """An estimate of `matched_shares` from sketches alone, for a query of `count` corners."""
    estimates = np.empty(len(stored), np.float32)
    query_cells = 0
    for word in range(_WORDS):
        query_cells += count_ones(query[word])
    for index in range(len(stored)):
        sketch, cells, theirs, ours = stored[index], 0, 0, 0
        for word in range(_WORDS):
            cells += count_ones(sketch[word])
            theirs += count_ones(sketch[word] & query[_WORDS + word])
            ours += count_ones(query[word] & sketch[_WORDS + word])
        size = bounds[index + 1] - bounds[index]
        estimates[index] = (count * ours / max(query_cells, 1) + size * theirs / max(cells, 1)) / max(count + size, 1)
    return estimates


@kernel
def count_ones(word: uint64) -> int:
    # The compiler knows this idiom, and turns it into the processor's own bit count.
    word -= (word >> uint64(1)) & uint64(0x5555555555555555)
    word = (word & uint64(0x3333333333333333)) + ((word >> uint64(2)) & uint64(0x3333333333333333))
    word = (word + (word >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * uint64(0x0101010101010101)) >> uint64(56))  # type: ignore[return-value]


@kernel
def _sum_at(near: Array, points: Array, bounds: Array, sets: Array) -> Array:
    counts = np.empty(len(sets))
    for index in range(len(sets)):
        corners, total = points[bounds[sets[index]] : bounds[sets[index] + 1]], uint32(0)
        for corner in range(corners.size):
            x, y = corners[corner] & uint32(0xFFFF), corners[corner] >> uint32(16)
            total = uint32(total + near[uint32(y * uint32(FRAME[0]) + x)])
        counts[index] = total
    return counts


@kernel
def _matched_shares(by_x: Array, by_y: Array, count: int, points: Array, bounds: Array, sets: Array) -> Array:
    shares, found = np.empty(len(sets)), np.empty((count + 63) // 64, uint64)
    for index in range(len(sets)):
        corners, matched = points[bounds[sets[index]] : bounds[sets[index] + 1]], 0
        found[:] = 0
        for corner in range(len(corners)):
            x, y, partners = corners[corner, 0], corners[corner, 1], uint64(0)
            for word in range(found.size):
                both = by_x[x, word] & by_y[y, word]
                found[word] |= both
                partners |= both
            matched += 1 if partners else 0
        for word in range(found.size):
            matched += count_ones(found[word])
        shares[index] = matched / max(count + len(corners), 1)
    return shares
