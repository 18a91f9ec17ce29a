"""`history` and `undo`."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import numpy as np

from scenedex.ingest.backfill import LackingBlocksError, complete
from scenedex.ingest.commands import bring_up_to_date
from scenedex.ingest.moves import have_moved
from scenedex.model.index import catch_up
from scenedex.workspace import Workspace
from scenedex_storage.catalog import undoing
from scenedex_storage.catalog.entry import Edit, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError, NotFoundError
from scenedex_storage.format.columns import take


@dataclass(frozen=True)
class EditInfo:
    """A label edit or a removal. `kind` is `label`, `rename`, `suggest` or `remove`, and `time` is in ISO form.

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


def undo(workspace: Workspace, expected: int | None, *, fit: bool) -> EditInfo:
    log = workspace.log()
    undone: list[EditInfo] = []

    def decide(catalog: Catalog) -> Entry:
        edit, entry = next(undoing.edits(log, catalog), (None, None))
        if expected is not None and expected != catalog.newest_edit:
            raise ConflictError("that edit is not the newest, so nothing was undone; look at the history again")
        if not (edit and entry):
            cause = ", since the log's record of the last edit is damaged" if catalog.newest_edit else ""
            raise NotFoundError(f"there is nothing to undo{cause}")
        reversal, erased = undoing.reverse(catalog, edit, entry)
        undone[:] = [_info(edit, erased)]
        if edit.kind == "remove":
            moved = have_moved(catalog, catalog.find(reversal.files["id"]), since=edit.id)
            return replace(reversal, files=take(reversal.files, np.flatnonzero(~moved)))
        return reversal

    log.commit(decide)
    log.checkpoint()
    [edit] = undone
    if edit.kind == "remove":  # A fit or a compaction may have dropped their vectors, or asked for more blocks.
        with workspace.dispatcher() as dispatcher:
            try:
                complete(log, dispatcher)
            except LackingBlocksError as error:
                workspace.watcher.tell(str(error))
            log.retrying(lambda: catch_up(log, dispatcher))
    if fit:
        bring_up_to_date(workspace)
    if edit.erased:
        raise ConflictError(
            f"cannot undo the removal of {edit.erased:,} of {edit.images:,} images, since compact has erased their "
            "features; ingest their files again, and their labels return. The next undo takes back the edit before it"
        )
    return edit


def _info(edit: Edit, erased: int) -> EditInfo:
    time = datetime.fromtimestamp(edit.time).astimezone().isoformat(timespec="seconds")
    return EditInfo(edit.id, time, edit.kind, edit.images, edit.summary, erased)
