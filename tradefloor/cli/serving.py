"""The `mcp` command."""

import typer

commands = typer.Typer()
