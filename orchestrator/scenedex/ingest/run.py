"""One ingest, from listing to the last commit."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

import numpy as np

from scenedex.dispatch.loop import Dispatcher
from scenedex.ingest.batch import Batcher
from scenedex.ingest.inherit import take_back
from scenedex.ingest.moves import Moves
from scenedex.ingest.placing import Placer
from scenedex.ingest.plan import Planner
from scenedex.ingest.prune import absent_from, mark_missing
from scenedex.ingest.report import IngestReport
from scenedex.ingest.sources.found import Listed, Unreadable
from scenedex.ingest.sources.listing import Lister, canonical
from scenedex.ingest.sources.presence import relisted
from scenedex_storage.catalog.edits import remove_files
from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import CancelledError, RefusedError, ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_storage.stores.retry import retry_for
from scenedex_workers.extract.recipe import Recipe


class Ingest:
    """Use it in a `with` block: on Ctrl-C, a cancellation or a refused key, it commits what is done."""

    def __init__(
        self,
        log: Log,
        dispatcher: Dispatcher,
        recipe: Recipe,
        *,
        placer: Placer | None = None,
        project: bool = True,
    ) -> None:
        self._log, self._dispatcher, self._placer = log, dispatcher, placer
        self._batcher = Batcher(log, dispatcher, recipe, project=project)
        self._committer, self.denials = self._batcher.committer, self._batcher.denials
        self._planner = Planner(log, self._batcher, recipe.families, placer)
        self._whole: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._dispatcher.abandon()
        with suppress(ScenedexError), retry_for(0):
            if isinstance(error, KeyboardInterrupt | CancelledError | RefusedError):
                self._committer.commit(now=True)
                if self._placer:
                    self._placer.commit(is_whole=False)
                self._committer.stop()
            self._batcher.close()

    def walk(self, sources: Iterable[str], lister: Lister) -> None:
        how = replace(lister.how, wanted=self._planner.needs_bytes)
        lister = replace(lister, how=how, store=self._log.objects.address.url)
        self._run(listed for source in sources for listed in self._source(source, lister))

    def revisit(self, positions: Array) -> None:
        """Read these catalog rows' files again."""
        catalog = self._log.catalog
        positions = positions[shards.by_shard(catalog.places(positions))]
        self._run(relisted(list(catalog.paths(positions)), catalog.rows_at(positions)))
        self._committer.finish()

    def was_listed(self, ids: Array) -> Array:
        return self._planner.was_listed(ids)

    def finish_walk(self, *, prune: bool) -> int:
        """Settle what has moved or gone, and count the images that were removed.

        Failures that are gone are always dropped, and images with `prune`.
        """
        log, catalog = self._log, self._log.refresh()
        arrived = self._committer.arrived(catalog)
        take_back(log, arrived, self._dispatcher.watcher)
        moves = Moves(log, arrived, self.was_listed)
        moves.hand_on_labels()
        if self._placer:
            self._committer.count_updated(self._placer.commit())
            self._placer.forget_unlinked(self._whole, self.was_listed)
        absent = np.union1d(moves.positions, absent_from(catalog, self._whole, self.was_listed))
        dropped = absent if prune else absent[~catalog.are_images(absent)]
        removed = remove_files(log, dropped, pruned_since=self._committer.start.sequence)
        mark_missing(log, absent, self.was_listed)
        moves.tell_of_leftovers(self._dispatcher.watcher)
        self._committer.finish(settled=True)
        return removed

    def report(self) -> IngestReport:
        counts: dict[str, Any] = dict(self._committer.counts)
        failures, skips = self._committer.failures, self._committer.skips.by_reason()
        return IngestReport(self._planner.seen, failures=failures, skipped_files=skips, **counts)

    def _source(self, source: str, lister: Lister) -> Iterator[Listed]:
        images, whole = self._planner.images, True
        for listed in lister.walk(source):
            whole &= not (isinstance(listed, Unreadable) and listed.hides)
            self.denials.add_listed(listed)
            yield listed
        if whole and self._planner.images > images:
            self._whole.append(canonical(source))

    def _run(self, listing: Iterable[Listed]) -> None:
        total = None

        def show() -> None:
            self._dispatcher.watcher.progress("Extracting", self._committer.counts.total(), total)

        self._committer.on_commit = show
        for listed in listing:
            if self._planner.add(listed):
                self._planner.plan()
                self._batcher.send()
                self._dispatcher.step(0)
                self._committer.commit()
                show()
        total = self._planner.seen
        self._planner.plan()
        show()
        self._batcher.finish()
        show()
