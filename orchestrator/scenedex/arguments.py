"""Refusing an argument of the wrong type by its name, before it can fail somewhere deeper."""

import functools
import inspect
import os
from annotationlib import Format
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from scenedex.progress import Watcher
from scenedex_storage.errors import UsageError
from scenedex_workers.vision.corner_settings import CornerSettings

# By the name in an annotation: the types that pass, and the words for them. Others are checked where they are used.
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "None": ((type(None),), "None"),
    "bool": ((Integral, np.bool), "True or False"),
    "int": ((Integral,), "a whole number"),
    "float": ((Real,), "a number"),
    "str": ((str,), "text"),
    "Location": ((str, os.PathLike), "a path"),
    "CornerMethod": ((CornerSettings, str), "a CornerSettings or 'quick'"),
    "Watcher": ((Watcher,), "a Watcher"),
}


def checking_types[Class: type](cls: Class) -> Class:
    """A decorator for a class, whose public methods then check their plain arguments."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, _checked(method))
    return cls


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method, annotation_format=Format.STRING)  # Some types are imported only when used.
    named = {name: str(each.annotation).split(" | ") for name, each in signature.parameters.items()}
    plain = {name: kinds for name, kinds in named.items() if set(kinds) <= _TYPES.keys()}

    @functools.wraps(method)
    def checked(*arguments: Any, **options: Any) -> Any:
        for name, value in (*zip(named, arguments, strict=False), *options.items()):
            if name in plain and not any(isinstance(value, _TYPES[each][0]) for each in plain[name]):
                raise UsageError(f"{name} takes {_TYPES[plain[name][0]][1]}, and not {type(value).__name__}")
        return method(*arguments, **options)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    return checked
