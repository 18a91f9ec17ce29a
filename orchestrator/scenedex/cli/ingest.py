"""`ingest` and `fit`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scenedex.cli import streams, terminal
from scenedex.cli.options import (
    STORE,
    Broker,
    Corners,
    Features,
    Fit,
    Json,
    LabelColumn,
    Model,
    PathColumn,
    Store,
    Workers,
    collection,
    corner_settings,
)
from scenedex_storage.errors import ScenedexError, UsageError

if TYPE_CHECKING:
    from scenedex.ingest.report import IngestReport
    from scenedex.model.fit import FitReport

app = typer.Typer()
_NAMED = 20


@app.command()
def ingest(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE...", help="Folders, files, archives or s3:// prefixes.")
    ] = None,
    from_list: Annotated[
        str | None, Option(metavar="FILE", help="More sources, one a line; - is standard input.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="folders|FILE", help="The data set's own labels, or a table of paths and labels.")
    ] = None,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    include: Annotated[list[str] | None, Option(metavar="PATTERN", help="Take only files that match.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Leave out files and folders that match.")
    ] = None,
    zip_encoding: Annotated[
        str | None, Option(metavar="NAME", help="For names in zips that are not UTF-8, such as cp932.")
    ] = None,
    prune: Annotated[bool, Option("--prune", help="Remove images that the sources no longer have.")] = False,
    features: Features = None,
    model: Model = None,
    corners: Corners = None,
    fit: Fit = True,
    workers: Workers = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Add new and changed images."""
    if not (sources or from_list):
        raise UsageError("name a folder, a file, an archive or an s3:// prefix to ingest")
    lists = [file for file in (from_list, "-" if "-" in (sources or ()) else None) if file]
    if [*lists, labels].count("-") > 1:
        raise UsageError("standard input can be read only once")
    with collection(store, broker, workers) as images:
        report = images.ingest(
            [source for source in sources or () if source != "-"],
            listed=[line for file in lists for line in streams.lines(file)],
            labels=None if labels is None else streams.labels(labels),
            path_column=path_column,
            label_column=label_column,
            zip_encoding=zip_encoding,
            features=features,
            model=model,
            corners=corner_settings(corners),
            include=include or (),
            exclude=exclude or (),
            prune=prune,
            fit=fit,
        )
    show_ingest(report, json)


def show_ingest(report: IngestReport, json: bool) -> None:
    for failure in report.failures[:_NAMED]:
        terminal.say(f"failed: {failure.path}: {failure.cause}")
    if report.failed > _NAMED:
        terminal.say(f"{report.failed - _NAMED:,} more failed; `scenedex status --failed` names them")
    counts = ("seen", "added", "updated", "unchanged", "skipped", "failed", "removed")
    if json:
        terminal.as_json(report)
    else:
        terminal.table(counts, [[getattr(report, count) for count in counts]])
        for name, found in (("Labels", report.labels), ("Splits", report.splits)):
            if found:
                terminal.line(f"{name} ({len(found):,}): {_counted(found)}")
        for reason, extensions in report.skipped_files.items():
            terminal.line(f"Skipped as {reason}: {_counted(extensions)}")
    if not report.added + report.updated + report.unchanged:
        raise ScenedexError("no image could be read" if report.failed else "no image was found")


def _counted(counts: dict[str, int]) -> str:
    shown = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:_NAMED])
    return shown + (f", and {len(counts) - _NAMED:,} more" if len(counts) > _NAMED else "")


@app.command()
def fit(
    features: Features = None,
    model: Model = None,
    corners: Corners = None,
    workers: Workers = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Fit PCA, the index and the classifier again."""
    with collection(store, broker, workers) as images:
        report = images.fit(features=features, model=model, corners=corner_settings(corners))
    if json:
        terminal.as_json(report)
    else:
        show_model(report)


def show_model(model: FitReport) -> None:
    terminal.line(f"Model: {model.dimensions:,} {model.features} dimensions, fitted on {model.images:,} images")
    if model.classes:
        accuracy = "" if model.accuracy is None else f"; cross-validated accuracy {model.accuracy:.1%}"
        solver = f"{model.solver} solver, C = {model.cost:g}"
        terminal.line(f"Classifier: {model.classes:,} labels, {model.labelled:,} images, {solver}{accuracy}")
