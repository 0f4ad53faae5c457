"""Experiment files: which agents trade which markets."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from tradefloor.core.documents import Section, read_document
from tradefloor.core.errors import InputError
from tradefloor.engine.market import MOST_DAYS
from tradefloor.engine.universe import MOST_NAMES, Universe
from tradefloor.scenario.model import Scenario, packaged_scenarios
from tradefloor.studies.entrants import Entrant
from tradefloor.studies.evaluation import simulated_market
from tradefloor.studies.plan import Plan, check_names

MOST_SEEDS = 100_000
MOST_AGENTS = 1_000

Seed = Annotated[int, Field(ge=0, lt=2**64)]


class RandomUniverse(Section):
    names: int = Field(ge=1, le=MOST_NAMES)
    seed: Seed = 0
    bonds: bool = False


class ExperimentFile(Section):
    version: Literal[1]
    universe: RandomUniverse
    seeds: list[Seed] = Field(min_length=1, max_length=MOST_SEEDS)
    days: int = Field(ge=1, le=MOST_DAYS)
    agents: dict[str, str] = Field(min_length=1, max_length=MOST_AGENTS)
    out: str | None = None
    repeats: int = Field(1, ge=1, le=1_000)
    shared_market: bool = False
    scenario: str | None = None
    scenario_start: int | None = Field(None, ge=0)
    model: str | None = None
    steps_per_day: int = 6
    history_days: int = 0
    cash: float = 1e6
    max_leverage: float | None = 2.0
    margin_interest: bool = True
    cash_interest: bool = False
    commission_bps: float = 0.0
    borrow_fee: float = 0.0

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise InputError("a seed is listed twice; use `repeats` to sample a market again")
        return seeds

    @field_validator("agents")
    @classmethod
    def _usable_labels(cls, agents: dict[str, str]) -> dict[str, str]:
        check_names("label", agents)
        return agents


_MARKET_KEYS = {
    *("days", "model", "steps_per_day", "history_days", "cash", "max_leverage"),
    *("margin_interest", "cash_interest", "commission_bps", "borrow_fee"),
}


def load_experiment(path: Path) -> tuple[Plan, Path]:
    """The plan that a file describes, and its run folder. Paths are relative to the file."""
    file, folder = read_document(path).parse(ExperimentFile), path.parent
    universe = Universe.random(
        file.universe.names, seed=file.universe.seed, bonds=file.universe.bonds
    )
    scenario = None
    if file.scenario is not None:
        is_path = file.scenario not in packaged_scenarios() and re.search(r"[./\\]", file.scenario)
        scenario = Scenario.load(folder / file.scenario if is_path else file.scenario)
        if file.scenario_start is not None:
            scenario = scenario.starting_at(file.scenario_start)
    settings = file.model_dump(include=_MARKET_KEYS)
    try:
        markets = {
            f"seed-{seed}": simulated_market(
                seed=seed, universe=universe, scenario=scenario, **settings
            )
            for seed in file.seeds
        }
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    agents = {label: Entrant(reference, folder) for label, reference in file.agents.items()}
    plan = Plan(markets, agents, file.repeats, file.shared_market)
    return plan, folder / (file.out or Path("runs") / path.stem)
