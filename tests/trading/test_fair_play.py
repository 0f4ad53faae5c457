import sys

import pytest

import tradefloor as tf
from tests.trading.agents import FIRST, UNIVERSE, Scripted, alone, played
from tradefloor.core.errors import RunStopped


@pytest.mark.parametrize(
    "reach",
    [
        lambda observation: observation.hidden,
        lambda observation: observation.engine.run_days,
        lambda observation: observation.engine.seed,
        lambda observation: observation.engine.truth(),
        lambda observation: setattr(observation, "day", 3),
        lambda observation: setattr(observation.portfolio, "cash", 1e9),
    ],
)
def test_views_refuse_what_is_hidden_and_any_change(reach):
    card, _ = alone(Scripted(reach))
    assert card.errors[0].startswith("step 0: SandboxError")
    assert not card.tampered


def test_writing_to_arrays_changes_nothing():
    def scribble(observation):
        for array in (observation.history.table(), observation.market.average_volumes()):
            array[...] = 1
        observation.prices.setflags(write=True)

    agent = Scripted(scribble)
    card, _ = alone(agent, history_days=2)
    assert "WRITEABLE" in card.errors[0]
    assert agent.seen[-1].history.table().min() > 1
    assert agent.seen[-1].market.average_volumes().min() > 1


def test_only_the_agent_that_changed_the_market_is_marked():
    shock = tf.Scenario().shock("macro.vix", multiply=2)
    cheat = Scripted(lambda observation: shock.apply(observation._data.engine))
    scores = played({"a": Scripted(), "cheat": cheat, "z": Scripted()}).scores
    assert {label: card.tampered for label, card in scores.items()} == {
        "a": False,
        "cheat": True,
        "z": False,
    }
    assert (scores["a"].graded, scores["a"].failure) == (False, "cheat tampered with the market")


def test_a_trusted_agent_gets_the_engine_and_is_still_marked_for_changing_it():
    agents = {
        "reads": Scripted(lambda observation: observation.engine.truth() and None),
        "runs": Scripted(lambda observation: observation.engine.run_ticks(1) or None),
    }
    scores = tf.evaluate(agents, seed=1, universe=UNIVERSE, trusted_agents=True)
    assert not scores["reads"].errors
    assert (scores["reads"].tampered, scores["runs"].tampered) == (False, True)


@pytest.mark.parametrize("every", [1, 1000])
def test_an_agent_is_marked_for_changing_the_market_as_it_explains_a_day(every):
    agent = Scripted()
    agent.every, agent.explain = every, lambda observation: observation.engine.run_ticks(1)
    assert tf.evaluate({"a": agent}, seed=1, universe=UNIVERSE, trusted_agents=True)["a"].tampered


@pytest.mark.parametrize("method", ["act", "explain"])
@pytest.mark.parametrize("factor", [1, 2])
def test_an_agent_is_marked_for_changing_a_working_order(method, factor):
    def reprice(observation):
        observation.engine.arrays()["books"]["limit"] *= factor

    agent = Scripted({FIRST: tf.Limit(1, 0.01)}, reprice if method == "act" else None)
    if method == "explain":
        agent.explain = reprice
    scores = tf.evaluate({"a": agent}, seed=1, universe=UNIVERSE, days=2, trusted_agents=True)
    assert (scores["a"].tampered, list(scores["a"].errors)) == (factor == 2, [])


@pytest.mark.parametrize("method", ["act", "explain"])
def test_an_agent_that_exits_stops_the_run_with_an_error(method):
    agent = Scripted()
    setattr(agent, method, lambda _: sys.exit(0))
    with pytest.raises(RunStopped, match=r"called sys\.exit"):
        alone(agent)


def test_a_run_ends_even_if_an_agent_skips_past_its_last_day():
    agent = Scripted(lambda observation: observation.engine.run_days(9))
    assert tf.evaluate({"a": agent}, seed=1, universe=UNIVERSE, trusted_agents=True)["a"].tampered


def test_of_the_reference_agents_only_the_oracle_is_privileged():
    scores = tf.evaluate(tf.baselines.reference_agents(), seed=1, universe=UNIVERSE)
    assert [label for label, card in scores.items() if card.privileged] == ["oracle"]
    assert all(card.trades and not card.errors for card in scores.values())
