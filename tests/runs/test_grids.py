"""Version 2 experiment files: from a grid to its answer, its estimate and its tables."""

import json
import random
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas
import pytest

import tradefloor as tf
from tradefloor.runs.folder import EpisodeResult, Run
from tradefloor.runs.plan import GridCell, Job
from tradefloor.studies.effects import effects_of
from tradefloor.studies.experiment import load_experiment
from tradefloor.testing import Turn
from tradefloor.trading.skill.records import LuckTest

FIXTURES = Path(__file__).parents[1] / "fixtures"
AGENT = """
import httpx, os
client = httpx.Client(verify=False)
def make(model, prompt, temperature):
    def decide(payload, text):
        for system in ("Analyse.", prompt):
            messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
            body = {"model": model, "temperature": temperature, "messages": messages}
            client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
        return {"weights": {payload["assets"][0]["symbol"]: 0.1}}
    return decide
def rule(payload, size):
    return {"actions": [], "rationale": str(size)}
"""
STUDY = """
version: 2
universe: {names: 3, seed: 111}
seeds: 3
days: 5
prices: {"*": {input: 1, output: 2}}
agents:
  analyst:
    use: agent.py:make
    with: {temperature: 0}
    grid: {model: [acme/small, acme/large], prompt: {terse: Be brief., thorough: Think hard.}}
    answer: weights
  reader: reader
"""


@pytest.fixture
def study(command, provider):
    provider.script = "Noted."
    Path("agent.py").write_text(AGENT)
    Path("e.yaml").write_text(STUDY)


def agents_in(entries):
    Path("e.yaml").write_text(f"{STUDY.partition('agents:')[0]}agents: {entries}")
    return load_experiment(Path("e.yaml")).plan


@pytest.mark.usefixtures("study")
def test_a_grid_goes_from_its_estimate_to_its_tables(command, provider):
    status, out, _ = command("run", "e.yaml", "--dry-run")
    assert (status, provider.count, Path("runs").exists()) == (0, 0, False)
    for text in (
        '"acme/large"',
        "Analyse.",
        "60 decisions ahead in all",
        "factor takes at least 7",
    ):
        assert text in " ".join(out.split())
    assert (out.count("Day 0, step 0."), out.count("Its messages are those of")) == (1, 3)

    pilot = json.loads(command("run", "e.yaml", "--pilot", "--json")[1])
    assert provider.count == 4 * 6 * 2
    assert json.loads(command("run", "e.yaml", "--pilot", "--json")[1])["agents"][0]["ahead"] == 9
    status, out, _ = command("run", "e.yaml")
    assert (status, provider.count) == (0, 120)
    assert "No effect of model and prompt was shown. None can be with under 7 seeds." in out

    run = tf.load_run("runs/e")
    calls = run.calls.to_pandas()
    assert pilot["estimate"]["calls"] == 120 - 48
    assert pilot["estimate"]["cost_usd"] == pytest.approx(calls.cost_usd.sum() * 72 / 120)
    assert calls.groupby(["model", "prompt"]).size().to_dict() == {
        (model, prompt): 30
        for model in ("acme/small", "acme/large")
        for prompt in ("terse", "thorough")
    }
    episodes = run.episodes.to_polars()
    assert episodes["agent"][0] == "analyst[acme/small,terse]"
    assert episodes["skill"].to_list() == [card.skill for card in run.scorecards]
    assert episodes["model"].null_count() == 3
    assert sum(run.decisions["calls"]) == sum(run.costs["calls"]) == 120
    assert all(
        row["price"] * abs(row["quantity"]) == pytest.approx(row["amount"]) for row in run.fills
    )

    assert command("export", "runs/e")[0] == command("replay", "e.yaml")[0] == 0
    assert len(pandas.read_parquet("runs/e/fills.parquet")) == len(run.fills) > 0
    summary = command("show", "runs/e")[1]
    assert "15 episodes: 5 agents on 3 markets" in summary
    assert "by role" in summary
    assert "acme/large" in command("show", "runs/e", "--day", 0, "--agent", episodes["agent"][2])[1]


@pytest.mark.usefixtures("study")
def test_a_dry_run_shows_what_a_declared_function_really_sends(command, provider):
    declared = "\nagent = callable_agent(make('m', 'Trade.', 0), instructions='Version 7')"
    Path("agent.py").write_text(f"from tradefloor.integrations import *{AGENT}{declared}")
    agents_in("{a: agent.py:agent}")
    out = command("run", "e.yaml", "--dry-run")[1]
    assert ("Analyse." in out, "Version 7" in out, provider.count) == (True, False, 0)


@pytest.mark.usefixtures("study")
def test_a_changed_keyword_is_refused_under_its_old_label(command, provider):
    command("run", "e.yaml", "--pilot")
    Path("e.yaml").write_text(STUDY.replace("temperature: 0", "temperature: 1"))
    status, _, said = command("run", "e.yaml")
    assert (status, provider.count, "temperature" in said) == (1, 48, True)


