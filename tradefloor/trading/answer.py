"""One agent's part in one step, as plain data."""

from dataclasses import asdict
from typing import NamedTuple

from tradefloor.core.canonical import JsonObject
from tradefloor.core.usage import Usage
from tradefloor.trading.orders import Order


class Answer(NamedTuple):
    """`error` is the agent's own mistake; `failure` is its provider's, and ends the grading."""

    orders: tuple[Order, ...] = ()
    error: str | None = None
    failure: str | None = None
    usage: Usage | None = None
    tampered: bool = False
    said: str | None = None  # the rationale, or the start of an answer that was no decision

    def as_dict(self) -> JsonObject:
        """The fields that are set."""
        fields = self._asdict() | {
            "orders": [order.as_dict() for order in self.orders],
            "usage": self.usage and asdict(self.usage),
        }
        return {field: value for field, value in fields.items() if value}

    @classmethod
    def from_dict(cls, fields: JsonObject) -> "Answer":
        orders = tuple(Order(**order) for order in fields.get("orders", ()))
        usage = Usage(**fields["usage"]) if "usage" in fields else None
        return cls(**fields)._replace(orders=orders, usage=usage)


NO_ANSWER = Answer()
