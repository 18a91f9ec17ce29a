"""Writing a collection out for other programs."""

import csv
import os
import secrets
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from scenedex.escaping import guarded, unicode_only
from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.listing import Location
from scenedex.model.fit import WAITING
from scenedex.progress import Watcher
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.columns import Array
from scenedex_workers.search.methods import METHODS
from scenedex_workers.search.passing import Passing

_TABLE = (".csv", ".parquet")
SUFFIXES = {
    "catalog": _TABLE,
    "predictions": _TABLE,
    "suspects": _TABLE,
    "duplicates": _TABLE,
    "findings": _TABLE,
    "vectors": (".npy",),
    "corners": (".sqlite", ".sqlite3", ".db"),
}
COLUMNS = {
    "catalog": {
        "id": "string",
        "path": "string",
        "label": "string",
        "width": "int64",
        "height": "int64",
        "size": "int64",
        "hash": "string",
        "decision": "string",
        "different": "string",
        "issues": "string",
        "outlier_score": "float64",
        "split": "string",
    },
    "findings": {
        "id": "string",
        "path": "string",
        "label": "string",
        "issue": "string",
        "score": "float64",
        "reason": "string",
        "other": "string",
    },
    "predictions": {
        "id": "string",
        "path": "string",
        "label": "string",
        "confidence": "float64",
        "unknown": "bool",
        "stale": "bool",
    },
    "suspects": {
        "id": "string",
        "path": "string",
        "label": "string",
        "belief": "float64",
        "suggested": "string",
        "confidence": "float64",
        "reason": "string",
    },
    "duplicates": {
        "group": "int64",
        "kind": "string",
        "keep": "bool",
        "id": "string",
        "path": "string",
        "member_kind": "string",
        "reason": "string",
        "label": "string",
        "conflict": "bool",
        "decision": "string",
        "different": "string",
        "same_file_as": "string",
        "width": "int64",
        "height": "int64",
        "size": "int64",
        "reclaimable": "int64",
        "query": "string",
    },
}
_MATCHED_IMAGES = 20_000
_STEP = 65_536
_SCHEMA = """
CREATE TABLE image (id_image INTEGER PRIMARY KEY, id TEXT NOT NULL, path TEXT NOT NULL, label TEXT);
CREATE TABLE corner (
    id_corner INTEGER PRIMARY KEY, id_image INTEGER NOT NULL REFERENCES image, coord_x INTEGER, coord_y INTEGER
);
CREATE TABLE match_image (
    id_match_image INTEGER PRIMARY KEY,
    id_image_in INTEGER NOT NULL REFERENCES image,
    id_similar_image INTEGER NOT NULL REFERENCES image,
    number_corner_points INTEGER
);
"""


def check(what: str, file: Location) -> None:
    if what not in SUFFIXES:
        raise UsageError(f"cannot export {what!r}; choose folders, {', '.join(SUFFIXES)}")
    if (".csv" if file == "-" else Path(file).suffix.lower()) not in SUFFIXES[what]:
        raise UsageError(f"export {what} to a file that ends in {' or '.join(SUFFIXES[what])}")


@contextmanager
def replacing(file: Location) -> Iterator[Path]:
    """A temporary path that takes the file's place when the block succeeds."""
    target = Path(file)
    temporary = target.with_name(f".{secrets.token_hex(4)}{target.suffix}")
    try:
        temporary.touch()
        yield temporary
        temporary.replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        raise ScenedexError(f"cannot write {os.fspath(file)}: {cause_of(error)}") from None
    finally:
        temporary.unlink(missing_ok=True)


def catalog_rows(catalog: Catalog, positions: Array) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(positions), _STEP):
        some = positions[start : start + _STEP]
        fields = catalog.records(some, "id", "width", "height", "size", "hash", "hash2").tolist()
        labels = catalog.labels_at(some).tolist()
        for path, label, (image, *sizes, high, low) in zip(catalog.paths(some), labels, fields, strict=True):
            yield f"{image:016x}", path, catalog.texts[label] or None, *sizes, f"{high:016x}{low:016x}"


