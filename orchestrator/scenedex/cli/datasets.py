"""Commands that get a data set out."""

from typing import Annotated

import typer
from typer import Argument, Option

from scenedex.cli import streams, terminal
from scenedex.cli.options import STORE, Against, Broker, Json, Similar, Store, Workers, collection, with_records
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.errors import UsageError

app = typer.Typer()


@app.command()
@with_records
def split(
    *,
    train: Annotated[float | None, Option(metavar="SHARE", help="[default: 0.8, or what the others leave]")] = None,
    val: Annotated[float | None, Option(metavar="SHARE", help="[default: 0.1]")] = None,
    test: Annotated[float | None, Option(metavar="SHARE", help="[default: 0.1]")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same splits.")] = 0,
    filter: Filter,
    workers: Workers = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Divide each label into train, val and test. Duplicates and similar shots stay on one side."""
    with collection(store, broker, workers) as opened:
        report = opened.split(train=train, val=val, test=test, seed=seed, filter=filter)
    if json:
        terminal.as_json(report)
    else:
        rows = [(label, *counts.values()) for label, counts in report.labels.items()]
        terminal.table(("label", "train", "val", "test"), [*rows, ("(all)", report.train, report.val, report.test)])


@app.command()
@with_records
def export(
    what: Annotated[
        str,
        Argument(
            help="folders; catalog, predictions, suspects, duplicates or findings (.csv, .parquet); vectors (.npy); "
            "corners (.sqlite)."
        ),
    ],
    file: Annotated[str, Argument(help="A file, or a new folder; - is CSV on standard output.")],
    filter: Filter,
    predicted: Annotated[
        bool, Option("--predicted", help="For folders: sort unlabelled images in by prediction.")
    ] = False,
    link: Annotated[bool, Option("--link", help="For folders: write symbolic links, and no copies.")] = False,
    matches: Annotated[int, Option(min=0, help="For corners: rows of match_image for each image.")] = 20,
    against: Against = None,
    similar: Similar = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Write the images into folders, or the collection's tables into files."""
    if file == "-" and json:
        raise UsageError("standard output takes either the CSV or --json")
    outside = streams.images(against) if against else None
    with collection(store, broker, resumes=False) as opened:
        rows = opened.export(
            what, file, matches=matches, against=outside, similar=similar, predicted=predicted, link=link, filter=filter
        )
    if file != "-":
        terminal.count("images" if what == "folders" else "rows", rows, json)
