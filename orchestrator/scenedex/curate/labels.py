"""Labelling and removing images. Neither touches a source file."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from scenedex.ingest.sources.listing import canonical
from scenedex_storage.catalog.attributes import Giver, State
from scenedex_storage.catalog.entry import Entry, image_ids
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format.columns import Array
from scenedex_workers import limits


def select(catalog: Catalog, images: Iterable[str], *, failed_too: bool = False) -> Array:
    """The positions of images that are named by id, by path, or by a folder or an archive above them."""
    states = catalog.files["state"]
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
            positions = catalog.under(np.flatnonzero(eligible), [canonical(image)])
        if not len(positions):
            raise NotFoundError(f"the collection has no image at or under {image}")
        found.append(positions)
    return np.unique(np.concatenate(found))


def clean_label(label: str) -> str:
    label = unicodedata.normalize("NFC", label.strip())
    if len(label) > limits.LABEL_CHARACTERS:
        raise UsageError(f"the label {label[:20]!r}... is past the limit of {limits.LABEL_CHARACTERS} characters")
    return label


def label_pictures(log: Log, positions: Array, labels: Sequence[str]) -> int:
    """Give these images' pictures a person's labels, and count the images that change, identical files included."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        live = catalog.are_images(positions)
        # Of two labels for one picture, the later wins.
        hashes, last = np.unique(catalog.files["hash"][positions[live]][::-1], return_index=True)
        numbers = catalog.texts.numbers(labels)[live][::-1][last]
        which, images = catalog.with_content(hashes)
        differs = (catalog.labels_at(images) != numbers[which]) | (catalog.givers_at(images) != Giver.PERSON)
        changed = np.unique(which[differs])
        contents = {
            "hash": hashes[changed],
            "label": numbers[changed],
            "label_version": np.full(len(changed), catalog.sequence + 1),
            "inherited_from": np.zeros(len(changed), np.uint64),
        }
        return int(differs.sum()), Entry(contents=contents)

    return commit_counted(log, edit)


def give_labels(log: Log, positions: Array, labels: Sequence[str], giver: Giver) -> int:
    """Give files a source's or a model's labels, and count those that change. A model's yield to a source's."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        rows, numbers = catalog.rows_at(positions), catalog.texts.numbers(labels)
        taken = (rows["giver"] == Giver.PERSON) | ((rows["given"] != 0) & (rows["giver"] < giver))
        wanted = (rows["state"] == State.IMAGE) & ~taken & ((rows["given"] != numbers) | (rows["giver"] != giver))
        rows["giver"] = giver
        files = {"id": rows["id"][wanted], "given": numbers[wanted], "giver": rows["giver"][wanted]}
        return int(wanted.sum()), Entry(files=files)

    return commit_counted(log, edit)


def remove_files(log: Log, positions: Array, *, unless_after: int | None = None) -> int:
    """Remove files, except those changed after entry `unless_after`, and count the images among them.

    A label returns with its picture, wherever that turns up.
    """
    images = 0

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        nonlocal images
        rows = catalog.rows_at(positions)
        newest = catalog.sequence if unless_after is None else unless_after
        rows = rows[(rows["state"] != State.REMOVED) & (rows["version"] <= newest)]
        images = int((rows["state"] == State.IMAGE).sum())
        rows["state"], rows["version"] = State.REMOVED, catalog.sequence + 1
        return len(rows), Entry(files={name: rows[name] for name in ("id", "state", "version")})

    commit_counted(log, edit)
    return images


def commit_counted(log: Log, edit: Callable[[Catalog], tuple[int, Entry]]) -> int:
    """Commit an entry unless `edit` counts no change in it, and return that count."""
    count = 0

    def decide(catalog: Catalog) -> Entry | None:
        nonlocal count
        count, entry = edit(catalog)
        return entry if count else None

    log.commit(decide)
    log.checkpoint()
    return count
