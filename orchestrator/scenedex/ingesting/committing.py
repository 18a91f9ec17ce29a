"""Committing an ingest's rows, against whatever other writers have done since it began."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scenedex.ingesting.report import NAMED, FailedFile
from scenedex.sources.found import Found
from scenedex_storage.catalog import Catalog
from scenedex_storage.columns import Array
from scenedex_storage.entry import Change, Entry, Ref, Run, State, shard_number
from scenedex_storage.log import Log

_EVERY = 0.25  # Seconds between commits, so that one entry carries many batches.
_CHECKPOINT_PATIENCE = 8


@dataclass(frozen=True)
class Batch:
    """Catalog rows in the making, and what was found for each."""

    rows: Array
    found: list[Found]

    def __getitem__(self, indices: Array) -> "Batch":
        return Batch(self.rows[indices], [self.found[index] for index in indices.tolist()])

    @classmethod
    def joined(cls, batches: list["Batch"]) -> "Batch":
        return cls(
            np.concatenate([batch.rows for batch in batches]),
            [each for batch in batches for each in batch.found],
        )


class Committer:
    """`again` is given the rows whose shard was cleaned away before they could be committed."""

    def __init__(self, log: Log, families: list[str], again: Callable[[Batch], None]) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: list[FailedFile] = []
        self.began = log.catalog.sequence
        self.on_commit: Callable[[], None] = lambda: None
        self._log, self._families, self._again = log, families, again
        self._run, self._started, self._committed = secrets.token_hex(4), time.time(), 0.0
        self._batches: list[Batch] = []
        self._shards: list[Ref] = []
        self._segments: list[tuple[str, Ref]] = []

    def add(self, batch: Batch, shard: Ref | None = None, segment: tuple[str, Ref] | None = None) -> None:
        """Add finished rows, their new shard, and a segment with the key of the projection that made it."""
        self._batches += [batch] * bool(batch.found)
        self._shards += filter(None, [shard])
        self._segments += filter(None, [segment])

    def fail(self, batch: Batch, causes: list[str], state: State | Array) -> None:
        with self._log.lock:
            batch.rows["cause"] = [self._log.catalog.text_number(cause) for cause in causes]
        batch.rows["state"] = state
        self.add(batch)

    def count_failure(self, path: str, cause: str) -> None:
        self.counts["failed"] += 1
        if len(self.failures) < NAMED:
            self.failures.append(FailedFile(path, cause))

    def commit(self, *, now: bool = False) -> None:
        if not self._batches or not (now or time.monotonic() - self._committed > _EVERY):
            return
        batch, shards, segments = Batch.joined(self._batches), self._shards, self._segments
        self._batches, self._shards, self._segments = [], [], []
        verdicts = np.empty(0)

        def decide(catalog: Catalog) -> Entry | None:
            nonlocal verdicts
            usable = [ref for ref in shards if ref.key not in catalog.fenced]
            rows, verdicts, written = _resolve(catalog, batch.rows, usable, self._families, self.began)
            current = catalog.model and catalog.model.projection
            parts = [ref for projection, ref in segments if projection == current and ref.key not in catalog.fenced]
            change = Change((*usable, *parts), segments=tuple(ref.key for ref in parts), runs=(self._state(len(rows)),))
            return (
                catalog.entry(change, rows[written], [batch.found[index].path for index in written])
                if len(written) or usable
                else None
            )

        self._log.commit(decide)
        self._log.checkpoint(patience=_CHECKPOINT_PATIENCE)
        self._committed = time.monotonic()
        self.counts.update(verdicts[(verdicts != "failed") & (verdicts != "again")].tolist())
        for index in np.flatnonzero(verdicts == "failed"):
            self.count_failure(batch.found[index].path, self._log.catalog.texts[batch.rows["cause"][index]])
        if (verdicts == "again").any():
            self._again(batch[np.flatnonzero(verdicts == "again")])
        self.on_commit()

    def finish(self) -> None:
        if self._run in self._log.catalog.runs:
            self._log.commit(lambda _: Entry(Change(runs=(self._state(0, finished=True),))))

    def _state(self, more: int, *, finished: bool = False) -> Run:
        return Run(self._run, self._started, time.time(), self.counts.total() + more, finished)


def _resolve(
    catalog: Catalog, new: Array, shards: list[Ref], families: list[str], began: int
) -> tuple[Array, Array, Array]:
    """The rows to commit, how each one is counted, and the indices of those that change anything."""
    old = catalog.rows_at(catalog.find(new["id"]))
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
    rows["version"] = catalog.sequence + 1
    _settle_labels(catalog, rows, old)
    arriving = np.isin(rows["shard"], np.array([shard_number(ref.key) for ref in shards], np.uint64))
    homeless = is_image & ~arriving & ~catalog.has_families(rows["shard"], families)

    verdicts = np.select(
        [removed, ~is_image, overtaken, homeless, ~was_image, in_place & (rows["label"] == old["label"])],
        ["skipped", "failed", "unchanged", "again", "added", "unchanged"],
        "updated",
    )
    return rows, verdicts, np.flatnonzero(~(removed | overtaken | only_unreachable | homeless))


def _settle_labels(catalog: Catalog, rows: Array, old: Array) -> None:
    """A person's label comes first, then the source's, then the one that the row or its content had."""
    earlier = old.copy()
    arrivals = np.flatnonzero((old["state"] != State.IMAGE) & (rows["state"] == State.IMAGE) & ~old["pinned"])
    which, positions = catalog.with_content(rows["hash"][arrivals], removed_too=True)
    twins = catalog.rows_at(positions)
    for wanted in (twins["label"] != 0, twins["pinned"]):
        earlier[arrivals[which[wanted]]] = twins[wanted]
    rows["pinned"] = earlier["pinned"]
    rows["label"] = np.where(earlier["pinned"] | (rows["label"] == 0), earlier["label"], rows["label"])
