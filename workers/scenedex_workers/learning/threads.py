"""Threads for the steps of a fit that run as one task, while the other workers wait for it.

The work is array code that releases Python's global lock. No result depends on the number of threads.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_MOST = 8  # Each holds a fold's arrays.
_count = ContextVar("threads", default=1)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Let `in_parallel` use so many threads, if this process has the cores."""
    with _count.set(min(count, os.process_cpu_count() or 1, _MOST)):
        yield


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    if _count.get() == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(_count.get()) as pool:
        return list(pool.map(function, items))


def results_of(calls: Iterable[Callable[[], Any]]) -> list[Any]:
    return in_parallel(lambda call: call(), calls)
