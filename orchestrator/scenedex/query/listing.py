"""Paging through a collection."""

from dataclasses import dataclass

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog


@dataclass(frozen=True)
class ImageInfo:
    id: str
    path: str
    label: str | None
    width: int
    height: int
    size: int


@dataclass(frozen=True)
class Page:
    total: int
    images: list[ImageInfo]


def info(catalog: Catalog, position: int) -> ImageInfo:
    sizes = [int(catalog.files[name][position]) for name in ("width", "height", "size")]
    return ImageInfo(catalog.id(position), catalog.path(position), catalog.label(position), *sizes)


def page(catalog: Catalog, label: str | None, containing: str, offset: int, limit: int) -> Page:
    positions = catalog.positions() if label is None else catalog.with_label(label)
    if containing:
        wanted = containing.casefold()
        positions = positions[
            np.fromiter((wanted in path.casefold() for path in catalog.paths(positions)), bool, len(positions))
        ]
    return Page(len(positions), [info(catalog, position) for position in positions[offset : offset + limit].tolist()])
