"""Turning planned rows into extract tasks, and their replies into rows to commit."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from scenedex.dispatch.loop import CrashError, Dispatcher, Task
from scenedex.ingest.commit import Batch, Committer
from scenedex.ingest.denials import Denials
from scenedex.ingest.sources.found import Found, cause_of
from scenedex.model.index import Merger
from scenedex_storage.catalog.attributes import State
from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import MissingObjectError, ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Ragged
from scenedex_storage.format.shards import shard_key, shard_number
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.media import reading
from scenedex_workers.media.reading import Item
from scenedex_workers.tasks.messages import Extract, Shard

_IMAGES = 256
_DEEP_IMAGES = 64
_BYTES = 256 * 2**20
_STAGED_BYTES = 32 * 2**20
_HELD_BYTES = 128 * 2**20
_STAGED_IN_FLIGHT = 512 * 2**20
_FEWEST = 8
_PIECES = 4


class Batcher:
    """A planned row whose `shard` is set has some of its blocks there already, or all, and lacks only measures."""

    def __init__(self, log: Log, dispatcher: Dispatcher, recipe: Recipe, *, project: bool) -> None:
        self.committer = Committer(log, recipe.families, self._afresh)
        self.denials = Denials()
        self._log, self._dispatcher, self._recipe, self._project = log, dispatcher, recipe, project
        self._merger = Merger(log, dispatcher)
        self._pending: dict[tuple[str, ...], list[Batch]] = defaultdict(list)
        self._stage_all = False
        self._staged: dict[str, int] = {}

    def add(self, batch: Batch) -> None:
        for shard in np.unique(batch.rows["shard"]).tolist():
            ref = self._log.catalog.objects.get(shard_key(shard))
            self._pending[tuple(sorted({*ref.families} - {*ref.lost})) if ref else ()].append(
                batch[np.flatnonzero(batch.rows["shard"] == shard)]
            )

    def send(self, *, everything: bool = False) -> None:
        """Send full batches. At the end they shrink, so that all slots finish together."""
        for families in list(self._pending):
            batch = Batch.joined(self._pending.pop(families))
            sizes, start = batch.rows["size"], 0
            held = np.cumsum([len(found.data or b"") for found in reversed(batch.found)])[::-1]
            while left := len(sizes) - start:
                share = -(-left // (2 * self._dispatcher.slots("ingest")))
                budget = _STAGED_BYTES if held[start] or self._stage_all else _BYTES
                most = _DEEP_IMAGES if self._recipe.network else _IMAGES
                full = max(int(sizes[start : start + most].cumsum().searchsorted(budget, "right")), 1)
                if share < full and not everything and held[start] < _HELD_BYTES:
                    self._pending[families].append(batch[np.arange(start, len(sizes))])
                    break
                count = min(full, max(share, _FEWEST), left)
                while sum(self._staged.values()) > _STAGED_IN_FLIGHT:
                    self._dispatcher.step()
                if task := self._task(batch[np.arange(start, start + count)]):
                    self._dispatcher.submit(task)
                start += count

    def finish(self) -> None:
        while True:
            self.send(everything=True)
            self._dispatcher.drain()
            self.committer.commit(now=True)
            if not self._pending:
                return

    def close(self) -> None:
        while self._staged:
            self._log.objects.store.delete(self._staged.popitem()[0])

    def _afresh(self, batch: Batch) -> None:
        batch.rows["shard"] = 0
        self.add(batch)

    def _task(self, batch: Batch, *, stage: bool = False) -> Task | None:
        if stage or self._stage_all:
            batch = self._with_bytes(batch)
        if not batch.found:
            return None
        files: list[bytes] = []
        items = []
        for found in batch.found:
            items.append(Item(found.path, found.size, found.stamp, None if found.data is None else len(files)))
            if found.data is not None:
                files.append(found.data)
        objects, model = self._log.objects, self._log.catalog.model
        staged = objects.write("tmp", {"files": Ragged.of_bytes(files)}).key if files else None
        if staged:
            self._staged[staged] = sum(map(len, files))
        projection = model.projection if self._project and model and self._recipe.is_stored_as(model.recipe) else None
        reuse = shards.locate(batch.rows) if batch.rows["shard"].all() else None
        complete = bool(self._log.catalog.has_families(batch.rows["shard"], self._recipe.families).all())
        request = Extract(objects.address, self._recipe, items, staged, reuse, projection, measure_only=complete)
        about = batch, request
        return Task(request, partial(self._done, *about), partial(self._failed, *about), partial(self._split, *about))

    def _with_bytes(self, batch: Batch) -> Batch:
        """Read the files here, for workers that cannot."""
        readable: list[int] = []
        loaded: list[Found] = []
        for index, found in enumerate(batch.found):
            try:
                loaded.append(found if found.data is not None else replace(found, data=reading.read(found.path)))
                readable.append(index)
            except reading.FILE_ERRORS as error:
                self.committer.fail(batch[np.array([index])], [cause_of(error)], State.RETRY)
                self.denials.add_failure(found.path, cause_of(error))
        return Batch(batch.rows[readable], loaded)

    def _done(self, batch: Batch, request: Extract, reply: Shard) -> None:
        self._unstage(request)
        rows, images = batch.rows, reply.images
        unseen = np.flatnonzero([image.unseen for image in images])
        bad = np.flatnonzero([bool(image.cause) for image in images])
        good = np.flatnonzero([not image.unseen and not image.cause for image in images])
        self.committer.add_measures([images[index] for index in good.tolist()])
        if request.measure_only:
            changed = good[np.array([images[index].hash for index in good.tolist()], np.uint64) != rows["hash"][good]]
            self._afresh(batch[changed])
            # An image that no longer decodes keeps what it has.
            self.committer.add(batch[np.setdiff1d(np.union1d(good, bad), changed)])
        elif reply.shard:
            for column in ("hash", "hash2", "width", "height"):
                rows[column][good] = np.array([getattr(images[index], column) for index in good.tolist()], np.uint64)
            rows["shard"][good], rows["slot"][good] = shard_number(reply.shard.key), np.arange(len(good))
            rows["state"][good] = State.IMAGE
            segment = (request.projection, reply.segment) if request.projection and reply.segment else None
            self.committer.add(batch[good], reply.shard, segment)
        if len(bad) and not request.measure_only:
            states = np.array([State.RETRY if images[index].retry else State.UNDECODABLE for index in bad])
            self.committer.fail(batch[bad], [images[index].cause for index in bad], states)
        if len(unseen) and (task := self._task(batch[unseen], stage=True)):
            self._dispatcher.add(task)
            # A file that cannot be read here either says nothing about the worker.
            if isinstance(task.request, Extract) and len(task.request.items) >= _FEWEST and not self._stage_all:
                self._dispatcher.watcher.tell("a worker cannot see the source, so files now go through the store")
                self._stage_all = True
        self.committer.commit()
        self._merger.when_crowded()

    def _failed(self, batch: Batch, request: Extract, error: ScenedexError) -> None:
        self._unstage(request)
        if isinstance(error, CrashError):
            self.committer.fail(batch, ["it crashed or hung the process that decoded it"], State.RETRY)
        elif isinstance(error, MissingObjectError) and request.staged:
            self.add(batch)  # A clean-up took the staged files.
        else:
            raise error

    def _split(self, batch: Batch, request: Extract) -> bool:
        if len(batch.found) == 1:
            return False
        self._unstage(request)
        for piece in np.array_split(np.arange(len(batch.found)), _PIECES):
            if task := self._task(batch[piece]):
                self._dispatcher.add(task)
        return True

    def _unstage(self, request: Extract) -> None:
        if request.staged:
            self._log.objects.store.delete(request.staged)
            del self._staged[request.staged]
