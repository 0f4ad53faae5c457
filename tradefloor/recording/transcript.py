"""A transcript file: its rows, indexed for replay. docs/RECORDING.md specifies the format."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from weakref import WeakValueDictionary

from filelock import FileLock, Timeout

from tradefloor.core.canonical import Json, JsonObject, digest
from tradefloor.core.episode import Episode
from tradefloor.core.errors import TranscriptError
from tradefloor.core.journal import Journal
from tradefloor.recording.calls import Request

FORMAT, VERSION = "tradefloor.transcript", 1


class Transcript:
    """The rows of one file, checked against their chain as they are read.

    With no path it keeps nothing, and serves an agent that is not being recorded.
    """

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path)
        self.header: JsonObject = {}
        self.episodes: dict[str, Episode] = {}
        self.calls: dict[str, JsonObject] = {}  # by key
        self.decisions: dict[tuple[str, int], JsonObject] = {}  # by episode id and step
        self._calls_by_decision: dict[tuple[str, int], list[JsonObject]] = {}
        self._parts: dict[str, Json] = {}  # instructions and messages, by digest
        self._journal = Journal(self.path, FORMAT, VERSION)
        self._lock = threading.RLock()
        self._writers = 0
        self._file_lock = FileLock(f"{self.path}.lock", thread_local=False)
        self._read()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Transcript":
        """An existing transcript."""
        transcript = cls(path)
        if not transcript.header:
            raise TranscriptError(f"{path} is missing or empty; check the path, or record it first")
        return transcript

    @property
    def head(self) -> str:
        """The hash of the last row, which vouches for all before it."""
        return self._journal.head

    def calls_of(self, episode: str, step: int) -> list[JsonObject]:
        """The call rows of one decision, finished or not."""
        return self._calls_by_decision.get((episode, step), [])

    def request_of(self, call: JsonObject) -> Request:
        conversation = [self._parts[message] for message in call["conversation"]]
        return Request(call["seam"], self._parts[call["instructions"]], conversation)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the file against other processes, and take in what they added meanwhile."""
        with self._lock:
            if self.path is not None and not self._writers:
                try:
                    self._file_lock.acquire(timeout=0)
                except Timeout:
                    raise TranscriptError(
                        f"another process is recording to {self.path}; wait for it, "
                        "or give this run a transcript of its own"
                    ) from None
                except OSError as error:
                    raise TranscriptError(f"cannot write {self.path}: {error.strerror}") from None
            self._writers += 1
        try:
            self._read()
            yield
        finally:
            with self._lock:
                self._writers -= 1
                if not self._writers:
                    self._journal.close()
                    self._file_lock.release()

    def add(self, header: JsonObject, episode: Episode, row: JsonObject, parts: list[Json]) -> None:
        """Append a row, after whichever of its header, episode and parts the file lacks."""
        if self.path is None:
            return
        with self._lock:
            if not self.header:
                self.header = self._journal.start(header)
            if episode.id not in self.episodes:
                self._append({"type": "episode", "id": episode.id} | episode.as_dict())
            for part in parts:
                if (part_id := digest(part)) not in self._parts:
                    self._append({"type": "part", "id": part_id, "content": part})
            self._append(row)

    def _append(self, row: JsonObject) -> None:
        self._journal.append(row)
        self._index(row)

    def _read(self) -> None:
        with self._lock:
            if self.path is not None and self.path.exists():
                for row in self._journal.read():
                    self._index(row)

    def _index(self, row: JsonObject) -> None:
        match row["type"]:
            case "header":
                self.header = row
            case "episode":
                self.episodes[row["id"]] = Episode(row["setting"], row["repeat"], row["branch"])
            case "part":
                self._parts[row["id"]] = row["content"]
            case "call":
                self.calls[row["key"]] = row
                self._calls_by_decision.setdefault((row["episode"], row["step"]), []).append(row)
            case "decision":  # a later row replaces an earlier one that the provider failed
                self.decisions[row["episode"], row["step"]] = row


_open: WeakValueDictionary[Path, Transcript] = WeakValueDictionary()
_open_lock = threading.Lock()


@contextmanager
def recording_to(path: Path | None) -> Iterator[Transcript]:
    """The transcript to append to. Episodes that run at once in this process share one."""
    with _open_lock:
        transcript = _open.get(path) if path else None
        if transcript is None or not transcript._writers:
            transcript = Transcript(path)
        if path:
            _open[path] = transcript
        holding = transcript.writing()
        holding.__enter__()
    try:
        yield transcript
    finally:
        holding.__exit__(None, None, None)
