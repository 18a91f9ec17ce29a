"""Replacing damaged objects. Nothing is dropped before its replacement is committed."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from scenedex.dispatch.loop import Dispatcher
from scenedex.ingest.report import NAMED
from scenedex.ingest.run import Ingest
from scenedex.ingest.sources.presence import Presence
from scenedex.model.corner_index import replace_derived
from scenedex.model.fit import count_left_out, fit_projection, update_classifier
from scenedex.model.index import catch_up
from scenedex.upkeep.compact import live_slots, rewrite_shards, sweep
from scenedex.upkeep.verify import VerifyReport
from scenedex_storage.catalog.edits import commit_counted, moved_blocks
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import DamagedObjectError, MissingObjectError
from scenedex_storage.format import shards
from scenedex_storage.format.objects import HEAD, Objects, Ref
from scenedex_workers.duplicates.records import VERDICTS
from scenedex_workers.extract.recipe import Recipe


def repair_store(log: Log, dispatcher: Dispatcher, report: VerifyReport) -> VerifyReport:
    damaged = set(report.damaged)
    if any(key.startswith("log/") for key in damaged):
        log.restart()
    if HEAD in damaged:
        log.write_head(log.catalog.sequence, log.catalog.digest)
    for key in damaged:
        if key.startswith("checkpoints/"):
            log.objects.store.delete(key)
    whole = _note_losses(log, dispatcher, [key for key in report.damaged if key.startswith("shards/")])
    if len(log.catalog.waiting()):
        _extract_again(log, dispatcher)
    _rebuild_model(log, dispatcher, damaged)
    _drop_derived(log, damaged)
    sweep(log, set(), only=damaged)
    log.checkpoint()
    catalog = log.refresh()
    remaining, waiting = sorted((damaged - whole) & catalog.referenced()), catalog.waiting()
    return replace(
        report,
        ok=not remaining,
        repaired=True,
        remaining=remaining,
        waiting=len(waiting),
        waiting_for=list(catalog.paths(waiting[:NAMED])),
    )


def _note_losses(log: Log, dispatcher: Dispatcher, keys: list[str]) -> set[str]:
    """Record which families each shard has lost; the others stay in use. Returns those that are whole again."""
    known = log.catalog.objects
    refs = [replace(known[key], lost=_lost_families(log.objects, known[key])) for key in keys if key in known]

    def decide(catalog: Catalog) -> Entry | None:
        changed = tuple(ref for ref in refs if catalog.objects.get(ref.key, ref) != ref)
        return Entry(Change(changed)) if changed else None

    log.commit(decide)
    readable = {ref.key for ref in refs if not ref.lost}
    whole = {ref.key for ref in refs if ref.key in readable and log.objects.is_intact(ref)}
    if copies := [[slots] for slots in live_slots(log.catalog, readable - whole).values()]:
        rewrite_shards(log, dispatcher, copies)
    for ref in refs:
        if ref.lost == (shards.KEYPOINTS,):  # The thumbnails stand in for them, so no file is needed.
            sound = [family for family in ref.families if family not in ref.lost]
            rewrite_shards(log, dispatcher, [[slots] for slots in live_slots(log.catalog, [ref.key]).values()], sound)
    return whole


def _lost_families(objects: Objects, ref: Ref) -> tuple[str, ...]:
    def reads(family: str) -> bool:
        with suppress(MissingObjectError, DamagedObjectError):
            shard = objects.open(ref.key)
            shard.table(shards.of_families(shard.names, [family]))
            return True
        return False

    return tuple(family for family in ref.families if not reads(family))


def _extract_again(log: Log, dispatcher: Dispatcher) -> None:
    """Read the waiting images whose files are there and unchanged. An identical file serves as well."""
    _borrow_from_twins(log)
    catalog, presence = log.catalog, Presence(links_too=True)
    waiting = catalog.waiting()
    known = zip(catalog.paths(waiting), catalog.records(waiting, "size", "stamp", "hash").tolist(), strict=True)
    present = waiting[np.fromiter((presence.holds(path, *row) for path, row in known), bool, len(waiting))]
    with Ingest(log, dispatcher, Recipe.of(catalog.recipe), project=False) as ingest:
        ingest.revisit(present)
    for failure in ingest.report().failures:
        dispatcher.watcher.tell(f"{failure.path}: {failure.cause}")
    _borrow_from_twins(log)


def _borrow_from_twins(log: Log) -> None:
    def edit(catalog: Catalog) -> tuple[int, Entry]:
        waiting = catalog.waiting()
        twins = catalog.one_with_content(catalog.attribute("hash", waiting), Recipe.of(catalog.recipe).families)
        files = moved_blocks(catalog, waiting[twins >= 0], catalog.places(twins[twins >= 0]))
        return int((twins >= 0).sum()), Entry(files=files)

    commit_counted(log, edit)


def _drop_derived(log: Log, damaged: set[str]) -> None:
    """They are computed again when they are needed. Tables of verdicts rely on each other, and go together."""
    keys = {ref.key for ref in log.catalog.derived()} & damaged
    verdicts = {ref.key for ref in log.catalog.derived(VERDICTS)}
    if keys:
        replace_derived(log, sorted(keys | verdicts if keys & verdicts else keys), [])


def _rebuild_model(log: Log, dispatcher: Dispatcher, damaged: set[str]) -> None:
    catalog = log.refresh()
    if catalog.model and catalog.model.projection in damaged and not count_left_out(catalog):
        fit_projection(log, dispatcher)
    if not (model := log.catalog.model) or model.projection in damaged:
        return
    catch_up(log, dispatcher, replacing=damaged)
    record = log.catalog.classifier
    if record and record.key and (record.key in damaged or record.projection in damaged):
        update_classifier(log, dispatcher, again=True)
