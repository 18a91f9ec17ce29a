"""The reducer: PCA, the index and the classifier, as a fan-out of tasks and one commit."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scenedex import indexing
from scenedex.dispatch.loop import Dispatcher
from scenedex_storage import shards
from scenedex_storage.catalog import Catalog
from scenedex_storage.columns import Array
from scenedex_storage.entry import Change, Entry, Model, Ref
from scenedex_storage.errors import MissingObjectError, NotFoundError, ScenedexError
from scenedex_storage.log import Log
from scenedex_storage.patience import patience
from scenedex_workers import limits, messages
from scenedex_workers.families import Recipe
from scenedex_workers.learning.sampling import SAMPLE, balanced_sample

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


def report_of(model: Model) -> FitReport:
    return FitReport(Recipe.of(model.recipe).features, model.images, **model.summary)


def update(log: Log, dispatcher: Dispatcher, *, refit: bool = False) -> None:
    """Bring the model up to date, doing no more than is needed unless `refit` is set."""

    def fit() -> None:
        fitting = _Fit(log, dispatcher)
        try:
            fitting.run(refit)
        finally:
            fitting.clean_up()

    log.retrying(fit)
    log.retrying(lambda: indexing.catch_up(log, dispatcher))
    log.checkpoint()


class _Fit:
    def __init__(self, log: Log, dispatcher: Dispatcher) -> None:
        self._log, self._dispatcher, self._store = log, dispatcher, log.objects.address
        self._scratch: set[str] = set()

    def run(self, refit: bool) -> None:
        with self._log.lock:
            catalog = self._log.refresh()
            old, recipe, images = catalog.model, Recipe.of(catalog.recipe), len(catalog.positions())
            began, digest = catalog.sequence, catalog.labels_digest()
            if not images and refit:
                raise NotFoundError("the collection has no images to fit on")
            if refit or not old or Recipe.of(old.recipe) != recipe or images >= 2 * old.images:
                old = None
            if not images or (old and old.labels_digest == digest):
                return
            rows = indexing.contents(catalog, recipe.indexed_families)
            labelled = catalog.rows_at(catalog.labelled())
            labelled = labelled[catalog.has_families(labelled["shard"], recipe.descriptor_families)]
        new: list[Ref] = []
        segments: list[Ref] = []
        if old:
            model = Model(
                old.projection,
                began,
                old.images,
                old.recipe,
                None,
                digest,
                {"dimensions": old.summary["dimensions"]},
            )
        else:
            solved = self._solve(recipe, rows)
            segments = self._project(recipe, solved.projection.key, rows, images)
            new += [solved.projection, *segments]
            model = Model(
                solved.projection.key,
                began,
                images,
                recipe.stored(),
                None,
                digest,
                {"dimensions": solved.dimensions},
            )
        if len(np.unique(labelled["label"])) > 1:
            classifier, summary = self._train(recipe, model.projection, labelled)
            new.append(classifier)
            model = replace(model, classifier=classifier.key, summary=model.summary | summary)
        self._publish(model, new, segments)

    def clean_up(self) -> None:
        with suppress(ScenedexError), patience(0):
            while self._scratch:
                self._log.objects.store.delete(self._scratch.pop())

    def _gather(self, stage: str, requests: Iterable[messages.Request[Ref]]) -> list[Ref]:
        refs = self._dispatcher.gather(stage, requests)
        self._scratch.update(ref.key for ref in refs)
        return refs

    def _solve(self, recipe: Recipe, rows: Array) -> messages.Solved:
        if len(rows) > _SUMMED:
            # Shard numbers are random, so the lowest are a fair sample that is cheap to read.
            rows = rows[rows["shard"] <= np.partition(rows["shard"], _SUMMED)[_SUMMED]]
        below = int(rows["hash"][:SAMPLE][-1])
        work = indexing.shares(rows[shards.by_shard(rows)], self._dispatcher)
        sums = self._gather("Summing covariances", (messages.Sum(self._store, recipe, where, below) for where in work))
        [solved] = self._dispatcher.gather(
            "Fitting PCA", [messages.Solve(self._store, recipe, [ref.key for ref in sums])]
        )
        self._scratch.add(solved.projection.key)
        return solved

    def _project(self, recipe: Recipe, projection: str, rows: Array, images: int) -> list[Ref]:
        work = indexing.shares(rows[shards.by_shard(rows)], self._dispatcher)
        parts = self._gather("Projecting", (messages.Project(self._store, recipe, projection, where) for where in work))
        groups = [[ref.key for ref in group] for group in indexing.merge_groups(parts)]
        merged = self._gather(
            "Indexing", (messages.Merge(self._store, keys, images > indexing.EXACT_UP_TO) for keys in groups)
        )
        taken = {key for keys in groups for key in keys}
        return merged + [ref for ref in parts if ref.key not in taken]

    def _train(self, recipe: Recipe, projection: str, rows: Array) -> tuple[Ref, dict[str, Any]]:
        rows["label"], names = self._log.catalog.classes(rows["label"])
        if len(names) > limits.CLASSES:
            raise ScenedexError(
                f"{len(names):,} labels are past the limit of {limits.CLASSES:,}; the images are stored"
            )
        rows = rows[np.lexsort((rows["label"], rows["hash"]))]
        # Identical files count once, so that cross-validation never tests on a training image.
        rows = rows[
            np.append(True, (rows["hash"][1:] != rows["hash"][:-1]) | (rows["label"][1:] != rows["label"][:-1]))
        ]
        rows = rows[balanced_sample(rows["label"], min(limits.TRAINING_IMAGES, limits.TRAINING_CELLS // len(names)))]
        rows = rows[shards.by_shard(rows)]
        work = indexing.shares(rows, self._dispatcher)
        parts = self._gather(
            "Describing", (messages.Describe(self._store, recipe, projection, where) for where in work)
        )
        request = messages.Train(self._store, projection, [ref.key for ref in parts], rows["label"].tolist(), names)
        [training] = self._dispatcher.gather("Training the SVM", [request])
        self._scratch.add(training.classifier.key)
        summary = {
            "labelled": len(rows),
            "classes": len(names),
            "solver": training.solver,
            "cost": training.cost,
        }
        return training.classifier, summary | {"accuracy": training.accuracy}

    def _publish(self, model: Model, new: list[Ref], segments: list[Ref]) -> None:
        keys = {ref.key for ref in new}
        superseded: list[str] = []

        def decide(catalog: Catalog) -> Entry | None:
            old = catalog.model
            if old and old.based_on > model.based_on:
                return None
            if keys & catalog.fenced or model.projection not in keys | catalog.objects.keys():
                raise MissingObjectError("another writer cleaned up this fit's objects")
            superseded[:] = filter(None, [old.classifier]) if old else []
            if old and old.projection != model.projection:
                superseded.extend([old.projection, *catalog.segments])
            return Entry(
                Change(
                    tuple(new),
                    model=model,
                    segments=tuple(ref.key for ref in segments),
                    doomed=tuple(superseded),
                )
            )

        self._scratch -= keys  # If the commit raises, it may have happened all the same.
        self._scratch.update(superseded if self._log.commit(decide) else keys)
