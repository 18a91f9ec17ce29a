"""Reading a CSV or TSV file of paths and labels, as spreadsheets and people save it."""

import csv
import io
import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.listing import Location
from scenedex.output.escaping import unguarded
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.columns import Array
from scenedex_storage.stores.addresses import check_location
from scenedex_workers import limits

# Column headings, without case, spaces or punctuation, the most telling first.
_PATHS = (
    "path",
    "filepath",
    "imagepath",
    "file",
    "filename",
    "image",
    "imagename",
    "imagefile",
    "img",
    "photo",
    "imageid",
    "name",
    "id",
)
_LABELS = ("label", "labels", "class", "classname", "category", "scene", "tag")
_DELIMITERS = "\t;,"
_FILE_NAME = re.compile(r"\.\w{3,5}$")
_HEADER_WITHIN = 20

_Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class LabelRow:
    line: int
    image: str
    label: str


@dataclass(frozen=True)
class Matched:
    positions: Array
    labels: list[str]
    unmatched: list[str]


def clean_label(label: str) -> str:
    label = unicodedata.normalize("NFC", label.strip())
    if len(label) > limits.LABEL_CHARACTERS:
        raise UsageError(f"the label {label[:20]!r}... is past the limit of {limits.LABEL_CHARACTERS} characters")
    return label


def read_text(file: Location) -> str:
    """A text file in UTF-8, or in UTF-16 with its byte-order mark."""
    check_location(os.fspath(file), "labels and lists are read from local files")
    try:
        data = Path(file).read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise ScenedexError(f"cannot read {os.fspath(file)}: {cause_of(error)}") from None
    except UnicodeDecodeError:
        raise ScenedexError(f'{os.fspath(file)} is not UTF-8 text; save it again as "CSV UTF-8"') from None


class LabelFile:
    """Reading it refuses anything ambiguous, and names the line."""

    def __init__(self, file: Location) -> None:
        self._name = os.fspath(file)
        self._folder = os.path.dirname(os.path.realpath(file))
        text = read_text(file)
        layouts = [
            (layout, delimiter)
            for delimiter in _DELIMITERS
            if (layout := _layout(self._parse(text, delimiter, _HEADER_WITHIN)))
        ]
        if not layouts:
            raise ScenedexError(
                f"{self._name} needs two columns, headed path and label, split by commas, semicolons or tabs"
            )
        (first, path, label, width), delimiter = min(layouts, key=lambda each: each[0][0])
        self.rows: list[LabelRow] = []
        for line, cells in self._parse(text, delimiter, None):
            if line >= first and (row := self._row(line, cells, path, label, width, delimiter)):
                self.rows.append(row)
        if not self.rows:
            raise ScenedexError(f"{self._name} has no row with both a path and a label")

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
                unmatched.append(f"line {row.line}: {row.image}")
            elif (earlier := chosen.setdefault(found[0], row)).label != row.label:
                raise self._error(
                    row.line,
                    f"{row.image} is {row.label!r} here and {earlier.label!r} on line {earlier.line}",
                )
        if not chosen:
            raise ScenedexError(
                f"no row of {self._name} names an image of the collection; the first is {self.rows[0].image}"
            )
        return Matched(np.array(list(chosen)), [row.label for row in chosen.values()], unmatched)

    def _parse(self, text: str, delimiter: str, most: int | None) -> _Rows:
        """The rows that are not empty, each with the line that it starts on."""
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows: _Rows = []
        line = 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    rows.append((line, [cell.strip(" \t\xa0\u200b\ufeff") for cell in cells]))
                if len(rows) == most:
                    break
                line = reader.line_num + 1
        except csv.Error:
            if most is None:
                raise self._error(line, "a quote is not closed") from None
        return rows

    def _row(self, line: int, cells: list[str], path: int, label: int, width: int, delimiter: str) -> LabelRow | None:
        if any(cells[width:]):
            raise self._error(line, f"it has more than {width} cells; put quotes around text that holds {delimiter!r}")
        if len(cells) == 1 and re.search(rf"\.\w{{3,5}}\s*[{_DELIMITERS} ]\s*\S", cells[0]):
            raise self._error(line, f"its cells are not split by {delimiter!r} like the others")
        cells = cells + [""] * width
        if (
            "\n" in cells[label].strip()
            or "\r" in cells[label].strip()
            or (len(cells) == width + 1 and "\n" in cells[0])
        ):
            raise self._error(line, "a quote is not closed, or a label holds a line break")
        try:
            text = clean_label(unguarded(cells[label]).replace("\xa0", " "))
        except UsageError as error:
            raise self._error(line, str(error)) from None
        if text and not cells[path]:
            raise self._error(line, "it has a label and no path")
        return LabelRow(line, unguarded(cells[path]), text) if text else None

    def _error(self, line: int, cause: str) -> ScenedexError:
        return ScenedexError(f"{self._name}, line {line}: {cause}")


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


def _layout(rows: _Rows) -> tuple[int, int, int, int] | None:
    """The first line of data, the path's and the label's columns, and how many columns there are."""
    for line, cells in rows:
        headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        path, label = (
            next((headings.index(name) for name in names if name in headings), None) for names in (_PATHS, _LABELS)
        )
        filled = [index for index, cell in enumerate(cells) if cell]
        if path is not None and label is not None:
            return line + 1, path, label, filled[-1] + 1
        named = [index for index in filled if _FILE_NAME.search(cells[index])]
        if len(filled) == 2 and named:
            return line, named[0], sum(filled) - named[0], filled[-1] + 1
        if len(filled) > 2 and named:
            return None
    return None


def _normal(path: str) -> str:
    return unicodedata.normalize("NFC", path.replace("\\", "/")).removeprefix("./")
