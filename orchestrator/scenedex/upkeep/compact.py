"""Merging shards and reclaiming space, while readers and writers run."""

import time
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex.dispatch.loop import Dispatcher
from scenedex.model.corner_index import purge_corner_index
from scenedex.model.index import Merger, catch_up, packed
from scenedex.workspace import Workspace
from scenedex_storage.catalog.edits import moved_blocks
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format import shards
from scenedex_storage.format.objects import FOLDERS, Ref
from scenedex_storage.format.shards import shard_key, shard_number
from scenedex_workers.tasks import messages

GRACE = 3600  # Seconds for which an object that no entry names may still belong to a running writer.
_SHARD_ROWS = 512
_SMALL = 128
_ROUND = 64  # Shards written between commits, which bounds the extra space.


@dataclass(frozen=True)
class CompactReport:
    shards_before: int
    shards_after: int
    bytes_before: int
    bytes_after: int


def compact(workspace: Workspace, grace: float) -> CompactReport:
    with workspace.dispatcher() as dispatcher:
        return _compact(workspace.log(), dispatcher, grace)


def _compact(log: Log, dispatcher: Dispatcher, grace: float) -> CompactReport:
    before = _usage(log)
    log.retrying(lambda: _merge_shards(log, dispatcher))
    log.retrying(lambda: _purge_segments(log, dispatcher))
    purge_corner_index(log, dispatcher)
    log.retrying(lambda: Verdicts(log).tidy(keep=log.catalog.attribute("hash", log.catalog.positions())))
    stale = (
        found.key
        for folder in FOLDERS
        for found in log.objects.store.list(folder)
        if time.time() - found.modified >= (max(grace, GRACE) if folder == "tmp" else grace)  # No fence guards these.
    )
    sweep(log, set(stale))
    log.checkpoint()
    after = _usage(log)
    return CompactReport(before[0], after[0], before[1], after[1])


def sweep(log: Log, strays: set[str], *, only: Container[str] | None = None) -> None:
    """Delete what the collection no longer needs, and those `strays` that it never did, or `only` some of that.

    The commit is a fence: after it no writer can publish these objects, and a reader that misses one starts again.
    """
    doomed: list[str] = []

    def decide(catalog: Catalog) -> Entry | None:
        doomed[:] = [
            key
            for key in sorted((catalog.objects.keys() | strays) - catalog.referenced())
            if only is None or key in only
        ]
        return Entry(Change(doomed=tuple(doomed))) if doomed else None

    log.commit(decide)
    for key in doomed:
        log.objects.store.delete(key)
    log.objects.cache.trim()


def _usage(log: Log) -> tuple[int, int]:
    listed = [found for folder in FOLDERS for found in log.objects.store.list(folder)]
    return sum(found.key.startswith("shards/") for found in listed), sum(found.size for found in listed)


def rewrite_shards(
    log: Log, dispatcher: Dispatcher, groups: list[list[shards.Slots]], families: list[str] | None = None
) -> None:
    """Copy each group of slots into a new shard, or only these families of it, and move their images there."""
    requests = (messages.Rewrite(log.objects.address, where, families) for where in groups)
    _move(log, groups, dispatcher.gather("Rewriting shards", requests))


def live_slots(catalog: Catalog, keys: Iterable[str]) -> dict[str, shards.Slots]:
    """The slots that images use, for those of these shards that have any."""
    rows = catalog.places(catalog.stored_in(keys))
    return {
        shard_key(run.shard): shards.Slots(run.shard, sorted(set(run.slots)))
        for run in shards.locate(rows[shards.by_shard(rows)])
    }


def _merge_shards(log: Log, dispatcher: Dispatcher) -> None:
    groups = _plan(log.refresh())
    for start in range(0, len(groups), _ROUND):
        rewrite_shards(log, dispatcher, groups[start : start + _ROUND])
        sweep(log, set())


def _plan(catalog: Catalog) -> list[list[shards.Slots]]:
    """The live slots of small or holed shards, in groups that each make one shard. A damaged one stays as it is."""
    live = live_slots(catalog, (key for key, ref in catalog.objects.items() if not ref.lost))
    holed = {key for key, run in live.items() if len(run.slots) < catalog.objects[key].rows}
    by_families = defaultdict(list)
    for key, run in live.items():
        if key in holed or len(run.slots) < _SMALL:
            by_families[catalog.objects[key].families].append(Ref(key, 0, 0, len(run.slots)))
    groups = (group for refs in by_families.values() for group in packed(refs, _SHARD_ROWS))
    return [[live[ref.key] for ref in group] for group in groups if len(group) > 1 or group[0].key in holed]


def _move(log: Log, groups: list[list[shards.Slots]], written: list[Ref]) -> None:
    def decide(catalog: Catalog) -> Entry:
        usable = [(where, ref) for where, ref in zip(groups, written, strict=True) if ref.key not in catalog.fenced]
        new = {
            old: (shard_number(ref.key), slot)
            for where, ref in usable
            for slot, old in enumerate((run.shard, slot) for run in where for slot in run.slots)
        }
        images = catalog.stored_in({shard_key(shard) for shard, _ in new})
        places = catalog.records(images, "shard", "slot")
        places = np.array([new.get(old, old) for old in places.tolist()], places.dtype)
        return Entry(Change(tuple(ref for _, ref in usable)), moved_blocks(catalog, images, places))

    log.commit(decide)


def _purge_segments(log: Log, dispatcher: Dispatcher) -> None:
    catalog = log.refresh()
    live = catalog.attribute("hash")[catalog.positions()]
    holed = [key for key in catalog.segments if not np.isin(log.objects.open(key).column("hash"), live).all()]
    Merger(log, dispatcher).now(purge=holed)
    catch_up(log, dispatcher)  # An image may have come back while its vector was being dropped.
