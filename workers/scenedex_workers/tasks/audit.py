"""The tasks behind `audit`: measures from thumbnails, and each image's distance from its peers."""

from typing import Any

import numpy as np

from scenedex_storage.format import columns, shards
from scenedex_storage.format.columns import Array, Table
from scenedex_storage.format.objects import Objects
from scenedex_workers import models
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.measures import measure_thumbnail
from scenedex_workers.learning.outliers import extremeness, local_ratios, neighbour_distances, weighted
from scenedex_workers.learning.projection import Projection
from scenedex_workers.tasks import messages


def measure_thumbnails(request: messages.MeasureThumbnails, objects: Objects) -> list[dict[str, float | None]]:
    thumbnails = (
        table[shards.THUMBNAIL_COLUMN].row(row).tobytes()
        for table in shards.stream(objects, request.where, [shards.THUMBNAIL])
        for row in range(len(table[shards.HASH]))
    )
    return [measure_thumbnail(*pair) for pair in zip(thumbnails, request.long_sides, strict=True)]


def compare_with_label(request: messages.CompareWithLabel, objects: Objects) -> list[float]:
    projection = models.load_projection(objects, request.projection)
    weights = projection.arrays["ranking"] ** 2  # As search weighs the parts, which tells topics apart best.
    rows, references = _described(request, objects, projection)
    labels, reference_labels = np.array(request.labels), np.array(request.reference_labels)
    distances = np.empty(len(labels))
    for label in np.unique(labels).tolist():
        ours = columns.take(rows, np.flatnonzero(labels == label))
        peers = columns.take(references, np.flatnonzero(reference_labels == label))
        distances[labels == label] = neighbour_distances(*_weighed(ours, weights), *_weighed(peers, weights))
    found: list[float] = distances.tolist()
    return found


def compare_with_all(request: messages.CompareWithAll, objects: Objects) -> list[tuple[float, float]]:
    projection = models.load_projection(objects, request.projection)
    weights = projection.arrays["weights"]  # With less colour than in search: among all kinds, any colour is usual.
    rows, references = _described(request, objects, projection)
    ratios = local_ratios(*_weighed(rows, weights), *_weighed(references, weights))
    extremes = extremeness(rows["descriptor"], projection.arrays["ranking"] ** 2)
    return list(zip(ratios.tolist(), extremes.tolist(), strict=True))


def _described(request: messages.Compare[Any], objects: Objects, projection: Projection) -> tuple[Table, Table]:
    """The `hash` and the `descriptor` of the rows, and of the references."""
    rows = [
        {"hash": blocks["hash"], "descriptor": projection.descriptors(blocks)}
        for blocks in map(by_block, shards.stream(objects, request.where, request.recipe.descriptor_families))
    ]
    references = [objects.open(key).table(["hash", "descriptor"]) for key in request.references]
    return columns.concatenate(rows), columns.concatenate(references)


def _weighed(table: Table, weights: Array) -> tuple[Array, Array]:
    return weighted(table["descriptor"], weights), table["hash"]
