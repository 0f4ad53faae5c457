"""The commands that describe the market: `scenario` and `realism`."""

import typer

commands = typer.Typer()
