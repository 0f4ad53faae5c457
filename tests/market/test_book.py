"""Orders against the crowd: depth, queues, stops, brackets and halts."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.market.trading import Order, dollars, mark, one_name, send, wait
from tradefloor.engine.book import CROWD, Role
from tradefloor.engine.preset import load_preset
from tradefloor.scenario.model import Scenario


def path(engine, ticks):
    """The price after each of the next ticks, had nobody traded."""
    twin = engine.fork()
    return [(wait(twin, 1), mark(twin))[1] for _ in range(ticks)]


def next_open(engine, scenario):
    scenario.apply(engine)
    engine.run_days(1)
    return wait(engine, 0)


@pytest.mark.parametrize("quantity", [1, 500, -500, 20_000, -20_000])
def test_a_market_order_pays_what_the_book_showed(quantity):
    engine = one_name()
    filled, value = engine.book("ACME", 200).sweep(quantity)
    [trade] = send(engine, Order(quantity=quantity))
    assert (abs(trade.quantity), trade.amount) == (filled, dollars(value))


def test_a_market_order_beyond_the_depth_fills_in_part_and_lapses():
    engine = one_name()
    [trade] = send(engine, Order(quantity=5_000_000))
    assert 400_000 < trade.quantity < 700_000
    assert engine.working_orders() == []
    assert engine.book("ACME").asks == ()


def test_depth_is_consumed_and_recovers():
    engine = one_name()
    wait(engine, 150)
    spread = engine.book("ACME").spread
    send(engine, Order(quantity=50_000))
    assert engine.book("ACME").spread > 4 * spread
    wait(engine, 150)
    assert engine.book("ACME").spread < 1.5 * spread


def test_a_crisis_thins_the_book():
    def cost(engine):
        return engine.book("ACME", 200).sweep(20_000)[1] / 20_000 / engine.prices()[0] - 1

    calm, crisis = one_name(), one_name()
    Scenario().shock("crisis.sector", set="energy").apply(crisis)
    for engine in (calm, crisis):
        engine.run_days(30)
        wait(engine, 0)
    assert cost(crisis) > 1.25 * cost(calm)


def test_an_order_joins_the_back_of_the_crowds_queue():
    engine = one_name(price=5.0)
    price, shown = engine.book("ACME").bids[0]
    send(engine, Order(1, 0, quantity=100, limit=dollars(price)))
    assert engine.book("ACME").bids[0] == (price, shown + 100)
    assert [t.counterparty for t in send(engine, Order(2, 1, quantity=-shown // 2))] == [CROWD]
    trades = send(engine, Order(3, 1, quantity=-shown - 100))
    assert [(t.quantity, t.counterparty) for t in trades if t.id == 1] == [(100, 1)]


def test_a_better_price_goes_before_the_crowd():
    engine = one_name(price=500.0)
    limit = dollars(engine.book("ACME").best_bid + 0.01)
    send(engine, Order(1, 0, quantity=100, limit=limit))
    taker, maker = send(engine, Order(2, 1, quantity=-60))
    assert (taker.quantity, maker.quantity, maker.amount) == (-60, 60, 60 * limit)


def test_a_market_order_never_meets_a_quote_outside_the_circuit_breaker():
    engine = one_name()
    send(engine, Order(1, 0, quantity=-100, limit=dollars(9_000)))
    assert [t.counterparty for t in send(engine, Order(2, 1, quantity=5_000_000))] == [CROWD]


@pytest.mark.parametrize("side", [1, -1])
def test_a_stop_triggers_on_the_first_tick_that_reaches_it(side):
    for seed in range(10):
        engine = one_name(seed)
        prices, start = path(engine, 390), mark(engine)
        stop = start + side * dollars(0.3)
        reached = [tick for tick, price in enumerate(prices, 1) if side * (price - stop) >= 0]
        assert send(engine, Order(quantity=side * 10, stop=stop)) == []
        assert [trade.tick for trade in wait(engine, 390)] == reached[:1]


def test_a_bracket_leaves_by_one_exit_only():
    roles = set()
    for seed in range(20):
        engine = one_name(seed)
        up, down = mark(engine) + dollars(0.3), mark(engine) - dollars(0.3)
        trades = send(engine, Order(quantity=10, take_profit=up, stop_loss=down))
        trades += wait(engine, 390)
        assert [trade.quantity for trade in trades] == [10, -10]
        assert engine.working_orders() == []
        roles.add(trades[1].role)
    assert roles == {Role.MAKER, Role.TAKER}


def test_a_gap_fills_stops_and_limits_at_the_open_and_not_at_their_price():
    engine = one_name()
    price = mark(engine) - dollars(6)
    send(engine, Order(1, 0, quantity=-10, stop=price), Order(2, 1, quantity=10, limit=price))
    trades = next_open(engine, Scenario().shock("market.earnings", multiply=0.85))
    assert sorted(trade.id for trade in trades) == [1, 2]
    assert all(trade.amount / 10 == pytest.approx(mark(engine), rel=0.002) for trade in trades)


def test_nothing_trades_during_a_halt_and_the_move_is_completed_later():
    engine = one_name()
    next_open(engine, Scenario().shock("market.earnings", multiply=0.65))
    assert engine.book("ACME").bids == engine.book("ACME").asks == ()
    assert send(engine, Order(1, quantity=-10), Order(2, quantity=-10, limit=dollars(1))) == []
    assert wait(engine, 390) == []
    assert engine.explain("ACME", 1)["circuit_breaker"] > 0.1
    [trade] = wait(engine, 0)
    assert (trade.id, trade.amount / 10) == (2, pytest.approx(dollars(65), rel=0.06))


def test_the_breaker_bounds_a_days_move():
    engine = one_name(model=load_preset(None).replace(band=0.01))
    engine.run_days(50)
    closes = engine.daily()["close"][:, 0]
    assert max(abs(closes[1:] / closes[:-1] - 1)) == pytest.approx(0.01, abs=3e-4)


offsets = st.one_of(st.none(), st.integers(-40, 40))
quantities = st.sampled_from([-90_000, -4_000, -70, 0, 70, 4_000, 90_000])
steps = st.tuples(st.integers(0, 2), quantities, offsets, offsets, st.integers(0, 25))


@given(st.integers(0, 50), st.lists(steps, min_size=10, max_size=40))
def test_no_fill_breaks_its_order_and_the_book_never_crosses(seed, script):
    engine, orders, trades = one_name(seed), {}, []
    for number, (account, quantity, limit, stop, ticks) in enumerate(script, 1):
        prices = [0 if cents is None else mark(engine) + 100 * cents for cents in (limit, stop)]
        orders[number] = Order(number, account, 0, quantity, *prices)
        trades += wait(engine, 0) + send(engine, orders[number])
        trades += wait(engine, min(ticks, 390 - engine.tick)) + wait(engine, 0)
        book = engine.book("ACME")
        assert book.spread is None or book.spread >= 0
    filled, between_agents = Counter(), 0
    for trade in (trade for trade in trades if trade.role != Role.CANCELLED):
        order, side = orders[trade.id], 1 if trade.quantity > 0 else -1
        filled[trade.id] += trade.quantity
        between_agents += trade.quantity * (trade.counterparty != CROWD)
        assert trade.counterparty != trade.account
        assert 0 < filled[trade.id] / order.quantity <= 1
        assert not order.limit or side * (order.limit * abs(trade.quantity) - trade.amount) >= 0
    assert between_agents == 0
