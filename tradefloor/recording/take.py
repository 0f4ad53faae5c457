"""One decision being recorded or replayed. Every call that its agent makes reports to it."""

import hashlib
import operator
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn

import orjson

from tradefloor.core.background import Overdue, in_thread, resolved, seconds_left
from tradefloor.core.canonical import Json, JsonObject, canonical
from tradefloor.core.errors import ProviderError, ReplayMiss, RunStopped
from tradefloor.core.redaction import describe, storable
from tradefloor.core.usage import NO_USAGE, Usage
from tradefloor.recording.calls import FUNCTION, WIRE, Reply, Request
from tradefloor.recording.episode_log import EpisodeLog
from tradefloor.recording.failures import Failure, failure_of, same_error
from tradefloor.recording.limits import Limits, Meter
from tradefloor.recording.masks import NO_MASK, Mask
from tradefloor.recording.mismatch import change, instructions_change
from tradefloor.recording.model_call import DeclaredCall, ModelCall
from tradefloor.recording.recorded_calls import RecordedCalls
from tradefloor.recording.result import AgentResult, as_json
from tradefloor.recording.rows import identity_of, is_required
from tradefloor.recording.scope import OUTERMOST, Lane, current_scope, running
from tradefloor.recording.scope import current_take as current_take
from tradefloor.recording.tool_log import ToolLog

_NO_CALLS = (
    "\nThe agent made no model call, so it was run again. If it is unchanged and is itself the "
    "model, or draws at random, record it with instructions=PROMPT."
)


