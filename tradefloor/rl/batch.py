"""Many markets, each with one account, in arrays that have a row for each.

Its kernels take each market through the floor's own kernels in the floor's order, so a batch steps
as single environments do, with no Python between one market and the next. It keeps no record of
orders, and so has no scorecards.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from tradefloor.engine.book import EXECUTION, submit
from tradefloor.engine.compiler import kernel, mechanism
from tradefloor.engine.market import Engine
from tradefloor.engine.mechanics import GENERATIONS
from tradefloor.engine.session import read_prices
from tradefloor.engine.state import (
    DAYS_PER_YEAR,
    MACRO,
    ORDER,
    SHOCK,
    TICKS_PER_DAY,
    UNITS_PER_DOLLAR,
    Floats,
    Integers,
    Records,
)
from tradefloor.rl.encoding import WEEK, Vector, decode, encode
from tradefloor.rl.episodes import Settings
from tradefloor.tasks.trading.market import SimulatedMarket
from tradefloor.trading.account import opening_balance
from tradefloor.trading.blotter import enter_market_orders
from tradefloor.trading.booking import close_day, settle
from tradefloor.trading.risk import vet
from tradefloor.trading.rows import FILL, TICKET, WORKING
from tradefloor.trading.simulated import SimulatedVenue

Flags = NDArray[np.bool_]

# `closes` and `shocks` count the rows in use. `last_worth` is the net worth before the step.
_CLOCK = np.dtype([(field, "<i8") for field in ("step", "closes", "shocks", "last_worth")])


class _State(NamedTuple):
    """A row for each market."""

    worlds: Records
    names: Records
    shocks: Records
    clocks: Records
    balances: Records
    shares: Integers
    prices: Floats
    last_prices: Floats
    marks: Integers
    closes: Floats  # [markets, WEEK, names], the newest last


class _Shared(NamedTuple):
    """What all markets have alike, and scratch space. Market orders leave nothing in a book."""

    terms: Records
    presets: Records
    volumes: Floats
    ones: Integers  # the simulator's lots and divisors
    books: Records
    bars: Records
    macros: Records
    prints: Records
    tickets: Records
    fills: Records
    working: Records


class Batch:
    def __init__(self, count: int, settings: Settings) -> None:
        market, names = settings.market, len(settings.tickers)
        self._mechanics = mechanics = GENERATIONS[market.preset.generation]
        self._balance = opening_balance(market.rules)
        self.state = _State(
            np.zeros(count, mechanics.world),
            np.zeros((count, names), mechanics.name),
            np.zeros((count, 0), SHOCK),
            np.zeros(count, _CLOCK),
            np.zeros(count, self._balance.dtype),
            np.zeros((count, names), np.int64),
            np.zeros((count, names)),
            np.zeros((count, names)),
            np.zeros((count, names), np.int64),
            np.zeros((count, WEEK, names)),
        )
        self._shared = _Shared(
            settings.terms,
            market.preset.record,
            settings.volumes,
            np.ones(names, np.int64),
            np.zeros((names, 1), ORDER),
            np.zeros((1, names), mechanics.bar),
            np.zeros(1, MACRO),
            np.zeros((0, 0), mechanics.print),
            np.zeros(2 * names, TICKET),  # the agent's, and the broker's under a margin call
            np.zeros(2 * names, FILL),
            np.zeros(0, WORKING),
        )

    def start(self, row: int, market: SimulatedMarket) -> None:
        """Put a new market, just opened, in a row."""
        engine = Engine(
            seed=market.seed,
            universe=market.universe,
            model=market.preset,
            history_days=market.history_days,
        )
        venue = SimulatedVenue(engine, market.steps_per_day, market.scenario)
        venue.begin_step()
        arrays, closes = engine.arrays(), venue.bars("close", WEEK)
        if (missing := len(arrays["shocks"]) - self.state.shocks.shape[1]) > 0:
            self.state = self.state._replace(
                shocks=np.pad(self.state.shocks, ((0, 0), (0, missing)))
            )
        state, own = self.state, slice(row, row + 1)
        for target, source in (
            (state.worlds[own], arrays["world"]),
            (state.names[row], arrays["names"]),
            (state.shocks[row, : len(arrays["shocks"])], arrays["shocks"]),
            (state.balances[own], self._balance),
        ):
            target.view(np.uint8)[:] = source.view(np.uint8)
        state.clocks[row] = 0, len(closes), len(arrays["shocks"]), self._balance["cash"][0]
        state.shares[row], state.closes[row, WEEK - len(closes) :] = 0, closes
        state.prices[row], state.marks[row] = venue.prices_and_marks()
        state.last_prices[row] = state.prices[row]

    def step(self, weights: Floats, is_live: Flags) -> None:
        """Trade the live markets towards their rows of `weights`, and run them a step."""
        state, shared, mechanics = self.state, self._shared, self._mechanics
        opening = _trade(weights, is_live, state, shared).nonzero()[0]
        if not opening.size:
            return
        for row in opening[state.clocks["shocks"][opening] > 0].tolist():
            if mechanics.announce_shocks:
                world, shocks = state.worlds[row : row + 1], state.shocks[row]
                used = shocks[: state.clocks["shocks"][row]]
                mechanics.announce_shocks(world, state.names[row], shared.presets, used)
        _open(opening, state, shared)
        if mechanics.pays_dividends:
            dividends = np.rint(UNITS_PER_DOLLAR * state.names["dividend"][opening])
            paid = state.shares[opening] * dividends.astype(np.int64)
            state.balances["cash"][opening] += paid.sum(axis=1)
        _revalue(opening, state, shared)

    def observe(self, out: Vector) -> Floats:
        """Write each market's observation, and return the rewards of the last step."""
        return _observe(out, self.state, self._shared)


