"""Running the tasks that propose pairs and judge them."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from scenedex.curate.duplicates.files import Files
from scenedex.curate.duplicates.staging import ROUND_BYTES, Staging
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex.dispatch.loop import CrashError, Dispatcher, Task
from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.presence import relisted
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import CancelledError, ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_storage.format.objects import Objects
from scenedex_workers.duplicates.records import CORNER_INDEX, OVERLAP, Pair, Picture, Verdict, pictures_at
from scenedex_workers.media import reading
from scenedex_workers.tasks import messages

_LOOKED_UP = 512  # The most contents in a task.
_JUDGED = 1024  # The most pairs in a task,
_JUDGED_BYTES = 128 * 2**20  # and the most bytes in their files, which takes a few seconds.
_OVERLAPS = 32_768  # That are judged between two reports of progress.
_FEWEST = 16
_SAVE_EVERY = 20  # Seconds.
_NONE: Mapping[int, Picture] = {}


class Comparer:
    """Adds to `verdicts`."""

    def __init__(
        self, objects: Objects, catalog: Catalog, dispatcher: Dispatcher, verdicts: Verdicts, files: Files
    ) -> None:
        self.objects, self.catalog = objects, catalog
        self._dispatcher, self._verdicts, self._files = dispatcher, verdicts, files
        self._parts = [ref.key for ref in self.catalog.derived(CORNER_INDEX)]
        self._sent: set[frozenset[int]] = set()  # The pairs that are being judged.
        self._saved = time.monotonic()

    def look_up(self, rows: Array, indexed: int) -> None:
        """Propose and judge these contents' pairs, in an index that is complete up to the entry `indexed`.

        Overlaps are only noted. What is done is saved, even after Ctrl-C.
        """
        done = 0
        is_whole = not len(self.catalog.waiting())  # If not, some pairs must be proposed again after the repair.

        def judged(some: Array, overlaps: Array) -> None:
            nonlocal done
            self._verdicts.add_look_up(some["hash"] if is_whole else some["hash"][:0], indexed, overlaps)
            self._progress("Comparing pictures", done := done + len(some), len(rows))

        def proposed(some: Array, reply: messages.Proposed) -> None:
            new = [pair for pair in reply.pairs if not self._verdicts.has(pair.first, pair.second)]
            self._start(new, _NONE, partial(judged, some, np.frombuffer(reply.overlaps, OVERLAP)))

        rows, size = rows[shards.by_shard(rows)], self._share(len(rows), _LOOKED_UP)
        with self._saving():
            for some in (rows[start : start + size] for start in range(0, len(rows), size)):
                request = messages.Propose(self.objects.address, self._parts, shards.locate(some), [], False)
                self._dispatcher.submit(Task(request, partial(proposed, some)))
            self._dispatcher.drain()

    def judge_overlaps(self, overlaps: Array) -> None:
        """Those that have no verdict yet. What is done is saved, even after Ctrl-C."""
        sides = zip(overlaps["ours"].tolist(), overlaps["theirs"].tolist(), strict=True)
        overlaps = overlaps.compress([not self._verdicts.has(*pair) for pair in sides])
        # Pairs that share a picture go together, so that a task decodes it once.
        order = self.catalog.places(self.catalog.one_with_content(overlaps["ours"]))
        overlaps = overlaps[shards.by_shard(order)]
        with self._saving():
            for start in range(0, len(overlaps), _OVERLAPS):
                self._progress("Comparing other shots", start, len(overlaps))
                some = overlaps[start : start + _OVERLAPS]
                columns = some["ours"].tolist(), some["theirs"].tolist(), map(tuple, some["warp"].tolist())
                pairs = map(Pair, *columns, strict=True)
                self.judge([pair for pair in pairs if not self._verdicts.has(pair.first, pair.second)])

    def propose_outside(self, pictures: Sequence[Picture], *, similar: bool) -> messages.Proposed:
        size, address = self._share(len(pictures), _LOOKED_UP), self.objects.address
        batches = (list(pictures[start : start + size]) for start in range(0, len(pictures), size))
        requests = (messages.Propose(address, self._parts, [], batch, similar) for batch in batches)
        replies = self._dispatcher.gather("Looking up pictures", requests)
        pairs = [pair for reply in replies for pair in reply.pairs]
        return messages.Proposed(pairs, [each for reply in replies for each in reply.unreadable])

    def judge(self, pairs: Sequence[Pair], given: Mapping[int, Picture] = _NONE) -> None:
        """Judge pairs of stored contents, or of those that are `given`."""
        size = self._share(len(pairs), _JUDGED)
        for start in range(0, len(pairs), size):
            self._start(pairs[start : start + size], given, lambda: None)
        self._dispatcher.drain()

    def confirm(self, pairs: Sequence[Pair], outside: Mapping[int, Picture] = _NONE) -> None:
        """Judge pairs again with their files staged, if those are there. Archives and other machines need that."""
        self._files.check(content for pair in pairs for content in _stored(pair, outside))
        present = [pair for pair in pairs if all(self._files[content] for content in _stored(pair, outside))]
        # In order of path, so that a round opens few archives.
        present.sort(key=lambda pair: [self._files[content][0].image.path for content in _stored(pair, outside)])
        while present:
            positions: dict[int, int] = {}
            size = count = 0
            while count < len(present) and size < ROUND_BYTES:
                for content in _stored(present[count], outside) - positions.keys():
                    positions[content] = self._files[content][0].position
                    size += self._files[content][0].image.size
                count += 1
            with Staging(self.objects) as staging:
                self._stage(staging, np.array(list(positions.values())))
                given = {**staging.pictures(), **outside}
                self.judge([pair for pair in present[:count] if pair.first in given and pair.second in given], given)
            present = present[count:]

    def _progress(self, stage: str, done: int, total: int) -> None:
        self._dispatcher.watcher.progress(stage, done, total)
        if time.monotonic() - self._saved > _SAVE_EVERY:
            self._verdicts.save()
            self._saved = time.monotonic()

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt, CancelledError:
            with suppress(ScenedexError):
                self._verdicts.save()
            raise

    def _stage(self, staging: Staging, positions: Array) -> None:
        pictures = {picture.file.path: picture for picture in pictures_at(self.catalog, positions)}
        for done, found in enumerate(relisted(list(pictures), self.catalog.rows_at(positions))):
            self._dispatcher.watcher.check()
            self._dispatcher.watcher.progress("Reading files", done, len(pictures))
            if isinstance(found, Found):
                with suppress(*reading.FILE_ERRORS):
                    data = reading.read(found.path) if found.data is None else found.data
                    if content_hash(data)[0] == pictures[found.path].hash:
                        staging.add(pictures[found.path], data)

    def _start(self, pairs: Sequence[Pair], given: Mapping[int, Picture], then: Callable[[], None]) -> None:
        """Queue the tasks for these pairs, and call `then` when they have ended."""
        left = 0

        def add(request: messages.Judge) -> None:
            nonlocal left
            left += 1
            self._dispatcher.add(
                Task(request, partial(done, request), partial(failed, request), partial(split, request))
            )

        def done(request: messages.Judge, verdicts: list[Verdict]) -> None:
            nonlocal left
            for pair, verdict in zip(request.pairs, verdicts, strict=True):
                self._verdicts.add(pair.first, pair.second, verdict)
                self._sent.discard(frozenset((pair.first, pair.second)))
            if not (left := left - 1):
                then()

        def split(request: messages.Judge) -> bool:
            nonlocal left
            if (count := len(request.pairs)) > 1:
                left -= 1
                add(replace(request, pairs=request.pairs[: count // 2]))
                add(replace(request, pairs=request.pairs[count // 2 :]))
            return count > 1

        def failed(request: messages.Judge, error: ScenedexError) -> None:
            if not isinstance(error, CrashError):
                raise error
            [pair] = request.pairs
            paths = (each.file.path for each in request.pictures if each.hash in (pair.first, pair.second))
            self._dispatcher.watcher.tell(f"comparing {' and '.join(paths)} crashed or hung its process")
            done(request, [Verdict("similar", "they could not be compared", unconfirmed=True)])

        for request in self._requests(pairs, given):
            add(request)
        if not left:
            then()

    def _requests(self, pairs: Sequence[Pair], given: Mapping[int, Picture]) -> Iterator[messages.Judge]:
        hashes = np.fromiter({content for pair in pairs for content in _stored(pair, given)}, np.uint64)
        positions = self.catalog.one_with_content(hashes, [shards.THUMBNAIL])
        pictures = {each.hash: each for each in pictures_at(self.catalog, positions[positions >= 0])}
        batch: list[Pair] = []
        named: dict[int, Picture] = {}
        size = 0
        for pair in pairs:
            both = frozenset((pair.first, pair.second))
            sides = [picture for content in both if (picture := given.get(content) or pictures.get(content))]
            if len(sides) == 2 and both not in self._sent:
                self._sent.add(both)
                batch.append(pair)
                named.update((picture.hash, picture) for picture in sides)
                size += sides[0].file.size + sides[1].file.size
            if batch and (len(batch) == _JUDGED or size > _JUDGED_BYTES or pair is pairs[-1]):
                yield messages.Judge(self.objects.address, list(named.values()), batch)
                batch, named, size = [], {}, 0

    def _share(self, count: int, most: int) -> int:
        return int(np.clip(-(-count // (4 * self._dispatcher.slots("reduce"))), _FEWEST, most))


def _stored(pair: Pair, outside: Mapping[int, Picture]) -> set[int]:
    return {content for content in (pair.first, pair.second) if content not in outside}
