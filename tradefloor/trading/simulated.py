"""The simulated market as a venue."""

import copy
from collections.abc import Sequence
from operator import itemgetter
from typing import Self

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, unknown
from tradefloor.engine.depth import Book
from tradefloor.engine.draws import Stream, uniforms
from tradefloor.engine.market import Engine
from tradefloor.engine.news import News
from tradefloor.engine.state import PRICE_FACTORS, TICKS_PER_DAY, UNITS_PER_DOLLAR, Floats, Integers
from tradefloor.scenario.model import Scenario
from tradefloor.trading.observation import BAR_FIELDS, ReadOnly
from tradefloor.trading.venue import Execution, Request, WorkingOrder

_NO_PRICES = (0, 0, 0, 0)  # of a request
_ID = itemgetter(1)  # of an engine's working order


class Hidden(ReadOnly):
    """The simulator's present truth. It holds nothing of the future."""

    _engine: Engine

    def mispricing(self) -> Floats:
        """The log of each price over its fair value."""
        return self._engine.mispricing()

    def macro(self) -> JsonObject:
        """The economy as it is, before any delay in publication."""
        return self._engine.true_macro()


class SimulatedVenue:
    """An engine whose day is cut into `steps_per_day` steps, as evenly as 390 ticks allow."""

    def __init__(self, engine: Engine, steps_per_day: int, scenario: Scenario | None) -> None:
        self.engine = engine
        self.tickers = engine.tickers
        self.sectors = tuple(instrument.sector for instrument in engine.universe)
        self.steps_per_day = steps_per_day
        self.day, self.step_of_day = engine.day, 0
        self._scenario = scenario
        self._may_have_orders = True
        self._working: tuple[object, dict[int, tuple[WorkingOrder, ...]]] = [], {}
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

    def begin_step(self) -> list[Execution]:
        return [] if self.engine.is_open else self.engine.run_ticks(0)

    def advance(self) -> list[Execution]:
        end = (self.step_of_day + 1) * TICKS_PER_DAY // self.steps_per_day
        executions = self.engine.run_ticks(end - self.engine.tick)
        self.day, self.step_of_day = self.engine.day, (self.step_of_day + 1) % self.steps_per_day
        return executions

    def arrival_order(self, accounts: int) -> list[int]:
        draws = uniforms(self.engine.seed, Stream.ARRIVAL, accounts, self.step_of_day, self.day)
        return sorted(range(accounts), key=draws.tolist().__getitem__)

    def submit(self, requests: Sequence[Request]) -> list[Execution]:
        for request in requests:
            self._may_have_orders |= request[4:] != _NO_PRICES
        return self.engine.submit(requests)

    def working_orders(self) -> dict[int, tuple[WorkingOrder, ...]]:
        # Only an order with a price stays in the market, and most steps change none.
        rows = self.engine.working_orders() if self._may_have_orders else []
        if rows != self._working[0]:
            by_account: dict[int, list[WorkingOrder]] = {}
            for name, order_id, account, quantity, limit, stop, is_exit in sorted(rows, key=_ID):
                prices = limit / UNITS_PER_DOLLAR or None, stop / UNITS_PER_DOLLAR or None
                order = WorkingOrder(order_id, self.tickers[name], quantity, *prices, bool(is_exit))
                by_account.setdefault(account, []).append(order)
            self._working = rows, {account: tuple(own) for account, own in by_account.items()}
        self._may_have_orders = bool(rows)
        return self._working[1]

    def prices(self) -> Floats:
        return self.engine.prices()

    def prices_and_marks(self) -> tuple[Floats, Integers]:
        return self.engine.prices_and_marks()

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

    def seal(self) -> bytes:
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
