"""Agents whose differences are known in advance, and a small battery."""

import itertools
import random

import tradefloor as tf

UNIVERSE = tf.Universe.random(3, seed=5)
FIRST, SECOND, _ = UNIVERSE.tickers()


def small_battery(markets=3, days=6):
    settings = {"universe": UNIVERSE, "days": days, "steps_per_day": 2}
    return tf.Battery("small", {f"m{seed}": settings | {"seed": seed} for seed in range(markets)})


class Daily:
    """Buys ten shares a day, except on the days named, as in `Daily(day2={FIRST: -5})`."""

    every = None

    def __init__(self, **exceptions):
        self.exceptions = exceptions

    def act(self, observation):
        return self.exceptions.get(f"day{observation.day}", {FIRST: 10})


class Doubling(Daily):
    """Buys as much again as it holds, so that one difference changes every later order."""

    def act(self, observation):
        wanted = {FIRST: max(observation.position(FIRST), 1)}
        return self.exceptions.get(f"day{observation.day}", wanted)


class Coin:
    """Buys with some chance each day, and otherwise sells."""

    every = None

    def __init__(self, seed, chance):
        self.random, self.chance = random.Random(seed), chance

    def act(self, observation):
        return {FIRST: 100 if self.random.random() < self.chance else -100}


def coins(chance=0.5, first_seed=0):
    """A factory whose agents each toss differently, as samples from a model would."""
    seeds = itertools.count(first_seed)
    return lambda: Coin(next(seeds), chance)


def decision(quantity=10, rationale="", **prices):
    action = {"symbol": FIRST, "side": "BUY", "quantity": quantity} | prices
    return {"actions": [action], "rationale": rationale}
