"""The executor over Celery. Celery routes and runs tasks; this notices the ones that it loses."""

import secrets
import time
from dataclasses import dataclass

from scenedex.dispatch.executor import Mishap
from scenedex_storage.patience import patiently
from scenedex_workers.cluster.broker import CRASHED, HEARTBEAT, Broker, Heartbeat

_GRACE = 2.5 * HEARTBEAT  # A task that has just left its queue shows in a heartbeat within this time.
_EXPIRY = {"query": 300}
_LONGEST_EXPIRY = 24 * 3600


@dataclass
class _Sent:
    queue: str
    at: float
    accounted_for: float
    started: bool = False


class ClusterExecutor:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._replies = f"scenedex:replies:{secrets.token_hex(8)}"
        self._sent: dict[str, _Sent] = {}
        self._workers: list[Heartbeat] | None = None
        self._reviewed = time.monotonic()

    def slots(self, queue: str) -> int:
        if self._workers is None:
            self._workers = patiently(self._broker.workers)
        return sum(worker.slots.get(queue, 0) for worker in self._workers)

    def send(self, ticket: str, queue: str, kind: str, text: str) -> None:
        expires = _EXPIRY.get(queue, _LONGEST_EXPIRY)
        at = patiently(lambda: self._broker.send(queue, ticket, self._replies, kind, text, expires))
        self._sent[ticket] = _Sent(queue, at, time.monotonic())

    def poll(self, wait: float) -> list[tuple[str, str | Mishap]]:
        ended = self._receive(wait)
        if time.monotonic() - self._reviewed > HEARTBEAT / 2:
            while more := self._receive(0):  # A reply that has not been read yet is not lost.
                ended += more
            ended += patiently(self._review)
        return ended

    def close(self) -> None:
        """Tasks that are still queued run for nothing, or expire."""

    def _receive(self, wait: float) -> list[tuple[str, str | Mishap]]:
        replies = patiently(lambda: self._broker.receive(self._replies, wait))
        for ticket, _ in replies:
            self._sent.pop(ticket, None)
        return [(ticket, Mishap.CRASHED if text == CRASHED else text) for ticket, text in replies]

    def _review(self) -> list[tuple[str, str | Mishap]]:
        """The tasks that for a while have been neither in their queue nor under a worker's lease."""
        oldest = {queue: self._broker.oldest_sent(queue) for queue in {sent.queue for sent in self._sent.values()}}
        self._workers = self._broker.workers()
        running = {ticket for worker in self._workers for ticket in worker.tickets}
        now = time.monotonic()
        unwatched, self._reviewed = max(now - self._reviewed - HEARTBEAT, 0), now
        gone: list[tuple[str, str | Mishap]] = []
        for ticket, sent in list(self._sent.items()):
            sent.started |= ticket in running
            sent.accounted_for = min(sent.accounted_for + unwatched, now)
            if ticket in running or (not sent.started and sent.at >= oldest[sent.queue]):
                sent.accounted_for = now
            elif now - sent.accounted_for > _GRACE:
                gone.append((ticket, Mishap.LAPSED if self._sent.pop(ticket).started else Mishap.LOST))
        return gone
