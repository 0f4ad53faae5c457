"""What an agent is shown. Every part is read-only and holds nothing hidden or still to come."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, SandboxError, shown, unknown
from tradefloor.engine.depth import Book
from tradefloor.engine.news import News
from tradefloor.engine.state import Floats, Integers
from tradefloor.trading.orders import Fill, Precision, Ticket
from tradefloor.trading.venue import MarketData, WorkingOrder
from tradefloor.trading.versions import TaskVersion

if TYPE_CHECKING:
    from tradefloor.trading.blotter import Blotter

BAR_FIELDS = ("open", "high", "low", "close", "volume")
_OPENING_MINUTE = 9 * 60 + 30


class ReadOnly:
    """An object whose attributes are set once, by keyword."""

    def __init__(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    @classmethod
    def of(cls, attributes: dict[str, Any]) -> Self:
        """The same from a dictionary, which it keeps. It takes half the time."""
        made = object.__new__(cls)
        object.__setattr__(made, "__dict__", attributes)
        return made

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise SandboxError(f"{name} is read-only; an agent acts only by returning orders")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


class Roster(dict[str, int]):
    """Each ticker's place in the arrays."""

    def __missing__(self, ticker: str) -> NoReturn:
        raise InputError(unknown("ticker", ticker, self))


class Mistake(NamedTuple):
    """An exception from an agent, or an answer that was no decision."""

    step: int
    message: str


class Activity(NamedTuple):
    """An account's orders, fills and mistakes, oldest first."""

    tickets: list[Ticket]
    fills: list[Fill]
    mistakes: list[Mistake]

    def unfilled(self) -> dict[int, int]:
        """By id, the shares of market orders that never traded. Others are meant to wait."""
        left = {
            (ticket.id, ticket.accepted > 0): abs(ticket.accepted)
            for ticket in self.tickets
            if not (ticket.order.limit_price or ticket.order.stop_price)
        }
        for fill in self.fills:
            if (key := (fill.order_id, fill.quantity > 0)) in left:  # else it is a bracket's exit
                left[key] -= abs(fill.quantity)
        return {order_id: shares for (order_id, _), shares in left.items() if shares > 1e-9}


class Portfolio(ReadOnly):
    """An account at one moment, in dollars. `shares` is in roster order."""

    cash: float
    net_worth: float
    starting_cash: float
    gross_exposure: float
    max_leverage: float | None
    shares: Integers
    open_orders: tuple[WorkingOrder, ...]
    _tickers: tuple[str, ...]
    _lots: Integers  # in a share of each name
    _activity: "Blotter"

    @property
    def positions(self) -> dict[str, Any]:
        """The shares held in each name that is not flat; negative is short."""
        held = np.flatnonzero(self.shares).tolist()
        return {self._tickers[index]: _shares(self.shares.item(index)) for index in held}

    @property
    def pnl(self) -> float:
        return round(self.net_worth - self.starting_cash, 4)

    @property
    def leverage(self) -> float:
        return self.gross_exposure / self.net_worth if self.net_worth > 0 else float("inf")

    def activity(self, since: int = 0) -> Activity:
        """What became of the orders from step `since` on."""
        return self._activity.since(since)


class MarketView(ReadOnly):
    """The public side of the market, as it is when asked."""

    tickers: tuple[str, ...]
    sectors: tuple[str, ...]
    _data: MarketData

    def prices(self) -> Floats:
        return self._data.prices()

    def average_volumes(self) -> Floats:
        return self._data.average_volumes()

    def quotes(self) -> Floats:
        """The best bids and asks, [2, names]."""
        return self._data.quotes()

    def book(self, ticker: str, levels: int = 10) -> Book:
        return self._data.book(ticker, levels)

    def macro(self) -> JsonObject:
        return self._data.macro(None)

    def news(self, days: int = 1) -> list[News]:
        """The news of the last `days` closed days and of today so far."""
        return self._data.news(days)

    def fundamentals(self, ticker: str) -> JsonObject:
        return self._data.fundamentals(ticker)

    def profile(self, ticker: str) -> JsonObject | None:
        """A company's business, its links to others and analysts' estimates, if it has any."""
        return self._data.profile(ticker)

    def statements(self, ticker: str) -> list[JsonObject]:
        """A company's filed quarters, oldest first."""
        return self._data.statements(ticker)

    def calendar(self) -> list[JsonObject]:
        """The events that are due, soonest first."""
        return self._data.calendar()

    def briefing(self, news: Iterable[News]) -> dict[str, str]:
        """What is needed to judge these stories: a line for each company and rumour's source."""
        return self._data.briefing([*map(tuple, news)])

    def __getattr__(self, name: str) -> NoReturn:
        raise SandboxError(
            f"agents cannot use engine.{name}; see obs.hidden for privileged agents, "
            "or pass trusted_agents=True"
        )


