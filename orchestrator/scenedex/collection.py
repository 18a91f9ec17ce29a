"""The public API. The command line and the HTTP server are thin layers over it."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from scenedex.curate.label_files import LabelFile
from scenedex.curate.labels import clean_label, give_labels, label_pictures, remove_files, select
from scenedex.dispatch.executor import Executor
from scenedex.dispatch.inline import Inline
from scenedex.dispatch.loop import Dispatcher, Timeouts
from scenedex.ingest.backfill import adopt, complete
from scenedex.ingest.report import NAMED, IngestReport
from scenedex.ingest.run import Ingest
from scenedex.ingest.sources.kinds import Selection
from scenedex.ingest.sources.listing import Lister, Location, canonical, existing
from scenedex.model.fit import FitReport, report_of, update_index, update_model
from scenedex.model.index import catch_up
from scenedex.model.predict import Prediction, Suspect, predict, suggestions, suspects
from scenedex.output.exports import catalog_rows, check, write_corners, write_table, write_vectors
from scenedex.progress import Watcher
from scenedex.query.listing import ImageInfo, Page, info, page
from scenedex.query.subjects import Image, Images, are_few, as_list, ask, subjects
from scenedex.upkeep import status
from scenedex.upkeep.compact import GRACE, CompactReport, compact
from scenedex.upkeep.repair import repair_store
from scenedex.upkeep.verify import VerifyReport, verify
from scenedex_storage.catalog.attributes import Giver
from scenedex_storage.catalog.log import Log, log_of
from scenedex_storage.errors import DamagedLogError, NotFoundError, UsageError, WrongStoreError
from scenedex_storage.format import marker, shards
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.protocol import open_store
from scenedex_storage.stores.retry import retry_for
from scenedex_workers import limits
from scenedex_workers.extract.families import Recipe
from scenedex_workers.tasks import messages
from scenedex_workers.tasks.messages import Classification, SearchResult, Subject
from scenedex_workers.vision.corner_settings import CornerSettings

if TYPE_CHECKING:
    from scenedex.curate.duplicates import DuplicateGroup
    from scenedex.model.evaluate import ClassifyEvaluation, SearchEvaluation
    from scenedex_workers.runtime.broker import Broker

_Reply = TypeVar("_Reply")
_Locations = Location | Iterable[Location]
_QUERY_TIMEOUTS = Timeouts(busy=60, no_worker=5)


class Collection:
    """The images in one store: a folder or an `s3://bucket/prefix`.

    With a `broker`, Celery workers do the work. Without one, `workers` local processes do, by
    default one for each core. Every mistake of use or input raises a `ScenedexError`.
    """

    def __init__(
        self,
        store: Location,
        broker: str | None = None,
        *,
        workers: int | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self._store, self._broker_url, self._workers = open_store(store), broker, workers
        self._watcher = watcher or Watcher()
        self._opened: Objects | None = None
        self._opening, self._indexing = threading.Lock(), threading.Lock()

    def create(self) -> None:
        """Make an empty collection, and its bucket, unless there is one."""
        self._open(create=True)

    def ingest(
        self,
        sources: _Locations,
        *,
        listed: Iterable[Location] = (),
        labels: Location | None = None,
        features: str | None = None,
        model: str | None = None,
        corners: CornerSettings | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        prune: bool = False,
        fit: bool = True,
        workers: int | None = None,
        within: Sequence[str] | None = None,
    ) -> IngestReport:
        """Add what is new or changed in folders, files, archives and S3 prefixes, and bring the model up to date.

        `listed` are more sources, of which a missing one only counts as failed.
        `labels` is `"folders"` or a CSV or TSV file. `prune` removes the images that a source no
        longer has. With `within`, links that lead out of those folders are not followed.
        """
        Recipe(features or "rich")
        paths = [existing(source) for source in _several(sources)]
        label_file = None if labels is None or labels == "folders" else LabelFile(labels)
        self.create()
        log = self._log
        with self._working(workers) as dispatcher:
            recipe = adopt(log, dispatcher, features, model, corners)
            with Ingest(log, dispatcher, recipe, folder_labels=labels == "folders", project=fit) as ingest:
                ingest.walk(
                    chain(paths, map(canonical, [listed] if isinstance(listed, str | os.PathLike) else listed)),
                    Lister(Selection(include, exclude), roots=None if within is None else tuple(_several(within))),
                )
            report = replace(ingest.report(), removed=ingest.finish_walk(prune=prune))
            if label_file:
                catalog = log.catalog
                images = catalog.positions()
                matched = label_file.match(catalog, images[ingest.was_listed(catalog.files["id"][images])], paths)
                give_labels(log, matched.positions, matched.labels, Giver.SOURCE)
                report = replace(report, unmatched_labels=self._reported(matched.unmatched))
            if fit:
                _update(log, dispatcher)
            log.checkpoint()
        return report

    def fit(
        self,
        *,
        features: str | None = None,
        model: str | None = None,
        corners: CornerSettings | None = None,
        full: bool = True,
    ) -> FitReport:
        """Fit PCA, the index and the classifier from stored blocks. Without `full`, only what is out of date."""
        log = self._log
        with self._working() as dispatcher:
            adopt(log, dispatcher, features, model, corners)
            _update(log, dispatcher, refit=full)
        return report_of(log.catalog)

    def search(
        self,
        images: Images = (),
        k: int = 10,
        *,
        ids: Sequence[str] = (),
        text: str | None = None,
        method: str = "descriptor",
        label: str | None = None,
        liked: Sequence[str] = (),
        disliked: Sequence[str] = (),
    ) -> list[SearchResult]:
        """The best `k` matches for each image (a path, a folder or bytes), each id and the text.

        `liked` and `disliked` are ids of images to find more and less like.
        """
        _check_search(k, method)
        asked = [*as_list(images), *(Subject(image, id=image) for image in _several(ids))]
        asked += [Subject(text, text=text)] if text and text.strip() else []
        if not asked:
            raise UsageError("give an image, an id or a text to search for")
        worded = any(isinstance(each, Subject) and each.text is not None for each in asked)
        if method != "descriptor" and (worded or liked or disliked):
            raise UsageError("words and feedback go with the descriptor method only")
        options = k, method, label, _several(liked), _several(disliked)
        return self._ask_indexed(
            lambda: self._ask(
                asked,
                lambda subject: messages.Search(self._open().address, subject, *options),
                lambda name, error: SearchResult(name, [], error),
            )
        )

    def classify(self, images: Images = (), *, ids: Sequence[str] = (), top: int = 1) -> list[Classification]:
        """The likeliest label of each image and each id, with its calibrated probability."""
        _at_least(1, top=top)
        asked = [*as_list(images), *(Subject(image, id=image) for image in _several(ids))]
        if not asked:
            raise UsageError("give an image or an id to classify")
        return self._ask(
            asked,
            lambda subject: messages.Classify(self._open().address, subject, top),
            lambda name, error: Classification(name, None, 0, [], error),
        )

    def match_corners(self, query: Image, image: str) -> messages.CornerMatch:
        """Which corners of a query and of the image with this id have a partner in the other."""
        return self._ask(
            [query],
            lambda subject: messages.MatchCorners(self._open().address, subject, image),
            lambda *_: messages.CornerMatch([], []),
        )[0]

    def label(self, images: _Locations, label: str | None, *, fit: bool = True) -> int:
        """Set or clear the label of images named by id, path or folder, and count those that changed.

        A label set here outlasts any that a later ingest brings.
        """
        log = self._log
        positions = select(log.catalog, _several(images))
        return self._then_fit(label_pictures(log, positions, [clean_label(label or "")] * len(positions)), fit)

    def label_from(self, file: Location, *, fit: bool = True) -> int:
        """The same for the rows of a CSV or TSV file. The watcher hears of those that match no image."""
        label_file = LabelFile(file)
        log = self._log
        matched = label_file.match(log.catalog, log.catalog.positions())
        self._reported(matched.unmatched)
        return self._then_fit(label_pictures(log, matched.positions, matched.labels), fit)

    def predict(self, *, limit: int | None = None) -> list[Prediction]:
        """Predictions for the unlabelled images, or `limit` of them, least certain first."""
        log = self._log
        with self._working() as dispatcher:
            return log.retrying(lambda: predict(log, dispatcher, limit))

    def suspects(self, *, limit: int = 50) -> list[Suspect]:
        """The labels most likely to be wrong."""
        log = self._log
        return log.retrying(lambda: suspects(log, limit))

    def suggest(self, names: Sequence[str], *, each: int = 10, apply: bool = False) -> list[Prediction]:
        """First labels from class names alone, by an image-text model. `confidence` is a cosine.

        `apply` stores them as model labels, which yield to any that a person or a source gives.
        """
        names = [clean_label(name) for name in _several(names)]
        texts = [Subject(name, text=f"a photo of a {name.replace('_', ' ')}") for name in names]
        results = self.search(texts, min(each * len(names), limits.RESULTS), label="")
        found = suggestions({result.query: result.results for result in results}, each)
        if apply and found:
            log = self._log
            positions = np.array([log.catalog.position_of(one.id) for one in found])
            self._then_fit(give_labels(log, positions, [one.label for one in found], Giver.MODEL), True)
        return found

    def remove(self, images: _Locations) -> int:
        """Remove images named by id, path or folder from the collection, and count them. Their files stay."""
        log = self._log
        return remove_files(log, select(log.catalog, _several(images), failed_too=True))

    def duplicates(self, *, against: Images | None = None) -> list["DuplicateGroup"]:
        """Groups of identical files and of copies, or the collection's copies of the images in `against`."""
        from scenedex.curate.duplicates import Finder

        def find() -> list["DuplicateGroup"]:
            if not len(log.catalog.positions()):
                return []
            finder = Finder(log, self._watcher)
            return finder.groups() if outside is None else finder.against(subjects(outside))

        outside = None if against is None else as_list(against)
        log = self._log
        return log.retrying(find)

    def evaluate_classify(
        self,
        *,
        features: str | None = None,
        train_per_class: int | None = None,
        test_per_class: int | None = None,
        repeats: int = 5,
        seed: int = 0,
    ) -> "ClassifyEvaluation":
        """Train and test on random splits of the labelled images. The published model is neither used nor changed."""
        from scenedex.model.evaluate import evaluate_classify

        _at_least(1, train_per_class=train_per_class, test_per_class=test_per_class, repeats=repeats)
        _at_least(0, seed=seed)
        log = self._log
        return log.retrying(
            lambda: evaluate_classify(log, self._watcher, features, train_per_class, test_per_class, repeats, seed)
        )

    def evaluate_search(self, *, method: str = "descriptor", k: int = 20) -> "SearchEvaluation":
        """Search for each labelled image, and score the results by their labels. It fits a model if there is none."""
        from scenedex.model.evaluate import evaluate_search

        _check_search(k, method)
        self._ensure_index()
        log = self._log
        return log.retrying(lambda: evaluate_search(log, self._watcher, method, k))

    def export(self, what: str, file: Location, *, matches: int = 20) -> int:
        """Write `catalog`, `predictions`, `duplicates`, `vectors` or `corners` to a file, and count its rows."""
        check(what, file)
        if what == "predictions":
            return write_table(file, what, [(one.id, one.path, one.label, one.confidence) for one in self.predict()])
        if what == "duplicates":
            groups = enumerate(self.duplicates(), 1)
            rows = [
                (number, group.kind, not at, one.id, one.path)
                for number, group in groups
                for at, one in enumerate(group.images)
            ]
            return write_table(file, what, rows)
        if what != "catalog":
            self._ensure_index()
        log = self._log
        if what == "catalog":
            return write_table(file, what, catalog_rows(log.catalog))
        if what == "vectors":
            return log.retrying(lambda: write_vectors(file, log))
        return log.retrying(lambda: write_corners(file, log, self._watcher, matches))

    def status(self, *, failed: bool | int = False) -> status.Status:
        """Counts, the model, runs, queues and workers. `failed` names the failed files: all, or that many."""
        cluster = status.cluster_status(self._broker) if self._broker else None
        return status.status_of(self._log.catalog, cluster, failures=None if failed is True else int(failed))

    def browse(self, *, label: str | None = None, containing: str = "", offset: int = 0, limit: int = 100) -> Page:
        """A page of the images, or of those with a label (`""` for none) or with some text in their path."""
        _at_least(0, offset=offset, limit=limit)
        return page(self._log.catalog, label, containing, offset, limit)

    def image(self, image: str) -> ImageInfo:
        """The image with this id."""
        catalog = self._log.catalog
        return info(catalog, catalog.position_of(image))

    def thumbnail(self, image: str) -> bytes:
        """A JPEG of the image with this id, 256 pixels on its long side."""

        def read() -> bytes:
            catalog = log.catalog
            position = catalog.position_of(image)
            return shards.thumbnail(
                log.objects, int(catalog.files["shard"][position]), int(catalog.files["slot"][position])
            )

        log = self._log
        return log.retrying(read)

    def verify(self, *, repair: bool = False) -> VerifyReport:
        """Check every object that the collection needs. `repair` computes the damaged ones again from the sources."""
        marked = []
        try:
            self._open().identify()
        except marker.DamagedMarkerError:
            if not repair:
                return VerifyReport(False, 1, [marker.MARKER], 0)
            marker.rewrite(self._store)
            marked = [marker.MARKER]
            self._open().identify()
        try:
            log = Log(self._open())  # What this process remembers says nothing of what is stored.
        except DamagedLogError as error:
            self._watcher.tell(str(error))
            return VerifyReport(False, 1, [error.key], 0, remaining=[error.key])
        report = verify(log, self._watcher)
        report = replace(report, damaged=marked + report.damaged)
        if not (repair and report.damaged):
            return report
        with self._working() as dispatcher:
            return repair_store(log, dispatcher, report)

    def compact(self, *, grace: float = GRACE) -> CompactReport:
        """Merge shards and free the space of removed images. What a stopped run left goes after `grace` seconds."""
        log = self._log
        with self._working() as dispatcher:
            return compact(log, dispatcher, grace)

    def _open(self, *, create: bool = False) -> Objects:
        with self._opening:
            if create and self._opened:
                marker.create(self._opened.store)  # The store may have been deleted.
            self._opened = self._opened or Objects(self._store, create=create)
            return self._opened

    @property
    def _log(self) -> Log:
        """The log, up to date. An operation asks once, so that all its steps are in one history."""
        log = self._followed = log_of(self._open())  # The reference keeps the catalog in memory.
        return log

    @cached_property
    def _broker(self) -> "Broker | None":
        if not self._broker_url:
            return None
        from scenedex_workers.runtime.broker import Broker

        return Broker(self._broker_url)

    def _executor(self, workers: int | None = None) -> Executor:
        if self._broker:
            from scenedex.dispatch.cluster import ClusterExecutor

            return ClusterExecutor(self._broker)
        from scenedex.dispatch.local import LocalExecutor

        _at_least(1, workers=self._workers if workers is None else workers)
        return LocalExecutor(workers or self._workers)

    @contextmanager
    def _working(self, workers: int | None = None, timeouts: Timeouts | None = None) -> Iterator[Dispatcher]:
        """A dispatcher for long work, which waits out any outage."""
        with closing(self._executor(workers)) as executor, retry_for(math.inf, self._watcher.tell):
            yield Dispatcher(executor, self._watcher, timeouts)

    def _ensure_index(self, timeouts: Timeouts | None = None) -> None:
        with self._indexing, self._working(timeouts=timeouts) as dispatcher:
            log = self._log
            if log.catalog.model:
                log.retrying(lambda: catch_up(log, dispatcher))
            else:
                complete(log, dispatcher)
                update_index(log, dispatcher, refit=True)

    def _then_fit(self, changed: int, fit: bool) -> int:
        if fit:
            self.fit(full=False)
        return changed

    def _reported(self, unmatched: list[str]) -> list[str]:
        if unmatched:
            self._watcher.tell(f"{len(unmatched)} rows of the labels file match no image: {'; '.join(unmatched[:10])}")
        return unmatched[:NAMED]

    def _ask(
        self,
        images: list[Image],
        request: Callable[[Subject], messages.Query[_Reply]],
        unreadable: Callable[[str, str], _Reply],
    ) -> list[_Reply]:
        address = self._open().address
        try:
            return self._ask_once(images, request, unreadable)
        except WrongStoreError:
            if self._open().identify() == address.id:
                raise
        return self._ask_once(images, request, unreadable)  # The store has been made anew.

    def _ask_indexed(self, ask: Callable[[], _Reply]) -> _Reply:
        """Ask, and first make the index if no ingest has come so far."""
        try:
            return ask()
        except NotFoundError:
            catalog = self._log.catalog
            if catalog.model or not len(catalog.positions()):
                raise
        self._ensure_index(Timeouts(no_worker=_QUERY_TIMEOUTS.no_worker))
        return ask()

    def _ask_once(
        self,
        images: list[Image],
        request: Callable[[Subject], messages.Query[_Reply]],
        unreadable: Callable[[str, str], _Reply],
    ) -> list[_Reply]:
        objects, asked = self._open(), subjects(images)
        if not self._broker:
            few, asked = are_few(asked)
            if few:
                return ask(Inline(objects, self._watcher), asked, request, unreadable)
        with closing(self._executor()) as executor:
            dispatcher = Dispatcher(executor, self._watcher, _QUERY_TIMEOUTS if self._broker else None)
            return ask(dispatcher, asked, request, unreadable)


def _update(log: Log, dispatcher: Dispatcher, *, refit: bool = False) -> None:
    complete(log, dispatcher)
    update_model(log, dispatcher, refit=refit)


def _several(given: _Locations) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def _at_least(least: int, **numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < least:
            raise UsageError(f"{name} must be at least {least}")


def _check_search(k: int, method: str) -> None:
    if not 1 <= k <= limits.RESULTS:
        raise UsageError(f"k must be from 1 to {limits.RESULTS:,}")
    if method not in messages.METHODS:
        raise UsageError(f"there is no method {method!r}; choose {', '.join(messages.METHODS)}")
