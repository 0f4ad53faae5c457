"""The programs that the benchmark times. Each runs unchanged on tradefloor and on the peer.

A program sets itself up and returns a function to time, and how many units of work that does.
Run as a script, this file times one program and prints the CPU seconds a unit.
"""

import json
import sys
import tempfile
import time
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np

import tradefloor as tf

IS_PEER = packages_distributions().get("tradefloor") == ["tradefloor"]
MODEL = "pt-v20" if IS_PEER else "tf-1"  # the peer's fastest preset
PROMPT = "Trade the first two names."


def universe(names):
    return tf.Universe.random(names, seed=111)


def engine(names, days):
    roster = universe(names)

    def run():
        tf.Engine(seed=42, universe=roster, model=MODEL).run_days(days, record=False)

    return run, names * days * 390


def recorded_engine(names, days):
    roster = universe(names)

    def run():
        tf.Engine(seed=42, universe=roster, model=MODEL).run_days(days, record=True)

    return run, names * days * 390


class Rotating:
    """A Python agent that reads a few prices and places one order a step."""

    def act(self, observation):
        ticker = observation.tickers[observation.step % len(observation.tickers)]
        is_dear = observation.price(ticker) > observation.price(observation.tickers[0])
        return {ticker: -10 if is_dear and observation.position(ticker) > 0 else 10}


def _evaluation(make_agent, names, days, steps):
    settings = {"universe": universe(names), "days": days, "steps_per_day": steps, "model": MODEL}
    if IS_PEER:
        settings["ticks_per_step"] = 390 // steps
    return lambda: tf.evaluate({"agent": make_agent()}, seed=7, **settings), days


def momentum(names, days, steps=6):
    return _evaluation(
        lambda: tf.StrategySpec.momentum(top_k=min(5, names // 2)), names, days, steps
    )


def python_agent(names, days, steps=6):
    return _evaluation(Rotating, names, days, steps)


def decide(payload):
    side = "BUY" if payload["day"] % 2 else "SELL"
    assets = payload["assets"][:2]
    return {"actions": [{"symbol": a["symbol"], "side": side, "quantity": 10} for a in assets]}


def fingerprint():
    from tradefloor.integrations.callable import callable_agent

    return lambda: tf.fingerprint.fingerprint(callable_agent(decide)), 1


def rank(names, days, seeds):
    def run():
        tf.rank(
            lambda: {"a": tf.StrategySpec.momentum(), "b": tf.StrategySpec.hold()},
            seeds=range(seeds),
            universe=universe(names),
            days=days,
            model=MODEL,
        )

    return run, seeds


def replayed_answers(names, days):
    """A whole replay, from reading the file. Steps are short, so the market is little of it."""
    from tradefloor.integrations.callable import callable_agent

    path = Path(tempfile.mkdtemp()) / "run.jsonl"
    settings = {"seed": 7, "universe": universe(names), "days": days, "model": MODEL}
    settings["steps_per_day"] = 39
    if IS_PEER:
        from tradefloor.integrations.callable import Transcript

        settings["ticks_per_step"] = 10
        recorder = Transcript()
        tf.evaluate(
            {"a": callable_agent(decide, every=1, mode="live", recorder=recorder)}, **settings
        )
        recorder.save(path)

        def replaying():
            return callable_agent(every=1, mode="replay", transcript=Transcript.load(path))
    else:
        from tradefloor.integrations import replay_agent

        tf.evaluate(
            {"a": callable_agent(decide, every=1, instructions=PROMPT, transcript=path)}, **settings
        )

        def replaying():
            return replay_agent(path)

    return lambda: tf.evaluate({"a": replaying()}, **settings), days * 39


def fork(names):
    market = tf.Engine(seed=42, universe=universe(names), model=MODEL)
    market.run_days(20, record=False)

    def run():
        for _ in range(100):
            tf.branch(market, 2)

    return run, 100


def world_fork(names):
    world = tf.World(seed=7, universe=universe(names), agent=Rotating(), model=MODEL)
    world.run(days=20)

    def run():
        for _ in range(20):
            world.fork("a", "b")

    return run, 20


def gymnasium_steps(names, traded):
    """Each step moves `traded` of the target weights."""
    environments = import_module("tradefloor.gym" if IS_PEER else "tradefloor.rl")
    environment = environments.TradingEnv(universe=universe(names), days=60, model=MODEL)
    actions = np.full((300, names), 0.5 / names)
    actions[:, :traded] = np.random.default_rng(1).uniform(-1, 1, (300, traded)) / names

    def run():
        environment.reset(seed=1)
        for action in actions:
            environment.step(action)

    return run, len(actions)


def measure(program, arguments):
    """CPU seconds a unit, warm, over runs that last a second, so that collections count too."""
    run, units = globals()[program](*arguments)
    warm_up = {"engine": (2, 2), "recorded_engine": (2, 2)}.get(program)
    (globals()[program](*warm_up)[0] if warm_up else run)()
    runs, started = 0, time.process_time()
    while (seconds := time.process_time() - started) < 1:
        run()
        runs += 1
    return seconds / (runs * units)


if __name__ == "__main__":
    print(measure(sys.argv[1], json.loads(sys.argv[2])))
