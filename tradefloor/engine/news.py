"""News as agents see it, the economy's headlines, and tf-1's about companies."""

from typing import Any, NamedTuple

from tradefloor.engine.state import (
    DAYS_PER_MONTH,
    MACRO,
    OVERNIGHT,
    PHASES,
    SECTORS,
    Records,
)

# What an agent is told of tf-2. It is part of every recorded prompt, so it never changes.
READING_RULE = (
    "The companies, people and dates are invented. The crowd trades a story's headline and tone at "
    "once, and the story says how far that moved the price. What its details are really worth, "
    "beside the company's own figures, is priced in over the next week or two, so the first move "
    "may be too large, too small or the wrong way. Value follows underlying profit per share: a "
    "lasting 1% change in yearly sales or profit is worth 1% of the price, and a one-off sum is "
    "worth its share of market value. A story matters only to the company whose move it reports."
)

# A bad and a good headline for each topic.
_HEADLINES = (
    ("cuts its outlook", "raises its outlook"),
    ("loses a major customer", "wins a major contract"),
    ("delays a key product", "launches a well-received product"),
    ("faces a regulatory inquiry", "wins regulatory approval"),
    ("is downgraded by analysts", "is upgraded by analysts"),
    ("warns of rising costs", "announces a share buyback"),
)
_FIELDS = MACRO.names or ()
_OIL_JUMP = 0.08  # overnight, as a share of the price
_SMALLEST_DECISION = 0.002  # under a quarter point, and over a day of a fading shock


class News(NamedTuple):
    """One announcement, with no `ticker` if it is about the economy.

    `tick` counts the minutes traded when it came out: 0 is before the open. `ticker` is the
    company whose price it moved, and `tickers` are all that it names. tf-1 has headlines only.
    """

    day: int
    tick: int
    ticker: str | None
    headline: str
    id: str = ""
    body: str = ""
    source: str = ""
    tickers: tuple[str, ...] = ()


class Story(NamedTuple):
    """A story with its truth: by ticker, the log returns at once and still to come."""

    id: str
    day: int
    tick: int
    kind: str
    ticker: str
    headline: str
    body: str
    source: str
    reaction: dict[str, float]
    unpriced: dict[str, float]


def announcements(rows: Records, tickers: tuple[str, ...], day: int) -> list[News]:
    """A whole day's, from that day's bars or from the live names."""
    news = []
    for index in rows["reported"].nonzero()[0].tolist():
        ticker, surprise = tickers[index], rows["surprise"].item(index)
        verb = "beats" if surprise >= 0 else "misses"
        headline = f"{ticker} {verb} earnings estimates by {abs(surprise):.1%}"
        news.append(News(day, 0, ticker, headline))
    for index in rows["news"].nonzero()[0].tolist():
        ticker, tick = tickers[index], rows["news_tick"].item(index) - OVERNIGHT
        story = _HEADLINES[rows["news_topic"].item(index)][rows["news"].item(index) > 0]
        news.append(News(day, tick, ticker, f"{ticker} {story}"))
    return sorted(news)


def bulletins(yesterday: tuple[Any, ...], today: tuple[Any, ...], day: int) -> list[News]:
    """The headlines in the change of the published figures, given as a MACRO record's values."""
    before, now = dict(zip(_FIELDS, yesterday, strict=True)), dict(zip(_FIELDS, today, strict=True))
    headlines = []
    if now["crisis"] >= 0:
        headlines.append(f"A crisis breaks out in {SECTORS[now['crisis']].replace('_', ' ')}")
    for field, actor, subject in (
        ("policy_rate", "The central bank", "its rate"),
        ("tariff_rate", "The government", "the average tariff"),
    ):
        if abs(change := now[field] - before[field]) >= _SMALLEST_DECISION:
            verb = "raises" if change > 0 else "cuts"
            headlines.append(f"{actor} {verb} {subject} to {now[field]:.2%}")
    if abs(change := now["oil"] / before["oil"] - 1) >= _OIL_JUMP:
        verb = "jumps" if change > 0 else "falls"
        headlines.append(f"Oil {verb} {abs(change):.0%} to ${now['oil']:.0f}")
    if day % DAYS_PER_MONTH == DAYS_PER_MONTH - 1:
        headlines.append(
            f"Monthly figures: growth {now['growth']:.1%}, inflation {now['inflation']:.1%}, "
            f"unemployment {now['unemployment']:.1%}"
        )
    if now["cycle"] != before["cycle"]:
        headlines.append(f"Economists date last quarter's phase as {PHASES[now['cycle']]}")
    return [News(day, 0, None, headline) for headline in headlines]
