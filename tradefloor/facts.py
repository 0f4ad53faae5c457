"""`tf.facts`: the statistics of a simulated market, or of your own prices."""

from tradefloor.realism.measuring import measure
from tradefloor.realism.statistics import long_run, one_year

__all__ = ["long_run", "measure", "one_year"]
