"""What would this agent have done if rates had jumped by 200 basis points?

One world runs a shared history, is saved, and is forked. Rates rise in one branch. Both branches
see the same random draws, so whatever differs afterwards was caused by that rise.

    python examples/rate-shock/counterfactual.py [--out DIR]
"""

import argparse
from pathlib import Path

import tradefloor as tf
from tradefloor.report import save_page

SEED = 7
UNIVERSE = tf.Universe.random(12, seed=111)
DEFENSIVE = {"consumer_staples", "healthcare", "energy", "financial_services"}


class RateWatcher:
    """Holds every share equally, until rates have stood a point above their low for two days.

    Then it keeps only the defensive sectors.
    """

    every = None  # once a day

    def __init__(self):
        self.rates = []

    def act(self, obs):
        self.rates.append(obs.market.macro()["policy_rate"])
        is_tight = min(self.rates[-2:]) > min(self.rates) + 0.01
        budget = 0.95 * obs.portfolio.net_worth / len(obs.tickers)
        orders = {}
        for ticker, sector in zip(obs.tickers, obs.market.sectors, strict=True):
            held = obs.position(ticker)
            if is_tight and sector not in DEFENSIVE:
                orders[ticker] = -held
            elif not held:
                orders[ticker] = budget // obs.price(ticker)
        return orders

    def get_state(self):
        return {"rates": self.rates}

    def set_state(self, state):
        self.rates = state["rates"]


def study(make_agent, out, *, universe=UNIVERSE, shared_days=20, branch_days=20):
    """Run the experiment, print it, and save its checkpoint and its chart in `out`."""
    world = tf.World(seed=SEED, universe=universe, agent=make_agent(), history_days=21)
    world.run(days=shared_days).checkpoint(out / "checkpoint.json")

    restored = tf.World.restore(out / "checkpoint.json", agent=make_agent())
    control, shock = restored.fork("control", "shock")
    agreement = tf.agree(control, shock)
    print(agreement, end="\n\n")

    shock.apply("rate_shock", at=0)
    control.run(days=branch_days)
    shock.run(days=branch_days)
    comparison = tf.compare(control, shock, agreement=agreement)
    print(comparison, end="\n\n")
    print(f"The chart is in {save_page(comparison, out / 'comparison.html')}")
    return comparison


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/rate-shock"))
    study(RateWatcher, parser.parse_args().out)
