"""The command that finds duplicates, stores decisions about them, and moves them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from scenedex.cli import streams, terminal
from scenedex.cli.options import STORE, Against, Broker, Json, Report, Similar, Store, Workers, collection, with_records
from scenedex.output.duplicates import notes
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.errors import UsageError

if TYPE_CHECKING:
    from scenedex.curate.duplicates.groups import DuplicateGroup
    from scenedex.curate.duplicates.moving import MoveReport

app = typer.Typer()


@app.command()
@with_records
def duplicates(
    filter: Filter,
    against: Against = None,
    similar: Similar = False,
    move_to: Annotated[
        str | None, Option(metavar="FOLDER", help="Move identical files, copies and dropped images here.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="IMAGE", help="Decide that this is a keeper.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="IMAGE", help="Decide that --move-to may move this.")] = None,
    different: Annotated[
        list[str] | None, Option(metavar="IMAGE", help="Decide that these, two or more, are no duplicates.")
    ] = None,
    forget: Annotated[list[str] | None, Option(metavar="IMAGE", help="Forget the decisions about this.")] = None,
    report: Report = None,
    paths: Annotated[
        bool, Option("--paths", help="Print only the paths of the identical files, copies and dropped images.")
    ] = False,
    workers: Workers = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Find identical files, copies and edits; decide about them; or move them away. `undo` takes either back."""
    if keep or drop or different or forget:
        if filter or against or similar or report or paths or move_to is not None:
            raise UsageError("--keep, --drop, --different and --forget only store decisions; run the rest afterwards")
        with collection(store, broker) as opened:
            changed = opened.decide(keep=keep or (), drop=drop or (), different=different or (), forget=forget or ())
        terminal.count("changed", changed, json)
        return
    if against and move_to is not None:
        raise UsageError("--move-to moves duplicates within the collection, so it cannot go with --against")
    if paths and move_to is not None:
        raise UsageError("give either --paths or --move-to")
    outside = streams.images(against) if against else None
    with collection(store, broker, workers) as opened:
        moved = None if move_to is None else opened.move_duplicates(move_to, similar=similar, filter=filter)
        groups = moved.groups if moved else opened.duplicates(against=outside, similar=similar, filter=filter)
        if paths:
            from scenedex.curate.duplicates.groups import spare_paths

            terminal.paths(spare_paths(groups), json)
        elif json:
            terminal.as_json(groups)
        else:
            _show_groups(groups)
        if moved:
            _show_move(moved, json)
        if report:
            from scenedex.output.reports import duplicates_page

            duplicates_page(report, opened, groups)


def _show_groups(groups: Sequence[DuplicateGroup]) -> None:
    for group in groups:
        terminal.line(f"{group.kind}: {group.query}" if group.query else f"{group.kind}:")
        for image in group.images:
            kind = "keep" if image.kind == "keeper" else image.kind
            terminal.line(f"  {kind:9}  {image.path}  ({image.width}x{image.height}, {image.size:,} bytes)")
            if said := notes(image, group):
                terminal.line(f"{'':13}{'; '.join(said)}")
        if group.conflict:
            terminal.line(f"  The labels conflict: {', '.join(group.labels)}")
    total = f"{len(groups):,} group{'s' * (len(groups) != 1)}"
    if reclaimable := sum(group.reclaimable for group in groups):
        total += f", {reclaimable:,} bytes reclaimable"
    if conflicts := sum(group.conflict for group in groups):
        total += f", {conflicts:,} with conflicting labels"
    terminal.line(total)


def _show_move(report: MoveReport, json: bool) -> None:
    show = terminal.say if json else terminal.advise
    undo = "; `scenedex undo` moves them back" if report.moved else ""
    show(f"{report.moved:,} moved to {report.folder} ({report.size:,} bytes){undo}")
    for reason, count in report.stayed.items():
        show(f"{count:,} not moved: {reason}")
