"""What every command works with: the open store, the place where tasks run, and the watcher."""

import copy
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Self

from scenedex.dispatch.executor import Executor
from scenedex.dispatch.loop import Dispatcher, Timeouts
from scenedex.progress import Watcher
from scenedex_storage.catalog.log import Log, log_of
from scenedex_storage.errors import UsageError
from scenedex_storage.format import marker
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.opening import open_store
from scenedex_storage.stores.retry import retry_for

if TYPE_CHECKING:
    from scenedex_workers.runtime.broker import Broker


class _Opened:
    """What is opened on first use, and shared by the copies of a workspace."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.objects: Objects | None = None
        self.log: Log | None = None  # The reference keeps the catalog in memory.
        self.broker: Broker | None = None


class Workspace:
    def __init__(
        self, store: str | os.PathLike[str], broker: str | None, workers: int | None, watcher: Watcher
    ) -> None:
        self.store, self.watcher = open_store(store), watcher
        self.isolates_uploads = False  # For a server: no file that it is sent is decoded in its own process.
        self.indexing = threading.Lock()  # So that searches at once build one missing index.
        self._broker_url, self._workers, self._opened = broker, workers, _Opened()

    def watched_by(self, watcher: Watcher) -> Self:
        workspace = copy.copy(self)
        workspace.watcher = watcher
        return workspace

    def objects(self, *, create: bool = False) -> Objects:
        with self._opened.lock:
            if not self._opened.objects:
                self._opened.objects = Objects(self.store, create=create)
                return self._opened.objects
        if create:
            marker.create(self._opened.objects.store)  # The store may have been deleted.
        return self._opened.objects

    def log(self) -> Log:
        """The log, up to date. A command asks once, so that all its steps are in one history."""
        log = self._opened.log = log_of(self.objects())
        return log

    def read[Result](self, reader: Callable[[Log], Result]) -> Result:
        """Run `reader`, and again if another writer replaces an object that it needs."""
        log = self.log()
        return log.retrying(lambda: reader(log))

    @property
    def broker(self) -> Broker | None:
        if self._broker_url and not self._opened.broker:
            from scenedex_workers.runtime.broker import Broker

            self._opened.broker = Broker(self._broker_url)
        return self._opened.broker

    def executor(self, workers: int | None = None) -> Executor:
        if self.broker:
            from scenedex.dispatch.cluster import ClusterExecutor

            return ClusterExecutor(self.broker)
        from scenedex.dispatch.local import LocalExecutor

        at_least(1, workers=self._workers if workers is None else workers)
        return LocalExecutor(workers or self._workers)

    @contextmanager
    def dispatcher(self, workers: int | None = None, timeouts: Timeouts | None = None) -> Iterator[Dispatcher]:
        """A dispatcher for long work, which waits out any outage."""
        with closing(self.executor(workers)) as executor, retry_for(math.inf, self.watcher.tell):
            yield Dispatcher(executor, self.watcher, timeouts)


def at_least(least: int, **numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < least:
            raise UsageError(f"{name} must be at least {least}")
