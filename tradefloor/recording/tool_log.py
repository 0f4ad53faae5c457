"""The uses of a task's tools. They may change the task's state, so their order is recorded."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from tradefloor.core.canonical import Json, JsonObject, canonical
from tradefloor.core.redaction import storable
from tradefloor.recording.mismatch import change

Refuse = Callable[[str | None], NoReturn]


class ToolLog:
    """Records tool uses. A replay applies them in the recorded order, however they arrive."""

    def __init__(
        self, tools: Mapping[str, Callable[..., Json]], recorded: Sequence[JsonObject] | None
    ) -> None:
        self.uses: list[JsonObject] = []
        self._tools, self._recorded = tools, recorded
        self._lock = threading.RLock()
        self._results: list[Json] = []
        self._unasked: dict[bytes, list[int]] = {}  # places in the record, last first
        for place, use in reversed(list(enumerate(recorded))) if recorded else ():
            self._unasked.setdefault(canonical([use["name"], use["arguments"]]), []).append(place)

    def use(self, name: str, arguments: JsonObject, refuse: Refuse) -> Json:
        with self._lock:
            if self._recorded is None:
                return self._run(name, arguments)
            if not (places := self._unasked.get(canonical(storable([name, arguments])))):
                self._tools[name](**arguments)  # a use that raises was not recorded either
                refuse(f"the agent used {name} in a way that the recording does not have")
            place = places.pop()
            self._repeat(self._recorded[len(self.uses) : place + 1], refuse)
            return self._results[place]

    def serve(self, recorded: Sequence[JsonObject], refuse: Refuse) -> None:
        """Repeat the uses of an agent that is not being run."""
        with self._lock:
            self._unasked = {}
            self._repeat(recorded, refuse)

    def expect_all(self, refuse: Refuse) -> None:
        if unasked := [place for places in self._unasked.values() for place in places]:
            assert self._recorded is not None
            name = self._recorded[min(unasked)]["name"]
            refuse(f"the agent did not use {name} as it did in the recording")

    def _run(self, name: str, arguments: JsonObject) -> Json:
        # As in a replay, so that no credential enters the task's state and from there its score.
        result = self._tools[name](**storable(arguments))
        self.uses.append(storable({"name": name, "arguments": arguments, "result": result}))
        self._results.append(result)
        return result

    def _repeat(self, recorded: Sequence[JsonObject], refuse: Refuse) -> None:
        for use in recorded:
            if use["name"] not in self._tools:  # answers are being served, and it changes nothing
                self.uses.append(use)
                self._results.append(use["result"])
                continue
            self._run(use["name"], use["arguments"])
            old, new = ({use["name"]: each["result"]} for each in (use, self.uses[-1]))
            if sentence := change("a tool's result", old, new):
                refuse(sentence)
