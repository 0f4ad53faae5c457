"""What a market publishes besides prices: news, and from tf-2 on its companies' documents."""

from collections.abc import Iterable
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import whole_number
from tradefloor.engine.history import History
from tradefloor.engine.news import News, Story, announcements, bulletins
from tradefloor.engine.newswire.dates import iso_date
from tradefloor.engine.preset import Preset
from tradefloor.engine.state import DAYS_PER_QUARTER, Integers, Kind, Record, Records
from tradefloor.engine.stories import FACT, KINDS, Fact, draw_facts
from tradefloor.engine.universe import Universe

if TYPE_CHECKING:
    from tradefloor.engine.newswire.documents import Newswire

_FARTHEST_DAY = 400_000  # dates run from the year 1 to 9999
_DAY_AND_TICK = itemgetter(1, 2)  # of a fact


class Publisher:
    """The half of `Engine` that only reads. On tf-1, its documents are None or empty."""

    seed: int
    universe: Universe
    tickers: tuple[str, ...]
    preset: Preset
    history: History
    first_day: int
    day: int
    tick: int
    is_open: bool
    _world: Records
    _names: Records

    def date(self, day: int | None = None) -> str | None:
        """The ISO date of a day, by default today. The years are ones that no history covers."""
        if not self.preset.has_stories:
            return None
        day = self.day if day is None else whole_number("day", day, -_FARTHEST_DAY, _FARTHEST_DAY)
        return iso_date(day)

    def news(self, days: int = 1) -> list[News]:
        """The news of the last `days` closed days and of today so far, oldest first."""
        news = []
        for day in range(max(self.day - days, self.first_day), self.day):
            news += self._news_of(day)
        if self.is_open:
            news += [item for item in self._news_of(self.day) if item.tick <= self.tick]
        return news

    def fundamentals(self, ticker: str) -> JsonObject:
        """What is public about a company's earnings, or about a bond's yield."""
        index = self.universe.index(ticker)
        name: Record = self._names[index]
        sector = self.universe[index].sector
        if name["kind"] == Kind.INDEX:
            return {"sector": sector, "beta": float(name["beta"])}
        if name["kind"] != Kind.EQUITY:
            bond = {"yield": float(name["bond_yield"]), "duration": float(name["duration"])}
            return {"sector": sector} | bond
        last_open = self._last_open
        if self.preset.has_stories:
            eps, surprise = self._newswire.earnings(ticker, last_open)
        else:
            eps, surprise = float(name["eps"]), float(name["last_surprise"])
        since = (last_open - int(name["earnings_offset"])) % DAYS_PER_QUARTER
        return {
            "sector": sector,
            "beta": float(name["beta"]),
            "eps": eps,
            "sector_pe": self.preset.sectors[sector].multiple,
            "earnings_surprise": surprise,
            "next_earnings_day": last_open - since + DAYS_PER_QUARTER,
        }

    def profile(self, ticker: str) -> JsonObject | None:
        """A company's business, size, trading partners, exposures and analysts' estimates."""
        return self._newswire.profile(ticker, self._last_open) if self._files(ticker) else None

    def statements(self, ticker: str) -> list[JsonObject]:
        """A company's filed quarters, oldest first. Eight are on file when the market begins."""
        return self._newswire.statements(ticker, self._last_open) if self._files(ticker) else []

    def calendar(self, days: int | None = None) -> list[JsonObject]:
        """Each company's next earnings report and ex-dividend day within `days`, soonest first."""
        if not self.preset.has_stories:
            return []
        last_day = self.day + (DAYS_PER_QUARTER if days is None else days)
        return self._newswire.calendar(self._last_open, last_day)

    def briefing(self, items: Iterable[News]) -> dict[str, str]:
        """What a reader needs beside these stories: a line for each company and rumour's source."""
        if not self.preset.has_stories:
            return {}
        facts = [
            fact
            for item in items
            if self.first_day <= item.day <= self._last_open
            for fact in self._facts_of(item.day)
            if self.tickers[fact.name] == item.ticker
            and (fact.day, fact.tick) <= (self.day, self.tick)
        ]
        return self._newswire.briefing(facts, self._last_open)

    def stories(self) -> list[Story]:
        """Every story so far, with what it was really worth. Hidden from ordinary agents."""
        stories = []
        for fact in map(Fact._make, self.story_facts().tolist()):
            item, ticker = self._newswire.story(fact), self.tickers[fact.name]
            text = item.headline, item.body, item.source
            truth = {ticker: fact.reaction}, {ticker: fact.unpriced}
            stories.append(
                Story(item.id, fact.day, fact.tick, KINDS[fact.kind], ticker, *text, *truth)
            )
        return stories

    def story_facts(self, first_day: int | None = None) -> Records:
        """The stories since `first_day` as `stories.FACT` rows, with no text. Hidden as well."""
        if not self.preset.has_stories:
            return np.zeros(0, FACT)
        first = self.first_day if first_day is None else max(first_day, self.first_day)
        facts = np.array(self._draw(first, self._last_open + 1), FACT)
        published: Records = facts[(facts["day"] < self.day) | (facts["tick"] <= self.tick)]
        return published

    def _news_of(self, day: int) -> list[News]:
        """All of a day's news, out yet or not. It is settled when the day opens."""
        if day not in self._written:
            row, macros, is_today = day - self.first_day, self.history.macros, day == self.day
            figures = self._world["published"].item() if is_today else macros.item(row)
            news = bulletins(macros.item(row - 1) if row else figures, figures, day)
            if self.preset.has_stories:
                news = self._newswire.news(news, self._facts_of(day))
            else:
                names = self._names if is_today else self.history.bars[row]
                news += announcements(names, self.tickers, day)
            self._written[day] = news
        return self._written[day]

    def _facts_of(self, day: int) -> list[Fact]:
        """The stories of a day, out yet or not."""
        if day not in self._drawn:
            self._drawn[day] = list(map(Fact._make, self._draw(day, day + 1)))
        return self._drawn[day]

    def _draw(self, first: int, end: int) -> list[tuple[Any, ...]]:
        """The stories of these days, out yet or not, in the order of their coming out."""
        facts = draw_facts(*self._story_keys, first, end, self.preset.record)
        return sorted(facts, key=_DAY_AND_TICK)

    def _files(self, ticker: str) -> bool:
        is_company = self._names["kind"][self.universe.index(ticker)] == Kind.EQUITY
        return bool(is_company) and self.preset.has_stories

    @property
    def _last_open(self) -> int:
        return self.day - (not self.is_open)

    @cached_property
    def _story_keys(self) -> tuple[np.uint64, Integers, Integers]:
        """The seed, and each company's key and place in the roster."""
        places = np.flatnonzero(self._names["kind"] == Kind.EQUITY)
        return np.uint64(self.seed), self._names["key"][places], places

    @cached_property
    def _drawn(self) -> dict[int, list[Fact]]:
        return {}

    @cached_property
    def _written(self) -> dict[int, list[News]]:
        return {}

    @cached_property
    def _newswire(self) -> "Newswire":
        from tradefloor.engine.newswire.documents import Newswire

        return Newswire(
            self.seed, self.universe, self._names, self.preset, self.history, self.first_day
        )

    def _forget_documents(self) -> None:
        """Drop all that was worked out so far, as `history` has been replaced."""
        for name in ("_drawn", "_written", "_newswire"):
            self.__dict__.pop(name, None)
