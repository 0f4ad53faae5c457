"""The `init` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tradefloor.cli.output import print_note
from tradefloor.core.errors import InputError
from tradefloor.core.storage import write_whole

commands = typer.Typer()

_TEMPLATES = Path(__file__).parent / "templates"


class Framework(StrEnum):
    OPENAI_AGENTS = "openai-agents"
    PYDANTIC_AI = "pydantic-ai"
    LANGGRAPH = "langgraph"
    FUNCTION = "function"


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    framework: Annotated[
        Framework | None, typer.Option(help="Write an agent that calls a real model.")
    ] = None,
) -> None:
    """Write an experiment.yaml and an agent.py to start from."""
    template = f"{framework.name.lower() if framework else 'offline'}.py"
    files = {folder / "experiment.yaml": "experiment.yaml", folder / "agent.py": template}
    for path in files:
        if path.exists():
            raise InputError(f"{path} already exists; give another folder, or move it away")
    for path, name in files.items():
        write_whole(path, (_TEMPLATES / name).read_bytes())
    first = "set OPENAI_API_KEY, then " if framework else ""
    experiment, agent = files
    print_note(f"Wrote {experiment} and {agent}. Next, {first}run: tradefloor run {experiment}")
