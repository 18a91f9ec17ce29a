"""Keeping the published segments complete and few."""

from collections.abc import Container, Sequence
from functools import partial

import numpy as np

from scenedex.dispatch.loop import Dispatcher, Task
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import MissingObjectError, ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_storage.format.objects import Ref
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.tasks import messages

EXACT_UP_TO = 150_000  # Images. A larger collection's segments get lists.
_LARGEST = 200_000  # Rows in a segment, which bounds the memory of a merge.
_CROWD = 16
_PEERS = 8
_MOST_PER_TASK = 4096
_FEWEST_PER_TASK = 32


def distinct_contents(catalog: Catalog, families: Sequence[str], among: Array | None = None) -> Array:
    """One row for each distinct content that has these families, in order of hash."""
    positions = catalog.having(catalog.positions() if among is None else among, families)
    return catalog.places(catalog.one_for_each_content(positions))


def partition_rows(rows: Array, dispatcher: Dispatcher) -> list[list[shards.Slots]]:
    """Rows that are in shard order, divided among reduce tasks."""
    size = int(np.clip(-(-len(rows) // dispatcher.slots("reduce")), _FEWEST_PER_TASK, _MOST_PER_TASK))
    return [shards.locate(rows[start : start + size]) for start in range(0, len(rows), size)]


def merge_groups(segments: Sequence[Ref]) -> list[list[Ref]]:
    """Which segments to merge. One is rewritten only along with at least a quarter as many rows."""
    small = sorted((ref for ref in segments if ref.rows < _LARGEST // 2), key=lambda ref: (ref.rows, ref.key))
    while len(small) > 1 and small[-1].rows > 4 * sum(ref.rows for ref in small[:-1]) + _MOST_PER_TASK:
        small.pop()
    return [group for group in packed(small, _LARGEST) if len(group) > 1]


def largest(segments: Sequence[Ref]) -> tuple[str, ...]:
    """The keys of a few large segments, whose centres a new one can share."""
    return tuple(ref.key for ref in sorted(segments, key=lambda ref: (-ref.rows, ref.key))[:_PEERS])


def packed(refs: Sequence[Ref], most: int) -> list[list[Ref]]:
    """Consecutive objects in groups of at most `most` rows."""
    groups: list[list[Ref]] = []
    rows = most + 1
    for ref in refs:
        if rows + ref.rows > most:
            groups.append([])
            rows = 0
        groups[-1].append(ref)
        rows += ref.rows
    return groups


def catch_up(log: Log, dispatcher: Dispatcher, *, replacing: Container[str] = ()) -> None:
    """Project the images that the published model has no vector for, or only in the segments that it is `replacing`."""
    catalog = log.refresh()
    if not (model := catalog.model):
        return
    recipe = Recipe.of(model.recipe)
    if not recipe.is_stored_as(model.recipe):
        return  # The projection is for other extractors' blocks.
    old = [key for key in catalog.segments if key in replacing]
    keys = [key for key in catalog.segments if key not in replacing]
    rows = distinct_contents(catalog, recipe.indexed_families)
    indexed = np.concatenate([np.empty(0, np.uint64), *(log.objects.open(key).column("hash") for key in keys)])
    rows = rows[~np.isin(rows["hash"], indexed)]
    work = partition_rows(rows[shards.by_shard(rows)], dispatcher)
    parts = dispatcher.gather(
        "Projecting",
        (messages.Project(log.objects.address, recipe, model.projection, where) for where in work),
    )
    if (parts or old) and not _replace(log, model.projection, old, parts):
        return catch_up(log, dispatcher, replacing=replacing)
    Merger(log, dispatcher).now()


class Merger:
    def __init__(self, log: Log, dispatcher: Dispatcher) -> None:
        self._log, self._dispatcher = log, dispatcher
        self._running = 0

    def now(self, *, purge: Sequence[str] = ()) -> None:
        """Merge small segments, and rewrite those in `purge` without the contents that were removed."""
        published = self._published()
        groups = merge_groups(published)
        grouped = {ref.key for group in groups for ref in group}
        self._start(groups + [[ref] for ref in published if ref.key in purge and ref.key not in grouped], bool(purge))
        self._dispatcher.drain()

    def when_crowded(self) -> None:
        """Start a merge beside an ingest, whose batches each add a segment."""
        if not self._running and sum(ref.rows <= _MOST_PER_TASK for ref in self._published()) >= _CROWD:
            self._start(merge_groups(self._published()), False, messages.MergeBesideIngest)

    def _published(self) -> list[Ref]:
        catalog = self._log.catalog
        return [catalog.objects[key] for key in catalog.segments]

    def _start(self, groups: list[list[Ref]], purge: bool, kind: type[messages.Merge] = messages.Merge) -> None:
        catalog = self._log.catalog
        for group in groups:
            keys = [ref.key for ref in group]
            peers = [ref for ref in self._published() if ref not in group]
            request = kind(self._log.objects.address, keys, catalog.count() > EXACT_UP_TO, purge, largest(peers))
            self._dispatcher.add(
                Task(request, partial(self._done, catalog.require_model().projection, keys), self._failed)
            )
            self._running += 1

    def _done(self, projection: str, old: list[str], merged: Ref) -> None:
        self._running -= 1
        _replace(self._log, projection, old, [merged])

    def _failed(self, error: ScenedexError) -> None:
        self._running -= 1
        if not isinstance(error, MissingObjectError):  # If so, another writer has merged them.
            raise error


def _replace(log: Log, projection: str, old: list[str], new: list[Ref]) -> bool:
    """Publish segments in place of others, unless another writer has replaced the model or those."""
    keys = tuple(ref.key for ref in new)

    def decide(catalog: Catalog) -> Entry | None:
        current = catalog.require_model().projection == projection and set(old) <= set(catalog.segments)
        change = Change(tuple(new), segments=keys, dropped_segments=tuple(old), doomed=tuple(old))
        return Entry(change) if current and catalog.fenced.isdisjoint(keys) else None

    committed = log.commit(decide)
    for key in old if committed else keys:
        log.objects.store.delete(key)
    return committed
