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
from tradefloor.trading.handle import AgentHandle
from tradefloor.trading.observation import Observation


@contextmanager
def attached(
    floor: Floor, agents: Mapping[str, Any], episode: Episode
) -> Iterator[list[AgentHandle]]:
    """Attach each agent to its account for as long as the block lasts."""
    with ExitStack() as stack:
        handles = []
        for label in sorted(agents):
            handles.append(handle := AgentHandle(label, agents[label], episode))
            stack.callback(handle.leave)
            floor.accounts[label].privileged |= handle.privileged
        yield handles


def trade(
    floor: Floor,
    handles: Sequence[AgentHandle],
    days: int | None,
    *,
    trusted: bool = False,
    on_close: Callable[[], None] | None = None,
) -> None:
    """Run for `days` closes, or until the venue ends or a provider's failure ends the grading."""
    venue = floor.venue
    end = math.inf if days is None else venue.day + days
    traders = [(handle, floor.accounts[handle.label]) for handle in handles]
    explainers = [handle for handle in handles if handle.explains]
    with ExitStack() as stack:
        threads = ThreadPoolExecutor(max(len(handles), 1))
        stack.callback(threads.shutdown, wait=False)  # so that Ctrl-C does not wait for a model
        while venue.day < end and not floor.failure and floor.begin():
            step, day = floor.step, venue.day
            due, idle_steps = [], venue.steps_per_day
            for handle, account in traders:
                if wait := handle.steps_to_wait(step, venue.step_of_day, venue.steps_per_day):
                    idle_steps = min(idle_steps, wait)
                elif account.is_active:
                    due.append(handle)
            if due:
                floor.complete(_decide(floor, due, trusted, threads))
            else:
                floor.wait(idle_steps)
            for handle in due:
                if handle.settles:
                    handle.agent.settle(floor.accounts[handle.label].blotter.since(step))
            if venue.day != day:
                if explainers:
                    _ask_why(floor, explainers, trusted)
                if on_close:
                    on_close()


def _decide(
    floor: Floor, handles: list[AgentHandle], trusted: bool, threads: ThreadPoolExecutor
) -> dict[str, Answer]:
    """Show every agent the same moment. Those that wait on models do so at the same time."""
    first, working = handles[0], floor.working.rows
    if first.is_spec and len(handles) == 1:  # no code of a user's runs, so nothing needs checking
        return {first.label: first.decide(floor.observe(first.label))}
    sealed = [floor.venue.seal()]
    try:
        if len(handles) == 1:
            shown = floor.observe(first.label, trusted=trusted)
            answers = {first.label: _ask(floor, first, shown, sealed)}
        else:
            answers = _ask_all(floor, handles, trusted, threads, sealed)
    except SystemExit as error:
        raise _exited(floor) from error
    # Working orders are checked once and not after each agent, which would cost agents x orders.
    if working and working != floor.venue.working_orders():
        return {label: answer._replace(tampered=True) for label, answer in answers.items()}
    return answers


def _ask_all(
    floor: Floor,
    handles: list[AgentHandle],
    trusted: bool,
    threads: ThreadPoolExecutor,
    sealed: list[object],
) -> dict[str, Answer]:
    seen = [(handle, floor.observe(handle.label, trusted=trusted)) for handle in handles]
    answers = {
        handle.label: _ask(floor, handle, shown, sealed)
        for handle, shown in seen
        if not handle.waits
    }
    waiting = {
        handle.label: threads.submit(_ask, floor, handle, shown, sealed)
        for handle, shown in seen
        if handle.waits
    }
    return answers | {label: future.result() for label, future in waiting.items()}


def _ask(floor: Floor, handle: AgentHandle, shown: Observation, sealed: list[object]) -> Answer:
    """One agent's answer, marked as tampered if it changed the market or its own account.

    `sealed` holds the market's bytes after the previous agent, so only the culprit is marked.
    """
    account = floor.accounts[handle.label]
    balances, answer = account.seal(), handle.decide(shown)
    before, after = sealed[0], floor.venue.seal()
    sealed[0] = after
    is_intact = before == after and balances == account.seal()
    return answer if is_intact else answer._replace(tampered=True)


def _ask_why(floor: Floor, handles: list[AgentHandle], trusted: bool) -> None:
    """Grade agents' explanations of the day. As in a decision, they must change nothing."""
    venue, working = floor.venue, floor.working.rows
    for handle in handles:
        label, account = handle.label, floor.accounts[handle.label]
        before = venue.seal(), account.seal()
        try:
            factor = handle.explain(floor.observe(label, trusted=trusted))
        except SystemExit as error:
            raise _exited(floor) from error
        floor.grade_explanation(label, factor)
        if (venue.seal(), account.seal()) != before:
            floor.mark_tampered(label)
    if working and working != venue.working_orders():
        for handle in handles:
            floor.mark_tampered(handle.label)


def _exited(floor: Floor) -> RunStopped:
    """Left alone, an agent's `sys.exit` would end a replay with the status for success."""
    return RunStopped(f"an agent called sys.exit on day {floor.venue.day}; have it return")
