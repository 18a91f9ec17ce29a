"""Which columns of a table hold the paths and the labels, and what a label's text is."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from scenedex_storage.errors import UsageError
from scenedex_workers import limits

# Headings, without case, spaces or punctuation. Of those for a path, the most telling comes first.
_PATHS = "path filepath imagepath file filename image imagename imagefile img photo imageid imgid name id".split()
_LABELS = "label labels class classname classlabel category scene tag tags target cls".split()
_NO_LABELS = {*_PATHS, "split", "fold"} - {"name"}
_LISTED = 12  # Headings that a message names.


@dataclass(frozen=True)
class Columns:
    """What the user has chosen, if anything: a heading, or a column's number from 1."""

    path: str | None = None
    label: str | None = None

    @classmethod
    def of(cls, path: str | int | None, label: str | int | None) -> Columns:
        return cls(*(None if each is None else str(each) for each in (path, label)))


def choose_path(headings: Sequence[str], chosen: str | None) -> str | None:
    if chosen:
        return _named(headings, chosen)
    return next(filter(None, (_named(headings, name) for name in _PATHS)), None)


def choose_label(headings: Sequence[str], chosen: str | None, *, guess: bool) -> str:
    """Among the headings besides the path's. With `guess`, the only other column counts whatever its heading."""
    if chosen:
        if found := _named(headings, chosen):
            return found
        raise UsageError(f"it has no column {chosen!r}, only {listed(headings)}")
    if found := _named(headings, "label"):
        return found
    candidates = [each for each in headings if _bare(each) in _LABELS]
    others = [each for each in headings if each and _bare(each) not in _NO_LABELS]
    if len(candidates) == 1 or (guess and not candidates and len(others) == 1):
        return (candidates or others)[0]
    if not headings:
        raise UsageError("it has no column with one label for each image")
    raise UsageError(f"choose the labels' column with --label-column: {listed(candidates or headings)}")


def listed(headings: Sequence[str]) -> str:
    return ", ".join(map(repr, headings[:_LISTED])) + ", ..." * (len(headings) > _LISTED)


def clean_label(label: str) -> str:
    label = unicodedata.normalize("NFC", label.strip())
    if len(label) > limits.LABEL_CHARACTERS:
        raise UsageError(f"the label {label[:20]!r}... is past the limit of {limits.LABEL_CHARACTERS} characters")
    return label


def typed_label(label: str | None) -> str:
    """A label that a user gives. An empty one clears a label, and one of spaces alone is refused."""
    cleaned = clean_label(label or "")
    if label and not cleaned:
        raise UsageError("the label is blank")
    return cleaned


def label_text(value: object) -> str:
    """A data set's own value as a label. Null, and the class number -1, stand for none."""
    if value is None or value != value or value in (-1, "-1") or isinstance(value, list | dict | bytes):
        return ""
    value = int(value) if isinstance(value, float) and value.is_integer() else value  # As pandas stores them.
    return str(value).strip()[: limits.LABEL_CHARACTERS]


def _named(headings: Sequence[str], name: str) -> str | None:
    return name if name in headings else next((each for each in headings if _bare(each) == _bare(name)), None)


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())
