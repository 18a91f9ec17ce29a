"""The journal of a move as paths, and bringing it up to date with what is on the disks."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenedex.curate.duplicates import destination
from scenedex.curate.duplicates.transfer import Content, revert_half_move, status_if_holds
from scenedex.ingest.sources.found import cause_of
from scenedex_storage.catalog import moving
from scenedex_storage.catalog.attributes import MOVE
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError
from scenedex_storage.format.columns import Array, Table


@dataclass(frozen=True, slots=True)
class Move:
    """One file's way. `disk` is the mount point above `source`."""

    position: int
    source: str
    target: str
    content: Content
    disk: str


def moves_in(catalog: Catalog, folder: str, rows: Table) -> list[Move]:
    """From the files' ids and their attributes of a move."""
    positions = catalog.find(rows["id"])
    values = (rows[name].tolist() for name in ("moving_number", "moving_hash", "moving_hash2", "moving_disk"))
    return [
        Move(position, path, destination.path_below(folder, path, number), (high, low), path[:disk])
        for position, path, number, high, low, disk in zip(
            positions.tolist(), catalog.paths(positions), *values, strict=True
        )
    ]


def unfinished(catalog: Catalog, folder: str) -> list[Move]:
    positions = moving.unfinished(catalog, folder)
    return moves_in(catalog, folder, {name: catalog.attribute(name, positions) for name in ("id", *MOVE)})


def positions_of(moves: Sequence[Move]) -> Array:
    return np.array([move.position for move in moves], np.int64)


def check_reachable(folder: str, moves: Sequence[Move]) -> None:
    """Refuse if a disk seems to be away, since its files would pass for deleted, or be put on another disk."""
    marker = destination.marker_of(folder)
    if not (
        os.path.exists(marker)
        or any(os.path.exists(move.target) for move in moves)
        or (os.path.isdir(folder) and all(os.path.exists(move.source) for move in moves))
    ):
        raise ConflictError(
            f"the duplicates that were moved to {folder} are out of reach, so nothing was changed. Plug in its disk, "
            "or use the machine that moved them. If they are gone for good, "
            f"run `mkdir -p {shlex.quote(folder)} && touch {shlex.quote(marker)}` and then this command again"
        )
    for disk in {move.disk for move in moves}:
        if not os.path.ismount(disk) and not (os.path.isdir(disk) and os.listdir(disk)):
            raise ConflictError(
                f"the disk at {disk}, from which duplicates were moved to {folder}, is out of reach, "
                "so nothing was changed. Plug it in, or use the machine that moved them"
            )


def reconcile(log: Log, folder: str) -> None:
    """Record which files of an unfinished move have gone, and revert any that is half-way. Hold the folder's lock."""
    moved: list[Move] = []
    stayed: list[Move] = []
    for move in unfinished(log.refresh(), folder):
        try:
            revert_half_move(move.source, move.target, move.content)
            revert_half_move(move.target, move.source, move.content)  # It was going back, as its keeper had changed.
            (moved if _has_moved(move) else stayed).append(move)
        except OSError as error:
            raise ConflictError(
                f"cannot tell whether {move.source} has moved to {move.target}: {cause_of(error)}; "
                "make both readable, and run the command again"
            ) from None
    moving.record(log, positions_of(moved), positions_of(stayed))
    destination.remove_empty_folders(folder, (move.target for move in stayed))


def settle(log: Log, folder: str) -> None:
    """End an unfinished move with the files that have gone so far. Hold the folder's lock."""
    reconcile(log, folder)
    moving.finish(log, folder)


def _has_moved(move: Move) -> bool:
    if not os.path.lexists(move.target):
        return False
    if not os.path.lexists(move.source):
        return True
    # Another file has come to one of the two paths.
    return not status_if_holds(move.source, move.content) and bool(status_if_holds(move.target, move.content))
