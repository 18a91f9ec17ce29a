"""`list`: what the catalog knows of the images that pass a filter."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from scenedex_storage.catalog.attributes import Giver
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import current
from scenedex_storage.catalog.issues import names_of
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.texts import TEXT
from scenedex_storage.errors import UsageError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array


@dataclass(slots=True, unsafe_hash=True)  # A frozen one takes four times as long to make.
class ImageInfo:
    """An image of the collection. A value that is not known is None.

    `label_source` is `person`, `source` or `model`. `size` is in bytes. `taken` and `modified` are
    ISO times without a zone. `issues` and `outlier_score` are from the last audit.
    Any field after `issues` is the attribute of the same name.
    """

    id: str
    path: str
    label: str | None
    label_source: str | None
    issues: list[str]
    width: int
    height: int
    size: int
    split: str | None
    format: str | None
    frames: int | None
    taken: str | None
    modified: str | None
    camera: str | None
    cluster: int | None
    outlier_score: float | None


@dataclass(frozen=True)
class Page:
    """`total` counts all the images that pass, of which `images` are some."""

    total: int
    images: list[ImageInfo]


_ATTRIBUTES = [field.name for field in fields(ImageInfo)][5:]
SORT_KEYS = ("path", "label", "date", "pixels", *_ATTRIBUTES)


def page(catalog: Catalog, filter: Filter, sort: str | None, offset: int, limit: int | None) -> Page:
    """Without `sort`, images come in the order in which they were added."""
    positions = filter.positions(catalog)
    if sort is not None:
        positions = in_order(catalog, positions, sort)
    return Page(len(positions), infos(catalog, positions[offset:][:limit]))


def infos(catalog: Catalog, positions: Array) -> list[ImageInfo]:
    labels = catalog.labels_at(positions)
    givers = np.array([giver.name.lower() for giver in Giver], object)[catalog.givers_at(positions)]
    issues = current(catalog).issues[positions].tolist()
    ids = catalog.attribute("id", positions).astype(">u8").tobytes().hex(" ", 8).split()
    return list(
        map(
            ImageInfo,
            ids,
            catalog.paths(positions),
            _values(catalog, labels),
            np.where(labels != 0, givers, np.array(None)).tolist(),
            (names_of(bits) if bits else [] for bits in issues),
            *(_values(catalog, catalog.attribute(name, positions), whole=name == "cluster") for name in _ATTRIBUTES),
            strict=True,
        )
    )


def info(catalog: Catalog, image: str) -> ImageInfo:
    return infos(catalog, np.array([catalog.position_of(image)]))[0]


def thumbnail(log: Log, image: str) -> bytes:
    catalog = log.catalog
    position = catalog.position_of(image)
    return shards.thumbnail(log.objects, *(int(catalog.attribute(name, position)) for name in ("shard", "slot")))


def _values(catalog: Catalog, column: Array, *, whole: bool = False) -> list[Any]:
    """A column as Python values. `whole` is for integers that are stored as floats, so that they can be zero."""
    if column.dtype == TEXT:
        texts = np.empty(len(catalog.texts), object)
        for number in np.flatnonzero(np.bincount(column)).tolist():
            texts[number] = catalog.texts[number]
        values = texts[column]
    elif whole:
        values = np.nan_to_num(column).astype(np.int64).astype(object)
    else:
        values = (column.astype("U19") if column.dtype.kind == "M" else column).astype(object)
    values[_is_missing(column)] = None
    listed: list[Any] = values.tolist()
    return listed


def _is_missing(column: Array) -> Array:
    return np.asarray(column != column if column.dtype.kind in "fM" else column == 0)


def in_order(catalog: Catalog, positions: Array, sort: str) -> Array:
    """By a key, falling if `-` comes before it. Images without a value come last, and equals in order of path."""
    key, falling = sort.removeprefix("-"), sort.startswith("-")
    if key not in SORT_KEYS:
        raise UsageError(f"cannot sort by {sort!r}; choose {', '.join(SORT_KEYS)}, with - before it for falling order")
    paths = list(catalog.paths(positions))
    positions = positions[sorted(range(len(paths)), key=paths.__getitem__)]
    if key == "path":
        return positions[::-1] if falling else positions
    column = _sort_column(catalog, key)[positions]
    distinct, ranks = np.unique(column, return_inverse=True)
    if column.dtype == TEXT:
        ranks = np.argsort(np.argsort([catalog.texts[number].casefold() for number in distinct.tolist()]))[ranks]
    return positions[np.lexsort((-ranks if falling else ranks, _is_missing(column)))]


def _sort_column(catalog: Catalog, key: str) -> Array:
    if key == "pixels":
        return catalog.attribute("width").astype(np.int64) * catalog.attribute("height")
    return catalog.labels if key == "label" else catalog.dates() if key == "date" else catalog.attribute(key)
