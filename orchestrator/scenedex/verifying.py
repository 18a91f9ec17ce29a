"""Checking the store against its checksums."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from scenedex import editing
from scenedex.watching import Watcher
from scenedex_storage.catalog import Catalog
from scenedex_storage.columns import Array
from scenedex_storage.entry import Entry, State, shard_number
from scenedex_storage.errors import DamagedObjectError, MissingObjectError
from scenedex_storage.log import Log, entry_key

_READERS = 4


@dataclass(frozen=True)
class VerifyReport:
    """`damaged` names objects, and `images` counts those whose blocks were in them."""

    ok: bool
    objects: int
    damaged: list[str]
    images: int
    repaired: bool = False


def verify(log: Log, watcher: Watcher) -> VerifyReport:
    newest = log.newest_listed()
    with log.lock:
        catalog = log.refresh()
        refs = {key: catalog.objects[key] for key in catalog.referenced()}
    keys = [*map(entry_key, range(1, max(newest, catalog.sequence) + 1)), *sorted(refs)]

    def is_intact(key: str) -> bool:
        watcher.check()
        try:
            return (
                log.objects.is_intact(refs[key]) if key in refs else bool(Entry.unpack(key, log.objects.store.get(key)))
            )
        except (MissingObjectError, DamagedObjectError):
            return False

    failed = []
    with ThreadPoolExecutor(_READERS) as readers:
        for done, (key, intact) in enumerate(zip(keys, readers.map(is_intact, keys), strict=True), 1):
            watcher.progress("Verifying", done, len(keys))
            failed += [] if intact else [key]
    with log.lock:
        needed = log.refresh().referenced()  # What another writer has replaced meanwhile is no loss.
        damaged = [key for key in failed if key in needed or key not in refs]
        return VerifyReport(not damaged, len(keys), damaged, len(_stored_in(catalog, damaged)))


def queue_for_extraction(log: Log, damaged: list[str]) -> Array:
    """Mark the images of damaged shards as failed, so that any ingest reads them again. Their labels stay."""

    def edit(catalog: Catalog, rows: Array) -> Array:
        affected = rows["state"] == State.IMAGE
        rows["state"], rows["shard"] = State.RETRY, 0
        rows["cause"] = catalog.text_number("its stored features were damaged; ingest it again")
        return np.asarray(affected)

    with log.lock:
        positions = _stored_in(log.catalog, damaged)
        editing.edit_rows(log, positions, edit)
    return positions


def _stored_in(catalog: Catalog, keys: list[str]) -> Array:
    numbers = np.array([shard_number(key) for key in keys if key.startswith("shards/")], np.uint64)
    return np.flatnonzero(np.isin(catalog.rows["shard"], numbers) & (catalog.rows["state"] == State.IMAGE))
