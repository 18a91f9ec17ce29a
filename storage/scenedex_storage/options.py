"""Records of options that describe their own fields, so that no interface needs a list of its own."""

from collections.abc import Iterator
from dataclasses import Field, dataclass, fields
from functools import cache
from numbers import Integral
from typing import Any, get_args, get_origin, get_type_hints

from scenedex_storage.errors import UsageError


@dataclass(frozen=True)
class Option:
    """Goes first in a field's `Annotated`. `flag` replaces the name that the command line derives from the field's.

    `longest` is the most items that a list may have in an HTTP query.
    """

    help: str
    metavar: str | None = None
    flag: str | None = None
    least: int | None = None
    most: int | None = None
    longest: int | None = None
    choices: tuple[str, ...] = ()


def annotated(record: type) -> Iterator[tuple[Field[Any], Any, tuple[Any, ...]]]:
    """Each field with its type and the rest of its `Annotated`, which is empty for a record within a record."""
    for field in fields(record):
        kind, *notes = get_args(hint := _hints(record)[field.name]) or (hint,)
        yield field, kind, tuple(notes)


def check(record: Any) -> None:
    """Refuse a value that is of the wrong type, or outside its option's range or choices."""
    for field, kind, notes in annotated(type(record)):
        if not notes or (value := getattr(record, field.name)) is None:
            continue
        option: Option = notes[0]
        if get_origin(kind) is not list and not (isinstance(value, kind) or _is_number(value, kind)):
            raise UsageError(f"{field.name} cannot be a {type(value).__name__}")
        if option.choices and value not in option.choices:
            raise UsageError(f"there is no {field.name} {value!r}; choose {', '.join(option.choices)}")
        if option.most is not None and not option.least <= value <= option.most:
            raise UsageError(f"{field.name} must be from {option.least:,} to {option.most:,}")


def _is_number(value: object, kind: Any) -> bool:
    return isinstance(value, Integral) and isinstance(0, kind)  # NumPy's integers are no `int`.


@cache
def _hints(record: type) -> dict[str, Any]:
    return get_type_hints(record, include_extras=True)
