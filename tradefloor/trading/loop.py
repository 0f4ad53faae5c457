"""The loop: observe, decide, fill, score."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from tradefloor.core.episode import Episode
from tradefloor.core.errors import RunStopped
from tradefloor.trading.answer import Answer
from tradefloor.trading.floor import Floor
from tradefloor.trading.observation import Observation
from tradefloor.trading.seat import Seat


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
    end = math.inf if days is None else venue.day + days
    with ThreadPoolExecutor(max(len(seats), 1)) as threads:
        while venue.day < end and not floor.failure and floor.begin():
            step, day = floor.step, venue.day
            due = [
                seat
                for seat in seats
                if seat.is_due(step, venue.step_of_day) and floor.accounts[seat.label].is_active
            ]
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
    working = floor.working_orders()
    try:
        if len(seen) == 1:
            answers = {seats[0].label: ask(*seen[0])}
        else:
            answers = {seat.label: ask(seat, shown) for seat, shown in seen if not seat.waits}
            waiting = {
                seat.label: threads.submit(ask, seat, shown) for seat, shown in seen if seat.waits
            }
            answers |= {label: future.result() for label, future in waiting.items()}
    except SystemExit as error:  # left alone, it would end a replay with the status for success
        raise RunStopped(
            f"an agent called sys.exit on day {floor.venue.day}; have it return"
        ) from error
    # Working orders are checked once and not after each agent, which would cost agents x orders.
    if working and working != floor.venue.working_orders():
        return {label: answer._replace(tampered=True) for label, answer in answers.items()}
    return answers
