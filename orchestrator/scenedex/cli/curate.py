"""Commands that label, remove and review images, and take such steps back."""

from typing import Annotated

import typer
from typer import Argument, Option

from scenedex.cli import streams, terminal
from scenedex.cli.options import (
    STORE,
    Broker,
    Fit,
    Json,
    LabelColumn,
    PathColumn,
    Paths,
    Store,
    collection,
    with_records,
)
from scenedex.cli.query import show_predictions
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.errors import UsageError

app = typer.Typer()
_Named = Annotated[
    list[str] | None, Argument(metavar="IMAGE...", help="Paths, folders or ids; - reads them from standard input.")
]


@app.command()
@with_records
def label(
    images: _Named = None,
    *,
    to: Annotated[str | None, Option("--as", metavar="LABEL", help="The label to give them.")] = None,
    clear: Annotated[bool, Option("--clear", help="Take their labels away.")] = False,
    file: Annotated[
        str | None, Option("--file", metavar="FILE", help="A table of paths and labels; - is standard input.")
    ] = None,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    rename: Annotated[
        tuple[str, str] | None, Option(metavar="OLD NEW", help="Rename a label, or merge it into another.")
    ] = None,
    filter: Filter,
    fit: Fit = True,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Set, correct or rename labels. Identical files share one, it outlasts ingests, and `undo` takes it back."""
    if sum(map(bool, (to, clear, file, rename))) != 1 or (images and (file or rename)):
        raise UsageError("give images or a filter with --as LABEL or --clear, or else --file FILE or --rename OLD NEW")
    if (path_column or label_column) and not file:
        raise UsageError("--path-column and --label-column go with --file")
    with collection(store, broker) as opened:
        if file:
            changed = opened.label_from(
                streams.labels(file), path_column=path_column, label_column=label_column, filter=filter, fit=fit
            )
        elif rename:
            changed = opened.rename_label(*rename, filter=filter, fit=fit)
        else:
            changed = opened.label(streams.paths(images), to, filter=filter, fit=fit)
    terminal.count("changed", changed, json)


@app.command()
@with_records
def remove(
    images: _Named = None, *, filter: Filter, store: Store = STORE, broker: Broker = None, json: Json = False
) -> None:
    """Take images out of the collection. Their files stay, and `undo` brings them back until `compact`."""
    with collection(store, broker) as opened:
        removed = opened.remove(streams.paths(images), filter=filter)
    terminal.count("removed", removed, json)


@app.command()
def history(
    limit: Annotated[int, Option(min=0, help="How many edits.")] = 50,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """List the edits that can be undone, newest first."""
    with collection(store, broker) as opened:
        edits = opened.history(limit=limit)
    if json:
        terminal.as_json(edits)
        return
    rows = [
        (str(edit.id), edit.time, edit.summary + (f"; {edit.erased:,} erased by compact" if edit.erased else ""))
        for edit in edits
    ]
    terminal.table(("edit", "time", "what"), rows)


@app.command()
def undo(
    edit: Annotated[int | None, Argument(help="Undo only if this is the newest edit.")] = None,
    fit: Fit = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Take back the newest edit: of labels, a removal, a decision, a split, or a move of duplicates."""
    with collection(store, broker) as opened:
        undone = opened.undo(edit, fit=fit)
        status = opened.status()
    if json:
        terminal.as_json(undone)
    else:
        terminal.line(f"Undone: {undone.summary}")
    if status.stale and status.model and status.model.classes:
        terminal.say("The classifier was trained on other labels; run `scenedex fit` when you are done.")


@app.command()
def suggest(
    names: Annotated[list[str], Argument(metavar="NAME...")],
    each: Annotated[int, Option(min=1, help="Images for each name.")] = 10,
    apply: Annotated[bool, Option("--apply", help="Store the suggestions as labels, and train on them.")] = False,
    paths: Paths = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Suggest first labels from class names alone."""
    with collection(store, broker) as opened:
        predictions = opened.suggest(names, each=each, apply=apply)
    show_predictions(predictions, "score", paths, json)


@app.command()
@with_records
def suspects(
    filter: Filter,
    limit: Annotated[int, Option(min=1)] = 50,
    paths: Paths = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """List the labels most likely to be wrong."""
    with collection(store, broker) as opened:
        found = opened.suspects(limit=limit, filter=filter)
    if paths:
        terminal.paths((one.path for one in found), json)
    elif json:
        terminal.as_json(found)
    else:
        rows = [(one.label, one.belief, one.suggested, one.confidence, one.path, one.reason) for one in found]
        terminal.table(("label", "belief", "suggested", "confidence", "path", "reason"), rows)
