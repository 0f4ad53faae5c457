"""Markets of real bars, as a study names them and a run folder stores them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import PurePosixPath
from typing import Self

import numpy as np

from tradefloor.backtest import feed
from tradefloor.backtest.bars import MAX_LOTS, Bars, Moment, checked_tickers
from tradefloor.backtest.documents import Documents
from tradefloor.backtest.venue import BarSource, BarVenue, FillModel
from tradefloor.core.canonical import JsonObject, digest
from tradefloor.core.errors import ReplayMiss
from tradefloor.core.journal import Journal
from tradefloor.runs.folder import RunFolder
from tradefloor.tasks.trading.market import Market, SimulatedMarket
from tradefloor.trading.account import Rules
from tradefloor.trading.floor import Floor

BARS_FILE, FEED_FILE = PurePosixPath("bars.json"), PurePosixPath("feed.jsonl")
DOCUMENTS_FILE = PurePosixPath("documents.json")
_RESTATES = "restates_filings"


@dataclass(frozen=True)
class BarMarket(Market):
    """`sources` gives the real ticker, and the shares in a lot, of each name that has either.

    `restates_filings` is set where a split has filings to restate, and is stored only then.
    `reread` reads the same files under another task version.
    """

    kind = "bars"

    bars: Bars
    terms: FillModel
    sources: JsonObject = field(default_factory=dict)
    documents: Documents | None = None
    restates_filings: bool = False
    reread: Callable[[int], Self] | None = field(default=None, compare=False)

    def floor(self, labels: Iterable[str]) -> Floor:
        bars, terms = self.bars, self.terms
        day = bars.dates[min(terms.history_days, len(bars.dates) - 1)]
        start, end = np.searchsorted(bars.times, [day, day + 1]).tolist()
        identity = {"universe": bars.fingerprint} | asdict(terms) | self._of_documents()
        source = BarSource(
            bars.tickers,
            bars.moments(),
            len(bars.times),
            bars.details.lots if bars.details else None,
            bars.longest_lag,
            max(end - max(start, 1), 1),
            self.documents,
            self.restates_filings,
        )
        return Floor(BarVenue(source, terms, identity), labels, self.rules, terms.days_per_year)

    def under(self, task_version: int) -> Self:
        if self.reread and self.rules.task_version is None and task_version != self.task_version:
            return self.reread(task_version)
        return super().under(task_version)

    def as_recorded(self, stored: JsonObject) -> Self:
        return replace(self, restates_filings=self.restates_filings and _RESTATES in stored)

    def save(self, folder: RunFolder) -> None:
        self.bars.save(folder.file(BARS_FILE))
        if self.documents:
            self.documents.save(folder.file(DOCUMENTS_FILE))

    def _of_documents(self) -> JsonObject:
        fields = {"documents": self.documents.fingerprint} if self.documents else {}
        return fields | ({_RESTATES: True} if self.restates_filings else {})

    def as_dict(self) -> JsonObject:
        return {
            "kind": self.kind,
            "tickers": list(self.bars.tickers),
            "first": str(self.bars.dates[0]),
            "last": str(self.bars.dates[-1]),
            "bars": self.bars.fingerprint,
            "sources": self.sources,
            "terms": asdict(self.terms),
            "rules": self.rules.stored(),
        } | self._of_documents()

    @classmethod
    def from_folder(cls, stored: JsonObject, folder: RunFolder) -> "BarMarket":
        bars = Bars.load(path := folder.file(BARS_FILE))
        if bars.fingerprint != stored["bars"]:
            raise ReplayMiss(f"{path} does not hold the bars that this run was made with")
        rules = Rules.from_stored(stored["rules"])
        documents = None
        if "documents" in stored:
            documents = Documents.load(path := folder.file(DOCUMENTS_FILE))
            if documents.fingerprint != stored["documents"]:
                raise ReplayMiss(f"{path} does not hold the documents that this run was made with")
        terms = FillModel(**stored["terms"])
        return cls(bars, terms, stored["sources"], documents, _RESTATES in stored, rules=rules)


@dataclass(frozen=True)
class PaperMarket(Market):
    """A list of moments is a feed as it was recorded; an iterator is a live one."""

    kind = "paper"

    tickers: tuple[str, ...]
    terms: FillModel
    moments: list[Moment] | Iterator[Moment]
    fractional: tuple[str, ...] = ()

    @property
    def lots(self) -> list[int] | None:
        lots = [MAX_LOTS if ticker in self.fractional else 1 for ticker in self.tickers]
        return lots if self.rules.task.exact_bars else None

    def floor(self, labels: Iterable[str]) -> Floor:
        count = len(self.moments) if isinstance(self.moments, list) else None
        identity = {"universe": digest(self.tickers)} | asdict(self.terms)
        source = BarSource(self.tickers, iter(self.moments), count, self.lots, len(self.tickers))
        venue = BarVenue(source, self.terms, identity)
        return Floor(venue, labels, self.rules, self.terms.days_per_year)

    def as_dict(self) -> JsonObject:
        settings: JsonObject = {"terms": asdict(self.terms), "rules": self.rules.stored()}
        settings |= {"fractional": list(self.fractional)} if self.fractional else {}
        return {"kind": self.kind, "tickers": list(self.tickers)} | settings

    @classmethod
    def from_folder(cls, stored: JsonObject, folder: RunFolder) -> "PaperMarket":
        tickers, rules = checked_tickers(stored["tickers"]), Rules.from_stored(stored["rules"])
        fractional = tuple(stored.get("fractional", ()))
        market = cls(tickers, FillModel(**stored["terms"]), [], fractional, rules=rules)
        moments = feed.recorded_moments(feed_journal(folder), feed.Sequencer(tickers, market.lots))
        return replace(market, moments=moments)


def feed_journal(folder: RunFolder) -> Journal:
    return Journal(folder.file(FEED_FILE), feed.FORMAT, feed.VERSION)


def market_folder(path: str | PathLike[str]) -> RunFolder:
    """A run folder that opens whichever kind of market it holds."""
    from tradefloor.broker.market import BrokerMarket  # which is built on this package

    return RunFolder(path, [SimulatedMarket, BarMarket, PaperMarket, BrokerMarket])
