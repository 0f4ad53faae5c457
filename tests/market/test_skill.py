"""Skill pays, and rules that have none do not beat buy-and-hold."""

import numpy as np
import pytest

import tradefloor as tf
from tradefloor.engine.state import DAYS_PER_YEAR
from tradefloor.trading.strategies import orders_towards, target_shares

Spec = tf.StrategySpec


def returns(make_agents, seeds, days=DAYS_PER_YEAR, **options):
    """Each agent's return in percent on each seed."""
    runs = [
        tf.evaluate(
            make_agents() | {"hold": Spec.hold()},
            seed=seed,
            universe=tf.Universe.random(20, seed=seed),
            days=days,
            **options,
        )
        for seed in seeds
    ]
    assert not any(card.errors for run in runs for card in run.values())
    return {label: np.array([run[label].return_pct for run in runs]) for label in runs[0]}


def t_statistic(values):
    return np.mean(values) / np.std(values, ddof=1) * np.sqrt(len(values))


class HeadlineChaser:
    """Holds each name for a day in the direction of its latest story."""

    GOOD = ("raises", "wins", "launches", "upgraded", "buyback", "beats")

    def act(self, obs):
        weights = np.zeros(len(obs.tickers))
        for item in obs.market.news(1):
            if item.ticker:
                is_good = any(word in item.headline for word in self.GOOD)
                weights[obs.tickers.index(item.ticker)] = 0.2 if is_good else -0.2
        return orders_towards(obs, target_shares(obs, weights), 0.02, 0.01)


class Overnight:
    """Holds the market only while it is shut."""

    def act(self, obs):
        weight = (obs.step_of_day == obs.steps_per_day - 1) / len(obs.tickers)
        return orders_towards(obs, target_shares(obs, np.full(len(obs.tickers), weight)), 0.02, 0)


class Quoter:
    """Joins the best bid and ask in every name, and leans against its inventory."""

    def act(self, obs):
        orders = {}
        for ticker, bid, ask in zip(obs.tickers, *obs.market.quotes(), strict=True):
            size, held = 25_000 // bid, obs.position(ticker)
            quotes = [tf.Limit(size, bid)] * (held <= 0) + [tf.Limit(-size, ask)] * (held >= 0)
            orders[ticker] = [tf.Cancel(), *quotes]
        return orders


class Fundamentalist:
    """Every two weeks, long the five best by earnings yield and fresh surprise, short the worst."""

    every = 10

    def act(self, obs):
        scores = []
        for ticker in obs.tickers:
            facts = obs.market.fundamentals(ticker)
            freshness = ((facts["next_earnings_day"] - obs.day) / 63) ** 2
            cheapness = np.log(facts["eps"] * facts["sector_pe"] / obs.price(ticker))
            scores.append(cheapness + 15 * freshness * facts["earnings_surprise"])
        weights, order = np.zeros(len(scores)), np.argsort(scores)
        weights[order[:5]], weights[order[-5:]] = -0.1, 0.1
        return orders_towards(obs, target_shares(obs, weights), 0.02, 0.02)


def unskilled():
    rules = {
        f"{rule.__name__} {days}": rule(days, cadence="daily")
        for rule in (Spec.momentum, Spec.mean_reversion)
        for days in (1, 5, 21, 63)
    }
    return rules | {"headlines": HeadlineChaser(), "overnight": Overnight(), "quoter": Quoter()}


@pytest.mark.parametrize("seeds", [15, pytest.param(200, marks=pytest.mark.slow)])
def test_the_oracle_beats_buy_and_hold_in_four_years_of_five(seeds):
    gains = returns(lambda: {"oracle": Spec.oracle()}, range(1000, 1000 + seeds), steps_per_day=1)
    assert np.mean(gains["oracle"] > gains["hold"]) >= 0.8


