"""One test's transcripts: where they are, and how much of each the test has played."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from tradefloor.core.canonical import digest
from tradefloor.core.episode import Episode
from tradefloor.integrations.adapter import Adapter
from tradefloor.integrations.assignment import Assignment, Attempt
from tradefloor.integrations.replay import ReplayAgent
from tradefloor.integrations.task import Task
from tradefloor.recording.transcript import Transcript

_LONGEST_NAME = 100


class Shelf:
    def __init__(self, folder: Path, test: str, may_record: bool) -> None:
        self._folder, self._test, self._may_record = folder.resolve(), test, may_record
        self._played: dict[Path, set[tuple[str, int]]] = {}  # episode ids and steps

    def path(self, label: str) -> Path:
        path = self._folder / _file_name(f"{self._test}.{label}" if label else self._test)
        if self._may_record:
            self._folder.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            missing = f"{path} is missing; record it with pytest --tradefloor-record"
            pytest.fail(missing, pytrace=False)
        self._played.setdefault(path, set())
        return path

    def watch(self, patch: Callable[[object, str, object], None]) -> None:
        """Have the flag alone decide whether our transcripts are recorded, and note their use."""
        assign, assign_answers = Adapter.assign, ReplayAgent.assign

        def assign_adapter(adapter: Adapter, episode: Episode) -> Assignment:
            mode: Any = "record" if self._may_record else "replay"
            if adapter.path in self._played and adapter.mode != mode:
                adapter = adapter.with_options(mode=mode)
            return self._noted(assign(adapter, episode), adapter.path, episode)

        def assign_replay(agent: ReplayAgent, episode: Episode) -> Assignment:
            path = agent.transcript.path
            return self._noted(assign_answers(agent, episode), path and path.resolve(), episode)

        patch(Adapter, "assign", assign_adapter)
        patch(ReplayAgent, "assign", assign_replay)

    def complaints(self) -> list[str]:
        found = []
        for path, played in self._played.items():
            recorded = Transcript(path).decisions.keys()
            if not played:
                found.append(f"{path} was not used; give it to an adapter as transcript=")
            elif unplayed := recorded - played:
                found.append(
                    f"the test played {len(recorded) - len(unplayed)} of the {len(recorded)} "
                    f"decisions in {path}; if that is meant, delete the file and record it again"
                )
        return found

    def _noted(self, assignment: Assignment, path: Path | None, episode: Episode) -> Assignment:
        if path is not None and path in self._played:
            attempt, played = assignment.attempt, self._played[path]

            def noted(task: Task) -> Attempt:
                played.add((episode.id, task.step))
                return attempt(task)

            vars(assignment)["attempt"] = noted
        return assignment


def _file_name(test: str) -> str:
    """A name that is legal, and apart from every other test's, on any file system."""
    name = test.replace("::", ".")
    safe = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-")[:_LONGEST_NAME]
    return f"{safe}.jsonl" if safe == name else f"{safe}-{digest(name)[:8]}.jsonl"
