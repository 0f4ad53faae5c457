"""Pricing a shock's whole course on the morning that it becomes known.

A shock to earnings is priced at its present value. Any other is priced at its furthest effect, and
whatever part of that passes comes back only slowly.
"""

from functools import lru_cache

import numpy as np

from tradefloor.engine.compiler import kernel, mechanism
from tradefloor.engine.economy import set_conditions
from tradefloor.engine.numerics import exp
from tradefloor.engine.shocks import Shape, Target, shocked
from tradefloor.engine.state import SHOCK, Integers, Record, Records
from tradefloor.engine.tf2.economy import set_yields
from tradefloor.engine.tf2.valuation import earnings_term
from tradefloor.engine.valuation import bond_move, bond_yield, is_bond, rates_term
from tradefloor.engine.volatility import quote_fear

_HORIZONS = 6  # of `foresight_days`, beyond which a day weighs next to nothing
_DAILY = 32  # the look ahead goes a day at a time this far, then by ever longer steps


def announce_shocks(worlds: Records, names: Records, presets: Records, shocks: Records) -> None:
    """Work out what the shocks that become known at the coming open do to each name."""
    day, seen = worlds["day"].item(), worlds["shocks_seen"].item()
    days = _announcement_days(shocks.tobytes())
    if seen == len(shocks) and day not in days.data:  # as on nearly every day
        return
    worlds["shocks_seen"] = len(shocks)
    known, known_before = days <= day, days < day
    known_before[seen:] = False
    if (known != known_before).any():
        futures = np.concatenate([worlds, worlds])
        _foresee(worlds, futures, names, presets, shocks[known_before], shocks[known])


@lru_cache(maxsize=16)
def _announcement_days(packed: bytes) -> Integers:
    """A shock is known on its first day, or with the one from whose end it carries on."""
    shocks = np.frombuffer(packed, SHOCK)
    days, ends = shocks["start"].copy(), dict[tuple[int, ...], int]()
    for index in days.argsort(kind="stable"):
        target, _, shape, start, duration, sector, name, *_ = shocks[index].item()
        days[index] = ends.get((target, sector, name, start), start)
        if shape in (Shape.HOLD, Shape.RAMP):
            ends.setdefault((target, sector, name, start + duration), days[index])
    return days


@kernel
def _foresee(
    worlds: Records,
    futures: Records,
    names: Records,
    presets: Records,
    earlier: Records,
    shocks: Records,
) -> None:
    """Lay the shocks, and the `earlier` ones alone, over today's economy for each day to come."""
    world, preset, before, after = worlds[0], presets[0], futures[0], futures[1]
    ahead, present_values = 0, np.zeros(len(names))
    while ahead < _HORIZONS * preset.foresight_days:
        step = 1 + ahead // _DAILY
        weight = exp(-ahead / preset.foresight_days) * (1.0 - exp(-step / preset.foresight_days))
        _look_ahead(before, world, preset, earlier, ahead)
        _look_ahead(after, world, preset, shocks, ahead)
        for name in names:
            economy = 0.0
            if is_bond(name):
                change = bond_yield(name, after) - bond_yield(name, before)
                rates = bond_move(name, name.bond_yield + change) - bond_move(name, name.bond_yield)
            else:
                rates = rates_term(name, after, preset) - rates_term(name, before, preset)
                by_economy = earnings_term(name, after, preset, earlier)
                economy = by_economy - earnings_term(name, before, preset, earlier)
                direct = earnings_term(name, after, preset, shocks) - by_economy
                present_values[name.index] += weight * direct
            if abs(rates + economy) > abs(name.announced_rates + name.announced_economy):
                name.announced_rates, name.announced_economy = rates, economy
        ahead += step
    for name in names:
        name.announced_economy += present_values[name.index]


@mechanism
def _look_ahead(future: Record, world: Record, preset: Record, shocks: Records, days: int) -> None:
    future.day = world.day + days
    phase = int(shocked(shocks, future.day, Target.CYCLE, float(world.phase)))
    future.growth = world.growth + preset.phase_growth[phase] - preset.phase_growth[world.phase]
    set_conditions(future, preset, shocks)
    set_yields(future, preset, shocks)
    quote_fear(future, preset, shocks)
