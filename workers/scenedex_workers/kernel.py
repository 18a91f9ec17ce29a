"""The one way in which numba kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic, overload


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk.

    numba keeps it beside the source, or in the user's cache folder where the install is read-only.
    Where neither can be written, each process compiles it again.
    Kernels are single-threaded, because each worker process has one core.
    """
    return _compiled(function, fastmath=True)


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose arithmetic is neither reordered nor fused, so that every processor gives the same bits."""
    return _compiled(function, fastmath=False)


def _compiled[Function: Callable[..., Any]](function: Function, *, fastmath: bool) -> Function:
    compiled = numba.njit(nogil=True, fastmath=fastmath, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # numba found no folder that it can write to.
            compiled.enable_caching()
    return cast(Function, compiled)


def prefetch(array: Any, index: int) -> None:
    """In a kernel, start to read an item of a flat array into the processor's cache. Any index is safe."""


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address, word = builder.gep(data, [arguments[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        # To read, to keep in every level of the cache, and data rather than code.
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *map(word, (0, 3, 1))]
        )

    return numba.void(array, index), generate


overload(prefetch, inline="always")(lambda array, index: lambda array, index: _prefetch(array, index))
