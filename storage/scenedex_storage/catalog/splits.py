"""Splits: those that a source's folders give to files, and those that `split` draws for pictures."""

from collections.abc import Sequence

import numpy as np

from scenedex_storage.catalog.edits import commit_counted, count_images, undoable
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array


def second_splits(catalog: Catalog, positions: Array) -> Array:
    """The other split of each file that is linked from two, unless a drawn split has replaced both."""
    return np.where(catalog.attribute("drawn_split", positions) == 0, catalog.attribute("second_split", positions), 0)


def store_drawn(log: Log, hashes: Array, splits: Sequence[str], summary: str) -> int:
    """Give these contents their splits, as one edit, and count the images that change."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        numbers = catalog.texts.numbers(splits)
        changed = catalog.contents.at("drawn_split", catalog.contents.find(hashes)) != numbers
        count = len(catalog.with_content(hashes[changed])[1])
        entry = Entry(contents={"hash": hashes[changed], "drawn_split": numbers[changed]})
        return count, undoable(catalog, entry, "split", count, f"split {count_images(count)} {summary}")

    return commit_counted(log, edit)
