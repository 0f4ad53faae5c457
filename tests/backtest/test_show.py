import json
import re

import pytest

import tradefloor as tf
from tests.backtest.samples import FREE, daily, events, write
from tests.commands import output_of, tradefloor
from tests.report import runs
from tradefloor.integrations import callable_agent
from tradefloor.testing.provider import Provider

ROWS = daily(*[(100 + day,) * 4 for day in range(4)])


def decide(payload):
    actions = [{"symbol": symbol, "side": "BUY", "quantity": 15_000} for symbol in "AZ"]
    return {"actions": actions, "rationale": "Going up.\nClose of day 9\x1b[2J"}


AGENT = callable_agent(decide, instructions="Be bold.")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("show")
    agents = {"bold": AGENT, "hold": tf.StrategySpec.hold()}
    tf.run_backtest(agents, write(folder, ROWS), out=folder / "run", **FREE)
    return folder / "run"


def test_a_day_is_followed_from_observation_to_close(run):
    shown = output_of("show", str(run), "--day", "1", "--agent", "bold")
    steps = [
        "prices    A 101.0",
        "held      A 15,000",
        "said      Going up.\n            Close of day 9\\x1b[2J",
        "#3 buy 15,000 A: rejected in part (the leverage limit of 2x allows 4801 shares)",
        "#4 buy 15,000 Z: rejected (unknown ticker",
        "filled    #3 buy 4,801 A at 102.0000 as taker",
        "net worth $1,015,000.00",
    ]
    places = [shown.index(step) for step in steps]
    assert places == sorted(places)
    assert "hold on bars" not in shown


def test_a_folder_and_a_transcript_are_listed(run):
    assert "bold on bars\nhold on bars\n" in output_of("show", str(run))
    transcript = str(run / "transcripts/bold/bars.0.jsonl")
    assert "callable: 3 decisions, 3 model calls" in output_of("show", transcript)
    assert "price=102.0" in output_of("show", transcript, "--day", "2")
    [decision] = json.loads(output_of("show", transcript, "--day", "2", "--json"))["decisions"]
    assert decision["answer"] == decide(None)


def test_a_paper_run_shows_the_orders_that_wait_for_the_next_bar(tmp_path):
    tf.paper_trade(AGENT, events(ROWS)[:1], tickers="A", out=tmp_path)
    assert "#1 buy 15,000 A: accepted" in output_of("show", str(tmp_path), "--day", "0")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--day", "3"], "has no day 3"), (["--day", "0", "--agent", "bolt"], "did you mean 'bold'")],
)
def test_what_the_record_lacks_is_named(run, options, message):
    with pytest.raises(tf.InputError, match=message):
        output_of("show", str(run), *options)


def test_it_imports_neither_the_engine_nor_a_framework(run):
    shown = tradefloor("show", run, "--day", 0, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert shown.returncode == 0
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "agents", "pydantic_ai", "langgraph", "openai"}


def test_a_tools_call_and_result_are_read_out_once_whatever_the_client(tmp_path):
    with Provider(runs.researching_model) as provider:
        runs.record(tmp_path, runs.client_agents(provider), seeds=[1], days=1)
    for agent in ("openai", "anthropic"):
        shown = output_of("show", str(tmp_path), "--day", "0", "--agent", agent)
        labels = re.findall(r"^  (\w+)", shown, re.MULTILINE)
        assert " ".join(labels[3:10]) == "prompt sent call tool result call answer"
        assert f"tool      research symbol={runs.FIRST}\n  result    Analysts rate" in shown


def test_a_desk_folder_is_answered_with_where_its_transcripts_are(tmp_path):
    output_of("desk", "run", "--agent", "rules", "--case", "clean_records", "--out", str(tmp_path))
    with pytest.raises(tf.InputError, match=r"only transcripts, .* as in .*clean_records"):
        output_of("show", str(tmp_path))
    shown = output_of("show", str(tmp_path / "transcripts/clean_records.jsonl"), "--day", "0")
    assert "tool      read_reports page=1" in shown
