"""Finding the pictures that share described corners with a query, and the affine map that those corners agree on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import uint64

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.keypoints import GRID_SIDE, GRID_STEP, MIRROR, STEPS_PER_OCTAVE, Keypoints
from scenedex_workers.vision.matching import count_ones

_BUCKET_BITS = 4  # A bucket has about 2 ** 4 codes.
_FARTHEST = 14  # Bits, of 64, in which matching codes may differ.
_SCANNED = 512  # Codes read of one bucket, around the query's own. It bounds the cost of a common pattern.
_MATCHES = 40  # The most matches that are kept for one corner: the nearest.
_FEWEST = 3  # Matches that must agree on a map.
_GUESSES = 12  # Matches of one picture that are each tried as the map.
_SLACK = 4.0  # Pixels, at 256, by which a match may miss the map.
_DRIFT = 0.3  # More of those for each pixel away from the one match that a first guess rests on.
_TURN = 0.87  # The least cosine between a match's direction and the map's.
_STIFFNESS = 100.0  # Square pixels. It keeps a map near its first guess where the matches lie along a line.


@dataclass(frozen=True)
class Postings:
    """The corners of many pictures in order of code, each with its picture's row and its place.

    `starts` says where each value of the codes' first bits begins, and `shapes` has a row for each picture.
    """

    codes: Array
    rows: Array
    places: Array
    starts: Array
    shapes: Array

    @classmethod
    def of(cls, codes: Array, rows: Array, places: Array, shapes: Array) -> Self:
        order = codes.argsort(kind="stable")  # Quick for runs that are sorted already, as in a merge.
        codes, bits = codes[order], max(len(codes).bit_length() - _BUCKET_BITS - 1, 1)
        starts = np.append(codes.searchsorted(np.arange(2**bits, dtype=uint64) << uint64(64 - bits)), len(codes))
        return cls(codes, rows[order].astype(np.uint32), places.take(order, axis=0), starts.astype(np.uint32), shapes)


@dataclass(frozen=True)
class Candidates:
    """Rows, best first. A `warp` is 2x3, and takes the query's unit square to that picture's."""

    rows: Array
    scores: Array
    warps: Array


def candidates(query: Keypoints, postings: Postings, allowed: Array, count: int, flips: int) -> Candidates:
    """The `count` pictures, among the rows that the mask allows, whose corners agree best with the query's.

    A match may differ in one of the last `flips` bits of the index's key, which are the least steady.
    """
    codes = np.concatenate([query.codes, query.codes ^ MIRROR])
    ours, theirs, weights = _matches(codes, postings.codes, postings.starts, postings.rows, allowed, flips)
    rows = postings.rows[theirs]
    votes = np.bincount(rows, weights)
    voted = np.flatnonzero(votes > 0)
    voted = voted[(-votes[voted]).argsort(kind="stable")[: 4 * count]]
    chosen = np.zeros(len(votes), bool)
    chosen[voted] = True
    kept = np.flatnonzero(chosen[rows])
    kept = kept[np.lexsort((-weights[kept], rows[kept]))]
    ours, rows, weights = ours[kept], rows[kept], weights[kept]
    mirrored, corners = np.divmod(ours, max(len(query.codes), 1))
    first = _frames(query.places[corners], np.tile(query.shape, (len(kept), 1)), 1 - 2 * mirrored)
    second = _frames(postings.places[theirs[kept]], postings.shapes[rows], np.ones_like(mirrored))
    rows, starts = np.unique(rows, return_index=True)
    scores, maps = _agreements(first, second, weights, np.append(starts, len(kept)))
    best = (-scores).argsort(kind="stable")[: min(count, np.count_nonzero(scores))]
    warps = maps[best] * np.append(query.shape, 1) / postings.shapes[rows[best], :, None]
    return Candidates(rows[best], scores[best], warps)


@kernel
def _matches(
    queries: Array, codes: Array, starts: Array, rows: Array, allowed: Array, flips: int
) -> tuple[Array, Array, Array]:
    """Indices of the queries and of the codes that are near. A near and a rare match weighs more."""
    ranges = _buckets(queries, codes, starts, flips)
    ours, theirs = np.empty(len(queries) * _MATCHES, np.int64), np.empty(len(queries) * _MATCHES, np.int64)
    weights, found = np.empty(len(ours)), 0
    near, distances = np.empty((flips + 1) * _SCANNED, np.int64), np.empty((flips + 1) * _SCANNED, np.int64)
    ranks = np.empty(_FARTHEST + 2, np.int64)
    for index in range(len(queries)):
        query, count = queries[index], 0
        for probe in range(ranges.shape[1]):
            start = ranges[index, probe, 0]
            bucket = codes[start : ranges[index, probe, 1]]
            for offset in range(len(bucket)):
                distance = count_ones(bucket[offset] ^ query)
                if distance <= _FARTHEST:
                    near[count], distances[count] = start + offset, distance
                    count += 1
        ranks[:] = 0  # A counting sort by distance.
        for match in range(count):
            if allowed[rows[near[match]]]:
                ranks[distances[match] + 1] += 1
            else:
                distances[match] = -1
        for distance in range(_FARTHEST + 1):
            ranks[distance + 1] += ranks[distance]
        for match in range(count):
            distance = distances[match]
            if distance >= 0 and ranks[distance] < _MATCHES:
                at = found + ranks[distance]
                ours[at], theirs[at] = index, near[match]
                weights[at] = (1 - distance / (_FARTHEST + 3)) / np.sqrt(1 + ranks[distance] / 8)
                ranks[distance] += 1
        found += min(ranks[-1], _MATCHES)
    return ours[:found], theirs[:found], weights[:found]


@kernel
def _buckets(queries: Array, codes: Array, starts: Array, flips: int) -> Array:
    """For each query, the ranges of `codes` to scan. In a pass of their own, the reads from memory overlap."""
    bits = int(np.log2(len(starts) - 1) + 0.5)
    ranges = np.empty((len(queries), min(flips, bits) + 1, 2), np.int64)
    for index in range(len(queries)):
        for probe in range(ranges.shape[1]):
            flipped = queries[index] ^ (uint64(1) << uint64(63 - bits + probe)) if probe else queries[index]
            key = np.int64(flipped >> uint64(64 - bits))
            start, end = np.int64(starts[key]), np.int64(starts[key + 1])
            if end - start > _SCANNED:
                middle = start + np.searchsorted(codes[start:end], flipped)
                start, end = max(start, middle - _SCANNED // 2), min(end, middle + _SCANNED // 2)
            ranges[index, probe, 0], ranges[index, probe, 1] = start, end
    return ranges


@kernel
def _frames(places: Array, shapes: Array, hands: Array) -> Array:
    """For each corner, the 2x3 map from its patch to its picture's pixels. A hand of -1 mirrors the patch."""
    frames = np.empty((len(places), 2, 3))
    for index in range(len(places)):
        (x, y, step, turn), (width, height), frame = places[index], shapes[index], frames[index]
        across = down = 2 ** (np.int8(step) / STEPS_PER_OCTAVE)
        if step == GRID_STEP:
            across, down = width / GRID_SIDE, height / GRID_SIDE
        cosine, sine = np.cos(turn * np.pi / 128), np.sin(turn * np.pi / 128)
        frame[0, 0], frame[0, 1], frame[0, 2] = across * cosine, -across * sine * hands[index], (x + 0.5) * width / 256
        frame[1, 0], frame[1, 1], frame[1, 2] = down * sine, down * cosine * hands[index], (y + 0.5) * height / 256
    return frames


