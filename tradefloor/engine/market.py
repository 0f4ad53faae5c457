"""The engine as Python sees it: state in a few arrays, and one call into numba a step."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, whole_number
from tradefloor.engine import book, session
from tradefloor.engine.book import Report, Status
from tradefloor.engine.crowd import BUY, SELL
from tradefloor.engine.depth import Book, merged_levels
from tradefloor.engine.draws import check_seed
from tradefloor.engine.expectation.table import Expectations
from tradefloor.engine.history import History, copied
from tradefloor.engine.mechanics import GENERATIONS
from tradefloor.engine.numerics import portable_log
from tradefloor.engine.preset import Preset, load_preset
from tradefloor.engine.publishing import Publisher
from tradefloor.engine.roster import name_records
from tradefloor.engine.state import (
    MISPRICING_FACTORS,
    ORDER,
    SHOCK,
    TICKS_PER_DAY,
    UNITS_PER_DOLLAR,
    Floats,
    Integers,
    Records,
    macro_figures,
)
from tradefloor.engine.universe import Instrument, as_universe

MAX_DAYS = 100_000
MAX_LEVELS = 200


class Engine(Publisher):
    """A market. Equal seeds, universes, presets, shocks and orders give equal bits everywhere.

    With `history_days`, the market has already run that many days, numbered up to -1.
    `keep_expectations` makes it work out each day's `expectations`, which the skill score needs.
    """

    def __init__(
        self,
        *,
        seed: int,
        universe: Iterable[Instrument],
        model: str | Preset | None = None,
        history_days: int = 0,
        keep_expectations: bool = False,
    ) -> None:
        self.seed = check_seed(seed)
        self.preset = load_preset(model)
        self.mechanics = mechanics = GENERATIONS[self.preset.generation]
        self.universe = self.preset.roster(as_universe(universe))
        self.tickers = tuple(self.universe.tickers())
        self.first_day = self.day = -whole_number("history_days", history_days, 0, MAX_DAYS)
        self.tick = 0
        self.is_open = False
        self.history = History.empty(len(self.tickers), mechanics.bar)
        self.prints: dict[int, Records] = {}  # [names, ticks] of each day run with record=True
        self._no_prints = self._blank_prints(0, 0)
        self._world = np.zeros(1, mechanics.world)
        self._world["seed"], self._world["day"] = self.seed, self.day
        self._names = copied(name_records(self.universe, self.preset, mechanics.name))
        self._books = np.zeros((len(self.tickers), 0), ORDER)
        self._shocks = np.zeros(0, SHOCK)
        mechanics.start_market(self._world, self._names, self.preset.record, self._shocks)
        self._expectations = (
            Expectations(self._world, self._names, self.preset) if keep_expectations else None
        )
        self.run_days(history_days)

    def __repr__(self) -> str:
        return f"Engine(seed={self.seed}, {self.universe!r}, {self.preset.name}, day {self.day})"

    def run_days(self, days: int, *, record: bool = False) -> None:
        """Run to the close, `days` times. `record=True` keeps every tick of each whole day."""
        self.history.with_room(whole_number("days", days, 0, MAX_DAYS))
        if record:  # one block, which the system can map far faster than one a day
            first = self.day + (self.tick > 0)
            count = max(self.day + days - first, 0)
            block = self._blank_prints(count, len(self.tickers), TICKS_PER_DAY)
            self.prints.update(enumerate(block, first))
        for _ in range(days):
            self.run_ticks(TICKS_PER_DAY - self.tick, record=record)

    def run_ticks(self, ticks: int, *, record: bool = False) -> list[Report]:
        """Open the day if need be and run up to the rest of it. Returns agents' fills."""
        if not 0 <= ticks <= TICKS_PER_DAY - self.tick:
            raise InputError(f"ticks is {ticks}; the day has {TICKS_PER_DAY - self.tick} left")
        if record and self.tick == 0 and self.day not in self.prints:
            self.prints[self.day] = self._blank_prints(len(self.tickers), TICKS_PER_DAY)
        if not self.is_open and len(self._shocks) and (announce := self.mechanics.announce_shocks):
            announce(self._world, self._names, self.preset.record, self._shocks)
        closes = self.tick + ticks == TICKS_PER_DAY
        reports = self.mechanics.run_ticks(
            self._world,
            self._names,
            self._books,
            self.preset.record,
            self._shocks,
            ticks,
            *self.history.with_room(closes),
            self.history.days,
            self.prints.get(self.day, self._no_prints),
        )
        self.day, self.history.days = self.day + closes, self.history.days + closes
        self.tick, self.is_open = (self.tick + ticks) % TICKS_PER_DAY, not closes
        if closes and self._expectations:
            self._expectations.close(self._world, self._names, self._shocks)
        return reports

    def submit(self, requests: Records) -> Records:
        """Send `book.REQUEST` records to the open market, in turn, and return the executions."""
        if not self.is_open:
            raise InputError("the market is closed; open it with run_ticks(0) before ordering")
        try:
            return book.submit(self._world, self._names, self._books, self.preset.record, requests)
        except book.BookFull:
            slots = book.slots_needed(self._names, requests)
            books, self._books = self._books, np.zeros((len(self.tickers), slots * 3 // 2), ORDER)
            self._books[:, : books.shape[1]] = books
            return self.submit(requests)

    def schedule(self, shocks: Records) -> None:
        """Add shocks after those already scheduled. Each acts from its day's open."""
        self._shocks = np.concatenate([self._shocks, shocks])

    def is_scheduled(self, shocks: Records) -> bool:
        return shocks.tobytes() in self._shocks.tobytes()

    def fork(self) -> "Engine":
        """An independent copy, which differs from this one only by what is done to it."""
        twin = object.__new__(Engine)
        twin.__dict__.update(self.__dict__)
        twin._world, twin._names = copied(self._world), copied(self._names)
        twin._books, twin.history = copied(self._books), self.history.fork()
        twin.prints = dict(self.prints)
        twin._expectations = self._expectations and self._expectations.fork()
        twin._forget_documents()
        if self.day in self.prints:
            twin.prints[self.day] = copied(self.prints[self.day])
        return twin

    def market_bytes(self) -> tuple[bytes, ...]:
        """Everything that decides what happens next, but for the preset and the working orders."""
        return self._world.tobytes(), self._names.tobytes(), self._shocks.tobytes()

    def state_hash(self) -> str:
        orders = book.packed_orders(self._names, self._books).tobytes()
        return hashlib.sha256(
            b"".join((self.preset.fingerprint.encode(), *self.market_bytes(), orders))
        ).hexdigest()

    def arrays(self) -> dict[str, Records]:
        """The state and the history, for a checkpoint."""
        return {
            "world": self._world,
            "names": self._names,
            "books": self._books,
            "shocks": self._shocks,
            "bars": self.history.bars,
            "macros": self.history.macros,
        }

    def restore(self, arrays: Mapping[str, Records]) -> None:
        """Take on the `arrays()` of an engine with the same universe and preset."""
        self._world, self._names = copied(arrays["world"]), copied(arrays["names"])
        self._books, self._shocks = copied(arrays["books"]), copied(arrays["shocks"])
        self.history, self.prints = History(arrays["bars"], arrays["macros"]), {}
        self._expectations = None
        self.day, self.tick = int(self._world["day"][0]), int(self._world["tick"][0])
        self.first_day, self.is_open = self.day - self.history.days, bool(self._world["is_open"][0])
        self._forget_documents()

    def adopt_expectations(self, twin: "Engine") -> None:
        """After `restore`, take those of the same market, run afresh to the last close."""
        self._expectations = twin._expectations

    def prices(self) -> Floats:
        """The last print of each name, in roster order."""
        return self.prices_and_marks()[0]

    def prices_and_marks(self) -> tuple[Floats, Integers]:
        """The prints in dollars, and in units the prices without agents' own lingering impact."""
        prices, marks = np.empty(len(self.tickers)), np.empty(len(self.tickers), np.int64)
        session.read_prices(self._names, self.preset.record, prices, marks)
        return prices, marks

    def mark_limits(self) -> Integers:
        """In units, the least and the most that each mark can be before the close, [2, names]."""
        limits = np.empty((2, len(self.tickers)), np.int64)
        session.read_mark_limits(self._names, self.preset.record, limits)
        return limits

    def dividends(self) -> Integers | None:
        """The cash, in units a share, that went ex at the last open. None if there was none."""
        if not self.mechanics.pays_dividends or not self._world["ex_dividends"][0]:
            return None
        return np.array(np.rint(UNITS_PER_DOLLAR * self._names["dividend"]), np.int64)

    def quotes(self) -> Integers:
        """The best bids and the best asks, [2, names], in units."""
        out = np.empty((2, len(self.tickers)), np.int64)
        book.quote(self._world, self._names, self._books, self.preset.record, out)
        return out

    def book(self, ticker: str, levels: int = 10) -> Book:
        """The best `levels` prices on each side, the crowd's and agents' together."""
        index, count = self.universe.index(ticker), whole_number("levels", levels, 1, MAX_LEVELS)
        orders = self._books[index, : self._names["order_count"][index]]
        resting = orders[(orders["status"] == Status.RESTING) & (orders["remaining"] > 0)]
        sides = []
        for side in (BUY, SELL):
            crowd, scratch = np.zeros((count, 2), np.int64), copied(self._names[index : index + 1])
            found = book.crowd_levels(scratch, self.preset.record, self.tick, -side, crowd)
            agents = resting[resting["side"] == side][["limit", "remaining"]].tolist()
            sides.append(merged_levels([*crowd[:found].tolist(), *agents], side, count))
        return Book(ticker, *sides)

    def working_orders(self) -> list[tuple[int, int, int, int, int, int, int]]:
        """Each order's name, id, account, signed quantity left, limit, stop and `is_exit`."""
        is_empty = self._books.shape[1] <= 1  # until an order with a price has been sent
        return [] if is_empty else book.list_orders(self._names, self._books)

    def macro(self, day: int | None = None) -> JsonObject:
        """The published figures: now, or at the close of `day`."""
        if day is None:
            return macro_figures(self._world["published"].item())
        return macro_figures(self.history.macros.item(self._row(day)))

    def daily(self) -> dict[str, Any]:
        """Open, high, low, close and volume, and any dividend [days, names]; day and VIX [days]."""
        bars, fields = self.history.bars, ["open", "high", "low", "close", "volume"]
        fields += ["dividend"] * self.mechanics.pays_dividends
        columns = {field: bars[field].copy() for field in fields}
        days = np.arange(self.first_day, self.day)
        return columns | {"day": days, "vix": self.history.macros["vix"].copy()}

    def mispricing(self) -> Floats:
        """The log of each price over its fair value, now. Hidden from ordinary agents."""
        out = np.empty(len(self.tickers))
        scratch = self._blank_prints(1)
        self.mechanics.mispricings(self._world, self._names, self.preset.record, scratch, out)
        return out

    def true_macro(self) -> JsonObject:
        """The economy as it is, unpublished parts included. Hidden from ordinary agents."""
        return macro_figures(self._world["actual"].item())

    def expectations(self) -> Records:
        """The `expectation.rows` of each day from day 0, [days, names + 1]. Hidden as well."""
        if self._expectations is None:
            raise InputError("this engine has no expectations; give it keep_expectations=True")
        return self._expectations.rows(self._world, self._names, self._shocks, self.is_open)

    def truth(self) -> dict[str, Floats]:
        """Each close's `mispricing` and the factors that sum to its change, [days, names]."""
        bars = self.history.bars
        factors = {factor: bars["factors"][factor].copy() for factor in MISPRICING_FACTORS}
        return {"mispricing": bars["mispricing"].copy()} | factors

    def explain(self, ticker: str, day: int) -> dict[str, float]:
        """The factors that sum to a name's log return from the close before `day` to its close.

        The last, `rounding`, is what printing both closes to the cent adds.
        """
        index, row, bars = self.universe.index(ticker), self._row(day), self.history.bars
        before = bars["close"][row - 1, index] if row else self.universe[index].initial_price
        booked = bars["factors"][row, index]
        factors = {factor: float(booked[factor]) for factor in self.mechanics.price_factors}
        move = portable_log(bars["close"][row, index] / before)
        return factors | {"rounding": move - math.fsum(factors.values())}

    def _blank_prints(self, *shape: int) -> Records:
        return np.zeros(shape, self.mechanics.print)

    def _row(self, day: int) -> int:
        if not self.history.days:
            raise InputError(f"day {day} has not closed; run the market first")
        return whole_number("day", day, self.first_day, self.day - 1) - self.first_day


def branch(engine: Engine, count: int = 2) -> list[Engine]:
    """`count` independent copies of a market."""
    return [engine.fork() for _ in range(whole_number("count", count, 1, 100_000))]
