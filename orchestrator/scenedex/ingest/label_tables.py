"""Reading a table of paths and labels as spreadsheets, programs and people save it: CSV, TSV, JSON Lines or a list."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scenedex.escaping import unguarded
from scenedex.ingest.label_columns import Columns, choose_label, choose_path, clean_label, listed
from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.kinds import IMAGE_EXTENSIONS
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.stores.addresses import check_location

_DELIMITERS = "\t;,"
_FILE_NAME = re.compile(r"\.[^\W\d]\w{2,4}$")
_EXTENSION = rf"\.(?:{'|'.join(IMAGE_EXTENSIONS)})"
_IMAGE_NAME = re.compile(rf"^(?!https?:).*{_EXTENSION}$", re.IGNORECASE)
_NAME_THEN_SPACE = re.compile(rf"(.*?{_EXTENSION})(?:\s+(.*)|$)", re.IGNORECASE)
_PADDING = " \0\t\xa0\u200b\ufeff"
_HEADER_WITHIN = 20  # Rows.
_JSON_WITHIN = 1000  # Characters.

_Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


@dataclass(frozen=True)
class LabelRow:
    line: int
    image: str
    label: str


@dataclass(frozen=True)
class _Layout:
    """The first line of data, the path's column, and the headings, which may be only numbers."""

    first: int
    path: int
    headings: list[str]
    delimiter: str


def read_text(file: str | os.PathLike[str]) -> str:
    check_location(os.fspath(file), "labels and lists are read from local files")
    try:
        return decoded(Path(file).read_bytes(), os.fspath(file))
    except OSError as error:
        raise ScenedexError(f"cannot read {os.fspath(file)}: {cause_of(error)}") from None


def decoded(data: bytes, name: str) -> str:
    """UTF-8, or UTF-16 with its byte-order mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ScenedexError(f'{name} is not UTF-8 text; save it again as "CSV UTF-8"') from None


def label_rows(text: str, name: str, columns: Columns, *, guess: bool = True) -> list[LabelRow]:
    """The rows that have a label. Anything ambiguous is refused, with its line. `guess` is as in `choose_label`."""
    try:
        is_json = re.search(r'^[\s\[]*\{\s*"[^"]', text[:_JSON_WITHIN], re.MULTILINE)
        rows = list((_from_json if is_json else _from_table)(text, columns, guess))
    except _LineError as error:
        raise ScenedexError(f"{name}, line {error.args[0]}: {error.args[1]}") from None
    except UsageError as error:
        raise ScenedexError(f"{name}: {error}") from None
    if not rows:
        raise ScenedexError(f"{name} has no row with both a path and a label")
    return rows


class _LineError(Exception):
    """A line's number, and what is wrong with it."""


def _from_json(text: str, columns: Columns, guess: bool) -> Iterator[LabelRow]:
    records = []
    for line, each in enumerate(io.StringIO(text, newline=""), 1):
        try:
            records += [(line, {**json.loads(each)})] if each.strip() else []
        except ValueError, TypeError, RecursionError:
            raise _LineError(line, "it is not one JSON object; save the labels as JSON Lines or CSV") from None
    headings = list({key: None for _, record in records for key in record})
    if not (path := choose_path(headings, columns.path)):
        raise UsageError(f"choose the paths' column with --path-column: {listed(headings)}")
    if not columns.path:
        path = _with_file_names(path, headings, [str(records[0][1].get(key)) for key in headings])
    label = choose_label([each for each in headings if each != path], columns.label, guess=guess)
    for line, record in records:
        if isinstance(record.get(label), list | dict):
            raise _LineError(line, f"its {label!r} is no single label")
        yield from _labelled(line, *("" if record.get(key) is None else str(record[key]) for key in (path, label)))


def _from_table(text: str, columns: Columns, guess: bool) -> Iterator[LabelRow]:
    heads = {each: list(islice(_parse(text, each, lenient=True), _HEADER_WITHIN)) for each in f"{_DELIMITERS} "}
    layouts = [layout for each, rows in heads.items() if (layout := _layout(rows, each, columns))]
    if not layouts:
        widest = max((cells for each in _DELIMITERS for _, cells in heads[each][:1]), key=len, default=[])
        if len(widest) > 1:
            raise UsageError(f"choose the paths' column with --path-column: {listed(widest)}")
        raise UsageError("it needs two columns, headed path and label, split by commas, semicolons, tabs or spaces")
    layout = min(layouts, key=lambda each: (each.delimiter == " ", each.first))
    headings, delimiter, width = layout.headings, layout.delimiter, len(layout.headings)
    if (label := _numbered(columns.label, headings)) is None:
        others = [each for index, each in enumerate(headings) if each and index != layout.path]
        label = headings.index(choose_label(others, columns.label, guess=guess))
    for line, cells in _parse(text, delimiter):
        if line < layout.first:
            continue
        if delimiter == " " and width == 2:
            cells = [cells[0], " ".join(cells[1:])]
        if any(cells[width:]):
            raise _LineError(line, f"it has more than {width} cells; put quotes around text that holds {delimiter!r}")
        if len(cells) == 1 and re.search(rf"\.\w{{3,5}}\s*[{_DELIMITERS} ]\s*\S", cells[0]):
            raise _LineError(line, f"its cells are not split by {delimiter!r} like the others")
        if len(cells) == 1 and "\n" in cells[0]:
            raise _LineError(line, "a quote is not closed")
        cells += [""] * width
        yield from _labelled(line, unguarded(cells[layout.path]), unguarded(cells[label]))


