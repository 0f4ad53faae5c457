"""The layout of a market's state: plain records of 8-byte fields, with no padding or pointers.

So a fork is a copy, a hash is one pass over bytes and a checkpoint is the bytes themselves. These
records are tf-1's, and never change: a later preset makes its own with `extended`.

Levels, values and factors are natural logarithms of dollars; rates are fractions a year;
volatilities are per day; book prices are integers in units of $0.0001.
"""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tradefloor.core.money import UNITS_PER_DOLLAR as UNITS_PER_DOLLAR

Record: TypeAlias = Any  # one element of a structured array, read by attribute inside kernels
Records: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

TICKS_PER_DAY = 390
DAYS_PER_YEAR = 252
DAYS_PER_QUARTER = 63
DAYS_PER_MONTH = 21
NEWS_TOPICS = 6  # of tf-1's headlines
OVERNIGHT = -1  # the tick of whatever happens before the open

SECTORS = (
    "technology",
    "financial_services",
    "healthcare",
    "energy",
    "consumer_discretionary",
    "consumer_staples",
    "industrials",
    "materials",
    "real_estate",
    "utilities",
    "telecommunications",
    "transportation",
)
SECTOR_COUNT = len(SECTORS)
PHASES = ("expansion", "peak", "contraction", "trough", "recovery")
CONTRACTION = PHASES.index("contraction")


class Kind(IntEnum):
    """What an instrument is. Each bond follows one yield."""

    EQUITY = 0
    TREASURY_2Y = 1
    TREASURY_10Y = 2
    CORPORATE = 3
    INDEX = 4


def _floats(names: str) -> list[tuple[str, Any]]:
    return [(name, "<f8") for name in names.split()]


def _integers(names: str) -> list[tuple[str, Any]]:
    return [(name, "<i8") for name in names.split()]


def extended(layout: np.dtype[Any], floats: str = "", **fields: Any) -> np.dtype[Any]:
    """A record with more floats and other fields. One that it has already takes the new type."""
    present = {name: layout[name] for name in layout.names or ()}
    return np.dtype(list((present | dict(_floats(floats)) | fields).items()))


# A price move is the sum of the first two groups. `underreaction` is news that fair value has
# taken in and the price has not: it moves the mispricing, and fair value by its negative.
VALUE_FACTORS = ("market", "sector", "company", "earnings", "news", "rates", "economy")
CROWD_FACTORS = ("sentiment", "noise", "reversion", "order_flow", "circuit_breaker")
PRICE_FACTORS = (*VALUE_FACTORS, *CROWD_FACTORS)
MISPRICING_FACTORS = (*CROWD_FACTORS, "underreaction")
FACTORS = np.dtype([(name, "<f8") for name in (*PRICE_FACTORS, "underreaction")])

MACRO = np.dtype(
    _floats("policy_rate treasury_2y treasury_10y corporate_yield corporate_spread")
    + _floats("inflation growth unemployment oil tariff_rate vix fear_greed qe_pe_boost")
    + _integers("cycle crisis")  # `crisis` is the sector in which one broke out today, or -1
)


def macro_figures(values: tuple[Any, ...]) -> dict[str, Any]:
    """The values of a MACRO record by name, with the cycle's phase as a word."""
    figures = dict(zip(MACRO.names or (), values, strict=True))
    del figures["crisis"]  # it is told as news
    figures["cycle"] = PHASES[figures["cycle"]]
    return figures


WORLD = np.dtype(
    [
        ("seed", "<u8"),
        *_integers("day tick is_open"),
        # The economy as it would be with no shock laid over it.
        *_integers("phase unpublished_phase crisis_sector"),
        *_floats("growth inflation unemployment policy_rate oil"),
        *_floats("rate_expectation term_premium credit_noise crisis contagion"),
        # The market's log volatility on three time scales, and what the VIX adds to it.
        *_floats("fast_volatility slow_volatility stress vix_noise mood"),
        ("actual", MACRO),
        ("published", MACRO),
        # What shocks add to the log of the VIX and to the premium for risk, and the VIX and the
        # fear and greed index as they were when last free of shocks.
        *_floats("liquidity fear fear_premium calm_vix calm_greed"),
        # Today's volatility and reward for it, then its common moves in standard deviations.
        *_floats("volatility premium activity overnight_move market_walk market_sum jump"),
        *_integers("jump_tick"),
        ("sector_sums", "<f8", SECTOR_COUNT),
    ]
)

# What became public about a company today: shared by the live state and the daily bar.
_ANNOUNCEMENTS = [*_floats("news surprise"), *_integers("news_tick news_topic reported")]

NAME = np.dtype(
    [
        *_integers("index key kind sector earnings_offset"),
        *_floats("beta volatility average_volume duration convexity"),
        *_floats("cyclicality oil_sensitivity tariff_sensitivity earnings_yield"),
        # `value` is fair value at the last close, of which the next two are the macro part.
        *_floats("value rates_term economy_term accounting eps last_surprise bond_yield"),
        *_floats("own_volatility own_activity"),
        # `level` is the price without agents' push or the circuit breaker; `printed` has both.
        *_floats("level printed previous_close previous_push previous_held opening_level"),
        *_floats("open high low"),
        *_integers("volume"),
        ("overnight", FACTORS),
        *_floats("market_loading sector_loading company_loading company_sum reversion"),
        *_ANNOUNCEMENTS,
        # The crowd's side of the book. `flow` and `*_taken` are shares over `depth`.
        *_floats("volume_rate daily_volatility half_spread depth"),
        *_floats("flow asks_taken bids_taken push"),
        *_integers("order_count arrivals"),
    ]
)

# `arrival` is an order's place in time; `queue_ahead` the crowd's shares before it at its price.
ORDER = np.dtype(
    _integers("id account side remaining limit stop status is_exit arrival queue_ahead")
)

SHOCK = np.dtype(
    _integers("target operation shape start duration sector name") + _floats("value half_life")
)

BAR = np.dtype(
    [*_floats("open high low close volume mispricing"), ("factors", FACTORS), *_ANNOUNCEMENTS]
)
# Volume and factors run from the last close, so the final print of a day holds those of its bar.
PRINT = np.dtype([*_floats("price volume mispricing"), ("factors", FACTORS)])
