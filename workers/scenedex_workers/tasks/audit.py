"""The tasks behind `audit`: measures from thumbnails, and each image's distance from its peers."""

import numpy as np

from scenedex_storage.format import columns, shards
from scenedex_storage.format.objects import Objects
from scenedex_workers import models
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.measures import measure_thumbnail
from scenedex_workers.learning.outliers import neighbour_distances, weighted
from scenedex_workers.tasks import messages


def measure_thumbnails(request: messages.MeasureThumbnails, objects: Objects) -> list[dict[str, float | None]]:
    thumbnails = (
        table[shards.THUMBNAIL_COLUMN].row(row).tobytes()
        for table in shards.stream(objects, request.where, [shards.THUMBNAIL])
        for row in range(len(table[shards.HASH]))
    )
    return [measure_thumbnail(*pair) for pair in zip(thumbnails, request.long_sides, strict=True)]


def peer_distances(request: messages.PeerDistances, objects: Objects) -> list[float]:
    projection = models.load_projection(objects, request.projection)
    weights = projection.arrays["ranking"] ** 2  # As search weighs the parts, which tells topics apart best.
    references = columns.concatenate([objects.open(key).table(["hash", "descriptor"]) for key in request.references])
    hashes, descriptors = [], []
    for blocks in map(by_block, shards.stream(objects, request.where, request.recipe.descriptor_families)):
        hashes.append(blocks["hash"])
        descriptors.append(weighted(projection.descriptors(blocks), weights))
    rows = {"hash": np.concatenate(hashes), "descriptor": np.concatenate(descriptors)}
    groups, reference_groups = np.array(request.groups), np.array(request.reference_groups)
    distances = np.empty(len(groups))
    for group in np.unique(groups).tolist():
        ours = columns.take(rows, np.flatnonzero(groups == group))
        peers = columns.take(references, np.flatnonzero(reference_groups == group))
        distances[groups == group] = neighbour_distances(
            ours["descriptor"], ours["hash"], weighted(peers["descriptor"], weights), peers["hash"]
        )
    found: list[float] = distances.tolist()
    return found
