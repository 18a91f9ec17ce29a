"""An inverted file of search vectors: each lies in the list of its nearest centre, as one bit for each dimension.

The bits are the signs of a vector's offset from its centre, and give an estimate of its cosine to a query, as in
RaBitQ (Gao and Long, 2024). The lists are plain arrays, so processes share them and nothing is loaded.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem
from numpy import float32, int32, uint64

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel, prefetch
from scenedex_workers.vision.matching import count_ones

CENTRES = 1024  # With more, the pieces of a list in each segment are too short to read quickly.
TRAINED_ON = 64 * CENTRES  # Vectors.
_ROUNDS = 10  # Of k-means.
_STEP = 4096  # Vectors that are compared with the centres at a time.
_SPACING = 0.651  # Standard deviations between a query's 7 levels: the best for a normal distribution.
# These two were chosen on the tuning queries of the `ten_million` benchmark.
_SHARPNESS = 25  # A row is e times as likely to be a match for each 1 / 25 of its centre's cosine to the query.
_LEAST_CHANCE = 0.05  # That of a row that is read, where 1 would put all matches in the share that is aimed at.
_UNIT = 2**14  # An entry's factor and its term are stored in 16 bits, as multiples of one over this.
_GROUP = 56  # Entries that are estimated at a time, while as many of the next list are fetched.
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
    def lengths(self) -> Array:
        """Those of the centres."""
        return np.maximum(np.linalg.norm(self.centres, axis=1), float32(1e-3))

    def in_order(self, rows: Array) -> Array:
        """A mask over the rows as one over the entries."""
        return rows.take(self.entries.view(np.uint32)[:, -1])

    def count(self, allowed: Array) -> Array:
        """How many entries of each list a mask allows."""
        return np.diff(np.flatnonzero(allowed).searchsorted(self.starts))

    def only(self, allowed: Array) -> Self:
        """A copy with just the entries that a mask allows."""
        kept = np.flatnonzero(allowed)
        return replace(self, starts=kept.searchsorted(self.starts), entries=self.entries.take(kept, axis=0))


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
    """The `lists` that a query reads, which have this many `rows`.

    Its cosine to a row is `q.c + a * c.r + (q - a * c).r`, where `a` makes `q - a * c` shortest, and with it the error.
    That vector is rounded to a step times -3 to 3. For each list, `planes` has its signs and the two bits of its
    magnitudes, and `numbers` has `q.c`, `a`, the step and the sum of the magnitudes.
    """

    lists: Array
    rows: int
    numbers: Array
    planes: Array

    @classmethod
    def of(cls, query: Array, among: Lists, sizes: Array, share: float) -> Self:
        """The likeliest lists, given how many rows each has. They hold about `share` of the rows.

        A query that is near a few centres reads down to half of that, and one that is near many up to twice.
        """
        bases = among.centres @ query
        order = np.flatnonzero(sizes)
        closeness = bases[order] / among.lengths[order]
        order, closeness = order[rank := np.argsort(-closeness)], closeness[rank]
        reached, wanted = sizes[order].cumsum(), share * sizes.sum()
        if share < 0.5 and len(order):
            chances = np.exp(_SHARPNESS * (closeness - closeness[0]))  # Of each of a list's rows being a match.
            likely = np.count_nonzero(chances * wanted >= _LEAST_CHANCE * (chances @ sizes[order]))
            wanted = np.clip(reached[max(likely - 1, 0)], wanted / 2, wanted * 2)
        lists = order[: reached.searchsorted(wanted) + 1]
        return cls(lists, int(sizes[lists].sum()), *_rounded(query, among, lists))


class Shortlist:
    """The rows with the `count` highest estimates, or a few more, of at most `rows` in the lists of many segments."""

    def __init__(self, count: int, rows: int) -> None:
        self._count, self._found = count, np.empty(rows, np.int64)
        # The rows in each bin. Then the lowest bin that counts, the rows from it up, and the rows found.
        self._tally = np.zeros(_BINS + 3, np.int64)

    def scan(self, segment: int, lists: Lists, probes: Probes, allowed: Array) -> None:
        """`allowed` masks the entries, unless it is empty."""
        # The length of a tuple is known to the compiler, which then unrolls the loop over the words.
        words, state = (0,) * (lists.entries.shape[1] - 1), (self._found, self._tally, self._count, segment)
        _scan(lists.entries, lists.starts, allowed, words, probes.lists, probes.numbers, probes.planes, *state)

    def chosen(self) -> tuple[Array, Array]:
        """Their segments, in the order of the scans, and their rows."""
        found = self._found[: self._tally[_BINS + 2]]
        found = found.compress(found & _BINS - 1 >= self._tally[_BINS]) // _BINS
        return found >> 32, found & 0xFFFFFFFF


def _nearest(vectors: Array, centres: Array) -> Array:
    halves = np.square(centres).sum(axis=1) / 2
    nearest = np.empty(len(vectors), np.int16)
    for start in range(0, len(vectors), _STEP // 16):
        closeness = vectors[start : start + _STEP // 16] @ centres.T
        closeness -= halves
        nearest[start : start + len(closeness)] = closeness.argmax(axis=1)
    return nearest


def _entries(vectors: Array, centres: Array, rows: Array) -> Array:
    """With `r = x - c`, the term is `c.r`, and `r` is about factor * signs."""
    offsets = vectors - centres
    factors = np.square(offsets).sum(axis=1) / np.maximum(abs(offsets).sum(axis=1), 1e-9)
    terms = (offsets * centres).sum(axis=1) + 2
    factors, terms = (np.rint(each * _UNIT).astype(uint64) for each in (factors, terms))
    return np.column_stack([_packed(offsets > 0), rows.astype(uint64) << 32 | factors << 16 | terms])


def _rounded(query: Array, among: Lists, lists: Array) -> tuple[Array, Array]:
    centres = among.centres[lists]
    bases = centres @ query
    alongs = bases / among.lengths[lists] ** 2
    across = query - alongs[:, None] * centres
    steps = _SPACING * np.sqrt(np.einsum("ij,ij->i", across, across) / len(query)) + float32(1e-9)
    magnitudes = np.minimum(abs(across) / steps[:, None] + float32(0.5), 3).astype(np.uint8)
    planes = _packed(np.stack([(across > 0).view(np.uint8), magnitudes & 1, magnitudes >> 1], axis=1))
    return np.column_stack([bases, alongs, steps, magnitudes.sum(axis=1)]), planes.view(np.int64)


def _packed(bits: Array) -> Array:
    """The last axis as 64-bit words."""
    packed = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-bits.shape[-1] // 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view(uint64)


@kernel
def _scan(
    entries: Array,
    starts: Array,
    allowed: Array,
    words: tuple[int, ...],
    lists: Array,
    numbers: Array,
    planes: Array,
    found: Array,
    tally: Array,
    count: int,
    segment: int,
) -> None:
    """Add the segment, row and bin of each estimate that is among the best so far. A tally costs less than a heap."""
    flat, width, per_unit = entries.reshape(-1), len(words) + 1, _BINS / 4
    floor, above, size = tally[_BINS], tally[_BINS + 1], tally[_BINS + 2]
    for probe in range(len(lists)):
        start, end = starts[lists[probe]], starts[lists[probe] + 1]
        following = lists[min(probe + 1, len(lists) - 1)]
        fetched, last = starts[following] * width, starts[following + 1] * width
        base = float32((numbers[probe, 0] - 2 * numbers[probe, 1] + 2) * per_unit)
        along, step = float32(numbers[probe, 1] * per_unit / _UNIT), float32(numbers[probe, 2] * per_unit / _UNIT)
        signs = ones = twos = words  # As tuples, they stay in registers.
        for word in range(len(words)):
            signs = tuple_setitem(signs, word, planes[probe, 0, word])
            ones = tuple_setitem(ones, word, planes[probe, 1, word])
            twos = tuple_setitem(twos, word, planes[probe, 2, word])
        query = signs, ones, twos, int32(numbers[probe, 3]), base, along, step
        least = float32(floor if floor else -1e9)
        for first in range(start, end, _GROUP):
            for line in range(fetched, min(fetched + _GROUP * width, last), 8):
                prefetch(flat, line)
            fetched, passing = fetched + _GROUP * width, 0
            for index in range(min(end - first, _GROUP)):  # With no branch and no store, it becomes vector code.
                passing |= (1 if _estimate(flat, (first + index) * width, query) >= least else 0) << index
            while passing:
                entry, passing = first + count_ones(uint64((passing & -passing) - 1)), passing & passing - 1
                if not len(allowed) or allowed[entry]:
                    row = np.int64(flat[uint64(entry * width + len(words))] >> uint64(32))
                    level = min(max(int(_estimate(flat, entry * width, query)), floor), _BINS - 1)
                    found[size], size = ((segment << 32) + row) * _BINS + level, size + 1
                    tally[level] += 1
                    above += 1
        while above - tally[floor] >= count:
            above, floor = above - tally[floor], floor + 1
    tally[_BINS], tally[_BINS + 1], tally[_BINS + 2] = floor, above, size


@kernel
def _estimate(entries: Array, at: int, query: tuple[Any, ...]) -> float32:
    """The bin of one entry's cosine, with a fraction."""
    signs, ones, twos, total, base, along, step = query
    against = 0
    for word in range(len(signs)):
        differing = entries[uint64(at + word)] ^ uint64(signs[word])
        against += count_ones(differing & uint64(ones[word])) + 2 * count_ones(differing & uint64(twos[word]))
    rest = entries[uint64(at + len(signs))]
    factor, term = int32(rest >> uint64(16) & uint64(0xFFFF)), int32(rest & uint64(0xFFFF))
    return float32(base + step * float32(factor) * float32(int32(total - 2 * int32(against))) + along * float32(term))


@kernel
def cosines_at(vectors: Array, rows: Array, query: Array, cosines: Array) -> None:
    """Set `cosines` to `vectors[rows] @ query`, with the reads from memory started early so that they overlap."""
    flat = vectors.reshape(-1)
    for index in range(-8, len(rows)):
        if index + 8 < len(rows):
            for axis in range(0, len(query), 16):
                prefetch(flat, rows[index + 8] * len(query) + axis)
        if index >= 0:
            vector, total = vectors[rows[index]], float32(0)
            for axis in range(len(query)):
                total += vector[axis] * query[axis]
            cosines[index] = total