@kernel
def _agreements(first: Array, second: Array, weights: Array, bounds: Array) -> tuple[Array, Array]:
    """For each picture's run of matches, strongest first: the weight of those that agree, and their map."""
    scores, maps = np.zeros(len(bounds) - 1), np.zeros((len(bounds) - 1, 2, 3))
    for index in range(len(scores)):
        run = slice(bounds[index], bounds[index + 1])
        ours, theirs, shares = first[run], second[run], weights[run]
        agreeing, tried, guess = np.empty(len(ours)), np.zeros(len(ours), np.bool_), np.empty((2, 3))
        for match in range(min(_GUESSES, len(ours) - _FEWEST + 1)):
            if tried[match]:
                continue
            _guess(ours[match], theirs[match], guess)
            for drift in (_DRIFT, _DRIFT / 4, 0.0):
                count = _agreeing(ours, theirs, shares, guess, ours[match], drift, agreeing)
                if count < _FEWEST:
                    break
                _fit(ours, theirs, agreeing, guess)
            if count >= _FEWEST:
                tried |= agreeing > 0
                if agreeing.sum() > scores[index]:
                    scores[index], maps[index] = agreeing.sum(), guess
    return scores, maps


@kernel
def _guess(ours: Array, theirs: Array, warp: Array) -> None:
    """Set `warp` to the map that takes one frame to the other."""
    determinant = ours[0, 0] * ours[1, 1] - ours[0, 1] * ours[1, 0]
    for axis in range(2):
        warp[axis, 0] = (theirs[axis, 0] * ours[1, 1] - theirs[axis, 1] * ours[1, 0]) / determinant
        warp[axis, 1] = (theirs[axis, 1] * ours[0, 0] - theirs[axis, 0] * ours[0, 1]) / determinant
        warp[axis, 2] = theirs[axis, 2] - warp[axis, 0] * ours[0, 2] - warp[axis, 1] * ours[1, 2]


