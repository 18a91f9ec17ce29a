"""Finding the images that a file or a mapping of paths and labels names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import IO, Any

import numpy as np

from scenedex.escaping import unicode_only
from scenedex.ingest.label_columns import Columns, clean_label
from scenedex.ingest.label_tables import LabelRow, decoded, label_rows, read_text
from scenedex.ingest.sources.listing import Location, own_path
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.columns import Array

type Labels = Location | IO[bytes] | IO[str] | Mapping[Any, str | int | None]


@dataclass(frozen=True)
class Matched:
    positions: Array
    labels: list[str]
    unmatched: list[str]


class LabelFile:
    """A file by its path, an open one, or a mapping, which may be a pandas series."""

    def __init__(self, labels: Any, columns: Columns) -> None:
        self._folder, self._unit = os.getcwd(), "line"
        if isinstance(labels, str | os.PathLike):
            self._name, text = os.fspath(labels), read_text(labels)
            self._folder = os.path.dirname(own_path(labels))
            self.rows = label_rows(text, self._name, columns)
        elif hasattr(labels, "columns"):
            raise UsageError('give a table\'s labels as a mapping, such as table.set_index("path")["label"]')
        elif hasattr(labels, "items"):
            self._name, self._unit, self.rows = "the mapping of labels", "item", list(_items(labels))
            if not self.rows:
                raise UsageError("the mapping holds no label")
        elif hasattr(labels, "read"):
            self._name, data = str(getattr(labels, "name", "the open file")), labels.read()
            self.rows = label_rows(data if isinstance(data, str) else decoded(data, self._name), self._name, columns)
        else:
            raise UsageError(f"labels come from a file or a mapping, and not from {type(labels).__name__}")

    def match(self, catalog: Catalog, among: Array, roots: Sequence[str] = ()) -> Matched:
        """Find each row's image: by id, by a path from the file's folder or a root, or by the end of its path."""
        by_name: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for position, path in zip(among.tolist(), map(_normal, catalog.paths(among)), strict=True):
            by_name[path.rpartition("/")[2]].append((position, path))
            by_name[os.path.splitext(path.rpartition("/")[2])[0]].append((position, os.path.splitext(path)[0]))
            by_name[catalog.id(position)].append((position, catalog.id(position)))
        tails = _Tails(by_name)
        chosen: dict[int, LabelRow] = {}
        unmatched = []
        for row in self.rows:
            found = tails.find(_normal(row.image), [self._folder, *roots])
            if len(found) > 1:
                one, other = (catalog.path(position) for position in found[:2])
                raise self._error(row.line, f"{row.image} could be {one} or {other}; give more of its path")
            if not found:
                unmatched.append(f"{self._unit} {row.line}: {row.image}")
            elif (earlier := chosen.setdefault(found[0], row)).label != row.label:
                raise self._error(
                    row.line,
                    f"{row.image} is {row.label!r} here and {earlier.label!r} on {self._unit} {earlier.line}",
                )
        if not chosen:
            raise ScenedexError(
                f"no row of {self._name} names an image of the collection; the first is {self.rows[0].image}"
            )
        return Matched(np.array(list(chosen)), [row.label for row in chosen.values()], unmatched)

    def _error(self, line: int, cause: str) -> ScenedexError:
        return ScenedexError(f"{self._name}, {self._unit} {line}: {cause}")


class _Tails:
    """Paths by their last parts. Those that share a file name are indexed when a row first asks for it."""

    def __init__(self, by_name: dict[str, list[tuple[int, str]]]) -> None:
        self._by_name = by_name
        self._tails: dict[str, set[int]] = defaultdict(set)

    def find(self, image: str, bases: list[str]) -> list[int]:
        for position, path in self._by_name.pop(image.rpartition("/")[2], ()):
            parts = path.split("/")
            for start in range(len(parts)):
                self._tails["/".join(parts[start:])].add(position)
        found = self._tails.get(image, set())
        if len(found) != 1:
            whole = (_normal(os.path.realpath(os.path.join(base, image))) for base in bases)
            found = {position for path in whole for position in self._tails.get(path, ())} or found
        return sorted(found)


def _items(labels: Any) -> Iterator[LabelRow]:
    for number, (image, label) in enumerate(labels.items(), 1):
        if not isinstance(image, str | os.PathLike):
            raise UsageError(f"a mapping of labels has paths or ids as its keys, and no {type(image).__name__}")
        if isinstance(label, str | Integral):
            if text := clean_label(str(label)):
                yield LabelRow(number, os.fspath(image), text)
        elif not (label is None or (isinstance(label, float) and np.isnan(label))):
            raise UsageError(f"the label of {image} takes text or a whole number, and not {type(label).__name__}")


def _normal(path: str) -> str:
    """An export writes a byte that is not UTF-8 as an escape, so paths are compared in that form."""
    return unicodedata.normalize("NFC", unicode_only(path).replace("\\", "/")).removeprefix("./")
