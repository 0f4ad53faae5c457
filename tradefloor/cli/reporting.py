"""The `report` command."""

import typer

commands = typer.Typer()
