"""Each episode gets the agent that was named, fresh, and nothing that is hidden."""

import json
from pathlib import Path

import pytest

import tradefloor as tf
from tradefloor.core.errors import ProviderError

BUYER = "class Agent:\n    def act(self, obs):\n        return {obs.tickers[0]: 5}\n"


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def experiment(agents="{mine: agent.py:Agent}", more="seeds: [1]"):
    write("e.yaml", f"version: 1\nuniverse: {{names: 4}}\ndays: 2\nagents: {agents}\n{more}\n")


def scored(field):
    return [
        card[field] for card in json.loads(Path("runs/e/scores.json").read_text())["scorecards"]
    ]


def test_agents_in_two_folders_do_not_share_a_neighbouring_module(command):
    for folder, shares in (("old", 100), ("new", -100)):
        write(f"{folder}/sizing.py", f"SHARES = {shares}")
        write(f"{folder}/agent.py", "from sizing import SHARES\n" + BUYER.replace("5", "SHARES"))
    experiment("{old: old/agent.py:Agent, new: new/agent.py:Agent}")
    status, _, err = command("run", "e.yaml")
    assert (status == 2 and "sizing" in err) or len(set(scored("pnl"))) == 2


def test_a_factory_that_hands_out_one_agent_carries_nothing_between_seeds(command):
    write(
        "agent.py",
        "class Once:\n"
        "    calls = 0\n"
        "    def act(self, obs):\n"
        "        self.calls += 1\n"
        "        return {obs.tickers[0]: 5} if self.calls == 1 else None\n"
        "one = Once()\n"
        "def make():\n"
        "    return one\n",
    )
    experiment("{mine: agent.py:make}", "seeds: [1, 2, 3]")
    command("run", "e.yaml")
    assert scored("trades") == [1, 1, 1]


@pytest.mark.parametrize(
    "source",
    ["raise SystemExit", BUYER.replace("return", "raise SystemExit #")],
    ids=["load", "act"],
)
def test_an_agent_that_exits_does_not_pass_a_replay(command, source):
    write("agent.py", BUYER)
    experiment()
    assert command("run", "e.yaml")[0] == 0
    write("agent.py", source)
    assert command("replay", "e.yaml")[0] != 0


def test_an_isolated_agent_has_its_repeat_and_no_hidden_bars(command):
    write(
        "agent.py",
        "class Agent:\n"
        "    def join(self, episode):\n"
        "        return Peeker(episode.repeat + 1)\n"
        "class Peeker:\n"
        "    def __init__(self, shares):\n"
        "        self.shares = shares\n"
        "    def act(self, obs):\n"
        "        if obs.step == 6:\n"
        "            obs._data.bars('mispricing', 1)\n"
        "        return {obs.tickers[0]: self.shares}\n",
    )
    experiment(more="seeds: [1]\nrepeats: 2\nisolate: true")
    command("run", "e.yaml")
    assert [len(errors) for errors in scored("errors")] == [1, 1]
    assert len(set(scored("digest"))) == 2


def test_a_tampering_agent_does_not_cost_the_others_their_results(command):
    write("agent.py", BUYER.replace("return", "obs._data.engine.run_ticks(1); return"))
    experiment("{mine: agent.py:Agent, buy_and_hold: buy_and_hold}")
    assert "buy_and_hold" in command("run", "e.yaml")[1]
    assert scored("tampered") == [True, False]


def test_dropping_out_of_losing_markets_wins_nothing():
    class Quitter:
        def act(self, obs):
            if obs.step == 11 and obs.portfolio.pnl < 0:
                raise ProviderError("gone")
            return None if obs.step else {obs.tickers[0]: 3000}

    class Idle:
        def act(self, obs):
            return None

    universe = tf.Universe.random(4, seed=1)
    agents = {"quitter": Quitter(), "idle": Idle()}
    ranking = tf.rank(agents, seeds=range(30), universe=universe, days=2)
    assert ranking.separation("quitter", "idle").winner is None
