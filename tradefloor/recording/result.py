"""What came of one decision, in the form that a transcript stores."""

from dataclasses import dataclass, field
from typing import Any

import orjson
import pydantic_core

from tradefloor.core.canonical import Json, JsonObject, canonical
from tradefloor.core.errors import DecisionError
from tradefloor.core.usage import NO_USAGE, Usage


@dataclass
class AgentResult:
    """`processed` is the answer after post-processing, and is what counts.

    `error` is the agent's own; `failure` is its provider's. `tools` lists the task's tools as used.
    """

    answer: Json = None
    processed: Json = None
    error: str | None = None
    failure: str | None = None
    tools: list[JsonObject] = field(default_factory=list)
    usage: Usage = NO_USAGE

    def as_row(self) -> JsonObject:
        """The fields of the decision's row. `processed` is stored only if it differs."""
        optional = {"error": self.error, "failure": self.failure, "tools": self.tools}
        row = {"answer": self.answer} | {name: value for name, value in optional.items() if value}
        is_same = canonical(self.processed) == canonical(self.answer)
        return row if is_same else row | {"processed": self.processed}

    @classmethod
    def from_row(cls, row: JsonObject) -> "AgentResult":
        processed = row.get("processed", row["answer"])
        return cls(
            row["answer"], processed, row.get("error"), row.get("failure"), row.get("tools", [])
        )


def as_json(value: Any) -> Json:
    """An answer as JSON. Only its stored copy is redacted."""
    try:
        content = canonical(value)
    except TypeError:
        content = b""
    # orjson writes NaN as null, which would make a market order of a limit order.
    if content and (isinstance(value, str) or b"null" not in content):
        return orjson.loads(content)
    try:
        content = pydantic_core.to_json(value, inf_nan_mode="strings", fallback=_plain)
        return orjson.loads(canonical(orjson.loads(content)))
    except (TypeError, ValueError):
        raise DecisionError(
            f"the answer, a {type(value).__name__}, cannot be written as JSON; "
            "return text, a dict, a dataclass or a pydantic model"
        ) from None


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    if not hasattr(value, "tolist"):
        raise TypeError
    return value.tolist()
