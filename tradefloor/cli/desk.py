"""The `desk` commands."""

import typer

commands = typer.Typer()
