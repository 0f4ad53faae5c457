"""The market as a Gymnasium and a PettingZoo environment. Importing this registers the first."""

from tradefloor.core.errors import require

require("gymnasium", "rl").register("Tradefloor-v0", "tradefloor.rl.single:TradingEnv")
require("pettingzoo", "rl")

from tradefloor.rl.parallel import SharedMarketEnv  # noqa: E402
from tradefloor.rl.single import TradingEnv  # noqa: E402

__all__ = ["SharedMarketEnv", "TradingEnv"]
