"""The executor over Celery. Celery routes and runs tasks; this notices the ones that it loses."""

import secrets
import time
from collections import Counter
from dataclasses import dataclass

from scenedex.dispatch.executor import Interruption
from scenedex_storage.stores.retry import with_retries
from scenedex_workers.runtime.broker import CRASHED, HEARTBEAT, Broker, Heartbeat, own_queue

_GRACE = 2.5 * HEARTBEAT  # A task that has just left its queue shows in a heartbeat within this time.
_EXPIRY = {"query": 300}
_LONGEST_EXPIRY = 24 * 3600


@dataclass
class _Sent:
    queue: str
    worker: str | None  # Set if `queue` is this worker's own.
    at: float
    accounted_for: float
    started: bool = False


class ClusterExecutor:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._replies = f"scenedex:replies:{secrets.token_hex(8)}"
        self._sent: dict[str, _Sent] = {}
        self._workers: list[Heartbeat] | None = None
        self._avoided: set[str] = set()
        self._reviewed = time.monotonic()

    def slots(self, queue: str) -> int:
        return sum(self._willing(queue).values())

    def send(self, ticket: str, queue: str, kind: str, text: str) -> None:
        expires, worker = _EXPIRY.get(queue, _LONGEST_EXPIRY), None
        # A worker that refuses tasks is always free, so it would take nearly all from the shared queue.
        if self._avoided and (slots := self._willing(queue)):
            load = Counter(sent.worker for sent in self._sent.values())
            worker = min(slots, key=lambda name: load[name] / slots[name])
            queue = own_queue(queue, worker)
        at = with_retries(lambda: self._broker.send(queue, ticket, self._replies, kind, text, expires))
        self._sent[ticket] = _Sent(queue, worker, at, time.monotonic())

    def avoid(self, worker: str, queue: str) -> bool:
        self._avoided.add(worker)
        deadline = time.monotonic() + _GRACE  # After a restart of Redis, heartbeats come back one by one.
        while not self._willing(queue) and time.monotonic() < deadline:
            time.sleep(HEARTBEAT / 4)
            self._workers = None
        return bool(self._willing(queue))

    def poll(self, wait: float) -> list[tuple[str, str | Interruption]]:
        ended = self._receive(wait)
        if time.monotonic() - self._reviewed > HEARTBEAT / 2:
            while more := self._receive(0):  # A reply that has not been read yet is not lost.
                ended += more
            ended += with_retries(self._review)
        return ended

    def close(self) -> None:
        """Tasks that are still queued run for nothing, or expire."""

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
        """The tasks that for a while have been neither in their queue nor under a worker's lease."""
        oldest = {queue: self._broker.oldest_sent(queue) for queue in {sent.queue for sent in self._sent.values()}}
        self._workers = self._broker.workers()
        if not self._workers:
            self._broker.check()  # They may have ended on a fault that reading alone never meets.
        live = {None, *(worker.name for worker in self._workers)}
        running = {ticket for worker in self._workers for ticket in worker.tickets}
        now = time.monotonic()
        unwatched, self._reviewed = max(now - self._reviewed - HEARTBEAT, 0), now
        gone: list[tuple[str, str | Interruption]] = []
        for ticket, sent in list(self._sent.items()):
            sent.started |= ticket in running
            sent.accounted_for = min(sent.accounted_for + unwatched, now)
            queued = not sent.started and sent.at >= oldest[sent.queue] and sent.worker in live
            if ticket in running or queued:
                sent.accounted_for = now
            elif now - sent.accounted_for > _GRACE:
                gone.append(
                    (ticket, Interruption.LEASE_EXPIRED if self._sent.pop(ticket).started else Interruption.LOST)
                )
        return gone
