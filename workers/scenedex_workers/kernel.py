"""The one way in which numba kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, and keep the machine code on disk.

    numba keeps it beside the source, or in the user's cache folder where the install is read-only.
    Kernels are single-threaded, because each worker process has one core.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))
