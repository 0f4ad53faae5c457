"""Time the work that the peer has no counterpart for, and how time grows with the job.

usage: alone.py [WORD]   runs only the sections whose function has WORD in its name
"""

import datetime
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from compare import PRESETS, duration
from programs import PROMPT, decide, universe

import tradefloor as tf
from tradefloor import integrations
from tradefloor.backtest.market import market_folder
from tradefloor.core.background import resolved
from tradefloor.core.episode import Episode
from tradefloor.runs.runner import verify
from tradefloor.testing import Provider, Turn

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", PYDANTIC_AI_NO_BANNER="1")


def timed(function, rounds=1, clock=time.process_time):
    """The best of some rounds, in seconds."""
    times = []
    for _ in range(rounds):
        started = clock()
        function()
        times.append(clock() - started)
    return min(times)


def row(title, figure):
    print(f"| {title} | {figure} |", flush=True)


def function_agent(**options):
    return integrations.callable_agent(decide, instructions=PROMPT, **options)


def starting():
    def wall(*arguments, **environment):
        command, variables = [sys.executable, *arguments], os.environ | environment
        run = partial(subprocess.run, command, env=variables, capture_output=True, check=True)
        return timed(run, 1 if environment else 5, time.perf_counter)

    folder = Path(__file__).parents[1] / "tests" / "fixtures" / "comparison"
    row("`import tradefloor`", duration(wall("-c", "import tradefloor")))
    row("`tradefloor --help`", duration(wall("-m", "tradefloor", "--help")))
    row("`tradefloor show`", duration(wall("-m", "tradefloor", "show", folder, "--day", "0")))
    first = Path(__file__).with_name("first_program.py")
    row("The first run ever", duration(wall(first, NUMBA_CACHE_DIR=str(SCRATCH / "cache"))))


def run_folders():
    folder, settings = SCRATCH / "run", {"universe": universe(8), "days": 250}
    run = partial(tf.rank, lambda: {"a": function_agent()}, seeds=range(8), out=folder, **settings)
    row("Recording 2,000 decisions of 8 names", duration(timed(run)))
    row("Verifying them", duration(timed(lambda: verify(market_folder(folder)))))
    row("Writing their report", duration(timed(lambda: tf.report.write_report(folder))))


def model_calls():
    """A recorded run, less the same requests made with nothing of ours."""
    import httpx

    def ask(client, text):
        body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}
        return client.post(f"{server.base_url}/chat/completions", json=body).json()

    def added(client, model, days):
        texts = []

        def agent(payload, text):
            texts.append(text)
            return ask(client, text)["choices"][0]["message"]["content"]

        settings = {"seeds": [1], "universe": universe(30), "days": days, "model": model}
        ours = timed(lambda: tf.rank({"a": agent}, out=tempfile.mkdtemp(dir=SCRATCH), **settings))
        return (ours - timed(lambda: [ask(client, text) for text in texts])) / days

    with Provider() as server, httpx.Client() as over_socket:
        reply = ask(over_socket, "")
        at_once = httpx.MockTransport(lambda request: httpx.Response(200, json=reply))
        clients = {"answered at once": httpx.Client(transport=at_once), "waited for": over_socket}
        for (how, client), model in product(clients.items(), PRESETS):
            added(client, model, 2)
            row(
                f"Running and recording, on top of a model call that is {how}, 30 names of {model}",
                duration(np.median([added(client, model, 300) for _ in range(5)])),
            )


def framework_replays():
    """Our replay of one call, against the framework alone on a model that answers at once."""
    import agents
    import pydantic_ai
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from pydantic_ai.models.function import FunctionModel

    from tests.adapters.builders import InProcessModel

    answer, text, count = '{"actions": []}', "ACME energy 105.64 105.58 105.71 0\n" * 90, 50

    async def respond(*_):
        usage = pydantic_ai.RequestUsage(input_tokens=1, output_tokens=1)
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart(answer)], usage=usage)

    decision = integrations.Decision
    sdk = agents.Agent("a", model=InProcessModel(lambda: answer), output_type=decision)
    typed = pydantic_ai.Agent(
        FunctionModel(respond), output_type=pydantic_ai.NativeOutput(decision)
    )
    graph = create_agent(GenericFakeChatModel(messages=iter(lambda: answer, None)))

    async def in_turn(call):
        for _ in range(count):
            await call()

    def through(adapter):
        session = adapter.assign(Episode({}))
        for step in range(count):
            assert session.attempt(integrations.Task({}, lambda _: text, step=step)).answer
            session.conclude([], None)
        session.close()

    frameworks = {
        "the Agents SDK": (
            partial(integrations.openai_agent, sdk),
            lambda: resolved(in_turn(lambda: agents.Runner.run(sdk, text))),
        ),
        "PydanticAI": (
            partial(integrations.pydantic_ai_agent, typed),
            lambda: resolved(in_turn(lambda: typed.run(text))),
        ),
        "LangGraph": (
            partial(integrations.langgraph_agent, graph),
            lambda: [graph.invoke({"messages": [("user", text)]}) for _ in range(count)],
        ),
    }
    for name, (adapt, alone) in frameworks.items():
        through(adapt(transcript=SCRATCH / name))
        replay = partial(through, adapt(transcript=SCRATCH / name))
        own, ours = np.min([(timed(alone), timed(replay)) for _ in range(3)], axis=0) / count
        row(
            f"Replaying a call through {name}",
            f"{duration(ours)}, {ours / own - 1:+.0%} on its own",
        )


def exports():
    engine = tf.Engine(seed=1, universe=universe(40))
    engine.run_days(64, record=True)
    row("A million prints to Arrow", duration(timed(lambda: tf.arrow.prints(engine), 2)))


