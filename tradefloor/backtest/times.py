"""Reading a column of dates or times. One spelling must fit the whole column, and only one."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from tradefloor.backtest.bars import Times
from tradefloor.core.errors import InputError, shown, unknown
from tradefloor.engine.state import Integers

DateOrder = Literal["dmy", "mdy", "ymd"]
DAY = 86_400  # seconds
NO_OFFSET = DAY  # no time zone is this far from UTC

_EPOCH, _EXCEL_EPOCH = date(1970, 1, 1), date(1899, 12, 30)
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt|([-+])([01]\d):?([0-5]\d)?)?",
    re.IGNORECASE,
)
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.0*)?")  # in seconds to nanoseconds
_NUMBERED = {
    "ymd": ("%y %m %d",),
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
}
_PLAIN = (
    *("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y"),
    *("%B %d %Y", "%a %b %d %Y", "%a %d %b %Y", "%A %B %d %Y", "%A %d %B %Y"),
)


class Stamps(NamedTuple):
    """Times as they were written, and the seconds that each is ahead of UTC, or NO_OFFSET."""

    local: Times
    offsets: Integers


def read_times(
    texts: Sequence[str], place: Callable[[int], str], order: DateOrder | None
) -> Stamps:
    """`place` names a row. `order` settles dates such as 01/02/2024."""
    if order is not None and order not in _NUMBERED:
        raise InputError(unknown("date order", order, _NUMBERED))
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    date_texts, clock_texts = zip(*map(_split, rows), strict=True)

    def refusal(parts: Sequence[str], part: str, problem: str) -> InputError:
        text = list(rows)[parts.index(part)]
        return InputError(f"{place(texts.index(text))}: {shown(text)} {problem}")

    days = _days(list(dict.fromkeys(date_texts)), order, partial(refusal, date_texts))
    clocks = {text: _clock(text) for text in dict.fromkeys(clock_texts)}
    for text in (text for text, clock in clocks.items() if clock is None):
        raise refusal(clock_texts, text, "has no such time of day; write it like 09:30:00")
    seconds, offsets = np.array([clocks[text] for text in clock_texts]).T
    local = (DAY * np.array([days[text] for text in date_texts]) + seconds).astype("datetime64[s]")
    spread = np.array([rows[text] for text in texts])
    return Stamps(local[spread], offsets[spread])


def _split(text: str) -> tuple[str, str]:
    """The date and the time of day."""
    if (colon := text.find(":")) > 0:
        start = max(colon - 2, 0)
        return text[:start].rstrip("T, "), text[start:].lstrip("T ")
    if unix := _UNIX_TIME.fullmatch(text):
        day, _, clock = str(np.datetime64(int(unix[1]), "s")).partition("T")
        return day, f"{clock}Z"
    return text, "0:00"


@cache
def _spellings(order: DateOrder | None, is_dotted: bool) -> list[Callable[[str], date]]:
    orders = [order or "dmy"] if order or is_dotted else list(_NUMBERED)  # dots put the day first
    patterns = [*_PLAIN, *(pattern for name in orders for pattern in _NUMBERED[name])]
    return [*(partial(_written_date, pattern) for pattern in patterns), _excel_date]


def _days(
    texts: list[str], order: DateOrder | None, refusal: Callable[[str, str], InputError]
) -> dict[str, int]:
    """Each date as days since 1970."""
    readings = []
    for spelling in _spellings(order, "." in texts[0]):
        reading: list[date] = []
        with suppress(ValueError):
            reading.extend(map(spelling, texts))
        readings.append(reading)
    best = max(readings, key=len)
    if len(best) < len(texts):
        problem = "is not a date, or not spelt like those above it; write it like 2024-01-31"
        raise refusal(texts[len(best)], problem)
    for rival in (reading for reading in readings if len(reading) == len(texts)):
        for text, one, other in zip(texts, best, rival, strict=True):
            if one != other:
                remedy = "say which with --date-order (date_order= in Python): dmy, mdy or ymd"
                raise refusal(text, f"is ambiguous: it could be {one} or {other}; {remedy}")
    return {text: (day - _EPOCH).days for text, day in zip(texts, best, strict=True)}


def _written_date(pattern: str, text: str) -> date:
    words = re.sub(r"[-/., ]+", " ", text).strip()
    if pattern == "%Y%m%d" and len(words) != 8:
        raise ValueError(text)
    day = datetime.strptime(words, pattern).date()
    return day.replace(year=day.year - 100) if "%y" in pattern and day.year >= 2050 else day


def _excel_date(text: str) -> date:
    """A date that lost its format in a spreadsheet, and shows as a count of days."""
    if not re.fullmatch(r"[1-5]\d{4}", text):
        raise ValueError(text)
    return _EXCEL_EPOCH + timedelta(int(text))


def _clock(text: str) -> tuple[int, int] | None:
    """Seconds since midnight, and the offset."""
    if not (match := _CLOCK.fullmatch(text)):
        return None
    hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
    half, zone, sign, zone_hours, zone_minutes = match.group(4, 5, 6, 7, 8)
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    if half:
        hour = hour % 12 + 12 * (half in "pP")
    ahead = 3600 * int(zone_hours or 0) + 60 * int(zone_minutes or 0)
    offset = NO_OFFSET if not zone else -ahead if sign == "-" else ahead
    return 3600 * hour + 60 * minute + second, offset
