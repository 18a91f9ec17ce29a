"""Failures on purpose: in a store's calls, and of a cluster's processes."""

import json
import os
import signal
import time
from contextlib import suppress

import psutil
from services import SCENEDEX, Service, wait_until

from scenedex.progress import Watcher
from scenedex_storage.errors import UnavailableError
from scenedex_storage.stores.folder import FolderStore
from scenedex_storage.stores.s3 import S3Store
from scenedex_workers.runtime.broker import Broker
from scenedex_workers.tasks import running

PARTS = ("pool child", "worker", "orchestrator", "redis", "flush", "minio")


class InProcess:
    """An executor that runs tasks here, where a test's patches reach them."""

    def __init__(self, *_):
        self._tasks = []

    def slots(self, queue):
        return 1

    def send(self, ticket, queue, kind, text):
        self._tasks.append((ticket, kind, text))

    def poll(self, wait):
        tasks, self._tasks = self._tasks, []
        try:
            return [(ticket, running.run(kind, text)) for ticket, kind, text in tasks]
        finally:
            signal.alarm(0)

    def close(self):
        pass


class Deadline(Watcher):
    """Fails a run that would wait without end, and keeps what it was shown."""

    def __init__(self, seconds):
        super().__init__()
        self.shown, self._end = [], time.monotonic() + seconds

    def show(self, message):
        self.shown.append(message)

    def check(self):
        assert time.monotonic() < self._end, f"still waiting: {self.shown}"


class Crash(BaseException):
    """Stands for the end of the process: no handler catches it, and no later store call takes effect."""


class StoreFaults:
    """After `arm`, call number `at` is the one at which the process dies, or whose reply is lost."""

    def __init__(self, monkeypatch):
        self.arm(None, None)
        for store in (FolderStore, S3Store):
            for name in ("create", "get", "delete", "list"):
                monkeypatch.setattr(store, name, self._wrapped(getattr(store, name)))

    def arm(self, kind, at):
        self._kind, self._at, self.calls = kind, at, 0

    def _wrapped(self, method):
        def call(*arguments):
            self.calls += 1
            if self._kind == "crash" and self.calls > self._at:
                raise Crash
            if self._kind == "lost reply" and self.calls == self._at + 1:
                with suppress(Exception):
                    method(*arguments)
                raise UnavailableError("the reply was lost")
            return method(*arguments)

        return call


def disturbed(part, arguments, log, worker, redis, minio):
    """Run a command, and kill -9 one part once its tasks are under way.

    Returns the seconds from the part being back until a task next ends well.
    """

    def ended():
        return sum('"task ended"' in line and '"error"' not in line for line in worker.output.splitlines())

    before, broker = ended(), Broker(redis.url)
    with Service([SCENEDEX, *arguments], log, minio.access | {"SCENEDEX_BROKER": redis.url}) as command:
        wait_until(lambda: ended() > before or command.process.poll() is not None, pause=0.005)
        assert command.process.poll() is None, command.output
        if part == "pool child":
            for child in psutil.Process(worker.process.pid).children():
                if "spawn_main" in " ".join(child.cmdline()):
                    os.kill(child.pid, signal.SIGKILL)
        elif part == "flush":
            redis.client.flushall()
        else:
            service = {"worker": worker, "orchestrator": command, "redis": redis, "minio": minio}[part]
            service.kill()
            time.sleep(1.5)
            service.start()
        back, before = time.monotonic(), ended()
        wait_until(lambda: ended() > before or command.process.poll() is not None)
        resumed = time.monotonic() - back
        assert command.process.wait(240) == 0, command.output
    assert wait_until(broker.workers)
    return resumed


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def flip_column(file, name):
    """Flip a bit in the middle of the first column whose name starts so."""
    data = file.read_bytes()
    start = 24 + int.from_bytes(data[8:16], "little")
    column = next(value for key, value in json.loads(data[24:start])["columns"].items() if key.startswith(name))
    file.write_bytes(flipped(data, start + column["offset"] + column["length"] // 2))
