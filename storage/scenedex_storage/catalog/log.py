"""The commit log. Creating `log/N+1`, only if it is absent, is the single commit point."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from scenedex_storage.catalog import checkpoints, format_1
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.texts import Texts
from scenedex_storage.errors import DamagedLogError, DamagedObjectError, MissingObjectError, RefusedError, ScenedexError
from scenedex_storage.format import bundle
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.mapped import MappedFile
from scenedex_storage.format.objects import HEAD, Objects

_FEWEST_ENTRIES = 32
_ROWS_PER_ENTRY = 2000  # Replaying an entry costs about as much as reading this many rows of a checkpoint.
_MOST_ENTRIES = 256  # Replaying more would keep a command waiting for over half a second.
_LARGE = 150_000  # Files, from which a checkpoint is written to be mapped.
_LEAST_BYTES = 100  # For each file of such a checkpoint.


class ReplacedStoreError(ScenedexError):
    """The store no longer holds the history that this process has followed."""


def entry_key(sequence: int) -> str:
    return f"log/{sequence:012d}"


def checkpoint_key(sequence: int) -> str:
    return f"checkpoints/{sequence:012d}"


_logs: WeakValueDictionary[Objects, Log] = WeakValueDictionary()
_opening = threading.Lock()


def log_of(objects: Objects) -> Log:
    """The log that this process follows for these objects, up to date.

    It is read anew if the store was replaced, or to map a newer checkpoint, or another in place of a damaged one.
    """
    if known := _logs.get(objects):
        with suppress(ReplacedStoreError, DamagedLogError, DamagedObjectError):
            if not known.is_outgrown():
                known.refresh()
                return known
    with _opening:
        if (log := _logs.get(objects)) is None or log is known:
            if known:
                objects.identify()
            log = _logs[objects] = Log(objects, thorough=bool(known and not known.is_sound()))
        return log


class Log:
    """One history of a store. `catalog` is its latest known snapshot.

    If the store is restored or made anew, every later call refuses, so that no work lands in another history.
    A large checkpoint is checked as it is used. With `thorough` it is checked at once, and passed over if damaged.
    """

    def __init__(self, objects: Objects, *, thorough: bool = False) -> None:
        self.objects = objects
        self._store, self._id, self._texts = objects.store, objects.address.id, Texts()
        self._following, self._writing = threading.Lock(), threading.RLock()
        self._replaced = False
        try:
            self._open(thorough)
        except DamagedObjectError:
            self._open(True)

    def _open(self, thorough: bool) -> None:
        self._covered = 0  # A checkpoint that stands in for its own last entry, which is damaged.
        self._mapped: MappedFile | None = None
        self.catalog = self._from_checkpoint(thorough)
        rows = self.catalog.rows_set if self.catalog.format > 1 else 0  # A large one of format 1 is soon replaced.
        self._opened_at = self._checkpointed = self.catalog.sequence, rows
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
        current = head == (catalog.sequence, catalog.digest) and not self._replaced and self.is_sound()
        if current and self._digest_of(entry_key(catalog.sequence + 1)) is None:
            return catalog
        return self._follow(head, look_ahead=False)

    def is_sound(self) -> bool:
        """Whether the mapped checkpoint, if there is one, has shown no damage."""
        return not self._mapped or self._mapped.is_sound()

    def is_outgrown(self) -> bool:
        """Whether a newer checkpoint would let this process share much that it now holds on its own."""
        if len(self.catalog.files) < _LARGE or not self._is_due(self._opened_at, 1):
            return False
        return any(sequence > self._newest_seen for sequence in self._checkpoints())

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
        """Write a checkpoint if one is due. A `factor` lets that many times as much pile up first."""
        catalog = self.catalog
        if not self._is_due(self._checkpointed, factor) or catalog.format == 1:
            return
        self._checkpointed = catalog.sequence, catalog.rows_set
        entry = catalog.whole()
        data = checkpoints.pack(entry, self._texts, *catalog.worked_out()) if len(catalog.files) >= _LARGE else None
        self._store.create(checkpoint_key(catalog.sequence), data or entry.pack(self._texts))
        for sequence in self.listed("checkpoints"):
            if sequence < catalog.sequence:
                self._store.delete(checkpoint_key(sequence))

    def read(self, key: str) -> tuple[int, Entry]:
        """An entry or a checkpoint, with its digest."""
        packed = Bundle.of(key, self._store.get(key))
        if checkpoints.is_for_mapping(packed):
            packed.check()
        return packed.digest, (format_1.unpack if format_1.holds(packed) else Entry.unpack)(packed, self._texts)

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

    def _is_due(self, since: tuple[int, int], factor: int) -> bool:
        """Whether replaying the entries since a sequence number and a count of rows takes too long."""
        catalog = self.catalog
        entries, files = catalog.sequence - since[0], len(catalog.files)
        if files >= _LARGE:  # A mapped checkpoint opens at once, so even one long entry counts.
            entries += (catalog.rows_set - since[1]) // _ROWS_PER_ENTRY
        return entries > factor * max(_FEWEST_ENTRIES, min(files // _ROWS_PER_ENTRY, _MOST_ENTRIES))

    def _checkpoints(self) -> dict[int, int]:
        """The size of each checkpoint, the newest first."""
        named = ((found.key.partition("/")[2], found.size) for found in self._store.list("checkpoints"))
        return dict(sorted(((int(name), size) for name, size in named if name.isdecimal()), reverse=True))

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
            if not self.is_sound():
                raise DamagedObjectError.of(checkpoint_key(self._opened_at[0]))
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

    def _from_checkpoint(self, thorough: bool) -> Catalog:
        sizes = self._checkpoints()
        self._newest_seen = max(sizes, default=0)
        for sequence, size in sizes.items():
            self._texts, key = Texts(), checkpoint_key(sequence)
            try:
                mapped = self._map(key, thorough) if size >= _LARGE * _LEAST_BYTES else None
                stored = checkpoints.Stored.of(mapped, self._texts) if mapped else None
                checkpoint = stored.entry if stored else self.read(key)[1]
            except MissingObjectError, DamagedObjectError:
                if max(self._checkpoints(), default=0) > self._newest_seen:  # A newer one has just taken its place.
                    return self._from_checkpoint(thorough)
                continue  # A checkpoint only saves time: the log holds everything.
            try:
                digest = self.objects.open(entry_key(sequence)).digest
            except MissingObjectError, DamagedObjectError:
                digest, self._covered = checkpoint.previous, sequence
            if checkpoint.previous in (0, digest):  # If not, it was left from another history.
                if not stored:
                    return Catalog(self._texts).after([(sequence, digest, checkpoint)])
                self._mapped, catalog = mapped, Catalog.of_stored(stored, self._texts)
                catalog.sequence, catalog.digest = sequence, digest
                return catalog
        return Catalog(self._texts)

    def _map(self, key: str, thorough: bool) -> MappedFile | None:
        """None for a checkpoint that has to be read whole: a compressed one, or any without a writable cache."""
        digest = self._digest_of(key)

        def check(packed: Bundle) -> bool:
            if packed.digest != digest:  # A local copy from before the store was restored.
                raise DamagedObjectError.of(key)
            if thorough:
                packed.check()
            return checkpoints.is_for_mapping(packed)

        with suppress(RefusedError):
            file, is_for_mapping = self.objects.cache.map(key, check)
            return file if is_for_mapping else None
        return None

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