@pytest.mark.slow
def test_no_unskilled_rule_beats_buy_and_hold():
    gains = returns(unskilled, range(1000, 1024))
    held = gains.pop("hold")
    for label, gain in gains.items():
        assert np.mean(gain > held) <= 0.5, label


@pytest.mark.slow
def test_a_rule_on_public_fundamentals_earns_a_modest_edge_after_costs():
    gains = returns(lambda: {"rule": Fundamentalist()}, range(1000, 1200), steps_per_day=1)
    assert t_statistic(gains["rule"]) > 3
    assert gains["rule"].mean() < 6


@pytest.fixture(scope="module")
def panel():
    """60 names over 24 years: log closes, monthly cheapness, surprises and pulls to fair value."""
    engine = tf.Engine(seed=1000, universe=tf.Universe.random(60, seed=1000))
    cheapness, surprises = [], []
    for _ in range(24 * DAYS_PER_YEAR // 21):
        facts = [engine.fundamentals(ticker) for ticker in engine.tickers]
        cheapness.append([row["eps"] * row["sector_pe"] for row in facts] / engine.prices())
        engine.run_days(21)
    bars = engine.history.bars
    surprises = np.where(bars["reported"], bars["surprise"], np.nan)
    return np.log(bars["close"]), np.array(cheapness), surprises, bars["factors"]["reversion"]


@pytest.mark.parametrize(
    "floor",
    [0.01, pytest.param(0.02, marks=pytest.mark.xfail(strict=True, reason="tf-1 gives 1.9%"))],
)
def test_cheap_names_earn_a_modest_premium(panel, floor):
    """Luck swamps the premium even in 24 years, so it is also read from the pull to fair value."""
    closes, cheapness, _, pulls = panel

    def cheap_less_dear(monthly):
        ranked = np.take_along_axis(monthly, cheapness[1:].argsort(axis=1), axis=1)
        return 12 * (ranked[:, -12:].mean(axis=1) - ranked[:, :12].mean(axis=1))

    expected = cheap_less_dear(np.diff(pulls.cumsum(axis=0)[20::21], axis=0)).mean()
    earned = cheap_less_dear(np.diff(closes[20::21], axis=0))
    assert floor < expected < 0.08
    assert abs(t_statistic(earned - expected)) < 2.5


def test_prices_drift_after_earnings_by_a_few_points(panel):
    """Over the next 60 days, between the best and the worst tenth of surprises."""
    closes, _, surprises, _ = panel
    relative = closes - closes.mean(axis=1, keepdims=True)
    drifts, surprises = relative[60:] - relative[:-60], surprises[:-60]
    low, high = np.nanpercentile(surprises, [10, 90])
    assert 0.015 < drifts[surprises > high].mean() - drifts[surprises < low].mean() < 0.06


@pytest.mark.parametrize("days", [1, 5, 21, 63])
def test_a_names_past_return_says_next_to_nothing_about_its_next(panel, days):
    relative = panel[0] - panel[0].mean(axis=1, keepdims=True)
    moves = np.diff(relative[::days], axis=0)
    assert abs(np.corrcoef(moves[:-1].ravel(), moves[1:].ravel())[0, 1]) < 0.02 * np.sqrt(days)


def test_a_headline_is_priced_before_it_can_be_read():
    engine = tf.Engine(seed=1, universe=tf.Universe.random(200))
    engine.run_days(10, record=True)
    jumps, follow_ups = [], []
    for item in engine.news(10):
        if item.ticker and 1 < item.tick < 390:
            path = np.log(engine.prints[item.day][engine.universe.index(item.ticker)]["price"])
            sign = 1 if any(word in item.headline for word in HeadlineChaser.GOOD) else -1
            jumps.append(sign * (path[item.tick - 1] - path[item.tick - 2]))
            follow_ups.append(sign * (path[-1] - path[item.tick - 1]))
    assert t_statistic(jumps) > 5
    assert abs(t_statistic(follow_ups)) < 2.5
