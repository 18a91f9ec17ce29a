"""Commands that ask a collection something."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scenedex.cli import streams, terminal
from scenedex.cli.options import (
    STORE,
    Broker,
    Corners,
    Json,
    Paths,
    Report,
    Store,
    Workers,
    collection,
    corner_settings,
    with_records,
)
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.errors import NotFoundError
from scenedex_workers.search.options import SearchOptions

if TYPE_CHECKING:
    from scenedex.model.predict import Prediction
    from scenedex_workers.search.results import Classification, SearchResult

app = typer.Typer()
_Images = Annotated[
    list[str] | None, Argument(metavar="IMAGE_OR_FOLDER...", help="- is an image or paths on standard input.")
]
_Ids = Annotated[list[str] | None, Option("--id", metavar="ID", help="An image of the collection.")]


@app.command()
@with_records
def search(
    images: _Images = None,
    *,
    text: Annotated[str | None, Option(metavar="WORDS", help="Search by words; needs an image-text model.")] = None,
    ids: _Ids = None,
    options: SearchOptions,
    report: Report = None,
    paths: Paths = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Find the images most like an example."""
    if images and not text and not any(map(_may_be_path, images)):
        raise NotFoundError(
            f"{images[0]} does not exist; to search by words, give --text {shlex.quote(' '.join(images))}"
        )
    with collection(store, broker) as opened:
        found = opened.search(streams.images(images), ids=ids or [], text=text, **vars(options))
        if report:
            from scenedex.output.reports import contact_sheet

            contact_sheet(report, opened, found)
    if paths:
        _show_errors(found)
        terminal.paths((match.path for result in found for match in result.results), json)
    else:
        show_matches(found, json)


def _may_be_path(query: str) -> bool:
    return query in ("-", "") or bool(re.search(r"/|\.\w+$|^~", query)) or os.path.lexists(query)


def show_matches(found: Sequence[SearchResult], json: bool) -> None:
    if _shown_as_json(found, json):
        return
    for result in found:
        if result.error:
            continue
        terminal.line(f"Like {result.query}:")
        if not result.results:
            terminal.line("Nothing matches.")
        elif result.results[0].kind:
            copies = [
                (one.score, one.kind, _box(one.box), _box(one.query_box), one.label, one.id, one.path, one.reason)
                for one in result.results
            ]
            terminal.table(("score", "kind", "box", "in query", "label", "id", "path", "reason"), copies)
        else:
            rows = [(one.score, one.label, one.id, one.path) for one in result.results]
            terminal.table(("score", "label", "id", "path"), rows)


def _box(box: tuple[int, ...] | None) -> str:
    return ",".join(map(str, box or ()))


@app.command("list")
@with_records
def list_images(
    filter: Filter,
    sort: Annotated[
        str, Option(metavar="KEY", help="path, label, date, pixels, size or another attribute; -KEY falls.")
    ] = "path",
    limit: Annotated[int | None, Option(min=0, metavar="N", help="At most this many.")] = None,
    paths: Paths = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """List the images that pass a filter."""
    with collection(store, broker) as opened:
        images = opened.list(filter, sort=sort, limit=limit)
    if paths:
        terminal.paths((image.path for image in images), json)
    elif json:
        terminal.as_json(images)
    else:
        rows = [
            (one.id, one.label, one.label_source, f"{one.width}x{one.height}", one.taken or one.modified, one.path)
            for one in images
        ]
        terminal.table(("id", "label", "by", "pixels", "date", "path"), rows)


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
        found = opened.classify(streams.images(images), ids=ids or [], top=top)
    show_classes(found, json)


def show_classes(found: Sequence[Classification], json: bool) -> None:
    if not _shown_as_json(found, json):
        terminal.table(
            ("label", "confidence", "path"),
            [(_answer(guess.label, one.unknown), guess.confidence, one.path) for one in found for guess in one.top],
        )


def _answer(label: str, unknown: bool) -> str:
    return f"unknown (nearest: {label})" if unknown else label


@app.command()
@with_records
def predict(
    filter: Filter,
    limit: Annotated[int | None, Option(min=0, metavar="N", help="Only the N least certain.")] = None,
    paths: Paths = False,
    workers: Workers = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Classify the unlabelled images, least certain first."""
    with collection(store, broker, workers) as opened:
        predictions = opened.predict(filter=filter)[:limit]
    show_predictions(predictions, "confidence", paths, json)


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


def _show_errors(found: Sequence[SearchResult | Classification]) -> None:
    for each in found:
        if each.error:
            terminal.say(f"failed: {each.error}")


def _shown_as_json(found: Sequence[SearchResult | Classification], json: bool) -> bool:
    _show_errors(found)
    if json:
        terminal.as_json(found)
    return json


def show_predictions(predictions: Sequence[Prediction], measure: str, paths: bool, json: bool) -> None:
    if paths:
        terminal.paths((one.path for one in predictions), json)
    elif json:
        terminal.as_json(predictions)
    else:
        terminal.table(
            ("label", measure, "path"),
            [(_answer(one.label, one.unknown), one.confidence, one.path) for one in predictions],
        )
