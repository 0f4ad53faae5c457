"""A deep copy goes on as its original does. Tree searches and RL libraries make them."""

import copy
import tracemalloc

import numpy as np
import pytest

import tradefloor as tf
from tests.worlds.agents import UNIVERSE, Counting, world
from tradefloor.rl import TradingEnv, TradingVectorEnv

ACTIONS = np.random.default_rng(1).uniform(-0.3, 0.3, (10, 2, len(UNIVERSE))).astype(np.float32)


def cash_spent(before, after):
    return before.portfolio.cash - after.portfolio.cash


@pytest.mark.parametrize("model", ["tf-1", "tf-2"])
def test_a_copy_of_a_world_trades_on_as_the_world_does(model):
    original = world(Counting(), model=model).run(2)
    twin = copy.deepcopy(original).run(2)
    assert tf.agree(original.run(2), twin).differences == []
    assert twin.scores == world(Counting(), model=model).run(4).scores


def test_a_copy_of_a_young_world_is_small():
    original = world(Counting()).run(2)
    tracemalloc.start()
    copy.deepcopy(original)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5e6


@pytest.mark.parametrize(
    ("make", "actions"),
    [
        (lambda: TradingEnv(universe=UNIVERSE), ACTIONS[:, 0]),
        (lambda: TradingEnv(universe=UNIVERSE, reward="skill"), ACTIONS[:, 0]),
        (lambda: TradingEnv(universe=UNIVERSE, reward=cash_spent), ACTIONS[:, 0]),
        (lambda: TradingVectorEnv(2, universe=UNIVERSE), ACTIONS),
    ],
)
def test_a_copy_of_an_environment_steps_as_the_environment_does(make, actions):
    original = make()
    original.reset(seed=7)
    for action in actions[:3]:
        original.step(action)
    twin = copy.deepcopy(original)
    copied, kept = ([env.step(action)[:2] for action in actions[3:]] for env in (twin, original))
    np.testing.assert_equal(copied, kept)
    assert all(np.all(reward) for _, reward in copied)
