"""The executor over Celery. Celery routes and runs tasks; this notices the ones that it loses."""

import math
import secrets
import time
from collections import Counter
from dataclasses import dataclass

from scenedex.dispatch.executor import Interruption
from scenedex_storage.stores.retry import with_retries
from scenedex_workers.runtime.broker import CRASHED, HEARTBEAT, RECEIVING, Broker, Heartbeat, own_queue

_GRACE = 2.5 * HEARTBEAT  # A task that has just left its queue shows in a heartbeat within this time.
_REST = 20  # Seconds for which a worker that could not reach the store is passed over.
_EXPIRY = {"query": 300}
_LONGEST_EXPIRY = 24 * 3600


@dataclass
class _Sent:
    queue: str
    worker: str | None  # Set if it went to this worker's own part of the queue.
    at: float
    accounted_for: float
    started: bool = False

    @property
    def place(self) -> str:
        return _place(self.queue, self.worker)


def _place(queue: str, worker: str | None) -> str:
    return own_queue(queue, worker) if worker else queue


class ClusterExecutor:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._replies = f"scenedex:replies:{secrets.token_hex(8)}"
        self._sent: dict[str, _Sent] = {}
        self._workers: list[Heartbeat] | None = None
        self._avoided: set[str] = set()
        self._rests_until: dict[str, float] = {}
        self._reviewed = time.monotonic()

    def slots(self, queue: str) -> int:
        return sum(self._willing(queue).values())

    def send(self, ticket: str, queue: str, kind: str, text: str) -> None:
        expires, worker = _EXPIRY.get(queue, _LONGEST_EXPIRY), self._choose(queue)
        at = with_retries(lambda: self._broker.send(_place(queue, worker), ticket, self._replies, kind, text, expires))
        self._sent[ticket] = _Sent(queue, worker, at, time.monotonic())

    def avoid(self, worker: str, queue: str) -> bool:
        self._avoided.add(worker)
        deadline = time.monotonic() + _GRACE  # After a restart of Redis, heartbeats come back one by one.
        while not self._willing(queue) and time.monotonic() < deadline:
            time.sleep(HEARTBEAT / 4)
            self._workers = None
        return bool(self._willing(queue))

    def rest(self, worker: str) -> None:
        self._rests_until[worker] = time.monotonic() + _REST

    def poll(self, wait: float) -> list[tuple[str, str | Interruption]]:
        ended = self._receive(wait)
        if time.monotonic() - self._reviewed > HEARTBEAT / 2:
            while more := self._receive(0):  # A reply that has not been read yet is not lost.
                ended += more
            ended += with_retries(self._review)
        return ended

    def close(self) -> None:
        """Tasks that are still queued run for nothing, or expire."""

    def _choose(self, queue: str) -> str | None:
        """The worker for the next task, or None to leave that to the shared queue.

        A worker that fails its tasks is soon free again, so it would take nearly all from the shared queue.
        """
        now = time.monotonic()
        resting = {name for name, until in self._rests_until.items() if until > now}
        if not (self._avoided or resting):
            return None
        slots, load = self._willing(queue), Counter(sent.worker for sent in self._sent.values())
        return min(
            slots,
            key=lambda name: (name in resting, load[name] / slots[name], self._rests_until.get(name, -math.inf)),
            default=None,
        )

    def _willing(self, queue: str) -> dict[str, int]:
        """The slots for this queue of each live worker that is not avoided."""
        if self._workers is None:
            self._workers = with_retries(self._broker.workers)
        serving = (each for each in self._workers if each.slots.get(queue))
        return {each.name: each.slots[queue] for each in serving if each.name not in self._avoided}

    def _receive(self, wait: float) -> list[tuple[str, str | Interruption]]:
        replies = with_retries(lambda: self._broker.receive(self._replies, wait))
        for ticket, _ in replies:
            self._sent.pop(ticket, None)
        return [(ticket, Interruption.CRASHED if text == CRASHED else text) for ticket, text in replies]

    def _review(self) -> list[tuple[str, str | Interruption]]:
        """The tasks that for a while have been neither queued, on their way to a worker, nor under its lease."""
        oldest = {place: self._broker.oldest_sent(place) for place in {sent.place for sent in self._sent.values()}}
        self._workers = self._broker.workers()
        if not self._workers:
            self._broker.check()  # They may have ended on a fault that reading alone never meets.
        live = {None, *(worker.name for worker in self._workers)}
        running = {ticket for worker in self._workers for ticket in worker.tickets}
        receiving = [worker for worker in self._workers if RECEIVING in worker.tickets]
        now = time.monotonic()
        unwatched, self._reviewed = max(now - self._reviewed - HEARTBEAT, 0), now
        gone: list[tuple[str, str | Interruption]] = []
        for ticket, sent in list(self._sent.items()):
            sent.started |= ticket in running
            sent.accounted_for = min(sent.accounted_for + unwatched, now)
            queued = not sent.started and sent.at >= oldest[sent.place] and sent.worker in live
            arriving = not sent.started and any(
                sent.queue in worker.slots and sent.worker in (None, worker.name) for worker in receiving
            )
            if ticket in running or queued or arriving:
                sent.accounted_for = now
            elif now - sent.accounted_for > _GRACE:
                gone.append(
                    (ticket, Interruption.LEASE_EXPIRED if self._sent.pop(ticket).started else Interruption.LOST)
                )
        return gone
