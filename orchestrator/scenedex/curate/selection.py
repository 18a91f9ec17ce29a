"""Which images an edit is about."""

import re
from collections.abc import Sequence

import numpy as np

from scenedex.ingest.sources.listing import as_stored
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format.columns import Array


def select(catalog: Catalog, images: Sequence[str] | None, filter: Filter, *, failed_too: bool = False) -> Array:
    """The images that pass the filter, among those named by id, by path, or by a folder or an archive above them.

    With `images` None the filter alone chooses. Without a filter, `failed_too` adds the failed files that are named.
    """
    check_names(catalog, filter)
    if images is None:
        return filter.positions(catalog)
    paths = as_stored(lambda: catalog, images)
    by_id = np.array([int(image, 16) if re.fullmatch("[0-9a-f]{16}", image) else 0 for image in images], np.uint64)
    exact = np.column_stack([catalog.find(image_ids(paths)), catalog.find(by_id)])
    exact[exact >= 0] = np.where(catalog.are_images(exact[exact >= 0]), exact[exact >= 0], -1)
    found = [exact[exact >= 0]]
    for index in np.flatnonzero((exact < 0).all(axis=1)).tolist():
        found.append(catalog.under(catalog.present() if failed_too else catalog.positions(), [paths[index]]))
        if not len(found[-1]):
            raise NotFoundError(f"the collection has no image at or under {images[index]}")
    positions = np.unique(np.concatenate(found))
    return positions[filter.mask(catalog)[positions]] if filter else positions


def positions_by_id(catalog: Catalog, ids: Sequence[str]) -> Array:
    """Where these files are, even if they have been removed since their ids were read."""
    return catalog.find(np.array([int(each, 16) for each in ids], np.uint64))


def check_names(catalog: Catalog, filter: Filter) -> None:
    """Refuse a path or a label that no image has. After such a slip, an undo would hit the edit before."""
    if filter.label == "":
        raise UsageError("the label to filter by is empty; `unlabelled` chooses the images without one")
    filter.check_label(catalog)
    if filter.under and not Filter(under=filter.under).mask(catalog).any():
        raise NotFoundError(f"the collection has no image at or under {filter.under}")
