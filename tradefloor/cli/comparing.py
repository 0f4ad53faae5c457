"""The commands that tell agent versions apart: `fingerprint` and `diff`."""

import typer

commands = typer.Typer()
