"""Labelling, renaming and removing. A person's edit keeps what an undo needs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scenedex_storage.catalog.attributes import Giver, State
from scenedex_storage.catalog.entry import Change, Edit, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array, Table

FILE_LABEL = ("given", "giver", "renamed")
CONTENT_LABEL = ("label", "label_version", "inherited_from")


def label_pictures(
    log: Log, positions: Array, labels: Sequence[str], *, doubted: Array | None = None, expected: Array | None = None
) -> int:
    """Give these images' pictures a person's labels, and count the images that change, identical files included.

    With `doubted`, a label that a picture has already is confirmed. That alone is a change only for those images.
    With `expected`, an image that no longer has that label number is left as it is.
    """

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        live = catalog.are_images(positions) & (True if expected is None else catalog.labels_at(positions) == expected)
        # Of two labels for one picture, the later wins.
        hashes, last = np.unique(catalog.files["hash"][positions[live]][::-1], return_index=True)
        numbers = catalog.texts.numbers(labels)[live][::-1][last]
        which, images = catalog.with_content(hashes)
        kept = catalog.labels_at(images) == numbers[which]
        differs = ~kept | (catalog.givers_at(images) != Giver.PERSON)
        confirmed = np.zeros(len(hashes), bool)
        if doubted is not None:
            differs |= np.isin(images, doubted) & ~catalog.attribute("confirmed", images)
            confirmed[which[kept & (numbers[which] != 0)]] = True
        changed, count = np.unique(which[differs]), int(differs.sum())
        contents = {
            "hash": hashes[changed],
            "label": numbers[changed],
            "label_version": np.full(len(changed), catalog.sequence + 1),
            "inherited_from": np.zeros(len(changed), np.uint64),
            "confirmed": confirmed[changed],
        }
        summary = (
            f"labelled {count_images(count)} {_named(labels)}"
            if any(labels)
            else f"cleared the label of {count_images(count)}"
        )
        return count, undoable(catalog, Entry(contents=contents), "label", count, summary)

    return commit_counted(log, edit)


def give_labels(log: Log, positions: Array, labels: Sequence[str], giver: Giver) -> int:
    """Give files a source's or a model's labels, and count those that change. A model's yield to a source's."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        rows, numbers = catalog.rows_at(positions), catalog.texts.numbers(labels)
        taken = (rows["giver"] == Giver.PERSON) | ((rows["given"] != 0) & (rows["giver"] < giver))
        wanted = (rows["state"] == State.IMAGE) & ~taken & ((rows["given"] != numbers) | (rows["giver"] != giver))
        rows["given"], rows["giver"], rows["renamed"] = numbers, giver, 0
        count, entry = int(wanted.sum()), Entry(files=columns(rows[wanted], *FILE_LABEL))
        if giver == Giver.SOURCE:
            return count, entry
        return count, undoable(catalog, entry, "suggest", count, f"took suggestions for {count_images(count)}")

    return commit_counted(log, edit)


def rename_label(log: Log, old: str, new: str, among: Array | None) -> int:
    """Rename a label, or only on the images `among`, and count the images that change. Who gave it stays as it is."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        # Removed images are renamed too, so that the old name does not return with them.
        files = np.arange(len(catalog.files)) if among is None else among
        files = files[catalog.texts.equal(catalog.labels_at(files), old)]
        rows, number = catalog.rows_at(files), catalog.texts.number(new)
        contents = np.arange(len(catalog.contents)) if among is None else np.unique(catalog.contents_of(files))
        contents = contents[catalog.texts.equal(catalog.contents["label"][contents], old)]
        labels = {name: catalog.contents[name][contents] for name in ("hash", *CONTENT_LABEL)}
        labels["label"][:] = number
        rows = rows[catalog.texts.equal(np.where(rows["renamed"] != 0, rows["renamed"], rows["given"]), old)]
        rows["renamed"] = number
        twins = catalog.with_content(labels["hash"])[1]
        images = np.union1d(files[catalog.are_images(files)], twins[catalog.texts.equal(catalog.labels_at(twins), old)])
        entry, count = Entry(files=columns(rows, *FILE_LABEL), contents=labels), len(images)
        return count, undoable(catalog, entry, "rename", count, f"renamed {old!r} to {new!r} on {count_images(count)}")

    return commit_counted(log, edit)


def remove_files(log: Log, positions: Array, *, pruned_since: int | None = None) -> int:
    """Remove files, and count the images among them. A label returns with its picture, wherever that turns up.

    An ingest gives the entry that it began from. Files that changed after it stay, and this is no edit to undo.
    """
    images = 0

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        nonlocal images
        rows = catalog.rows_at(positions)
        newest = catalog.sequence if pruned_since is None else pruned_since
        rows = rows[(rows["state"] != State.REMOVED) & (rows["version"] <= newest)]
        images = int((rows["state"] == State.IMAGE).sum())
        rows["state"], rows["version"] = State.REMOVED, catalog.sequence + 1
        entry = Entry(files=columns(rows, "state", "version"))
        if pruned_since is not None:
            return len(rows), entry
        failed = f" and {len(rows) - images:,} failed files" if len(rows) > images else ""
        return len(rows), undoable(catalog, entry, "remove", images, f"removed {count_images(images)}{failed}")

    commit_counted(log, edit)
    return images


def moved_blocks(catalog: Catalog, positions: Array, places: Array) -> Table:
    """An entry's `files` by which these images' blocks are at other places."""
    return {"id": catalog.files["id"][positions], "shard": places["shard"], "slot": places["slot"]}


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


def columns(rows: Array, *names: str) -> Table:
    """Some attributes of rows, as an entry's `files`."""
    return {name: rows[name] for name in ("id", *names)}


def undoable(catalog: Catalog, entry: Entry, kind: str, images: int, summary: str) -> Entry:
    """The entry as an edit in the history, with the values that it replaces."""
    edit = Edit(catalog.sequence + 1, catalog.newest_edit, time.time(), kind, images, summary)
    entry = replace(entry, change=Change(edit=edit, newest_edit=edit.id))
    if entry.files:
        positions = catalog.find(entry.files["id"])
        entry = replace(entry, files_before={name: catalog.files[name][positions] for name in (*entry.files, "hash")})
    if entry.contents:
        positions = catalog.contents.find(entry.contents["hash"])
        entry = replace(entry, contents_before={name: catalog.contents[name][positions] for name in entry.contents})
    return entry


def count_images(count: int) -> str:
    return "1 image" if count == 1 else f"{count:,} images"


def _named(labels: Sequence[str]) -> str:
    return f"as {labels[0]!r}" if len(distinct := set(labels)) == 1 else f"with {len(distinct):,} labels"
