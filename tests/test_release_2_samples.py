"""What release 2 stored verifies, replays and resumes, with the results that it gave."""

import runpy
import shutil
from pathlib import Path

import pytest

import tradefloor as tf
from tests.commands import exit_status

SAMPLES = Path(__file__).parent / "fixtures" / "release-2"


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch, provider):
    """Each test has a copy of the samples, and the model that they were made with."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    provider.script = runpy.run_path("analysts.py")["script"]


@pytest.mark.parametrize("folder", ["study", "backtest"])
def test_a_run_folder_verifies_and_gives_a_report(folder):
    assert exit_status("verify", folder) == exit_status("report", folder) == 0


def test_a_study_replays_and_then_grows_by_a_day(provider):
    assert (exit_status("replay", "study.yaml"), provider.count) == (0, 0)
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("\ndays: 3", "\ndays: 4"))
    assert (exit_status("run", "study.yaml"), provider.count) == (0, 3 * 2)
    assert exit_status("verify", "study") == 0


def test_a_backtest_with_documents_replays(provider):
    agents = {"weigher": "analysts.py:weigher", "buy_and_hold": "buy_and_hold"}
    documents = {"news": "news.csv", "fundamentals": "filings.csv"}
    scores = tf.run_backtest(agents, "ACME.csv", out="backtest", replay=True, **documents)
    assert [round(card.pnl, 2) for card in scores.values()] == [9351.22, 37471.32]
    assert provider.count == 0


def test_the_same_backtest_in_a_new_folder_restates_its_filings_and_replays_so():
    files = {"files": "ACME.csv", "news": "news.csv", "fundamentals": "filings.csv"}
    for replay in (False, True):
        tf.run_backtest({"weigher": "analysts.py:weigher"}, out="new", replay=replay, **files)
    assert '"eps":0.225' in Path("new/transcripts/weigher/bars.0.jsonl").read_text()
    assert exit_status("verify", "new") == exit_status("report", "new") == 0
