"""What the model makes of the collection's own images, from their stored blocks."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex.dispatch.loop import Dispatcher
from scenedex.model.fit import WAITING
from scenedex.model.index import partition_rows
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.format import shards
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.tasks import messages


@dataclass(frozen=True)
class Prediction:
    """A model's label for an image. It is not stored."""

    id: str
    path: str
    label: str
    confidence: float


@dataclass(frozen=True)
class Suspect:
    """An image whose label a model that did not train on it disputes. `belief` is its probability for that label."""

    id: str
    path: str
    label: str
    belief: float
    suggested: str
    confidence: float


def predict(workspace: Workspace, filter: Filter, most: int | None) -> list[Prediction]:
    """Predictions for the unlabelled images that pass, or for `most` of them, least certain first."""
    with workspace.dispatcher() as dispatcher:
        return workspace.read(lambda log: _predict(log, dispatcher, filter, most))


def _predict(log: Log, dispatcher: Dispatcher, filter: Filter, most: int | None) -> list[Prediction]:
    catalog = log.catalog
    classifier, record = catalog.require_classifier()
    recipe, unlabelled = Recipe.of_model(record.recipe), replace(filter, unlabelled=True).positions(catalog)
    positions = catalog.having(unlabelled, recipe.descriptor_families)
    if lost := len(np.intersect1d(np.setdiff1d(unlabelled, positions), catalog.waiting())):
        dispatcher.watcher.tell(f"{lost:,} images are left out; {WAITING}")
    positions = positions[shards.by_shard(catalog.places(positions))][:most]
    work = partition_rows(catalog.places(positions), dispatcher)
    requests = (messages.Predict(log.objects.address, recipe, record.projection, where, classifier) for where in work)
    guesses = (guess for reply in dispatcher.gather("Predicting", requests) for guess in reply)
    predictions = [
        Prediction(catalog.id(position), catalog.path(position), guess.label, guess.confidence)
        for position, guess in zip(positions.tolist(), guesses, strict=True)
    ]
    return sorted(predictions, key=lambda prediction: (prediction.confidence, prediction.path))


def suspects(log: Log, filter: Filter, most: int) -> list[Suspect]:
    """The labels most likely to be wrong, from the last fit's cross-validation."""
    catalog = log.catalog
    packed = log.objects.open(catalog.require_classifier()[0])
    names = packed.meta(list[str])
    hashes, labels, belief, guess, confidence = (
        packed.column(f"review/{name}") for name in ("hash", "label", "belief", "guess", "confidence")
    )
    disputed = np.flatnonzero(confidence > belief)
    disputed = disputed[belief[disputed].argsort()]
    which, positions = catalog.with_content(hashes[disputed])
    passing = filter.mask(catalog)
    return [
        Suspect(
            catalog.id(position),
            catalog.path(position),
            names[labels[row]],
            float(belief[row]),
            names[guess[row]],
            float(confidence[row]),
        )
        for row, position in zip(disputed[which].tolist(), positions.tolist(), strict=True)
        if passing[position] and catalog.label(position) == names[labels[row]]
    ][:most]
