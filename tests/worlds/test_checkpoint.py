import base64
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import tradefloor as tf
from tests.worlds.agents import Counting, Remembering, Scripted, rate_watcher, world
from tradefloor.core.canonical import digest
from tradefloor.engine.preset import load_preset
from tradefloor.integrations import callable_agent


def busy_world(**settings):
    agents = {"mine": Remembering(), "spec": tf.StrategySpec.momentum(top_k=2)}
    shared = world(agents=agents, history_days=2, borrow_fee=0.01, **settings).run(2)
    return shared.fork("branch")[0].intervene("macro.cycle", set="peak", at=2).run(1)


@pytest.fixture
def path(tmp_path):
    busy_world().checkpoint(tmp_path / "world.json")
    return tmp_path / "world.json"


def restored(path):
    return tf.World.restore(path, agents={"mine": Remembering()})


def test_a_restored_world_is_identical_and_goes_on_identically(path):
    original, copy = busy_world(), restored(path)
    assert copy.portfolios["mine"].open_orders
    assert tf.agree(original, copy).differences == []
    assert (copy.label, copy.interventions) == ("branch", original.interventions)
    assert copy.run(3).scores == original.run(3).scores
    assert tf.compare(original, copy).divergence.partings == {}


def test_no_attribute_of_an_account_is_left_out(path):
    for label, account in busy_world()._state.floor.accounts.items():
        twin = restored(path)._state.floor.accounts[label]
        assert (twin.state(), twin.seal()) == (account.state(), account.seal())
        assert twin.blotter.summary(twin.equity) == account.blotter.summary(account.equity)
    stored = json.loads(path.read_text())["accounts"]["mine"]
    fixed = {"label", "number", "rules", "starting_cash", "_units"}
    assert vars(account).keys() - stored.keys() == fixed | {"balance", "money", "blotter"}


def test_the_stored_sample_still_opens_and_goes_on_as_it_would_have():
    sample = restored(Path(__file__).parents[1] / "fixtures" / "formats" / "checkpoint-1.json")
    assert tf.agree(sample.run(2), busy_world(task_version=1).run(2)).differences == []


def test_the_stored_sample_of_tf_2_opens_and_goes_on_as_it_would_have():
    sample = restored(Path(__file__).parents[1] / "fixtures" / "formats" / "checkpoint-2.json")
    world = busy_world(model="tf-2", task_version=2)
    assert tf.agree(sample.run(2), world.run(2)).differences == []
    assert sample.scores == world.scores


def test_another_process_goes_on_from_the_file(path):
    program = (
        "import sys, tradefloor as tf; from tests.worlds.agents import Remembering;"
        "print(tf.World.restore(sys.argv[1], agents={'mine': Remembering()}).run(3).state_hash())"
    )
    output = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert output.strip() == busy_world().run(3).state_hash()


def test_a_checkpoint_in_memory_needs_no_hook_and_can_be_used_twice():
    original = world(Counting()).run(2)
    checkpoint = original.checkpoint()
    original.run(2)
    assert {checkpoint.restore().run(2).state_hash() for _ in range(2)} == {original.state_hash()}


def test_a_world_can_be_saved_before_its_first_step(tmp_path):
    original = world(tf.StrategySpec.hold())
    original.checkpoint(tmp_path / "new.json")
    assert tf.World.restore(tmp_path / "new.json").run(1).scores == original.run(1).scores


def test_a_world_interrupted_within_a_day_is_saved_and_goes_on(tmp_path):
    class Interrupted(Remembering):
        def act(self, obs):
            if obs.step == 8:
                raise KeyboardInterrupt
            return super().act(obs)

    stopped = world(Interrupted())
    with pytest.raises(KeyboardInterrupt):
        stopped.run(3)
    stopped.checkpoint(tmp_path / "world.json")
    resumed = tf.World.restore(tmp_path / "world.json", agent=Remembering()).run(2)
    assert resumed.scores == world(Remembering()).run(3).scores


def test_a_recorded_branch_goes_on_in_its_own_part_of_the_transcript(tmp_path):
    def agent():
        return callable_agent(rate_watcher, instructions="watch", transcript=tmp_path / "t.jsonl")

    (branch,) = world(agent()).run(1).fork("branch")
    branch.run(1).checkpoint(tmp_path / "world.json")
    branch.run(2)
    assert tf.World.restore(tmp_path / "world.json", agent=agent()).run(2).scores == branch.scores


def test_memory_with_no_hook_is_refused_and_settings_with_no_hook_are_not(tmp_path):
    with pytest.raises(tf.InputError, match=r"attribute 'calls' .* get_state"):
        world(Counting()).run(1).checkpoint(tmp_path / "world.json")
    agent = Scripted({})
    agent.api_key = "not-for-files"
    world(agent).run(1).checkpoint(tmp_path / "world.json")
    assert "not-for-files" not in (tmp_path / "world.json").read_text()


