"""A manifest reproduces its episode, and names the first thing that does not."""

import json

import pytest

import tradefloor as tf
from tests.compare.agents import FIRST, SECOND, UNIVERSE, Coin, Daily


class Explaining(Daily):
    privileged = True

    def explain(self, observation):
        return "market"


@pytest.fixture(scope="module")
def world():
    agents = {
        "coin": Coin(1, 0.5),
        "maker": Explaining(day1={SECOND: tf.Limit(-50, 1.0)}, day2={"NOPE": 1}, day3="nonsense"),
        "momentum": tf.StrategySpec.momentum(top_k=1),
    }
    scenario = tf.Scenario.load("oil_price_spike").starting_at(1)
    world = tf.World(
        seed=2**64 - 1, universe=UNIVERSE, agents=agents, scenario=scenario, history_days=3
    )
    world.run(days=2).apply("liquidity_crisis", at=1).run(days=3).intervene(policy_rate=0.08)
    return world


def test_a_shared_market_with_interventions_reproduces_from_its_file(world, tmp_path):
    world.manifest().to_json(tmp_path / "manifest.json")
    manifest = tf.RunManifest.load(tmp_path / "manifest.json")
    assert manifest.reproduce() == world.scores
    assert manifest.digest == world.manifest().digest
    assert (manifest.seed, manifest.preset, manifest.version) == (2**64 - 1, "tf-1", tf.__version__)
    assert manifest.universe.fingerprint == UNIVERSE.fingerprint
    assert manifest.scenario.name == "oil_price_spike"
    assert "From day 2: liquidity_crisis." in str(manifest)


def test_a_world_that_has_not_run_or_that_was_ruined_reproduces():
    world = tf.World(
        seed=1, universe=UNIVERSE, agent=Daily(day0={FIRST: 10**5}), max_leverage=None, cash=100
    )
    assert world.manifest().reproduce() == world.scores
    assert world.run(days=3).scores["agent"].ruined
    assert tf.RunManifest.from_json(world.manifest().to_json()).reproduce() == world.scores


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda m: m["market"].update(seed="1"), "the economy at the start changed"),
        (
            lambda m: m["order_log"]["coin"][3]["orders"][0].update(quantity=7),
            r"day 3 changed at fills\.coin\[0\]\.quantity",
        ),
        (lambda m: m["interventions"].pop(0), "day 3 changed at macro"),
        (lambda m: m["interventions"].pop(), "last state"),
        (lambda m: m["closes"][1]["prices"].update({FIRST: 1.0}), f"day 1 .* prices.{FIRST}"),
        (lambda m: m["scores"]["coin"].update(pnl=1e6), "the score of coin changed at pnl"),
        (lambda m: m["explanations"]["maker"].__setitem__(4, ["x", "x"]), "score of maker"),
        (lambda m: m["market"].update(preset_digest="0"), "preset tf-1 is not the one"),
    ],
)
def test_reproduce_stops_at_the_first_mismatch_and_names_it(world, edit, words):
    stored = json.loads(world.manifest().to_json())
    edit(stored)
    with pytest.raises(tf.ReplayMiss, match=words):
        tf.RunManifest.from_json(json.dumps(stored)).reproduce()


@pytest.mark.parametrize(
    "edit",
    [
        lambda m: m.update(steps=10**12),
        lambda m: m.pop("closes"),
        lambda m: m["scores"].pop("coin"),
        lambda m: m["order_log"]["coin"][0]["orders"][0].update(quantity=10**15),
        lambda m: m["order_log"]["coin"][0]["orders"][0].update(limit_price=-1),
        lambda m: m["interventions"][0].update(scenario=3),
    ],
)
def test_a_damaged_manifest_is_refused_in_one_line(world, edit):
    stored = json.loads(world.manifest().to_json())
    edit(stored)
    with pytest.raises(tf.InputError, match=r"^the text is damaged .*copy$"):
        tf.RunManifest.from_json(json.dumps(stored))
