"""Checking the store against its checksums."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from scenedex.progress import Watcher
from scenedex_storage.catalog.log import Log, checkpoint_key, entry_key
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import DamagedObjectError, MissingObjectError
from scenedex_storage.format.objects import HEAD

_READERS = 4


@dataclass(frozen=True)
class VerifyReport:
    """`damaged` names objects, and `images` counts those whose blocks were in them.

    After a repair, `remaining` names the objects that could not be replaced yet. `waiting` counts the
    images whose files are needed for that, and `waiting_for` names the first hundred of those files.
    """

    ok: bool
    objects: int
    damaged: list[str]
    images: int
    repaired: bool = False
    remaining: list[str] = field(default_factory=list)
    waiting: int = 0
    waiting_for: list[str] = field(default_factory=list)


def verify_store(log: Log, watcher: Watcher) -> VerifyReport:
    catalog = log.catalog
    keys = sorted(catalog.referenced())
    failed = _damaged_history(log, catalog, watcher)
    if catalog.format > 1 and catalog.sequence and not log.head():
        failed.append(HEAD)
    intact = _each(watcher, "Verifying", keys, lambda key: log.objects.is_intact(catalog.objects[key]))
    lost = [key for key, whole in zip(keys, intact, strict=True) if not whole or catalog.objects[key].lost]
    needed = log.refresh().referenced()  # What another writer has replaced meanwhile is no loss.
    damaged = failed + [key for key in lost if key in needed]
    entries = catalog.sequence + 1 - catalog.start
    return VerifyReport(not damaged, entries + len(keys), damaged, len(log.catalog.stored_in(damaged)))


def _damaged_history(log: Log, catalog: Catalog, watcher: Watcher) -> list[str]:
    """The entries that do not read or do not chain, and the checkpoints that are not of this log."""
    sequences = range(catalog.start, catalog.sequence + 1)
    read = _each(watcher, "Verifying the log", list(map(entry_key, sequences)), partial(_link, log))
    links = dict(zip(sequences, read, strict=True))

    def follows(link: tuple[int, int] | None, sequence: int) -> bool:
        before = links.get(sequence)
        return link is not None and (before is None or link[1] in (0, before[0]))

    damaged = [entry_key(sequence) for sequence, link in links.items() if not follows(link, sequence - 1)]
    doubted = [each for each in log.listed("checkpoints") if not follows(_link(log, checkpoint_key(each)), each)]
    # A newer checkpoint may have taken the place of one.
    return damaged + [checkpoint_key(each) for each in log.listed("checkpoints") if each in doubted]


def _link(log: Log, key: str) -> tuple[int, int] | None:
    """An entry's digest, and that of the entry before it."""
    with suppress(MissingObjectError, DamagedObjectError):
        digest, entry = log.read(key)
        return digest, entry.previous
    return None


def _each[Result](watcher: Watcher, stage: str, keys: Sequence[str], read: Callable[[str], Result]) -> Iterator[Result]:
    def watched(key: str) -> Result:
        watcher.check()
        return read(key)

    with ThreadPoolExecutor(_READERS) as readers:
        for done, result in enumerate(readers.map(watched, keys), 1):
            watcher.progress(stage, done, len(keys))
            yield result
