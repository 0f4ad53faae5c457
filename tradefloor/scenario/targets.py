"""What a scenario can change, in which unit, and which values are believable."""

import math
from typing import NamedTuple

from tradefloor.core.errors import InputError, unknown
from tradefloor.engine.shocks import Target
from tradefloor.engine.state import PHASES, SECTORS

_FOR_GOOD = math.inf


class TargetSpec(NamedTuple):
    """An impulse halves in `half_life` days; at 0 it acts once, on the state itself."""

    target: Target
    unit: str
    low: float
    high: float
    half_life: float
    meaning: str
    choices: tuple[str, ...] = ()


def _fraction(target: Target, high: float, half_life: float, meaning: str) -> TargetSpec:
    return TargetSpec(target, "fraction", -high, high, half_life, meaning)


_EARNINGS = TargetSpec(
    Target.EARNINGS, "multiplier", 0.01, 10, _FOR_GOOD, "Earnings of all companies"
)

TARGETS = {
    "macro.policy_rate": _fraction(Target.POLICY_RATE, 0.2, 126, "The central bank's rate"),
    "macro.treasury_2y": _fraction(Target.TREASURY_2Y, 0.2, 126, "The 2-year yield"),
    "macro.treasury_10y": _fraction(Target.TREASURY_10Y, 0.2, 126, "The 10-year yield"),
    "macro.corporate_yield": _fraction(Target.CORPORATE_YIELD, 0.2, 126, "The discount rate"),
    "macro.corporate_spread": _fraction(Target.CORPORATE_SPREAD, 0.2, 63, "The credit spread"),
    "macro.inflation": _fraction(Target.INFLATION, 0.24, 189, "Inflation, a year"),
    "macro.growth": _fraction(Target.GROWTH, 0.2, 63, "Real growth, a year"),
    "macro.unemployment": _fraction(Target.UNEMPLOYMENT, 0.3, 126, "The jobless rate"),
    "policy.tariff_rate": _fraction(Target.TARIFF_RATE, 0.9, _FOR_GOOD, "The average tariff"),
    "macro.vix": TargetSpec(Target.VIX, "points", 5, 200, 10, "The VIX, and volatility with it"),
    "macro.fear_greed": TargetSpec(Target.FEAR_GREED, "points", 0, 100, 14, "Sentiment"),
    "macro.qe_pe_boost": TargetSpec(Target.QE_PE_BOOST, "points", -15, 15, 252, "Added to P/Es"),
    "commodity.oil": TargetSpec(Target.OIL, "dollars", 5, 1000, 252, "A barrel of oil"),
    "macro.cycle": TargetSpec(Target.CYCLE, "phase", 0, 0, 0, "The cycle's true phase", PHASES),
    "market.earnings": _EARNINGS,
    "market.liquidity": TargetSpec(Target.LIQUIDITY, "multiplier", 0.01, 10, 10, "Depth of books"),
    "sector.earnings": _EARNINGS._replace(meaning="Earnings of the given `sector`"),
    "company.earnings": _EARNINGS._replace(meaning="Earnings of the given `ticker`"),
    "crisis.sector": TargetSpec(
        Target.CRISIS_SECTOR, "sector", 0, 0, 0, "Starts a crisis in a sector", SECTORS
    ),
}


def target_spec(name: str) -> TargetSpec:
    if name not in TARGETS:
        raise InputError(unknown("target", name, TARGETS))
    return TARGETS[name]


def check_value(name: str, operation: str, value: float | str) -> None:
    """Refuse a value that its target cannot take, such as 2 where 0.02 was meant."""
    spec = target_spec(name)
    if spec.choices:
        if operation != "set":
            raise InputError(f"{name} cannot take operation {operation!r}; use set")
        if value not in spec.choices:
            raise InputError(unknown(spec.unit, value, spec.choices))
        return
    if isinstance(value, str):
        raise InputError(f"the value of {name} is {value!r}; give a plain number ({spec.unit})")
    low, high = {
        "set": (spec.low, spec.high),
        "add": (-0.99 if spec.unit == "multiplier" else -spec.high, spec.high),
        "multiply": (0.01, 10),
    }[operation]
    if not low <= value <= high:
        is_percent = (
            spec.unit == "fraction" and operation != "multiply" and abs(value) <= 100 * high
        )
        hint = f"; it is a fraction, so {value:g} points is {value / 100:g}" if is_percent else ""
        raise InputError(f"cannot {operation} {name} by {value:g}: give {low:g} to {high:g}{hint}")
