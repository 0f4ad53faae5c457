"""Choosing the adapter for a bare framework agent, by its type."""

import sys
from collections.abc import Callable
from typing import Any

from tradefloor.integrations.adapter import Adapter
from tradefloor.integrations.finrobot import finrobot_agent
from tradefloor.integrations.langgraph import langgraph_agent
from tradefloor.integrations.openai_agents import openai_agent
from tradefloor.integrations.pydantic_ai import pydantic_ai_agent

_KINDS: list[tuple[str, str, Callable[[Any], Adapter]]] = [
    ("agents.agent", "Agent", openai_agent),
    ("pydantic_ai.agent", "AbstractAgent", pydantic_ai_agent),
    ("langgraph.pregel", "Pregel", langgraph_agent),
    ("langgraph.graph", "StateGraph", lambda builder: langgraph_agent(builder.compile())),
    ("finrobot.agents.workflow", "SingleAssistant", finrobot_agent),
    ("finrobot.agents.workflow", "MultiAssistantBase", finrobot_agent),
]


def adapter_for(agent: object) -> Adapter | None:
    """An adapter around a framework's agent, or None if `agent` belongs to no known framework.

    It imports no framework: one that has not been imported cannot have made `agent`.
    """
    for module, name, adapt in _KINDS:
        kind = getattr(sys.modules.get(module), name, None)
        # A user's own package may be called `agents` too; its agents are native ones, with `act`.
        if isinstance(kind, type) and isinstance(agent, kind) and not hasattr(agent, "act"):
            return adapt(agent)
    return None