def write_table(file: Location, what: str, rows: Iterable[tuple[Any, ...]]) -> int:
    """`-` is CSV on standard output."""
    if file == "-":
        return _write_csv(sys.stdout, COLUMNS[what], iter(rows))
    with replacing(file) as temporary:
        if temporary.suffix.lower() == ".parquet":
            return _write_parquet(temporary, COLUMNS[what], iter(rows))
        with temporary.open("w", newline="", encoding="utf-8") as output:
            return _write_csv(output, COLUMNS[what], iter(rows))


def write_vectors(file: Location, log: Log, filter: Filter) -> int:
    """The search vectors, and beside them `NAME.ids.txt` with each row's id."""
    from scenedex_workers.search.searcher import Searcher

    catalog = log.catalog
    positions = filter.positions(catalog)
    index, rows = Searcher(log.objects, catalog).index, catalog.records(positions, "id", "hash")
    if lost := sum(
        index.example(content) is None
        for content in catalog.attribute("hash", np.intersect1d(positions, catalog.waiting())).tolist()
    ):
        raise ScenedexError(f"{lost:,} images have no vector; {WAITING}")
    with (
        replacing(file) as temporary,
        temporary.open("wb") as output,
        replacing(Path(file).with_suffix(".ids.txt")) as ids,
    ):
        shape = len(rows), index.vectors(rows["hash"][:0]).shape[1]
        np.lib.format.write_array_header_1_0(output, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for start in range(0, len(rows), _STEP):
            output.write(index.vectors(rows["hash"][start : start + _STEP]).tobytes())
        ids.write_text("".join(f"{image:016x}\n" for image in rows["id"].tolist()))
    return len(rows)


def write_corners(file: Location, log: Log, filter: Filter, watcher: Watcher, matches: int) -> int:
    """The second paper's tables. `match_image` has each image's best `matches` by the paper's pair count."""
    from scenedex_workers.search.searcher import Searcher

    catalog = log.catalog
    index = Searcher(log.objects, catalog).index
    passing = Passing(filter.mask(catalog)) if filter else None
    positions = filter.positions(catalog).tolist()
    if matches and len(positions) > _MATCHED_IMAGES:
        raise UsageError(
            f"match_image compares every pair, and is limited to {_MATCHED_IMAGES:,} images; pass --matches 0"
        )
    with replacing(file) as temporary, closing(sqlite3.connect(temporary)) as database, database:
        database.executescript(_SCHEMA)
        for done, at in enumerate(positions):
            watcher.progress("Exporting", done, len(positions))
            label = catalog.label(at)
            row = at + 1, catalog.id(at), unicode_only(catalog.path(at)), label and unicode_only(label)
            database.execute("INSERT INTO image VALUES (?, ?, ?, ?)", row)
            if example := index.example(int(catalog.attribute("hash", at))):
                database.executemany(
                    "INSERT INTO corner VALUES (NULL, ?, ?, ?)",
                    ((at + 1, *point) for point in example.points.tolist()),
                )
                ranked = (
                    zip(*index.rank(example, METHODS["corner-pairs"], matches, passing), strict=True) if matches else ()
                )
                similar = ((at + 1, int(other) + 1, int(pairs)) for other, pairs in ranked if pairs)
                database.executemany("INSERT INTO match_image VALUES (NULL, ?, ?, ?)", similar)
        database.execute("CREATE INDEX corner_of_image ON corner (id_image)")
    return len(positions)


def _write_csv(output: TextIO, columns: dict[str, str], rows: Iterator[tuple[Any, ...]]) -> int:
    writer, count = csv.writer(output), 0
    writer.writerow(columns)
    for row in rows:
        writer.writerow([guarded(unicode_only(cell)) if isinstance(cell, str) else cell for cell in row])
        count += 1
    return count


def _write_parquet(file: Path, columns: dict[str, str], rows: Iterator[tuple[Any, ...]]) -> int:
    import pyarrow
    import pyarrow.parquet

    schema, count = pyarrow.schema(columns), 0
    with file.open("wb") as output, pyarrow.parquet.ParquetWriter(output, schema) as writer:
        for some in batched(rows, _STEP, strict=False):
            cells = [
                [unicode_only(cell) if isinstance(cell, str) else cell for cell in column]
                for column in zip(*some, strict=True)
            ]
            writer.write_table(pyarrow.table(cells, schema=schema))
            count += len(some)
    return count