def _labelled(line: int, path: str, label: str) -> Iterator[LabelRow]:
    if "\n" in label.strip() or "\r" in label.strip():
        raise _LineError(line, "a quote is not closed, or a label holds a line break")
    try:
        label = clean_label(label.strip(_PADDING).replace("\xa0", " "))
    except UsageError as error:
        raise _LineError(line, str(error)) from None
    if label and not path:
        raise _LineError(line, "it has a label and no path")
    if label:
        yield LabelRow(line, path, label)


def _parse(text: str, delimiter: str, *, lenient: bool = False) -> Iterator[_Row]:
    """The rows that are not empty. In a list that is split by spaces, a file's name may hold some."""
    lines = io.StringIO(text, newline="")
    if delimiter == " ":
        for line, each in enumerate((each.strip(f"{_PADDING}\r\n") for each in lines), 1):
            if named := _NAME_THEN_SPACE.fullmatch(each):
                yield line, [named[1], *(named[2] or "").split()]
            elif each:
                yield line, each.split()
        return
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip(_PADDING) for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        if not lenient:
            raise _LineError(line, "a quote is not closed") from None


def _layout(rows: list[_Row], delimiter: str, columns: Columns) -> _Layout | None:
    """From a row that has a heading for paths, or else from the first that holds a file's name."""
    above: list[str] = []
    for (line, cells), (_, below) in zip(rows, [*rows[1:], (0, [])], strict=False):
        filled = [index for index, cell in enumerate(cells) if cell]
        cells = cells[: filled[-1] + 1] if filled else []
        named = [index for index in filled if _FILE_NAME.search(cells[index])]
        if len(filled) > 1 and not named and (path := choose_path(cells, columns.path)):
            path = path if columns.path else _with_file_names(path, cells, below)
            return _Layout(line + 1, cells.index(path), cells, delimiter)
        if len(filled) > 1 and named and not _is_word(columns.path):
            is_headed = len(above) == len(cells) and (len(filled) > 2 or _is_word(columns.label))
            headings = above if is_headed else _numbers(cells, delimiter)
            return _Layout(line, _numbered(columns.path, headings) or named[0], headings, delimiter)
        above = cells
    if rows and len(rows[0][1]) > 1 and (columns.path or "").isdecimal():
        headings = _numbers(rows[0][1], delimiter)
        return _Layout(rows[0][0], _numbered(columns.path, headings) or 0, headings, delimiter)
    if rows and delimiter == " " and all(len(cells) > 1 and not re.search("[,;]", cells[0]) for _, cells in rows):
        return _Layout(rows[0][0], 0, _numbers(rows[0][1], delimiter), delimiter)  # Names without an extension.
    return None


def _with_file_names(heading: str, headings: list[str], cells: list[str]) -> str:
    """That heading, unless another column has the file names. An `id` beside those only numbers the rows."""
    named = [each for each, cell in zip(headings, cells, strict=False) if _IMAGE_NAME.search(cell)]
    if len(named) > 1 and heading not in named:
        raise UsageError(f"choose the paths' column with --path-column: {listed(named)}")
    return heading if heading in named or not named else named[0]


def _numbers(cells: list[str], delimiter: str) -> list[str]:
    """Headings for a table that has none. After a path and a space, words are one label, and numbers are several."""
    if delimiter == " " and not all(re.fullmatch(r"-?[\d.]+", cell) for cell in cells[1:]):
        return ["1", "2"]
    return [str(number) if cell else "" for number, cell in enumerate(cells, 1)]


def _is_word(chosen: str | None) -> bool:
    return bool(chosen and not chosen.isdecimal())


def _numbered(chosen: str | None, headings: list[str]) -> int | None:
    """The index of a column that was chosen by its number."""
    if not chosen or not chosen.isdecimal():
        return None
    if not 1 <= int(chosen) <= len(headings):
        raise UsageError(f"it has no column {chosen}, only {len(headings)}")
    return int(chosen) - 1
