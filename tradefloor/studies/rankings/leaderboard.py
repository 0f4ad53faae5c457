"""A ranking in words, and as a table."""

from collections.abc import Iterator, Sequence

from tradefloor.core.display import Column, Table
from tradefloor.studies.rankings.standings import Separation, Standing
from tradefloor.studies.statistics import fewest_trials
from tradefloor.studies.wording import counted, dollars, listed, p_value


def verdict(leader: Standing, rivals: Sequence[Separation], pairs: int) -> str:
    """What can be said of the leader. `rivals` set it against each other agent with a place."""
    if leader.place is None or leader.pnl is None:
        return "There is nothing to rank: every episode is ungraded, tampered with or privileged."
    if not rivals:
        over = "one market" if leader.markets == 1 else f"average over {leader.markets:,} seeds"
        return f"{leader.agent} made {dollars(leader.pnl)} on {over}, with no rival to rank it by."
    beaten = [rival.b for rival in rivals if rival.winner == leader.agent]
    if len(beaten) == len(rivals):
        closest = max(rivals, key=lambda rival: rival.adjusted_p_value)
        opening = f"{leader.agent} beats every other agent. " if len(rivals) > 1 else ""
        return opening + pair_verdict(closest, pairs)
    unbeaten = next(rival for rival in rivals if rival.b not in beaten)
    closing = f" {leader.agent} does beat {listed(beaten)}." if beaten else ""
    return pair_verdict(unbeaten, pairs) + closing


def pair_verdict(pair: Separation, pairs: int) -> str:
    """Whether two agents differ, or what it would take to say."""
    if pair.effect is None:
        return f"{pair.a} and {pair.b} cannot be compared: no seed counts for both."
    seeds = counted(pair.markets, "seed")
    if pair.ties == pair.markets:
        where = "the one market" if pair.markets == 1 else f"all {seeds}"
        return f"{pair.a} and {pair.b} made the same P&L on {where}."
    if pair.markets == 1:
        return (
            f"{pair.a} made {dollars(pair.effect)} against {pair.b}, but one market is too few "
            f"to decide. No result counts with under {fewest_trials(pairs)} seeds."
        )
    sign = 1 if pair.wins_a >= pair.wins_b else -1
    ahead, behind = (pair.a, pair.b)[::sign]
    wins, losses = (pair.wins_a, pair.wins_b)[::sign]
    record = f"won on {wins} of {seeds}" + (f" and lost on {losses}" if pair.ties else "")
    margin = f"{dollars(sign * pair.effect)} a seed"
    if pair.interval:
        low, high = sorted(sign * end for end in pair.interval)
        margin += f" (95% interval {dollars(low)} to {dollars(high)})"
    chance = p_value(pair.adjusted_p_value) + (f", allowing for {pairs} pairs" if pairs > 1 else "")
    if pair.in_doubt:
        return (
            f"{ahead} {record} against {behind}, but it did not finish on "
            f"{counted(pair.in_doubt, 'seed')}, and losing there would undo that. "
            "Run again to finish them."
        )
    if pair.winner and sign * pair.effect < 0:
        return (
            f"{ahead} beats {behind} more often than chance explains: it {record} ({chance}). "
            f"But its losses are larger than its wins, and its mean margin is {margin}."
        )
    if pair.winner:
        return f"{ahead} beats {behind}: it {record} ({chance}), with a mean margin of {margin}."
    if pair.markets < (fewest := fewest_trials(pairs)):
        opening = f"Too few seeds to decide between {ahead} and {behind}: {ahead} {record}"
        remedy = f"No result counts with under {fewest} seeds"
        if pair.seeds_needed:
            remedy += f"; about {_rough(pair.seeds_needed)} would decide a lead like this one"
    else:
        opening = f"{ahead} and {behind} cannot be told apart: {ahead} {record} ({chance})"
        remedy = "Neither leads, so more seeds may not separate them"
        if pair.seeds_needed:
            remedy = f"If the lead is real, about {_rough(pair.seeds_needed)} seeds would show it"
    if pair.interval and pair.interval.low * pair.interval.high > 0:
        margin += ". The interval excludes zero, but the count of wins is what decides"
    return f"{opening}, with a mean margin of {margin}. {remedy}."


def leaderboard(standings: Sequence[Standing], title: str) -> Table:
    """Columns with nothing to say, such as tokens when no model ran, are only exported."""
    rows = [
        line.as_dict()
        | {"name": line.agent + " *" * line.privileged}
        | dict(zip(("pnl_low", "pnl_high"), line.interval or (None, None), strict=True))
        for line in standings
    ]

    def if_any(key: str, heading: str) -> str | None:
        return heading if any(row[key] for row in rows) else None

    is_uneven = len({line.markets for line in standings}) > 1
    columns = [
        Column("name", "agent"),
        Column("place"),
        Column("pnl", "P&L", dollars),
        Column("pnl_low", if_any("interval", "95% from"), dollars),
        Column("pnl_high", if_any("interval", "to"), dollars),
        Column("return_pct", "return", "{:+.2f}%"),
        Column("versus_buy_and_hold", if_any("versus_buy_and_hold", "vs hold"), dollars),
        Column("trades", "trades", lambda count: f"{count:,.1f}".removesuffix(".0")),
        Column("refused_answers", "refused", "{:,}"),
        Column("refused_orders", if_any("refused_orders", "rejected"), "{:,}"),
        Column("markets", "seeds" if is_uneven else None),
        Column("ungraded", if_any("ungraded", "ungraded")),
        Column("tampered", if_any("tampered", "tampered")),
        Column("ruined", if_any("ruined", "ruined")),
        Column("market_sd", if_any("market_sd", "market sd"), "${:,.0f}"),
        Column("sampling_sd", if_any("market_sd", "sampling sd"), "${:,.0f}"),
        Column("tokens", if_any("tokens", "tokens"), "{:,}"),
        Column("cost_usd", if_any("cost_usd", "cost"), "${:,.4f}"),
        *map(Column, ("agent", "privileged", "episodes", "max_drawdown_pct")),
        *map(Column, ("calls", "seconds_per_call")),
    ]
    return Table(columns, rows, title=title, notes=list(_notes(standings, is_uneven)))


def _notes(standings: Sequence[Standing], is_uneven: bool) -> Iterator[str]:
    if any(line.privileged for line in standings):
        yield "* Privileged: it sees the simulator's hidden state, and takes no place."
    for line in standings:
        reasons = {"ungraded episode": line.ungraded, "tampered episode": line.tampered}
        if left_out := [counted(count, noun) for noun, count in reasons.items() if count]:
            yield f"Left out for {line.agent}: {listed(left_out)}."
    if is_uneven:
        yield "The means are over different seeds. Places and tests compare seed by seed."


def _rough(count: int) -> str:
    """Rounded up to two figures, which is all that such an estimate is worth."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return f"{-(-count // unit) * unit:,}"
