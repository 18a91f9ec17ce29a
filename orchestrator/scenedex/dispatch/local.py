"""The executor with no servers: loky processes on this machine."""

import os
import queue
import warnings
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from scenedex.dispatch.executor import Interruption
from scenedex_workers.tasks import running

_IDLE_SECONDS = 30

# loky replaces a process that was idle or has grown, and no task is lost by it. The words are loky's.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
# Warm processes that an earlier operation left, under the environment that they were started with.
_idle: dict[tuple[bool, frozenset[tuple[str, str]]], list[Any]] = {}


class LocalExecutor:
    """Each slot is a pool of one process, so a crash breaks one task only, and it is known which.

    `lasting` processes are kept apart from the others, and never end for being idle.
    """

    def __init__(self, workers: int | None, *, lasting: bool = False) -> None:
        self._idle_seconds = None if lasting else _IDLE_SECONDS
        self._workers: int = workers or cpu_count()
        self._spare = _idle.setdefault((lasting, frozenset(os.environ.items())), [])
        self._waiting: deque[tuple[str, str, str]] = deque()
        self._busy: dict[str, Any] = {}
        self._ended: queue.SimpleQueue[tuple[str, Future[str]]] = queue.SimpleQueue()

    def slots(self, queue: str) -> int:
        return self._workers

    def send(self, ticket: str, queue: str, kind: str, text: str) -> None:
        self._waiting.append((ticket, kind, text))
        self._start()

    def poll(self, wait: float) -> list[tuple[str, str | Interruption]]:
        try:
            ticket, future = self._ended.get(timeout=wait)
        except queue.Empty:
            return []
        pool = self._busy.pop(ticket)
        crashed = future.exception() is not None
        if not crashed:
            self._spare.append(pool)
        self._start()
        return [(ticket, Interruption.CRASHED if crashed else future.result())]

    def avoid(self, worker: str, queue: str) -> bool:
        return False  # All processes have the same keys and mounts.

    def rest(self, worker: str) -> None:
        """All processes have the same network."""

    def close(self) -> None:
        for pool in self._busy.values():
            pool.shutdown(kill_workers=True)

    def _start(self) -> None:
        while self._waiting and len(self._busy) < self._workers:
            ticket, kind, text = self._waiting[0]
            pool = self._pool()
            with suppress(BrokenProcessPool):  # Its process died while idle.
                pool.submit(running.run, kind, text).add_done_callback(partial(self._end, ticket))
                self._busy[ticket] = pool
                self._waiting.popleft()

    def _end(self, ticket: str, future: Future[str]) -> None:
        self._ended.put((ticket, future))

    def _pool(self) -> Any:
        with suppress(IndexError):
            return self._spare.pop()
        return ProcessPoolExecutor(
            1,
            timeout=self._idle_seconds,
            initializer=running.follow_parent,
            initargs=(os.getpid(),),
            env=running.ENVIRONMENT,
        )
