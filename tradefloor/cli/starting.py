"""The `init` command."""

import typer

commands = typer.Typer()