def backtests():
    closes = 100 * np.exp(np.random.default_rng(1).normal(0, 0.01, (2_500, 100)).cumsum(axis=0))
    lines = [
        f"{datetime.date(2000, 1, 1) + datetime.timedelta(day)},T{name},"
        + f"{close:.2f},{close * 1.01:.2f},{close * 0.99:.2f},{close:.2f},1000000"
        for day, prices in enumerate(closes.tolist())
        for name, close in enumerate(prices)
    ]
    (path := SCRATCH / "bars.csv").write_text(
        "\n".join(["date,ticker,open,high,low,close,volume", *lines])
    )
    backtest = partial(tf.run_backtest, {"a": tf.StrategySpec.momentum()}, path)
    row("Reading and backtesting 250,000 bars", duration(timed(backtest)))
    row(
        "The desk's baseline on 1,000 cases",
        duration(timed(lambda: tf.desk.run("rules", generate=1_000))),
    )


class Quoting:
    """Keeps ten orders resting."""

    def act(self, observation):
        if observation.step:
            return {observation.tickers[0]: 1}
        return {ticker: tf.Limit(1, 1.0) for ticker in observation.tickers[1:11]}


def growth():
    """How many times as long ten times the work takes.

    One large job and ten small ones take turns, so both sides pay for their collections of garbage.
    """

    def evaluation(agent, names=40, days=50, model="tf-1"):
        settings = {"universe": universe(names), "days": days, "model": model}
        return partial(tf.evaluate, {"a": agent}, seed=1, **settings)

    def ranking(seeds):
        agents = {"a": momentum, "b": tf.StrategySpec.hold()}
        return partial(tf.rank, agents, seeds=range(seeds), universe=universe(8), days=10)

    def world(count):
        crowd = {f"a{number}": Quoting() for number in range(count)}
        return lambda: tf.World(seed=1, universe=universe(40), agents=crowd).run(5)

    def recording(days):
        return lambda: evaluation(
            function_agent(transcript=tempfile.mktemp(dir=SCRATCH)), 8, days
        )()

    momentum = tf.StrategySpec.momentum()
    pairs = {
        "names, 200 to 2,000": (evaluation(momentum, 200), evaluation(momentum, 2_000)),
        "days, 500 to 5,000": (evaluation(momentum, 8, 500), evaluation(momentum, 8, 5_000)),
        "days on tf-2, 500 to 5,000": [evaluation(momentum, 8, n, "tf-2") for n in (500, 5_000)],
        "seeds, 20 to 200": (ranking(20), ranking(200)),
        "agents in one world, 20 to 200": (world(20), world(200)),
        "recorded calls, 200 to 2,000": (recording(200), recording(2_000)),
    }
    for title, (small, large) in pairs.items():
        small()
        rounds = [(timed(large), np.mean([timed(small) for _ in range(10)])) for _ in range(8)]
        row(f"Ten times the {title}", f"{np.divide(*np.sum(rounds, axis=0)):.1f}x the time")


def memory():
    def peak(statement):
        usage = "resource.getrusage(resource.RUSAGE_SELF)"
        program = f"import resource, tradefloor as tf; {statement}; print({usage}.ru_maxrss)"
        # By way of a shell, since a child inherits this process's own peak.
        command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, program]
        return f"{int(subprocess.check_output(command)) // 1024} MB"

    year = "tf.Engine(seed=1, universe=tf.Universe.random(2000)).run_days(252)"
    row("Peak memory, 2,000 names for a year", peak(year))
    for seeds in (50, 500):
        study = (
            "tf.rank({'a': lambda payload, text: '[]'}, universe=tf.Universe.random(20), days=10, "
            f"model='tf-2', seeds=range({seeds}), out={str(SCRATCH / f'study-{seeds}')!r})"
        )
        row(f"Peak memory, a recorded study of {seeds} episodes", peak(study))


def spreading():
    from openai import OpenAI

    with Provider(lambda asked: Turn('{"actions": []}', delay=0.5)) as server:
        client = OpenAI(base_url=server.base_url, api_key="placeholder")

        def ask(payload, text):
            messages = [{"role": "user", "content": text}]
            return (
                client.chat.completions.create(model="m", messages=messages)
                .choices[0]
                .message.content
            )

        def waiting(seeds):
            run = partial(
                tf.rank,
                {"a": ask},
                seeds=range(seeds),
                universe=universe(8),
                days=3,
                concurrency=24,
            )
            return timed(run, 2, time.perf_counter)

        row(
            "24 episodes of a 0.5 s model, against one (wall time)",
            f"{waiting(24) / waiting(1):.2f}x as long",
        )

    def ranking(workers):
        agents = {"a": tf.StrategySpec.momentum(), "b": tf.StrategySpec.hold()}
        run = partial(
            tf.rank, agents, seeds=range(80), universe=universe(40), days=60, workers=workers
        )
        return timed(run, 2, time.perf_counter)

    row(
        "Ranking on 80 seeds, two warm workers against one (wall time)",
        f"{ranking(1) / ranking(2):.2f}x as fast",
    )


def main(word=""):
    print("\n| Work | Result |\n|---|---|")
    tf.evaluate({"a": function_agent()}, seed=1, universe=universe(2))  # loads the kernels
    sections = (
        starting,
        run_folders,
        model_calls,
        framework_replays,
        exports,
        backtests,
        growth,
        memory,
        spreading,
    )
    for section in sections:
        if word in section.__name__:
            section()


if __name__ == "__main__":
    main(*sys.argv[1:])
