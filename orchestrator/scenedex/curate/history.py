"""`history` and `undo`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import numpy as np

from scenedex.curate.duplicates.returning import move_back
from scenedex.ingest.backfill import LackingBlocksError, complete
from scenedex.ingest.commands import bring_up_to_date
from scenedex.ingest.moves import have_moved
from scenedex.model.index import catch_up
from scenedex.workspace import Workspace
from scenedex_storage.catalog import moving, undoing
from scenedex_storage.catalog.entry import Edit, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError
from scenedex_storage.format.columns import take

_ERASED = (
    "cannot undo the removal of {erased:,} of {images:,} images, since compact has erased their features; "
    "ingest their files again, and their labels return. The next undo takes back the edit before it"
)


@dataclass(frozen=True)
class EditInfo:
    """Something that a person did. `time` is in ISO form.

    `kind` is `label`, `rename`, `suggest`, `remove`, `decide`, `dismiss`, `restore`, `split`, `move`, or `moving`
    for a move that has not finished.
    `erased` counts the removed images that an undo cannot bring back, since `compact` has erased their features.
    """

    id: int
    time: str
    kind: str
    images: int
    summary: str
    erased: int


def history(log: Log, limit: int | None) -> list[EditInfo]:
    catalog = log.catalog
    return [
        _info(edit, undoing.reverse(catalog, edit, entry)[1] if edit.kind == "remove" else 0)
        for edit, entry in islice(undoing.edits(log, catalog), limit)
    ]


def undo(workspace: Workspace, expected: int | None, *, fit: bool, within: Sequence[str] | None) -> EditInfo:
    log = workspace.log()
    newest, entry = undoing.newest(log, log.catalog, expected)
    if newest.kind in moving.KINDS:
        move, shortfall = move_back(workspace, log, newest, entry, within)
        edit = _info(move, 0)
    else:
        edit = _reverse(log, expected)
        shortfall = _ERASED.format(erased=edit.erased, images=edit.images) if edit.erased else None
    if edit.kind in ("remove", "move"):  # A fit or a compaction may have dropped vectors, or asked for more blocks.
        with workspace.dispatcher() as dispatcher:
            try:
                complete(log, dispatcher)
            except LackingBlocksError as error:
                workspace.watcher.tell(str(error))
            log.retrying(lambda: catch_up(log, dispatcher))
    if fit:
        bring_up_to_date(workspace)
    if shortfall:
        raise ConflictError(shortfall)
    return edit


def _reverse(log: Log, expected: int | None) -> EditInfo:
    """Take back the newest edit, which touches no file."""
    undone: list[EditInfo] = []

    def decide(catalog: Catalog) -> Entry:
        edit, entry = undoing.newest(log, catalog, expected)
        if edit.kind in moving.KINDS:
            raise ConflictError("a move is now the newest edit, so nothing was undone; look at the history again")
        reversal, erased = undoing.reverse(catalog, edit, entry)
        undone[:] = [_info(edit, erased)]
        if edit.kind == "remove":
            moved = have_moved(catalog, catalog.find(reversal.files["id"]), since=edit.id)
            return replace(reversal, files=take(reversal.files, np.flatnonzero(~moved)))
        return reversal

    log.commit(decide)
    log.checkpoint()
    return undone[0]


def _info(edit: Edit, erased: int) -> EditInfo:
    time = datetime.fromtimestamp(edit.time).astimezone().isoformat(timespec="seconds")
    return EditInfo(edit.id, time, edit.kind, edit.images, edit.summary, erased)