class HistoryView(ReadOnly):
    """The closed days, oldest first."""

    _data: MarketData
    _roster: Mapping[str, int]
    _today: int

    def table(self, field: str = "close", last: int | None = None) -> Floats:
        """One bar field for every name, [days, names]."""
        if field not in BAR_FIELDS:
            raise InputError(unknown("bar field", field, BAR_FIELDS))
        if last is not None and (not isinstance(last, int | np.integer) or last < 0):
            raise InputError(f"last is {shown(last)}; give a number of days")
        return self._data.bars(field, last)

    def bars(self, ticker: str, last: int | None = None) -> list[JsonObject]:
        """One name's daily bars, each with its `day`."""
        columns = [
            self.table(field, last)[:, self._roster[ticker]].tolist() for field in BAR_FIELDS
        ]
        rows = enumerate(zip(*columns, strict=True), self._today - len(columns[0]))
        return [{"day": day} | dict(zip(BAR_FIELDS, bar, strict=True)) for day, bar in rows]

    def macro(self, last: int | None = None) -> list[JsonObject]:
        """The figures published by each close, each with its `day`."""
        days = range(self._today - len(self.table("close", last)), self._today)
        return [{"day": day} | self._data.macro(day) for day in days]


class Observation(ReadOnly):
    """The market and the agent's own account at one step."""

    step: int
    day: int
    step_of_day: int
    steps_per_day: int
    tickers: tuple[str, ...]
    prices: Floats
    portfolio: Portfolio
    market: MarketView
    engine: MarketView  # the same, but for a trusted agent the engine itself
    _data: MarketData
    _roster: Mapping[str, int]
    _task: TaskVersion
    _precision: Precision
    _hidden: Any

    @property
    def date(self) -> str | None:
        """Today's, or on real bars the last bar's, as YYYY-MM-DD. None if the market has none."""
        return self._data.date(self.day) or self._data.macro(None).get("date")

    @property
    def history(self) -> HistoryView:
        return HistoryView(_data=self._data, _roster=self._roster, _today=self.day)

    @property
    def hidden(self) -> Any:
        if self._hidden is None:
            raise SandboxError("obs.hidden is only for agents that declare privileged = True")
        return self._hidden

    def price(self, ticker: str) -> float:
        return float(self.prices[self._roster[ticker]])

    def position(self, ticker: str) -> Any:
        """A whole number of shares, unless the name trades in fractions."""
        return _shares(self.portfolio.shares.item(self._roster[ticker]))

    def avg_volume(self, ticker: str) -> float:
        return float(self._data.average_volumes()[self._roster[ticker]])

    def book(self, ticker: str, levels: int = 10) -> Book:
        return self._data.book(ticker, levels)


def _shares(held: float) -> float:
    return held if held % 1 else int(held)


def named_in(item: News) -> tuple[str, ...]:
    """The tickers that a news item mentions, whether or not it moves them."""
    return item.tickers or ((item.ticker,) if item.ticker else ())


@cache
def clock_time(tick: int) -> str:
    """The time of day after `tick` minutes of trading."""
    return "{:02}:{:02}".format(*divmod(_OPENING_MINUTE + tick, 60))


def market_view(data: MarketData) -> MarketView:
    return MarketView(tickers=data.tickers, sectors=data.sectors, _data=data)
