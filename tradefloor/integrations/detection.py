"""Choosing the adapter for a bare framework agent, by its type."""

from typing import Any


def adapter_for(agent: object) -> Any:
    """An adapter around a framework's agent, or None if `agent` belongs to no known framework."""
    return None
