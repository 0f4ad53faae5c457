"""The `backtesting` package's side. It runs in its own environment, with `arch` for the data.

It writes the S&P 500 file to the given path, and prints each rule's equity at every close.
"""

import json
import sys
from importlib.resources import files

import pandas as pd
from backtesting import Backtest, Strategy


class Rule(Strategy):
    def init(self):
        pass

    def next(self):
        if len(self.data) >= 60:
            self.decide(self.data.Close[-1])


class BuyAndHold(Rule):
    def decide(self, price):
        if not self.position:
            self.buy(size=int(0.95 * self.equity / price))


class MovingAverage(Rule):
    def decide(self, price):
        is_rising = self.data.Close[-20:].mean() > self.data.Close[-60:].mean()
        if is_rising and not self.position:
            self.buy(size=int(0.95 * self.equity / price))
        elif self.position and not is_rising:
            self.position.close()


class Brackets(Rule):
    def decide(self, price):
        if not self.position:
            self.buy(size=100, tp=round(price * 1.15, 2), sl=round(price * 0.85, 2))


# The index is quoted in cents. The file's further digits are noise, such as 2198.699951.
bars = pd.read_csv(files("arch") / "data/sp500/sp500.csv.gz", index_col="Date").round(2)
bars.to_csv(sys.argv[1])
bars.index = pd.to_datetime(bars.index)
curves = {
    rule.__name__: Backtest(bars, rule, cash=1e6).run()["_equity_curve"]["Equity"].tolist()[59:]
    for rule in (BuyAndHold, MovingAverage, Brackets)
}
print(json.dumps(curves))