@kernel
def _agreeing(
    ours: Array, theirs: Array, weights: Array, warp: Array, origin: Array, drift: float, agreeing: Array
) -> int:
    """Set `agreeing` to the weights of the matches that fit the map in place, size and direction, and count them."""
    (a, b, x), (c, d, y), count = warp[0], warp[1], 0
    scale = np.sqrt(abs(a * d - b * c))
    for match in range(len(ours)):
        one, other = ours[match], theirs[match]
        miss = (a * one[0, 2] + b * one[1, 2] + x - other[0, 2]) ** 2
        miss += (c * one[0, 2] + d * one[1, 2] + y - other[1, 2]) ** 2
        away = np.sqrt((one[0, 2] - origin[0, 2]) ** 2 + (one[1, 2] - origin[1, 2]) ** 2)
        agreeing[match] = 0
        if miss < (_SLACK * max(scale, 1) + drift * scale * away) ** 2:
            both = mapped = seen = 0.0
            for axis in range(2):
                across, down = a * one[0, axis] + b * one[1, axis], c * one[0, axis] + d * one[1, axis]
                both += across * other[0, axis] + down * other[1, axis]
                mapped += across**2 + down**2
                seen += other[0, axis] ** 2 + other[1, axis] ** 2
            if 2 * both > _TURN * (mapped + seen):
                agreeing[match] = weights[match]
                count += 1
    return count


@kernel
def _fit(ours: Array, theirs: Array, weights: Array, warp: Array) -> None:
    """Set `warp` to the weighted least-squares map."""
    total = x = y = 0.0
    for match in range(len(ours)):
        total += weights[match]
        x += weights[match] * ours[match, 0, 2]
        y += weights[match] * ours[match, 1, 2]
    x, y = x / total, y / total
    for axis in range(2):
        xx, xy, yy = _STIFFNESS, 0.0, _STIFFNESS
        by_x, by_y, mean = _STIFFNESS * warp[axis, 0], _STIFFNESS * warp[axis, 1], 0.0
        for match in range(len(ours)):
            dx, dy, weight = ours[match, 0, 2] - x, ours[match, 1, 2] - y, weights[match]
            target = weight * theirs[match, axis, 2]
            xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
            by_x, by_y, mean = by_x + target * dx, by_y + target * dy, mean + target / total
        warp[axis, 0] = (by_x * yy - by_y * xy) / (xx * yy - xy * xy)
        warp[axis, 1] = (by_y * xx - by_x * xy) / (xx * yy - xy * xy)
        warp[axis, 2] = mean - warp[axis, 0] * x - warp[axis, 1] * y
