"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from tradefloor.cli.output import open_folder, print_note, progress_bar

commands = typer.Typer()


@commands.command()
def report(
    folder: Annotated[Path, typer.Argument(help="The run folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The file to write, if not the folder's report.html.")
    ] = None,
) -> None:
    """Rebuild a run's report from its record. No agent's code runs."""
    from tradefloor.report import write_report

    with progress_bar("Reading the record", None) as advance:
        path = write_report(open_folder(folder), out, advance)
    print_note(f"Wrote {path}")
