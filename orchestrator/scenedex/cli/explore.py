"""Commands that help to label a pile."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scenedex.cli import terminal
from scenedex.cli.options import STORE, Broker, Json, Paths, Report, Store, collection, with_records
from scenedex_storage.catalog.filter import Filter

if TYPE_CHECKING:
    from scenedex.curate.clusters import Cluster

app = typer.Typer()
_TYPICAL = 3  # Paths that the table shows of each cluster.


@app.command()
@with_records
def clusters(
    filter: Filter,
    k: Annotated[int | None, Option("-k", min=1, metavar="N", help="How many. [default: as suits the images]")] = None,
    report: Report = None,
    paths: Paths = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Divide images into groups that look alike. Their numbers replace the last run's, and --cluster takes them."""
    with collection(store, broker) as opened:
        found = opened.clusters(k, filter=filter)
        if paths:
            terminal.paths((image.path for one in found for image in one.images), json)
        elif json:
            terminal.as_json(found)
        else:
            _show_clusters(found)
        if report:
            from scenedex.output.clusters import clusters_page

            clusters_page(report, opened, found)


def _show_clusters(found: Sequence[Cluster]) -> None:
    if not found:
        terminal.line("No images to cluster.")
        return
    rows: list[tuple[object, ...]] = []
    for one in found:
        label = one.label and f"{one.label} ({one.labelled:,})"
        rows.append((str(one.cluster), one.size, label, one.images[0].path))
        rows += [("", "", "", image.path) for image in one.images[1:_TYPICAL]]
    terminal.table(("cluster", "images", "commonest label", "most typical"), rows)
    terminal.advise("See one with `scenedex list --cluster 1`, and name it with `scenedex label --cluster 1 --as NAME`")


@app.command()
@with_records
def sample(
    count: Annotated[int, Argument(min=1, metavar="N", help="How many images.")],
    filter: Filter,
    paths: Paths = False,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """List the unlabelled images that are most worth labelling next, the best first."""
    with collection(store, broker) as opened:
        images = opened.sample(count, filter=filter)
    if paths:
        terminal.paths((image.path for image in images), json)
    elif json:
        terminal.as_json(images)
    elif images:
        terminal.table(("id", "path"), [(image.id, image.path) for image in images])
        terminal.advise("Label each with `scenedex label ID --as NAME`, then ask again.")
