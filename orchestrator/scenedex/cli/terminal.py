"""Results on standard output; progress and messages on standard error."""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from scenedex.escaping import one_line, printable
from scenedex.progress import Watcher

_LINE_EVERY = 10
_COMMAND = re.compile(r"(`scenedex (?!worker)[^`]+)`")
_store_option = ""


def name_store(store: str) -> None:
    """Add `--store` to the commands that messages suggest, so that they work as printed."""
    global _store_option
    _store_option = f" --store {shlex.quote(store)}"


def say(message: str) -> None:
    print(printable(_with_store(message)), file=sys.stderr)


def advise(message: str) -> None:
    line(_with_store(message))


def _with_store(message: str) -> str:
    return _COMMAND.sub(lambda command: f"{command[1]}{_store_option}`", message)


def line(text: str = "") -> None:
    print(printable(text))


def paths(paths: Iterable[str], json: bool) -> None:
    """Each once and one a line, as the file system spells them, so that other commands can take them."""
    paths = list(dict.fromkeys(paths))
    if json:
        as_json(paths)
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(os.fsencode("".join(f"{one_line(path)}\n" for path in paths)))


def as_json(result: Any) -> None:
    from scenedex_storage.format import records

    print(records.dump(result))


def count(name: str, number: int, json: bool) -> None:
    if json:
        as_json({name: number})
    else:
        line(f"{number:,} {name}")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that a path can be copied."""
    columns = [_cells(column) for column in zip(headings, *rows, strict=True)]
    layout = "".join(f"{{:{max(map(len, column))}}}  " for column in columns[:-1]) + "{}"
    print("\n".join(map(layout.format, *columns, strict=True)))


def _cells(column: Sequence[Any]) -> Sequence[str]:
    plain = set(map(type, column)) == {str} and "".join(column).isprintable()  # The usual case, and a quick one.
    return column if plain else list(map(_cell, column))


def _cell(value: object) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, float):
        return f"{value:.0f}" if value > 1 and value.is_integer() else f"{value:.3f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


class Bars(Watcher):
    """A progress bar on a terminal, and a line now and then anywhere else."""

    def __init__(self) -> None:
        super().__init__()
        self._display: Any = None
        self._stage = ""
        self._due = time.monotonic() + (0.3 if sys.stderr.isatty() else _LINE_EVERY)

    def progress(self, stage: str, done: int, total: int | None) -> None:
        if self._display or (sys.stderr.isatty() and (time.monotonic() > self._due or total)):
            self._draw(stage, done, total)
        elif time.monotonic() > self._due:
            self._due = time.monotonic() + _LINE_EVERY
            say(f"{stage}: {done:,}" + (f" of {total:,}" if total else ""))

    def show(self, message: str) -> None:
        say(message)

    def close(self) -> None:
        if self._display:
            self._display.stop()

    def _draw(self, stage: str, done: int, total: int | None) -> None:
        from rich import console, progress

        if not self._display:
            columns = (
                progress.SpinnerColumn(),
                "{task.description}",
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
            )
            self._display = progress.Progress(
                *columns,
                progress.TimeRemainingColumn(),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._display.start()
        if stage != self._stage:
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._stage = stage
            self._display.add_task(stage, total=total)
        self._display.update(self._display.task_ids[0], completed=done, total=total)
