"""Turning a record of options into the separate parameters that Typer and FastAPI read from a signature."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import MISSING, is_dataclass
from types import GenericAlias
from typing import Annotated, Any, get_args

from scenedex_storage.errors import UsageError
from scenedex_storage.options import Option, annotated

_Function = Callable[..., Any]
Describe = Callable[[str, Option], Any]


def flattening(describe: Describe, *, typed: bool = False) -> Callable[[_Function], _Function]:
    """A decorator. Each parameter whose type is a record becomes one for each of the record's options.

    `describe` makes the library's own description of a parameter, from its name and its option.
    `typed` is for what people type: a condition that is given twice, or is empty as an unset variable is, is refused.
    """

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        kinds = {name: each.annotation for name, each in signature.parameters.items() if is_dataclass(each.annotation)}
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for name, own in signature.parameters.items()
            for parameter in (_parameters(own.annotation, describe, typed) if name in kinds else [own])
        ]

        @functools.wraps(function)
        def flattened(**values: Any) -> Any:
            records = {name: _record(kind, values, typed) for name, kind in kinds.items()}
            return function(**values, **records)

        flattened.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return flattened

    return decorate


def _parameters(record: Any, describe: Describe, typed: bool) -> Iterator[inspect.Parameter]:
    for field, kind, notes in annotated(record):
        if not notes:
            yield from _parameters(kind, describe, typed)
            continue
        kind, default = (kind | None, None) if field.default is MISSING else (kind, field.default)
        if typed and field.default is None:
            kind = GenericAlias(list, get_args(kind)[0]) | None
        annotation = Annotated[kind, describe(field.name, notes[0])]  # type: ignore[valid-type]
        yield inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _record(record: Any, values: dict[str, Any], typed: bool) -> Any:
    """Build a record, and take its values out of `values`."""
    given = {}
    for field, kind, notes in annotated(record):
        value = values.pop(field.name) if notes else _record(kind, values, typed)
        if typed and field.default is None:
            value = _only(field.name, value or [None])
        if value is not None:
            given[field.name] = value
    return record(**given)


def _only(name: str, values: list[Any]) -> Any:
    flag = f"--{name.replace('_', '-')}"
    if len(values) > 1:
        raise UsageError(f"{flag} can be given only once")
    if isinstance(values[0], str) and not values[0].strip():
        raise UsageError(f"{flag} is empty")
    return values[0]
