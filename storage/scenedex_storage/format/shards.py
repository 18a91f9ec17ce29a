"""Reading images' blocks from their shards. "Rows" are records with at least a `shard` and a `slot`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from scenedex_storage.format import columns
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Array, Table
from scenedex_storage.format.objects import Objects, Ref

THUMBNAIL = "thumbnail@1"
THUMBNAIL_COLUMN = f"{THUMBNAIL}/jpeg"
KEYPOINTS = "keypoints@1"  # A shard may lack it, since it can be computed from the thumbnail.
HASH = "hash"


@dataclass(frozen=True)
class Slots:
    """Some rows of one shard."""

    shard: int
    slots: list[int]


def shard_key(shard: int) -> str:
    return f"shards/{shard:016x}"


def shard_number(key: str) -> int:
    return int(key.removeprefix("shards/"), 16)


def locate(rows: Array) -> list[Slots]:
    """Where catalog rows are, in their order. Sort rows with `by_shard` to open each shard once."""
    starts = np.flatnonzero(rows["shard"][1:] != rows["shard"][:-1]) + 1
    return [Slots(int(run["shard"][0]), run["slot"].tolist()) for run in np.split(rows, starts) if len(run)]


def by_shard(rows: Array) -> Array:
    """The order that brings the rows of each shard together."""
    return np.lexsort((rows["slot"], rows["shard"]))


def families_of(table: Table) -> tuple[str, ...]:
    return tuple(sorted({name.partition("/")[0] for name in table} - {HASH}))


def of_families(names: Iterable[str], families: Sequence[str] | None) -> list[str]:
    """The `hash` column and those of these families, or of all."""
    return [name for name in names if families is None or name.partition("/")[0] in (HASH, *families)]


def write(objects: Objects, table: Table) -> Ref:
    """Write a shard from `hash` and columns named `family/block`."""
    compress = table.keys() - {THUMBNAIL_COLUMN}
    return objects.write("shards", table, compress=compress, rows=len(table[HASH]), families=families_of(table))


def stream(objects: Objects, where: Sequence[Slots], families: Sequence[str] | None) -> Iterator[Table]:
    """The columns of these families, one shard at a time."""
    for run in where:
        shard = objects.open(shard_key(run.shard))
        yield columns.take(shard.table(of_families(shard.names, families)), np.array(run.slots))


def read(objects: Objects, rows: Array, families: Sequence[str] | None) -> Table:
    """The same as one table, for catalog rows in any order. There must be at least one."""
    order = by_shard(rows)
    table = columns.concatenate(list(stream(objects, locate(rows[order]), families)))
    return columns.take(table, order.argsort())


def thumbnail(objects: Objects, shard: int, slot: int) -> bytes:
    return _kept_open(objects, shard).row_bytes(THUMBNAIL_COLUMN, slot)


@lru_cache(maxsize=4096)
def _kept_open(objects: Objects, shard: int) -> Bundle:
    return objects.open(shard_key(shard))
