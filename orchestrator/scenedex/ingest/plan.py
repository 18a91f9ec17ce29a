"""Deciding what each listed file needs: nothing, a new row for known content, or extraction."""

import time
from contextlib import suppress
from functools import cached_property
from operator import attrgetter

import numpy as np

from scenedex.ingest.batch import Batcher
from scenedex.ingest.commit import Batch
from scenedex.ingest.placing import Placer
from scenedex.ingest.sources.found import Found, Listed, Skipped, Unreadable
from scenedex.ingest.sources.kinds import Kind
from scenedex_storage.catalog.attributes import ROW, TIME, State
from scenedex_storage.catalog.entry import content_hash, image_ids
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.lookup import Lookup
from scenedex_storage.errors import UnreadableImageError
from scenedex_storage.format.columns import Array
from scenedex_workers import limits
from scenedex_workers.media import reading

_CHUNK = 1024
_CHUNK_BYTES = 32 * 2**20
_SMALL_COLLECTION = 20_000
_FARTHEST = 10**10  # Seconds: three centuries.
_CONTENT = ("hash", "hash2", "shard", "slot", "width", "height", "state")


class Planner:
    def __init__(self, log: Log, batcher: Batcher, families: list[str], placer: Placer | None) -> None:
        self.seen = 0
        self.images = 0
        self._log, self._batcher, self._committer = log, batcher, batcher.committer
        self._families, self._placer = families, placer
        self._planned, self._present = Lookup(), Lookup()
        self._chunk: list[Found] = []
        self._problems: list[Unreadable] = []
        self._skipped: list[Skipped] = []
        self._held = 0

    def add(self, listed: Listed) -> bool:
        """Take one listed file, and say whether enough have come to `plan` them."""
        self.seen += 1
        if isinstance(listed, Found):
            self.images += 1
            self._chunk.append(listed)
            self._held += len(listed.data or b"")
        elif isinstance(listed, Unreadable):
            self._problems.append(listed)
        else:
            self._skipped.append(listed)
            self._held += len(listed.data or b"")
        return self.seen % _CHUNK == 0 or self._held > _CHUNK_BYTES

    def was_listed(self, ids: Array) -> Array:
        """Whether each id was in the listing, even as a file that was skipped."""
        return np.asarray((self._planned.one(ids) >= 0) | (self._present.one(ids) >= 0))

    def needs_bytes(self, found: Found) -> bool:
        catalog, rows = self._log.catalog, self._batch([found]).rows
        _, settled, failing = self._compare(rows, catalog.rows_at(catalog.find(rows["id"])))
        return not (settled[0] or failing[0])

    def plan(self) -> None:
        chunk, problems, skipped = self._chunk, self._problems, self._skipped
        self._chunk, self._problems, self._skipped, self._held = [], [], [], 0
        for each in skipped:
            self._committer.count_skip(each.path, each.reason)
        self._present.add(image_ids(each.path for each in skipped), np.zeros(len(skipped), np.int8))
        for problem in problems:
            batch = self._first_sight(self._batch([Found(problem.path, 0, 0)]))
            self._committer.fail(batch, [problem.cause] * len(batch.found), State.RETRY)
        batch = self._batch(chunk)
        if self._placer:
            self._placer.add(batch.rows["id"].copy(), chunk, skipped)
        self._plan(self._first_sight(batch))

    def _plan(self, batch: Batch) -> None:
        catalog, rows = self._log.catalog, batch.rows
        positions = catalog.find(rows["id"])
        old = catalog.rows_at(positions)
        same_file, settled, failing = self._compare(rows, old)
        back = catalog.files.at("missing", positions)  # It may have been relabelled elsewhere.
        unchanged = settled & ~back
        dated = np.flatnonzero(~unchanged | np.isnat(old["modified"]))
        rows["modified"][dated] = np.array([_wall_clock(batch.found[index].modified) for index in dated.tolist()], TIME)
        unchanged[dated] &= np.isnat(rows["modified"][dated])  # Format 1 has no modification times.
        self._committer.counts["unchanged"] += int(unchanged.sum())
        if unchanged.all():
            return
        for index in np.flatnonzero(failing):
            self._committer.count_failure(batch.found[index].path, catalog.texts[old["cause"][index]])
        too_large = ~failing & (rows["size"] > limits.FILE_BYTES)
        for index in np.flatnonzero(too_large):
            try:
                limits.check_bytes(batch.found[index].size)
            except UnreadableImageError as error:
                self._committer.fail(batch[np.array([index])], [str(error)], State.UNDECODABLE)
        open_ = ~(unchanged | failing | too_large)
        twins = old.copy()
        twins["state"][~same_file] = 0
        unknown = np.flatnonzero(open_ & (twins["state"] != State.IMAGE))
        twins[unknown] = self._twins(batch[unknown])
        known = open_ & (twins["state"] == State.IMAGE)
        for column in _CONTENT:
            rows[column][known] = twins[column][known]
        complete = known & self._are_complete(rows)
        self._committer.add(batch[np.flatnonzero(complete)])
        self._batcher.add(batch[np.flatnonzero(open_ & ~complete)])

    def _first_sight(self, batch: Batch) -> Batch:
        """The paths that this run has not met yet."""
        ids = batch.rows["id"]
        first = np.sort(np.unique(ids, return_index=True)[1])
        first = first[self._planned.one(ids[first]) < 0]
        self._planned.add(ids[first], np.zeros(len(first), np.int8))
        for index in np.delete(np.arange(len(ids)), first).tolist():
            self._committer.count_skip(batch.found[index].path, Kind.IMAGE.value)
        return batch[first]

    def _batch(self, chunk: list[Found]) -> Batch:
        rows = np.zeros(len(chunk), ROW)
        rows["id"] = image_ids(map(attrgetter("path"), chunk))
        for name in ("size", "stamp", "inode", "ctime"):
            rows[name] = list(map(attrgetter(name), chunk))
        rows["listed"] = time.time_ns()
        return Batch(rows, chunk)

    def _compare(self, rows: Array, old: Array) -> tuple[Array, Array, Array]:
        """Whether each file is as it was, and then whether it is complete, or known to be undecodable."""
        known = (old["ctime"] != 0) & (rows["ctime"] != 0)
        # A rename changes both. A new mount can change the inode alone, and a new link or mode the ctime.
        swapped = (old["inode"] != rows["inode"]) & (old["ctime"] != rows["ctime"]) & known
        same = (old["size"] == rows["size"]) & (old["stamp"] == rows["stamp"]) & ~swapped
        complete = (old["state"] == State.IMAGE) & self._are_complete(old)
        # Format 1 has no modification times. What its decoder refused is tried once more.
        return same, same & complete, same & (old["state"] == State.UNDECODABLE) & ~np.isnat(old["modified"])

    def _are_complete(self, rows: Array) -> Array:
        """Whether each row has all its blocks and all its measures."""
        catalog = self._log.catalog
        return catalog.has_families(rows["shard"], self._families) & catalog.are_measured(rows["hash"])

    def _twins(self, batch: Batch) -> Array:
        """For each file, a row with the same content, or zeros. Only a file that resembles a known one is read."""
        catalog, hashes = self._log.catalog, np.zeros((len(batch.found), 2), np.uint64)
        old = catalog.rows_at(catalog.find(batch.rows["id"]))
        resembles = (self._known.one(self._fingerprints(batch.rows)) >= 0) | (old["size"] == batch.rows["size"])
        for index, found in enumerate(batch.found):
            if resembles[index] or found.data is not None:
                with suppress(*reading.FILE_ERRORS):  # Extraction will meet the same error, and record it.
                    hashes[index] = content_hash(reading.read(found.path) if found.data is None else found.data)
        twins = np.zeros(len(hashes), ROW)
        for snapshot in (self._committer.start, catalog):  # A file that another has replaced is only in the first.
            found_rows = snapshot.rows_at(snapshot.one_with_content(hashes[:, 0]))
            equal = (found_rows["state"] == State.IMAGE) & (found_rows["hash2"] == hashes[:, 1])
            twins[equal] = found_rows[equal]
        return twins

    def _fingerprints(self, rows: Array) -> Array:
        # A move keeps size and time. A copy keeps only the size, which says something while the collection is small.
        return np.asarray(rows["size"] ^ (rows["stamp"] << 8) * (len(self._before) > _SMALL_COLLECTION))

    @cached_property
    def _before(self) -> Array:
        return self._committer.start.positions()

    @cached_property
    def _known(self) -> Lookup:
        known = Lookup()
        known.add(self._fingerprints(self._committer.start.records(self._before, "size", "stamp")), self._before)
        return known


def _wall_clock(seconds: float | None) -> int | None:
    """A Unix time as this machine's clock showed it, so that it compares with a camera's. None if it is absurd."""
    if seconds is None or abs(seconds) > _FARTHEST:
        return None
    return int(seconds) + time.localtime(seconds).tm_gmtoff
