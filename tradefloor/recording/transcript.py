"""A transcript file: its rows, indexed for replay. docs/RECORDING.md specifies the format."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from weakref import WeakValueDictionary, proxy

from tradefloor.core.canonical import Json, JsonObject, digest
from tradefloor.core.episode import Episode
from tradefloor.core.errors import TranscriptError
from tradefloor.core.journal import Journal
from tradefloor.core.process import SharedChange
from tradefloor.core.storage import locked
from tradefloor.recording.calls import Request
from tradefloor.recording.mismatch import header_change
from tradefloor.recording.rows import (
    Decisions,
    Identity,
    identity_of,
    is_required,
    packed,
    shape_problem,
    unpacked,
)

FORMAT, VERSION = "tradefloor.transcript", 2

# A file's times are coarse, so they can miss a quick edit. A small one is simply read again.
_SMALL_FILE_BYTES = 100_000
_NO_FILE = (0,)

_sharing = threading.Lock()
_shared: "WeakValueDictionary[Path, Transcript]" = WeakValueDictionary()
_recent: "deque[Transcript]" = deque(maxlen=8)  # outlives adapters that are built per episode


class Transcript:
    """The rows of one file, checked against their chain as they are read.

    It is empty if the file does not exist yet, or if there is no path.
    """

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path)
        self._lock = threading.RLock()
        # A cycle would keep every row in memory until the next full garbage collection.
        self._writer = SharedChange(partial(Transcript._locked, proxy(self)))
        self._is_writing = False
        self._recording: set[str] = set()
        self._stamp: tuple[int, ...] = ()  # the file's size and times when it was last read
        self.refusal: str | None = None  # why the episodes now recording must stop
        self._read()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Transcript":
        """An existing transcript."""
        return cls(path).existing()

    def existing(self) -> "Transcript":
        """This transcript, read again if the file has changed. A missing file is an error."""
        if self._stamp != self._stamp_now():
            self._refresh()
        if not self.header:
            raise TranscriptError(
                f"{self.path} is missing or empty; check the path, or record it first"
            )
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return (shared_transcript, (self.path.resolve(),)) if self.path else (Transcript, (None,))

    @property
    def head(self) -> str:
        """The hash of the last row, which vouches for all before it."""
        return self._journal.head

    def calls_of(self, episode: str, step: int) -> list[JsonObject]:
        """The call rows of one decision, finished or not, in the order that they were answered."""
        return self._steps.get(episode, {}).get(step, [])

    def seams_of(self, episode: str) -> list[set[str]]:
        """The seams at which each of an episode's decisions was recorded."""
        steps = list(self._steps.get(episode, {}).values())
        return [{call["seam"] for call in calls} for calls in steps]

    def request_of(self, call: JsonObject) -> Request:
        conversation = [self.parts[message] for message in call["conversation"]]
        return Request(call["seam"], self.parts[call["instructions"]], conversation)

    def rows(self, episode: str | None = None) -> list[JsonObject]:
        """The rows of one episode, or of all, with the header and parts: what `absorb` takes."""
        with self._lock:
            chosen = self._rows.values() if episode is None else [self._rows.get(episode, [])]
            rows = [unpacked(row) for rows in chosen for row in rows]
            parts = dict.fromkeys(part for row in rows for part in _parts_of(row))
            return [
                *([self.header] if self.header else []),
                *(_part_row(part, self.parts[part]) for part in parts),
                *rows,
            ]

    def absorb(self, other: "Transcript | Iterable[JsonObject]") -> None:
        """Append the rows that this file lacks. One that contradicts the file is refused."""
        with self._writer.held(), self._lock:
            for row in other.rows() if isinstance(other, Transcript) else other:
                if problem := shape_problem(row) or (not self._has(row) and self._problem(row)):
                    raise TranscriptError(
                        f"a row for {self.path} {problem}; keep the two recordings apart"
                    )
                if not self._has(row):
                    self._append(row)

    def excerpt(self, episode: str, path: str | PathLike[str]) -> "Transcript":
        """One episode's rows, as a file of their own."""
        excerpt = Transcript(path)
        excerpt.absorb(self.rows(episode))
        return excerpt

    @contextmanager
    def recording(self, episode: str) -> Iterator[None]:
        """Hold the file against other processes, and one of its episodes against other agents."""
        with self._writer.held():
            with self._lock:
                if episode in self._recording:
                    raise TranscriptError(
                        f"two agents are recording the same episode to {self.path}; "
                        "give each a transcript of its own"
                    )
                self._recording.add(episode)
            try:
                yield
            finally:
                self._recording.discard(episode)

    def add(
        self, header: JsonObject, episode: Episode, row: JsonObject, parts: dict[str, Json]
    ) -> None:
        """Append a row, after whichever of its header, episode and parts the file lacks."""
        with self._lock:
            if episode.id not in self._recording:
                raise TranscriptError(f"the episode is no longer being recorded to {self.path}")
            if episode.id not in self.episodes:
                if not self.header:
                    self._append({"type": "header", "format": FORMAT, "version": VERSION} | header)
                elif sentence := header_change(self.header, header):
                    raise TranscriptError(
                        f"{self.path} holds another agent's calls; give each a transcript of its "
                        f"own: {sentence}"
                    )
                self._append({"type": "episode", "id": episode.id} | episode.as_dict())
            new = [part for part in parts if part not in self.parts]
            self._append(*[_part_row(part, parts[part]) for part in new], row)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        assert self.path is not None
        if_busy = (
            f"another process is recording to {self.path}; wait for it, "
            "or give this run a transcript of its own"
        )
        with locked(Path(f"{self.path}.lock"), self.path, if_busy, TranscriptError):
            try:
                with self._lock:
                    self._refresh()
                    self._is_writing, self.refusal = True, None
                yield
            finally:
                with self._lock:
                    self._journal.close()
                    self._is_writing = False
                    self._stamp = self._stamp and self._stamp_now()

    def _stamp_now(self) -> tuple[int, ...]:
        with suppress(OSError):
            if status := self.path and self.path.stat():
                return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
        return _NO_FILE

    def _refresh(self) -> None:
        with self._lock:
            stamp = self._stamp_now()
            if not self._is_writing and (stamp != self._stamp or stamp[0] < _SMALL_FILE_BYTES):
                # Read apart, since episodes in replay are looking rows up meanwhile.
                fresh = object.__new__(Transcript)
                fresh.path = self.path
                fresh._read()
                vars(self).update(vars(fresh))

    def _read(self) -> None:
        self.header: JsonObject = {}
        self.episodes: dict[str, Episode] = {}
        self.parts: dict[str, Json] = {}  # instructions and messages, by digest
        self.calls: dict[str, JsonObject] = {}  # by key
        self.optional_calls: dict[Identity, JsonObject] = {}  # the first of each request
        self.decisions = Decisions()
        self.instruction_sets: dict[frozenset[str], int] = {}  # how many decisions used each
        self._steps: dict[str, dict[int, list[JsonObject]]] = {}
        self._rows: dict[str, list[JsonObject]] = {}  # by episode id
        self._journal = Journal(self.path, FORMAT, VERSION)
        self._stamp = self._stamp_now()
        for row in self._journal.read() if self._stamp != _NO_FILE else ():
            if problem := shape_problem(row) or self._problem(row):
                raise self._journal.damage(problem)
            self._index(row)

    def _append(self, *rows: JsonObject) -> None:
        stamp, self._stamp = self._stamp, ()  # if this is interrupted, the file is read afresh
        self._journal.append(*rows)
        for row in rows:
            self._index(row)
        self._stamp = stamp

    def _has(self, row: JsonObject) -> bool:
        """Whether the file already has this row, or one that supersedes it."""
        match row["type"]:
            case "header":
                return bool(self.header) and header_change(self.header, row) is None
            case "episode":
                return row["id"] in self.episodes
            case "part":
                return row["id"] in self.parts
            case "call":
                return self.calls.get(row["key"]) == row
        known = self.decisions.get((row["episode"], row["step"]))
        return known is not None and (known == row or "failure" in row)

    def _problem(self, row: JsonObject) -> str | None:
        """Why a row of the right shape cannot come next."""
        kind = row["type"]
        if (kind == "header") == bool(self.header):
            return "is a second header" if self.header else "comes before the header"
        if kind == "header":
            return None
        if kind in ("episode", "part"):
            own = _episode(row).id if kind == "episode" else digest(row["content"])
            return None if row["id"] == own else "has an id that is not the digest of its content"
        if row["episode"] not in self.episodes:
            return "belongs to an episode that the file does not have"
        if kind == "call":
            if row["key"] in self.calls:
                return "is a second answer to one call"
            is_whole = all(part in self.parts for part in row["conversation"])
            is_whole &= isinstance(self.parts.get(row["instructions"]), dict)
            return None if is_whole else "needs a part that the file does not have"
        own_calls = {call["key"] for call in self.calls_of(row["episode"], row["step"])}
        if not own_calls.issuperset(row["calls"]):
            return "lists a call that the decision does not have"
        known = self.decisions.packed.get((row["episode"], row["step"]))
        return "is a second answer to one decision" if known and "failure" not in known else None

    def _index(self, row: JsonObject) -> None:
        match row["type"]:
            case "header":
                self.header = row
            case "episode":
                self.episodes.setdefault(row["id"], _episode(row))
                self._rows.setdefault(row["id"], [row])
            case "part":
                self.parts[row["id"]] = row["content"]
            case "call":
                self.calls[row["key"]] = row
                if not is_required(row):
                    self.optional_calls.setdefault(identity_of(row), row)
                self._steps.setdefault(row["episode"], {}).setdefault(row["step"], []).append(row)
                self._rows[row["episode"]].append(row)
            case "decision":  # it replaces an earlier one that the provider failed
                row = self.decisions.packed[row["episode"], row["step"]] = packed(row)
                self._rows[row["episode"]].append(row)
                calls = filter(is_required, map(self.calls.__getitem__, row["calls"]))
                used = frozenset(call["instructions"] for call in calls)
                if used and "failure" not in row:
                    self.instruction_sets[used] = self.instruction_sets.get(used, 0) + 1


def shared_transcript(path: str | PathLike[str]) -> Transcript:
    """This process's one view of a file, so that many episodes do not each read it all."""
    path = Path(path).expanduser().resolve()
    with _sharing:
        if (transcript := _shared.get(path)) is None:
            transcript = _shared[path] = Transcript(path)
            _recent.append(transcript)
        else:
            transcript._refresh()
    return transcript


def _episode(row: JsonObject) -> Episode:
    return Episode(row["setting"], row["repeat"], row["branch"])


def _part_row(part: str, content: Json) -> JsonObject:
    return {"type": "part", "id": part, "content": content}


def _parts_of(row: JsonObject) -> list[str]:
    return [row["instructions"], *row["conversation"]] if row["type"] == "call" else []
