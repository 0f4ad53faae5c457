"""The report of a run, made from its folder alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path, PurePosixPath

from tradefloor.core.canonical import Json, JsonObject
from tradefloor.core.storage import write_whole
from tradefloor.engine.state import PRICE_FACTORS
from tradefloor.report.evidence import FILL_FIELDS, ORDER_FIELDS, Sitting, scenario_events
from tradefloor.report.page import data_blocks, render_page
from tradefloor.report.provenance import run_facts, run_provenance
from tradefloor.studies import leaderboard
from tradefloor.studies.folder import Run, RunFolder
from tradefloor.studies.market import Market, play
from tradefloor.studies.ranking import Ranking
from tradefloor.studies.runner import reenact
from tradefloor.studies.standings import Standing, counts
from tradefloor.studies.statistics import mean
from tradefloor.trading.scorecard import Scorecard
from tradefloor.trading.strategies import StrategySpec

REPORT_NAME = "report.html"
_STYLES = ("charts.css", "run.css")
_SCRIPTS = (
    *("format.js", "charts.js", "conversation.js", "record.js", "overview.js", "agent.js"),
    *("search.js", "decision.js", "inspector.js", "run.js"),
)

Curve = Sequence[float]


def write_report(
    folder: RunFolder | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    on_close: Callable[[], None] | None = None,
) -> Path:
    """Write a run's report, by default into its folder, and return the file's path.

    Each episode is run again from the record, so a folder that fails `verify` gets no report.
    """
    folder = folder if isinstance(folder, RunFolder) else RunFolder(folder)
    run = folder.load()
    ranking = Ranking.of(run)
    page = render_page(
        "run.html",
        styles=_STYLES,
        scripts=_SCRIPTS,
        data=data_blocks(_documents(run, folder, ranking, on_close)),
        facts=run_facts(run),
        verdict=re.split(r"(?<=[:.]) ", ranking.verdict, maxsplit=1),
        ranking=ranking,
        position=_interval_scale(ranking.standings),
        words=leaderboard,
        provenance=run_provenance(run, folder),
    )
    path = folder.file(PurePosixPath(REPORT_NAME)) if out is None else Path(out)
    write_whole(path, page)
    return path


def _documents(
    run: Run, folder: RunFolder, ranking: Ranking, on_close: Callable[[], None] | None
) -> Iterator[tuple[str, Json]]:
    """Each sitting, one at a time so that only one is in memory, and then the index of them."""
    agents = [line.agent for line in ranking.standings]
    cards: dict[str, list[Scorecard]] = {name: [] for name in run.markets}
    names = (result.job.market for result in run.results for _ in result.scores)
    for name, card in zip(names, ranking.scorecards, strict=True):
        cards[name].append(card)
    has_repeats = any(result.job.repeat for result in run.results)
    held: dict[str, Curve] = {}
    index: list[JsonObject] = []
    episodes = reenact(run, folder, on_close)
    for (name, repeat), group in groupby(episodes, lambda episode: episode[0].job[:2]):
        sitting, market = Sitting(folder), run.markets[name]
        for result, played in group:
            sitting.add(result, played.floor)
        if name not in held:
            held[name] = _buy_and_hold(market, cards[name], ranking.benchmark)
        content = sitting.as_dict()
        events = scenario_events(getattr(market, "scenario", None), content["days"])
        yield f"sitting-{len(index)}", content | {"benchmark": held[name], "events": events}
        returns = {c.name: c.return_pct for c in cards[name] if c.repeat == repeat and counts(c)}
        title = re.sub("^seed-", "seed ", name) + f", repeat {repeat}" * has_repeats
        index.append(
            {"market": name, "repeat": repeat, "title": title, "problems": sitting.problems}
            | {"returns": [returns.get(agent) for agent in agents]}
        )
    labels = dict.fromkeys(card.name for card in run.scorecards)
    summary = {
        "agents": agents,
        "colours": [label for label in labels if label != ranking.benchmark],
        "benchmark": ranking.benchmark,
        "sittings": index,
        "mean": _means(run, agents, cards, held) if len(index) > 1 else None,
        "factors": PRICE_FACTORS,
        "order_fields": ORDER_FIELDS,
        "fill_fields": FILL_FIELDS,
    }
    yield "run", summary


def _buy_and_hold(market: Market, cards: list[Scorecard], benchmark: str | None) -> Curve:
    """The benchmark's equity curve. If it was not entered, it trades the market now."""
    for card in cards:
        if card.name == benchmark and counts(card):
            return card.equity_curve
    return play(market, {"hold": StrategySpec.hold()}).scores["hold"].equity_curve


def _means(
    run: Run, agents: list[str], cards: dict[str, list[Scorecard]], held: dict[str, Curve]
) -> JsonObject | None:
    """Mean returns day by day, weighed as the leaderboard's are, so that they end at its figures."""
    lengths = {len(curve) for curve in held.values()}
    if len(lengths) > 1:
        return None

    def curve_of(agent: str) -> list[float]:
        repeats = (
            [_returns(card.equity_curve) for card in group if card.name == agent and counts(card)]
            for group in cards.values()
        )
        return _mean_curve([_mean_curve(curves) for curves in repeats if curves])

    days = lengths.pop() - 1
    first, *others = (
        scenario_events(getattr(market, "scenario", None), days) for market in run.markets.values()
    )
    return {
        "title": f"Mean of {len(held):,} seeds" if others else "Mean of the repeats",
        "curves": [(agent, curve) for agent in agents if (curve := curve_of(agent))],
        "benchmark": _mean_curve([_returns(curve) for curve in held.values()]),
        "events": first if all(events == first for events in others) else [],
    }


def _returns(equity: Curve) -> list[float]:
    return [100 * (worth - equity[0]) / equity[0] for worth in equity]


def _mean_curve(curves: Sequence[Curve]) -> list[float]:
    return [mean(values) for values in zip(*curves, strict=True)]


def _interval_scale(standings: Sequence[Standing]) -> Callable[[float], str]:
    """Where a P&L falls across a plot that takes in zero and every interval."""
    ends = [0.0, *(end for line in standings for end in line.interval or [line.pnl or 0.0])]
    low, span = min(ends), max(ends) - min(ends) or 1.0
    return lambda pnl: f"{4 + 92 * (pnl - low) / span:.1f}%"
