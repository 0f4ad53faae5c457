"""The newswire of one market: its stories in words, and the documents that they are read beside."""

import copy
from collections.abc import Iterable

import numpy as np

from tradefloor.core.canonical import JsonObject
from tradefloor.engine.history import History
from tradefloor.engine.news import News
from tradefloor.engine.newswire import profiles
from tradefloor.engine.newswire.accounts import Accounts
from tradefloor.engine.newswire.companies import Directory
from tradefloor.engine.newswire.dates import iso_date
from tradefloor.engine.newswire.details import Draft, slots_of
from tradefloor.engine.newswire.phrasing import read_phrasing
from tradefloor.engine.preset import Preset
from tradefloor.engine.state import DAYS_PER_QUARTER, Records
from tradefloor.engine.stories import RECORD_LENGTH, Fact, StoryKind, track_records
from tradefloor.engine.universe import Universe

_ASIDE_CHANCE = 0.4


class Newswire:
    """Each method takes the last day that has opened, and reads only the closes before it."""

    def __init__(
        self,
        seed: int,
        universe: Universe,
        names: Records,
        preset: Preset,
        history: History,
        first_day: int,
    ) -> None:
        self._seed, self._preset, self._history, self._first_day = seed, preset, history, first_day
        self._tickers = universe.tickers()
        self._phrasing = read_phrasing(**preset.phrasing())
        self._directory = Directory(seed, universe, names, preset, self._phrasing)
        self.companies = self._directory.companies
        self._events: list[list[tuple[str, str]]] = [[] for _ in range(DAYS_PER_QUARTER)]
        for ticker, company in self.companies.items():
            self._events[company.report_offset].append((ticker, "earnings"))
            if company.dividend_yield:
                self._events[company.dividend_offset].append((ticker, "ex_dividend"))
        self._accounts: dict[str, Accounts] = {}
        self._written: dict[tuple[int, int], News] = {}

    def accounts(self, ticker: str) -> Accounts:
        if ticker not in self._accounts:
            self._accounts[ticker] = Accounts(
                self.companies[ticker], self._seed, self._preset, self._first_day, self._history
            )
        return self._accounts[ticker]

    def news(self, bulletins: list[News], facts: list[Fact]) -> list[News]:
        """One day's headlines about the economy, and then its stories."""
        wire = self._phrasing.words["wire"][0]
        return [
            item._replace(id=_story_id(f"economy{number}", item.day), source=wire)
            for number, item in enumerate(bulletins, 1)
        ] + [self.story(fact) for fact in facts]

    def story(self, fact: Fact) -> News:
        if (fact.name, fact.day) not in self._written:
            self._written[fact.name, fact.day] = self._write(fact)
        return self._written[fact.name, fact.day]

    def profile(self, ticker: str, day: int) -> JsonObject:
        return profiles.profile(self.accounts, self._phrasing.briefing, ticker, day)

    def earnings(self, ticker: str, day: int) -> tuple[float, float]:
        """The last four quarters' earnings a share before one-off items, and the last surprise."""
        accounts = self.accounts(ticker)
        year = accounts.last_year(day)
        eps = year.profit * (1 + accounts.company.other_income) / year.shares
        return eps, accounts.report(accounts.last_filed(day)).move

    def statements(self, ticker: str, day: int) -> list[JsonObject]:
        return copy.deepcopy(self.accounts(ticker).statements(day))

    def calendar(self, day: int, last_day: int) -> list[JsonObject]:
        return [
            {"day": due, "date": iso_date(due), "ticker": ticker, "kind": kind}
            for due in range(day + 1, min(last_day, day + DAYS_PER_QUARTER) + 1)
            for ticker, kind in self._events[due % DAYS_PER_QUARTER]
        ]

    def briefing(self, facts: Iterable[Fact], day: int) -> dict[str, str]:
        """It goes by what each story is plainly about, so it gives nothing away."""
        topics: dict[str, list[int]] = {}
        sources, lines = {}, self._phrasing.briefing
        for fact in facts:
            if fact.kind not in (StoryKind.SOCIAL, StoryKind.OUTCOME):
                topics.setdefault(self._tickers[fact.name], []).append(fact.kind)
            if fact.kind == StoryKind.RUMOUR:
                source = self.story(fact).source
                right = track_records(np.uint64(self._seed))[fact.source]
                sources[source] = lines["source"].format(
                    source=source, right=right, reports=RECORD_LENGTH
                )
        return {
            ticker: profiles.briefing(self.accounts(ticker), lines, kinds, day)
            for ticker, kinds in topics.items()
        } | sources

    def _draft(self, ticker: str, fact: Fact) -> Draft:
        accounts = self.accounts(ticker)
        follows = fact.origin != fact.day
        earlier = self._draft(ticker, accounts.fact(fact.origin)) if follows else None
        return Draft(fact, earlier, self._seed, accounts, self._directory, self._phrasing)

    def _write(self, fact: Fact) -> News:
        ticker = self._tickers[fact.name]
        draft = self._draft(ticker, fact)
        slots, draws = draft.write.composer(fact.tone, slots_of(draft)), draft.draws
        outline = self._phrasing.outlines[draft.outline]
        slots["when"] = slots["by_day" if fact.tick else "at_open"]
        slots["source"] = slots.phrase(outline.sources)
        lead = draws.choice(outline.leads)
        closing = [] if "{move}" in lead else [outline.moves]
        if outline.asides and draws.uniform() < _ASIDE_CHANCE:
            closing.append(outline.asides)
        parts = [
            [lead],
            *draws.shuffled(outline.details),
            *draws.shuffled(closing),
            outline.background,
        ]
        body = " ".join(map(slots.sentence, filter(None, parts)))
        partner = draft.partner and draft.partner.ticker
        return News(
            fact.day,
            fact.tick,
            ticker,
            slots.sentence(outline.headlines),
            id=_story_id(ticker, fact.day),
            body=body,
            source=slots["source"],
            tickers=(ticker, partner) if partner else (ticker,),
        )


def _story_id(subject: str, day: int) -> str:
    return f"{subject}-{iso_date(day).replace('-', '')}"
