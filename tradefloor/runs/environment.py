"""The interface between the runner and a task. A new task is one subclass of `Environment`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypedDict, Unpack

from tradefloor.core.canonical import JsonObject
from tradefloor.core.episode import Episode

if TYPE_CHECKING:
    from tradefloor.runs.folder import RunFolder
    from tradefloor.runs.isolation import AgentProcess

Progress = Callable[[], None]
WriteRow = Callable[[JsonObject], None]
Judge = Callable[[str | None], str | None]


class Callbacks(TypedDict, total=False):
    """What an episode calls as it is played.

    `write_row` takes each row of its ledger, if the task keeps one. `judge` is given the error of
    each paid decision, or None for the first valid one, and may return a reason to end the episode
    ungraded. Only a task whose plans have `stops_early` need call it, and define `absent_agent`.
    """

    write_row: WriteRow | None
    on_progress: Progress | None
    judge: Judge | None


class Outcome(Protocol):
    """A finished episode. Each score has `as_dict()`, and can be pickled."""

    @property
    def scores(self) -> Mapping[str, Any]: ...


class Environment(ABC):
    """One setting of a task, such as a market or a desk case. Every episode opens it afresh."""

    kind: ClassVar[str]  # its name in a run folder

    @abstractmethod
    def play(
        self, agents: Mapping[str, Any], *, repeat: int = 0, **callbacks: Unpack[Callbacks]
    ) -> Outcome:
        """Run one episode that all of `agents` share."""

    @abstractmethod
    def episode(self, labels: Sequence[str], repeat: int) -> Episode:
        """The identity of the episode with these labels, under which it is recorded."""

    @abstractmethod
    def as_dict(self) -> JsonObject:
        """The JSON that a run folder stores for this environment. It includes `kind`."""

    @classmethod
    def from_folder(cls, stored: JsonObject, folder: "RunFolder") -> Self:
        """The environment that `as_dict` described."""
        raise NotImplementedError

    @property
    def length(self) -> int | None:
        """How often an episode reports progress, if that is known beforehand."""
        return 1

    @property
    def task_version(self) -> int:
        return 1

    def under(self, task_version: int) -> Self:
        """The same setting under a recording's task version, unless the user chose one."""
        return self

    def as_recorded(self, stored: JsonObject) -> Self:
        """The same setting with whatever a folder has settled that a user does not choose."""
        return self

    def resuming(self, stored: JsonObject) -> JsonObject:
        """`as_dict`, but with the stored value of each field that a resumed run may change."""
        return self.as_dict()

    @classmethod
    def baselines(cls) -> Mapping[str, Any]:
        """The agents that users may give by name."""
        return {}

    @classmethod
    def read_score(cls, stored: JsonObject) -> Any:
        return stored

    @classmethod
    def comparable(cls, recorded: Any, score: Any) -> tuple[JsonObject, JsonObject]:
        """A recorded score and a recomputed one, as JSON that is equal if they agree."""
        return recorded, score.as_dict()

    @classmethod
    def is_repeatable(cls, recorded: Mapping[str, Any]) -> bool:
        """Whether an episode with these scores can be replayed exactly from its record."""
        return True

    @classmethod
    def ledger_agent(cls, rows: Sequence[JsonObject], label: str, recorded: Any) -> Any:
        """An agent that gives a ledger's answers, or None if this one needs its transcript."""
        return None

    @classmethod
    def absent_agent(cls, reason: str) -> Any:
        """An agent whose episode ends at once, ungraded for this reason."""
        raise NotImplementedError

    def isolated(self, process: "AgentProcess") -> Any:
        """The proxy that `play` is given for an agent that runs in another process."""
        from tradefloor.runs.isolation import RemoteAdapter

        return RemoteAdapter(process)
