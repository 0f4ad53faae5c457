"""Markets as the runner's environments, and the one description of a simulated market."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, Unpack

from tradefloor.core.canonical import JsonObject
from tradefloor.core.documents import between
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError, ReplayMiss
from tradefloor.engine.draws import check_seed
from tradefloor.engine.market import MAX_DAYS, Engine
from tradefloor.engine.preset import Preset, load_preset
from tradefloor.engine.state import TICKS_PER_DAY
from tradefloor.engine.universe import Instrument, Universe, as_universe
from tradefloor.runs.agents import as_agent
from tradefloor.runs.environment import Callbacks, Environment, Judge
from tradefloor.runs.folder import Run, RunFolder
from tradefloor.runs.runner import verify
from tradefloor.scenario.model import Scenario, as_scenario
from tradefloor.tasks.trading.trader import trading_agent
from tradefloor.trading.account import Rules
from tradefloor.trading.answer import Answer
from tradefloor.trading.baselines import Balanced
from tradefloor.trading.floor import Floor, Hook
from tradefloor.trading.ledger import Ledger, LedgerAgent
from tradefloor.trading.loop import attached, trade
from tradefloor.trading.readers import KeywordReader, Reader
from tradefloor.trading.scorecard import Scorecard, score
from tradefloor.trading.simulated import SimulatedVenue
from tradefloor.trading.strategies import StrategySpec

if TYPE_CHECKING:
    from tradefloor.runs.isolation import AgentProcess

MAX_BARS = 20_000_000  # about 4 GB


@dataclass(frozen=True)
class Played:
    """A finished episode: the floor as it was left, and each agent's scorecard."""

    floor: Floor
    scores: dict[str, Scorecard]


@dataclass
class _Judged(Hook):
    """Reports each decision to the early stop's judge, until one is valid."""

    judge: Judge | None
    needs_idle_steps = False

    def before_step(self, floor: Floor, answers: Mapping[str, Answer]) -> Mapping[str, Answer]:
        for label, answer in answers.items():
            if not self.judge or answer.failure:
                continue
            flaw = answer.flaw(floor.venue.tickers)
            if not flaw or (answer.usage is not None and answer.usage.calls > 0):
                if reason := self.judge(flaw):
                    return {label: answer._replace(failure=reason)}
                self.judge = self.judge if flaw else None
        return answers


@dataclass(frozen=True, kw_only=True)
class Market(Environment):
    """The settings of a trading episode, from which the same floor can be opened again.

    With no `days`, an episode lasts as long as the venue. `is_trusted` shows agents the engine.
    Each of `hooks` makes a hook for every episode that is played.
    """

    rules: Rules = field(default_factory=Rules)
    days: int | None = None
    is_trusted: bool = False
    hooks: Sequence[Callable[[], Hook]] = ()

    @abstractmethod
    def floor(self, labels: Iterable[str]) -> Floor: ...

    def play(
        self, agents: Mapping[str, Any], *, repeat: int = 0, **callbacks: Unpack[Callbacks]
    ) -> Played:
        floor = self.floor(agents)
        episode, on_close = floor.episode(repeat), callbacks.get("on_progress")
        floor.hooks += [make() for make in self.hooks]
        if judge := callbacks.get("judge"):
            floor.hooks.append(_Judged(judge))
        traders = {label: trading_agent(agent) for label, agent in agents.items()}
        with attached(floor, traders, episode) as handles:
            if write_row := callbacks.get("write_row"):
                floor.ledger = Ledger(write_row)
                privileged = [handle.label for handle in handles if handle.privileged]
                floor.ledger.header(episode, list(floor.accounts), privileged)
            trade(floor, handles, self.days, trusted=self.is_trusted, on_close=on_close)
        scores = {
            item.label: score(floor, item.label, episode, item.fingerprint) for item in handles
        }
        return Played(floor, {label: scores[label] for label in agents})

    def episode(self, labels: Sequence[str], repeat: int) -> Episode:
        return self.floor(labels).episode(repeat)

    @property
    def length(self) -> int | None:
        return self.days

    @property
    def task_version(self) -> int:
        return self.rules.task.number

    def under(self, task_version: int) -> Self:
        if self.rules.task_version is not None:
            return self
        rules = Rules.from_keywords(dict(self.rules) | {"task_version": task_version})
        return replace(self, rules=rules)

    def resuming(self, stored: JsonObject) -> JsonObject:
        return self.as_dict() | ({"days": stored["days"]} if "days" in stored else {})

    @classmethod
    def baselines(cls) -> Mapping[str, Any]:
        return {
            "buy_and_hold": StrategySpec.hold,
            "random": StrategySpec.random,
            "momentum": StrategySpec.momentum,
            "mean_reversion": StrategySpec.mean_reversion,
            "oracle": StrategySpec.oracle,
            "balanced": Balanced,
            "reader": Reader,
            "keyword_reader": KeywordReader,
        }

    @classmethod
    def read_score(cls, stored: JsonObject) -> Scorecard:
        return Scorecard.from_dict(stored)

    @classmethod
    def comparable(cls, recorded: Scorecard, score: Scorecard) -> tuple[JsonObject, JsonObject]:
        return recorded.as_dict(), score.in_version(recorded.version).as_dict()

    @classmethod
    def is_repeatable(cls, recorded: Mapping[str, Scorecard]) -> bool:
        """Tampering is not recorded, so an episode that it spoiled for all cannot be replayed."""
        cards = recorded.values()
        return not any(card.tampered for card in cards) or any(card.counts for card in cards)

    @classmethod
    def ledger_agent(
        cls, rows: Sequence[JsonObject], label: str, recorded: Scorecard
    ) -> LedgerAgent | None:
        needs_transcript = recorded.counts and recorded.usage.calls
        return None if needs_transcript else LedgerAgent(rows, label, recorded.strategy_fingerprint)

    @classmethod
    def absent_agent(cls, reason: str) -> Any:
        return SimpleNamespace(act=lambda _: Answer(failure=reason))

    def isolated(self, process: "AgentProcess") -> Any:
        from tradefloor.tasks.trading.isolation import IsolatedTrader

        return IsolatedTrader(process)


