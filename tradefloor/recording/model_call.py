"""One call, from its look-up in the transcript, through its tries, to its row."""

import asyncio
import hashlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import orjson

from tradefloor.core.background import Overdue
from tradefloor.core.canonical import Json, JsonObject, canonical, digest
from tradefloor.core.errors import RunStopped
from tradefloor.core.redaction import scrubbed_part, storable
from tradefloor.core.usage import NO_USAGE, Usage
from tradefloor.recording import version1
from tradefloor.recording.calls import FUNCTION, WIRE, Reply, Request
from tradefloor.recording.failures import Failure, failure_of, restored_error, stored_error
from tradefloor.recording.prices import usage_of
from tradefloor.recording.rows import Identity
from tradefloor.recording.scope import current_scope, lane_of, within

if TYPE_CHECKING:
    from tradefloor.recording.take import Take

_ABANDONED = "a call was abandoned, or its connection failed, before the answer came"


class ModelCall:
    """A call to a model or a tool. `row` is None until it is answered, and `trouble` is why.

    A call that is not `is_metered`, such as a tool's, is outside budgets and its errors are the
    agent's. One that `is_optional` need not be made again in a replay.
    """

    def __init__(
        self, take: "Take", request: Request, *, is_metered: bool = True, is_optional: bool = False
    ) -> None:
        take.raise_if_ended()
        self.take, self.request, self.seam = take, request, request.seam
        self.scope, self.is_metered = current_scope.get(), is_metered
        self.is_optional = is_optional or self.scope.is_in_tool
        self.row: JsonObject | None = None
        self.is_done, self.trouble = False, _ABANDONED
        self.wasted = NO_USAGE  # what failed tries were billed for
        self._live: Reply | None = None
        self._requests_sent, self._started = 0, 0.0
        self._backoff: float | None = None  # seconds before the next try, once one has failed
        self.key = self.lane = ""
        if take.is_kept:
            self.lane = (name := lane_of(take).name) and digest(name)[:12]
            self._contents = [*map(scrubbed_part, [request.instructions, *request.conversation])]
            self.identity = _identity(self.seam, self._contents)
            self._look_up()
        if self.row is None and take.is_live and take.is_kept:
            self.key = take.recorded_calls.new_key(self.identity)
        self.is_done = self.row is not None
        take.calls.append(self)

    def run(self, send: Callable[[], Any]) -> Any:
        """The recorded response, or else `send`'s, recorded on arrival."""
        while not self.is_done:
            if wait := self.admit():
                self.take.limits.clock.sleep(wait)
            with self.trying():
                self.record(self.receive(send()))
        return self.response()

    async def run_async(self, send: Callable[[], Awaitable[Any]]) -> Any:
        while not self.is_done:
            if wait := self.admit():
                await asyncio.to_thread(self.take.limits.clock.sleep, wait)
            with self.trying():
                self.record(self.receive(await send()))
        return self.response()

    # Finding it

    def identities(self) -> Iterator[Identity]:
        yield self.identity
        if self.take.log.version == 1:
            request = self._in_version_1()
            parts = [request.instructions, *request.conversation]
            yield _identity(self.seam, [version1.scrubbed(canonical(part)) for part in parts])

    def as_stored(self) -> Request:
        instructions, *conversation = map(orjson.loads, self._contents)
        return Request(self.seam, instructions, conversation)

    def _in_version_1(self) -> Request:
        instructions = {k: v for k, v in self.request.instructions.items() if k != "source"}
        return replace(self.request, instructions=instructions)

    def _look_up(self) -> None:
        take = self.take
        self.row = take.recorded_calls.claim(self, is_finished=not take.is_live)
        if self.row is None and not take.is_live:
            self._missed()
        elif self.row is None and self.is_metered and not self.is_optional:
            take.expect_known_agent(self)
        elif (order := (self.row or {}).get("field_order")) and order != self.request.field_order():
            take.refuse("the order of the fields in the answer schema or in a tool's changed")

    def _missed(self) -> None:
        """Refuse a call that is not recorded, unless it is optional and another decision has it."""
        if self.is_optional and (row := self.take.log.call_like(list(self.identity))):
            self.row = row
        else:
            self.take.refuse(self.take.recorded_calls.mismatch(self.as_stored()))

    # Making it

    def admit(self) -> float:
        """Check the budget, the rate limit and the deadline. Returns the seconds to wait."""
        take, declared = self.take, self.scope.declared
        take.raise_if_ended()
        self._started = take.limits.clock.now()
        if not take.is_live or not self.is_metered:
            return self._backoff or 0.0
        if self._backoff is None and declared is not None and declared.pass_admission():
            return 0.0
        try:
            wait, self._started = take.meter.admit(self.request, self._backoff)
        except (RunStopped, Overdue) as error:
            take.blame(error)
            raise
        return wait

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            with within(**self._scope_of_a_try()):
                yield
        except Exception as error:
            self._recover(error)

    def receive(self, response: Any) -> Reply | None:
        """What to record of a try's response, or None if nothing."""
        return cast(Reply, response)

    def record(self, reply: Reply | None, **fields: Json) -> None:
        """Write a live answer's row."""
        if reply is None:
            return
        take = self.take
        seconds = max(take.limits.clock.now() - self._started, 0.0)
        usage = self._usage(reply, seconds)
        if self.is_metered:
            take.meter.settle(usage)
        row = {"model": reply.model, "usage": vars(usage + self.wasted), "key": self.key} | fields
        if take.is_kept:
            seam, instructions, *conversation = self.identity
            row |= {"seam": seam, "instructions": instructions, "conversation": conversation}
            row["response"] = storable(reply.response)
            labels = {"lane": self.lane, "role": self._role, "teardown": take.is_teardown}
            labels["field_order"] = self.request.field_order()
            labels["optional"] = self.is_optional and bool(usage.calls)
            row |= take.place("call") | {name: value for name, value in labels.items() if value}
            parts = dict(zip(self.identity[1:], map(orjson.loads, self._contents), strict=True))
            try:
                take.log.add(row, parts)
            except RunStopped as error:
                take.stop(error)
        self.row, self._live, self.is_done = row, reply, True

    def response(self) -> Any:
        """The answer, as a copy that the agent may change. A live one is never redacted."""
        if self.row is not None and "error" in self.row:
            raise restored_error(self.row["error"])
        if self._live is not None and not (self.take.is_kept and self.row):
            return self._live.response
        assert self.row is not None
        return orjson.loads(canonical(self._live.response if self._live else self.row["response"]))

    def _usage(self, reply: Reply, seconds: float = 0.0) -> Usage:
        asked = self.request.instructions.get("model")
        return usage_of(reply, seconds, self.take.limits.prices, asked)

    def _scope_of_a_try(self) -> dict[str, Any]:
        return {}

    def _recover(self, error: Exception) -> None:
        """Record an error that is the agent's own, prepare another try, or else raise."""
        self.take.raise_if_ended()
        if isinstance(error, RunStopped | Overdue):
            self.take.blame(error)
        if self.take.is_live and self.take.meter.seconds_left() <= 0:
            self.take.blame(Overdue())
        if failure := failure_of(error, in_model_call=self.is_metered):
            self._retry(failure)
        else:
            self.record(Reply(None, is_model_call=self.is_metered), error=stored_error(error))

    def _retry(self, failure: Failure) -> None:
        take = self.take
        self._requests_sent += failure.requests
        jitter = int(self.key[:2] or "0", 16) / 256  # episodes that fail together retry apart
        delay = failure.delay(self._requests_sent, take.limits.clock.now(), jitter)
        has_acted = not self.request.repeatable or (self.seam == FUNCTION and take.tools.uses)
        if delay is None or has_acted or delay >= take.meter.seconds_left():
            take.fail(failure)
        self._backoff, self.trouble = delay, failure.text

    @cached_property
    def _role(self) -> str | None:
        """LangGraph names the running node, even in a graph that a plain function runs."""
        if self.scope.role or not (module := sys.modules.get("langchain_core.runnables.config")):
            return self.scope.role
        metadata = (module.var_child_runnable_config.get() or {}).get("metadata", {})
        name = metadata.get("lc_agent_name") or metadata.get("langgraph_node")
        return name and str(name)


