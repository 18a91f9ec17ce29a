"""A log entry: the one way in which a collection changes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from scenedex_storage.catalog.texts import TEXT, Texts
from scenedex_storage.format import bundle
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Array, Ragged, Table
from scenedex_storage.format.objects import Ref

_TABLES = ("files", "contents", "files_before", "contents_before", "findings")


def image_ids(paths: Iterable[str]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(os.fsencode, paths)), np.uint64)


def content_hash(data: bytes) -> tuple[int, int]:
    return divmod(xxhash.xxh3_128_intdigest(data), 1 << 64)


def columns_of(rows: Array, paths: Sequence[str]) -> Table:
    """Rows of the type `ROW`, and their paths, as an entry's `files`."""
    table: Table = {name: rows[name] for name in rows.dtype.names or ()}
    return table | {"path": Ragged.of_bytes([os.fsencode(path) for path in paths])}


@dataclass(frozen=True)
class ModelRecord:
    """The published projection, which the segments were made with."""

    projection: str
    based_on: int  # The entry that the fit started from. A slower fit never replaces a later one.
    images: int
    recipe: dict[str, Any]
    dimensions: int
    contents: int = 0  # How many distinct contents it was fitted on, and the lowest of their hashes.
    sample: tuple[int, ...] = ()


@dataclass(frozen=True)
class ClassifierRecord:
    """The published classifier, with the projection that it was trained on. Too few labels give it no `key`."""

    key: str | None
    projection: str
    based_on: int
    recipe: dict[str, Any]
    labels_digest: int
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """An ingest, as far as it has come. `began` is the entry that it started from, until its moves are settled."""

    id: str
    started: float
    updated: float
    done: int
    finished: bool
    began: int | None = None
    stopped: bool = False


@dataclass(frozen=True)
class Edit:
    """Something that a person did, and can undo. `id` is its entry, and `earlier` that of the edit before it."""

    id: int
    earlier: int
    time: float
    kind: str
    images: int
    summary: str


@dataclass(frozen=True)
class Change:
    """What an entry changes besides rows. A new projection starts with no segments.

    An entry with a `start` holds the whole state, and no entry before that number is needed.
    """

    objects: tuple[Ref, ...] = ()
    recipe: dict[str, Any] | None = None
    model: ModelRecord | None = None
    classifier: ClassifierRecord | None = None
    segments: tuple[str, ...] = ()
    dropped_segments: tuple[str, ...] = ()
    doomed: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()
    start: int = 0
    edit: Edit | None = None
    newest_edit: int | None = None


@dataclass(frozen=True)
class _Meta:
    previous: int
    transaction: str
    texts: list[str]
    change: Change


@dataclass(frozen=True)
class Entry:
    """`files` sets attributes by `id`, and needs `path` for new ids. `contents` sets attributes by `hash`.

    An edit also keeps the values from before it. `findings`, if it has columns, replaces all earlier ones.
    `previous` is the digest of the entry before, and 0 where that is not known.
    """

    change: Change = field(default_factory=Change)
    files: Table = field(default_factory=dict)
    contents: Table = field(default_factory=dict)
    files_before: Table = field(default_factory=dict)
    contents_before: Table = field(default_factory=dict)
    findings: Table = field(default_factory=dict)
    previous: int = 0
    transaction: str = ""
    format: int = 2

    def pack(self, texts: Texts) -> bytes:
        table, meta = self.stored(texts)
        return bundle.pack(table, meta, compress=table)

    def stored(self, texts: Texts) -> tuple[Table, object]:
        """The columns and the record of its bundle."""
        table = {f"{part}/{name}": column for part in _TABLES for name, column in getattr(self, part).items()}
        of_texts = _text_columns(table)
        used = np.unique(np.concatenate([[0], *(np.unique(table[name]) for name in of_texts)]))
        table |= {name: used.searchsorted(table[name]).astype(TEXT) for name in of_texts}
        return table, _Meta(self.previous, self.transaction, [texts[number] for number in used], self.change)

    @classmethod
    def unpack(cls, packed: Bundle, texts: Texts, parts: Sequence[str] = _TABLES) -> Entry:
        """The entry, with only those of its tables that `parts` names."""
        meta = packed.meta(_Meta)
        table = packed.table(name for name in packed.names if name.partition("/")[0] in parts)
        numbers = texts.numbers(meta.texts)
        table |= {name: numbers[table[name]] for name in _text_columns(table)}
        tables: dict[str, Any] = {
            part: {name.partition("/")[2]: column for name, column in table.items() if name.startswith(f"{part}/")}
            for part in _TABLES
        }
        return cls(meta.change, **tables, previous=meta.previous, transaction=meta.transaction)


def _text_columns(table: Table) -> list[str]:
    return [name for name, column in table.items() if not isinstance(column, Ragged) and column.dtype == TEXT]
