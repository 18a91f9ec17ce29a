"""The commands that audit a collection, list what was found, and dismiss it."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scenedex.cli import streams, terminal
from scenedex.cli.options import STORE, Broker, Json, Paths, Report, Store, Workers, collection, with_records
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.issues import ISSUES

if TYPE_CHECKING:
    from scenedex.curate.audit.records import AuditReport

app = typer.Typer()


@app.command()
def audit(
    report: Report = None, workers: Workers = None, store: Store = STORE, broker: Broker = None, json: Json = False
) -> None:
    """Find flawed pictures, outliers, doubtful labels, duplicates and leaks. `--issue` then filters by them."""
    with collection(store, broker, workers) as opened:
        found = opened.audit(report=report)
    if json:
        terminal.as_json(found)
    else:
        _show_audit(found)


def _show_audit(found: AuditReport) -> None:
    terminal.table(
        ("issue", "images", "meaning"), [(name, count, ISSUES[name]) for name, count in found.issues.items()]
    )
    terminal.line()
    for issue, reason in found.skipped.items():
        terminal.advise(f"Not fully checked for {issue}: {reason}")
    total = f"{found.flagged:,} of {found.images:,} images have an issue"
    total += f", besides {found.dismissed:,} dismissed findings" if found.dismissed else ""
    terminal.advise(total + ("; `scenedex findings` gives the reasons" if found.flagged else ""))


@app.command()
@with_records
def findings(
    filter: Filter,
    dismissed: Annotated[bool, Option("--dismissed", help="List the dismissed findings instead.")] = False,
    limit: Annotated[int | None, Option(min=0, help="At most this many.")] = None,
    paths: Paths = False,
    store: Store = STORE,
    json: Json = False,
) -> None:
    """List what the last audit found, with scores and reasons: issue by issue, the worst first."""
    with collection(store, None) as opened:
        found = opened.findings(filter, dismissed=dismissed, limit=limit)
    if paths:
        terminal.paths((each.path for each in found), json)
    elif json:
        terminal.as_json(found)
    else:
        rows = [(each.issue, each.score, each.path, each.reason) for each in found]
        terminal.table(("issue", "score", "path", "reason"), rows)


@app.command()
@with_records
def dismiss(
    filter: Filter,
    images: Annotated[
        list[str] | None, Argument(help="Paths, folders or ids. Without any, the filter chooses.")
    ] = None,
    restore: Annotated[bool, Option("--restore", help="Bring dismissed findings back instead.")] = False,
    store: Store = STORE,
    json: Json = False,
) -> None:
    """Dismiss these images' findings for good: all, or that of `--issue`. `undo` takes it back."""
    with collection(store, None) as opened:
        changed = opened.dismiss(streams.paths(images), filter=filter, restore=restore)
    terminal.count("changed", changed, json)
