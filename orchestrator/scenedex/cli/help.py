"""The list of commands in `scenedex --help`, grouped by task."""

from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Start": "demo ingest status list serve",
    "Search and classify": "search classify predict explain",
    "Label": "label clusters sample suggest suspects",
    "Clean": "duplicates audit findings dismiss remove",
    "Take a step back": "history undo",
    "Train and export": "split fit evaluate export",
    "Look after a store": "init verify compact worker",
}
_WIDTH = max(len(name) for names in TASKS.values() for name in names.split())


class ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, names in TASKS.items():
            with formatter.section(task):
                commands = {name.ljust(_WIDTH): self.commands[name] for name in names.split()}
                formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in commands.items()])
