"""Reading a model's answer as a decision. No value is ever invented."""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, ValidationError

from tradefloor.core.errors import DecisionError as DecisionError


class Action(BaseModel):
    symbol: str
    side: Literal["BUY", "SELL", "HOLD", "CANCEL"]
    quantity: int
    limit_price: float | None = None
    stop_price: float | None = None


class Decision(BaseModel):
    actions: list[Action]
    rationale: str = ""

    @property
    def refused(self) -> list[tuple[str, str]]:
        """The symbol of each action that could not be read, and why."""
        return []


def parse_decision(raw: Any) -> Decision:
    try:
        return Decision.model_validate(orjson.loads(raw) if isinstance(raw, str) else raw)
    except (ValidationError, orjson.JSONDecodeError) as error:
        raise DecisionError("the answer is not a decision") from error
