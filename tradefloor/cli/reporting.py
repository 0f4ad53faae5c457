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
    from tradefloor import desk
    from tradefloor.desk.folder import is_desk_run
    from tradefloor.report.desk import write_desk_report
    from tradefloor.report.run import REPORT_NAME, write_report

    path = out or folder / REPORT_NAME
    if is_desk_run(folder):
        write_desk_report(desk.verify(folder), path)
    else:
        with progress_bar("Reading the record", None) as advance:
            write_report(open_folder(folder), path, advance)
    print_note(f"Wrote {path}")
