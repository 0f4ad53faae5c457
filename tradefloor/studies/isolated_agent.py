"""The program that an isolated agent runs in. `isolation.py` is the other end of its pipes."""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from tradefloor.core.canonical import Json, JsonObject
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError, ReplayMiss, RunStopped, TranscriptError
from tradefloor.trading.observation import Activity, Observation, Portfolio, market_view
from tradefloor.trading.seat import Seat

# The errors that cross the pipe as themselves, most specific first.
RAISED = {kind.__name__: kind for kind in (ReplayMiss, TranscriptError, RunStopped, InputError)}


class Home:
    """The process that holds the market."""

    def __init__(self) -> None:
        # The pipes move aside, so that whatever the agent prints or reads leaves them alone.
        self._incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._lock = threading.Lock()

    def receive(self) -> Any:
        return pickle.load(self._incoming)

    def send(self, message: JsonObject) -> None:
        options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
        self._outgoing.write(orjson.dumps(message, option=options))
        self._outgoing.flush()

    def query(self, name: str, *arguments: Json) -> Any:
        with self._lock:
            self.send({"query": name, "arguments": arguments})
            value, error = self.receive()
        if error is not None:
            raise error
        return value


class Remote:
    """An object at home, whose methods are queries."""

    def __init__(self, home: Home, name: str, **attributes: Any) -> None:
        self._home, self._name = home, name
        self.__dict__.update(attributes)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._home.query, f"{self._name}.{method}")


class Guest:
    """The agent in its seat, with a method for each request from home."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._seat: Seat

    def start(self, maker: bytes) -> JsonObject:
        agent = pickle.loads(maker)()
        self._seat = seat = Seat("isolated", agent, Episode({}))
        traits = {"every": seat.every, "privileged": seat.privileged, "explains": seat.explains}
        return traits | {"fingerprint": seat.fingerprint}

    def act(self, shown: Any) -> JsonObject:
        return self._seat.decide(self._observation(*shown)).as_dict()

    def explain(self, shown: Any) -> str | None:
        return self._seat.explain(self._observation(*shown))

    def settle(self, activity: Activity) -> None:
        if self._seat.settles:
            self._seat.agent.settle(activity)

    def leave(self, _: None) -> None:
        self._seat.leave()

    def _observation(self, fields: JsonObject, portfolio: JsonObject, sectors: Any) -> Observation:
        data: Any = Remote(self._home, "market", tickers=fields["tickers"], sectors=sectors)
        return Observation(
            **fields,
            portfolio=Portfolio(**portfolio, _activity=Remote(self._home, "activity")),
            engine=market_view(data),
            _data=data,
            _hidden=Remote(self._home, "hidden") if self._seat.privileged else None,
        )


def main() -> None:
    home = Home()
    guest = Guest(home)
    while True:
        try:
            method, argument = home.receive()
        except (EOFError, KeyboardInterrupt):
            return
        try:
            reply = {"returned": getattr(guest, method)(argument)}
        except tuple(RAISED.values()) as error:
            kind = next(name for name, kind in RAISED.items() if isinstance(error, kind))
            reply = {"raised": kind, "message": str(error)}
        sys.stdout.flush()
        home.send(reply)


if __name__ == "__main__":
    main()
