import runpy
import sys
from pathlib import Path

import pytest

from tradefloor.integrations import Transcript

ROOT = Path(__file__).parents[2]
FINROBOT = "examples/integrations/finrobot/rate_shock.py"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run_example(script, *arguments):
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setattr(sys, "argv", [script, "--out", str(tmp_path), *arguments])
        runpy.run_path(str(ROOT / script), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def test_the_rate_shock_study_dates_the_change_of_behaviour(run, tmp_path):
    printed = run("examples/rate-shock/counterfactual.py")
    assert "control and shock are identical" in printed
    assert "behaviour changed at step 126 (day 21)" in printed
    assert "<svg" in (tmp_path / "comparison.html").read_text(encoding="utf-8")


def test_the_finrobot_study_replays_without_finrobot(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "finrobot", None)
    monkeypatch.setitem(sys.modules, "autogen", None)
    printed = run(FINROBOT)
    assert "control and shock are identical" in printed
    assert "shock against control, from day 2: every decision was the same" in printed
    recording = Transcript.load(ROOT / "tests/fixtures/finrobot/rate_shock.jsonl")
    assert (recording.header["framework"], len(recording.calls)) == ("finrobot", 8)
