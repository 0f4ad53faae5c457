"""The market's volatility, its jumps, and the VIX and sentiment that reflect them."""

import math

from tradefloor.engine.compiler import mechanism
from tradefloor.engine.draws import Key, Stream, normal, stream_key, uniform
from tradefloor.engine.economy import revert
from tradefloor.engine.numerics import clamp, exp, log
from tradefloor.engine.shocks import Target, shocked
from tradefloor.engine.state import TICKS_PER_DAY, Record, Records


@mechanism
def leveraged(move: float, leverage: float, draw: float) -> float:
    """A standard shock to volatility, correlated by `leverage` with a fall in price."""
    return -leverage * move + math.sqrt(1.0 - leverage * leverage) * draw


@mechanism
def start_volatility(world: Record, preset: Record, shocks: Records, key: Key) -> None:
    """Draw the volatility state from its long-run distribution."""
    world.fast_volatility = preset.fast_spread * normal(key, 20)
    world.slow_volatility = preset.slow_spread * normal(key, 21)
    world.vix_noise = preset.vix_noise_spread * normal(key, 22)
    world.mood = normal(key, 23)
    _quote_fear(world, preset, shocks)


@mechanism
def market_log_volatility(world: Record, preset: Record) -> float:
    """The log of today's expected market volatility over its usual level."""
    return float(world.fast_volatility + _lasting_log_volatility(world, preset) + world.fear)


@mechanism
def _lasting_log_volatility(world: Record, preset: Record) -> float:
    return float(world.slow_volatility + world.stress + preset.crisis_volatility * world.contagion)


@mechanism
def open_volatility(world: Record, preset: Record, shocks: Records) -> None:
    """Draw today's market volatility, overnight move and jump."""
    key = stream_key(world.seed, Stream.MARKET_DAY.value, 0, world.day)
    _quote_fear(world, preset, shocks)
    world.activity = preset.market_day_spread * normal(key, 0)
    log_volatility = clamp(market_log_volatility(world, preset) + world.activity, -3.0, 2.5)
    world.volatility = preset.market_volatility * exp(log_volatility)
    # Less the jumps' mean, so that a volatile market has no drift of its own.
    world.overnight_move = (
        math.sqrt(preset.overnight_share) * normal(key, 1) - preset.jump_chance * preset.jump_mean
    )
    world.jump, world.jump_tick = 0.0, int(uniform(key, 2) * TICKS_PER_DAY)
    if uniform(key, 3) < preset.jump_chance:
        world.jump = preset.jump_mean + preset.jump_spread * normal(key, 4)
    world.market_walk = world.market_sum = 0.0
    for sector in range(len(world.sector_sums)):
        world.sector_sums[sector] = 0.0


@mechanism
def close_volatility(world: Record, preset: Record, shocks: Records) -> None:
    """Let the day's move feed tomorrow's volatility, and set the closing VIX."""
    key = stream_key(world.seed, Stream.MARKET_DAY.value, 0, world.day)
    move = clamp((world.overnight_move + world.market_sum) * exp(world.activity), -6.0, 6.0)
    fast = leveraged(move, preset.fast_leverage, normal(key, 5))
    slow = leveraged(move, preset.slow_leverage, normal(key, 6))
    world.fast_volatility = revert(
        world.fast_volatility, preset.fast_days, preset.fast_spread, fast
    )
    world.slow_volatility = revert(
        world.slow_volatility, preset.slow_days, preset.slow_spread, slow
    )
    world.vix_noise = revert(
        world.vix_noise, preset.fast_days, preset.vix_noise_spread, normal(key, 7)
    )
    world.mood = revert(world.mood, preset.mood_days, 1.0, move)
    _quote_fear(world, preset, shocks)


@mechanism
def _quote_fear(world: Record, preset: Record, shocks: Records) -> None:
    """The VIX looks a month ahead, so it holds only part of the fast component."""
    unshocked = preset.vix_floor + preset.vix_scale * exp(
        preset.vix_fast_weight * world.fast_volatility
        + preset.vix_slow_weight * _lasting_log_volatility(world, preset)
        + world.vix_noise
    )
    vix = clamp(shocked(shocks, world.day, Target.VIX, unshocked), 5.0, 200.0)
    world.fear = log(vix / min(unshocked, 200.0))
    world.actual.vix = world.published.vix = vix
    greed = 50.0 + 50.0 * world.mood / math.sqrt(4.0 + world.mood * world.mood)
    shocked_greed = clamp(shocked(shocks, world.day, Target.FEAR_GREED, greed), 0.0, 100.0)
    world.greed = (shocked_greed - greed) / 100.0
    world.actual.fear_greed = world.published.fear_greed = shocked_greed
