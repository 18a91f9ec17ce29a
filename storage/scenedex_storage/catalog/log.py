"""The commit log. Creating `log/N+1`, only if it is absent, is the single commit point."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from scenedex_storage.catalog import format_1
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.texts import Texts
from scenedex_storage.errors import DamagedLogError, DamagedObjectError, MissingObjectError, ScenedexError
from scenedex_storage.format import bundle
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.objects import HEAD, Objects

_FEWEST_ENTRIES = 32
_ROWS_PER_ENTRY = 2000  # Replaying an entry costs about as much as reading this many rows of a checkpoint.


class ReplacedStoreError(ScenedexError):
    """The store no longer holds the history that this process has followed."""


def entry_key(sequence: int) -> str:
    return f"log/{sequence:012d}"


def checkpoint_key(sequence: int) -> str:
    return f"checkpoints/{sequence:012d}"


_logs: WeakValueDictionary[Objects, Log] = WeakValueDictionary()
_opening = threading.Lock()


def log_of(objects: Objects) -> Log:
    """The log that this process follows for these objects, up to date. A store that was replaced is read anew."""
    if known := _logs.get(objects):
        with suppress(ReplacedStoreError, DamagedLogError):
            known.refresh()
            return known
    with _opening:
        if (log := _logs.get(objects)) is None or log is known:
            if known:
                objects.identify()
            log = _logs[objects] = Log(objects)
        return log


class Log:
    """One history of a store. `catalog` is its latest known snapshot.

    If the store is restored or made anew, every later call refuses, so that no work lands in another history.
    """

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._store, self._id, self._texts = objects.store, objects.address.id, Texts()
        self._following, self._writing = threading.Lock(), threading.RLock()
        self._replaced = False
        self._covered = 0  # A checkpoint that stands in for its own last entry, which is damaged.
        self.catalog = self._from_checkpoint()
        self._checkpointed = self.catalog.sequence
        while True:
            try:
                self._follow(self.head(), look_ahead=True)
                return
            except DamagedLogError:
                if not self._skip_to_start():
                    raise

    def refresh(self) -> Catalog:
        """The snapshot with the entries that others have committed."""
        catalog, head = self.catalog, self.head()
        current = head == (catalog.sequence, catalog.digest) and not self._replaced
        if current and self._digest_of(entry_key(catalog.sequence + 1)) is None:
            return catalog
        return self._follow(head, look_ahead=False)

    def commit(self, decide: Callable[[Catalog], Entry | None]) -> bool:
        """Commit what `decide` makes of the latest catalog. It is asked again if another writer comes first.

        Returns False if it decided on nothing.
        """
        with self._writing:
            while (entry := decide(catalog := self._before_writing())) is not None:
                self.objects.upgrade()
                if catalog.format == 1 or not catalog.sequence:  # So that no entry of format 2 is ever without one.
                    self.write_head(catalog.sequence, catalog.digest)
                if catalog.format == 1:
                    self._append(catalog, format_1.upgrade(catalog))
                elif self._append(catalog, entry):
                    return True
        return False

    def restart(self) -> None:
        """Commit the whole state as one entry, so that no earlier entry is needed again."""

        def whole(catalog: Catalog) -> Entry:
            entry = catalog.whole()
            return replace(entry, change=replace(entry.change, start=catalog.sequence + 1))

        self.commit(whole)

    def retrying[Result](self, read: Callable[[], Result]) -> Result:
        """Run `read` again if an object that it needed has been replaced and deleted meanwhile."""
        while True:
            sequence = self.catalog.sequence
            try:
                return read()
            except MissingObjectError:
                if self.refresh().sequence == sequence:
                    raise

    def checkpoint(self, *, factor: int = 1) -> None:
        """Write a checkpoint once replaying the newer entries takes `factor` times as long as reading one."""
        catalog = self.catalog
        due = factor * max(_FEWEST_ENTRIES, len(catalog.files) // _ROWS_PER_ENTRY)
        if catalog.sequence - self._checkpointed <= due or catalog.format == 1:
            return
        self._checkpointed = catalog.sequence
        self._store.create(checkpoint_key(catalog.sequence), catalog.whole().pack(self._texts))
        for sequence in self.listed("checkpoints"):
            if sequence < catalog.sequence:
                self._store.delete(checkpoint_key(sequence))

    def read(self, key: str) -> tuple[int, Entry]:
        """An entry or a checkpoint, with its digest."""
        data = self._store.get(key)
        packed = Bundle.of(key, data)
        return bundle.digest(data), (format_1.unpack if format_1.holds(packed) else Entry.unpack)(packed, self._texts)

    def listed(self, folder: str, after: str = "") -> list[int]:
        """The numbers of the entries or of the checkpoints, rising."""
        names = (found.key.partition("/")[2] for found in self._store.list(folder, after))
        return sorted(map(int, filter(str.isdecimal, names)))

    def head(self) -> tuple[int, int] | None:
        """The number and digest of a recent entry. Without it, the loss of the last entries could not be seen."""
        try:
            return Bundle.of(HEAD, self._store.get(HEAD)).meta(tuple[int, int])
        except MissingObjectError, DamagedObjectError:
            return None

    def write_head(self, sequence: int, digest: int) -> None:
        self._store.replace(HEAD, bundle.pack({}, (sequence, digest)))

    def _before_writing(self) -> Catalog:
        head = self.head()
        return self._follow(head, look_ahead=head != (self.catalog.sequence, self.catalog.digest))

    def _append(self, catalog: Catalog, entry: Entry) -> bool:
        entry = replace(entry, previous=catalog.digest, transaction=secrets.token_hex(8))
        sequence, data = catalog.sequence + 1, entry.pack(self._texts)
        key, digest = entry_key(sequence), bundle.digest(data)
        # The winner may be this very entry, from an attempt whose reply was lost.
        if not self._store.create(key, data) and self._digest_of(key) != digest:
            return False
        with self._following:
            if self.catalog is catalog:
                self.catalog = catalog.after([(sequence, digest, entry)])
        with suppress(ScenedexError):  # The commit stands without it.
            self.write_head(sequence, digest)
        return True

    def _follow(self, head: tuple[int, int] | None, *, look_ahead: bool) -> Catalog:
        """Apply the newer entries, and refuse a log that ends before `head`, or with `look_ahead` at any gap."""
        with self._following:
            self._replaced = self._replaced or not self._still_holds(self.catalog)
            if self._replaced:
                raise ReplacedStoreError(
                    f"{self._store.url} was restored or replaced while this ran; run the same command again"
                )
            newest = head[0] if head else 0
            catalog = self.catalog.after(self._entries_after(self.catalog))
            if look_ahead:
                newest = max([newest, *self.listed("log", entry_key(catalog.sequence))])
                catalog = catalog.after(self._entries_after(catalog))
            if catalog.sequence < newest:
                raise self._damage(catalog.sequence + 1, "is missing")
            if head and catalog.start <= head[0] < catalog.sequence and not self._leads_on(*head):
                raise self._damage(head[0] + 1, "does not follow the entry before it")
            self.catalog = catalog
            return catalog

    def _leads_on(self, sequence: int, digest: int) -> bool:
        """Whether the next entry follows this one. It does not after another history was copied over the store."""
        with suppress(MissingObjectError, DamagedObjectError):
            return self.read(entry_key(sequence + 1))[1].previous in (0, digest)
        return True

    def _entries_after(self, catalog: Catalog) -> Iterator[tuple[int, int, Entry]]:
        sequence, previous = catalog.sequence + 1, catalog.digest
        while True:
            try:
                digest, entry = self.read(entry_key(sequence))
            except MissingObjectError:
                return
            except DamagedObjectError:
                raise self._damage(sequence, "is damaged") from None
            if previous and entry.previous not in (0, previous):
                raise self._damage(sequence, "does not follow the entry before it")
            yield sequence, digest, entry
            sequence, previous = sequence + 1, digest

    def _still_holds(self, catalog: Catalog) -> bool:
        if not catalog.sequence:
            return self.objects.identify() == self._id
        if catalog.sequence == self._covered:
            later = self._digest_of(entry_key(catalog.sequence + 1))
            return later is not None or self._digest_of(checkpoint_key(catalog.sequence)) is not None
        return self._digest_of(entry_key(catalog.sequence)) == catalog.digest

    def _digest_of(self, key: str) -> int | None:
        try:
            return bundle.digest(self._store.get(key, 0, bundle.LEAD_BYTES))
        except MissingObjectError:
            return None

    def _from_checkpoint(self) -> Catalog:
        for sequence in reversed(self.listed("checkpoints")):
            try:
                checkpoint = self.read(checkpoint_key(sequence))[1]
            except MissingObjectError, DamagedObjectError:
                continue  # A checkpoint only saves time: the log holds everything.
            try:
                digest = self.read(entry_key(sequence))[0]
            except MissingObjectError, DamagedObjectError:
                digest, self._covered = checkpoint.previous, sequence
            if checkpoint.previous in (0, digest):  # If not, it was left from another history.
                return Catalog(self._texts).after([(sequence, digest, checkpoint)])
        return Catalog(self._texts)

    def _skip_to_start(self) -> bool:
        """Go on from the last entry that holds the whole state, if there is one ahead."""
        for sequence in reversed(self.listed("log", entry_key(self.catalog.sequence))):
            with suppress(MissingObjectError, DamagedObjectError):
                digest, entry = self.read(entry_key(sequence))
                if entry.change.start:
                    self.catalog = self.catalog.after([(sequence, digest, entry)])
                    return True
        return False

    def _damage(self, sequence: int, fault: str) -> DamagedLogError:
        url, key = self._store.url, entry_key(sequence)
        remedy = "restore it from a backup"
        if not self.listed("log", key):
            given_up = f"{url}/{HEAD}" if self._digest_of(key) is None else f"it and {url}/{HEAD}"
            remedy += f", or delete {given_up} to give up the collection's last changes"
        error = DamagedLogError(f"{url}/{key} {fault}; {remedy}")
        error.key = key
        return error
