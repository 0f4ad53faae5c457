"""The simulated market as a venue."""

import copy
from collections.abc import Sequence
from fractions import Fraction
from operator import itemgetter
from typing import Any, Self

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, unknown
from tradefloor.engine.book import EXECUTION, Report
from tradefloor.engine.depth import Book
from tradefloor.engine.draws import Stream, uniforms
from tradefloor.engine.market import Engine
from tradefloor.engine.news import News, Story
from tradefloor.engine.state import (
    PRICE_FACTORS,
    TICKS_PER_DAY,
    UNITS_PER_DOLLAR,
    Floats,
    Integers,
    Records,
)
from tradefloor.scenario.model import Scenario
from tradefloor.trading.corporate import CorporateAction
from tradefloor.trading.observation import BAR_FIELDS, ReadOnly
from tradefloor.trading.rows import joined
from tradefloor.trading.units import Units
from tradefloor.trading.venue import NO_EVENTS, Events, Working

_TICK = itemgetter(3)  # of a report


class Hidden(ReadOnly):
    """The simulator's present truth. It holds nothing of the future."""

    _engine: Engine

    def mispricing(self) -> Floats:
        """The log of each price over its fair value."""
        return self._engine.mispricing()

    def macro(self) -> JsonObject:
        """The economy as it is, before any delay in publication."""
        return self._engine.true_macro()

    def stories(self) -> list[Story]:
        """Every story so far, with what it was really worth."""
        return self._engine.stories()

    def story_facts(self, first_day: int | None = None) -> Records:
        """The same since `first_day`, as an array with no text."""
        return self._engine.story_facts(first_day)


class SimulatedVenue:
    """An engine whose day is cut into `steps_per_day` steps, as evenly as 390 ticks allow."""

    def __init__(self, engine: Engine, steps_per_day: int, scenario: Scenario | None) -> None:
        self.engine = engine
        self.tickers = engine.tickers
        self.sectors = tuple(instrument.sector for instrument in engine.universe)
        self.steps_per_day = steps_per_day
        self.day, self.step_of_day = engine.day, 0
        self._scenario = scenario
        self.units = Units.standard(len(engine.tickers))
        self._average_volumes = np.array([item.avg_volume for item in engine.universe])
        if scenario is not None:
            scenario.apply(engine)

    def identity(self) -> JsonObject:
        return {
            "seed": str(self.engine.seed),
            "universe": self.engine.universe.fingerprint,
            "preset": self.engine.preset.name,
            "preset_digest": self.engine.preset.fingerprint,
            "scenario": None if self._scenario is None else self._scenario.fingerprint,
            "steps_per_day": self.steps_per_day,
            "history_days": -self.engine.first_day,
        }

    def begin_step(self) -> Events:
        if self.engine.is_open:
            return NO_EVENTS
        executions = _executions(self.engine.run_ticks(0))
        if (dividends := self.engine.dividends()) is None:
            return (), executions
        return [
            CorporateAction.dividend(name, Fraction(dividends.item(name), UNITS_PER_DOLLAR))
            for name in dividends.nonzero()[0].tolist()
        ], executions

    def advance(self, requests: Records) -> Events:
        engine, end = self.engine, (self.step_of_day + 1) * TICKS_PER_DAY // self.steps_per_day
        executions = engine.submit(requests) if len(requests) else NO_EVENTS[1]
        if later := engine.run_ticks(end - engine.tick):
            executions = joined(executions, _executions(later))
        self.day, self.step_of_day = engine.day, (self.step_of_day + 1) % self.steps_per_day
        return (), executions

    def arrival_order(self, accounts: int) -> list[int]:
        draws = uniforms(self.engine.seed, Stream.ARRIVAL, accounts, self.step_of_day, self.day)
        return sorted(range(accounts), key=draws.tolist().__getitem__)

    def working_orders(self) -> list[Working]:
        return self.engine.working_orders()

    def prices(self) -> Floats:
        return self.engine.prices()

    def prices_and_marks(self) -> tuple[Floats, Integers]:
        return self.engine.prices_and_marks()

    def mark_limits(self) -> Integers:
        return self.engine.mark_limits()

    def average_volumes(self) -> Floats:
        return self._average_volumes.copy()

    def quotes(self) -> Floats:
        return self.engine.quotes() / UNITS_PER_DOLLAR

    def book(self, ticker: str, levels: int) -> Book:
        return self.engine.book(ticker, levels)

    def bars(self, field: str, last: int | None) -> Floats:
        if field not in BAR_FIELDS:  # the engine's bars also hold what is hidden
            raise InputError(unknown("bar field", field, BAR_FIELDS))
        bars = self.engine.history.bars
        return np.array(bars[0 if last is None else max(len(bars) - last, 0) :][field])

    def macro(self, day: int | None) -> JsonObject:
        return self.engine.macro(day)

    def news(self, days: int) -> list[News]:
        return self.engine.news(days)

    def fundamentals(self, ticker: str) -> JsonObject:
        return self.engine.fundamentals(ticker)

    def is_simulated(self) -> bool:
        return True

    def date(self, day: int) -> str | None:
        return self.engine.date(day)

    def profile(self, ticker: str) -> JsonObject | None:
        return self.engine.profile(ticker)

    def statements(self, ticker: str) -> list[JsonObject]:
        return self.engine.statements(ticker)

    def calendar(self, days: int | None = None) -> list[JsonObject]:
        return self.engine.calendar(days)

    def briefing(self, items: Sequence[Sequence[Any]]) -> dict[str, str]:
        return self.engine.briefing(map(News._make, items))  # from another process they are lists

    def seal(self) -> tuple[bytes, ...]:
        return self.engine.market_bytes()

    def hidden(self) -> Hidden:
        return Hidden(_engine=self.engine)

    def unguarded(self) -> Engine:
        return self.engine

    def main_factor(self) -> str:
        factors = self.engine.history.bars[-1]["factors"]
        return max(PRICE_FACTORS, key=lambda factor: float(np.abs(factors[factor]).cumsum()[-1]))

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.engine = self.engine.fork()
        return twin


def _executions(reports: list[Report]) -> Records:
    """The engine reports name by name, and the floor books in order of time."""
    return np.array(sorted(reports, key=_TICK), EXECUTION) if reports else NO_EVENTS[1]
