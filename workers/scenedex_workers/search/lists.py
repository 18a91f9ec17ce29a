"""An inverted file of search vectors: each lies in the list of its nearest centre, as one bit for each dimension.

The bits are the signs of a vector's offset from its centre, and give an estimate of its cosine to a query, as in
RaBitQ (Gao and Long, 2024). The lists are plain arrays, so processes share them and nothing is loaded.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy import float32, uint64

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel, prefetch
from scenedex_workers.vision.matching import count_ones

CENTRES = 1024  # With more, the pieces of a list in each segment are too short to read quickly.
TRAINED_ON = 64 * CENTRES  # Vectors.
_ROUNDS = 10  # Of k-means.
_STEP = 4096  # Vectors that are compared with the centres at a time.
_PLANES = 3  # Bits for each of a query's values. Their error is a fifteenth of the stored bits'.
_SPACING = 0.586  # Standard deviations between those 8 levels: the best for a normal distribution.
_UNIT = 2**14  # An entry's factor and its term are stored in 16 bits, as multiples of one over this.
_BINS = 4096  # Estimates are counted in these, from -2 to 2.


@dataclass(frozen=True)
class Lists:
    """List `i` is `entries[starts[i]:starts[i + 1]]`.

    An entry is a vector's sign bits, and one more word with its row (32 bits), its factor and its term (16 each).
    """

    centres: Array
    starts: Array
    entries: Array

    @classmethod
    def of(cls, vectors: Array, centres: Array) -> Self:
        nearest = _nearest(vectors, centres)
        order = nearest.argsort(kind="stable")
        steps = np.array_split(order, len(order) // _STEP + 1)
        entries = np.concatenate([_entries(vectors[rows], centres[nearest[rows]], rows) for rows in steps])
        return cls(centres, nearest[order].searchsorted(np.arange(len(centres) + 1)), entries)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def lengths(self) -> Array:
        """Those of the centres."""
        return np.maximum(np.linalg.norm(self.centres, axis=1), 1e-9)

    def count(self, allowed: Array) -> Array:
        """How many rows of each list a mask over the rows allows."""
        return np.diff(np.flatnonzero(self._allowed(allowed)).searchsorted(self.starts))

    def only(self, allowed: Array) -> Self:
        """A copy with just the rows that a mask allows."""
        kept = np.flatnonzero(self._allowed(allowed))
        return replace(self, starts=kept.searchsorted(self.starts), entries=self.entries.take(kept, axis=0))

    def _allowed(self, allowed: Array) -> Array:
        return allowed.take(self.entries.view(np.uint32)[:, -1])


def train_centres(vectors: Array) -> Array:
    """k-means. A centre that no vector is nearest to stays where it is."""
    generator = np.random.default_rng(0)
    sample = vectors[generator.permutation(len(vectors))[:TRAINED_ON]]
    centres = sample[:CENTRES].copy()
    for _ in range(_ROUNDS):
        nearest = _nearest(sample, centres)
        order = nearest.argsort(kind="stable")
        used, starts, counts = np.unique(nearest[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(sample[order], starts) / counts[:, None]
    return centres


@dataclass(frozen=True)
class Probes:
    """The lists that a query reads, and for each its cosine's start and the query's offset from its centre.

    That offset is `steps` times a sum of sign vectors, the `planes`, with the weights 1, 2 and 4.
    """

    lists: Array
    bases: Array
    steps: Array
    planes: Array

    @classmethod
    def of(cls, query: Array, among: Lists, sizes: Array, wanted: float) -> Self:
        """The likeliest lists that together hold `wanted` rows, given how many each has."""
        bases = among.centres @ query
        order = np.argsort(-bases / among.lengths)
        order = order[sizes[order] > 0]
        lists = order[: sizes[order].cumsum().searchsorted(wanted) + 1]
        return cls(lists, bases[lists], *_quantised(query, among.centres, lists))


class Shortlist:
    """The rows with the `count` highest estimates, or a few more, across the lists of many segments."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._tally = np.zeros(_BINS + 2, np.int64)  # Rows in each bin; the lowest bin that counts; the rows from it.

    def scan(self, lists: Lists, probes: Probes, allowed: Array) -> Array:
        """What `chosen` takes, once every segment is scanned. An empty mask allows all rows."""
        # The length of a tuple is known to the compiler, which then unrolls the loop over the words.
        words = (0,) * (lists.entries.shape[1] - 1)
        arguments = probes.lists, probes.bases, probes.steps, probes.planes, allowed, self._tally, self._count
        return _scan(lists.entries, lists.starts, words, lists.centres.shape[1], *arguments)

    def chosen(self, scanned: Array) -> Array:
        return _from_bin(scanned, self._tally[_BINS])