def _run_ticks(*arguments: Any) -> None:
    """In a kernel, the `run_ticks` of the generation whose records it is given."""


@overload(_run_ticks, strict=False)  # type: ignore[untyped-decorator]
def _run_ticks_of(*arguments: Any) -> Callable[..., Any]:
    generations = {numba.from_dtype(item.world): item for item in GENERATIONS.values()}
    run_ticks = generations[arguments[0].dtype].run_ticks
    return lambda *arguments: run_ticks(*arguments)


@mechanism
def _run(row: int, ticks: int, state: _State, shared: _Shared) -> None:
    _run_ticks(
        state.worlds[row : row + 1],
        state.names[row],
        shared.books,
        shared.presets,
        state.shocks[row, : state.clocks[row].shocks],
        ticks,
        shared.bars,
        shared.macros,
        0,
        shared.prints,
    )


@mechanism
def _settle(row: int, executions: Records, state: _State, shared: _Shared) -> None:
    marks, old_marks = state.marks[row], state.marks[row].copy()
    read_prices(state.names[row], shared.presets, state.prices[row], marks)
    account = state.balances[row : row + 1], state.shares[row]
    settle(*account, old_marks, marks, shared.ones, executions, shared.fills, 0, 0, 0, 0)


@kernel
def _trade(weights: Floats, is_live: Flags, state: _State, shared: _Shared) -> Flags:
    """Returns which markets have closed a day and have another to open."""
    terms, ones, tickets = shared.terms[0], shared.ones, shared.tickets
    has_closed = np.zeros(len(weights), np.bool_)
    for row in range(len(weights)):
        if not is_live[row]:
            continue
        worlds, clock, prices = state.worlds[row : row + 1], state.clocks[row], state.prices[row]
        balances, shares = state.balances[row : row + 1], state.shares[row]
        clock.last_worth = balances[0].net_worth
        _copy(prices, state.last_prices[row])
        decode(weights[row], shared.terms, balances, shares, prices, ones, shared.volumes)
        end = enter_market_orders(weights[row], ones, tickets, 0)
        requests = vet(balances, shares, state.marks[row], ones, shared.working, tickets, 0, end, 0)
        executions = submit(worlds, state.names[row], shared.books, shared.presets, requests[1])
        until = (clock.step % terms.steps_per_day + 1) * TICKS_PER_DAY // terms.steps_per_day
        _run(row, until - worlds[0].tick, state, shared)
        _settle(row, executions, state, shared)
        clock.step += 1
        if until == TICKS_PER_DAY:
            close_day(balances, worlds[0].published.policy_rate, float(DAYS_PER_YEAR))
            for day in range(WEEK - 1):
                _copy(state.closes[row, day + 1], state.closes[row, day])
            for name, bar in enumerate(shared.bars[0]):
                state.closes[row, -1, name] = bar.close
            clock.closes = min(clock.closes + 1, WEEK)
            has_closed[row] = clock.step < terms.days * terms.steps_per_day
    return has_closed


@kernel
def _open(rows: Integers, state: _State, shared: _Shared) -> None:
    for row in rows:
        _run(row, 0, state, shared)


@kernel
def _revalue(rows: Integers, state: _State, shared: _Shared) -> None:
    for row in rows:
        _settle(row, np.empty(0, EXECUTION), state, shared)


@kernel
def _observe(out: Vector, state: _State, shared: _Shared) -> Floats:
    rewards = np.empty(len(out))
    for row, clock in enumerate(state.clocks):
        rewards[row], _ = encode(
            out[row],
            shared.terms,
            state.balances[row : row + 1],
            state.shares[row],
            state.worlds[row : row + 1],
            state.prices[row],
            state.last_prices[row],
            state.closes[row, WEEK - clock.closes :],
            clock.last_worth,
            clock.step,
        )
    return rewards


@mechanism
def _copy(source: Floats, target: Floats) -> None:
    """A loop, since numba takes seconds to compile the assignment of a slice."""
    for index in range(len(source)):
        target[index] = source[index]
