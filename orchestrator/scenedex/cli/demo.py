"""`scenedex demo`: the main job from start to end, with no servers."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from scenedex.cli import terminal
from scenedex.cli.ingest import show_ingest, show_model
from scenedex.cli.options import Json, collection
from scenedex.cli.query import show_classes, show_matches

app = typer.Typer()
_EACH = 10
_JOBS = {
    "Clear a library of copies": ("duplicates", "duplicates --move-to OUTPUT/copies", "undo"),
    "Clean and split a training set": (
        "audit --report OUTPUT/audit.html",
        "remove --issue duplicate",
        "remove --issue blurry",
        "split --under OUTPUT/samples",
        "export folders OUTPUT/dataset --link --under OUTPUT/samples",
    ),
    "Sort a pile": (
        "ingest OUTPUT/pile",
        "predict",
        "export folders OUTPUT/sorted --predicted --link --under OUTPUT/pile",
    ),
}


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[
        str | None,
        Argument(help="Your images; subfolders are labels. [default: drawn landscapes]"),
    ] = None,
    output: Annotated[Path, Option(help="Where the store and the contact sheet go.", file_okay=False)] = Path(
        "scenedex-demo"
    ),
    store: Annotated[str | None, Option(help="[default: OUTPUT/store]")] = None,
    json: Json = False,
) -> None:
    """Try it out: ingest, classify and search. On its own pictures it also cleans, splits and sorts."""
    from scenedex.output.reports import contact_sheet
    from scenedex_workers.search.results import Subject

    output.mkdir(parents=True, exist_ok=True)
    source, query = (folder, None) if folder else _samples(output / "samples")
    is_own_store, store = not store, store or str(output / "store")
    terminal.say(f"Ingesting {source}. The first run also compiles the kernels.")
    with collection(store, None) as images:
        report = images.ingest(source, labels="folders")
        if not report.added + report.updated + report.unchanged:
            show_ingest(report, json)
        model = images.status().model
        last = images.browse(offset=images.browse(limit=0).total - 1).images[0]
        asked = query or Subject(last.path, id=last.id)
        classes = images.classify(asked) if model and model.classes else []
        matches = images.search(asked)
        contact_sheet(output / "search.html", images, matches)
    if json:
        terminal.as_json({"ingest": report, "classify": classes, "search": matches})
        return
    show_ingest(report, json)
    if model:
        show_model(model)
    if classes:
        show_classes(classes, json)
    show_matches(matches, json)
    if not folder and is_own_store:
        _show_jobs(context, output, store)
    terminal.line(f"Open {output / 'search.html'} to see the matches, or run: scenedex serve --store {store}")


def _samples(folder: Path) -> tuple[str, str]:
    """Landscapes in a folder for each kind, some flawed and some copied, a few without a label, and a query."""
    from PIL import ImageFilter

    from scenedex.output.drawings import KINDS, landscape

    pictures = {
        f"{kind}/{number}.jpg": landscape(kind, _EACH * at + number)
        for at, kind in enumerate(KINDS)
        for number in range(_EACH)
    }
    pictures["city/0-small.jpg"] = pictures["city/0.jpg"].resize((360, 240))
    pictures["forest/1-again.jpg"] = pictures["forest/1.jpg"]
    pictures["beach/2.jpg"] = pictures["beach/2.jpg"].filter(ImageFilter.GaussianBlur(5))
    pictures |= {f"../pile/{at}.jpg": landscape(kind, 1000 + at) for at, kind in enumerate([*KINDS, *KINDS])}
    pictures["../query.jpg"] = landscape("mountains", 2000)
    for name, picture in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / name, quality=90)
    return str(folder), str(folder.with_name("query.jpg"))


def _show_jobs(context: typer.Context, output: Path, store: str) -> None:
    for name in ("dataset", "sorted"):
        _remove_links(output / name)
    for title, commands in _JOBS.items():
        terminal.line()
        terminal.line(f"# {title}")
        for command in commands:
            arguments = [part.replace("OUTPUT", str(output)) for part in command.split()]
            terminal.line()
            terminal.line(f"$ scenedex {shlex.join(arguments)}")
            context.find_root().command.main([*arguments, "--store", store], standalone_mode=False)
    terminal.line()


def _remove_links(folder: Path) -> None:
    """What an earlier demo exported. Any other file stays."""
    for parent, _, names in folder.walk(top_down=False):
        for path in (parent / name for name in names):
            if path.is_symlink():
                path.unlink()
        with suppress(OSError):
            parent.rmdir()
