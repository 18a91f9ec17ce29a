"""Measuring, from their thumbnails, the pictures that an earlier release ingested."""

import numpy as np

from scenedex.dispatch.loop import Dispatcher
from scenedex.model.index import partition_rows
from scenedex_storage.catalog.attributes import PIXEL_MEASURES
from scenedex_storage.catalog.edits import commit_counted
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array, Table, take
from scenedex_workers.tasks import messages

_ROUND = 100_000  # Contents between commits, so that a stopped run keeps most of its work.


def are_unmeasured(catalog: Catalog, positions: Array) -> Array:
    return np.asarray(np.isnan(catalog.attribute("luminance", positions)))


def measure_missing(log: Log, dispatcher: Dispatcher) -> None:
    """They are not noted as `measured`, so the next ingest of their source measures the files themselves."""
    catalog = log.catalog
    images = catalog.positions()
    lacking = catalog.having(images[are_unmeasured(catalog, images)], [shards.THUMBNAIL])
    lacking = catalog.one_for_each_content(lacking)
    lacking = lacking[shards.by_shard(catalog.places(lacking))]
    for start in range(0, len(lacking), _ROUND):
        _commit(log, _measure(log, catalog, dispatcher, lacking[start : start + _ROUND]))


def split_like(values: Array, work: list[list[shards.Slots]]) -> list[Array]:
    """A value for each row, divided as the rows are among tasks."""
    return np.split(values, np.cumsum([sum(len(run.slots) for run in where) for where in work])[:-1])


def _measure(log: Log, catalog: Catalog, dispatcher: Dispatcher, positions: Array) -> Table:
    work = partition_rows(catalog.places(positions), dispatcher)
    sides = np.maximum(catalog.attribute("width", positions), catalog.attribute("height", positions))
    requests = (
        messages.MeasureThumbnails(log.objects.address, where, some.tolist())
        for where, some in zip(work, split_like(sides, work), strict=True)
    )
    measures = [each for reply in dispatcher.gather("Measuring thumbnails", requests) for each in reply]
    table = {name: np.array([each[name] for each in measures], kind) for name, kind in PIXEL_MEASURES.items()}
    return table | {"hash": catalog.attribute("hash", positions)}


def _commit(log: Log, measures: Table) -> None:
    def edit(catalog: Catalog) -> tuple[int, Entry]:
        lacking = np.flatnonzero(~catalog.are_measured(measures["hash"]))  # An ingest may have come first.
        return len(lacking), Entry(contents=take(measures, lacking))

    commit_counted(log, edit)
