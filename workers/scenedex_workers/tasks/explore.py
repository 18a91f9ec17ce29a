"""The tasks behind `clusters`, `sample` and the map. Each holds one segment, and a bounded number of vectors."""

from collections.abc import Iterator, Sequence

import numpy as np

from scenedex_storage.format import shards
from scenedex_storage.format.objects import Objects, Ref
from scenedex_workers.arrays import Array
from scenedex_workers.tasks import messages

_FITTED = 8000  # Contents that clusters are fitted on. Choosing their count then takes a few seconds.
_ASSIGNED = 32_768  # Contents that are given their cluster at a time.
_LANDMARKS = 6000  # Contents that t-SNE lays out, in about 20 s.
_PLACED = 4096  # Contents that are placed among them at a time.


def cluster(request: messages.Cluster, objects: Objects) -> Ref:
    """`contents` is in order of hash. The reply has the `cluster` and `typicality` of each: -1 and 0 if unindexed."""
    from scenedex_workers.learning.clustering import Clustering

    hashes = objects.open(request.contents).column("hash")
    clusters, typicality = np.full(len(hashes), -1, np.int32), np.zeros(len(hashes), np.float32)
    # The lowest hashes are a fair sample, and the same one however the images were ingested.
    rows, vectors = _gathered(objects, request.segments, hashes[:_FITTED])
    if len(rows):
        clustering = Clustering.fit(vectors, request.count)
        for rows, vectors in _stream(objects, request.segments, hashes):
            for some in (slice(start, start + _ASSIGNED) for start in range(0, len(rows), _ASSIGNED)):
                clusters[rows[some]], typicality[rows[some]] = clustering.assign(vectors[some])
    return objects.write("tmp", {"cluster": clusters, "typicality": typicality})


def sample(request: messages.Sample, objects: Objects) -> list[int]:
    """`contents` is in order of hash, and has `shard`, `slot`, `label` (0 for none), `flawed`, and perhaps `doubt`."""
    from scenedex_workers.duplicates.screening import Screen
    from scenedex_workers.learning.coverage import offer_in_order

    table = objects.open(request.contents).table()
    rows, vectors = _gathered(objects, request.segments, table["hash"])
    labels = table["label"][rows]
    if not len(unlabelled := np.flatnonzero(labels == 0)):
        return []

    def thumbnail(at: int) -> bytes:
        return shards.thumbnail(objects, int(table["shard"][rows[at]]), int(table["slot"][rows[at]]))

    screen = Screen(vectors, thumbnail, labelled=labels != 0, flawed=table["flawed"][rows])
    offer_in_order(
        vectors[unlabelled],
        labelled=vectors[labels != 0],
        labels=labels[labels != 0],
        doubts=table["doubt"][rows[unlabelled]] if "doubt" in table else None,
        count=request.count,
        take=lambda at: screen.take(int(unlabelled[at])),
    )
    screen.fill(request.count)
    return [int(rows[at]) for at in screen.taken]


def draw_map(request: messages.DrawMap, objects: Objects) -> Ref:
    """`contents` is in order of hash. The reply has each one's `points`, from 0 to 1, or NaN if it is unindexed."""
    from scenedex_workers.learning.mapping import Map

    hashes = objects.open(request.contents).column("hash")
    points = np.full((len(hashes), 2), np.nan, np.float32)
    rows, vectors = _gathered(objects, request.segments, hashes[:_LANDMARKS])
    if len(rows):
        drawn = Map.fit(vectors)
        for rows, vectors in _stream(objects, request.segments, hashes):
            for some in (slice(start, start + _PLACED) for start in range(0, len(rows), _PLACED)):
                points[rows[some]] = drawn.place(vectors[some])
    return objects.write("tmp", {"points": points})


def _gathered(objects: Objects, segments: Sequence[str], hashes: Array) -> tuple[Array, Array]:
    """The rising rows of those `hashes` that are indexed, and their vectors."""
    if not (parts := list(_stream(objects, segments, hashes))):
        return np.empty(0, np.int64), np.empty((0, 0), np.float32)
    rows, vectors = map(np.concatenate, zip(*parts, strict=True))
    rows, first = np.unique(rows, return_index=True)
    return rows, vectors[first]


def _stream(objects: Objects, segments: Sequence[str], hashes: Array) -> Iterator[tuple[Array, Array]]:
    """For each segment that has some of the rising `hashes`, their rows and their vectors."""
    for packed in map(objects.open, segments):
        held = packed.column("hash")
        rows = np.minimum(hashes.searchsorted(held), len(hashes) - 1)
        if (wanted := hashes[rows] == held).any():
            yield rows[wanted], packed.column("vector")[wanted]
