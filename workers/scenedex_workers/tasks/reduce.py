"""The reduce tasks. Each reads one shard at a time, and passes its result on through the store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import MissingObjectError
from scenedex_storage.format import columns, shards
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.objects import Objects, Ref
from scenedex_workers import models
from scenedex_workers.arrays import Blocks
from scenedex_workers.extract.families import by_block
from scenedex_workers.learning.familiarity import Familiarity, variety
from scenedex_workers.learning.projection import Projection, moments
from scenedex_workers.learning.threads import using_threads
from scenedex_workers.search import segments
from scenedex_workers.search.results import BestGuess
from scenedex_workers.tasks import messages

_SUMS = "sums/"


def sum_moments(request: messages.Sum, objects: Objects) -> Ref:
    sums: Blocks = {}
    sample = []
    for blocks in _blocks(objects, request.where, request.recipe.descriptor_families):
        for name, total in moments(request.recipe.features, blocks).items():
            sums[_SUMS + name] = sums.get(_SUMS + name, 0) + total
        sample.append(columns.take(blocks, np.flatnonzero(blocks["hash"] <= request.sample_below)))
    return objects.write("tmp", sums | columns.concatenate(sample))


def solve(request: messages.Solve, objects: Objects) -> messages.Solved:
    sums: Blocks = {}
    pieces = []
    for key in request.sums:
        table = objects.open(key).table()
        for name in [name for name in table if name.startswith(_SUMS)]:
            sums[name] = sums.get(name, 0) + table.pop(name)
        pieces.append(table)
    sample = columns.concatenate(pieces)
    # In order of content, so that the model does not depend on how the images fell into shards.
    sample = columns.take(sample, sample["hash"].argsort())
    network = request.recipe.network
    weights = network.search_weights(sample["embedding"].shape[1]) if network else (1,)
    with using_threads(request.threads):
        projection = Projection.fit(request.recipe.features, by_block(sums), sample, search_weights=weights)
    return messages.Solved(models.save_projection(objects, projection), projection.dimensions)


def project(request: messages.Project, objects: Objects) -> Ref:
    projection = models.load_projection(objects, request.projection)
    parts = [
        segments.project(projection, blocks)
        for blocks in _blocks(objects, request.where, request.recipe.indexed_families)
    ]
    table = segments.merged(parts)
    return objects.write("segments", table, rows=len(table["hash"]))


def merge(request: messages.Merge, objects: Objects) -> Ref:
    keep = None
    if request.purge:
        catalog = Log(objects).catalog
        keep = catalog.attribute("hash", catalog.positions())
    parts = [
        packed.table(set(packed.names) & set(segments.ROW_COLUMNS)) for packed in map(objects.open, request.segments)
    ]
    table = segments.merged(parts, keep=keep)
    del parts
    if request.approximate:
        table = segments.with_lists(table, _readable(objects, [*request.peers, *request.segments]))
    return objects.write("segments", table, rows=len(table["hash"]))


def describe(request: messages.Describe, objects: Objects) -> Ref:
    projection = models.load_projection(objects, request.projection)
    parts = [
        {"hash": blocks["hash"], "descriptor": projection.descriptors(blocks), "variety": variety(blocks)}
        for blocks in _blocks(objects, request.where, request.recipe.descriptor_families)
    ]
    return objects.write("tmp", columns.concatenate(parts))


def train_classifier(request: messages.Train, objects: Objects) -> messages.Training:
    from scenedex_workers.learning.training import train_on

    projection = models.load_projection(objects, request.projection)
    hashes, varieties = (
        np.concatenate([objects.open(key).column(name) for key in request.descriptors]) for name in ("hash", "variety")
    )
    order = np.lexsort((np.array(request.labels), hashes))
    descriptors, places = np.empty((len(order), projection.dimensions), np.uint8), order.argsort()
    for key in request.descriptors:
        part = objects.open(key).column("descriptor")
        descriptors[places[: len(part)]], places = part, places[len(part) :]
    labels = np.array(request.labels)[order]
    with using_threads(request.threads):
        trained = train_on(projection, descriptors, labels)
    familiarity = Familiarity.fit(descriptors, varieties[order], labels, projection.arrays)
    review = {
        "hash": hashes[order],
        "label": labels,
        "belief": trained.held_out[np.arange(len(labels)), labels],
        "guess": trained.held_out.argmax(axis=1),
        "confidence": trained.held_out.max(axis=1),
    }
    ref = models.save_classifier(objects, models.Classifier(request.names, trained.tables, familiarity), review)
    return messages.Training(ref, trained.solver, trained.setting.cost, trained.accuracy)


def predict(request: messages.Predict, objects: Objects) -> list[BestGuess]:
    projection = models.load_projection(objects, request.projection)
    classifier = models.load_classifier(objects, request.classifier)
    return [
        BestGuess(classifier.labels[row.argmax()], float(row.max()), bool(unknown))
        for blocks in _blocks(objects, request.where, request.recipe.descriptor_families)
        for row, unknown in zip(*classifier.classify(projection, blocks), strict=True)
    ]


def rewrite(request: messages.Rewrite, objects: Objects) -> Ref:
    return shards.write(objects, columns.concatenate(list(shards.stream(objects, request.where, request.families))))


def _readable(objects: Objects, keys: Sequence[str]) -> Iterator[Bundle]:
    """Those that another merge has not replaced meanwhile."""
    for key in keys:
        with suppress(MissingObjectError):
            yield objects.open(key)


def _blocks(objects: Objects, where: Sequence[shards.Slots], families: Sequence[str]) -> Iterator[Blocks]:
    return map(by_block, shards.stream(objects, where, families))