class DeclaredCall(ModelCall):
    """A call as an adapter describes it, or a function that is said to be the model.

    A description may leave something out. So if answering the call sends a model request over
    HTTP, that request is recorded in its place, and a replay has the client build it again. Only a
    model that is not reached over HTTP is recorded by its description, and not run in replay.

    With `has_fallback`, a request that fails is left to the client, which has another model to ask.
    """

    def __init__(self, take: "Take", request: Request, *, has_fallback: bool = False) -> None:
        self.has_fallback, self.is_framework_call = has_fallback, request.seam != FUNCTION
        self.failed: list[tuple[ModelCall, Failure, Reply]] = []  # kept until a fallback answers
        self.has_sent = False
        self._holds_admission = False
        super().__init__(take, request)

    def pass_admission(self) -> bool:
        """True once: the first request that this call sends was counted when the call was."""
        with self.take.lock:
            held, self._holds_admission = self._holds_admission, False
        return held

    def admit(self) -> float:
        is_first = self._backoff is None
        wait = super().admit()
        self._holds_admission |= is_first
        return wait

    def receive(self, reply: Reply) -> Reply | None:
        self.take.raise_if_stopped()
        if not self.has_sent:
            return reply
        for call, _, failed_reply in self.failed:
            call.record(failed_reply)
        self._live = reply
        self._withdraw()
        return None

    def record(self, reply: Reply | None, **fields: Json) -> None:
        if reply is not None and not self.take.is_live:
            self.take.refuse(self.take.recorded_calls.mismatch(self.as_stored()))
        if self.seam == FUNCTION and self.take.tools.uses:
            fields["tools"] = list(self.take.tools.uses)
        super().record(reply, **fields)

    def response(self) -> Json:
        if self.row is not None and "tools" in self.row and not self.take.tools.uses:
            self.take.tools.serve(self.row["tools"], self.take.refuse)
        return super().response()

    def _scope_of_a_try(self) -> dict[str, Any]:
        return {"declared": self}

    def _missed(self) -> None:
        unused = list(self.take.recorded_calls.unused.values())
        if not any(row["seam"] == WIRE and row["usage"]["calls"] for row in unused):
            super()._missed()

    def _recover(self, error: Exception) -> None:
        if self.failed and not isinstance(error, RunStopped):
            failed, self.failed = self.failed, []
            for call, _, _ in failed:
                self.wasted += call.wasted
                self.take.calls.remove(call)
            self._retry(failed[-1][1])
        elif self.has_sent:
            self._withdraw()
            raise error
        else:
            super()._recover(error)

    def _withdraw(self) -> None:
        """Withdraw this call, since the HTTP requests that it sent were recorded instead."""
        self.is_done = True
        self.take.calls.remove(self)
        if self.pass_admission() and self.take.is_live:
            self.take.meter.settle(Usage())


class ToolCall(ModelCall):
    """A use of a recorded tool."""

    def __init__(self, take: "Take", request: Request) -> None:
        super().__init__(take, request, is_metered=False, is_optional=True)

    def _scope_of_a_try(self) -> dict[str, Any]:
        return {"is_in_tool": True, "declared": None}


def _identity(seam: str, contents: list[bytes]) -> Identity:
    return seam, *(hashlib.sha256(content).hexdigest() for content in contents)
