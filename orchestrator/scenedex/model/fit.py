"""The reducer: PCA, the index and the classifier, as a fan-out of tasks and one commit each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scenedex.dispatch.loop import Dispatcher, Timeouts
from scenedex.dispatch.scratch import discard
from scenedex.model.index import EXACT_UP_TO, catch_up, distinct_contents, largest, merge_groups, partition_rows
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import Change, ClassifierRecord, Entry, ModelRecord
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog, model_keys
from scenedex_storage.errors import MissingObjectError, NotFoundError, ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_storage.format.objects import Ref
from scenedex_workers import limits, staleness
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.sampling import SAMPLE, balanced_sample
from scenedex_workers.tasks import messages

WAITING = (
    "their stored features are damaged, so bring their files back and run `scenedex verify --repair`, "
    "or take them out with `scenedex remove PATH`"
)
_SUMMED = 50_000  # Covariances of 256 values gain nothing from more images.


@dataclass(frozen=True)
class FitReport:
    """What the published model was fitted on. `accuracy` is cross-validated, and needs labels."""

    features: str
    images: int
    dimensions: int
    labelled: int = 0
    classes: int = 0
    solver: str | None = None
    cost: float | None = None
    accuracy: float | None = None


def report_of(catalog: Catalog) -> FitReport:
    model, summary = catalog.require_model(), catalog.classifier.summary if catalog.classifier else {}
    return FitReport(Recipe.of(model.recipe).features, model.images, model.dimensions, **summary)


def update_model(log: Log, dispatcher: Dispatcher, *, refit: bool = False) -> None:
    """Bring the model up to date, doing no more than is needed unless `refit` is set.

    The index is published before training starts, so search never depends on the classifier.
    """
    update_index(log, dispatcher, refit=refit)
    update_classifier(log, dispatcher)
    log.checkpoint()


def update_index(log: Log, dispatcher: Dispatcher, *, refit: bool = False) -> None:
    catalog = log.refresh()
    if refit and not len(catalog.positions()):
        raise NotFoundError("the collection has no images to fit on")
    if refit or (len(catalog.positions()) and staleness.needs_fitting(catalog)):
        lost = count_left_out(catalog)
        if lost and catalog.model:  # The old segments have their vectors.
            if refit:
                raise ScenedexError(f"a fit would leave out {lost:,} images; {WAITING}")
        else:
            if lost:
                dispatcher.watcher.tell(f"{lost:,} images are left out; {WAITING}")
            fit_projection(log, dispatcher)
    log.retrying(lambda: catch_up(log, dispatcher))


def count_left_out(catalog: Catalog) -> int:
    """How many images a new projection would leave out, because they wait for a repair."""
    waiting = catalog.waiting()
    return len(waiting) - len(catalog.having(waiting, Recipe.of(catalog.recipe).indexed_families))


def ensure_index(workspace: Workspace, timeouts: Timeouts | None = None) -> None:
    """Give every image a search vector, with a first projection if there is none."""
    with workspace.indexing, workspace.dispatcher(timeouts=timeouts) as dispatcher:
        log = workspace.log()
        if log.catalog.model:
            log.retrying(lambda: catch_up(log, dispatcher))
        else:
            update_index(log, dispatcher, refit=True)


def fit_projection(log: Log, dispatcher: Dispatcher) -> None:
    _run(log, dispatcher, _Fit.fit_projection)


def update_classifier(log: Log, dispatcher: Dispatcher, *, again: bool = False) -> None:
    catalog = log.refresh()
    if catalog.model and (again or staleness.needs_training(catalog)):
        _run(log, dispatcher, _Fit.fit_classifier)


def _run(log: Log, dispatcher: Dispatcher, step: Callable[[_Fit, Catalog], None]) -> None:
    def attempt() -> None:
        fit = _Fit(log, dispatcher)
        try:
            step(fit, log.catalog)
        finally:
            fit.clean_up()

    log.retrying(attempt)


class _Fit:
    def __init__(self, log: Log, dispatcher: Dispatcher) -> None:
        self._log, self._dispatcher, self._store = log, dispatcher, log.objects.address
        self._scratch: set[str] = set()

    def fit_projection(self, catalog: Catalog) -> None:
        recipe, images = Recipe.of(catalog.recipe), len(catalog.positions()) - count_left_out(catalog)
        if not len(rows := distinct_contents(catalog, recipe.indexed_families)):
            return
        solved = self._solve(recipe, rows)
        segments = self._project(recipe, solved.projection.key, rows, images)
        model = ModelRecord(
            projection=solved.projection.key,
            based_on=catalog.sequence,
            images=images,
            recipe=recipe.stored(),
            dimensions=solved.dimensions,
            contents=len(rows),
            sample=tuple(rows["hash"][: staleness.SAMPLE].tolist()),
        )
        self._publish(Change((solved.projection, *segments), model=model, segments=tuple(ref.key for ref in segments)))

    def fit_classifier(self, catalog: Catalog) -> None:
        model, images = catalog.require_model(), staleness.trainable(catalog)
        record = ClassifierRecord(None, model.projection, catalog.sequence, model.recipe, catalog.labels_digest(images))
        if not staleness.has_two_labels(catalog, catalog.labelled()):
            self._publish(Change(classifier=record))
        elif staleness.has_two_labels(catalog, images):
            ref, summary = self._train(catalog, images)
            self._publish(Change((ref,), classifier=replace(record, key=ref.key, summary=summary)))

    def clean_up(self) -> None:
        discard(self._log.objects, self._scratch)

    def _gather(self, stage: str, requests: Iterable[messages.Request[Ref]]) -> list[Ref]:
        refs = self._dispatcher.gather(stage, requests)
        self._scratch.update(ref.key for ref in refs)
        return refs

    def _solve(self, recipe: Recipe, rows: Array) -> messages.Solved:
        if len(rows) > _SUMMED:
            # Shard numbers are random, so the lowest are a fair sample that is cheap to read.
            rows = rows[rows["shard"] <= np.partition(rows["shard"], _SUMMED)[_SUMMED]]
        below = int(rows["hash"][:SAMPLE][-1])
        work = partition_rows(rows[shards.by_shard(rows)], self._dispatcher)
        sums = self._gather("Summing covariances", (messages.Sum(self._store, recipe, where, below) for where in work))
        request = messages.Solve(self._store, recipe, [ref.key for ref in sums], self._dispatcher.slots("reduce"))
        [solved] = self._dispatcher.gather("Fitting PCA", [request])
        self._scratch.add(solved.projection.key)
        return solved

    def _project(self, recipe: Recipe, projection: str, rows: Array, images: int) -> list[Ref]:
        work = partition_rows(rows[shards.by_shard(rows)], self._dispatcher)
        parts = self._gather("Projecting", (messages.Project(self._store, recipe, projection, where) for where in work))
        groups = [[ref.key for ref in group] for group in merge_groups(parts)]
        merged: list[Ref] = []
        for some in (groups[:1], groups[1:]):  # The first learns the centres, which the others share.
            merges = [messages.Merge(self._store, keys, images > EXACT_UP_TO, peers=largest(merged)) for keys in some]
            merged += self._gather("Indexing", merges)
        taken = {key for keys in groups for key in keys}
        return merged + [ref for ref in parts if ref.key not in taken]

    def _train(self, catalog: Catalog, images: Array) -> tuple[Ref, dict[str, Any]]:
        recipe, projection = Recipe.of(catalog.require_model().recipe), catalog.require_model().projection
        labels, names = catalog.classes(images)
        if len(names) > limits.CLASSES:
            raise ScenedexError(
                f"{len(names):,} labels are past the limit of {limits.CLASSES:,}, so no classifier is trained; "
                "the images are stored, and search works"
            )
        # Identical files count once, so that cross-validation never tests on a training image.
        pairs = np.column_stack([catalog.attribute("hash", images), labels.astype(np.uint64)])
        chosen = np.unique(pairs, axis=0, return_index=True)[1]
        most = min(limits.TRAINING_IMAGES, limits.TRAINING_CELLS // len(names))
        chosen = chosen[balanced_sample(labels[chosen], most)]
        chosen = chosen[shards.by_shard(catalog.places(images[chosen]))]
        rows = catalog.places(images[chosen])
        work = partition_rows(rows, self._dispatcher)
        parts = self._gather(
            "Describing", (messages.Describe(self._store, recipe, projection, where) for where in work)
        )
        keys, threads = [ref.key for ref in parts], self._dispatcher.slots("reduce")
        request = messages.Train(self._store, projection, keys, labels[chosen].tolist(), names, threads)
        [training] = self._dispatcher.gather("Training the SVM", [request])
        self._scratch.add(training.classifier.key)
        summary = {
            "labelled": len(rows),
            "classes": len(names),
            "solver": training.solver,
            "cost": training.cost,
        }
        return training.classifier, summary | {"accuracy": training.accuracy}

    def _publish(self, change: Change) -> None:
        """Commit a projection or a classifier, unless one that started from a later entry is there."""
        keys, new = {ref.key for ref in change.objects}, change.model or change.classifier
        superseded: list[str] = []
        assert new

        def decide(catalog: Catalog) -> Entry | None:
            old = catalog.model if change.model else catalog.classifier
            if old and old.based_on > new.based_on:
                return None
            if keys & catalog.fenced or new.projection not in keys | catalog.objects.keys():
                raise MissingObjectError("another writer cleaned up this fit's objects")
            needed = model_keys(change.model or catalog.model, change.classifier or catalog.classifier)
            superseded[:] = sorted(model_keys(catalog.model, catalog.classifier) - needed)
            superseded.extend(catalog.segments if change.model else ())
            return Entry(replace(change, doomed=tuple(superseded)))

        self._scratch -= keys  # If the commit raises, it may have happened all the same.
        self._scratch.update(superseded if self._log.commit(decide) else keys)