@pytest.mark.usefixtures("study")
def test_showing_a_pilots_folder_names_a_transcript_that_can_be_shown(command):
    command("run", "e.yaml", "--pilot")
    named = command("show", "runs/e")[2].partition("as in ")[2].strip()
    assert "acme/large" in command("show", named, "--day", 0)[1]


@pytest.mark.usefixtures("study")
def test_a_dry_run_prints_a_shared_schema_once(command):
    tool = {"type": "function", "function": {"name": "look_up", "parameters": {}}}
    Path("agent.py").write_text(AGENT.replace("body = {", f"body = {{'tools': [{tool}], "))
    out = command("run", "e.yaml", "--dry-run")[1]
    assert (out.count("look_up"), out.count("as for analyst[acme/small,terse]")) == (1, 3)


@pytest.mark.usefixtures("study")
def test_the_advice_after_invalid_answers_can_be_followed(command):
    Path("e.yaml").write_text(STUDY.replace("answer: weights", "answer: signals"))
    for flags in (["--pilot"], []):
        said = command("run", "e.yaml", *flags)[2]
        advised = shlex.split(re.search("run: tradefloor (.*)", said)[1])
        status, out, _ = command(*advised)
        assert (status, "holds no signals" in out, "same command" in said) == (0, True, False)
    Path("e.yaml").write_text(STUDY)
    status, _, said = command("run", "e.yaml", "--pilot", "--out", "other")
    assert (status, "tradefloor show" in said) == (0, False)


@pytest.mark.usefixtures("study")
def test_an_ungraded_run_says_how_to_finish_it(command, provider):
    Path("agent.py").write_text(AGENT.replace("json=body)", "json=body).raise_for_status()"))
    keywords = "{model: m, prompt: p, temperature: 0}"
    agents_in(f"{{a: {{use: agent.py:make, with: {keywords}, answer: weights}}}}")
    provider.script = Turn("no such model", status=404)
    status, _, said = command("run", "e.yaml")
    assert (status, "give the same command again" in said) == (3, True)
    provider.script = "Noted."
    status, _, said = command("run", "e.yaml")
    assert (status, "same command" in said) == (0, False)


@pytest.mark.usefixtures("study")
def test_a_grid_of_one_agent_is_scored_and_has_no_effects(command):
    agents_in("{a: {use: momentum, grid: {top_k: [1]}}}")
    status, out, _ = command("run", "e.yaml")
    assert status == 0
    assert out.rstrip().endswith("No factor has two levels with scores to compare.")


@pytest.mark.usefixtures("study")
def test_an_agent_that_cannot_be_made_is_told_its_line(command):
    Path("agent.py").write_text("PROMPTS = {}\ndef make(prompt):\n    return PROMPTS[prompt]\n")
    agents_in("{a: {use: agent.py:make, grid: {prompt: [ters]}}}")
    status, _, said = command("run", "e.yaml")
    assert (status, "KeyError: 'ters' (agent.py, line 3)" in said) == (2, True)


@pytest.mark.usefixtures("study")
def test_the_file_version_chooses_the_preset_and_any_entry_takes_a_grid():
    plan = agents_in(
        "{m: {use: momentum, grid: {top_k: [1, 2]}}, x/y: {use: agent.py:rule, with: {size: 2}},"
        " p: {grid: {use: [reader, keyword_reader]}}, q: {use: a.py:b, grid: {p: ['Buy it!']}}}"
    )
    assert list(plan.agents)[:5] == [
        "m[top_k=1]",
        "m[top_k=2]",
        "x/y",
        "p[reader]",
        "p[keyword_reader]",
    ]
    assert list(plan.agents)[5].startswith("q[Buy-it-")
    assert (plan.first.preset.name, list(plan.environments)) == (
        "tf-2",
        ["seed-1", "seed-2", "seed-3"],
    )
    Path("e.yaml").write_text(STUDY.replace("version: 2", "version: 1"))
    assert load_experiment(Path("e.yaml")).plan.first.preset.name == "tf-1"


@pytest.mark.usefixtures("study")
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{use: agent.py:make, with: {model: a}}", "missing a required argument: 'prompt'"),
        ("{use: agent.py:rule, with: {sise: 1}}", "cannot be called with sise"),
        ("{use: agent.py:client, with: {a: 1}}", "name a function that makes one"),
        ("{use: reader, grid: {misread: 0.1}}", "line 7: factor misread is 0.1; list its levels"),
        ("{use: reader, grid: {misread: [0, 0]}}", "has a level twice"),
        ("{use: reader, with: {seed: 1}, grid: {seed: [1]}}", "seed is both fixed and a factor"),
        ("{use: reader, answer: weights}", "gives orders itself"),
        ("{use: reader, wiht: {}}", "did you mean 'with'"),
        ("{with: {a: 1}}", "has no `use`"),
        (f"{{use: reader, grid: { {name: [*range(9)] for name in 'abcd'} }}}", "6,561 cells"),
    ],
)
def test_a_mistake_in_an_entry_is_named(command, entry, message):
    Path("e.yaml").write_text(f"{STUDY.partition('agents:')[0]}agents: {{a: {entry}}}")
    status, _, said = command("run", "e.yaml")
    assert (status, Path("runs").exists()) == (2, False)
    assert message in said


