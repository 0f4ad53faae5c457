"""Headlines for the news and earnings that prices have already taken in."""

from typing import NamedTuple

import numpy as np

from tradefloor.engine.state import OVERNIGHT, Records

# A bad and a good headline for each topic.
_HEADLINES = (
    ("cuts its outlook", "raises its outlook"),
    ("loses a major customer", "wins a major contract"),
    ("delays a key product", "launches a well-received product"),
    ("faces a regulatory inquiry", "wins regulatory approval"),
    ("is downgraded by analysts", "is upgraded by analysts"),
    ("warns of rising costs", "announces a share buyback"),
)


class News(NamedTuple):
    """One announcement. `tick` counts the minutes traded when it came out: 0 is before the open."""

    day: int
    tick: int
    ticker: str
    headline: str


def announcements(rows: Records, tickers: tuple[str, ...], day: int, ticks: int) -> list[News]:
    """What was public `ticks` into a day, from that day's bars or from the live names."""
    news = []
    for index in np.flatnonzero(rows["reported"] | (rows["news"] != 0)).tolist():
        row, ticker = rows[index], tickers[index]
        if row["reported"]:
            verb = "beats" if row["surprise"] >= 0 else "misses"
            headline = f"{ticker} {verb} earnings estimates by {abs(row['surprise']):.1%}"
            news.append(News(day, 0, ticker, headline))
        if row["news"] and row["news_tick"] < ticks:
            story = _HEADLINES[row["news_topic"]][int(row["news"] > 0)]
            news.append(News(day, int(row["news_tick"]) - OVERNIGHT, ticker, f"{ticker} {story}"))
    return sorted(news)
