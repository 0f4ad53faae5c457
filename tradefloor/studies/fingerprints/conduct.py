"""What a version of an agent did, in one form for fingerprints, run folders and transcripts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from tradefloor.core.canonical import JsonObject, digest
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError
from tradefloor.integrations.assignment import Attempt
from tradefloor.integrations.payload import build_payload
from tradefloor.integrations.trader import answer_of
from tradefloor.recording.transcript import Transcript
from tradefloor.studies.folder import RunFolder
from tradefloor.studies.market import Market
from tradefloor.studies.order_log import OrderLog, answers_at, order_log, read_answer
from tradefloor.studies.rankings.standings import counts
from tradefloor.studies.runner import reenact
from tradefloor.studies.stored import damage_to
from tradefloor.trading.answer import Answer
from tradefloor.trading.orders import Order


class Decision(NamedTuple):
    day: int
    answer: Answer


class Sight(Protocol):
    def payload(self, step: int) -> JsonObject | None:
        """What the agent was shown at a step, if that is known."""


@dataclass(frozen=True)
class Retracing:
    """An episode that can be run again from its orders, so what was seen need not be stored."""

    market: Market
    log: OrderLog
    label: str

    def payload(self, step: int) -> JsonObject | None:
        floor = self.market.floor(self.log)
        while floor.begin():
            if floor.step == step:
                since = max((before for before in self.log[self.label] if before < step), default=0)
                return build_payload(floor.observe(self.label), since)
            floor.complete(answers_at(self.log, floor.step))
        return None


@dataclass(frozen=True)
class _Transcribed:
    rows: Mapping[int, JsonObject]

    def payload(self, step: int) -> JsonObject | None:
        return self.rows[step]["payload"] if step in self.rows else None


@dataclass(frozen=True)
class Conduct:
    """One agent's decisions in one episode, by step. A native agent's None is no decision."""

    market: str
    days: int
    decisions: Mapping[int, Decision]
    sight: Sight

    @cached_property
    def orders(self) -> dict[int, tuple[Order, ...]]:
        """What was ordered at each step at which anything was."""
        placed = {step: ordered(decision.answer) for step, decision in self.decisions.items()}
        return {step: orders for step, orders in placed.items() if orders}


@dataclass
class Behaviour:
    """One version of an agent. `episodes` holds the repeats on each market, by `market_key`."""

    name: str
    episodes: dict[str, list[Conduct]] = field(default_factory=dict)
    prompt: str | None = None
    left_out: list[str] = field(default_factory=list)

    def add(self, episode: Episode, conduct: Conduct, *, is_graded: bool = True) -> None:
        if is_graded:
            self.episodes.setdefault(market_key(episode), []).append(conduct)
        else:
            self.left_out.append(
                f"{conduct.market}, repeat {episode.repeat}, of {self.name} is ungraded or tampered"
            )


def ordered(answer: Answer) -> tuple[Order, ...]:
    """An answer's orders, without the actions that could not be read as one."""
    return tuple(order for order in answer.orders if not order.problem)


def market_key(episode: Episode) -> str:
    """Markets are matched by what they are, and not by what they were called."""
    return digest([episode.setting, episode.branch])


def prompt_of(transcript: Transcript) -> str | None:
    """The prompt that was declared, or else the first that a model was sent."""
    requests = map(transcript.request_of, transcript.calls.values())
    prompts = (request.instructions.get("system") for request in requests)
    prompt = transcript.header.get("instructions") or next(filter(None, prompts), None)
    return prompt if isinstance(prompt, str) else None


def folder_behaviours(folder: RunFolder) -> dict[str, Behaviour]:
    """Each agent of a run folder, by label. The folder is verified on the way."""
    run, behaviours = folder.load(), dict[str, Behaviour]()
    for result, played in reenact(run, folder):
        job, log = result.job, order_log(played.floor)
        days = {row["step"]: row["day"] for row in folder.ledger_rows(job) if "answer" in row}
        for label, card in result.scores.items():
            behaviour = behaviours.setdefault(label, Behaviour(f"{label} in {folder.path}"))
            if not behaviour.episodes and label in result.transcripts:
                behaviour.prompt = prompt_of(Transcript.load(folder.file(job.transcript(label))))
            decisions = {step: Decision(days[step], answer) for step, answer in log[label].items()}
            sight = Retracing(run.markets[job.market], log, label)
            conduct = Conduct(job.market, card.days, decisions, sight)
            behaviour.add(played.floor.episode(job.repeat), conduct, is_graded=counts(card))
    return behaviours


def transcript_behaviour(path: Path) -> Behaviour:
    transcript = Transcript.load(path)
    by_episode: dict[str, dict[int, JsonObject]] = {}
    for (episode_id, step), row in sorted(transcript.decisions.items()):
        by_episode.setdefault(episode_id, {})[step] = row
    episodes = [transcript.episodes[episode_id] for episode_id in by_episode]
    if not episodes or not all("steps_per_day" in episode.setting for episode in episodes):
        raise InputError(f"{path} holds no trading decisions; give the transcript of a trading run")
    with damage_to(path):
        behaviour, names = Behaviour(str(path), prompt=prompt_of(transcript)), _names(episodes)
        # Episodes that ran at once were written in no particular order.
        for episode in sorted(episodes, key=lambda e: (len(_seed(e)), _seed(e), e.repeat, e.id)):
            rows = by_episode[episode.id]
            decisions = {step: _decision(row) for step, row in rows.items()}
            days = 1 + max(decision.day for decision in decisions.values())
            conduct = Conduct(names[market_key(episode)], days, decisions, _Transcribed(rows))
            has_failed = any(decision.answer.failure for decision in decisions.values())
            behaviour.add(episode, conduct, is_graded=not has_failed)
    return behaviour


def _decision(row: JsonObject) -> Decision:
    """The orders are the recorded ones; the answer is read again only for what it said."""
    processed = row.get("processed", row["answer"])
    answer = answer_of(Attempt(row["answer"], processed, row.get("error"), row.get("failure")))
    orders = read_answer({"orders": row["orders"]}).orders
    return Decision(row["day"], answer._replace(orders=orders, usage=None))


def _seed(episode: Episode) -> str:
    return str(episode.setting.get("seed") or "")


def _names(episodes: Sequence[Episode]) -> dict[str, str]:
    """By `market_key`, a market's seed and branch, with part of the key if others share them."""
    names = {
        market_key(episode): f"{f'seed-{seed}' if seed else 'market'} {episode.branch}".strip()
        for episode, seed in zip(episodes, map(_seed, episodes), strict=True)
    }
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else f"{name} {key[:6]}" for key, name in names.items()}
