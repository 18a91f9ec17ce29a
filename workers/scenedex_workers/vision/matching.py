"""Comparing corner sets in the 756x504 frame. Two corners are partners within SIGMA on both axes.

Many sets come as one array of points, and bounds that say where each set starts.
"""

import cv2
import numpy as np
from numpy import float32, uint32, uint64

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel, prefetch
from scenedex_workers.vision.corner_settings import FRAME, SIGMA

_COLUMNS, _ROWS = 39, 26  # A sketch's cells, about SIGMA pixels on a side.
_WORDS = 16  # 64-bit words that hold a bit for each cell.
_PLANES = 4  # Bits in which a pair count's estimate keeps the query's corners around each cell.


def pair_counts(query: Array, points: Array, bounds: Array, sets: Array) -> Array:
    """The paper's score: the number of (query corner, stored corner) partners, for each of `sets`."""
    # With a corner as one word and a table of words, the loop becomes vector gathers.
    return _sum_at(
        _partner_counts(query).astype(uint32).ravel(), np.ascontiguousarray(points).view(uint32).ravel(), bounds, sets
    )


def matched_shares(query: Array, points: Array, bounds: Array, sets: Array) -> Array:
    """`(a + b) / (n + m)`: the share of both images' corners that have a partner in the other."""
    by_x, by_y = _within_reach(query)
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


def estimated_shares(query: Array, stored: Array, bounds: Array) -> Array:
    """An estimate of `matched_shares` from the `stored` sketches alone."""
    return _estimated_shares(sketches(query, np.array([0, len(query)]))[0], len(query), stored.reshape(-1), bounds)


def estimated_pairs(query: Array, stored: Array, bounds: Array) -> Array:
    """The same for `pair_counts`: a set's size, times the mean count of partners at the middles of its cells."""
    across, down = (
        ((np.arange(cells) + 0.5) * side / cells).astype(int)
        for cells, side in zip((_COLUMNS, _ROWS), FRAME, strict=True)
    )
    counts = np.pad(_partner_counts(query)[down][:, across].ravel(), (0, 64 * _WORDS - _COLUMNS * _ROWS))
    step = max(int(counts.max()) / (2**_PLANES - 1), 1)
    bits = np.rint(counts / step).astype(np.uint8) >> np.arange(_PLANES, dtype=np.uint8)[:, None] & 1
    return _estimated_pairs(np.packbits(bits, axis=1, bitorder="little").view(uint64), step, stored.reshape(-1), bounds)


def _partner_counts(query: Array) -> Array:
    """For each pixel of the frame, how many partners a corner there has."""
    marks = np.zeros(FRAME[::-1], np.uint16)
    np.add.at(marks, (query[:, 1], query[:, 0]), 1)
    return np.asarray(cv2.boxFilter(marks, -1, (2 * SIGMA + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT))


@kernel
def _within_reach(query: Array) -> Array:
    """For each x and each y, the query corners within reach, as bits: a corner's partners are one AND away."""
    reach = np.zeros((2, FRAME[0], len(query) // 64 + 1), uint64)
    for corner in range(len(query)):
        for axis in range(2):
            at: int = np.int64(query[corner, axis])  # type: ignore[assignment]
            for near in range(max(at - SIGMA, 0), min(at + SIGMA + 1, FRAME[0])):
                reach[axis, near, corner >> 6] |= uint64(1) << uint64(corner & 63)
    return reach


@kernel
def _estimated_shares(query: Array, count: int, stored: Array, bounds: Array) -> Array:
    # The three counts share one sum, and the divisions have a pass of their own, so that both loops use vectors.
    sums, query_cells = np.empty(len(bounds) - 1, np.int64), 0
    for word in range(_WORDS):
        query_cells += count_ones(query[word])
    for index in range(len(sums)):
        start, total = uint64(2 * _WORDS * index), 0
        for line in range(4):
            prefetch(stored, 2 * _WORDS * (index + 8) + 8 * line)
        for word in range(_WORDS):
            held, near = stored[start + uint64(word)], stored[start + uint64(_WORDS + word)]
            total += count_ones(held) + (count_ones(held & query[_WORDS + word]) << 16)
            total += count_ones(query[word] & near) << 32
        sums[index] = total
    estimates, per_cell = np.empty(len(sums), float32), float32(count / max(query_cells, 1))
    for index in range(len(sums)):
        cells, theirs, ours = (
            np.int32(sums[index] & 0xFFFF),
            np.int32(sums[index] >> 16 & 0xFFFF),
            np.int32(sums[index] >> 32),
        )
        size = float32(np.int32(bounds[index + 1] - bounds[index]))
        matched = per_cell * float32(ours) + size * float32(theirs) / max(float32(cells), float32(1))
        estimates[index] = matched / max(float32(count) + size, float32(1))
    return estimates


@kernel
def _estimated_pairs(planes: Array, step: float, stored: Array, bounds: Array) -> Array:
    estimates = np.empty(len(bounds) - 1, float32)
    ones, twos, fours, eights = planes[0], planes[1], planes[2], planes[3]
    for index in range(len(estimates)):
        start, total = uint64(2 * _WORDS * index), 0
        for line in range(2):
            prefetch(stored, 2 * _WORDS * (index + 8) + 8 * line)
        for word in range(_WORDS):
            held = stored[start + uint64(word)]
            total += (count_ones(held) << 32) + count_ones(held & ones[word]) + 2 * count_ones(held & twos[word])
            total += 4 * count_ones(held & fours[word]) + 8 * count_ones(held & eights[word])
        estimates[index] = step * (bounds[index + 1] - bounds[index]) * (total & 0xFFFFFFFF) / max(total >> 32, 1)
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
