"""The commit log. Creating `log/N+1`, only if it is absent, is the single commit point."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar
from weakref import WeakValueDictionary

from scenedex_storage.catalog import Catalog
from scenedex_storage.entry import Entry
from scenedex_storage.errors import DamagedLogError, DamagedObjectError, MissingObjectError
from scenedex_storage.objects import Objects

_Result = TypeVar("_Result")
_FEWEST_ENTRIES = 32
_ROWS_PER_ENTRY = 2000  # Replaying an entry costs about as much as reading this many rows of a checkpoint.


def entry_key(sequence: int) -> str:
    return f"log/{sequence:012d}"


_logs: "WeakValueDictionary[Objects, Log]" = WeakValueDictionary()


def log_of(objects: Objects) -> "Log":
    """The log that this process already follows for these objects, or a new one."""
    return _logs.get(objects) or _logs.setdefault(objects, Log(objects))


class Log:
    """A catalog that follows the log. Threads that share one hold `lock` while they read the catalog."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.lock = threading.RLock()
        self.catalog = Catalog()
        self._store = objects.store
        self._load_checkpoint()
        self._checkpointed = self.catalog.sequence
        with suppress(MissingObjectError):
            beyond = self.refresh().sequence + 2
            self._store.get(entry_key(beyond), 0, 1)
            self.require(beyond)

    def refresh(self) -> Catalog:
        """Apply the entries that others have committed."""
        with self.lock:
            while self._follow():
                pass
        return self.catalog

    def require(self, sequence: int) -> None:
        """Refuse a log that ends before an entry that is known to exist, as after a partial copy."""
        if self.refresh().sequence < sequence:
            raise self._damage(entry_key(self.catalog.sequence + 1))

    def newest_listed(self) -> int:
        names = (found.key.partition("/")[2] for found in self._store.list("log"))
        return max(map(int, filter(str.isdecimal, names)), default=0)

    def commit(self, decide: Callable[[Catalog], Entry | None]) -> bool:
        """Commit what `decide` makes of the latest catalog. It is asked again if another writer comes first.

        Returns False if it decided on nothing.
        """
        transaction = secrets.token_hex(8)
        with self.lock:
            while (entry := decide(self.refresh())) is not None:
                sequence = self.catalog.sequence + 1
                if self._store.create(entry_key(sequence), replace(entry, transaction=transaction).pack()):
                    self.catalog.apply(entry, sequence)
                    return True
                # The winner may be this very entry, from an attempt whose reply was lost.
                if (winner := self._follow()) and winner.transaction == transaction:
                    return True
        return False

    def retrying(self, read: Callable[[], _Result]) -> _Result:
        """Run `read` again if an object that it needed has been replaced and deleted meanwhile."""
        while True:
            sequence = self.catalog.sequence
            try:
                return read()
            except MissingObjectError:
                if self.refresh().sequence == sequence:
                    raise

    def checkpoint(self, *, patience: int = 1) -> None:
        """Write a checkpoint once replaying the newer entries takes `patience` times as long as reading one."""
        with self.lock:
            sequence = self.catalog.sequence
            due = patience * max(_FEWEST_ENTRIES, len(self.catalog.rows) // _ROWS_PER_ENTRY)
            if sequence - self._checkpointed <= due:
                return
            key = f"checkpoints/{sequence:012d}"
            self._store.create(key, self.catalog.snapshot().pack())
            self._checkpointed = sequence
        for found in self._store.list("checkpoints"):
            if found.key < key:
                self._store.delete(found.key)

    def _follow(self) -> Entry | None:
        key = entry_key(self.catalog.sequence + 1)
        try:
            entry = Entry.unpack(key, self._store.get(key))
        except MissingObjectError:
            return None
        except DamagedObjectError:
            raise self._damage(key) from None
        self.catalog.apply(entry, self.catalog.sequence + 1)
        return entry

    def _damage(self, key: str) -> DamagedLogError:
        error = DamagedLogError(f"{self._store.url}/{key} is damaged or missing; restore it from a backup")
        error.key = key
        return error

    def _load_checkpoint(self) -> None:
        for key in sorted((found.key for found in self._store.list("checkpoints")), reverse=True):
            try:
                self.catalog.apply(Entry.unpack(key, self._store.get(key)), int(key.partition("/")[2]))
                return
            except (MissingObjectError, DamagedObjectError):
                continue  # A checkpoint only saves time: the log holds everything.
