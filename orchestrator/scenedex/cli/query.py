"""Commands that ask a collection something."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scenedex.cli import terminal
from scenedex.cli.options import (
    STORE,
    Broker,
    Corners,
    Json,
    Method,
    Report,
    Store,
    Workers,
    collection,
    corner_settings,
)

if TYPE_CHECKING:
    from scenedex.model.predict import Prediction
    from scenedex_workers.tasks.messages import Classification, SearchResult

app = typer.Typer()
_Images = Annotated[list[str] | None, Argument(metavar="IMAGE_OR_FOLDER...")]
_Ids = Annotated[list[str] | None, Option("--id", metavar="ID", help="An image of the collection.")]


@app.command()
def search(
    images: _Images = None,
    k: Annotated[int, Option("-k", help="Matches for each query.")] = 10,
    method: Method = "descriptor",
    text: Annotated[str | None, Option(metavar="WORDS", help="Search by words; needs an image-text model.")] = None,
    ids: _Ids = None,
    label: Annotated[str | None, Option(metavar="NAME", help="Only matches with this label.")] = None,
    like: Annotated[list[str] | None, Option(metavar="ID", help="More like this match.")] = None,
    unlike: Annotated[list[str] | None, Option(metavar="ID", help="Less like this match.")] = None,
    report: Report = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Find the images most like an example."""
    with collection(store, broker) as opened:
        found = opened.search(
            images or [],
            k,
            ids=ids or [],
            text=text,
            method=method,
            label=label,
            liked=like or [],
            disliked=unlike or [],
        )
        if report:
            from scenedex.output.reports import contact_sheet

            contact_sheet(report, opened, found)
    show_matches(found, json)


def show_matches(found: Sequence["SearchResult"], json: bool) -> None:
    if _shown_as_json(found, json):
        return
    for result in found:
        if not result.error:
            terminal.line(f"Like {result.query}:")
            terminal.table(
                ("score", "label", "id", "path"),
                [(one.score, one.label, one.id, one.path) for one in result.results],
            )


@app.command()
def classify(
    images: _Images = None,
    top: Annotated[int, Option(help="Labels to give for each image.")] = 1,
    ids: _Ids = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Say which scene each image shows."""
    with collection(store, broker) as opened:
        found = opened.classify(images or [], ids=ids or [], top=top)
    show_classes(found, json)


def show_classes(found: Sequence["Classification"], json: bool) -> None:
    if not _shown_as_json(found, json):
        terminal.table(
            ("label", "confidence", "path"),
            [(guess.label, guess.confidence, one.path) for one in found for guess in one.top],
        )


@app.command()
def predict(workers: Workers = None, store: Store = STORE, broker: Broker = None, json: Json = False) -> None:
    """Classify the unlabelled images, least certain first."""
    with collection(store, broker, workers) as opened:
        predictions = opened.predict()
    _show_predictions(predictions, "confidence", json)


@app.command()
def suggest(
    names: Annotated[list[str], Argument(metavar="NAME...")],
    each: Annotated[int, Option(min=1, help="Images for each name.")] = 10,
    apply: Annotated[bool, Option("--apply", help="Store the suggestions as labels, and train on them.")] = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Suggest first labels from class names alone."""
    with collection(store, broker) as opened:
        predictions = opened.suggest(names, each=each, apply=apply)
    _show_predictions(predictions, "score", json)


@app.command()
def suspects(
    limit: Annotated[int, Option(min=1)] = 50, store: Store = STORE, broker: Broker = None, json: Json = False
) -> None:
    """List the labels most likely to be wrong."""
    with collection(store, broker) as opened:
        found = opened.suspects(limit=limit)
    if json:
        terminal.as_json(found)
    else:
        rows = [(one.label, one.belief, one.suggested, one.confidence, one.path) for one in found]
        terminal.table(("label", "belief", "suggested", "confidence", "path"), rows)


@app.command()
def duplicates(
    against: Annotated[
        list[str] | None, Option(metavar="IMAGE_OR_FOLDER", help="Look for these outside images instead.")
    ] = None,
    report: Report = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Find identical files and copies of one picture."""
    with collection(store, broker) as opened:
        groups = opened.duplicates(against=against or None)
        if report:
            from scenedex.output.reports import duplicates_page

            duplicates_page(report, opened, groups)
    if json:
        terminal.as_json(groups)
        return
    for group in groups:
        terminal.line(f"{group.kind}: {group.query}" if group.query else f"{group.kind}:")
        for index, image in enumerate(group.images):
            advice = "" if index or group.query else "keep"
            terminal.line(f"  {advice:4}  {image.path}  ({image.width}x{image.height}, {image.size:,} bytes)")
    terminal.line(f"{len(groups):,} group{'s' * (len(groups) != 1)}")


@app.command()
def explain(
    image: Annotated[str, Argument(metavar="IMAGE")],
    output: Annotated[Path, Option("--output", "-o", help="The picture to write.")] = Path("explain.png"),
    corners: Corners = None,
    json: Json = False,
) -> None:
    """Draw an image's codes, segmentation and corners."""
    from scenedex.output.figure import explain as draw

    found = draw(image, output, corner_settings(corners))
    if json:
        terminal.as_json({"output": str(output), "corners": found})
    else:
        terminal.line(f"Wrote {output}, with {found} corners")


def _shown_as_json(found: Sequence["SearchResult | Classification"], json: bool) -> bool:
    for each in found:
        if each.error:
            terminal.say(f"failed: {each.error}")
    if json:
        terminal.as_json(found)
    return json


def _show_predictions(predictions: Sequence["Prediction"], measure: str, json: bool) -> None:
    if json:
        terminal.as_json(predictions)
    else:
        terminal.table(("label", measure, "path"), [(one.label, one.confidence, one.path) for one in predictions])
