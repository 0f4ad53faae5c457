"""Where each statistic lies in real markets. `bands.json` names the data and their licences."""

import json
from pathlib import Path
from typing import NamedTuple

from tradefloor.engine.state import DAYS_PER_YEAR

NAMES = 20  # in the real panel, and so in every market graded against it
LONG_RUN_DAYS = 21 * DAYS_PER_YEAR


class Band(NamedTuple):
    """A real value, and the range around it.

    For one year that is the 10th to the 90th percentile of real years. For the long run it is the
    5th to the 95th of a block bootstrap, and there are no quartiles.
    """

    definition: str
    real: float
    low: float
    high: float
    quartiles: tuple[float, float] | None = None


_STORED = json.loads((Path(__file__).parent / "bands.json").read_text(encoding="utf-8"))

ONE_YEAR = {
    name: Band(row["definition"], row["median"], row["p10"], row["p90"], (row["p25"], row["p75"]))
    for name, row in _STORED["one_year"].items()
}
LONG_RUN = {
    name: Band(row["definition"], row["value"], row["low"], row["high"])
    for name, row in _STORED["long_run_equal_weight"].items()
}
BANDS = {DAYS_PER_YEAR: ONE_YEAR, LONG_RUN_DAYS: LONG_RUN}
