"""Hold backtests at zero cost to the `backtesting` package's: `python -m tests.crosscheck PYTHON`.

PYTHON is an interpreter that has `backtesting` and `arch`.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tradefloor as tf

TOLERANCE = 0.005  # dollars, at every close


class BuyAndHold:
    def act(self, seen):
        if not seen.position("SPX"):
            return {"SPX": int(0.95 * seen.portfolio.net_worth / seen.price("SPX"))}
        return None


class MovingAverage(BuyAndHold):
    def act(self, seen):
        closes = seen.history.table("close", 60)
        is_rising = closes[-20:].mean() > closes.mean()
        return super().act(seen) if is_rising else {"SPX": -seen.position("SPX")}


class Brackets:
    def act(self, seen):
        if not seen.position("SPX"):
            exits = (round(seen.price("SPX") * share, 2) for share in (1.15, 0.85))
            return {"SPX": tf.Bracket(100, *exits)}
        return None


def main(python):
    agents = {rule.__name__: rule() for rule in (BuyAndHold, MovingAverage, Brackets)}
    with TemporaryDirectory() as folder:
        bars = Path(folder, "SPX.csv")
        command = [python, "-W", "ignore", Path(__file__).with_name("theirs.py"), bars]
        theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        ours = tf.run_backtest(agents, bars, history_days=60, slippage=0, volume_share=None)
    gaps = []
    for name, card in ours.items():
        gaps.append(np.abs(np.subtract(card.equity_curve, theirs[name])).max())
        print(
            f"{name}: {card.days} days, {card.trades} trades, ends at ${card.final_net_worth:,.2f} "
            f"against ${theirs[name][-1]:,.2f}; the widest gap is ${gaps[-1]:.2f}"
        )
    if not all(gap <= TOLERANCE for gap in gaps):
        sys.exit("The backtests disagree.")


if __name__ == "__main__":
    main(*sys.argv[1:])
