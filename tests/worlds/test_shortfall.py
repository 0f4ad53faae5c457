import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tradefloor as tf
from tests.worlds.agents import FIRST, SECOND, UNIVERSE, Meddler, Scripted, world

VOLUME = int(UNIVERSE[0].avg_volume)


def analysed(script, seed=7, days=2):
    settings = {"cash": 1e10, "days": days}
    return tf.tca.analyse(Scripted(script), seed=seed, universe=UNIVERSE, **settings)


def undisturbed(seed=7, days=2):
    """The first name's price at each step with no orders, and at the last close."""
    prices = []

    class Watcher:
        def act(self, obs):
            prices.append(obs.price(FIRST))

    final = world(Watcher(), seed=seed).run(days).engine.prices()[0]
    return [*prices, final]


def fills(script, seed=7):
    return world(Scripted(script), seed=seed, cash=1e10).run(2).portfolio.activity().fills


def test_one_share_pays_the_spread_and_nothing_else():
    total = analysed({1: {FIRST: 1}}).total
    assert total.spread == pytest.approx(fills({1: {FIRST: 1}})[0].price - undisturbed()[1])
    assert total.spread > 0
    assert (total.impact, total.timing, total.unfilled) == (0, 0, 0)


def test_impact_grows_with_size_and_lingers_into_the_next_order():
    small, large = (analysed({1: {FIRST: VOLUME // part}}) for part in (1000, 20))
    assert large.shortfall_bps > 2 * small.shortfall_bps
    alone, after = (
        analysed({2: {FIRST: 100}}),
        analysed({1: {FIRST: VOLUME // 20}, 2: {FIRST: 100}}),
    )
    assert after.by_step()[2].impact > alone.by_step()[2].impact
    assert after.by_step()[2].spread == alone.by_step()[2].spread


@settings(max_examples=25)
@given(
    st.integers(0, 1000), st.integers(0, 11), st.integers(-VOLUME, VOLUME), st.floats(-0.01, 0.01)
)
def test_the_parts_sum_to_the_gap_between_a_paper_and_a_real_portfolio(seed, step, shares, offset):
    prices = undisturbed(seed)
    script = {step: {FIRST: tf.Limit(shares, prices[step] * (1 + offset))}}
    paper = shares * (prices[-1] - prices[step])
    real = sum(fill.quantity * (prices[-1] - fill.price) for fill in fills(script, seed))
    assert analysed(script, seed).shortfall == pytest.approx(paper - real, abs=0.01)


def test_an_order_sent_again_is_charged_for_each_delay_once():
    prices = undisturbed()
    bid = tf.Limit(100, prices[0] / 2)
    resent = analysed({step: {FIRST: [tf.Cancel(), bid]} for step in range(12)})
    assert resent.total.unfilled == pytest.approx(100 * (prices[-1] - prices[0]))
    withdrawn = analysed({0: {FIRST: bid}, 2: {FIRST: 1}, 4: {FIRST: tf.Cancel()}})
    assert withdrawn.total.unfilled == pytest.approx(100 * (prices[4] - prices[0]))
    assert resent.shortfall_bps is None


def test_stops_and_exits_are_not_charged_for_waiting():
    price = undisturbed()[0]
    orders = [tf.Stop(10, price * 2), tf.Bracket(10, price * 1.004, price * 0.996)]
    assert len(fills({0: {FIRST: orders}})) == 2
    total = analysed({0: {FIRST: orders}}).total
    assert (total.timing, total.unfilled) == (0, 0)


def test_steps_and_tickers_each_sum_to_the_total():
    result = tf.tca.analyse(tf.StrategySpec.momentum(top_k=2), seed=3, universe=UNIVERSE, days=3)
    assert {FIRST, SECOND} & result.by_ticker().keys()
    for groups in result.by_step(), result.by_ticker():
        assert [sum(part) for part in zip(*groups.values(), strict=True)] == pytest.approx(
            result.total
        )
    assert json.loads(result.to_json())["total"]["shortfall"] == result.shortfall > 0
    assert "spread" in str(result)


def test_an_agent_that_tampered_has_no_shortfall():
    with pytest.raises(tf.SandboxError, match="changed the market"):
        tf.tca.analyse(Meddler(), seed=7, universe=UNIVERSE, days=1, trusted_agents=True)
