"""Whether the published projection and classifier still suit the collection."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from scenedex_storage.catalog.entry import ModelRecord
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.recipe import Recipe

SAMPLE = 512  # Hashes that a model keeps of its contents. They tell the share that remains to about 2%.
_stale: WeakKeyDictionary[Catalog, bool] = WeakKeyDictionary()


def needs_fitting(catalog: Catalog) -> bool:
    """Whether there is no projection for today's features, or half of the distinct contents have come or gone."""
    model, held = catalog.model, catalog.holds()
    if not model or not Recipe.of(catalog.recipe).is_stored_as(model.recipe) or _is_format_1(model.recipe):
        return True
    return 2 * _remaining(catalog, model, held) <= max(int(np.count_nonzero(held)), model.contents)


def needs_training(catalog: Catalog) -> bool:
    labelled, record = catalog.labelled(), catalog.classifier
    if not has_two_labels(catalog, labelled):
        return bool(record and record.key)
    if not (record and record.key and catalog.model and record.projection == catalog.model.projection):
        return True
    return is_classifier_stale(catalog)


def is_classifier_stale(catalog: Catalog) -> bool:
    """Whether the classifier is older than the labels, or than this release. It is worked out once for a snapshot."""
    if catalog not in _stale:
        record = catalog.require_classifier()[1]
        # Images that lose their blocks to damage are no reason to train again, on fewer.
        _stale[catalog] = _is_format_1(record.recipe) or record.labels_digest not in _labels_digests(catalog)
    return _stale[catalog]


def trainable(catalog: Catalog) -> Array:
    """The labelled images that have the blocks which the published projection takes."""
    return catalog.having(catalog.labelled(), _families(catalog))


def has_two_labels(catalog: Catalog, positions: Array) -> bool:
    labels = catalog.labels[positions]
    return bool((labels != labels[:1]).any())


def _labels_digests(catalog: Catalog) -> Iterator[int]:
    """Of the labelled images, and then of the trainable ones if they may be fewer."""
    yield catalog.labels_digest(catalog.labelled())
    if not catalog.all_shards_have(_families(catalog)):
        yield catalog.labels_digest(trainable(catalog))


def _families(catalog: Catalog) -> list[str]:
    return Recipe.of(catalog.require_model().recipe).descriptor_families


def _is_format_1(recipe: dict[str, Any]) -> bool:
    """Such a model still answers, but cannot tell unknown images, and scores searches by cosine alone."""
    return "families" not in recipe


def _remaining(catalog: Catalog, model: ModelRecord, held: Array) -> float:
    """How many of the contents that the model was fitted on the collection still has."""
    if not model.sample:  # Format 1 kept none.
        images = catalog.positions()
        return len(np.unique(catalog.contents_of(images[catalog.attribute("version", images) <= model.based_on])))
    found = catalog.contents.find(np.array(model.sample, np.uint64))
    return model.contents * int(held[found[found >= 0]].sum()) / len(found)
