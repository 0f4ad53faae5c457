"""What has been printed so far. Bars go in one at a time, so it cannot hold the future."""

import copy
import math
from typing import Self

import numpy as np

from tradefloor.backtest.bars import CLOSE, HIGH, LOW, OPEN, VOLUME, Moment
from tradefloor.engine.compiler import kernel
from tradefloor.engine.state import UNITS_PER_DOLLAR, Floats, Integers

ATR_BARS = 14
VOLUME_DAYS = 20
UNLIMITED = 1e12  # shares, in place of a volume that is not known

# The rows of the state: today's bar so far, then these.
_BARS_TODAY, _BARS_EVER, _ATR, _LAST_VOLUME = range(5, 9)


class Tape:
    """A ticker's price is NaN before its first bar, and its last close where it has none."""

    def __init__(self, names: int) -> None:
        self.time: np.datetime64 = np.datetime64("NaT", "s")
        self.dates: list[np.datetime64] = []  # of the closed days
        self.marks: Integers = np.zeros(names, np.int64)
        self.state = np.zeros((9, names))
        self.state[:VOLUME] = np.nan
        self._days = np.empty((64, 5, names))
        self._average_volumes: Floats | None = None

    @property
    def closes(self) -> Floats:
        return self.state[CLOSE, :]

    @property
    def ranges(self) -> Floats:
        """Wilder's average true range, in dollars."""
        return self.state[_ATR, :]

    @property
    def last_volumes(self) -> Floats:
        return self.state[_LAST_VOLUME, :]

    def add(self, moment: Moment) -> None:
        self.time = moment.time
        _absorb(moment.bars, self.state, self.marks)
        if moment.closes_day:
            if len(self.dates) == len(self._days):
                self._days = np.concatenate([self._days, np.empty_like(self._days)])
            _close_day(self.state, self._days[len(self.dates)])
            self.dates.append(moment.time)
        if moment.closes_day or not self.dates:
            self._average_volumes = None

    def days(self, field: int, last: int | None) -> Floats:
        """One field of the last closed days, [days, names]."""
        end = len(self.dates)
        return self._days[0 if last is None else max(end - last, 0) : end, field].copy()

    def average_volumes(self) -> Floats:
        """A day's shares, over the days since listing; before the first close, today's so far."""
        if self._average_volumes is None:
            end = len(self.dates)
            days = self._days[max(end - VOLUME_DAYS, 0) : end] if end else self.state[None, :5]
            self._average_volumes = _mean_volumes(days)
        return self._average_volumes.copy()

    def fork(self) -> Self:
        return copy.deepcopy(self)


@kernel
def _absorb(bars: Floats, state: Floats, marks: Integers) -> None:
    for name in range(len(marks)):
        bar, own = bars[name], state[:, name]
        if math.isnan(bar[CLOSE]):
            continue
        previous = own[CLOSE] if own[_BARS_EVER] else bar[CLOSE]
        true_range = max(bar[HIGH], previous) - min(bar[LOW], previous)
        own[_BARS_EVER] += 1
        own[_ATR] += (true_range - own[_ATR]) / min(own[_BARS_EVER], ATR_BARS)
        if not own[_BARS_TODAY]:
            own[OPEN], own[HIGH], own[LOW] = bar[OPEN], bar[HIGH], bar[LOW]
        own[_BARS_TODAY] += 1
        own[HIGH], own[LOW] = max(own[HIGH], bar[HIGH]), min(own[LOW], bar[LOW])
        own[CLOSE], own[_LAST_VOLUME] = bar[CLOSE], bar[VOLUME]
        own[VOLUME] += bar[VOLUME]
        marks[name] = int(bar[CLOSE] * UNITS_PER_DOLLAR + 0.5)


@kernel
def _close_day(state: Floats, day: Floats) -> None:
    """Write down today's bar, and start tomorrow's flat, as it stays if nothing trades."""
    for name in range(state.shape[1]):
        own = state[:, name]
        for field in range(5):
            day[field, name] = own[field]
        own[OPEN] = own[HIGH] = own[LOW] = own[CLOSE]
        own[VOLUME] = own[_BARS_TODAY] = 0


@kernel
def _mean_volumes(days: Floats) -> Floats:
    means: Floats = days[0, VOLUME].copy()
    for name in range(len(means)):
        total, count = 0.0, 0
        for day in days:
            total += day[VOLUME, name]
            count += not math.isnan(day[CLOSE, name])
        means[name] = UNLIMITED if math.isnan(total) else total // max(count, 1)
    return means
