"""`tf.envelope`: how far a market's statistics agree with real markets'."""

from tradefloor.realism.grading import intervals, score
from tradefloor.realism.record import check

__all__ = ["check", "intervals", "score"]
