"""From files and keywords to a market of bars."""

import logging
from collections.abc import Iterable
from dataclasses import fields, replace
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tradefloor.backtest.bars import Bars
from tradefloor.backtest.document_files import FIELDS, read_documents
from tradefloor.backtest.exports import NAMES
from tradefloor.backtest.files import read_timeline
from tradefloor.backtest.market import BarMarket
from tradefloor.backtest.reading import Reading
from tradefloor.backtest.spans import closes_a_year
from tradefloor.backtest.venue import FillModel
from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, shown
from tradefloor.trading.account import Rules

MASKED_PRICE = 100.0
_LOWEST_LOT_PRICE = 10.0
_READING = [
    field.name
    for field in fields(Reading)
    if field.init and field.name not in ("start", "end", "is_exact")
]

log = logging.getLogger(__name__)
File = str | PathLike[str]
Files = File | Iterable[File]


def bar_market(
    files: Files, *, news: Files | None = None, fundamentals: Files | None = None, **settings: Any
) -> BarMarket:
    """The market that the keywords of `run_backtest` describe."""
    paths = _paths("files", files), _paths("news", news), _paths("fundamentals", fundamentals)
    market = _read(paths, settings, settings.get("task_version"))
    return replace(market, reread=partial(_read, paths, settings))


def _read(paths: tuple[list[Path], ...], settings: JsonObject, version: int | None) -> BarMarket:
    settings = settings | {"task_version": version}
    start, end = (_date(name, settings.pop(name, None)) for name in ("start", "end"))
    options = {name: value for name in _READING if (value := settings.pop(name, None)) is not None}
    days_per_year = settings.pop("days_per_year", None)
    terms, rules = terms_and_rules(settings)
    is_exact = rules.task.exact_bars
    if any(paths[1:]) and terms.mask:
        raise InputError(
            "news and fundamentals name companies and dates, which masking cannot hide; "
            "leave out either them or the mask"
        )
    if any(paths[1:]) and not is_exact:
        raise InputError("task version 1 has no news or fundamentals on bars; record a new run")
    reading = Reading(start=start, end=end, is_exact=is_exact, **options)
    timeline = read_timeline(paths[0], reading)
    bars = timeline.bars
    if end is not None and not is_exact:
        count = np.searchsorted(bars.times, end + 1)
        bars = replace(bars, times=bars.times[:count], values=bars.values[:count])
    before = 0 if start is None else int(bars.dates.searchsorted(start))
    history_days = max(terms.history_days, before)
    if len(bars.times) < 2 or history_days >= len(bars.dates):
        raise InputError(
            "no bars are left to trade after the first, which is only seen; "
            "give more bars, or check start, end and history_days"
        )
    if days_per_year is None:
        days_per_year = closes_a_year(bars.dates, is_exact=is_exact)
    terms = replace(terms, history_days=history_days, days_per_year=days_per_year)
    documents = read_documents(paths[1], paths[2], timeline, reading)
    reading.check_own(dict.fromkeys([*NAMES, *FIELDS]))
    bars, sources = _masked(bars) if terms.mask else _in_bookable_lots(bars)
    has_splits = bars.details and any(action.kind == "split" for action in bars.details.actions)
    restates_filings = bool(has_splits and documents and documents.filings)
    return BarMarket(bars, terms, sources, documents, restates_filings, rules=rules)


def terms_and_rules(settings: JsonObject) -> tuple[FillModel, Rules]:
    settings = {"cash_interest": bool(settings.get("interest_rate"))} | settings
    known = FillModel.__dataclass_fields__
    terms = {name: settings.pop(name) for name in known if name in settings}
    return FillModel(**terms), Rules.from_keywords(settings, also=[*known, *_READING])


def _paths(name: str, files: Files | None) -> list[Path]:
    if files is None:
        return []
    listed = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if hasattr(files, "columns") or not all(isinstance(item, str | PathLike) for item in listed):
        raise InputError(f"{name} is a {type(files).__name__}; give paths of CSV or Parquet files")
    return [Path(item) for item in listed]


def _date(name: str, value: str | date | None) -> np.datetime64 | None:
    if value is None:
        return None
    try:
        return np.datetime64(date.fromisoformat(str(value)[:10]))
    except ValueError:
        raise InputError(f"{name} is {shown(value)}; write a date like 2024-01-31") from None


def _masked(bars: Bars) -> tuple[Bars, JsonObject]:
    """Hide tickers, and scale each name to the same first price, which could identify it."""
    bars, real = bars.aliased()
    lots = np.nan_to_num(MASKED_PRICE / bars.first_closes(), nan=1.0)  # it may list after `end`
    sources = {
        alias: {"ticker": ticker, "lot": lot}
        for (alias, ticker), lot in zip(real.items(), lots.tolist(), strict=True)
    }
    return bars.in_lots(lots), sources


def _in_bookable_lots(bars: Bars) -> tuple[Bars, JsonObject]:
    """Trade very cheap names in lots, so that their prices keep enough digits."""
    sources, lowest = {}, 0.001 if bars.details else 0.1
    for ticker, price in zip(bars.tickers, bars.first_closes().tolist(), strict=True):
        if price < lowest:
            lot = 10
            while price * lot < _LOWEST_LOT_PRICE and lot < 10**15:
                lot *= 10
            sources[ticker] = {"ticker": ticker, "lot": lot}
            log.warning("%s starts at %g, so it is traded in lots of %d", ticker, price, lot)
    lots = [sources[ticker]["lot"] if ticker in sources else 1 for ticker in bars.tickers]
    return bars.in_lots(np.array(lots, np.float64)), sources
