"""The one way in which numba kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk.

    numba keeps it beside the source, or in the user's cache folder where the install is read-only.
    Where neither can be written, each process compiles it again.
    Kernels are single-threaded, because each worker process has one core.
    """
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # numba found no folder that it can write to.
            compiled.enable_caching()
    return cast(Function, compiled)
