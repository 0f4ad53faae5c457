"""Transaction cost analysis, against the same market without the agent's orders."""

from tradefloor.studies.shortfall import Costs, Shortfall, analyse

__all__ = ["Costs", "Shortfall", "analyse"]