class Take:
    """One decision: it is made, then `decide` or `serve` answers it, and `conclude` ends it.

    A decision that the transcript has finished must repeat exactly; any other goes on live.
    A refusal or a failure is kept, so a framework that swallows exceptions cannot hide it.

    A take with no payload is an episode's tear-down, which has calls and no row of its own.
    `allow` names the hosts that may be reached unrecorded.
    """

    def __init__(
        self,
        log: EpisodeLog,
        limits: Limits,
        step: int,
        day: int,
        payload: JsonObject | None,
        tools: Mapping[str, Callable[..., Json]],
        mask: Mask = NO_MASK,
        allow: Sequence[str] = (),
    ) -> None:
        self.log, self.limits, self.step, self.day = log, limits, step, day
        self.mask, self.allow, self.is_teardown = mask, allow, payload is None
        row = None if self.is_teardown else log.decision(step)
        self.recorded = None if row and "failure" in row and log.may_record else row
        self.is_live = log.may_record and self.recorded is None
        self.is_kept, self.is_over = bool(log.episode), False
        self.failure: str | None = None
        self.calls: list[ModelCall] = []
        self.meter, self.lane, self.lock = Meter(limits), Lane(), threading.Lock()
        used_tools = self.recorded.get("tools", []) if self.recorded else None
        self.tools = ToolLog(tools, used_tools)
        self._stop: RunStopped | None = None
        self._result: AgentResult | None = None  # from the answer until the decision is concluded
        self._used: list[JsonObject] = []  # call rows, fixed when the decision ends
        self._wasted = NO_USAGE  # what was billed for calls that were never answered
        self._payload = canonical(payload) if self.is_kept else b""  # the agent may change its own
        if row is None and not log.may_record and not self.is_teardown:
            self.refuse(log.absence())
        if row is not None and row["payload"].encode() != self._payload:
            self.refuse(change("the market", orjson.loads(row["payload"]), payload))

    # The decision

    def decide(
        self,
        solve: Callable[[], Any],
        postprocess: Callable[[Any], Any] | None = None,
        *,
        in_own_thread: bool = False,
    ) -> AgentResult:
        """Run the agent. On a thread of its own, even code that blocks can time out."""
        if self.recorded is not None and "failure" in self.recorded:
            return self.serve()
        if self.is_kept:
            _ = self.recorded_calls  # before any thread of the agent's asks for them
        answers: list[Json] = []  # raw and then processed, as far as the agent got
        run: Any = in_thread if in_own_thread and self.is_live else operator.call
        error, own_token, scope_token = None, current_take.set(self), current_scope.set(OUTERMOST)
        deadline_token = seconds_left.set(self.meter.seconds_left if self.is_live else None)
        running.add(self)
        try:
            answers.append(as_json(raw := resolved(run(solve))))
            answers.append(as_json(resolved(run(postprocess, raw))) if postprocess else answers[0])
        except Exception as raised:
            with suppress(ProviderError):
                self.raise_if_ended()
                self.blame(raised)
            error = describe(raised)
        finally:
            running.discard(self)
            seconds_left.reset(deadline_token)
            current_scope.reset(scope_token)
            current_take.reset(own_token)
            usage = self._end()
        self.raise_if_stopped()
        answer, processed = [*answers, None, None][:2]
        result = AgentResult(answer, processed, error, None, self.tools.uses, usage)
        if self.failure:
            result = AgentResult(failure=self.failure, tools=list(self.tools.uses), usage=usage)
        if self.recorded is not None:
            self._expect_result(AgentResult.from_row(self.recorded), result, bool(answers))
        elif self.is_kept and not self.failure and not self.is_teardown:
            self._expect_same_start()
        self._result = result
        return result

    def serve(self) -> AgentResult:
        """Give the recorded answer, without running the agent."""
        assert self.recorded is not None
        if used_tools := self.recorded.get("tools"):
            self.tools.serve(used_tools, self.refuse)
        self._result = AgentResult.from_row(self.recorded)
        self._result.usage = self._recorded_usage()
        return self._result

    def use(self, name: str, /, **arguments: Json) -> Json:
        """Use one of the task's tools."""
        self.raise_if_ended()  # an agent that has timed out must not go on changing things
        return self.tools.use(name, as_json(arguments), self.refuse)

    def conclude(self, orders: Json, outcome: Json) -> None:
        """Write the decision's row, or compare it with the recorded one."""
        result, self._result = self._result, None
        if result is not None and self.recorded is not None:
            self._expect("the reading of the answer", self.recorded["orders"], orders)
            self._expect("the outcome", self.recorded["outcome"], outcome)
        elif result is not None and self.is_kept:
            row = self.place("decision") | {"payload": orjson.Fragment(self._payload)}
            row["calls"] = sorted(call["key"] for call in self._used)
            if self._wasted != NO_USAGE:
                row["wasted"] = vars(self._wasted)
            fields = result.as_row() | {"orders": orders, "outcome": outcome}
            self.log.add(row | storable(fields), {})

    def release_calls(self) -> None:
        """Drop the answered calls, which refer to this take and so would keep it from being freed.

        One that is still under way stays, since it may yet withdraw itself.
        """
        self.calls = [call for call in self.calls if call.row is None]

    def _end(self) -> Usage:
        """Total the calls. One still unanswered fails the decision: it could not be replayed."""
        self.is_over = True
        self.meter.close()
        for call in list(self.calls):
            if call.row is None:
                self.failure = self.failure or call.trouble
                self._wasted += call.wasted
            else:
                self._used.append(call.row)
        return _total(self._used, self._wasted) if self.recorded is None else self._recorded_usage()

    # Calls

    def call(self, request: Request, send: Callable[[], Reply]) -> Json:
        """The response to a request: the recorded one, or else `send`'s, recorded on arrival."""
        return DeclaredCall(self, request).run(send)

    async def call_async(self, request: Request, send: Callable[[], Awaitable[Reply]]) -> Json:
        return await DeclaredCall(self, request).run_async(send)

    @cached_property
    def recorded_calls(self) -> RecordedCalls:
        payload = hashlib.sha256(self._payload).hexdigest()
        decision = {"episode": self.log.episode, "step": self.step, "payload": payload}
        return RecordedCalls(self.log, decision, self._call_rows(), self.mask)

    def place(self, kind: str) -> JsonObject:
        """The fields that put a row in this decision."""
        return {"type": kind, "episode": self.log.episode, "step": self.step, "day": self.day}

    def _call_rows(self) -> list[JsonObject]:
        """The decision's call rows. A finished one's leave out those of an abandoned attempt."""
        rows = self.log.calls(self.step)
        if self.recorded is None:
            return [row for row in rows if ("teardown" in row) == self.is_teardown]
        keys = self.recorded["calls"]
        return rows if len(rows) == len(keys) else [row for row in rows if row["key"] in keys]

    def _recorded_usage(self) -> Usage:
        assert self.recorded is not None
        wasted = self.recorded.get("wasted")
        return _total(self._call_rows(), Usage(**wasted) if wasted else NO_USAGE)

    # Comparing with the transcript

    def expect_known_agent(self, call: ModelCall) -> None:
        """Refuse a new episode whose first call's instructions differ from the recorded ones."""
        if any(other.seam == call.seam and not other.is_optional for other in self.calls):
            return
        is_comparable = not self.is_teardown and (call.seam != FUNCTION or self.log.version > 1)
        if is_comparable and (expected := self.log.expected_instructions(call.seam == WIRE)):
            instructions = call.as_stored().instructions
            if not any(self.mask.equal(known, instructions) for known in expected):
                self.refuse(instructions_change(expected, instructions))

    def _expect(self, subject: str, recorded: Json, value: Json, hint: str = "") -> None:
        if recorded != value and (sentence := change(subject, recorded, storable(value))):
            self.refuse(sentence + hint)

    def _expect_result(self, recorded: AgentResult, now: AgentResult, has_answered: bool) -> None:
        """Refuse a replay that differs, naming the earliest cause."""
        if now.error and same_error(recorded.error, now.error):
            now.error = recorded.error  # its text may hold a time or an id
        error, calls = now.error or now.failure, self.recorded_calls
        if not has_answered or recorded.answer is None:
            self._expect("the agent's error", recorded.error, error)
        required = [row["key"] for row in calls.rows if is_required(row)]
        if (made := sum(key not in calls.unused for key in required)) < len(required):
            self.refuse(f"the agent made {made} of the {len(required)} recorded model calls")
        self.tools.expect_all(self.refuse)
        self._expect("the answer", recorded.answer, now.answer, "" if required else _NO_CALLS)
        self._expect("the post-processing's error", recorded.error, error)
        self._expect("the post-processing", recorded.processed, now.processed)

    def _expect_same_start(self) -> None:
        """A resumed decision must repeat its first call. Later ones may differ, as tools rerun."""
        first = next(filter(is_required, self.recorded_calls.rows), None)
        if first and identity_of(first) not in map(identity_of, self._used):
            made = next((call for call in self.calls if call.is_metered), None)
            mismatch = made and self.recorded_calls.mismatch(made.as_stored(), [first])
            self.refuse(mismatch or "no call was made")

    # Trouble

    def stop(self, error: RunStopped) -> NoReturn:
        self._stop = self._stop or error
        raise self._stop

    def refuse(self, reason: str | None) -> NoReturn:
        self.raise_if_stopped()
        self.stop(ReplayMiss(self.log.refusal(self.step, self.day, reason or "the run changed")))

    def fail(self, failure: Failure) -> NoReturn:
        """Leave the episode ungraded, or stop the whole run if the key is bad."""
        if failure.is_bad_key:
            self.stop(failure.stop_error())
        self.failure = self.failure or failure.text
        raise ProviderError(self.failure)

    def blame(self, error: Exception) -> None:
        """Raise if an error stops the run or is the provider's. Return if it is the agent's own."""
        if isinstance(error, RunStopped):
            self.stop(error)
        if isinstance(error, Overdue):
            self.fail(Failure(f"the decision passed its timeout of {self.limits.timeout:g} s"))
        if failure := failure_of(error, in_model_call=False):
            self.fail(failure)

    @property
    def was_stopped(self) -> bool:
        return self._stop is not None or self.failure is not None

    def raise_if_stopped(self) -> None:
        if self._stop is not None:
            raise self._stop

    def raise_if_ended(self) -> None:
        self.raise_if_stopped()
        if self.failure or self.is_over:
            raise ProviderError(self.failure or "the decision is over")


def _total(calls: list[JsonObject], more: Usage) -> Usage:
    if not calls:
        return more
    first, *others = [Usage(**call["usage"]) for call in calls]
    return sum(others if more is NO_USAGE else [*others, more], first)
