"""The map: a place in two dimensions for each picture, with alike ones near each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenedex.curate.vector_tasks import over_vectors
from scenedex.model.fit import ensure_index
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array
from scenedex_workers.tasks import messages

SIDE = 10_000  # Places run from 1 to this. An image without one has 0.
_SHOWN = 200_000  # More points than a screen tells apart.


@dataclass(frozen=True)
class MapPoints:
    """Up to 200,000 images. `label` indexes `labels`, of which the first is none, and the others fall in size.

    `ids` has 16 characters for each. `unplaced` counts the images that came after the map was drawn.
    """

    x: list[int]
    y: list[int]
    label: list[int]
    labels: list[str]
    ids: str
    placed: int
    unplaced: int


def draw_map(workspace: Workspace) -> int:
    """Store every picture's place, and count them."""

    def draw(log: Log) -> int:
        hashes = np.unique(log.catalog.attribute("hash", log.catalog.positions()))
        points = over_vectors(workspace, log, hashes, "Drawing the map", messages.DrawMap)["points"]
        x, y = np.nan_to_num((points * SIDE).clip(1, SIDE)).astype(np.uint16).T

        def replacing(latest: Catalog) -> Entry:
            cleared = {"hash": latest.contents["hash"]} | latest.contents.cleared(
                ("map_x", "map_y"), len(latest.contents)
            )
            return Entry(contents=latest.contents.merged([cleared, {"hash": hashes, "map_x": x, "map_y": y}]))

        log.commit(replacing)
        return int(np.count_nonzero(x))

    if not len(workspace.log().catalog.positions()):
        return 0
    ensure_index(workspace)
    return workspace.read(draw)


def points(catalog: Catalog) -> MapPoints:
    images = catalog.positions()
    placed = images[catalog.attribute("map_x", images) != 0]
    shown = placed[:: -(-len(placed) // _SHOWN) or 1]
    labels = catalog.labels_at(shown)
    counts = np.bincount(labels, minlength=1)
    counts[0] = len(labels) + 1
    used = (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
    indices = np.zeros(len(counts), np.int64)
    indices[used] = np.arange(len(used))
    return MapPoints(
        x=catalog.attribute("map_x", shown).tolist(),
        y=catalog.attribute("map_y", shown).tolist(),
        label=indices[labels].tolist(),
        labels=[catalog.texts[number] for number in used.tolist()],
        ids=catalog.attribute("id", shown).astype(">u8").tobytes().hex(),
        placed=len(placed),
        unplaced=len(images) - len(placed),
    )


def inside(catalog: Catalog, corners: Sequence[int]) -> Array:
    """For every file, whether its place is within a polygon, whose corners are x and y in turn."""
    x, y = (catalog.attribute(name).astype(np.int32) for name in ("map_x", "map_y"))
    polygon = list(zip(corners[::2], corners[1::2], strict=True))
    odd = np.zeros(len(x), bool)
    for (x1, y1), (x2, y2) in zip(polygon, [*polygon[1:], polygon[0]], strict=True):
        level = np.flatnonzero((y < y1) != (y < y2))
        odd[level] ^= x[level] < x1 + (y[level] - y1) * (x2 - x1) / (y2 - y1 or 1)
    return np.asarray(odd & (x != 0))
