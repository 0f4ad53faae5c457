"""A backtest's news and filings, and the part of them that has been published so far."""

import copy
import re
from bisect import bisect_left
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeInt

from tradefloor.core.canonical import JsonObject, digest
from tradefloor.core.results import Frozen
from tradefloor.core.storage import damage_to, load_document, save_document
from tradefloor.engine.news import News
from tradefloor.engine.newswire.wording import dollars
from tradefloor.trading.venue import DatedNews
from tradefloor.vendors.statements import QUARTERS, ROWS, are_in_a_row

FORMAT, VERSION = "tradefloor.documents", 1
_MAX_SUMMARY = 250  # characters
_SUMMARISED = ("revenue", "net_income", "debt", "cash")
_PER_SHARE = re.compile(r"(basic_|diluted_)?eps|.*per_?share")


class Story(Frozen):
    """`moment` is the first of the bars' moments by which it had been published."""

    moment: NonNegativeInt
    date: str
    time: str | None
    tickers: tuple[str, ...]
    headline: str
    body: str
    source: str


class Filing(Frozen):
    """What a company published on one date. Statements' lines have the names that tf-2's have."""

    moment: NonNegativeInt
    ticker: str
    filed: str
    period_end: str | None
    next_earnings: str | None
    texts: dict[Literal["name", "sector", "description"], str]
    figures: dict[str, FiniteFloat]

    def after_split(self, ratio: float | None) -> Self:
        """With its figures in the new shares. With no `ratio`, those that depend on it are gone."""
        figures = {}
        for name, value in self.figures.items():
            if name != "shares" and not _PER_SHARE.fullmatch(name):
                figures[name] = value
            elif ratio and name == "shares":
                figures[name] = round(value * ratio, 4)
            elif ratio:
                figures[name] = float(f"{value / ratio:.6g}")
        return self.model_copy(update={"figures": figures})


class Documents(Frozen):
    """Each kind in the order of publication."""

    stories: tuple[Story, ...] = ()
    filings: tuple[Filing, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.model_dump(mode="json"))

    def save(self, path: Path) -> None:
        save_document(path, FORMAT, VERSION, self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = load_document(path, FORMAT, VERSION)
        with damage_to(path):
            return cls.model_validate(stored)


class Published:
    """The documents published so far. They are added as time passes, so none is early."""

    def __init__(self, documents: Documents | None) -> None:
        self._stories = documents.stories if documents else ()
        self._to_file = documents.filings if documents else ()
        self._moment = self._filed = 0
        self._news: list[News] = []
        self._filings: dict[str, tuple[Filing, ...]] = {}
        self._profiles: dict[str, JsonObject] = {}  # each until its company's next filing

    def add(self, day: int, step_of_day: int, step: int) -> None:
        """Publish the next moment's documents, which the decision named is the first to see."""
        stories, filings = self._stories, self._to_file
        while (count := len(self._news)) < len(stories) and stories[count].moment <= self._moment:
            self._news.append(_as_news(stories[count], count, day, step_of_day, step))
        while self._filed < len(filings) and filings[self._filed].moment <= self._moment:
            filing = filings[self._filed]
            self._filings[filing.ticker] = (*self._filings.get(filing.ticker, ()), filing)
            self._profiles.pop(filing.ticker, None)
            self._filed += 1
        self._moment += 1

    def split(self, ticker: str, ratio: float) -> None:
        """Restate filings for a split in the moment just added, so that they fit the prices.

        One that came out in that same moment may count the old shares or the new.
        """
        if filings := self._filings.get(ticker):
            self._filings[ticker] = tuple(
                own.after_split(ratio if own.moment < self._moment - 1 else None) for own in filings
            )
            self._profiles.pop(ticker, None)

    def count_days_from(self, first: int) -> None:
        """Make day `first` day 0, now that the length of the history is known."""
        pairs = enumerate(zip(self._stories, self._news, strict=False))
        self._news = [_as_news(story, n, item.day - first, 0, 0) for n, (story, item) in pairs]

    def news(self, first_day: int) -> list[News]:
        return self._news[bisect_left(self._news, first_day, key=attrgetter("day")) :]

    def figures(self, ticker: str) -> JsonObject:
        """The last value filed of each figure, with `eps` for a whole year as on the simulator."""
        latest: JsonObject = {}
        for filing in _by_period(self._filings.get(ticker, ())):
            latest |= filing.texts | filing.figures | {"filed": filing.filed}
        quarters = self.statements(ticker)[-QUARTERS:]
        if quarters and latest.pop("eps", None) is not None:
            eps = [quarter["income"].get("eps") for quarter in quarters]
            if are_in_a_row(quarters) and None not in eps:
                latest["eps"] = round(sum(eps), 4)
        return latest

    def statements(self, ticker: str) -> list[JsonObject]:
        """A later filing for a period restates the lines that it has, from its own date on."""
        periods: dict[str, JsonObject] = {}
        for filing in _by_period(self._filings.get(ticker, ())):
            if end := filing.period_end:
                period = periods.setdefault(end, {"period_end": end})
                period["filed"], figures = filing.filed, filing.figures
                for part, lines in ROWS.items():
                    stated = {line: figures[line] for line in lines.values() if line in figures}
                    period[part] = period.get(part, {}) | stated
        return list(periods.values())

    def profile(self, ticker: str) -> JsonObject | None:
        if ticker not in self._filings:
            return None
        if ticker not in self._profiles:
            self._profiles[ticker] = self._profile(ticker)
        return dict(self._profiles[ticker])

    def _profile(self, ticker: str) -> JsonObject:
        facts = self.figures(ticker)
        known = [
            f"{line.replace('_', ' ')} {_sum(facts[line])}"
            for line in _SUMMARISED
            if facts.get(line)
        ]
        summary = f"{ticker}: {facts.get('name', ticker)}. Last filed {facts['filed']}"
        summary += f": {', '.join(known)}." if known else "."
        return {
            "name": facts.get("name", ticker),
            "sector": facts.get("sector", "unknown"),
            "description": facts.get("description", ""),
            "summary": f"{summary} {facts.get('description', '')}"[:_MAX_SUMMARY].strip(),
        } | ({"shares": facts["shares"]} if "shares" in facts else {})

    def calendar(self, date: str, day: int, is_closed: bool) -> list[JsonObject]:
        """The reports announced for after `date`. Days are counted as weekdays."""
        events = []
        for ticker, filings in self._filings.items():
            due = next((own.next_earnings for own in reversed(filings) if own.next_earnings), "")
            if due > date:
                ahead = max(int(np.busday_count(date, due)) - is_closed, 0)
                events.append(
                    {"day": day + ahead, "date": due, "ticker": ticker, "kind": "earnings"}
                )
        return sorted(events, key=lambda event: (event["date"], event["ticker"]))

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._news, twin._filings = self._news.copy(), self._filings.copy()
        twin._profiles = self._profiles.copy()
        return twin


def _as_news(story: Story, number: int, day: int, step_of_day: int, step: int) -> News:
    first = story.tickers[0] if story.tickers else None
    texts = story.headline, f"story-{number + 1}", story.body, story.source
    item = DatedNews(day, step_of_day, first, *texts, story.tickers)
    item.date, item.time, item.step = story.date, story.time, step
    return item


def _by_period(filings: tuple[Filing, ...]) -> list[Filing]:
    """So that restating an old quarter does not pass for the latest figures."""
    return sorted(filings, key=lambda filing: filing.period_end or filing.filed)


def _sum(amount: float) -> str:
    return "-" * (amount < 0) + dollars(abs(amount))
