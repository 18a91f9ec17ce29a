"""Committing an ingest's rows, against whatever other writers have done since it began."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scenedex.ingest.inherit import inherit
from scenedex.ingest.report import NAMED, FailedFile, Skips
from scenedex.ingest.sources.found import Found
from scenedex_storage.catalog.attributes import MEASURES, State
from scenedex_storage.catalog.entry import Change, Entry, Run, columns_of
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.tables import missing_value
from scenedex_storage.catalog.texts import TEXT, Texts
from scenedex_storage.format.columns import Array, Table, take
from scenedex_storage.format.objects import Ref
from scenedex_storage.format.shards import shard_number
from scenedex_workers.tasks.messages import Extracted

_EVERY = 0.25  # Seconds between commits, so that one entry carries many batches.
_CHECKPOINT_FACTOR = 8


@dataclass(frozen=True)
class Batch:
    """Catalog rows in the making, and what was found for each."""

    rows: Array
    found: list[Found]

    def __getitem__(self, indices: Array) -> Batch:
        return Batch(self.rows[indices], [self.found[index] for index in indices.tolist()])

    @classmethod
    def joined(cls, batches: list[Batch]) -> Batch:
        return cls(
            np.concatenate([batch.rows for batch in batches]),
            [each for batch in batches for each in batch.found],
        )


class Committer:
    """`again` is given the rows whose shard was cleaned away before they could be committed."""

    def __init__(self, log: Log, families: list[str], again: Callable[[Batch], None]) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: list[FailedFile] = []
        self.skips = Skips()
        self.start = log.catalog
        self.on_commit: Callable[[], None] = lambda: None
        self._log, self._families, self._again = log, families, again
        self._run, self._started, self._committed = secrets.token_hex(4), time.time(), 0.0
        self._batches: list[Batch] = []
        self._measures: dict[int, dict[str, Any]] = {}
        self._counted = [np.empty(0, np.uint64)]  # The ids that are counted as added or updated.
        self._shards: list[Ref] = []
        self._segments: list[tuple[str, Ref]] = []

    def add(self, batch: Batch, shard: Ref | None = None, segment: tuple[str, Ref] | None = None) -> None:
        """Add finished rows, their new shard, and a segment with the key of the projection that made it."""
        if batch.found:
            self._batches.append(batch)
        self._shards += filter(None, [shard])
        self._segments += filter(None, [segment])

    def add_measures(self, images: list[Extracted]) -> None:
        self._measures.update((image.hash, image.measures) for image in images)

    def fail(self, batch: Batch, causes: list[str], state: State | Array) -> None:
        batch.rows["cause"] = self._log.catalog.texts.numbers(causes)
        batch.rows["state"] = state
        self.add(batch)

    def count_failure(self, path: str, cause: str) -> None:
        self.counts["failed"] += 1
        if len(self.failures) < NAMED:
            self.failures.append(FailedFile(path, cause))

    def count_skip(self, path: str, reason: str) -> None:
        self.counts["skipped"] += 1
        self.skips.add(path, reason)

    def count_updated(self, ids: Array) -> None:
        """These files have another label or split, so none of them is unchanged."""
        catalog, others = self._log.catalog, ids[~np.isin(ids, np.concatenate(self._counted))]
        count = min(int(catalog.are_images(catalog.find(others)).sum()), self.counts["unchanged"])
        self.counts.update(updated=count, unchanged=-count)

    def commit(self, *, now: bool = False) -> None:
        if not self._batches or not (now or time.monotonic() - self._committed > _EVERY):
            return
        batch, shards, segments = Batch.joined(self._batches), self._shards, self._segments
        self._batches, self._shards, self._segments = [], [], []
        measures, self._measures = _as_columns(self._measures, self._log.catalog.texts), {}
        verdicts = np.empty(0)

        def decide(catalog: Catalog) -> Entry | None:
            nonlocal verdicts
            usable = [ref for ref in shards if ref.key not in catalog.fenced]
            rows, verdicts, written = _resolve(catalog, batch.rows, usable, self._families, self.start.sequence)
            current = catalog.model and catalog.model.projection
            parts = [ref for projection, ref in segments if projection == current and ref.key not in catalog.fenced]
            change = Change((*usable, *parts), segments=tuple(ref.key for ref in parts), runs=(self._state(len(rows)),))
            if not len(written):
                return Entry(change) if usable else None
            rows, paths = rows[written], [batch.found[index].path for index in written]
            files, contents = inherit(self._log.objects, catalog, rows, paths)
            measured = measures and take(measures, np.flatnonzero(np.isin(measures["hash"], rows["hash"])))
            return Entry(change, columns_of(rows, paths) | files, catalog.contents.merged([measured, *contents]))

        self._log.commit(decide)
        self._log.checkpoint(factor=_CHECKPOINT_FACTOR)
        self._committed = time.monotonic()
        self.counts.update(verdicts[np.isin(verdicts, ["added", "updated", "unchanged"])].tolist())
        self._counted.append(batch.rows["id"][np.isin(verdicts, ["added", "updated"])])
        for index in np.flatnonzero(verdicts == "skipped"):
            self.count_skip(batch.found[index].path, "removed during the ingest")
        for index in np.flatnonzero(verdicts == "failed"):
            self.count_failure(batch.found[index].path, self._log.catalog.texts[batch.rows["cause"][index]])
        if (verdicts == "again").any():
            self._again(batch[np.flatnonzero(verdicts == "again")])
        self.on_commit()

    def arrived(self, catalog: Catalog) -> Array:
        """The images that this run has added or changed, and those of any run that was stopped before its end."""
        start, images = self.start, catalog.positions()
        since = min([start.sequence, *(run.began for run in start.runs.values() if run.began is not None)])
        recent = images[catalog.attribute("version", images) > since]
        before = start.rows_at(np.where(recent < len(start.files), recent, -1))
        was_there = (before["state"] == State.IMAGE) & (before["hash"] == catalog.attribute("hash", recent))
        return np.asarray(recent[~was_there | (before["version"] > since)])

    def finish(self, *, settled: bool = False) -> None:
        """End this run. `settled` says that what had `arrived` has been dealt with, for stopped runs too."""

        def decide(catalog: Catalog) -> Entry | None:
            stopped = (catalog.runs.get(id) for id in self.start.runs if settled)
            runs = [replace(run, began=None) for run in stopped if run and run.began is not None]
            if self._run in catalog.runs:
                runs.append(self._state(0, finished=True))
            return Entry(Change(runs=tuple(runs))) if runs else None

        self._log.commit(decide)

    def stop(self) -> None:
        """Record that this run has ended early. The next one settles what it has added."""
        stopped = Entry(Change(runs=(replace(self._state(0), stopped=True),)))
        self._log.commit(lambda catalog: stopped if self._run in catalog.runs else None)

    def _state(self, more: int, *, finished: bool = False) -> Run:
        return Run(
            self._run,
            self._started,
            time.time(),
            self.counts.total() + more,
            finished,
            None if finished else self.start.sequence,
        )


def _as_columns(measures: dict[int, dict[str, Any]], texts: Texts) -> Table:
    """Each content's measures, as an entry's `contents`."""
    if not measures:
        return {}
    table = {"hash": np.array(list(measures), np.uint64)}
    table["measured"] = texts.numbers(",".join(sorted(values)) for values in measures.values())
    for name, kind in MEASURES.items():
        column = [values.get(name) for values in measures.values()]
        if kind == TEXT:
            table[name] = texts.numbers(value or "" for value in column)
        else:
            table[name] = np.array([missing_value(kind) if value is None else value for value in column], kind)
    return table


def _resolve(
    catalog: Catalog, new: Array, shards: list[Ref], families: list[str], began: int
) -> tuple[Array, Array, Array]:
    """The rows to commit, how each one is counted, and the indices of those that change anything."""
    positions = catalog.find(new["id"])
    old = catalog.rows_at(positions)
    was_image, is_image = old["state"] == State.IMAGE, new["state"] == State.IMAGE
    same_content = was_image & is_image & (old["hash"] == new["hash"]) & (old["hash2"] == new["hash2"])
    in_place = same_content & catalog.has_families(old["shard"], families)
    removed = (old["version"] > began) & (old["state"] == State.REMOVED)
    overtaken = (old["version"] > began) & was_image & (old["listed"] > new["listed"]) & ~same_content
    only_unreachable = was_image & (new["state"] == State.RETRY)

    rows = new.copy()
    for column in ("shard", "slot"):
        rows[column][in_place] = old[column][in_place]
    rows["listed"][same_content] = np.maximum(old["listed"], new["listed"])[same_content]
    untouched = same_content & (old["size"] == new["size"]) & (old["stamp"] == new["stamp"])
    rows["version"] = np.where(untouched, old["version"], catalog.sequence + 1)
    unlisted = untouched & np.isnat(new["modified"])  # A repair or a backfill reads files without listing them.
    rows[["modified", "inode", "ctime"]][unlisted] = old[["modified", "inode", "ctime"]][unlisted]
    arriving = np.isin(rows["shard"], np.array([shard_number(ref.key) for ref in shards], np.uint64))
    homeless = is_image & ~arriving & ~catalog.has_families(rows["shard"], families)

    verdicts = np.select(
        [removed, ~is_image, overtaken, homeless, ~was_image, in_place],
        ["skipped", "failed", "unchanged", "again", "added", "unchanged"],
        "updated",
    )
    return rows, verdicts, np.flatnonzero(~(removed | overtaken | only_unreachable | homeless))
