"""Shocks: scheduled changes laid over the economy, which runs on unchanged beneath them."""

from enum import IntEnum

from tradefloor.engine.compiler import mechanism
from tradefloor.engine.numerics import exp
from tradefloor.engine.state import Record, Records

EVERY = -1  # in a shock's `sector` or `name`: not limited to one


class Target(IntEnum):
    POLICY_RATE = 0
    TREASURY_2Y = 1
    TREASURY_10Y = 2
    CORPORATE_YIELD = 3
    CORPORATE_SPREAD = 4
    INFLATION = 5
    GROWTH = 6
    UNEMPLOYMENT = 7
    OIL = 8
    TARIFF_RATE = 9
    VIX = 10
    FEAR_GREED = 11
    QE_PE_BOOST = 12
    CYCLE = 13
    EARNINGS = 14
    LIQUIDITY = 15
    CRISIS_SECTOR = 16


class Operation(IntEnum):
    SET = 0
    ADD = 1
    MULTIPLY = 2


class Shape(IntEnum):
    IMPULSE = 0
    PERMANENT = 1
    HOLD = 2
    RAMP = 3


@mechanism
def weight(shock: Record, day: int) -> float:
    """How much of a shock is in force on a day, from 0 to 1."""
    age = day - shock.start
    if age < 0:
        return 0.0
    if shock.shape == Shape.HOLD:
        return 1.0 if age < shock.duration else 0.0
    if shock.shape == Shape.RAMP:
        return float(min((age + 1) / shock.duration, 1.0))
    if shock.shape == Shape.IMPULSE:
        if shock.half_life == 0.0:
            return 1.0 if age == 0 else 0.0
        return exp(max(-0.6931471805599453 * age / shock.half_life, -700.0))
    return 1.0


@mechanism
def applied(shock: Record, day: int, value: float) -> float:
    """`value` under one shock."""
    share = weight(shock, day)
    full: float = shock.value
    if shock.operation == Operation.ADD:
        full = value + shock.value
    elif shock.operation == Operation.MULTIPLY:
        full = value * shock.value
    return full if share == 1.0 else value + share * (full - value)


@mechanism
def shocked(shocks: Records, day: int, target: Target, value: float) -> float:
    """`value` under every shock to its target, composed in order."""
    for shock in shocks:
        if shock.target == target:
            value = applied(shock, day, value)
    return value


@mechanism
def grip(shocks: Records, day: int, target: Target) -> float:
    """The weight of the strongest shock to a target."""
    strongest = 0.0
    for shock in shocks:
        if shock.target == target:
            strongest = max(strongest, weight(shock, day))
    return strongest


@mechanism
def earnings_multiplier(shocks: Records, day: int, sector: int, name: int) -> float:
    """What shocks to all earnings, to a sector's and to a company's own come to."""
    multiplier = 1.0
    for shock in shocks:
        in_sector = shock.sector == EVERY or shock.sector == sector
        is_named = shock.name == EVERY or shock.name == name
        if shock.target == Target.EARNINGS and in_sector and is_named:
            multiplier = applied(shock, day, multiplier)
    return multiplier
