"""A company's quarters: what analysts expect, what it earns, and the statements that it files.

Underlying profit takes in each lasting story of the quarter and the earnings surprise, and closes
part of the gap to what the share price implies. One-off sums and share counts follow the stories
exactly. The quarters before the market began are run the same way and scaled to its first price.
"""

import math

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.engine.draws import Stream
from tradefloor.engine.history import History
from tradefloor.engine.newswire.companies import Company
from tradefloor.engine.newswire.dates import iso_date, month_end
from tradefloor.engine.newswire.statements import Flows, Quarter, draw_up
from tradefloor.engine.newswire.wording import Draws
from tradefloor.engine.numerics import portable_exp
from tradefloor.engine.preset import Preset
from tradefloor.engine.state import DAYS_PER_MONTH, DAYS_PER_QUARTER
from tradefloor.engine.stories import Fact, StoryKind, company_events, draw_facts

FILED_AT_START = 8
_UNFILED = 1  # one more quarter gives the first filed one its opening balance
_FILING_DAYS = 13  # the fewest from a quarter's end to its report, give or take two
_REVISION_DAYS = 10  # analysts lag the news, or their estimates would give its worth away
_PULL = 0.4  # the share of the gap to the price that profit closes in a quarter
_GROWTH = 0.012  # a quarter
_MAX_MARGIN = 0.35

_ONE_OFF = {StoryKind.FINE, StoryKind.AWARD, StoryKind.RECALL}
_OF_COSTS = {StoryKind.SUPPLIER, StoryKind.RATES, StoryKind.OIL, StoryKind.TARIFF}
_OF_SALES = {
    *(StoryKind.GUIDANCE, StoryKind.LAUNCH, StoryKind.CONTRACT),
    *(StoryKind.CUSTOMER, StoryKind.RIVAL),
}
_OF_SHARES = {StoryKind.DILUTION, StoryKind.BUYBACK}


