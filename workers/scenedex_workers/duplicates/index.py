"""The corner index: parts that each hold the described corners of some contents. It depends on no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from scenedex_storage.catalog.contents import Contents
from scenedex_storage.format import columns, shards
from scenedex_storage.format.columns import Table
from scenedex_storage.format.objects import Objects
from scenedex_workers.arrays import Array
from scenedex_workers.extract.families import by_block
from scenedex_workers.media.thumbnails import gray_of
from scenedex_workers.vision.keypoints import Keypoints, keypoints
from scenedex_workers.vision.voting import Postings, candidates

_ALL_FLIPS = 32  # Bits of the key that are each tried flipped: more than any key has.
_FEW_FLIPS = 6  # At half the cost. With a query's many corners it misses nothing, and with stored ones small parts.
_MANY = 30_000  # Contents in the index, past which only those few are tried.
_LEAST_SCORE = 1.5  # About three weak matches. On the tuning edits, 99% of true pairs score more.


@dataclass(frozen=True)
class Candidate:
    hash: int
    score: float
    warp: Array


@dataclass(frozen=True, eq=False)
class Part:
    """`hashes` has the content of each of the postings' rows, in rising order."""

    hashes: Array
    postings: Postings
    contents: Contents

    @classmethod
    def of(cls, table: Table) -> Part:
        return cls(table["hash"], Postings(*(table[field.name] for field in fields(Postings))), Contents(table["hash"]))


def load(objects: Objects, keys: Sequence[str]) -> list[Part]:
    return objects.cache.get(keys, lambda packed: Part.of(packed.table()))


def stored_keypoints(objects: Objects, where: Sequence[shards.Slots]) -> Iterator[tuple[int, Keypoints]]:
    """Each row's content hash and corners. Where a shard has none, they are computed from its thumbnails."""
    for run in where:
        table = by_block(next(shards.stream(objects, [run], [shards.KEYPOINTS])))
        for row, content in enumerate(table["hash"].tolist()):
            if "codes" in table:
                yield content, Keypoints(*(table[field.name].row(row) for field in fields(Keypoints)))
            else:
                yield content, keypoints(gray_of(shards.thumbnail(objects, run.shard, run.slots[row])))


def indexed(found: Sequence[tuple[int, Keypoints]]) -> Table:
    """A part for some contents."""
    hashes, corners = zip(*found, strict=True)
    table = {
        "hash": np.array(hashes, np.uint64),
        "codes": np.concatenate([each.codes for each in corners]),
        "rows": np.repeat(np.arange(len(corners), dtype=np.uint32), [len(each.codes) for each in corners]),
        "places": np.concatenate([each.places for each in corners]),
        "shapes": np.array([each.shape for each in corners]),
    }
    return merged([table])


def merged(tables: list[Table], keep: Array | None = None) -> Table:
    """One part with each content once, or only those in `keep`. The tables are used up, to save memory."""
    firsts = np.cumsum([0, *(len(table["hash"]) for table in tables)])
    hashes, first = np.unique(np.concatenate([table["hash"] for table in tables]), return_index=True)
    if keep is not None:
        hashes, first = hashes[kept := np.isin(hashes, keep)], first[kept]
    numbers = np.full(firsts[-1], -1, np.int32)
    numbers[first] = np.arange(len(first))
    shapes = np.concatenate([table["shapes"] for table in tables])[first]
    for number, table in enumerate(tables):
        rows = numbers[firsts[number] :][table["rows"]]
        live = {"codes": table["codes"], "rows": rows, "places": table["places"]}
        tables[number] = live if (rows >= 0).all() else columns.take(live, np.flatnonzero(rows >= 0))
    joined = columns.concatenate(tables)
    tables.clear()
    return {"hash": hashes} | vars(Postings.of(**joined, shapes=shapes))


def look_up(query: Keypoints, parts: Sequence[Part], allowed: Sequence[Array], count: int) -> list[Candidate]:
    """The best `count` contents, best first, among the rows that each part's mask allows."""
    found: dict[int, Candidate] = {}
    flips = _FEW_FLIPS if sum(map(len, allowed)) > _MANY else _ALL_FLIPS
    for part, mask in zip(parts, allowed, strict=True):
        best = candidates(query, part.postings, mask, count, flips)
        for content, score, warp in zip(part.hashes[best.rows].tolist(), best.scores.tolist(), best.warps, strict=True):
            if score >= _LEAST_SCORE:
                found.setdefault(content, Candidate(content, score, warp))
    return sorted(found.values(), key=lambda each: -each.score)[:count]


def rough_warp(first: Array, second: Array) -> Array | None:
    """The warp between two grey images that their corners agree on, if they do."""
    part = Part.of(indexed([(0, keypoints(second))]))
    return next((each.warp for each in look_up(keypoints(first), [part], [np.ones(1, bool)], 1)), None)
