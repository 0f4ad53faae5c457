"""Steps in which nobody decides are taken as one, and nothing that is scored can tell."""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import tradefloor as tf
from tests.trading.agents import FIRST, UNIVERSE, Scripted
from tests.trading.test_accounts import ORDERS, worth_of
from tradefloor.tasks.trading.market import simulated_market
from tradefloor.trading.floor import Hook
from tradefloor.trading.simulated import SimulatedVenue


def outcome(script, every, hooks, **settings):
    market = replace(simulated_market(universe=UNIVERSE, days=5, **settings), hooks=hooks)
    agent = Scripted(*script)
    agent.every = every
    played = market.play({"a": agent}, write_row=(rows := []).append)
    account = played.floor.accounts["a"]
    return played.scores["a"], account.state(), rows, played.floor.venue.seal()


@given(
    seed=st.integers(0, 99),
    model=st.sampled_from(["tf-1", "tf-2"]),
    every=st.sampled_from([None, 4, 9]),
    max_leverage=st.sampled_from([2, 20, None]),
    leverage=st.floats(-20, 20),
    earnings=st.sampled_from([0.4, 0.8, 1.0, 2.5]),
    later=st.lists(ORDERS, max_size=20),
)
@example(7, "tf-1", None, 2, 1.9, 0.4, [])  # a margin call
@example(7, "tf-1", None, None, -12, 2.5, [])  # ruin
def test_taking_them_as_one_changes_nothing(
    seed, model, every, max_leverage, leverage, earnings, later
):
    scenario = tf.Scenario().shock("company.earnings", multiply=earnings, ticker=FIRST, at=1)
    settings = {"seed": seed, "model": model, "scenario": scenario, "max_leverage": max_leverage}
    script = [worth_of(FIRST, leverage * 1e4), *later]
    one_by_one = outcome(script, every, [Hook], cash=1e4, **settings)
    assert outcome(script, every, [], cash=1e4, **settings) == one_by_one


@pytest.mark.parametrize(
    ("first_order", "advances"),
    [
        (worth_of(FIRST, 1e4), 2 * 5),
        (worth_of(FIRST, 4.5e6), 6 * 5),  # the day's worst fall would bring a margin call
        ({FIRST: tf.Limit(1, 0.01)}, 6 * 5),
    ],
)
def test_they_are_one_unless_an_account_could_be_touched(first_order, advances, monkeypatch):
    def advance(venue, requests):
        seen.append(venue.step_of_day)
        return original(venue, requests)

    seen, original = [], SimulatedVenue.advance
    monkeypatch.setattr(SimulatedVenue, "advance", advance)
    outcome([first_order], None, [], seed=7, max_leverage=5)
    assert len(seen) == advances


@given(st.integers(0, 99), st.sampled_from(["tf-1", "tf-2"]), st.sampled_from([0.05, 1.0, 10.0]))
def test_no_mark_leaves_its_limits_before_the_close(seed, model, earnings):
    engine = tf.Engine(
        seed=seed, universe=tf.Universe.random(4, seed=seed, bonds=True), model=model
    )
    tf.Scenario().shock("market.earnings", multiply=earnings, at=1).apply(engine)
    for _ in range(3):
        engine.run_ticks(0)
        least, most = engine.mark_limits()
        for ticks in (1, *[97] * 4):
            engine.run_ticks(ticks)
            marks = engine.prices_and_marks()[1]
            assert ((least <= marks) & (marks <= most)).all()
        engine.run_ticks(1)
