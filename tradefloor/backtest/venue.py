"""Bars as a venue. An agent decides between two bars: it has seen one, and trades in the next."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn, Self

import numpy as np

from tradefloor.backtest.bars import PRICE_UNITS, Action, Moment, price_scales
from tradefloor.backtest.documents import Documents, Published
from tradefloor.backtest.matching import Matcher, Path, Working
from tradefloor.backtest.queues import OrderQueue
from tradefloor.backtest.tape import UNLIMITED, Tape
from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, real_number, whole_number
from tradefloor.engine.book import EXECUTION, Report
from tradefloor.engine.depth import Book, Level
from tradefloor.engine.news import News
from tradefloor.engine.state import DAYS_PER_YEAR, UNITS_PER_DOLLAR, Floats, Integers, Records
from tradefloor.trading.corporate import CorporateAction
from tradefloor.trading.observation import BAR_FIELDS, Roster
from tradefloor.trading.units import MAX_INTEGER, Units
from tradefloor.trading.venue import NO_EVENTS, ROLES, Events

_SECTOR = "unknown"
_MAX_AMOUNT = 10**18  # of the fills of one bar, so that they fit in 64 bits
TAKER, MAKER = ROLES.index("taker"), ROLES.index("maker")


@dataclass(frozen=True)
class FillModel:
    """The assumptions under which orders are filled on bars.

    `slippage` is the cost of taking a price, in average true ranges. `volume_share` is the most of
    a bar's volume that can be filled. `interest_rate` is a fraction a year. `history_days` are seen
    and not traded. `mask` hides the date.
    """

    slippage: float = 0.05
    volume_share: float | None = 0.1
    interest_rate: float = 0.0
    days_per_year: int = DAYS_PER_YEAR
    history_days: int = 0
    mask: bool = False

    def __post_init__(self) -> None:
        share = self.volume_share
        checked = {
            "slippage": real_number("slippage", self.slippage, 0, 10),
            "volume_share": None if share is None else real_number("volume_share", share, 1e-9, 1),
            "interest_rate": real_number("interest_rate", self.interest_rate, -0.1, 0.9),
            "days_per_year": whole_number("days_per_year", self.days_per_year, 1, 366),
            "history_days": whole_number("history_days", self.history_days, 0, 1_000_000),
            "mask": bool(self.mask),
        }
        self.__dict__.update(checked)

    def capacity(self, volume: float, lots_per_share: int) -> int:
        """In lots."""
        if self.volume_share is None or math.isnan(volume):
            return min(int(UNLIMITED) * lots_per_share, MAX_INTEGER)
        return min(int(volume * lots_per_share * self.volume_share), MAX_INTEGER)


@dataclass(frozen=True)
class BarSource:
    """Where a venue's bars come from: `count` moments, or a live feed of them if that is None.

    `lots` are those in a share of each name, and None for the whole shares and four decimals of
    task version 1. No bar has a lag over `longest_lag`. Days differ in length, so a venue's
    `steps_per_day` is that of the last one; `first_day_steps` stands in until there has been one.
    """

    tickers: tuple[str, ...]
    moments: Iterator[Moment]
    count: int | None
    lots: Sequence[int] | None
    longest_lag: int = 0
    first_day_steps: int = 1
    documents: Documents | None = None
    restates_filings: bool = False
    history: int = 1  # the fewest moments that are seen before trading starts


class BarVenue:
    def __init__(self, source: BarSource, terms: FillModel, identity: JsonObject) -> None:
        self.tickers = tickers = source.tickers
        self.sectors = (_SECTOR,) * len(tickers)
        self.day = self.step_of_day = self._step = 0
        self.steps_per_day, self.units = source.first_day_steps, Units.standard(len(tickers))
        if source.lots is not None:
            self.units = Units(source.lots, [PRICE_UNITS] * len(tickers))
        self._is_exact, self._longest_lag = source.lots is not None, source.longest_lag
        self._moments, self._terms, self._identity = source.moments, terms, identity
        self._roster = Roster({ticker: name for name, ticker in enumerate(tickers)})
        self._tape, self._published = Tape(self.units), Published(source.documents)
        self._has_documents = source.documents is not None
        self._restates_filings = source.restates_filings
        self._queues: dict[int, OrderQueue] = {}  # by name
        seen = 0
        while seen < source.history or len(self._tape.dates) < terms.history_days:
            if (moment := next(self._moments, None)) is None:
                raise InputError("the bars end before trading can start; give more of them")
            for action in moment.actions:
                if self._tape.marks[action.name]:  # it has had a bar to restate
                    self._carry_out(action)
            self._tape.add(moment)
            self._publish(moment, len(self._tape.dates))
            seen += 1
        self._first_day = -len(self._tape.dates)
        self._published.count_days_from(len(self._tape.dates))
        self._steps = None if source.count is None else source.count - seen

    def identity(self) -> JsonObject:
        return self._identity

    def begin_step(self) -> Events | None:
        return None if self._step == self._steps else NO_EVENTS

    def arrival_order(self, accounts: int) -> list[int]:
        """Accounts take turns at being first to a bar's volume."""
        return [(self._step + number) % accounts for number in range(accounts)]

    def advance(self, requests: Records) -> Events:
        for request in requests.tolist():
            queue = self._queues.setdefault(request[2], OrderQueue())
            queue.sent.append(Working.of(request, self._step))
        moment = next(self._moments)
        actions = [self._carry_out(action) for action in moment.actions]
        executions: list[Report] = []
        if self._queues:
            slippages = self._slippages().tolist()
            for name in list(self._queues):
                executions += self._match(name, moment, slippages[name])
        self._move_on(moment)
        return actions, np.array(executions, EXECUTION)

    def _move_on(self, moment: Moment) -> None:
        self._tape.add(moment)
        self._step += 1
        self.step_of_day += 1
        if moment.closes_day:
            self.day, self.steps_per_day, self.step_of_day = self.day + 1, self.step_of_day, 0
        elif self.step_of_day == self.steps_per_day:
            self.steps_per_day += 1
        self._publish(moment, self.day)

    def _publish(self, moment: Moment, day: int) -> None:
        self._published.add(day, self.step_of_day, self._step)
        for action in moment.actions:
            if action.kind == "split" and self._restates_filings:
                self._published.split(self.tickers[action.name], float(action.exact))

    def _carry_out(self, action: Action) -> CorporateAction:
        """Change the history and the working orders, and say what accounts are to book."""
        name, amount = action.name, action.exact
        price = Fraction(self._tape.marks.item(name), PRICE_UNITS)
        if action.kind == "dividend":
            self._tape.pay(name, action.amount)
            return CorporateAction.dividend(name, amount)
        if action.kind == "delisting":
            self._tape.delist(name)
            self._queues.pop(name, None)
            return CorporateAction.delisting(name, price)
        self._tape.split(name, amount)
        if queue := self._queues.get(name):
            for order in (*queue.arrived, *queue.sent):
                order.split(amount)
        return CorporateAction.split(name, amount, price / amount)

    def _match(self, name: int, moment: Moment, slippage: int) -> Iterator[Report]:
        *prices, volume = moment.bars[name].tolist()
        queue, has_bar = self._queues.pop(name), not math.isnan(prices[0])
        lag = moment.lags.get(name, 0) if has_bar else self._longest_lag
        # Task version 1 holds back only new orders from a bar under way, and no cancellations.
        queue.admit(self._step - lag if self._is_exact else self._step)
        if has_bar:
            per_dollar, divisor = self.units.per_dollar[name], self.units.divisors.item(name)
            path = Path(*[round(price * per_dollar) for price in prices])
            capacity = self._terms.capacity(volume, self.units.lots.item(name))
            most = _MAX_AMOUNT * divisor // max(path.high, 1)
            matcher = Matcher(path, slippage, min(capacity, most))
            for order in queue.arrived:
                if order.step > self._step - lag and not order.is_replacement:
                    continue
                for lots, offer in matcher.trades(order):
                    queue.note_trade(order, lots)
                    who = order.id, order.account, name, self.step_of_day
                    money = (abs(lots) * offer.price + divisor // 2) // divisor, offer.path.start
                    yield *who, lots, *money, MAKER if offer.is_maker else TAKER, -1, money[1]
        if queue.sweep():
            self._queues[name] = queue

    def _slippages(self) -> Integers:
        """What the next bar will charge, in price units, to the decimals that prices have."""
        scales = price_scales(self._tape.closes) if self._is_exact else UNITS_PER_DOLLAR
        steps = np.rint(self._terms.slippage * self._tape.ranges * scales)
        slippages: Integers = (steps * (self.units.per_dollar[0] / scales)).astype(np.int64)
        return slippages

    def working_orders(self) -> list[tuple[int, int, int, int, int, int, int]]:
        return [
            (name, order.id, order.account, *leg)
            for name, queue in self._queues.items()
            for order in queue.expected()
            for leg in (
                (order.side * order.remaining, order.limit, order.stop, False),
                (-order.side * order.held, order.take_profit, order.stop_loss, True),
            )
            if leg[0]
        ]

    def prices(self) -> Floats:
        return self._tape.closes.copy()

    def prices_and_marks(self) -> tuple[Floats, Integers]:
        return self.prices(), self._tape.marks.copy()

    def mark_limits(self) -> None:
        """A real price can go anywhere."""

    def average_volumes(self) -> Floats:
        return self._tape.average_volumes()

    def quotes(self) -> Floats:
        """The last close, less and plus the slippage that the next bar will charge."""
        slippage = self._slippages()
        marks = np.where(self._tape.marks > 0, self._tape.marks, np.nan)
        quotes: Floats = np.maximum(np.array([marks - slippage, marks + slippage]), 1)
        return quotes / self.units.per_dollar[0]

    def book(self, ticker: str, levels: int) -> Book:
        """One level a side, as deep as the last bar's volume would have allowed."""
        name = self._roster[ticker]
        bid, ask = self.quotes()[:, name].tolist()
        if math.isnan(bid):
            return Book(ticker, (), ())
        lots = self._terms.capacity(self._tape.last_volumes.item(name), self.units.lots.item(name))
        depth = self.units.in_shares(name, lots)
        return Book(ticker, (Level(bid, depth),), (Level(ask, depth),))

    def bars(self, field: str, last: int | None) -> Floats:
        if field == "total_return":
            return self._tape.total_returns(last)
        return self._tape.days(BAR_FIELDS.index(field), last)

    def macro(self, day: int | None) -> JsonObject:
        """When the last bar was, unless that is masked, and the interest rate if there is one."""
        figures: JsonObject = {}
        if not self._terms.mask:
            time = self._tape.time if day is None else self._tape.dates[day - self._first_day]
            figures["date"], _, clock = str(time).partition("T")
            if clock != "00:00:00":
                figures["time"] = clock
        if self._terms.interest_rate:
            figures["policy_rate"] = self._terms.interest_rate
        return figures

    def news(self, days: int) -> list[News]:
        return self._published.news(self.day - days)

    def fundamentals(self, ticker: str) -> JsonObject:
        return {"sector": self.sectors[self._roster[ticker]]} | self._published.figures(ticker)

    def is_simulated(self) -> bool:
        return False

    def date(self, day: int) -> str | None:
        """Today's is that of the last bar, since the next one is not known."""
        if not self._has_documents:
            return None
        is_closed = self._first_day <= day < self.day
        return str(self.macro(day if is_closed else None)["date"])

    def profile(self, ticker: str) -> JsonObject | None:
        return self._published.profile(self.tickers[self._roster[ticker]])

    def statements(self, ticker: str) -> list[JsonObject]:
        return self._published.statements(self.tickers[self._roster[ticker]])

    def calendar(self, days: int | None = None) -> list[JsonObject]:
        today = self.date(self.day)
        events = self._published.calendar(today, self.day, not self.step_of_day) if today else []
        return [event for event in events if days is None or event["day"] <= self.day + days]

    def briefing(self, items: Sequence[Sequence[Any]]) -> dict[str, str]:
        named = dict.fromkeys(ticker for item in items for ticker in News._make(item).tickers)
        profiles = {ticker: self._published.profile(ticker) for ticker in named}
        return {ticker: profile["summary"] for ticker, profile in profiles.items() if profile}

    def seal(self) -> bytes:
        return self._tape.state.tobytes()

    def hidden(self) -> NoReturn:
        raise InputError(
            "real bars have no hidden truth; leave out the oracle and privileged agents"
        )

    def unguarded(self) -> NoReturn:
        raise InputError("real bars have no engine to trust an agent with; leave that option out")

    def main_factor(self) -> None:
        return None

    def fork(self) -> Self:
        twin = copy.copy(self)
        self._moments, twin._moments = itertools.tee(self._moments)
        twin._tape, twin._queues = self._tape.fork(), copy.deepcopy(self._queues)
        twin._published = self._published.fork()
        return twin
