"""An agent described without a framework, for an adapter's author to build in theirs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

Shape = Literal[
    "plain",
    "responses",
    "streaming",
    "dynamic_prompt",
    "memory",
    "in_process",
    "validation_retry",
    "handoff",
    "agent_as_tool",
    "agent_in_tool",
    "parallel_branches",
]


@dataclass(frozen=True)
class Blueprint:
    """One agent that asks `model` at `base_url` over Chat Completions, but for its `shape`:

    - `responses`: it uses the Responses API. `streaming`: it streams.
    - `dynamic_prompt`: its prompt is `dynamic_prompt()`, called at each decision.
    - `memory`: each decision continues the conversation of the last.
    - `in_process`: its model is no client, but says `in_process()`.
    - `validation_retry`: it asks again when an answer is not a valid `answer_type`.
    - `handoff`: it may hand over, by a tool call, to a helper who then answers.
    - `agent_as_tool`: a helper is its tool, in the framework's own way.
    - `agent_in_tool`: one of its tools starts a helper by hand.
    - `parallel_branches`: two helpers run at once before it answers; it is not shown their words.

    A helper has `helper_prompt`, no tools and the same model. `tools` are plain functions with
    type hints and docstrings. With no `answer_type`, the answer is text.
    """

    base_url: str
    shape: Shape = "plain"
    api_key: str = "sk-planted-0123456789abcdefghij"
    timeout: float = 30.0
    model: str = "model-one"
    temperature: float = 0.25
    prompt: str = "You are a careful trader."
    helper_prompt: str = "You are a sober analyst."
    tools: tuple[Callable[..., str], ...] = ()
    answer_type: type[BaseModel] | None = None
    dynamic_prompt: Callable[[], str] = str
    in_process: Callable[[], str] = str
