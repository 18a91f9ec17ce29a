"""The `scenedex` command. Its modules import the rest only when a command runs, so that help is quick."""

import gc
import signal
import sys
from typing import Annotated

import typer

from scenedex.cli import (
    audit,
    curate,
    datasets,
    demo,
    duplicates,
    evaluate,
    explore,
    ingest,
    query,
    services,
    terminal,
    upkeep,
)
from scenedex.cli.help import ByTask
from scenedex_storage.errors import ScenedexError, UsageError

app = typer.Typer(
    help="Search images by example, classify them by scene and find duplicates.",
    no_args_is_help=True,
    cls=ByTask,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (ingest, query, curate, explore, duplicates, audit, datasets, upkeep, services, demo):
    app.add_typer(group.app)
app.add_typer(evaluate.app, name="evaluate")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        terminal.line(f"scenedex {version('scenedex')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # Collections would take a fifth of the time that imports do.
    try:
        app()
    except ScenedexError as error:
        terminal.say(f"scenedex: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # Nor is one worth running at exit.
