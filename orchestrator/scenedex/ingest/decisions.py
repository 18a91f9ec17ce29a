"""Taking a decision to keep or drop a file along to the file's new path.

A decision is about one of perhaps several identical files, so it follows only where one file fits one other.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from scenedex_storage.catalog.attributes import DECISION, State
from scenedex_storage.catalog.deciding import decisions_at
from scenedex_storage.catalog.edits import columns, commit_counted
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array


@dataclass(frozen=True)
class _File:
    position: int
    content: int
    name: str
    inode: int
    stamp: int


# What a file keeps when it moves, the surest sign first.
_SIGNS: tuple[Callable[[_File], Hashable], ...] = (
    lambda file: (file.inode, file.stamp),
    lambda file: file.name,
    lambda file: file.stamp,
)


def hand_on_decisions(log: Log, arrived: Array, moved: Array, is_gone: Callable[[str], bool]) -> None:
    """`arrived` is what an ingest has found new, and `moved` what it has found to be gone from its old path."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        old, new = np.array(_pairs(catalog, arrived, moved, is_gone), np.int64).reshape(-1, 2).T
        rows = catalog.records(old, "id", *DECISION)
        cleared = {"id": rows["id"].copy()} | catalog.files.cleared(DECISION, len(old))
        rows["id"] = catalog.attribute("id", new)
        return len(old), Entry(files=catalog.files.merged([cleared, columns(rows, *DECISION)]))

    if len(arrived) and log.catalog.attribute("decided_in").any():
        commit_counted(log, edit)


def _pairs(catalog: Catalog, arrived: Array, moved: Array, is_gone: Callable[[str], bool]) -> list[tuple[int, int]]:
    """The old and the new position of each decided file that has moved."""
    decided = np.flatnonzero(catalog.attribute("decided_in"))
    decided = decided[np.isin(catalog.attribute("decided_on", decided), catalog.attribute("hash", arrived))]
    rows = catalog.records(decided, "hash", "decided_on", "state")
    replaced = decided[rows["hash"] != rows["decided_on"]]  # Another content has taken its path.
    removed = [at for at in decided[rows["state"] == State.REMOVED].tolist() if is_gone(catalog.path(at))]
    left = np.union1d(replaced, np.intersect1d(decided, np.append(moved, np.array(removed, np.int64))))
    leaving = _files(catalog, left, "decided_on")
    twins = catalog.with_content(np.unique(catalog.attribute("decided_on", left)), removed_too=True)[1]
    heirs = np.intersect1d(twins, arrived)
    new = _files(catalog, heirs[decisions_at(catalog, heirs) == 0], "hash")
    # A new file may as well be another twin, or a copy of one. A decided file's own earlier paths are no twins.
    own = {(file.content, file.inode, file.stamp) for file in leaving if file.inode}
    others = _files(catalog, np.setdiff1d(twins, np.union1d(left, arrived)), "hash")
    old = leaving | {file for file in others if (file.content, file.inode, file.stamp) not in own}
    pairs: dict[_File, _File] = {}
    for sign in _SIGNS:
        pairs |= _matches(old - pairs.keys(), new - set(pairs.values()), sign)
    # Of a file whose path was taken in this very ingest, the catalog no longer knows the inode or the stamp.
    swapped = _files(catalog, np.intersect1d(replaced, arrived), "decided_on")
    pairs |= _matches(swapped - pairs.keys(), new - set(pairs.values()), lambda _: None)
    return [(before.position, after.position) for before, after in pairs.items() if before in leaving]


def _files(catalog: Catalog, positions: Array, content: str) -> set[_File]:
    rows = catalog.records(positions, content, "inode", "stamp").tolist()
    return {
        _File(position, row[0], os.path.basename(path), *row[1:])
        for position, path, row in zip(positions.tolist(), catalog.paths(positions), rows, strict=True)
    }


def _matches(old: set[_File], new: set[_File], sign: Callable[[_File], Hashable]) -> dict[_File, _File]:
    """The files that share their content and this sign with exactly one of the other side, and none of their own."""
    alike: dict[Hashable, tuple[list[_File], list[_File]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((old, new)):
        for file in files:
            alike[file.content, sign(file)][side].append(file)
    return {before[0]: after[0] for before, after in alike.values() if len(before) == len(after) == 1}