def scored_run(folder: RunFolder) -> Run:
    """A folder's finished run. If release 1 stored it, it is replayed to add skill scores."""
    run = folder.load()
    return verify(folder) if any(card.version == 1 for card in run.scorecards) else run


def as_trader(given: Any) -> Any:
    """`as_agent`, with the names of the trading baselines."""
    return as_agent(given, Market.baselines)


@dataclass(frozen=True, kw_only=True)
class SimulatedMarket(Market):
    kind: ClassVar[str] = "simulated"

    seed: int
    universe: Universe
    days: int = 5
    steps_per_day: int = 6
    history_days: int = 0
    scenario: Scenario | None = None
    preset: Preset = field(default_factory=lambda: load_preset(None))

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_seed(self.seed))
        if (bars := (self.days + self.history_days) * len(self.universe)) > MAX_BARS:
            raise InputError(
                f"days, history_days and names come to {bars:,} daily bars; "
                f"one market may have {MAX_BARS:,}"
            )
        if self.scenario is not None:
            self.scenario.check_within(self.days)

    def floor(self, labels: Iterable[str]) -> Floor:
        engine = Engine(
            seed=self.seed,
            universe=self.universe,
            model=self.preset,
            history_days=self.history_days,
            keep_expectations=True,
        )
        return Floor(SimulatedVenue(engine, self.steps_per_day, self.scenario), labels, self.rules)

    def on_seeds(self, seeds: Iterable[int]) -> dict[str, Self]:
        """A market for each seed, under the name that a run folder gives it."""
        return {f"seed-{seed}": replace(self, seed=seed) for seed in seeds}

    def as_dict(self) -> JsonObject:
        return {
            "kind": self.kind,
            "seed": str(self.seed),
            "universe": self.universe.as_list(),
            "days": self.days,
            "steps_per_day": self.steps_per_day,
            "history_days": self.history_days,
            "scenario": self.scenario and self.scenario.as_dict(),
            "preset": self.preset.name,
            "preset_digest": self.preset.fingerprint,
            "rules": self.rules.stored(),
        }

    @classmethod
    def from_dict(cls, stored: JsonObject) -> "SimulatedMarket":
        market = simulated_market(
            seed=int(stored["seed"]),
            universe=Universe.from_list(stored["universe"]),
            scenario=stored["scenario"] and Scenario.model_validate(stored["scenario"]),
            model=stored["preset"],
            **{name: stored[name] for name in ("days", "steps_per_day", "history_days")},
            **dict(Rules.from_stored(stored["rules"])),
        )
        if market.preset.fingerprint != stored["preset_digest"]:
            name = market.preset.name
            raise ReplayMiss(f"preset {name} is not the one that this run was made with")
        return market

    @classmethod
    def from_folder(cls, stored: JsonObject, folder: RunFolder) -> "SimulatedMarket":
        return cls.from_dict(stored)


class MarketSettings(Rules):
    """The settings that Python calls, files and the MCP server all accept for a market."""

    days: Annotated[int, between(1, MAX_DAYS)] = 5
    steps_per_day: Annotated[int, between(1, TICKS_PER_DAY)] = 6
    history_days: Annotated[int, between(0, MAX_DAYS)] = 0
    model: str | None = None

    def keywords(self) -> JsonObject:
        """These settings as keywords of `simulated_market`, without those of a subclass."""
        return {name: getattr(self, name) for name in MarketSettings.model_fields}


def simulated_market(
    *,
    seed: int,
    universe: Iterable[Instrument],
    scenario: Scenario | str | PathLike[str] | None = None,
    model: str | Preset | None = None,
    **keywords: Any,
) -> SimulatedMarket:
    """The market that the keywords of `evaluate`, `rank` and `World` describe."""
    settings = MarketSettings.from_keywords(keywords, also=["scenario"])
    return SimulatedMarket(
        seed=seed,
        universe=as_universe(universe),
        days=settings.days,
        steps_per_day=settings.steps_per_day,
        history_days=settings.history_days,
        scenario=None if scenario is None else as_scenario(scenario),
        preset=load_preset(model),
        rules=Rules(**{name: getattr(settings, name) for name in Rules.model_fields}),
    )
