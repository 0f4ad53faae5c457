"""What the loop needs of a market. The simulator is one venue; real bars are another."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.engine.book import EXECUTION, Role
from tradefloor.engine.depth import Book
from tradefloor.engine.news import News
from tradefloor.engine.state import Floats, Integers, Records
from tradefloor.trading.corporate import CorporateAction
from tradefloor.trading.units import Units

ROLES = tuple(role.name.lower() for role in Role)

# What happened at a venue: corporate actions, and after them EXECUTION records, oldest first.
Events = tuple[Sequence[CorporateAction], Records]
NO_EVENTS: Events = ((), np.zeros(0, EXECUTION))
Working = tuple[int, int, int, int, int, int, int]  # the fields of `rows.WORKING`


class WorkingOrder(NamedTuple):
    """An order still in the market. `quantity` is what is left; `is_exit` marks a bracket's."""

    id: int
    ticker: str
    quantity: int
    limit_price: float | None
    stop_price: float | None
    is_exit: bool


class DatedNews(News):
    """A story from a file, with the `date` and `time` that it bears.

    `step`, `day` and `tick` are those of the first decision that could see it.
    """

    date: str
    time: str | None
    step: int


class MarketData(Protocol):
    """Everything public, as of now. Arrays are in roster order and are the caller's to keep.

    A name that has not listed yet has NaN for its prices, and 0 for its mark and volume.
    """

    tickers: tuple[str, ...]
    sectors: tuple[str, ...]

    def prices(self) -> Floats: ...

    def average_volumes(self) -> Floats: ...

    def quotes(self) -> Floats:
        """The best bids and asks, [2, names], in dollars."""

    def book(self, ticker: str, levels: int) -> Book: ...

    def bars(self, field: str, last: int | None) -> Floats:
        """Open, high, low, close or volume of the `last` closed days, [days, names].

        Real prices also have `total_return`: closes with dividends put back.
        """

    def macro(self, day: int | None) -> JsonObject:
        """The published figures now, or at the close of `day`."""

    def news(self, days: int) -> list[News]: ...

    def fundamentals(self, ticker: str) -> JsonObject: ...

    def is_simulated(self) -> bool:
        """Whether its companies are invented, and their expected returns known."""

    def date(self, day: int) -> str | None:
        """A day's date as YYYY-MM-DD, if the market has dated documents. If not, it has none."""

    def profile(self, ticker: str) -> JsonObject | None: ...

    def statements(self, ticker: str) -> list[JsonObject]: ...

    def calendar(self, days: int | None = None) -> list[JsonObject]:
        """The events that are due, soonest first: all that are known, or those within `days`."""

    def briefing(self, items: Sequence[Sequence[Any]]) -> dict[str, str]:
        """What is needed to judge these items of `news`, a line for each company and source."""


class Venue(MarketData, Protocol):
    """A market that takes orders and moves a step at a time."""

    steps_per_day: int
    day: int
    step_of_day: int
    units: Units

    def identity(self) -> JsonObject:
        """What makes this market this one, for an episode's setting."""

    def begin_step(self) -> Events | None:
        """Bring the market to the moment of decision. None means that it has no more steps."""

    def prices_and_marks(self) -> tuple[Floats, Integers]:
        """The prices, and in price units those at which positions are valued."""

    def mark_limits(self) -> Integers | None:
        """The least and the most that each mark can be before the close, [2, names], if known.

        A venue that knows lets the floor move `step_of_day` on, past steps with nothing in them.
        """

    def arrival_order(self, accounts: int) -> list[int]:
        """The order in which this step's accounts reach the market."""

    def working_orders(self) -> list[Working]:
        """The orders still in the market."""

    def advance(self, requests: Records) -> Events:
        """Take REQUEST records in turn, and run to the end of the step.

        After a day's last step, `day` is the next and the step is 0. A venue that announces a
        split or a delisting adjusts or cancels its working orders in that name.
        """

    def seal(self) -> object:
        """A value that changes if anyone changes the market. Its size is that of the roster."""

    def hidden(self) -> Any:
        """What privileged agents may see."""

    def unguarded(self) -> Any:
        """The market itself, for trusted agents."""

    def main_factor(self) -> str | None:
        """What moved prices most on the day just closed, if the venue knows."""

    def fork(self) -> Self: ...
