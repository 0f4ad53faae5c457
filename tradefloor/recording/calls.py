"""A model call, as every seam hands it to the recorder."""

from dataclasses import dataclass
from functools import cached_property

from tradefloor.core.canonical import Json, JsonObject, digest


@dataclass(frozen=True)
class AdapterInfo:
    """What is known of an agent before it runs.

    `instructions_digest` stands for a prompt that we cannot see, such as a plain function's.
    """

    framework: str
    instructions_digest: str | None = None
    framework_version: str | None = None


@dataclass(frozen=True)
class Request:
    """Everything that decides a model's answer, and nothing else: no time, run id or credential.

    `instructions` is what the developer set: `system`, `model`, `settings`, `tools` and
    `answer_schema`. `conversation` is the messages so far.
    """

    seam: str
    instructions: JsonObject
    conversation: list[Json]

    @cached_property
    def instructions_digest(self) -> str:
        return digest(self.instructions)


@dataclass(frozen=True)
class Reply:
    """A model's response as JSON, from which its seam can rebuild the framework's own object."""

    response: Json
    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
