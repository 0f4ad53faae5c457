"""The figures of a ranking: how each agent did, and how far apart two of them are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tradefloor.core.canonical import JsonObject
from tradefloor.core.usage import Usage
from tradefloor.studies import statistics
from tradefloor.studies.statistics import SIGNIFICANCE, Interval, mean
from tradefloor.trading.scorecard import Scorecard

Profits: TypeAlias = Mapping[str, Sequence[float]]  # an agent's P&L in each repeat, by market


@dataclass(frozen=True)
class Standing:
    """One agent's line on the leaderboard. Money is in dollars.

    Results are means over markets of the episodes that count; `trades` is per episode. Counts of
    trouble, and usage, are totals over every episode, since those left out were paid for too.
    `place` is None for a privileged agent, and for one with no episode that counts.
    `market_sd` and `sampling_sd` split the spread of P&L, and need repeats.
    """

    agent: str
    place: int | None
    privileged: bool
    markets: int
    episodes: int
    pnl: float | None
    interval: Interval | None
    return_pct: float | None
    versus_buy_and_hold: float | None
    max_drawdown_pct: float | None
    trades: float | None
    market_sd: float | None
    sampling_sd: float | None
    refused_answers: int
    refused_orders: int
    ruined: int
    ungraded: int
    tampered: int
    calls: int
    tokens: int
    cost_usd: float | None
    seconds_per_call: float | None

    def as_dict(self) -> JsonObject:
        return vars(self) | {"interval": self.interval and list(self.interval)}


@dataclass(frozen=True)
class Separation:
    """Two agents on the markets that both finished, each market counted once.

    `p_value` is the sign test's for this pair alone; `adjusted_p_value` allows for all the pairs
    in the ranking, and is the one that decides. `effect` is the mean of a's P&L less b's, in
    dollars, and `interval` its 95% interval. `seeds_needed` is about how many seeds in all would
    decide an open question, if either leads. `in_doubt` counts the seeds with an episode of the
    leader's left out, if losing them would undo its win: an agent could fail whenever it is behind.
    """

    a: str
    b: str
    wins_a: int
    wins_b: int
    ties: int
    p_value: float
    adjusted_p_value: float
    effect: float | None
    interval: Interval | None
    seeds_needed: int | None
    in_doubt: int = 0

    @property
    def markets(self) -> int:
        return self.wins_a + self.wins_b + self.ties

    @property
    def winner(self) -> str | None:
        """The agent that wins more often than chance explains, if either does."""
        if self.adjusted_p_value > SIGNIFICANCE or self.in_doubt:
            return None
        return self.a if self.wins_a > self.wins_b else self.b

    def as_dict(self) -> JsonObject:
        interval = self.interval and list(self.interval)
        return vars(self) | {"interval": interval, "winner": self.winner}


def margins(a: Profits, b: Profits) -> list[float]:
    """By how much `a` beat `b` on each market that both have.

    Both sides are averaged over equally many repeats. The mean of several skewed results tends to
    beat a single one, so unequal numbers would tell equal agents apart.
    """
    return [
        mean([ours - theirs for ours, theirs in zip(a[market], b[market], strict=False)])
        for market in a
        if market in b
    ]


def tally(differences: Sequence[float]) -> tuple[int, int, int]:
    """Wins, losses and ties. P&L is exact to $0.0001, so anything far less is rounding."""
    wins = sum(difference > 1e-8 for difference in differences)
    losses = sum(difference < -1e-8 for difference in differences)
    return wins, losses, len(differences) - wins - losses


def separation(
    a: str, b: str, differences: Sequence[float], adjusted_p_value: float, pairs: int
) -> Separation:
    wins, losses, ties = tally(differences)
    is_open = adjusted_p_value > SIGNIFICANCE
    return Separation(
        a=a,
        b=b,
        wins_a=wins,
        wins_b=losses,
        ties=ties,
        p_value=statistics.sign_test(wins, losses),
        adjusted_p_value=adjusted_p_value,
        effect=mean(differences) if differences else None,
        interval=statistics.bootstrap_interval(differences),
        seeds_needed=statistics.trials_to_decide(wins, losses, ties, pairs) if is_open else None,
    )


def standing(
    agent: str,
    place: int | None,
    episodes: Mapping[str, Sequence[Scorecard]],
    over_benchmark: Sequence[float],
) -> Standing:
    """The line of an agent, from its scorecards by market."""
    cards = [card for group in episodes.values() for card in group]
    counted = [
        kept for group in episodes.values() if (kept := [card for card in group if card.counts])
    ]
    profits = [[card.pnl for card in group] for group in counted]
    usage = sum((card.usage for card in cards), Usage())
    variation = statistics.variation(profits)

    def average(field: str) -> float | None:
        means = [mean([getattr(card, field) for card in group]) for group in counted]
        return mean(means) if means else None

    return Standing(
        agent=agent,
        place=place,
        privileged=any(card.privileged for card in cards),
        markets=len(counted),
        episodes=sum(map(len, counted)),
        pnl=average("pnl"),
        interval=statistics.bootstrap_interval([mean(group) for group in profits]),
        return_pct=average("return_pct"),
        versus_buy_and_hold=mean(over_benchmark) if over_benchmark else None,
        max_drawdown_pct=average("max_drawdown_pct"),
        trades=average("trades"),
        market_sd=variation.market,
        sampling_sd=variation.sampling,
        refused_answers=sum(len(card.errors) for card in cards),
        refused_orders=sum(card.rejected for card in cards),
        ruined=sum(card.ruined for card in cards),
        ungraded=sum(not card.graded and not card.tampered for card in cards),
        tampered=sum(card.tampered for card in cards),
        calls=usage.calls,
        tokens=usage.input_tokens + usage.output_tokens,
        cost_usd=usage.cost_usd,
        seconds_per_call=usage.seconds / usage.calls if usage.calls else None,
    )
