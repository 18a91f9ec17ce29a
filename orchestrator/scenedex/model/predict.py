"""What the model makes of the collection's own images, from their stored blocks."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex.dispatch.loop import Dispatcher
from scenedex.model.fit import WAITING
from scenedex.model.index import partition_rows
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.search.results import BestGuess
from scenedex_workers.staleness import is_classifier_stale
from scenedex_workers.tasks import messages

STALE = "the model is older than the labels or this release, so its answers may be out of date; run `scenedex fit`"


@dataclass(frozen=True)
class Prediction:
    """A model's label for an image. It is not stored. `unknown` and `stale` are as in `Classification`."""

    id: str
    path: str
    label: str
    confidence: float
    unknown: bool = False
    stale: bool = False


def predict(workspace: Workspace, filter: Filter, most: int | None = None) -> list[Prediction]:
    """Predictions for the unlabelled images that pass, or for `most` of them, least certain first."""
    with workspace.dispatcher() as dispatcher:
        predictions = workspace.read(lambda log: _predict(log, dispatcher, filter, most))
    if predictions and predictions[0].stale:
        workspace.watcher.tell(STALE)
    return predictions


def best_guesses(log: Log, catalog: Catalog, dispatcher: Dispatcher, positions: Array) -> list[BestGuess]:
    """For images that have the classifier's blocks, in the order of their shards."""
    classifier, record = catalog.require_classifier()
    recipe, work = Recipe.of_model(record.recipe), partition_rows(catalog.places(positions), dispatcher)
    requests = (messages.Predict(log.objects.address, recipe, record.projection, where, classifier) for where in work)
    return [guess for reply in dispatcher.gather("Predicting", requests) for guess in reply]


def _predict(log: Log, dispatcher: Dispatcher, filter: Filter, most: int | None) -> list[Prediction]:
    catalog = log.catalog
    recipe = Recipe.of_model(catalog.require_classifier()[1].recipe)
    unlabelled = replace(filter, unlabelled=True).positions(catalog)
    positions = catalog.having(unlabelled, recipe.descriptor_families)
    if lost := len(np.intersect1d(np.setdiff1d(unlabelled, positions), catalog.waiting())):
        dispatcher.watcher.tell(f"{lost:,} images are left out; {WAITING}")
    positions = positions[shards.by_shard(catalog.places(positions))][:most]
    guesses = best_guesses(log, catalog, dispatcher, positions)
    stale = is_classifier_stale(catalog)
    predictions = [
        Prediction(catalog.id(position), catalog.path(position), guess.label, guess.confidence, guess.unknown, stale)
        for position, guess in zip(positions.tolist(), guesses, strict=True)
    ]
    return sorted(predictions, key=lambda prediction: (prediction.confidence, prediction.path))
