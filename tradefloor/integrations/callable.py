"""The adapter for a plain function, sync or async."""

import inspect
from collections.abc import Callable
from typing import Any, Unpack

from tradefloor.core.background import resolved
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError, shown
from tradefloor.integrations.adapter import Adapter, Options
from tradefloor.integrations.assignment import Assignment, as_json
from tradefloor.integrations.task import Task
from tradefloor.recording.calls import AdapterInfo, Reply, Request
from tradefloor.recording.take import current_take


class CallableAdapter(Adapter):
    """The function is itself the model call: it is recorded whole, and is not run in replay."""

    def __init__(self, function: Callable[..., Any], **options: Unpack[Options]) -> None:
        if not callable(function):
            raise InputError(f"callable_agent was given {shown(function)}; give a function")
        self._function = function
        self._wanted = inspect.signature(function).parameters.keys() & {"text", "tools"}
        super().__init__(AdapterInfo("callable"), **options)

    def assign(self, episode: Episode) -> Assignment:
        if self.path and self.instructions is None and self.info.instructions_digest is None:
            raise InputError(
                "a function's prompt cannot be seen, so a change to it would replay old answers; "
                "give callable_agent(..., instructions=PROMPT)"
            )
        return super().assign(episode)

    def solve(self, task: Task) -> Any:
        take = current_take.get()
        assert take is not None
        instructions = {"system": self.instructions, "digest": self.info.instructions_digest}
        return take.call(Request("function", instructions, []), lambda: self._run(task))

    def _run(self, task: Task) -> Reply:
        extras: dict[str, Any] = {}
        if "text" in self._wanted:
            extras["text"] = task.text
        if "tools" in self._wanted:
            extras["tools"] = {tool.name: tool for tool in task.tools}
        return Reply(as_json(resolved(self._function(task.payload, **extras))))


def callable_agent(function: Callable[..., Any], **options: Unpack[Options]) -> CallableAdapter:
    """Adapt `function(payload)`, which returns the raw answer.

    It may also take `text`, the payload as a model should read it, and `tools`, by name.
    """
    return CallableAdapter(function, **options)
