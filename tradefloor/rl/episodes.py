"""Episodes on the trading floor, stepped from outside, and the settings of every environment."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, cast

import numpy as np
from gymnasium.error import ResetNeeded

from tradefloor.core.canonical import JsonObject, digest
from tradefloor.core.errors import InputError, real_number, shown, unknown
from tradefloor.engine.draws import check_seed
from tradefloor.engine.state import UNITS_PER_DOLLAR, Floats
from tradefloor.engine.universe import Instrument, Universe
from tradefloor.rl import encoding
from tradefloor.rl.encoding import Reward, Vector
from tradefloor.scenario.model import Scenario, as_scenario
from tradefloor.tasks.trading.market import SimulatedMarket, simulated_market
from tradefloor.trading.answer import Answer
from tradefloor.trading.floor import Floor
from tradefloor.trading.observation import Observation
from tradefloor.trading.orders import MarketOrders
from tradefloor.trading.scorecard import Scorecard, score
from tradefloor.trading.simulated import SimulatedVenue
from tradefloor.trading.skill.meter import SkillMeter

ScenarioChoice = Scenario | str | PathLike[str] | None
Transition = tuple[Vector, float, bool, bool, JsonObject]  # as Gymnasium's `step` returns it

PLAIN_REWARDS = {reward.name.lower(): reward for reward in Reward}
_REWARDS = (*PLAIN_REWARDS, "skill")


class Settings:
    """The keywords of every environment. `settings` are `evaluate`'s.

    `scenario` may be a list, of which each episode's seed picks one. No order is more than
    `max_participation` of a name's average daily volume.
    """

    def __init__(
        self,
        *,
        universe: Iterable[Instrument] | None = None,
        seed: int = 0,
        scenario: ScenarioChoice | Sequence[ScenarioChoice] = None,
        reward: str | Callable[[Observation, Observation], float] = "return",
        max_participation: float = 0.05,
        **settings: Any,
    ) -> None:
        names = Universe.random(8) if universe is None else universe
        self.market = market = simulated_market(seed=seed, universe=names, **settings)
        roster = market.preset.roster(market.universe)
        self.tickers = tuple(roster.tickers())
        self.volumes = np.array([item.avg_volume for item in roster], np.float64)
        choices: Any = scenario if isinstance(scenario, list | tuple) and scenario else [scenario]
        self._scenarios = [self._checked(choice or None) for choice in choices]
        if not callable(reward) and reward not in _REWARDS:
            raise InputError(unknown("reward", reward, _REWARDS))
        self.reward = reward
        participation = real_number("max_participation", max_participation, 1e-9, 1)
        code = PLAIN_REWARDS.get(str(reward), Reward.PNL)
        terms = code, market.days, market.steps_per_day, market.rules.cash, participation
        self.terms = np.array([terms], encoding.TERMS)

    def episode(self, seed: int, options: Mapping[str, Any] | None) -> tuple[SimulatedMarket, int]:
        """The market of `seed`, and the seed that follows from it."""
        draws = digest(["episode", str(check_seed(seed))])
        scenario = self._scenarios[int(draws[16:32], 16) % len(self._scenarios)]
        if options and "scenario" in options:
            scenario = self._checked(options["scenario"])
        return replace(self.market, seed=seed, scenario=scenario), int(draws[:16], 16)

    def _checked(self, choice: ScenarioChoice) -> Scenario | None:
        """The scenario, if anything in it would happen within an episode."""
        scenario = None if choice is None else as_scenario(choice)
        return replace(self.market, scenario=scenario).scenario


class Episodes:
    """One floor after another, with an account for each label."""

    def __init__(self, labels: Sequence[str], settings: Settings) -> None:
        self.settings, self._labels, self._next_seed = settings, labels, settings.market.seed
        self._size = encoding.observation_space(len(settings.tickers)).shape or ()
        self._floor: Floor[SimulatedVenue] | None = None
        self.live: list[str] = []

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> dict[str, Transition]:
        """Open the market of `seed`, or without one, of a seed that follows from the last."""
        market, self._next_seed = self.settings.episode(
            self._next_seed if seed is None else seed, options
        )
        self._floor = floor = cast(Floor[SimulatedVenue], market.floor(self._labels))
        floor.begin()
        self.live, self._world = list(self._labels), floor.venue.engine.arrays()["world"]
        self._worth = {label: account.cash for label, account in floor.accounts.items()}
        self._rewards = {label: self._own_reward(label) for label in self.live}
        return {label: self._transition(label, floor.prices, None) for label in self.live}

    def step(self, actions: Mapping[str, Any]) -> dict[str, Transition]:
        """Move every live agent on. One that gives no action keeps what it holds."""
        if not self.live:
            raise ResetNeeded("no episode is under way; call reset()")
        if strangers := actions.keys() - self.live:
            raise InputError(unknown("live agent", min(strangers, key=shown), self.live))
        floor = self.floor
        last_prices = floor.prices
        floor.complete({label: self._answer(label, action) for label, action in actions.items()})
        if floor.venue.day < self.settings.market.days:
            floor.begin()
        transitions = {
            label: self._transition(label, last_prices, self._rewards[label]) for label in self.live
        }
        self.live = [label for label, made in transitions.items() if not (made[2] or made[3])]
        return transitions

    @property
    def floor(self) -> Floor[SimulatedVenue]:
        if self._floor is None:
            raise ResetNeeded("no episode has begun; call reset()")
        return self._floor

    def scorecard(self, label: str) -> Scorecard:
        return score(self.floor, label, self.floor.episode())

    def _answer(self, label: str, action: Any) -> Answer:
        floor, settings = self.floor, self.settings
        account, venue, prices = floor.accounts[label], floor.venue, floor.prices
        shares = encoding.as_weights(action, prices.shape)
        held = account.balance, account.shares
        count = encoding.decode(
            shares, settings.terms, *held, prices, venue.units.lots, settings.volumes
        )
        if count < 0:
            raise encoding.not_weights(action, prices.shape)
        return Answer(MarketOrders(venue.tickers, shares, count))

    def _transition(
        self, label: str, last_prices: Floats, own_reward: Callable[[], float] | None
    ) -> Transition:
        floor, vector = self.floor, np.empty(self._size, np.float32)
        account, venue = floor.accounts[label], floor.venue
        if venue.step_of_day == 0:
            self._closes = venue.bars("close", encoding.WEEK)
        reward, worth = encoding.encode(
            vector,
            self.settings.terms,
            account.balance,
            account.shares,
            self._world,
            floor.prices,
            last_prices,
            self._closes,
            self._worth[label],
            floor.step,
        )
        self._worth[label] = worth
        info = {"day": venue.day, "step": floor.step, "net_worth": worth / UNITS_PER_DOLLAR}
        is_over = venue.day >= self.settings.market.days
        return vector, own_reward() if own_reward else reward, account.ruined, is_over, info

    def _own_reward(self, label: str) -> Callable[[], float] | None:
        """What gives each step's reward, if that needs more than prices and net worth."""
        floor, reward = self.floor, self.settings.reward
        if callable(reward):
            return _Change(partial(floor.observe, label), reward)
        if reward == "skill":
            return _Change(SkillMeter(floor, label).total, _gain)
        return None


class _Change:
    """Compares what `read` gives with what it gave before. A closure would not be deep-copied."""

    def __init__(self, read: Callable[[], Any], compare: Callable[[Any, Any], float]) -> None:
        self._read, self._compare, self._last = read, compare, read()

    def __call__(self) -> float:
        before, self._last = self._last, self._read()
        return float(self._compare(before, self._last))


def _gain(before: float, after: float) -> float:
    return after - before
