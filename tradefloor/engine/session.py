"""What a name's trading day has on every preset: its open, each print and its close."""

import math

from tradefloor.engine.compiler import inlined, kernel, mechanism
from tradefloor.engine.crowd import (
    is_recovering,
    largest_push,
    left_after_tick,
    price_of,
    print_price,
    recover,
    reopen,
    update_push,
    within_band,
)
from tradefloor.engine.numerics import exp
from tradefloor.engine.state import UNITS_PER_DOLLAR, Floats, Integers, Record, Records

_BAND_MARGIN = 0.01  # in log price, to keep rounding at the band's edge inside the limits


@mechanism
def set_liquidity(name: Record, world: Record, preset: Record, volatility: float) -> None:
    """Set the day's depth and spread, and refill the book."""
    depth = max(name.average_volume * world.liquidity, 1.0)
    thinness = math.sqrt(math.sqrt(preset.usual_turnover / (depth * exp(name.level))))
    name.half_spread = min(preset.half_spread * volatility * thinness, 0.05)
    reopen(name, preset, volatility, depth)


@inlined
def print_tick(name: Record, preset: Record, level: float, volume: int) -> int:
    """Move to the crowd's next price, as agents' impact fades. Returns the crowd's net buying."""
    move, name.level = level - name.level, level
    name.volume += volume
    if is_recovering(name):
        recover(name, preset)
    print_price(name, preset)
    return int(preset.touch_flow * volume) * (int(move > 0.0) - int(move < 0.0))


@inlined
def print_path(name: Record, preset: Record, levels: Floats, volumes: Floats) -> None:
    """What `print_tick` leaves after each of `levels` in turn, to the bit, if no order works.

    Only the last print, the high and the low are ever seen, so the push and its square roots are
    worked out only for a tick that could be one of those.
    """
    fades = is_recovering(name)
    flow_left, taken_left = left_after_tick(preset) if fades else (1.0, 1.0)
    reach = largest_push(name, preset) if fades else 0.0
    flow, asks, bids, volume = name.flow, name.asks_taken, name.bids_taken, name.volume
    high, low = name.high, name.low
    for offset in range(len(levels)):
        level, volume = levels[offset], volume + int(volumes[offset])
        flow, asks, bids = flow * flow_left, asks * taken_left, bids * taken_left
        if level + reach > high or level - reach < low or offset == len(levels) - 1:
            name.level, name.flow, name.asks_taken, name.bids_taken = level, flow, asks, bids
            if fades:
                update_push(name, preset)
            print_price(name, preset)
            high, low = name.high, name.low
    name.volume = volume


@mechanism
def close_name(name: Record, bar: Record) -> None:
    """Write what is public of a name's day, and remember its close."""
    bar.open = price_of(name, name.open) / UNITS_PER_DOLLAR
    bar.high = price_of(name, name.high) / UNITS_PER_DOLLAR
    bar.low = price_of(name, name.low) / UNITS_PER_DOLLAR
    bar.close = price_of(name, name.printed) / UNITS_PER_DOLLAR
    bar.volume, bar.reported, bar.surprise = name.volume, name.reported, name.surprise
    bar.news, bar.news_tick, bar.news_topic = name.news, name.news_tick, name.news_topic
    name.previous_close, name.previous_push = name.printed, name.push
    name.previous_held = name.printed - (name.level + name.push)


@kernel
def read_prices(names: Records, presets: Records, prices: Floats, marks: Integers) -> None:
    """Write each printed price, in dollars, and each price without agents' push, in units."""
    for name in names:
        price, level = price_of(name, name.printed), within_band(name, presets[0], name.level)
        prices[name.index] = price / UNITS_PER_DOLLAR
        marks[name.index] = price if level == name.printed else price_of(name, level)


@kernel
def read_mark_limits(names: Records, presets: Records, limits: Integers) -> None:
    """Write a price below and a price above all that the circuit breaker allows today."""
    reach = presets[0].band + _BAND_MARGIN
    for name in names:
        limits[0, name.index] = price_of(name, name.previous_close - reach)
        limits[1, name.index] = price_of(name, name.previous_close + reach)
