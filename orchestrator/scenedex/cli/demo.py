"""`scenedex demo`: the main job from start to end, with no servers."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from scenedex.cli import terminal
from scenedex.cli.ingest import show_ingest, show_model
from scenedex.cli.options import Json, collection
from scenedex.cli.query import show_classes, show_matches

app = typer.Typer()
_VIEWS = 24


@app.command()
def demo(
    folder: Annotated[
        str | None,
        Argument(help="Your images; subfolders are labels. [default: scikit-learn's sample photos]"),
    ] = None,
    output: Annotated[Path, Option(help="Where the store and the contact sheet go.", file_okay=False)] = Path(
        "scenedex-demo"
    ),
    store: Annotated[str | None, Option(help="[default: OUTPUT/store]")] = None,
    json: Json = False,
) -> None:
    """Ingest a folder, then classify and search for one of its images."""
    from scenedex.output.reports import contact_sheet
    from scenedex_workers.search.results import Subject

    output.mkdir(parents=True, exist_ok=True)
    source, query = (folder, None) if folder else _sample_views(output / "samples")
    store = store or str(output / "store")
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
    terminal.line(f"Open {output / 'search.html'} to see the matches, or run: scenedex serve --store {store}")


def _sample_views(folder: Path) -> tuple[str, str]:
    """Random views of the two photos that scikit-learn ships, in a folder for each, and one more to ask about."""
    import numpy as np
    from PIL import Image
    from sklearn.datasets import load_sample_image

    generator, query = np.random.default_rng(0), folder.with_name("query.jpg")
    for name, label in (("china.jpg", "temple"), ("flower.jpg", "flower")):
        photo = Image.fromarray(load_sample_image(name))
        (folder / label).mkdir(parents=True, exist_ok=True)
        for file in [*(folder / label / f"{view}.jpg" for view in range(_VIEWS)), query]:
            share = generator.uniform(0.4, 0.7)
            corner = generator.uniform(0, 1 - share, 2)
            photo.crop(tuple(np.r_[corner, corner + share] * np.tile(photo.size, 2))).save(file)
    return str(folder), str(query)
