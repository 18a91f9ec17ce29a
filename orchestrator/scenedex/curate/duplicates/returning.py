"""Undoing a move. Each file's two paths show how far it has come, so an undo that was killed can be run again."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

import numpy as np

from scenedex.curate.duplicates import destination, journal, transfer
from scenedex.curate.duplicates.journal import Move
from scenedex.ingest.commands import IngestOptions, ingest
from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.kinds import Selection
from scenedex.ingest.sources.listing import Lister, is_under
from scenedex.progress import Watcher
from scenedex.workspace import Workspace
from scenedex_storage.catalog import moving, undoing
from scenedex_storage.catalog.attributes import State
from scenedex_storage.catalog.entry import Edit, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError, UnreadableImageError
from scenedex_storage.format.columns import take
from scenedex_workers.extract.recipe import RecipeChange

_NAMED = 10  # Files that are each named in a message.


class _Outcome(Enum):
    BACK = "back"
    LOST = "lost"  # Deleted or changed in the folder, so no later undo could do better.
    BLOCKED = "blocked"


def move_back(
    workspace: Workspace, log: Log, edit: Edit, entry: Entry, within: Sequence[str] | None
) -> tuple[Edit, str | None]:
    """Undo the newest edit, which is a move. Returns it as finished, and what to say if some files are not back."""
    folder, moves = _moves_of(log.catalog, edit, entry)
    _check_within(folder, moves, within)
    journal.check_reachable(folder, moves)
    with destination.locked(folder, workspace.watcher):
        edit, entry = undoing.newest(log, log.refresh(), edit.id)
        if edit.kind == "moving":
            journal.reconcile(log, folder)
            if not len(moving.unfinished(log.catalog, folder)):
                return edit, None
            finished = moving.finish(log, folder)
            edit, entry = undoing.newest(log, log.catalog, finished)
        moves = _moves_of(log.catalog, edit, entry)[1]
        outcomes = _return_all(moves, workspace.watcher)
        back, lost, blocked = (outcomes[outcome] for outcome in _Outcome)
        destination.remove_empty_folders(folder, (move.target for move in moves))
        is_undone = _commit(log, edit, entry, outcomes)
    _ingest_erased(workspace, log.catalog, back)
    return edit, _shortfall(folder, len(back), len(lost), len(blocked), is_undone=is_undone)


def _moves_of(catalog: Catalog, edit: Edit, entry: Entry) -> tuple[str, list[Move]]:
    if edit.kind == "moving":
        folder = moving.folder_named(catalog, entry.files["moving_to"][0])
        return folder, journal.unfinished(catalog, folder)
    rows = take(entry.files_before, np.flatnonzero(entry.files_before["moving_in"]))
    folder = moving.folder_named(catalog, rows["moving_to"][0])
    return folder, journal.moves_in(catalog, folder, rows)


def _check_within(folder: str, moves: list[Move], roots: Sequence[str] | None) -> None:
    if roots is None:
        return
    folders = {folder, *(os.path.dirname(path) for move in moves for path in (move.source, move.target))}
    if not all(any(is_under(path, root) for root in roots) for path in map(os.path.realpath, folders)):
        raise ConflictError(
            "undoing this edit moves files outside the folders that were named with `serve --root`, "
            "so nothing was changed; run `scenedex undo` on the machine that moved them"
        )


def _return_all(moves: list[Move], watcher: Watcher) -> dict[_Outcome, list[Move]]:
    outcomes: dict[_Outcome, list[Move]] = {outcome: [] for outcome in _Outcome}
    for done, move in enumerate(moves):
        watcher.check()
        watcher.progress("Moving back", done, len(moves))
        try:
            outcome, cause = _return(move)
        except (OSError, UnreadableImageError) as error:
            outcome, cause = _Outcome.BLOCKED, f"it cannot be moved: {cause_of(error)}"
        outcomes[outcome].append(move)
        if cause and len(outcomes[outcome]) <= _NAMED:
            watcher.tell(f"{move.target} is not moved back: {cause}")
    return outcomes


def _return(move: Move) -> tuple[_Outcome, str | None]:
    transfer.revert_half_move(move.target, move.source, move.content)
    seen = transfer.status_if_holds(move.target, move.content)
    if not seen:
        if transfer.status_if_holds(move.source, move.content):
            return _Outcome.BACK, None
        return _Outcome.LOST, "it has changed there" if os.path.lexists(move.target) else "it was deleted or taken away"
    if os.path.lexists(move.source):
        if transfer.status_if_holds(move.source, move.content):
            return _Outcome.BACK, f"{move.source} has the same bytes again"
        return _Outcome.BLOCKED, f"another file is at {move.source}; rename that one"
    transfer.move(move.target, move.source, move.content, seen)
    return _Outcome.BACK, None


def _commit(log: Log, edit: Edit, entry: Entry, outcomes: dict[_Outcome, list[Move]]) -> bool:
    """Put the files that are back into the collection, and say whether the edit has left the history."""
    back, lost = (journal.positions_of(outcomes[outcome]) for outcome in (_Outcome.BACK, _Outcome.LOST))
    is_undone = False

    def decide(catalog: Catalog) -> Entry:
        nonlocal is_undone
        files = undoing.returned_files(catalog, entry, back)
        is_undone = not outcomes[_Outcome.BLOCKED] and undoing.newest(log, catalog, None)[0].id == edit.id
        if not is_undone:
            return Entry(files=files)
        reversal = undoing.reverse_move(catalog, edit, entry, lost)
        return replace(reversal, files=catalog.files.merged([files, reversal.files]))

    log.commit(decide)
    log.checkpoint()
    return is_undone


def _ingest_erased(workspace: Workspace, catalog: Catalog, back: list[Move]) -> None:
    """Read the files again whose features `compact` has erased."""
    removed = catalog.attribute("state", journal.positions_of(back)) == State.REMOVED
    if paths := [move.source for move, is_removed in zip(back, removed, strict=True) if is_removed]:
        options = IngestOptions(
            recipe=RecipeChange(),
            lister=Lister(Selection()),
            own_labels=None,
            labeller=None,
            prune=False,
            fit=False,
            workers=None,
        )
        ingest(workspace, paths, (), options)


def _shortfall(folder: str, back: int, lost: int, blocked: int, *, is_undone: bool) -> str | None:
    counts = f"{back:,} of {back + lost + blocked:,} files are back from {shlex.quote(folder)}"
    if blocked:
        return f"{counts}, and {blocked:,} cannot be moved now; clear their way, and run `scenedex undo` again"
    if not is_undone:
        return f"{counts}, but the move stays in the history below an edit that was made meanwhile"
    if lost:
        return f"{counts}; {lost:,} were deleted or changed there. The next undo takes back the edit before this one"
    return None
