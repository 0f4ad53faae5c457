"""One decision being recorded or replayed. Every seam feeds its model calls through here."""

import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from typing import NoReturn

import orjson

from tradefloor.core.canonical import Json, JsonObject, canonical, digest
from tradefloor.core.clock import Clock
from tradefloor.core.episode import Episode
from tradefloor.core.errors import ReplayMiss, RunStopped
from tradefloor.core.usage import Usage
from tradefloor.recording.calls import Reply, Request
from tradefloor.recording.mismatch import change, episode_change, request_change
from tradefloor.recording.transcript import Transcript


@dataclass(frozen=True)
class Reel:
    """One episode's place in a transcript. `may_record` is false in replay."""

    transcript: Transcript
    header: JsonObject
    episode: Episode
    may_record: bool
    clock: Clock

    def add(self, row: JsonObject, parts: list[Json]) -> None:
        self.transcript.add(self.header, self.episode, row, parts)


class Take:
    """A finished decision in the transcript must repeat exactly; an unfinished one goes on live."""

    def __init__(self, reel: Reel, step: int, day: int, payload: JsonObject) -> None:
        self._reel, self._step, self._day = reel, step, day
        self._payload = canonical(payload)  # as it was before the agent could change it
        self._lock = threading.Lock()
        self._occurrences: Counter[str] = Counter()
        self._used: dict[str, JsonObject] = {}  # call rows, by key
        self._stop: RunStopped | None = None
        transcript, episode = reel.transcript, reel.episode
        row = transcript.decisions.get((episode.id, step))
        self.recorded = None if row and row.get("failure") and reel.may_record else row
        self.is_live = reel.may_record and self.recorded is None
        if self.recorded is None and not reel.may_record:
            if episode.id not in transcript.episodes:
                self.refuse(episode_change(transcript.episodes.values(), episode))
            self.refuse('the recording has no decision here; continue it with mode="record"')
        if row is not None and canonical(row["payload"]) != self._payload:
            self.refuse(change("the market", row["payload"], payload) or "the market changed")

    @property
    def usage(self) -> Usage:
        return sum((Usage(**call["usage"]) for call in self._used.values()), Usage())

    def call(self, request: Request, send: Callable[[], Reply]) -> Json:
        """The response to a request: the recorded one, or else `send`'s, recorded on arrival."""
        key, call = self._look_up(request)
        if call is None:
            started = self._reel.clock.now()
            call = self._record(key, request, send(), started)
        return _copy(call["response"])

    async def call_async(self, request: Request, send: Callable[[], Awaitable[Reply]]) -> Json:
        key, call = self._look_up(request)
        if call is None:
            started = self._reel.clock.now()
            call = self._record(key, request, await send(), started)
        return _copy(call["response"])

    def skip_calls(self) -> None:
        """Count the recorded calls as made, when the recorded answer is served whole."""
        assert self.recorded is not None
        self._used = {key: self._reel.transcript.calls[key] for key in self.recorded["calls"]}

    def refuse(self, reason: str) -> NoReturn:
        """Stop the run. The refusal is kept, so a framework that swallows it cannot hide it."""
        place = f"{self._reel.transcript.path}, day {self._day}, step {self._step}"
        self._stop = self._stop or ReplayMiss(f"{place}: {reason}")
        raise self._stop

    def raise_if_stopped(self) -> None:
        if self._stop is not None:
            raise self._stop

    def expect(self, subject: str, field: str, value: Json) -> None:
        """In a replay, refuse a value that differs from a field of the recorded decision."""
        if self.recorded is not None and canonical(self.recorded.get(field)) != canonical(value):
            self.refuse(change(subject, self.recorded.get(field), _copy(value)) or subject)

    def expect_all_calls(self) -> None:
        if self.recorded is not None and len(self._used) < (count := len(self.recorded["calls"])):
            self.refuse(f"the agent made {len(self._used)} of the {count} recorded model calls")

    def finish(self, fields: JsonObject) -> None:
        """Write the decision's row, unless it is a replay of one."""
        if self.is_live and self._reel.transcript.path:
            row = self._row("decision") | {"payload": orjson.loads(self._payload)}
            self._reel.add(row | {"calls": sorted(self._used)} | fields, [])

    def _look_up(self, request: Request) -> tuple[str, JsonObject | None]:
        self.raise_if_stopped()
        transcript, episode = self._reel.transcript, self._reel.episode.id
        identity = {
            "episode": episode,
            "payload": digest(orjson.Fragment(self._payload)),
            "instructions": request.instructions_digest,
            "conversation": [digest(message) for message in request.conversation],
        }
        with self._lock:
            self._occurrences[alike := digest(identity)] += 1
            key = digest(identity | {"occurrence": self._occurrences[alike]})
            if (call := transcript.calls.get(key)) is not None:
                self._used[key] = call
        if call is None and not self.is_live:
            unused = [
                c for c in transcript.calls_of(episode, self._step) if c["key"] not in self._used
            ]
            self.refuse(request_change(map(transcript.request_of, unused), request))
        return key, call

    def _record(self, key: str, request: Request, reply: Reply, started: float) -> JsonObject:
        seconds = round(self._reel.clock.now() - started, 3)
        call = self._row("call") | {
            "key": key,
            "seam": request.seam,
            "instructions": request.instructions_digest,
            "conversation": [digest(message) for message in request.conversation],
            "response": _copy(reply.response),
            "model": reply.model,
            "usage": asdict(
                Usage(1, reply.input_tokens, reply.output_tokens, reply.cost_usd, seconds)
            ),
        }
        try:
            self._reel.add(call, _copy([request.instructions, *request.conversation]))
        except RunStopped as error:
            self._stop = error
            raise
        self._used[key] = call
        return call

    def _row(self, kind: str) -> JsonObject:
        return {
            "type": kind,
            "episode": self._reel.episode.id,
            "step": self._step,
            "day": self._day,
        }


def _copy(value: Json) -> Json:
    """A value as it will be read back, so that a live run and its replay see the same thing."""
    return orjson.loads(canonical(value))


# Seams find the decision that a call belongs to here, so concurrent episodes never mix.
current_take: ContextVar[Take | None] = ContextVar("current_take", default=None)