def planted(figure, seeds=20, chance=None, metric=None, **fields):
    """A 3 x 2 grid whose cells score `figure(model, prompt, seed)`, with noise.

    `fields` are more of a scorecard's, each a function of the label and its score.
    """
    chance = chance or random.Random(1)
    grid = {
        f"{model}{prompt}": GridCell(entry="a", levels={"model": model, "prompt": prompt})
        for model in range(3)
        for prompt in range(2)
    }
    results = []
    for seed in range(seeds):
        market = chance.gauss(0, 100)
        for label, cell in grid.items():
            value = figure(*cell.levels.values(), seed)
            skill = None if value is None else market + value + chance.gauss(0, 1)
            usual = {"decided": True, "too_lucky": False, "luck_test": None, "seed": seed}
            own = usual | {name: read(label, skill) for name, read in fields.items()}
            card = SimpleNamespace(name=label, skill=skill, counts=value is not None, **own)
            results.append(EpisodeResult(Job(str(seed), 0, (label,)), {label: card}, "", {}))
    return effects_of(Run(dict.fromkeys(map(str, range(seeds))), results, grid), metric)


def test_a_planted_effect_is_found_within_its_interval():
    effects = planted(lambda model, prompt, seed: 2 * model)
    for item in effects["model"]:
        assert 0 < item.interval.low < 2 * (item.level - item.against) < item.interval.high
    assert effects.verdict == "Skill depends on model. No effect of prompt was shown."
    assert effects.interacting == []


def test_factors_that_interact_are_named():
    effects = planted(lambda model, prompt, seed: 3 * (model == 2 and prompt == 1))
    assert effects.interacting == [("model", "prompt")]
    assert "model and prompt interact" in " ".join(str(effects).split())


def test_equal_cells_are_seldom_called_different():
    chance = random.Random(2)
    studies = [planted(lambda *_: 0, 10, chance) for _ in range(100)]
    assert sum("depends" in effects.verdict for effects in studies) <= 8
    assert sum(bool(effects.interacting) for effects in studies) <= 8


def test_dropping_out_where_it_would_lose_decides_nothing():
    effects = planted(lambda model, prompt, seed: 3 * prompt if seed % 2 or not prompt else None)
    [item] = effects["prompt"]
    assert (item.seeds, item.missing, item.is_decided) == (10, 10, False)
    assert (item.interval, item.p_value) == (None, 1)


@pytest.mark.parametrize(
    "loss",
    [
        {"figure": lambda model, prompt, seed: None if (model, prompt) == (2, 1) else 3 * model},
        {"luck_test": lambda label, _: LuckTest(2.0 * (label == "21"), 1.0)},
    ],
    ids=["ungraded", "too lucky over its seeds together"],
)
def test_a_cell_that_is_wholly_lost_leaves_open_what_it_touches(loss):
    effects = planted(**{"figure": lambda model, prompt, seed: 3 * model} | loss)
    assert [(item.is_decided, item.missing) for item in effects["model"]] == [
        (True, 0),
        (False, 20),
        (False, 20),
    ]


def test_a_cell_that_never_decided_is_left_out_and_named():
    effects = planted(lambda model, prompt, seed: 3 * model, decided=lambda label, _: label != "21")
    assert all(item.is_decided for item in effects["model"])
    assert "21 never made a valid decision" in " ".join(str(effects).split())


@pytest.mark.parametrize("is_luck", [False, True])
def test_an_effect_on_pnl_must_stand_where_luck_is_level(is_luck):
    chance = random.Random(3)
    effects = planted(
        lambda model, prompt, seed: 3 * prompt,
        metric="pnl",
        pnl=lambda _, score: score,
        breakdown=lambda _, score: SimpleNamespace(luck=score * is_luck + chance.gauss(0, 0.01)),
    )
    assert effects["prompt"][0].is_decided != is_luck


def test_a_folder_of_the_first_release_gives_tables_with_skill(tmp_path):
    run = tf.load_run(shutil.copytree(FIXTURES / "tool_call", tmp_path / "run"))
    assert run.episodes["skill"] != [None]
    assert sum(run.episodes["calls"]) == len(run.calls) > 0
    assert run.export(tmp_path, "csv")[0].name == "episodes.csv"
    with pytest.raises(tf.InputError, match="has no factors"):
        run.effects()


def test_seeds_of_any_size_share_a_column(command):
    market = f"universe: {{names: 2}}\ndays: 1\nseeds: [1, {2**63}]"
    Path("e.yaml").write_text(f"version: 2\n{market}\nagents: {{hold: buy_and_hold}}")
    assert command("run", "e.yaml")[0] == 0
    assert tf.load_run("runs/e").episodes.to_arrow()["seed"].to_pylist() == ["1", str(2**63)]
