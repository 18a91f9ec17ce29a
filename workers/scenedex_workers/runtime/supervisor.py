"""`scenedex worker`: keeps its slots running, renews their leases, and reports one that dies in a task."""

import logging
import multiprocessing
import os
import secrets
import signal
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from scenedex_storage.errors import RefusedError, UnavailableError, UsageError
from scenedex_workers.runtime import slot
from scenedex_workers.runtime.broker import CRASHED, HEARTBEAT, Broker, Heartbeat, host_queue, own_queue
from scenedex_workers.tasks.messages import QUEUES
from scenedex_workers.tasks.running import ENVIRONMENT, seconds_per_image

_log = logging.getLogger("scenedex.worker")
_spawning = multiprocessing.get_context("spawn")


class _Slot:
    def __init__(self, queues: list[str]) -> None:
        self.queues = queues
        self.process: BaseProcess | None = None
        self.held = _spawning.RawArray("c", 256)
        self.refusal = _spawning.RawArray("c", 1024)

    @property
    def task(self) -> list[str]:
        """The ticket and the reply list of the running task, or nothing."""
        held = list(self.held.value.decode().split())
        return held if len(held) == 2 else []

    @property
    def tickets(self) -> list[str]:
        """For the heartbeat: the running task's ticket, RECEIVING, or nothing."""
        return list(self.held.value.decode().split()[:1])

    def start(self, url: str, name: str) -> None:
        self.held.value = b""
        queues = [*self.queues, *(own_queue(queue, name) for queue in self.queues), host_queue()]
        self.process = _spawning.Process(
            target=slot.serve, args=(url, queues, name, self.held, self.refusal, os.getpid())
        )
        self.process.start()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None


def work(url: str, queues: Sequence[str], concurrency: int) -> None:
    """Serve until SIGINT, SIGTERM or a lasting fault of Redis.

    Ingest and reduce share `concurrency` slots; queries get their own.
    """
    seconds_per_image()  # A wrong setting stops this worker now, and not someone's ingest later.
    if not queues or not set(queues) <= set(QUEUES):
        raise UsageError(f"the queues are {', '.join(QUEUES)}")
    broker, name = Broker(url), f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
    batches = [queue for queue in queues if queue != "query"]
    slots = [_Slot(batches or ["query"]) for _ in range(concurrency)]
    if batches and "query" in queues:
        slots.append(_Slot(["query"]))
    os.environ.update(ENVIRONMENT)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    slot.log_as_json()
    _log.info("worker started", extra={"worker": name, "queues": list(queues), "slots": len(slots)})
    try:
        _supervise(broker, url, name, slots)
    except KeyboardInterrupt:
        _log.info("worker stopped", extra={"worker": name})
    finally:
        for each in slots:
            each.stop()
        with suppress(UnavailableError, RefusedError):
            broker.leave(name)


def _supervise(broker: Broker, url: str, name: str, slots: list[_Slot]) -> None:
    capacity = {queue: count for queue in QUEUES if (count := sum(queue in each.queues for each in slots))}
    away = False
    while True:
        try:
            tickets = [ticket for each in slots for ticket in each.tickets]
            broker.beat(Heartbeat(name, socket.gethostname(), capacity, tickets, broker.now()))
            for each in slots:
                if each.process and not each.process.is_alive():
                    if each.refusal.value:
                        raise RefusedError(each.refusal.value.decode(errors="replace"))
                    _log.warning("slot ended", extra={"status": each.process.exitcode, "in_task": bool(each.task)})
                    if each.task:
                        broker.reply(each.task[1], each.task[0], CRASHED)
                    each.stop()
                elif away and not each.task:
                    each.stop()  # Its connection may be dead without its knowing.
                if not each.process:
                    each.start(url, name)
            away = False
            wait([each.process.sentinel for each in slots if each.process], HEARTBEAT)
        except UnavailableError as error:
            if not away:
                _log.warning("waiting for the broker", extra={"error": str(error)})
            away = True
            time.sleep(HEARTBEAT / 2)
