"""The loop: observe, decide, fill, score."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from tradefloor.core.background import resolved
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError, ProviderError, RunStopped, shown
from tradefloor.core.redaction import describe
from tradefloor.trading.answer import NO_ANSWER, Answer
from tradefloor.trading.floor import Floor
from tradefloor.trading.observation import Observation
from tradefloor.trading.orders import read_orders


class Seat:
    """An agent in one episode. This is the only code that calls an agent.

    An agent has `act(observation)`, or `join(episode)`, which returns one that has. It may have:

    - `every`: the steps between decisions, or None for once a day;
    - `privileged`: true to be shown `observation.hidden`;
    - `waits`: true if deciding is mostly waiting, so that it is worth a thread;
    - `explain(observation)`: after each close, to name the day's main factor;
    - `settle(activity)`: after each decision, to hear what became of it;
    - `leave()`: when the episode ends, however it ends.
    """

    def __init__(self, label: str, agent: Any, episode: Episode) -> None:
        if not isinstance(label, str) or not label.isprintable() or not label:
            raise InputError(f"an agent's label is {shown(label)}; give plain text")
        joins = hasattr(agent, "join") and not hasattr(agent, "act") and not isinstance(agent, str)
        if inspect.isclass(agent) or not (joins or hasattr(agent, "act")):
            raise InputError(
                f"agent {label!r} is {shown(agent)}; give an object with act(obs), a StrategySpec, "
                "or an adapter from tradefloor.integrations"
            )
        self.label = label
        self.agent = agent.join(episode) if joins else agent
        self.every: int | None = getattr(self.agent, "every", 1)
        self.privileged = bool(getattr(self.agent, "privileged", False))
        self.waits = getattr(self.agent, "waits", inspect.iscoroutinefunction(self.agent.act))
        self.explains = hasattr(self.agent, "explain")
        self.settles = hasattr(self.agent, "settle")

    def is_due(self, floor: Floor) -> bool:
        is_time = floor.step % self.every == 0 if self.every else floor.venue.step_of_day == 0
        return is_time and floor.accounts[self.label].is_active

    def decide(self, observation: Observation) -> Answer:
        try:
            answer = self.agent.act(observation)
            if answer is not None and not isinstance(answer, dict | Answer):
                answer = resolved(answer)
            if answer is None:
                return NO_ANSWER
            return answer if isinstance(answer, Answer) else Answer(read_orders(answer))
        except RunStopped:
            raise
        except ProviderError as error:
            return Answer(failure=describe(error))
        except Exception as error:
            return Answer(error=describe(error))

    def explain(self, observation: Observation) -> str | None:
        """The factor that the agent names. Raising, or naming none, counts as a wrong answer."""
        try:
            factor = resolved(self.agent.explain(observation))
        except RunStopped:
            raise
        except Exception:
            return None
        return factor[:100] if isinstance(factor, str) and factor.isprintable() else None

    def leave(self) -> None:
        if hasattr(self.agent, "leave"):
            self.agent.leave()


@contextmanager
def seated(floor: Floor, agents: Mapping[str, Any], episode: Episode) -> Iterator[list[Seat]]:
    """Seat each agent at its account for as long as the block lasts."""
    with ExitStack() as stack:
        seats = []
        for label in sorted(agents):
            seats.append(seat := Seat(label, agents[label], episode))
            stack.callback(seat.leave)
            floor.accounts[label].privileged |= seat.privileged
        yield seats


def trade(
    floor: Floor,
    seats: Sequence[Seat],
    days: int | None,
    *,
    trusted: bool = False,
    on_close: Callable[[], None] | None = None,
) -> None:
    """Run for `days` closes, or until the venue ends or a provider's failure ends the grading."""
    venue = floor.venue
    end = None if days is None else venue.day + days
    with ThreadPoolExecutor(max(len(seats), 1)) as threads:
        while venue.day != end and not floor.failure and floor.begin():
            step, day = floor.step, venue.day
            due = [seat for seat in seats if seat.is_due(floor)]
            floor.complete(_decide(floor, due, trusted, threads) if due else {})
            for seat in due:
                if seat.settles:
                    seat.agent.settle(floor.accounts[seat.label].activity.since(step))
            if venue.day != day:
                for seat in seats:
                    if seat.explains:
                        seen = floor.observe(seat.label, trusted=trusted)
                        floor.grade_explanation(seat.label, seat.explain(seen))
                if on_close:
                    on_close()


def _decide(
    floor: Floor, seats: list[Seat], trusted: bool, threads: ThreadPoolExecutor
) -> dict[str, Answer]:
    """Show every agent the same moment. Those that wait on models do so at the same time."""
    sealed = floor.venue.seal()

    def ask(seat: Seat, observation: Observation) -> Answer:
        nonlocal sealed
        account = floor.accounts[seat.label]
        balances, answer = account.seal(), seat.decide(observation)
        before, sealed = sealed, floor.venue.seal()
        is_intact = before == sealed and balances == account.seal()
        return answer if is_intact else answer._replace(tampered=True)

    seen = [(seat, floor.observe(seat.label, trusted=trusted)) for seat in seats]
    if len(seen) == 1:
        return {seats[0].label: ask(*seen[0])}
    answers = {seat.label: ask(seat, observation) for seat, observation in seen if not seat.waits}
    waiting = {
        seat.label: threads.submit(ask, seat, observation)
        for seat, observation in seen
        if seat.waits
    }
    return answers | {label: future.result() for label, future in waiting.items()}