def _nearest(vectors: Array, centres: Array) -> Array:
    halves = np.square(centres).sum(axis=1) / 2
    nearest = np.empty(len(vectors), np.int16)
    for start in range(0, len(vectors), _STEP // 16):
        closeness = vectors[start : start + _STEP // 16] @ centres.T
        closeness -= halves
        nearest[start : start + len(closeness)] = closeness.argmax(axis=1)
    return nearest


def _entries(vectors: Array, centres: Array, rows: Array) -> Array:
    """With `r = x - c`, a cosine is `q.c + c.r + (q - c).r`. The term is `c.r`, and `r` is about factor * signs."""
    offsets = vectors - centres
    factors = np.square(offsets).sum(axis=1) / np.maximum(abs(offsets).sum(axis=1), 1e-9)
    terms = (offsets * centres).sum(axis=1) + 2
    signs = np.packbits(offsets > 0, axis=1, bitorder="little")
    signs = np.pad(signs, [(0, 0), (0, -signs.shape[1] % 8)]).view(uint64)
    factors, terms = (np.rint(each * _UNIT).astype(uint64) for each in (factors, terms))
    return np.column_stack([signs, rows.astype(uint64) << 32 | factors << 16 | terms])


@kernel
def _quantised(query: Array, centres: Array, lists: Array) -> tuple[Array, Array]:
    steps = np.empty(len(lists), float32)
    planes = np.zeros((len(lists), _PLANES, (len(query) + 63) // 64), uint64)
    levels = np.empty(len(query), uint64)
    for probe in range(len(lists)):
        centre, squares = centres[lists[probe]], float32(0)
        for axis in range(len(query)):
            squares += (query[axis] - centre[axis]) ** 2
        spacing = float32(_SPACING * np.sqrt(squares / len(query)) + 1e-9)
        steps[probe] = spacing / 2
        for axis in range(len(query)):
            levels[axis] = np.int32(min(max((query[axis] - centre[axis]) / spacing + float32(4), 0), 7))
        for plane in range(_PLANES):
            for word in range(planes.shape[2]):
                bits, some = uint64(0), levels[64 * word : 64 * word + 64]
                for bit in range(len(some)):
                    bits |= (some[bit] >> uint64(plane) & uint64(1)) << uint64(bit)
                planes[probe, plane, word] = bits
    return steps, planes


@kernel
def _scan(
    entries: Array,
    starts: Array,
    words: tuple[int, ...],
    dimensions: int,
    lists: Array,
    bases: Array,
    steps: Array,
    planes: Array,
    allowed: Array,
    tally: Array,
    count: int,
) -> Array:
    """`row * _BINS + bin` for each row whose estimate was among the best so far. A tally costs less than a heap."""
    flat, width, longest = entries.reshape(-1), len(words) + 1, 0
    for chosen in lists:
        longest = max(longest, starts[chosen + 1] - starts[chosen])
    found, size, bins = np.empty(longest, np.int64), 0, np.empty(longest, float32)
    floor, above, per_unit = tally[_BINS], tally[_BINS + 1], float32(_BINS / 4)
    for probe in range(len(lists)):
        piece = flat[starts[lists[probe]] * width : starts[lists[probe] + 1] * width]
        ahead = starts[lists[min(probe + 1, len(lists) - 1)]] * width
        length, query = len(piece) // width, planes[probe]
        step, base = steps[probe] * per_unit / float32(_UNIT), bases[probe] * per_unit
        for index in range(length):
            at, differing = uint64(index * width), 0
            prefetch(flat, ahead + index * width)
            for word in range(len(words)):
                signs = piece[at + uint64(word)]
                differing += count_ones(signs ^ query[0, word]) + 2 * count_ones(signs ^ query[1, word])
                differing += 4 * count_ones(signs ^ query[2, word])
            rest = piece[at + uint64(len(words))]
            product = (7 * dimensions - 2 * differing) * np.int64(rest >> uint64(16) & uint64(0xFFFF))
            bins[index] = base + step * float32(product) + float32(np.int64(rest & uint64(0xFFFF))) * per_unit / _UNIT
        if size + length > len(found):
            found = np.concatenate((found, found))
        least = float32(floor) if floor else float32(-1e9)
        for index in range(length):
            if bins[index] >= least:
                row, level = np.int64(piece[index * width + len(words)] >> uint64(32)), int(bins[index])
                level = min(max(level, 0), _BINS - 1)
                if level >= floor and (not len(allowed) or allowed[row]):
                    found[size], size = row * _BINS + level, size + 1
                    tally[level] += 1
                    above += 1
                    while above - tally[floor] >= count:
                        above, floor = above - tally[floor], floor + 1
    tally[_BINS], tally[_BINS + 1] = floor, above
    return found[:size]


@kernel
def _from_bin(scanned: Array, floor: int) -> Array:
    return np.sort(scanned[scanned % _BINS >= floor] // _BINS)


@kernel
def cosines_at(vectors: Array, rows: Array, query: Array) -> Array:
    """`vectors[rows] @ query`, with the reads from memory started early so that they overlap."""
    flat, cosines = vectors.reshape(-1), np.empty(len(rows), float32)
    for index in range(-8, len(rows)):
        if index + 8 < len(rows):
            for axis in range(0, len(query), 16):
                prefetch(flat, rows[index + 8] * len(query) + axis)
        if index >= 0:
            vector, total = vectors[rows[index]], float32(0)
            for axis in range(len(query)):
                total += vector[axis] * query[axis]
            cosines[index] = total
    return cosines
