"""Commands that help to label a pile."""

import typer

app = typer.Typer()
