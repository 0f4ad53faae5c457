"""An agent in one episode of any task."""

import inspect
import sys
import threading
import warnings
from collections.abc import Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from tradefloor.core.background import entered_on_loop, resolved
from tradefloor.core.canonical import Json, digest
from tradefloor.core.episode import Episode
from tradefloor.core.errors import RunStopped
from tradefloor.core.redaction import describe
from tradefloor.integrations.task import Task
from tradefloor.recording.calls import FUNCTION
from tradefloor.recording.episode_log import EpisodeLog
from tradefloor.recording.limits import Limits
from tradefloor.recording.result import AgentResult
from tradefloor.recording.scope import within
from tradefloor.recording.take import Take

if TYPE_CHECKING:
    from tradefloor.integrations.adapter import Adapter

_MAX_FIRST_ANSWERS = 4_096
_NO_LIMITS = Limits()

_lock = threading.Lock()
# For an agent's first answer in a setting: the repeats that gave it with no model call, and with.
_first_answers: dict[tuple[object, ...], tuple[set[int], set[int]]] = {}


class Unsaved:
    """Memory that a fork may copy but a checkpoint file may not hold, as it may be secret."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values


@dataclass
class AgentSession:
    """An agent in one episode. Each task becomes a `Take`, which `adapter`, a copy, solves.

    With no adapter, the recorded answers are served and none of the agent's code runs.
    """

    log: EpisodeLog
    adapter: "Adapter | None" = None
    resources: ExitStack = field(default_factory=ExitStack)
    episode: Episode | None = None
    _take: Take | None = field(default=None, init=False)
    _is_set_up: bool = field(default=False, init=False)
    _teardown: ExitStack | None = field(default=None, init=False)  # if set-up left anything open

    def attempt(self, task: Task) -> AgentResult:
        """Put a task to the agent. Only what stops the whole run is raised."""
        adapter, tools = self.adapter, {tool.name: tool for tool in task.tools}
        is_first = self._take is None
        take = self._take = self._new_take(task.step, task.day, task.payload, tools)
        if adapter is None:
            return take.serve()
        if tools:
            logged = [replace(tool, function=partial(take.use, tool.name)) for tool in task.tools]
            task = replace(task, tools=tuple(logged))
        postprocess = adapter.postprocess
        result = take.decide(
            partial(adapter.solve if self._is_set_up else self._set_up, task),
            postprocess and (lambda answer: postprocess(answer, task.payload)),
            in_own_thread=adapter.has_own_timeout,
        )
        if is_first and self.episode is not None and not (result.error or result.failure):
            _expect_fresh_sample(adapter, self.episode, take, result)
        take.release_calls()
        return result

    def conclude(self, orders: Json, outcome: Json) -> None:
        """Record what the last answer was taken to ask for, and what became of that."""
        if self._take is not None:
            self._take.conclude(orders, outcome)

    def get_state(self) -> dict[str, Any] | None:
        """What a world carries from one run to the next, or None if there is nothing."""
        if self.adapter is None:
            return None
        state = {"memory": self.adapter.get_memory()}
        if self.adapter.own_arguments:
            state["per_episode"] = Unsaved(self.adapter.own_arguments)
        return state if any(state.values()) else None

    def set_state(self, state: Mapping[str, Any]) -> None:
        if self.adapter is not None:
            if isinstance(arguments := state.get("per_episode"), Unsaved):
                self.adapter.own_arguments = arguments.values
            if state.get("memory"):
                self.adapter.set_memory(state["memory"])

    def close(self) -> None:
        with self.resources:
            if gateway := sys.modules.get("tradefloor.recording.gateway"):
                self.resources.callback(gateway.end_episode, self.log)
            teardown, self._teardown = self._teardown, None
            if self._take is not None and teardown is not None:
                self._tear_down(teardown, self._take)

    def _new_take(self, step: int, day: int, payload: Json, tools: Mapping[str, Any]) -> Take:
        if (adapter := self.adapter) is None:
            return Take(self.log, _NO_LIMITS, step, day, payload, tools)
        return Take(
            self.log, adapter.limits, step, day, payload, tools, adapter.mask, adapter.allow
        )

    def _set_up(self, task: Task) -> Any:
        """Set the episode up as part of its first decision, which its calls are recorded with."""
        adapter, take = self.adapter, self._take
        assert adapter is not None
        assert take is not None
        self._is_set_up = True
        for setup in filter(None, (adapter.setup, adapter.set_up)):
            try:
                with within(is_lasting=True):
                    arguments = self._entered(setup())
                if isinstance(arguments, Mapping):
                    adapter.setup_arguments = adapter.arguments | adapter.checked(
                        arguments, "setup"
                    )
            except Exception as error:
                take.raise_if_ended()
                take.blame(error)
                raise RunStopped(f"the agent's set-up failed: {describe(error)}") from error
        return adapter.solve(task)

    def _entered(self, made: Any) -> Any:
        """What a set-up function gives: it may return it, or yield it, and may be async."""
        if inspect.isgenerator(made):
            made = contextmanager(lambda generator: generator)(made)
        elif inspect.isasyncgen(made):
            made = asynccontextmanager(lambda generator: generator)(made)
        if hasattr(made, "__aenter__"):
            made = entered_on_loop(made)
        if not hasattr(made, "__enter__"):
            return resolved(made)
        self._teardown = self._teardown or ExitStack()
        return self._teardown.enter_context(made)

    def _tear_down(self, teardown: ExitStack, last: Take) -> None:
        take = self._new_take(last.step, last.day, None, {})
        with suppress(*[RunStopped] * last.was_stopped):  # the first reason is the one to report
            result = take.decide(teardown.close)
            if trouble := result.error or result.failure:
                warnings.warn(f"the agent's tear-down failed: {trouble}", stacklevel=2)


def _expect_fresh_sample(
    adapter: "Adapter", episode: Episode, take: Take, result: AgentResult
) -> None:
    """Stop an agent whose own cache answers one repeat with another repeat's model calls."""
    has_called = any(call.is_metered and call.seam != FUNCTION for call in take.calls)
    if not take.is_live and not has_called:
        return
    agent = adapter.kind(), adapter.instructions
    key = agent, digest([episode.setting, episode.branch, take.step, result.answer])
    with _lock:
        uncalled, called = _first_answers.setdefault(key, (set(), set()))
        (called if has_called else uncalled).add(episode.repeat)
        if len(_first_answers) > _MAX_FIRST_ANSWERS:
            del _first_answers[next(iter(_first_answers))]
        if take.is_live and (cached := uncalled - called) and (paid := called - uncalled):
            del _first_answers[key]
            raise RunStopped(
                f"repeat {min(cached)} gave the answer of repeat {min(paid)} without calling the "
                "model, so the repeats are one sample; switch off the agent's own cache"
            )
