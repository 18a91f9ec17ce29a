"""Options that several commands share."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from scenedex.cli import terminal
from scenedex.parameters import flattening
from scenedex_storage import options
from scenedex_storage.errors import UsageError
from scenedex_workers.vision.corner_settings import QUICK, CornerMethod, CornerSettings

if TYPE_CHECKING:
    from scenedex.collection import Collection

STORE = "scenedex-store"
Store = Annotated[str, Option(envvar="SCENEDEX_STORE", help="A folder, or s3://bucket/prefix.")]
Broker = Annotated[str | None, Option(envvar="SCENEDEX_BROKER", help="redis://... Without it, work runs locally.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Paths = Annotated[bool, Option("--paths", help="Print only the paths, one a line.")]
PathColumn = Annotated[str | None, Option(metavar="NAME", help="The label file's column of paths, or its number.")]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The column of labels, or its number.")]
Workers = Annotated[int | None, Option(min=1, help="Local processes. [default: one for each core]")]
Features = Annotated[str | None, Option(help="paper, rich or deep. [default: the collection's, at first rich]")]
Model = Annotated[str | None, Option(help="The pretrained model for deep features: a hub name or a folder.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML page here.", dir_okay=False)]
Against = Annotated[
    list[str] | None, Option(metavar="IMAGE_OR_FOLDER", help="Look for duplicates of these outside images instead.")
]
Similar = Annotated[bool, Option("--similar", help="Also group other shots of the same moment as duplicates.")]
Fit = Annotated[bool, Option(help="Bring the model up to date afterwards.")]
Corners = Annotated[
    str | None,
    Option(
        metavar="SIZE,SPATIAL,COLOUR,REGION",
        help="`quick`, the default, or the second paper's working size, bandwidths and minimum region, such as "
        "256,3,3,30, the default with `--features paper`.",
    ),
]


def _as_option(name: str, option: options.Option) -> object:
    return Option(option.flag or f"--{name.replace('_', '-')}", help=option.help, metavar=option.metavar)


with_records = flattening(_as_option, typed=True)  # For a command that takes a `Filter` or `SearchOptions`.


def corner_settings(text: str | None) -> CornerMethod | None:
    if text is None:
        return None
    if text == QUICK:
        return QUICK
    try:
        size, spatial, colour, region = text.split(",")
        numbers = int(size), float(spatial), float(colour), int(region)
    except ValueError:
        raise UsageError("--corners takes `quick`, or four numbers such as 256,3,3,30") from None
    try:
        return CornerSettings(*numbers)
    except ValueError as error:
        raise UsageError(f"--corners: {error}") from None


@contextmanager
def collection(
    store: str, broker: str | None, workers: int | None = None, *, resumes: bool = True
) -> Iterator[Collection]:
    """The collection, with its progress on standard error."""
    from scenedex.collection import Collection

    with closing(terminal.Bars()) as bars:
        try:
            opened = Collection(store, broker, workers=workers, watcher=bars)
            if store != (os.environ.get("SCENEDEX_STORE") or STORE):
                terminal.name_store(store)
            yield opened
        except KeyboardInterrupt:
            bars.show("Stopped. What was done is kept, and the same command resumes." if resumes else "Stopped.")
            raise typer.Exit(130) from None
