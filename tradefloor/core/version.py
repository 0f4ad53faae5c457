"""The release, as stored in everything that tradefloor writes."""

__version__ = "1.0.0"