class Accounts:
    """Quarter `q` is the one reported on day `report_offset + 63 q`."""

    def __init__(
        self, company: Company, seed: int, preset: Preset, first_day: int, history: History
    ) -> None:
        self.company, self._seed, self._presets = company, seed, preset.record
        self._first_day, self._history = first_day, history
        self._story_keys = np.uint64(seed), np.array([company.key]), np.array([company.index])
        self._opening = self.last_filed(first_day - 1)
        self._oldest = self._opening - FILED_AT_START - _UNFILED + 1
        # By number, so that two threads that work out the same quarter cannot both add it.
        self._statements: dict[int, JsonObject] = {}
        self._quarters = {self._oldest: Quarter(1.0, 1.0 / company.margin, 1.0)}
        self._years: dict[int, Quarter] = {}  # by their last quarter
        year = self._year_to(self._opening)
        scale, shares = company.profit / year.profit, company.shares / year.shares
        self._quarters = {
            number: Quarter(item.profit * scale, item.sales * scale, item.shares * shares)
            for number, item in self._quarters.items()
        }

    def last_filed(self, day: int) -> int:
        return (day - self.company.report_offset) // DAYS_PER_QUARTER

    def report_day(self, number: int) -> int:
        return self.company.report_offset + number * DAYS_PER_QUARTER

    def period_end(self, number: int) -> tuple[int, str]:
        """A quarter's last trading day, and its last date."""
        day, when = month_end((self.report_day(number) - _FILING_DAYS) // DAYS_PER_MONTH - 1)
        return day, when.isoformat()

    def quarter(self, number: int) -> Quarter:
        """A quarter that has been reported."""
        while (due := self._oldest + len(self._quarters)) <= number:
            expected, surprise = self.expected(due, self.report_day(due)), self.report(due).worth
            profit, sales = expected.profit * (1 + surprise), expected.sales * (1 + surprise / 2)
            self._quarters[due] = Quarter(profit, sales, expected.shares)
        return self._quarters[max(number, self._oldest)]

    def fact(self, day: int) -> Fact:
        """The story of a day that has one."""
        return self._facts(day, day + 1)[0]

    def report(self, number: int) -> Fact:
        return self.fact(self.report_day(number))

    def last_year(self, day: int) -> Quarter:
        """The last four quarters filed by `day`, added up."""
        if (number := self.last_filed(day)) not in self._years:
            self._years[number] = self._year_to(number)
        return self._years[number]

    def expected(self, number: int, day: int) -> Quarter:
        """What analysts expect on `day` of the next quarter to be reported."""
        known = self._last_known(number, day)
        profit, sales, shares = self.quarter(number - 1)
        for kind, _, worth in self._events(number, known):
            if kind in _OF_SALES:
                profit, sales = profit * (1 + worth), sales * (1 + worth)
            elif kind in _OF_COSTS:
                profit *= 1 + worth
            elif kind in _OF_SHARES:
                shares *= 1 - worth
        if number <= self._opening:
            draws = Draws(self._seed, Stream.COMPANY_ACCOUNTS, self.company.key, number)
            change = 1 + _GROWTH + draws.between(-0.04, 0.04)
        else:
            implied = self.company.earnings_yield * self.price(known) * shares / 4
            change = 1 + _GROWTH + _PULL * (implied / profit - 1)
        # Sales take half of the change, and the margin returns slowly to the company's usual one.
        profit, sales = profit * change, sales * math.sqrt(change)
        sales += (profit / self.company.margin - sales) / 5
        return Quarter(profit, max(sales, profit / _MAX_MARGIN), shares)

    def year_ahead(self, day: int) -> Quarter:
        """What analysts expect on `day` of the next four quarters."""
        profit, sales, shares = self.expected(self.last_filed(day) + 1, day)
        quarters = 4 + 6 * _GROWTH
        return Quarter(profit * quarters, sales * quarters, shares)

    def known_by(self, day: int) -> int:
        """The last day whose stories the published estimates hold."""
        return self._last_known(self.last_filed(day) + 1, day)

    def recent_guidance(self, day: int) -> list[tuple[int, float]]:
        """The day and worth of each forecast that the company gave in the quarter before `day`."""
        facts = self._facts(day - DAYS_PER_QUARTER, day)
        return [(fact.day, fact.worth) for fact in facts if fact.kind == StoryKind.GUIDANCE]

    def price(self, day: int) -> float:
        """The close of `day`, free of agents' impact. Before the market began, profit sets it."""
        if day >= self._first_day:
            levels = self._history.bars["level"]
            return portable_exp(levels.item(day - self._first_day, self.company.index))
        then, now = self.quarter(self.last_filed(day)), self.quarter(self._opening)
        return self.company.price * (then.profit / then.shares) / (now.profit / now.shares)

    def market_value(self, day: int) -> float:
        """At the close before `day`, with the shares last filed."""
        return self.price(day - 1) * self.quarter(self.last_filed(day)).shares

    def statements(self, day: int) -> list[JsonObject]:
        """The quarters filed by `day`, oldest first."""
        return list(map(self.statement, range(self._oldest + _UNFILED, self.last_filed(day) + 1)))

    def statement(self, number: int) -> JsonObject:
        while (due := self._oldest + len(self._statements)) <= number:
            self._statements[due] = self._draw_up(due)
        return self._statements[number]

    def debt(self, day: int) -> int:
        return int(self.statement(self.last_filed(day))["balance"]["debt"])

    def _year_to(self, number: int) -> Quarter:
        quarters = [self.quarter(number - back) for back in range(4)]
        profit, sales, _ = map(math.fsum, zip(*quarters, strict=True))
        return Quarter(profit, sales, quarters[0].shares)

    def _last_known(self, number: int, day: int) -> int:
        return min(day - _REVISION_DAYS, self.period_end(number)[0])

    def _facts(self, first: int, end: int) -> list[Fact]:
        return list(map(Fact._make, draw_facts(*self._story_keys, first, end, self._presets)))

    def _events(self, number: int, last_day: int) -> list[tuple[int, int, float]]:
        """The `company_events` of a quarter, up to `last_day`."""
        first, seed = self.period_end(number - 1)[0] + 1, self._story_keys[0]
        return company_events(seed, self.company.key, first, last_day + 1, self._presets)

    def _dividends(self, number: int) -> float:
        company, (start, _), (end, _) = self.company, *map(self.period_end, (number - 1, number))
        first = start + 1 + (company.dividend_offset - start - 1) % DAYS_PER_QUARTER
        paid = [
            self._history.bars[day - self._first_day, company.index]["dividend"]
            if day >= self._first_day
            else round(self.price(day) * company.dividend_yield / 4, 2)
            for day in range(first, end + 1, DAYS_PER_QUARTER)
        ]
        return math.fsum(paid) * self.quarter(number).shares

    def _draw_up(self, number: int) -> JsonObject:
        last_day, period_end = self.period_end(number)
        report, quarter = self.report(number), self.quarter(number)
        sums = [
            (kind, worth * self.market_value(day))
            for kind, day, worth in self._events(number, last_day)
            if kind in _ONE_OFF or kind == StoryKind.BUYBACK
        ]
        # The report's own one-off items are what parts its headline from underlying profit.
        one_offs = quarter.profit * (report.move - report.worth) / (1 + report.worth)
        one_offs += math.fsum(amount for kind, amount in sums if kind in _ONE_OFF)
        buybacks = math.fsum(amount for kind, amount in sums if kind == StoryKind.BUYBACK)
        flows = Flows(one_offs, self._dividends(number), buybacks)
        before = self._statements[number - 1]["balance"] if number > self._oldest else None
        dates = {"period_end": period_end, "filed": iso_date(report.day)}
        return dates | draw_up(self.company, self._seed, number, quarter, flows, before)
