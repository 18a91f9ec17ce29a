"""`duplicates --move-to`."""

import os
from collections import Counter
from dataclasses import dataclass, fields, replace

from scenedex.curate.duplicates import destination, journal, transfer
from scenedex.curate.duplicates.decisions import Decision, Decisions
from scenedex.curate.duplicates.find import duplicates
from scenedex.curate.duplicates.groups import DuplicateGroup, Member
from scenedex.curate.duplicates.journal import Move
from scenedex.curate.duplicates.keepers import Keepers
from scenedex.curate.duplicates.plan import HARD_LINK, Plan
from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.listing import Location
from scenedex.progress import Watcher
from scenedex.workspace import Workspace
from scenedex_storage.catalog import moving
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError, UnreadableImageError
from scenedex_storage.format.columns import Table

_SIDECARS = (".xmp", ".XMP", ".aae", ".AAE", ".json")
_KEEPER_CHANGED = "its keeper has changed, or is out of reach; ingest it again"


@dataclass(slots=True, unsafe_hash=True)
class MovedMember(Member):
    """A member after a move. It has `moved_to`, its new path, or `stayed`, the reason. A keeper has neither."""

    moved_to: str | None
    stayed: str | None


@dataclass(frozen=True)
class MoveReport:
    """`moved` counts files, `size` their bytes, and `stayed` the other members by reason.

    The groups are as they were found, and each of their images is a `MovedMember`.
    """

    folder: str
    moved: int
    size: int
    stayed: dict[str, int]
    groups: list[DuplicateGroup]


def move_duplicates(workspace: Workspace, location: Location, filter: Filter, *, similar: bool) -> MoveReport:
    log, watcher = workspace.log(), workspace.watcher
    folder = destination.checked(location, log.catalog)
    _settle_others(log, folder, watcher)
    if earlier := journal.unfinished(log.catalog, folder):
        journal.check_reachable(folder, earlier)
    with destination.locked(folder, watcher):
        journal.reconcile(log, folder)
        resumed = len(moving.unfinished(log.catalog, folder))
        if resumed:
            watcher.tell(f"going on with a move that was stopped after {resumed:,} files")
        seen = log.catalog
        groups = duplicates(workspace, filter, None, similar=similar)
        plan = _begin(log, seen, groups, folder)
        try:
            targets, failures = _carry_out(log.catalog, plan, folder, watcher)
        finally:
            journal.settle(log, folder)
    _tell_of_sidecars(groups, targets, watcher)
    _tell_of_ungrouped(seen, filter, groups, watcher)
    return _report(folder, groups, targets, plan.stays | failures)


def _settle_others(log: Log, folder: str, watcher: Watcher) -> None:
    """End the moves to other folders that were killed, and wait for those that are running."""
    for other in moving.unfinished_folders(log.catalog):
        if other != folder:
            try:
                journal.check_reachable(other, journal.unfinished(log.catalog, other))
            except ConflictError:
                watcher.tell(f"a move to {other} is unfinished and out of reach, so its files are left alone")
                continue
            with destination.locked(other, watcher):
                journal.settle(log, other)


def _begin(log: Log, seen: Catalog, groups: list[DuplicateGroup], folder: str) -> Plan:
    plans = []

    def planned(catalog: Catalog) -> Table:
        plans.append(Plan(catalog, seen, groups, folder))
        return plans[-1].journal()

    moving.begin(log, folder, planned)
    return plans[-1]


def _carry_out(catalog: Catalog, plan: Plan, folder: str, watcher: Watcher) -> tuple[dict[str, str], dict[str, str]]:
    """By id, the new path of each member that has moved, and the reason for each that could not."""
    moves = [move for move in journal.unfinished(catalog, folder) if catalog.id(move.position) in plan.keepers]
    positions = catalog.find(catalog.attribute("moving_for", journal.positions_of(moves)))
    paths, contents = list(catalog.paths(positions)), catalog.records(positions, "hash", "hash2").tolist()
    keepers, targets, failures = Keepers(set(paths)), {}, {}
    for done, (move, keeper, content) in enumerate(zip(moves, paths, contents, strict=True)):
        watcher.check()
        watcher.progress("Moving", done, len(moves))
        try:
            failure = _move(move, keepers, keeper, content)
        except (OSError, UnreadableImageError) as error:
            failure = f"it cannot be moved: {cause_of(error)}"
        if failure:
            failures[catalog.id(move.position)] = failure
        else:
            targets[catalog.id(move.position)] = move.target
    return targets, failures


def _move(move: Move, keepers: Keepers, keeper: str, content: transfer.Content) -> str | None:
    """Check both files and move the one, or say why not."""
    if not keepers.holds(keeper, content):
        return _KEEPER_CHANGED
    seen = os.path.realpath(move.source) == move.source and transfer.status_if_holds(move.source, move.content)
    if not seen:
        return "it has changed, or is gone; ingest it again"
    if os.path.isfile(keeper) and os.path.samestat(seen, os.stat(keeper)):
        return HARD_LINK
    if os.path.realpath(move.target) != move.target:
        return "its new path leads through a link"
    transfer.move(move.source, move.target, move.content, seen)
    if not keepers.holds(keeper, content):  # Such as by a command on another store, which chose the other as keeper.
        transfer.move(move.target, move.source, move.content, os.lstat(move.target))
        return _KEEPER_CHANGED
    return None


def _report(folder: str, groups: list[DuplicateGroup], targets: dict[str, str], stays: dict[str, str]) -> MoveReport:
    names = [field.name for field in fields(Member)]

    def outcome(member: Member) -> Member:
        values = {name: getattr(member, name) for name in names}
        return MovedMember(**values, moved_to=targets.get(member.id), stayed=stays.get(member.id))

    size = sum(
        image.size for group in groups for image in group.images if image.id in targets and not image.same_file_as
    )
    outcomes = [replace(group, images=list(map(outcome, group.images))) for group in groups]
    return MoveReport(folder, len(targets), size, dict(Counter(stays.values()).most_common()), outcomes)


def _tell_of_sidecars(groups: list[DuplicateGroup], targets: dict[str, str], watcher: Watcher) -> None:
    paths = (image.path for group in groups for image in group.images if image.id in targets)
    stems = (stem for path in paths for stem in (path, os.path.splitext(path)[0]))
    sidecars = sorted({stem + ending for stem in stems for ending in _SIDECARS if os.path.exists(stem + ending)})
    if sidecars:
        watcher.tell(f"the sidecars of moved files stay where they are: {len(sidecars):,}, such as {sidecars[0]}")


def _tell_of_ungrouped(catalog: Catalog, filter: Filter, groups: list[DuplicateGroup], watcher: Watcher) -> None:
    positions = filter.positions(catalog)
    dropped = positions[Decisions(catalog).of(positions) == Decision.DROP]
    members = {image.id for group in groups for image in group.images[1:]}
    if alone := [position for position in dropped.tolist() if catalog.id(position) not in members]:
        watcher.tell(
            f"dropped images stay if no other file can be kept in their place: {len(alone):,}, "
            f"such as {catalog.path(alone[0])}; another shot of a moment has one only with --similar"
        )
