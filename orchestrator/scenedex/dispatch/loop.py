"""The recovery loop: a bounded window of tasks, each sent again until it has a result.

A false alarm costs compute only. Tasks write new objects, and nothing counts before its commit.
"""

import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, get_args

from scenedex.dispatch.executor import Executor, Interruption
from scenedex.progress import Watcher
from scenedex_storage.errors import ScenedexError, UnavailableError
from scenedex_storage.format import records
from scenedex_workers.tasks.messages import Request
from scenedex_workers.tasks.running import Failure

_POLL = 0.25
_TELL_AFTER = 2
_STRIKES = 6
# An outage is seldom the task's fault.
_BLAME = {Interruption.CRASHED: 2, Interruption.LEASE_EXPIRED: 1, Interruption.LOST: 0}
_CRASHES_IN_A_ROW = 40  # For each slot.


def _raise(error: ScenedexError) -> None:
    raise error


@dataclass(eq=False)
class Task:
    """`split` may replace a task that crashed by smaller ones, and says whether it did."""

    request: Request[Any]
    done: Callable[[Any], None]
    failed: Callable[[ScenedexError], None] = _raise
    split: Callable[[], bool] = lambda: False
    strikes: int = 0
    tickets: list[str] = field(default_factory=list)


class CrashError(ScenedexError):
    """A task ended its worker's process every time."""


@dataclass(frozen=True)
class Timeouts:
    """How long to go without any result: in all, and when no worker serves the queue."""

    busy: float = float("inf")
    no_worker: float = float("inf")


class Dispatcher:
    def __init__(self, executor: Executor, watcher: Watcher, timeouts: Timeouts | None = None) -> None:
        self.watcher = watcher
        self._executor, self._timeouts = executor, timeouts or Timeouts()
        self._waiting: deque[Task] = deque()
        self._flying: dict[str, Task] = {}  # By latest ticket.
        self._tasks: dict[str, Task] = {}  # By every ticket, since a reply that was given up on may still come.
        self._crashes = 0
        self._heard = self._served = time.monotonic()

    def slots(self, queue: str) -> int:
        return max(self._executor.slots(queue), 1)

    def add(self, task: Task) -> None:
        """Queue a task without waiting. Callbacks use this."""
        self._waiting.append(task)

    def submit(self, task: Task) -> None:
        """Queue a task, and wait until the window has taken it."""
        self.add(task)
        self._send()
        while self._waiting:
            self.step()

    def drain(self) -> None:
        while self._waiting or self._flying:
            self.step()

    def abandon(self) -> None:
        """Forget every task. Their replies are ignored."""
        for tasks in (self._waiting, self._flying, self._tasks):
            tasks.clear()

    def gather[Reply](self, stage: str, requests: Iterable[Request[Reply]]) -> list[Reply]:
        """The replies to these requests, in their order."""
        requests, replies = list(requests), {}

        def keep(index: int, reply: Reply) -> None:
            replies[index] = reply
            self.watcher.progress(stage, len(replies), len(requests))

        if requests:
            self.watcher.progress(stage, 0, len(requests))
        try:
            for index, request in enumerate(requests):
                self.submit(Task(request, partial(keep, index)))
            self.drain()
        finally:
            self.abandon()
        return [replies[index] for index in range(len(requests))]

    def step(self, wait: float = _POLL) -> None:
        """Send what fits in the window, and handle what has ended."""
        self.watcher.check()
        self._send()
        if not self._flying:
            return
        ended = self._executor.poll(wait)
        for ticket, outcome in ended:
            if task := (self._flying if isinstance(outcome, Interruption) else self._tasks).get(ticket):
                self._settle(task, outcome)
        self._send()
        if self._flying and not ended:
            self._check_silence()

    def _send(self) -> None:
        while self._waiting and self._has_room(self._waiting[0].request.queue):
            if not self._tasks:
                self._heard = self._served = time.monotonic()
            task, ticket = self._waiting.popleft(), secrets.token_hex(8)
            task.tickets.append(ticket)
            self._flying[ticket] = self._tasks[ticket] = task
            started = time.monotonic()
            self._executor.send(ticket, task.request.queue, type(task.request).__name__, records.dump(task.request))
            self._heard += time.monotonic() - started  # A slow upload is not the workers' silence.

    def _has_room(self, queue: str) -> bool:
        return len(self._flying) < 2 or len(self._flying) < 2 * self.slots(queue) + 1

    def _settle(self, task: Task, outcome: str | Interruption) -> None:
        if self._flying.pop(task.tickets[-1], None) is None:
            self._waiting.remove(task)
        if isinstance(outcome, Interruption):
            self._recover(task, outcome)
            return
        kind: type = type(task.request)
        reply, failure = records.load(outcome, _reply_type(kind))
        error = failure and failure.error()
        if isinstance(error, UnavailableError):
            self._check_silence()
            if failure.worker:
                self._executor.rest(failure.worker)
            worker = f"worker {failure.worker}" if failure.worker else "a worker"
            self.watcher.tell(f"for {worker}, {error}; waiting for it")
            self._waiting.appendleft(task)
            return
        if failure and failure.worker:
            if self._executor.avoid(failure.worker, task.request.queue):
                self.watcher.tell(f"going on without worker {failure.worker}: {error}")
                self._waiting.appendleft(task)
                return
            message = f"every {task.request.queue} worker refuses the work; {failure.worker} says: {error}"
            error = replace(failure, message=message).error()
        self._forget(task)
        self._crashes, self._heard = 0, time.monotonic()
        if error:
            task.failed(error)
        else:
            task.done(reply)

    def _recover(self, task: Task, interruption: Interruption) -> None:
        task.strikes += _BLAME[interruption]
        self._crashes += interruption is Interruption.CRASHED
        if self._crashes >= _CRASHES_IN_A_ROW * self.slots(task.request.queue):
            raise CrashError("worker processes die in every task; see whether they have enough memory")
        if task.strikes >= _BLAME[Interruption.CRASHED] and task.split():
            self._forget(task)
        elif task.strikes >= _STRIKES:
            self._forget(task)
            task.failed(
                CrashError(f"the {type(task.request).__name__.lower()} task failed each time: {interruption.value}")
            )
        else:
            self._waiting.appendleft(task)

    def _forget(self, task: Task) -> None:
        for ticket in task.tickets:
            del self._tasks[ticket]

    def _check_silence(self) -> None:
        now, queue = time.monotonic(), next(iter(self._tasks.values())).request.queue
        if self._executor.slots(queue):
            self._served = now
        missing = (
            f"no worker is serving the {queue} queue; "
            "set SCENEDEX_BROKER to the broker that is in use here, and start one with `scenedex worker`"
        )
        if now - self._served > self._timeouts.no_worker:
            raise UnavailableError(missing)
        if now - self._heard > self._timeouts.busy:
            raise UnavailableError(f"no {queue} worker answered within {self._timeouts.busy:g} s")
        if now - self._served > _TELL_AFTER:
            self.watcher.tell(missing)


@cache
def _reply_type(kind: type) -> Any:
    reply = get_args(kind.__orig_bases__[0])[0]  # type: ignore[attr-defined]
    return tuple[reply | None, Failure | None]  # type: ignore[valid-type]
