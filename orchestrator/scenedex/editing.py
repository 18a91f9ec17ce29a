"""Labelling and removing images. Neither touches a source file."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from scenedex.sources.listing import canonical
from scenedex_storage.catalog import Catalog
from scenedex_storage.columns import Array
from scenedex_storage.entry import Change, Entry, State, image_ids
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.log import Log
from scenedex_workers import limits


def select(catalog: Catalog, images: Iterable[str], *, failed_too: bool = False) -> Array:
    """The positions of images that are named by id, by path, or by a folder or an archive above them."""
    states = catalog.rows["state"]
    eligible = (states != State.REMOVED) if failed_too else (states == State.IMAGE)
    found = [np.empty(0, np.int64)]
    for image in images:
        ids = [
            *image_ids([canonical(image)]),
            *([int(image, 16)] if re.fullmatch("[0-9a-f]{16}", image) else []),
        ]
        positions = catalog.find(np.array(ids, np.uint64))
        positions = positions[positions >= 0]
        positions = positions[states[positions] == State.IMAGE]
        if not len(positions):
            positions = under(catalog, np.flatnonzero(eligible), [canonical(image)])
        if not len(positions):
            raise NotFoundError(f"the collection has no image at or under {image}")
        found.append(positions)
    return np.unique(np.concatenate(found))


def under(catalog: Catalog, positions: Array, roots: Sequence[str]) -> Array:
    """Those of `positions` whose path is one of `roots` or below one."""
    tops = {root.rstrip("/") for root in roots}

    def inside(path: str) -> bool:
        while path and path not in tops:
            path = path.rpartition("/")[0]
        return path in tops

    return positions.compress(np.fromiter(map(inside, catalog.paths(positions)), bool, len(positions)))


def clean_label(label: str) -> str:
    label = label.strip()
    if len(label) > limits.LABEL_CHARACTERS:
        raise UsageError(f"the label {label[:20]!r}... is past the limit of {limits.LABEL_CHARACTERS} characters")
    return label


def relabel(log: Log, positions: Array, labels: Sequence[str], *, pin: bool) -> int:
    """Give each image its label. Unless `pin` makes these a person's own, they yield to a person's."""

    def edit(catalog: Catalog, rows: Array) -> Array:
        wanted = (rows["state"] == State.IMAGE) & (pin | ~rows["pinned"])
        numbers = np.array([catalog.text_number(label) for label in labels], np.uint32)
        differs = (rows["label"] != numbers) | (rows["pinned"] != pin)
        rows["label"], rows["pinned"] = numbers, pin
        return np.asarray(wanted & differs)

    return len(edit_rows(log, positions, edit))


def remove(log: Log, positions: Array, *, unless_after: int | None = None, keep_labels: bool = False) -> int:
    """Remove rows, except those changed after entry `unless_after`, and count the images among them.

    With `keep_labels`, the label returns with the same content, wherever that turns up.
    """

    def edit(catalog: Catalog, rows: Array) -> Array:
        wanted = (rows["state"] != State.REMOVED) & (
            rows["version"] <= (catalog.sequence if unless_after is None else unless_after)
        )
        rows["state"], rows["version"], rows["shard"], rows["cause"] = (
            State.REMOVED,
            catalog.sequence + 1,
            0,
            0,
        )
        if not keep_labels:
            rows["label"], rows["pinned"] = 0, False
        return np.asarray(wanted)

    return int((edit_rows(log, positions, edit)["state"] == State.IMAGE).sum())


def edit_rows(log: Log, positions: Array, edit: Callable[[Catalog, Array], Array]) -> Array:
    """Commit the rows that `edit` changes in place and marks, and return them as they were."""
    before = np.empty(0)

    def decide(catalog: Catalog) -> Entry | None:
        nonlocal before
        rows = catalog.rows_at(positions)
        wanted = edit(catalog, rows)
        before = catalog.rows_at(positions[wanted])
        return catalog.entry(Change(), rows[wanted]) if wanted.any() else None

    log.commit(decide)
    log.checkpoint()
    return before
