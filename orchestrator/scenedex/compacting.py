"""Merging shards and reclaiming space, while readers and writers run."""

import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from scenedex import indexing
from scenedex.dispatch.loop import Dispatcher
from scenedex_storage import shards
from scenedex_storage.catalog import Catalog
from scenedex_storage.entry import Change, Entry, Ref, State, shard_key, shard_number
from scenedex_storage.log import Log
from scenedex_storage.objects import FOLDERS
from scenedex_workers import messages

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


def compact(log: Log, dispatcher: Dispatcher, grace: float) -> CompactReport:
    log.require(log.newest_listed())
    before = _usage(log)
    log.retrying(lambda: _rewrite_shards(log, dispatcher))
    log.retrying(lambda: _purge_segments(log, dispatcher))
    stale = (
        found.key
        for folder in FOLDERS
        for found in log.objects.store.list(folder)
        if time.time() - found.modified >= grace
    )
    sweep(log, set(stale))
    log.checkpoint()
    after = _usage(log)
    return CompactReport(before[0], after[0], before[1], after[1])


def sweep(log: Log, strays: set[str]) -> None:
    """Delete what the collection no longer needs, and those `strays` that it never did.

    The commit is a fence: after it no writer can publish these objects, and a reader that misses one starts again.
    """
    doomed: list[str] = []

    def decide(catalog: Catalog) -> Entry | None:
        doomed[:] = sorted((catalog.objects.keys() | strays) - catalog.referenced())
        return Entry(Change(doomed=tuple(doomed))) if doomed else None

    log.commit(decide)
    for key in doomed:
        log.objects.store.delete(key)
    log.objects.trim_cache(log.catalog.objects)


def _usage(log: Log) -> tuple[int, int]:
    listed = [found for folder in FOLDERS for found in log.objects.store.list(folder)]
    return sum(found.key.startswith("shards/") for found in listed), sum(found.size for found in listed)


def _rewrite_shards(log: Log, dispatcher: Dispatcher) -> None:
    with log.lock:
        groups = _plan(log.refresh())
    for start in range(0, len(groups), _ROUND):
        some = groups[start : start + _ROUND]
        _move(
            log,
            some,
            dispatcher.gather("Rewriting shards", (messages.Rewrite(log.objects.address, where) for where in some)),
        )
        sweep(log, set())


def _plan(catalog: Catalog) -> list[list[shards.Slots]]:
    """The live slots of small or holed shards, in groups that each make one shard."""
    rows = catalog.rows[["shard", "slot"]][catalog.positions()]
    live = {
        shard_key(run.shard): shards.Slots(run.shard, sorted(set(run.slots)))
        for run in shards.locate(rows[shards.by_shard(rows)])
    }
    holed = {key for key, run in live.items() if len(run.slots) < catalog.objects[key].rows}
    by_families = defaultdict(list)
    for key, run in live.items():
        if key in holed or len(run.slots) < _SMALL:
            by_families[catalog.objects[key].families].append(Ref(key, 0, 0, len(run.slots)))
    groups = (group for refs in by_families.values() for group in indexing.packed(refs, _SHARD_ROWS))
    return [[live[ref.key] for ref in group] for group in groups if len(group) > 1 or group[0].key in holed]


def _move(log: Log, groups: list[list[shards.Slots]], written: list[Ref]) -> None:
    def decide(catalog: Catalog) -> Entry:
        usable = [(where, ref) for where, ref in zip(groups, written, strict=True) if ref.key not in catalog.fenced]
        new = {
            old: (shard_number(ref.key), slot)
            for where, ref in usable
            for slot, old in enumerate((run.shard, slot) for run in where for slot in run.slots)
        }
        emptied = np.array(list({shard for shard, _ in new}), np.uint64)
        rows = catalog.rows[np.isin(catalog.rows["shard"], emptied) & (catalog.rows["state"] == State.IMAGE)]
        rows[["shard", "slot"]] = [new.get(old, old) for old in rows[["shard", "slot"]].tolist()] or rows[
            ["shard", "slot"]
        ]
        return catalog.entry(Change(tuple(ref for _, ref in usable)), rows)

    log.commit(decide)


def _purge_segments(log: Log, dispatcher: Dispatcher) -> None:
    with log.lock:
        catalog = log.refresh()
        live, keys = catalog.rows["hash"][catalog.positions()], list(catalog.segments)
    holed = [key for key in keys if not np.isin(log.objects.open(key).column("hash"), live).all()]
    indexing.Merger(log, dispatcher).now(purge=holed)
    indexing.catch_up(log, dispatcher)  # An image may have come back while its vector was being dropped.
