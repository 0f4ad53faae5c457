"""One call between its look-up and its row, and the key that it is filed under."""

import hashlib
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

import orjson

from tradefloor.core.canonical import Json, JsonObject, canonical, digest
from tradefloor.core.redaction import scrubbed
from tradefloor.recording.calls import Request
from tradefloor.recording.failures import Failure


@dataclass(eq=False)
class Exchange:
    """`row` is None until the call is answered. `trouble` is why it has not been.

    `wire_failure` judges the last response that a framework's client received for this call.
    """

    request: Request
    key: str = ""
    row: JsonObject | None = None
    trouble: str = "a call was abandoned, or its connection failed, before the answer came"
    requests_sent: int = 0
    backoff: float | None = None  # seconds before the next try, once one has failed
    started: float = 0.0
    wire_failure: Callable[[], Failure | None] | None = None
    _contents: list[bytes] = field(default_factory=list)
    _ids: list[str] = field(default_factory=list)

    def identify(self) -> tuple[str, ...]:
        """Fix the request as it is now, less any secret. Equal requests give equal results."""
        parts = [self.request.instructions, *self.request.conversation]
        self._contents = [scrubbed(canonical(part)) for part in parts]
        self._ids = [hashlib.sha256(content).hexdigest() for content in self._contents]
        return self.request.seam, *self._ids

    def file_under(self, decision: JsonObject, occurrence: int) -> None:
        """`decision` has the episode's id, the step and the payload's digest."""
        self.key = digest(decision | self.fields() | {"occurrence": occurrence})

    def fields(self) -> JsonObject:
        """The request as its key and its row name it."""
        instructions, *conversation = self._ids
        seam = self.request.seam
        return {"seam": seam, "instructions": instructions, "conversation": conversation}

    def parts(self) -> dict[str, Json]:
        return dict(zip(self._ids, map(orjson.loads, self._contents), strict=True))

    def as_stored(self) -> Request:
        instructions, *conversation = map(orjson.loads, self._contents)
        return Request(self.request.seam, instructions, conversation)

    def is_retried_by(self, request: Request) -> bool:
        return self.row is None and self.request == request


# The call that is being sent, for the wire to know whose response it sees.
sending: ContextVar[Exchange | None] = ContextVar("sending", default=None)
