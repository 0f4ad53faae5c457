import math

import numpy as np
import pytest

import tradefloor as tf
from tests.trading.agents import UNIVERSE, alone, played

Spec = tf.StrategySpec


@pytest.mark.parametrize(("spec", "sign"), [(Spec.momentum, 1), (Spec.mean_reversion, -1)])
def test_price_rules_trade_the_ends_of_the_ranking(spec, sign):
    episode = played({"a": spec(2, top_k=1)}, days=1, steps_per_day=1, history_days=5)
    daily, shares = episode.floor.venue.engine.daily(), episode.floor.accounts["a"].shares
    change = sign * daily["open"][-1] / daily["close"][-4]
    assert (shares.argmax(), shares.argmin()) == (change.argmax(), change.argmin())
    assert np.abs(shares) @ daily["open"][-1] == pytest.approx(1e6, rel=0.001)


def test_no_order_exceeds_the_participation_cap():
    _, account = alone(Spec.hold(max_participation=1e-4), days=3)
    caps = {item.ticker: item.avg_volume * 1e-4 for item in UNIVERSE}
    assert all(
        0 < ticket.accepted <= caps[ticket.order.ticker] for ticket in account.activity.tickets
    )
    assert len(account.activity.tickets) > len(UNIVERSE)


def test_a_blend_of_one_signal_is_that_signal():
    blend = Spec.blend([{"kind": "momentum", "weight": 3}])
    assert alone(blend, days=4)[0].digest == alone(Spec.momentum(), days=4)[0].digest


def test_a_spec_is_fingerprinted_by_its_meaning_and_keeps_no_state():
    spec = Spec.momentum(1)
    assert spec.fingerprint == Spec.momentum(1.0).fingerprint != Spec.momentum(2).fingerprint
    assert alone(spec)[0] == alone(spec)[0]
    assert alone(spec)[0].strategy_fingerprint == spec.fingerprint


def test_balanced_holds_sixty_forty_and_trades_only_outside_its_band():
    universe = tf.Universe.random(5, seed=3, bonds=True)
    crash = tf.Scenario().shock("market.earnings", multiply=0.7, at=5, shape="ramp", duration=3)
    episode = played({"a": tf.baselines.Balanced()}, universe=universe, days=12, scenario=crash)
    account, seen = episode.floor.accounts["a"], episode.floor.observe("a")
    days = sorted({fill.day for fill in account.activity.fills})
    assert days[0] == 0
    assert 5 <= days[1] <= 9
    weights = seen.portfolio.shares * seen.prices / seen.portfolio.net_worth
    assert weights[:5].sum() == pytest.approx(0.6, abs=0.05)


def test_scores_are_compared_with_the_references():
    scores = tf.evaluate(tf.baselines.reference_agents(), seed=2, universe=UNIVERSE, days=120)
    pnl = {label: card.pnl for label, card in scores.items()}
    assert tf.versus_buy_and_hold(scores)["random"] == pytest.approx(
        pnl["random"] - pnl["buy_and_hold"]
    )
    assert tf.capture_ratio(scores, oracle="oracle").keys() == pnl.keys() - {"oracle"}
    assert math.isnan(tf.capture_ratio(scores, oracle="random")["momentum"])
    with pytest.raises(tf.InputError, match="no 'buy_and_hold'"):
        tf.versus_buy_and_hold({"a": scores["random"]})
