"""Commands for looking after a collection."""

import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from scenedex.cli import terminal
from scenedex.cli.ingest import show_model
from scenedex.cli.options import STORE, Broker, Json, Store, Workers, collection
from scenedex_storage.errors import ScenedexError

if TYPE_CHECKING:
    from scenedex.upkeep.status import Status

app = typer.Typer()
_NAMED = 10


@app.command()
def status(
    failed: Annotated[bool, Option("--failed", help="Name the files that failed, with their causes.")] = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Show images, labels, the model, runs, queues and workers."""
    with collection(store, broker) as opened:
        found = opened.status(failed=failed)
    if json:
        terminal.as_json(found)
    else:
        _show_status(found)


def _show_status(found: Status) -> None:
    features = found.features + (f" ({found.network})" if found.network else "")
    size = f"{found.stored_bytes / 1e6:,.1f} MB"
    terminal.line(f"{found.images:,} images, {found.failed:,} failed files, {features} features, {size}")
    if found.model:
        show_model(found.model)
    if found.waiting:
        terminal.advise(f"{found.waiting:,} images wait for their files; run `scenedex verify --repair`")
    elif found.stale and found.images:
        terminal.advise("The model is missing or out of date; run `scenedex fit`")
    started = (time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started)) for run in found.runs)
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("label", "images"): list(found.labels.items()),
        ("split", "images"): list(found.splits.items()),
        ("ingest", "state", "files", "files/s"): [
            (at, run.state, run.files, round(run.per_second)) for at, run in zip(started, found.runs, strict=True)
        ],
        ("failed", "cause"): [(failure.path, failure.cause) for failure in found.failures],
    }
    if found.cluster:
        workers = found.cluster.workers
        tables["queue", "waiting", "slots"] = [
            (name, depth, sum(one.slots.get(name, 0) for one in workers))
            for name, depth in found.cluster.queues.items()
        ]
        tables["worker", "queues", "busy"] = [(one.name, ",".join(one.slots), one.busy) for one in workers]
    for headings, rows in tables.items():
        if rows:
            terminal.line()
            terminal.table(headings, rows)
    if found.cluster and found.cluster.error:
        terminal.say(found.cluster.error)


@app.command()
def verify(
    repair: Annotated[bool, Option("--repair", help="Compute what is damaged again, from the sources.")] = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Check every stored object against its checksum."""
    with collection(store, broker) as opened:
        report = opened.verify(repair=repair)
    if json:
        terminal.as_json(report)
    else:
        for key in report.damaged:
            terminal.line(f"{'replaced' if report.repaired and key not in report.remaining else 'damaged'}: {key}")
        terminal.line(
            f"{report.objects:,} objects checked, {len(report.damaged):,} damaged, {report.images:,} images affected"
        )
    if report.waiting:
        from scenedex.model.fit import WAITING

        for path in report.waiting_for[:_NAMED]:
            terminal.say(f"missing or changed: {path}")
        raise ScenedexError(f"{report.waiting:,} images wait for their files, and keep their labels; {WAITING}")
    if report.remaining:
        raise ScenedexError(f"{report.remaining[0]} cannot be computed again; restore it from a backup")
    if not report.ok:
        raise ScenedexError("the store is damaged; run `scenedex verify --repair`")


@app.command()
def compact(
    grace: Annotated[
        float,
        Option(
            min=0, help="Seconds after which what a stopped run left is deleted; for temporary files, at least 3600."
        ),
    ] = 3600,
    workers: Workers = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Merge shards, and free the space of removed images."""
    with collection(store, broker, workers) as opened:
        report = opened.compact(grace=grace)
    if json:
        terminal.as_json(report)
    else:
        terminal.table(
            ("", "shards", "bytes"),
            [
                ("before", report.shards_before, report.bytes_before),
                ("after", report.shards_after, report.bytes_after),
            ],
        )


@app.command()
def init(store: Store = STORE) -> None:
    """Make an empty collection, and its bucket."""
    with collection(store, None) as opened:
        opened.create()
