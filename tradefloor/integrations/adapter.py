"""The base of every adapter: the keywords that all share, and the choice to record or replay."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

from tradefloor.core.canonical import JsonObject
from tradefloor.core.canonical import digest as digest
from tradefloor.core.clock import Clock, WallClock
from tradefloor.core.episode import Episode
from tradefloor.core.errors import InputError, unknown, whole_number
from tradefloor.core.errors import ReplayMiss as ReplayMiss
from tradefloor.core.errors import TranscriptError as TranscriptError
from tradefloor.core.version import __version__
from tradefloor.integrations.assignment import Assignment, Postprocess
from tradefloor.integrations.task import Task
from tradefloor.integrations.trader import Trader
from tradefloor.recording.calls import AdapterInfo as AdapterInfo
from tradefloor.recording.mismatch import change
from tradefloor.recording.take import Reel
from tradefloor.recording.transcript import Transcript as Transcript
from tradefloor.recording.transcript import recording_to

Mode = Literal["record", "replay"]


class Options(TypedDict, total=False):
    """The keywords of every adapter.

    With no `mode`, a missing `transcript` is recorded and an existing one replayed. `every` is the
    steps between decisions; the default is once a day. `instructions` declares a prompt that the
    adapter cannot see. `postprocess(answer, payload)` runs live and in replay.
    """

    transcript: str | PathLike[str] | None
    mode: Mode | None
    every: int | None
    tools: bool | Sequence[str]
    instructions: str | None
    info: AdapterInfo | None
    postprocess: Postprocess | None
    clock: Clock


class Adapter(ABC):
    """Runs one user's agent. It keeps nothing of an episode, so it can serve many at once."""

    def __init__(self, info: AdapterInfo, /, **options: Unpack[Options]) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise InputError(unknown("keyword", name, Options.__annotations__))
        every = options.get("every")
        self.every = None if every is None else whole_number("every", every, 1, 1_000_000)
        self.info = options.get("info") or info
        self.instructions = options.get("instructions")
        self.tools = options.get("tools", False)
        self.postprocess = options.get("postprocess")
        self.clock = options.get("clock") or WallClock()
        self._use(options.get("transcript"), options.get("mode"))

    @abstractmethod
    def solve(self, task: Task) -> Any:
        """The agent's raw answer, or an awaitable of it. Model calls go through `current_take`."""

    def with_transcript(self, path: str | PathLike[str] | None, mode: Mode | None = None) -> Self:
        """The same agent, recorded somewhere else."""
        twin = copy.copy(self)
        twin._use(path, mode)
        return twin

    def assign(self, episode: Episode) -> Assignment:
        """Start an episode of any kind of task. Close what this returns."""
        with ExitStack() as resources:
            if self.mode == "replay":
                transcript = self._recorded
            else:
                transcript = resources.enter_context(recording_to(self.path))
            self._check_header(transcript)
            reel = Reel(transcript, self._header(), episode, self.mode == "record", self.clock)
            return Assignment(reel, self.solve, self.postprocess, resources.pop_all())

    def join(self, episode: Episode) -> Trader:
        """Start an episode of trading."""
        return Trader(self.assign(episode), self.every, self.tools)

    def _use(self, path: str | PathLike[str] | None, mode: Mode | None) -> None:
        if mode not in ("record", "replay", None):
            raise InputError(unknown("mode", mode, ("record", "replay")))
        if mode == "replay" and path is None:
            raise InputError('mode="replay" needs a recording; give transcript=PATH')
        self.path = None if path is None else Path(path).resolve()
        exists = self.path is not None and self.path.exists()
        self.mode: Mode = mode or ("replay" if exists else "record")
        self.__dict__.pop("_recorded", None)
        if exists or self.mode == "replay":
            self._check_header(self._recorded if self.mode == "replay" else Transcript(self.path))

    @cached_property
    def _recorded(self) -> Transcript:
        assert self.path is not None
        return Transcript.load(self.path)

    def _header(self) -> JsonObject:
        declared = {"instructions": self.instructions, "every": self.every}
        return asdict(self.info) | declared | {"tradefloor": __version__}

    def _check_header(self, transcript: Transcript) -> None:
        """Refuse at once what can be seen to have changed before the agent runs."""
        subjects = {
            "framework": "the framework",
            "instructions": "the prompt",
            "instructions_digest": "the prompt's digest",
            "every": "the number of steps between decisions",
        }
        header = self._header()
        for field, subject in subjects.items() if transcript.header else ():
            if sentence := change(subject, transcript.header[field], header[field]):
                raise ReplayMiss(f"{transcript.path}: {sentence}")
