"""A log entry: the one way in which a collection changes."""

import enum
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from scenedex_storage import bundle
from scenedex_storage.columns import Array, Ragged


class State(enum.IntEnum):
    IMAGE = 1
    UNDECODABLE = 2  # Not tried again until the file changes.
    RETRY = 3  # Failed for a reason that may pass.
    REMOVED = 4  # Kept so that a slow ingest cannot bring the image back.


ROW = np.dtype(
    [
        ("id", "<u8"),  # Hash of the path.
        ("hash", "<u8"),  # With `hash2`, the 128-bit hash of the content.
        ("hash2", "<u8"),
        ("size", "<i8"),
        ("stamp", "<i8"),  # Changes when the source does: a modification time, or a hash of an ETag.
        ("listed", "<i8"),  # When the source was seen with that stamp, in nanoseconds.
        ("version", "<i8"),  # The entry that last changed the content or the state.
        ("shard", "<u8"),
        ("slot", "<u4"),
        ("width", "<u4"),
        ("height", "<u4"),
        ("label", "<u4"),  # An index into the texts, as is `cause`. Text 0 is empty.
        ("cause", "<u4"),
        ("state", "u1"),
        ("pinned", "?"),  # A person set the label.
        ("reserved", "<u2"),
    ]
)


def image_ids(paths: Sequence[str]) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(os.fsencode(path)) for path in paths], np.uint64)


def content_hash(data: bytes) -> tuple[int, int]:
    return divmod(xxhash.xxh3_128_intdigest(data), 1 << 64)


def shard_key(shard: int) -> str:
    return f"shards/{shard:016x}"


def shard_number(key: str) -> int:
    return int(key.removeprefix("shards/"), 16)


@dataclass(frozen=True)
class Ref:
    """An object that was written. A shard also names its block families."""

    key: str
    size: int
    checksum: int
    rows: int = 0
    families: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    """The published projection, and the classifier trained on it."""

    projection: str
    based_on: int  # The entry that the fit started from. A slower fit never replaces a later one.
    images: int
    recipe: dict[str, Any]
    classifier: str | None = None
    labels_digest: int = 0
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """An ingest, as far as it has come."""

    id: str
    started: float
    updated: float
    done: int
    finished: bool


@dataclass(frozen=True)
class Change:
    """What an entry changes besides rows. A new projection starts with no segments."""

    objects: tuple[Ref, ...] = ()
    recipe: dict[str, Any] | None = None
    model: Model | None = None
    segments: tuple[str, ...] = ()
    dropped_segments: tuple[str, ...] = ()
    doomed: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()


@dataclass(frozen=True)
class _Meta:
    transaction: str
    texts: list[str]
    change: Change


@dataclass(frozen=True)
class Entry:
    """Rows replace those with the same id. `paths` goes with `rows`, and is needed for new ids only."""

    change: Change = Change()
    rows: Array = field(default_factory=lambda: np.empty(0, ROW))
    paths: Ragged = field(default_factory=lambda: Ragged.of_bytes([]))
    texts: list[str] = field(default_factory=lambda: [""])
    transaction: str = ""

    def pack(self) -> bytes:
        table = {"rows": self.rows.view(np.uint8), "paths": self.paths}
        return bundle.pack(table, _Meta(self.transaction, self.texts, self.change), compress=table)

    @classmethod
    def unpack(cls, key: str, data: bytes) -> "Entry":
        packed = bundle.Bundle.of(key, data)
        meta = packed.meta(_Meta)
        return cls(meta.change, packed.column("rows").view(ROW), packed.column("paths"), meta.texts, meta.transaction)