def test_a_state_that_holds_a_credential_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("BROKER_API_KEY", secret := "made-up-for-this-test-0123456789")
    agent = Remembering()
    agent.calls.append(secret)
    with pytest.raises(tf.InputError, match="holds a credential"):
        world(agent).checkpoint(tmp_path / "world.json")


@pytest.mark.parametrize("state", [{"x": float("nan")}, {1: 2}, {"x": {1, 2}}])
def test_a_state_that_json_would_change_is_refused(tmp_path, state):
    agent = Remembering()
    agent.get_state = lambda: state
    with pytest.raises(tf.InputError, match="is not JSON"):
        world(agent).checkpoint(tmp_path / "world.json")


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ({}, "state of agent 'mine' but not its code"),
        ({"mine": Counting()}, "set_state"),
        ({"mien": Remembering()}, "did you mean 'mine'"),
    ],
)
def test_restoring_with_the_wrong_agents_is_refused(path, agents, message):
    with pytest.raises(tf.InputError, match=message):
        tf.World.restore(path, agents=agents)


def test_a_preset_of_ones_own_must_be_given_again(tmp_path):
    preset, path = load_preset(None).replace(drift=0.01), tmp_path / "world.json"
    original = world(tf.StrategySpec.hold(), model=preset).run(1)
    original.checkpoint(path)
    with pytest.raises(tf.InputError, match="model="):
        tf.World.restore(path)
    assert tf.agree(tf.World.restore(path, model=preset), original)


def rewrite(path, change):
    """Change a checkpoint and mend its digest, as a stranger could."""
    document = json.loads(path.read_text())
    header = {key: document.pop(key) for key in ("format", "version", "digest")}
    change(document)
    path.write_text(json.dumps(header | document | {"digest": digest(document)}))


@pytest.mark.parametrize(
    ("array", "field", "value"),
    [
        ("world", "tick", 390),
        ("world", "tick", -1),
        ("world", "phase", 5),
        ("world", "day", 1_000),
        ("world", "seed", 8),
        ("world", "volatility", np.nan),
        ("names", "index", 99),
        ("names", "sector", 99),
        ("names", "order_count", 10**6),
        ("names", "order_count", -1),
        ("names", "depth", 0),
        ("books", "account", 2),
        ("books", "side", 0),
        ("books", "remaining", -5),
        ("shocks", "value", 77),
        ("bars", "news_topic", 99),
        ("macros", "cycle", -9),
        ("macros", "crisis", 12),
    ],
)
def test_values_that_kernels_would_index_by_are_checked(path, array, field, value):
    def change(document):
        records = busy_world().engine.arrays()[array].copy()
        records[field] = value
        document["engine"][array]["data"] = base64.b64encode(records.tobytes()).decode()

    rewrite(path, change)
    with pytest.raises(tf.InputError, match="is damaged"):
        restored(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document["engine"]["books"].update(shape=[1, 10**12]),
        lambda document: document["engine"]["names"].update(layout="other"),
        lambda document: document["engine"].pop("world"),
        lambda document: document["market"].update(history_days=100_000),
        lambda document: document["market"].pop("seed"),
        lambda document: document["steps"].pop(),
        lambda document: document["accounts"]["mine"].update(shares=[1]),
        lambda document: document["accounts"]["mine"].update(cash="much"),
        lambda document: document["agents"]["spec"]["spec"].update(signals=3),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(path, change):
    rewrite(path, change)
    with pytest.raises(tf.InputError, match="is damaged"):
        restored(path)


def test_an_edited_or_newer_file_is_refused(path):
    text = path.read_text()
    path.write_text(text.replace('"ruined":false', '"ruined":true'))
    with pytest.raises(tf.InputError, match="edited after it was saved"):
        restored(path)
    path.write_text(json.dumps(json.loads(text) | {"version": 3}))
    with pytest.raises(tf.InputError, match="upgrade"):
        restored(path)


class Helper:
    def __init__(self):
        self.lock, self.notes, self.itself = threading.Lock(), {"calls": 0}, self


class Delegating:
    def __init__(self, learns):
        self.helper, self.learns = Helper(), learns

    def act(self, obs):
        self.helper.notes["calls"] += self.learns

    def fork(self):
        return self


def test_memory_kept_beside_a_lock_is_not_lost_in_a_file(tmp_path):
    world(Delegating(learns=False)).run(1).checkpoint(tmp_path / "stateless.json")
    with pytest.raises(tf.InputError, match="attribute 'helper'"):
        world(Delegating(learns=True)).run(1).checkpoint(tmp_path / "stateful.json")
