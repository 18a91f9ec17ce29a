"""Keeping the index of described corners complete, in few parts."""

from collections.abc import Sequence

import numpy as np

from scenedex.dispatch.loop import Dispatcher, Timeouts
from scenedex.model.index import distinct_contents, merge_groups, partition_rows
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format import shards
from scenedex_storage.format.objects import Ref
from scenedex_workers.duplicates.records import CORNER_INDEX
from scenedex_workers.tasks import messages

_ROUND = 32  # Parts written between commits, so that a stopped run keeps most of its work.


def ensure_corner_index(workspace: Workspace, timeouts: Timeouts) -> None:
    with workspace.indexing, workspace.dispatcher(timeouts=timeouts) as dispatcher:
        update_corner_index(workspace.log(), dispatcher)


def update_corner_index(log: Log, dispatcher: Dispatcher) -> int:
    """Index every content that has a thumbnail. Returns the entry up to which that holds, as others may add more."""
    sequence = log.refresh().sequence
    while not log.retrying(lambda: _add_missing(log, dispatcher)):
        pass
    log.retrying(lambda: _merge(log, dispatcher, purge=False))
    return sequence


def purge_corner_index(log: Log, dispatcher: Dispatcher) -> None:
    """Drop the contents that the collection no longer has. One that comes back is indexed when it is needed."""
    log.retrying(lambda: _merge(log, dispatcher, purge=True))


def replace_derived(log: Log, old: Sequence[str], new: Sequence[Ref]) -> bool:
    """Publish derived tables in place of others, unless another writer has replaced those or cleaned these away."""
    keys = [ref.key for ref in new]

    def decide(catalog: Catalog) -> Entry | None:
        current = catalog.objects.keys() >= set(old) and catalog.fenced.isdisjoint(keys)
        return Entry(Change(tuple(new), doomed=tuple(old))) if current else None

    committed = log.commit(decide)
    for key in old if committed else keys:
        log.objects.store.delete(key)
    return committed


def _add_missing(log: Log, dispatcher: Dispatcher) -> bool:
    catalog = log.refresh()
    rows = distinct_contents(catalog, [shards.THUMBNAIL])
    indexed = [log.objects.open(ref.key).column("hash") for ref in catalog.derived(CORNER_INDEX)]
    rows = rows[~np.isin(rows["hash"], np.concatenate([np.empty(0, np.uint64), *indexed]))]
    work = partition_rows(rows[shards.by_shard(rows)], dispatcher)
    for start in range(0, len(work), _ROUND):
        requests = (messages.IndexCorners(log.objects.address, where) for where in work[start : start + _ROUND])
        if not replace_derived(log, [], dispatcher.gather("Indexing corners", requests)):
            return False
    return True


def _merge(log: Log, dispatcher: Dispatcher, *, purge: bool) -> None:
    catalog = log.refresh()
    parts = catalog.derived(CORNER_INDEX)
    groups = merge_groups(parts)
    if purge:
        live, grouped = catalog.attribute("hash", catalog.positions()), {ref for group in groups for ref in group}
        alone = (ref for ref in parts if ref not in grouped)
        groups += [[ref] for ref in alone if not np.isin(log.objects.open(ref.key).column("hash"), live).all()]
    for group in groups:  # One at a time, since a merge holds its parts in memory.
        keys = [ref.key for ref in group]
        merged = dispatcher.gather("Merging corners", [messages.MergeCorners(log.objects.address, keys, purge)])
        replace_derived(log, keys, merged)
