"""`tf.baselines`: the agents that every other is measured against."""

from tradefloor.trading.baselines import Balanced, reference_agents

__all__ = ["Balanced", "reference_agents"]
