"""The journal of a move of duplicates to a folder.

Three entries make a move, however many files it has. `begin` notes where each file is to go, before any is touched.
`record` notes which have gone. `finish` passes their labels on, and makes the edit that an undo takes back.
Until then the history shows an edit of the kind `moving`.
"""

import os
from collections.abc import Callable
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np

from scenedex_storage.catalog.attributes import MOVE, Decision, Giver, State
from scenedex_storage.catalog.deciding import decisions_at
from scenedex_storage.catalog.edits import FILE_LABEL, columns, commit_counted, count_images, undoable
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array, Table

KINDS = ("moving", "move")  # Of an unfinished move's edit, and of a finished one's.


def unfinished(catalog: Catalog, folder: str) -> Array:
    """The positions of the files in the journal of an unfinished move to this folder."""
    positions = np.flatnonzero(catalog.attribute("moving_in"))
    return positions[catalog.texts.equal(catalog.attribute("moving_to", positions), _as_text(folder))]


def unfinished_folders(catalog: Catalog) -> list[str]:
    numbers = np.unique(catalog.attribute("moving_to", np.flatnonzero(catalog.attribute("moving_in"))))
    return [folder_named(catalog, number) for number in numbers.tolist()]


def folder_named(catalog: Catalog, number: int) -> str:
    """The path that a value of `moving_to` stands for."""
    return os.fsdecode(unquote_to_bytes(catalog.texts[number]))


def begin(log: Log, folder: str, plan: Callable[[Catalog], Table]) -> None:
    """Add to the journal what `plan` gives: `id` and the attributes of a move, but for its edit and its folder."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        files, earlier = plan(catalog), catalog.attribute("moving_in", unfinished(catalog, folder))
        count = len(files["id"])
        files["moving_in"] = np.full(count, earlier[0] if len(earlier) else catalog.sequence + 1)
        files["moving_to"] = catalog.texts.numbers([_as_text(folder)]).repeat(count)
        if len(earlier):
            return count, Entry(files=files)
        summary = f"began to move {count_images(count)} to {folder}, and has not finished"
        return count, undoable(catalog, Entry(files=files), "moving", count, summary)

    commit_counted(log, edit)


def record(log: Log, moved: Array, stayed: Array) -> None:
    """Take the files that have moved out of the collection, and the others out of the journal."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        rows = catalog.records(moved, "id", "state", "version", "hash", "moving_hash")
        rows = rows[(rows["state"] != State.REMOVED) & (rows["hash"] == rows["moving_hash"])]
        rows["state"], rows["version"] = State.REMOVED, catalog.sequence + 1
        files = catalog.files.merged([columns(rows, "state", "version"), _cleared(catalog, stayed)])
        return len(files["id"]), Entry(files=files)

    commit_counted(log, edit)


def finish(log: Log, folder: str) -> int:
    """Make one edit of the files that are in the journal after `record`, if there are any, and return its id."""
    sequence = 0

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        nonlocal sequence
        moved, sequence = unfinished(catalog, folder), catalog.sequence + 1
        files, contents = _passed_labels(catalog, moved)
        entry = Entry(files=catalog.files.merged([_cleared(catalog, moved), files]), contents=contents)
        return len(moved), undoable(catalog, entry, "move", len(moved), f"moved {count_images(len(moved))} to {folder}")

    commit_counted(log, edit)
    return sequence


def _passed_labels(catalog: Catalog, moved: Array) -> tuple[Table, Table]:
    """The updates of files and of contents by which keepers without a label get that of their duplicates."""
    donors, keepers = _donors(catalog, moved)
    labels, givers, hashes = catalog.labels_at(donors), catalog.givers_at(donors), catalog.attribute("hash", keepers)
    # A person's label belongs to the content, where it would override those of the keeper's identical files.
    which, twins = catalog.with_content(hashes)
    disputed = which[(catalog.labels_at(twins) != 0) & (catalog.labels_at(twins) != labels[which])]
    personal = (givers == Giver.PERSON) & ~np.isin(np.arange(len(keepers)), disputed)
    rows = catalog.records(keepers, "id", *FILE_LABEL)
    rows["given"], rows["giver"], rows["renamed"] = labels, np.where(givers == Giver.PERSON, Giver.SOURCE, givers), 0
    count = int(personal.sum())
    contents = {
        "hash": hashes[personal],
        "label": labels[personal],
        "label_version": np.full(count, catalog.sequence + 1),
        "inherited_from": np.zeros(count, np.uint64),
    }
    return columns(rows[~personal], *FILE_LABEL), catalog.contents.merged([contents])


def _donors(catalog: Catalog, moved: Array) -> tuple[Array, Array]:
    """Pairs of a moved file and the unlabelled keeper that gets its label.

    Dropped files count only if no other has a label. If those that count disagree, there is no pair.
    """
    donors = moved[catalog.labels_at(moved) != 0]
    donors = donors[catalog.attribute("hash", donors) == catalog.attribute("moving_hash", donors)]
    keepers = catalog.find(catalog.attribute("moving_for", donors))
    dropped = decisions_at(catalog, donors) == Decision.DROP
    wanted = (catalog.labels_at(keepers) == 0) & (catalog.givers_at(keepers) != Giver.PERSON)
    wanted &= ~dropped | ~np.isin(keepers, keepers[~dropped])
    donors, keepers = donors[wanted], keepers[wanted]
    order = np.argsort(catalog.givers_at(donors) != Giver.PERSON, kind="stable")
    donors, keepers = donors[order], keepers[order]
    _, first, inverse = np.unique(keepers, return_index=True, return_inverse=True)
    labels = catalog.labels_at(donors)
    agreed = np.delete(first, inverse[labels != labels[first][inverse]])
    return donors[agreed], keepers[agreed]


def _cleared(catalog: Catalog, positions: Array) -> Table:
    return {"id": catalog.attribute("id", positions)} | catalog.files.cleared(MOVE, len(positions))


def _as_text(folder: str) -> str:
    return quote_from_bytes(os.fsencode(folder))  # The catalog composes texts, which would change some paths.
