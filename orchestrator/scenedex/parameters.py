"""Turning a record of options into the separate parameters that Typer and FastAPI read from a signature."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import MISSING, is_dataclass
from typing import Annotated, Any

from scenedex_storage.options import Option, annotated

_Function = Callable[..., Any]
Describe = Callable[[str, Option], Any]


def flattening(describe: Describe) -> Callable[[_Function], _Function]:
    """A decorator. Each parameter whose type is a record becomes one for each of the record's options.

    `describe` makes the library's own description of a parameter, from its name and its option.
    """

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        kinds = {name: each.annotation for name, each in signature.parameters.items() if is_dataclass(each.annotation)}
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for name, own in signature.parameters.items()
            for parameter in (_parameters(own.annotation, describe) if name in kinds else [own])
        ]

        @functools.wraps(function)
        def flattened(**values: Any) -> Any:
            records = {name: _record(kind, values) for name, kind in kinds.items()}
            return function(**values, **records)

        flattened.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return flattened

    return decorate


def _parameters(record: Any, describe: Describe) -> Iterator[inspect.Parameter]:
    for field, kind, notes in annotated(record):
        if not notes:
            yield from _parameters(kind, describe)
            continue
        kind, default = (kind | None, None) if field.default is MISSING else (kind, field.default)
        annotation = Annotated[kind, describe(field.name, notes[0])]  # type: ignore[valid-type]
        yield inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _record(record: Any, values: dict[str, Any]) -> Any:
    """Build a record, and take its values out of `values`."""
    given = {
        field.name: values.pop(field.name) if notes else _record(kind, values)
        for field, kind, notes in annotated(record)
    }
    return record(**{name: value for name, value in given.items() if value is not None})
