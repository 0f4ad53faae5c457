"""A decision reaches its transcript through few of our own frames, so a traceback can be read."""

import sys
import threading
from pathlib import Path

import tradefloor
from tradefloor.core.journal import Journal

OURS = str(Path(tradefloor.__file__).parent)
MAX_FRAMES = 20


def our_frames(frame):
    if frame is None:
        return []
    code = frame.f_code
    return our_frames(frame.f_back) + [code.co_qualname] * code.co_filename.startswith(OURS)


def test_a_model_call_reaches_its_row_through_few_frames(command, harness, monkeypatch):
    def append(journal, *rows):
        if rows[-1].get("type") == "call":
            waiting = sys._current_frames()[threading.main_thread().ident]
            paths.append(our_frames(waiting) + our_frames(sys._getframe()))
        original(journal, *rows)

    paths, original = [], Journal.append
    monkeypatch.setattr(Journal, "append", append)
    Path("a.py").write_text("from pydantic_ai import Agent\na = Agent('openai-chat:gpt-4.1')")
    Path("e.yaml").write_text(
        "{version: 1, universe: {names: 3, seed: 1}, seeds: [1], days: 2, agents: {a: 'a.py:a'}}"
    )
    command("run", "e.yaml")
    assert len(paths[-1]) <= MAX_FRAMES, " > ".join(paths[-1])
