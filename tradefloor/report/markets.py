"""What the report holds of one market and repeat, with every agent's episode on it."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tradefloor.backtest.actions import likely_splits
from tradefloor.core.canonical import Json, JsonObject
from tradefloor.engine.state import TICKS_PER_DAY, UNITS_PER_DOLLAR, Floats
from tradefloor.recording.transcript import Transcript
from tradefloor.report.conversations import Conversations
from tradefloor.report.events import shock_events
from tradefloor.report.traces import FILL_FIELDS, ORDER_FIELDS, closed_days, tape_of
from tradefloor.runs.folder import EpisodeResult, RunFolder
from tradefloor.tasks.trading.market import Market, SimulatedMarket
from tradefloor.trading.floor import Floor
from tradefloor.trading.scorecard import Scorecard
from tradefloor.trading.simulated import SimulatedVenue

_CARD_FIELDS = (
    *("days", "graded", "failure", "ruined", "tampered", "privileged", "too_lucky"),
    *("skill", "skill_ratio", "breakdown", "regression", "pnl", "return_pct", "equity_curve"),
    *("max_drawdown_pct", "sharpe", "volatility_pct", "time_in_market"),
    *("trades", "turnover", "impact_bps", "commissions", "financing"),
)


class UntradedMarket:
    """A market as it goes with nobody trading: its days, prices, news and scenario."""

    def __init__(self, market: Market) -> None:
        floor, closes = market.floor(["nobody"]), list[Floats]()
        while floor.venue.day < (market.days or math.inf) and floor.begin():
            floor.wait(floor.venue.steps_per_day)
            if floor.venue.day > len(closes):
                closes.append(floor.venue.bars("close", 1)[0])
        venue, self.tape, self.days = floor.venue, tape_of(floor), closed_days(floor)
        self.restated = _restatements(self.tape["close"], closes)
        self.tickers, self.steps_per_day = venue.tickers, venue.steps_per_day
        self.news = _news(floor, self.days)
        scenario = market.scenario if isinstance(market, SimulatedMarket) else None
        self.events = shock_events(scenario.items if scenario else (), self.days)
        self.dates = None
        if self.days and "date" in venue.macro(0):
            self.dates = [venue.macro(day)["date"] for day in range(self.days)]
        # A simulated tick is a minute. On real prices it is a bar, and days differ in length.
        self.minutes = TICKS_PER_DAY if isinstance(venue, SimulatedVenue) else None
        self._first_closes = _closes_before(floor, self.days)
        self._places = {item["id"]: place for place, item in enumerate(self.news) if item["id"]}
        self._times = [(item["day"], item["tick"]) for item in self.news]

    def content(self) -> JsonObject:
        fields = ("days", "tickers", "news", "events", "dates", "minutes", "restated")
        tape = {field: table.tolist() for field, table in self.tape.items()}
        news = [item | {"id": None} for item in self.news]
        own = {"tape": tape, "news": news, "first_closes": self._first_closes}
        return {field: getattr(self, field) for field in fields} | own

    def likely_splits(self) -> Iterator[str]:
        """On real prices, the overnight jumps that look like splits, and were counted as moves."""
        jumps = self.tape["close"][:, :-1] / self.tape["open"][:, 1:]
        for ticker, own in () if self.minutes else zip(self.tickers, jumps, strict=True):
            for day, terms in likely_splits(own, with_small=False):
                when = self.dates[day + 1] if self.dates else f"day {day + 1}"
                yield f"{ticker} on {when} ({terms})"

    def impact(self, tape: JsonObject) -> JsonObject:
        """By field and name, what an episode's orders added to the series that they changed."""
        impact: JsonObject = {}
        for field, series in tape.items():
            own = np.array(series)
            added = np.round(own - self.tape[field][:, : own.shape[1]], 4)
            if changed := added.any(axis=1).nonzero()[0].tolist():
                impact[field] = {str(name): added[name].tolist() for name in changed}
        return impact

    def stories_in(self, payload: JsonObject) -> list[int]:
        ids = (story["id"] for story in payload.get("stories", ()))
        return [self._places[key] for key in ids if key in self._places]

    def stories_between(self, last_step: int | None, step: int) -> list[int]:
        """Those that came out after one decision, and by the next. The first sees a day back."""
        if not self.minutes:
            return []
        start = 0 if last_step is None else self._published_by(last_step)
        return [i for i in range(start, self._published_by(step)) if "kind" in self.news[i]]

    def _published_by(self, step: int) -> int:
        day, part = divmod(step, self.steps_per_day)
        return bisect_right(self._times, (day, part * TICKS_PER_DAY // self.steps_per_day))


class DecisionGain(NamedTuple):
    """What a decision gained until the next: in skill, or on real prices in net worth."""

    gain: float
    day: int
    step: int
    gist: str


class EpisodeSummary(NamedTuple):
    """What the run's index takes from an episode. `makers` are its framework and models."""

    card: Scorecard
    daily_skills: list[float] | None
    outcomes: list[DecisionGain]
    makers: list[str]


class MarketEpisodes:
    """Gathers the episodes of one market and repeat. `content` is what record.js reads."""

    def __init__(self, folder: RunFolder, untraded: UntradedMarket, texts: Conversations) -> None:
        self.summaries: list[EpisodeSummary] = []
        self._folder, self._untraded, self._texts = folder, untraded, texts
        self._episodes: list[JsonObject] = []

    def add(self, result: EpisodeResult, trace: JsonObject) -> None:
        ledger, impact = self._folder.ledger_rows(result.job), self._untraded.impact(trace["tape"])
        for label, card in result.scores.items():
            rows = [row for row in ledger if row.get("agent") == label]
            transcript = Transcript(None)
            if label in result.transcripts:
                transcript = Transcript.load(self._folder.transcript(result.job, label))
            episode = self._episode(card, rows, trace["accounts"][label], transcript)
            self._episodes.append(episode | {"impact": impact})
        self._texts.end_episode(stored_bytes(self._folder, result))

    def content(self) -> JsonObject:
        # The last day may not have closed, if a live feed stopped.
        days = (1 + own["day"] for episode in self._episodes for own in episode["decisions"][-1:])
        last = {"days": max([self._untraded.days, *days])}
        return self._untraded.content() | last | {"episodes": self._episodes}

    def _episode(
        self, card: Scorecard, rows: list[JsonObject], account: JsonObject, transcript: Transcript
    ) -> JsonObject:
        made = [row for row in rows if row["type"] == "decision"]
        decisions = self._decisions(made, set(account["answered"]), transcript)
        gains = _gains(card, made, account["skills"])
        outcomes = []
        for decision, row, gain in zip(decisions, made, gains, strict=False):
            decision["gain"] = round(gain)
            if "is_brokers" not in decision:
                outcomes.append(DecisionGain(gain, row["day"], row["step"], _gist(row)))
        daily = None
        if (skills := account["skills"]) is not None:
            each = self._untraded.steps_per_day
            daily = [math.fsum(skills[day * each : (day + 1) * each]) for day in range(card.days)]
        self.summaries.append(EpisodeSummary(card, daily, outcomes, _makers(transcript)))
        figures, tickers = card.as_dict(), self._untraded.tickers
        return {
            "agent": card.name,
            "is_recorded": bool(transcript.header),
            "card": {field: figures[field] for field in _CARD_FIELDS},
            "daily_skills": daily and list(map(round, daily)),
            "gross": account["gross"],
            "net": [
                round((row["net_worth"] - row["cash"]) / UNITS_PER_DOLLAR)
                for row in rows
                if row["type"] == "close"
            ],
            "splits": [
                {"day": row["day"], "name": tickers.index(row["ticker"]), "quantity": shares}
                for row in rows
                if row["type"] == "corporate_action" and (shares := row["quantity"])
            ],
            "orders": _columns(ORDER_FIELDS, account["orders"]),
            "fills": _columns(FILL_FIELDS, account["fills"]),
            "decisions": decisions,
        }

    def _decisions(
        self, rows: list[JsonObject], answered: set[int], transcript: Transcript
    ) -> list[JsonObject]:
        places = {place[1]: place for place in transcript.decisions}
        decisions, last_step = [], None
        for row in rows:
            step, answer = row["step"], row["answer"]
            recorded = transcript.decisions[places[step]] if step in places else None
            decision = {"day": row["day"], "step": step}
            decision["document"] = self._texts.add(len(self._episodes), row, transcript, recorded)
            decision |= {kind: answer[kind] for kind in ("error", "failure") if kind in answer}
            if recorded:
                decision["stories"] = self._untraded.stories_in(recorded["payload"])
            else:
                decision["stories"] = self._untraded.stories_between(last_step, step)
            if step not in answered:
                decision["is_brokers"] = True
            decisions.append(decision)
            last_step = step
        return decisions


def stored_bytes(folder: RunFolder, result: EpisodeResult) -> int:
    transcripts = (folder.transcript(result.job, label) for label in result.transcripts)
    return sum(path.stat().st_size for path in (folder.file(result.job.ledger), *transcripts))


def _gains(card: Scorecard, decisions: list[JsonObject], skills: list[float] | None) -> list[float]:
    if skills is not None:
        spans = pairwise([*(row["step"] for row in decisions), len(skills)])
        return [math.fsum(skills[start:end]) for start, end in spans]
    if not card.counts:
        return []
    worths = [*(row["observation"]["net_worth"] for row in decisions), card.final_net_worth]
    return [after - before for before, after in pairwise(worths)]


def _gist(decision: JsonObject) -> str:
    answer = decision["answer"]
    names = list(dict.fromkeys(check["ticker"] for check in decision["checks"]))
    traded = f"Orders in {', '.join(names)}" if names else "No orders"
    return str(answer.get("error") or answer.get("said") or traded)


def _columns(fields: tuple[str, ...], rows: list[list[Json]]) -> JsonObject:
    """Columns compress far better than rows."""
    return {field: [row[place] for row in rows] for place, field in enumerate(fields)}


def _makers(transcript: Transcript) -> list[str]:
    framework = [transcript.header.get(field) for field in ("framework", "framework_version")]
    models = {str(call["model"]) for call in transcript.calls.values() if call.get("model")}
    return [" ".join(map(str, filter(None, framework))), *sorted(models)]


def _news(floor: Floor, days: int) -> list[JsonObject]:
    """In order of time. A story has its kind, and the log returns at once and still to come."""
    venue = floor.venue
    stories = venue.engine.stories() if isinstance(venue, SimulatedVenue) else []
    truths = {
        story.id: {
            "kind": story.kind,
            "reaction": round(story.reaction[story.ticker], 5),
            "unpriced": round(story.unpriced[story.ticker], 5),
        }
        for story in stories
    }
    items = sorted(venue.news(days + 1), key=lambda item: item[:2])
    return [item._asdict() | {"tickers": None} | truths.get(item.id, {}) for item in items]


def _restatements(tape: Floats, closes: list[Floats]) -> JsonObject:
    """For each name with a split, what each day's prices have since been multiplied by."""
    ratios = np.nan_to_num(tape / np.array(closes).T.reshape(tape.shape), nan=1.0)
    split = np.flatnonzero((np.abs(ratios - 1) > 0.001).any(axis=1)).tolist()
    return {str(name): ratios[name].tolist() for name in split}


def _closes_before(floor: Floor, days: int) -> list[float] | None:
    """Each name's close before day 0, if it is known."""
    venue = floor.venue
    if len(closes := venue.bars("close", days + 1)) > days:
        return closes[0].tolist()  # type: ignore[no-any-return]
    if isinstance(venue, SimulatedVenue):
        return [instrument.initial_price for instrument in venue.engine.universe]
    return None
