"""The commands that trade real bars: `backtest` and `paper`."""

import typer

commands = typer.Typer()
