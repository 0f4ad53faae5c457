"""The commands that make and check run folders."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tradefloor.cli.output import (
    UNGRADED,
    AsJson,
    open_folder,
    print_json,
    print_note,
    progress_bar,
)

if TYPE_CHECKING:
    from tradefloor.studies.folder import Run
    from tradefloor.studies.plan import Plan

commands = typer.Typer()

Experiment = Annotated[Path, typer.Argument(help="The experiment file.")]
Out = Annotated[Path | None, typer.Option(help="The run folder, if not the file's `out`.")]


@commands.command()
def run(experiment: Experiment, out: Out = None, as_json: AsJson = False) -> None:
    """Record what is missing, score every episode and write the report."""
    from tradefloor.studies import runner
    from tradefloor.studies.experiment import load_experiment
    from tradefloor.studies.folder import RunFolder

    plan, default = load_experiment(experiment)
    folder = RunFolder(out or default)
    with progress_bar("Running", _days(plan)) as advance:
        finished = runner.run_plan(plan, folder=folder, on_close=advance)
    present(finished, as_json, f"Saved in {folder.path}")


@commands.command()
def replay(experiment: Experiment, out: Out = None, as_json: AsJson = False) -> None:
    """Run today's agent code against the recording, offline."""
    from tradefloor.studies import runner
    from tradefloor.studies.experiment import load_experiment
    from tradefloor.studies.folder import RunFolder

    plan, default = load_experiment(experiment)
    with progress_bar("Replaying", _days(plan)) as advance:
        finished = runner.replay(plan, RunFolder(out or default), advance)
    present(finished, as_json, "The replay matches the recording.")


@commands.command()
def verify(
    folder: Annotated[Path, typer.Argument(help="The run folder.")], as_json: AsJson = False
) -> None:
    """Recompute every score from the record. No agent's code runs."""
    from tradefloor.studies import runner

    with progress_bar("Verifying", None) as advance:
        finished = runner.verify(open_folder(folder), advance)
    present(finished, as_json, "Every score follows from the record.")


def present(finished: "Run", as_json: bool, note: str) -> None:
    """Print a run's results, and exit with the status for ungraded if any episode is."""
    if as_json:
        print_json(finished.scores_document())
    else:
        for card in finished.scorecards:
            print(card)
    print_note(note)
    if not all(card.graded for card in finished.scorecards):
        raise typer.Exit(UNGRADED)


def _days(plan: "Plan") -> int:
    return sum(plan.markets[job.market].days or 0 for job in plan.jobs())
