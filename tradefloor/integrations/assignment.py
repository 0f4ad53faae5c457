"""An agent at work in one episode: each task is attempted, judged by its setter, and concluded."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
from pydantic_core import to_jsonable_python

from tradefloor.core.background import resolved
from tradefloor.core.canonical import Json, JsonObject, canonical
from tradefloor.core.errors import ProviderError, RunStopped
from tradefloor.core.redaction import describe
from tradefloor.core.usage import Usage
from tradefloor.integrations.task import Task, Tool
from tradefloor.recording.take import Reel, Take, current_take

Postprocess = Callable[[Any, JsonObject], Any]


@dataclass
class Attempt:
    """What came of a task. `processed` is the answer after post-processing, and is what counts.

    `error` is the agent's own; `failure` is its provider's. `tools` lists the task's tools as used.
    """

    answer: Json = None
    processed: Json = None
    error: str | None = None
    failure: str | None = None
    tools: list[JsonObject] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    def as_row(self) -> JsonObject:
        """The fields of the decision's row. `processed` is stored only if it differs."""
        optional = {"error": self.error, "failure": self.failure, "tools": self.tools}
        row = {"answer": self.answer} | {name: value for name, value in optional.items() if value}
        return row if self.processed == self.answer else row | {"processed": self.processed}


class Assignment:
    """With no `solve`, the recorded answers are served and none of the agent's code runs."""

    def __init__(
        self,
        reel: Reel,
        solve: Callable[[Task], Any] | None,
        postprocess: Postprocess | None,
        resources: ExitStack,
    ) -> None:
        self._reel, self._solve, self._postprocess = reel, solve, postprocess
        self._resources = resources
        self._pending: tuple[Take, Attempt] | None = None

    def attempt(self, task: Task) -> Attempt:
        """Put a task to the agent. Only a refusal to replay, or the like, is raised."""
        take = Take(self._reel, task.step, task.day, task.payload)
        if take.recorded is not None and (self._solve is None or "failure" in take.recorded):
            attempt = _served(take, task)
        else:
            attempt = self._solved(take, task)
        attempt.usage = take.usage
        self._pending = take, attempt
        return attempt

    def conclude(self, orders: Json, outcome: Json) -> None:
        """Record what the last attempt was taken to ask for, and what became of that."""
        if self._pending is not None:
            (take, attempt), self._pending = self._pending, None
            take.expect("the reading of the answer", "orders", orders)
            take.expect("the outcome", "outcome", outcome)
            take.finish(attempt.as_row() | {"orders": orders, "outcome": outcome})

    def close(self) -> None:
        self._resources.close()

    def _solved(self, take: Take, task: Task) -> Attempt:
        assert self._solve is not None
        attempt = Attempt()
        tools = tuple(_logged(tool, attempt.tools) for tool in task.tools)
        token = current_take.set(take)
        try:
            answer = resolved(self._solve(replace(task, tools=tools) if tools else task))
            attempt.answer = attempt.processed = as_json(answer)
            if self._postprocess is not None:
                attempt.processed = None
                attempt.processed = as_json(resolved(self._postprocess(answer, task.payload)))
        except RunStopped:
            raise
        except ProviderError as error:
            attempt.failure = describe(error)
        except Exception as error:
            attempt.error = describe(error)
        finally:
            current_take.reset(token)
        take.raise_if_stopped()
        row = attempt.as_row()
        take.expect("the agent's error", "error", attempt.error)
        take.expect_all_calls()
        take.expect("the answer", "answer", attempt.answer)
        take.expect("the post-processing", "processed", row.get("processed"))
        return attempt


def _served(take: Take, task: Task) -> Attempt:
    """The recorded attempt. Its tools are used again, since they may change the task's state."""
    row = take.recorded
    assert row is not None
    take.skip_calls()
    tools = {tool.name: tool for tool in task.tools}
    for use in row.get("tools", ()):
        if use["name"] in tools:
            tools[use["name"]](**use["arguments"])
    processed = row.get("processed", row["answer"])
    return Attempt(
        row["answer"], processed, row.get("error"), row.get("failure"), row.get("tools", [])
    )


def _logged(tool: Tool, log: list[JsonObject]) -> Tool:
    def use(**arguments: Json) -> Json:
        result = tool(**arguments)
        log.append(as_json({"name": tool.name, "arguments": arguments, "result": result}))
        return result

    return replace(tool, function=use)


def as_json(value: Any) -> Json:
    """An answer as it will be read back from a transcript."""
    try:
        return orjson.loads(canonical(value))
    except TypeError:
        return orjson.loads(canonical(to_jsonable_python(value, fallback=lambda item: item.item())))
