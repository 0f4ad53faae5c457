"""The `show` command."""

import typer

commands = typer.Typer()
