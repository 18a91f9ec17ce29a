"""`clusters`: dividing images into groups that look alike, and storing each one's group."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from scenedex.curate.selection import check_names
from scenedex.curate.vector_tasks import over_vectors
from scenedex.model.fit import ensure_index
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import UsageError
from scenedex_storage.format.columns import Array
from scenedex_workers.tasks import messages

_MOST = 1000  # Clusters. The sample that they are fitted on then has eight pictures for each.


@dataclass(slots=True, unsafe_hash=True)  # A frozen one takes four times as long to make.
class ClusterImage:
    id: str
    path: str


@dataclass(frozen=True)
class Cluster:
    """`cluster` is its number, from 1. `label` is its commonest label, if any, which `labelled` of its images have."""

    cluster: int
    size: int
    label: str | None
    labelled: int
    images: list[ClusterImage]


def clusters(workspace: Workspace, filter: Filter, count: int | None) -> list[Cluster]:
    """The largest first. They replace every cluster of an earlier run, whatever its filter was."""
    catalog = workspace.log().catalog
    check_names(catalog, filter)
    if filter.mask(catalog).any():
        ensure_index(workspace)
    return workspace.read(lambda log: _clusters(workspace, log, filter, count))


def _clusters(workspace: Workspace, log: Log, filter: Filter, count: int | None) -> list[Cluster]:
    catalog = log.catalog
    positions = filter.positions(catalog)
    hashes, contents = np.unique(catalog.attribute("hash", positions), return_inverse=True)
    if not len(hashes):
        log.commit(lambda latest: _replacing(latest, hashes, np.empty(0)))
        return []
    if count and min(count, len(hashes)) > _MOST:
        raise UsageError(f"k must be at most {_MOST:,}")
    divided = over_vectors(workspace, log, hashes, "Clustering", partial(messages.Cluster, count=count))
    found, typicality = divided["cluster"], divided["typicality"]
    if lost := int((found[contents] < 0).sum()):
        workspace.watcher.tell(f"{lost:,} images are not in the index, and are left out; run `scenedex fit`")
    positions, contents = positions[found[contents] >= 0], contents[found[contents] >= 0]
    sizes = np.bincount(found[contents])
    if count and len(sizes) < count:
        workspace.watcher.tell(f"too few of the pictures differ for {count:,} clusters; there are {len(sizes):,}")
    by_size = np.argsort(-sizes, kind="stable")
    numbers = np.append(by_size.argsort() + 1, np.nan)[found]
    log.commit(lambda latest: _replacing(latest, hashes, numbers))
    positions = positions[np.lexsort((catalog.attribute("id", positions), -typicality[contents], numbers[contents]))]
    groups = np.split(positions, sizes[by_size].cumsum())[:-1]
    return [_described(catalog, number, group) for number, group in enumerate(groups, 1)]


def _replacing(catalog: Catalog, hashes: Array, numbers: Array) -> Entry | None:
    """One entry that gives these contents their numbers, and takes away those of all others, removed ones too."""
    old, rows = catalog.contents["cluster"], catalog.contents.find(hashes)
    new = np.full_like(old, np.nan)
    new[rows[rows >= 0]] = numbers[rows >= 0]
    changed = np.flatnonzero((new != old) & ~(np.isnan(new) & np.isnan(old)))
    if not len(changed):
        return None
    return Entry(contents={"hash": catalog.contents["hash"][changed], "cluster": new[changed]})


def _described(catalog: Catalog, number: int, positions: Array) -> Cluster:
    labels = catalog.labels_at(positions)
    used, counts = np.unique(labels[labels != 0], return_counts=True)
    names = {catalog.texts[label]: count for label, count in zip(used.tolist(), counts.tolist(), strict=True)}
    label = max(sorted(names), key=names.__getitem__, default=None)
    images = list(map(ClusterImage, map(catalog.id, positions.tolist()), catalog.paths(positions), strict=True))
    return Cluster(number, len(images), label, names[label] if label else 0, images)
