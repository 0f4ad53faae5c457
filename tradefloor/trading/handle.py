"""An agent as the loop sees it."""

import inspect
from typing import Any

from tradefloor.core.background import mostly_waits, resolved
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError, ProviderError, RunStopped, shown, whole_number
from tradefloor.core.redaction import describe
from tradefloor.recording.scope import current_take
from tradefloor.trading.answer import NO_ANSWER, Answer
from tradefloor.trading.observation import Observation
from tradefloor.trading.orders import MarketOrders, read_orders
from tradefloor.trading.strategies import Strategy
from tradefloor.trading.weights import Weights


def joins_episodes(agent: object) -> bool:
    """Whether `agent` makes another for each episode, rather than acting itself."""
    return hasattr(agent, "join") and not hasattr(agent, "act") and not isinstance(agent, str)


class AgentHandle:
    """An agent in one episode. This is the only code that calls an agent.

    An agent has `act(observation)`, or `join(episode)`, which returns one that has. It may have:

    - `every`: the steps between decisions, or None for once a day;
    - `fingerprint`: text that identifies its version, for the scorecard;
    - `privileged`: true to be shown `observation.hidden`;
    - `waits`: true if deciding is mostly waiting, so that it is worth a thread;
    - `explain(observation)`: after each close, to name the day's main factor.

    What `join` returns may also have:

    - `settle(activity)`: after each decision, to hear what became of it;
    - `leave()`: when the episode ends, however it ends.
    """

    def __init__(self, label: str, agent: Any, episode: Episode) -> None:
        if not isinstance(label, str) or not label.isprintable() or not label:
            raise InputError(f"an agent's label is {shown(label)}; give plain text")
        joins = joins_episodes(agent)
        if inspect.isclass(agent) or not (joins or hasattr(agent, "act")):
            raise InputError(
                f"agent {label!r} is {shown(agent)}; give an object with act(obs), a StrategySpec, "
                "or an adapter from tradefloor.integrations"
            )
        self.label = label
        self.agent = agent.join(episode) if joins else agent
        every = getattr(self.agent, "every", 1)
        self.every = None if every is None else whole_number(f"{label}.every", every, 1, 10**9)
        fingerprint = getattr(self.agent, "fingerprint", None)
        self.fingerprint = fingerprint if isinstance(fingerprint, str) else None
        self.privileged = bool(getattr(self.agent, "privileged", False))
        self.is_spec = type(self.agent) is Strategy
        self.waits = mostly_waits(self.agent)
        self.explains = hasattr(self.agent, "explain")
        self.settles = joins and hasattr(self.agent, "settle")
        self._leaves = joins and hasattr(self.agent, "leave")

    def steps_to_wait(self, step: int, step_of_day: int, steps_per_day: int) -> int:
        """The steps until its next decision, or 0 if one is due."""
        return -step % self.every if self.every else -step_of_day % steps_per_day

    def decide(self, observation: Observation) -> Answer:
        """The agent's answer. `current_take` is cleared, so its requests join no other's record."""
        token = current_take.set(None)
        try:
            answer = self.agent.act(observation)
            if type(answer) is MarketOrders:
                return Answer(answer)
            if answer is not None and not isinstance(answer, (dict, Answer)):
                answer = resolved(answer)
            if answer is None:
                return NO_ANSWER
            if isinstance(answer, Weights):
                return Answer(answer.orders(observation))
            is_read = isinstance(answer, Answer)
            return answer if is_read else Answer(read_orders(answer, observation._precision))
        except RunStopped:
            raise
        except ProviderError as error:
            return Answer(failure=describe(error))
        except Exception as error:
            return Answer(error=describe(error))
        finally:
            current_take.reset(token)

    def explain(self, observation: Observation) -> str | None:
        """The factor that the agent names. Raising, or naming none, counts as a wrong answer."""
        token = current_take.set(None)
        try:
            factor = resolved(self.agent.explain(observation))
        except RunStopped:
            raise
        except Exception:
            return None
        finally:
            current_take.reset(token)
        return factor[:100] if isinstance(factor, str) and factor.isprintable() else None

    def leave(self) -> None:
        if self._leaves:
            self.agent.leave()
