"""A run folder: its index, transcripts, ledgers and scores. docs/EXPERIMENTS.md has the layout."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import Field, field_serializer, field_validator

from tradefloor.core.canonical import JsonObject, digest
from tradefloor.core.errors import InputError, ReplayMiss, unknown
from tradefloor.core.journal import ledger_journal
from tradefloor.core.results import Frozen
from tradefloor.core.storage import damage_to, inside, load_document, locked, save_document
from tradefloor.core.version import __version__
from tradefloor.recording.mismatch import change
from tradefloor.runs.environment import Environment
from tradefloor.runs.plan import GridCell, Job, Plan, check_names

INDEX_FORMAT, INDEX_VERSION = "tradefloor.run", 2
SCORES_FORMAT, SCORES_VERSION = "tradefloor.scores", 2
LOCK_FILE = PurePosixPath("run.lock")


@dataclass(frozen=True, slots=True)
class EpisodeResult:
    """A finished job. `ledger` and `transcripts` (by label) hold each file's last hash.

    `stop` says after how many invalid decisions the episode was ended, and why.
    """

    job: Job
    scores: dict[str, Any]
    ledger: str
    transcripts: dict[str, str]
    collected: Any = None
    stop: tuple[int, str] | None = None


@dataclass(frozen=True)
class Run:
    """A study's environments and results, in the plan's order."""

    environments: dict[str, Any]
    results: list[EpisodeResult]
    grid: Mapping[str, GridCell] = field(default_factory=dict)
    metric: str | None = None

    @property
    def scorecards(self) -> list[Any]:
        return [score for result in self.results for score in result.scores.values()]

    def scores_document(self) -> JsonObject:
        """The content of scores.json, and what `--json` prints."""
        cards = [
            {"market": job.environment, "name": label, "repeat": job.repeat} | score.as_dict()
            for job, scores in ((result.job, result.scores) for result in self.results)
            for label, score in scores.items()
        ]
        return {"format": SCORES_FORMAT, "version": SCORES_VERSION, "scorecards": cards}


class IndexedEpisode(Frozen):
    environment: str = Field(alias="market")
    repeat: int
    labels: tuple[str, ...]
    ledger: str
    transcripts: dict[str, str]
    stop: tuple[int, str] | None = None

    @property
    def job(self) -> Job:
        return Job(self.environment, self.repeat, self.labels)


class FolderIndex(Frozen):
    """manifest.json. `others` are environments that have files here and no part in the scores."""

    tradefloor: str = __version__
    status: Literal["running", "finished"] = "running"
    task_version: int = 1
    environments: dict[str, JsonObject] = Field(default={}, alias="markets")
    others: dict[str, JsonObject] = Field(default={}, alias="other_markets")
    shared: list[str] | None = None
    grid: dict[str, GridCell] = Field(default={})
    metric: str | None = None
    episodes: Sequence[IndexedEpisode] = ()

    @field_serializer("environments", "others")
    def _abridged(self, environments: dict[str, JsonObject]) -> dict[str, JsonObject]:
        """Store each market after the first as its differences, with the first's name as `like`."""
        abridged = dict(islice(environments.items(), 1))
        for name, first in list(abridged.items()):
            for other, stored in islice(environments.items(), 1, None):
                own = {key: value for key, value in stored.items() if value != first.get(key, ...)}
                abridged[other] = own | {"like": name} if stored.keys() >= first.keys() else stored
        return abridged

    @field_validator("environments", "others")
    @classmethod
    def _in_full(cls, stored: dict[str, JsonObject]) -> dict[str, JsonObject]:
        return {
            name: stored[own.pop("like")] | own if "like" in own else own
            for name, own in stored.items()
        }

    @property
    def known(self) -> dict[str, JsonObject]:
        return self.others | self.environments


class RunFolder:
    """The files of one run. `kinds` are the classes of environment that `load` can open."""

    def __init__(self, path: str | PathLike[str], kinds: Sequence[type[Environment]] = ()) -> None:
        self.path = Path(path).absolute()  # a worker process may be in another folder
        self.kinds = {kind.kind: kind for kind in kinds}
        self._index, self._scores = self.path / "manifest.json", self.path / "scores.json"

    def file(self, relative: PurePosixPath) -> Path:
        return inside(self.path, self.path / relative)

    def transcript(self, job: Job, label: str) -> Path:
        return self.file(job.transcript(label))

    def ledger_draft(self, job: Job) -> Path:
        """The file that a ledger is written to, until `finish` renames it."""
        return self.file(job.ledger.with_suffix(".part"))

    def ledger_rows(self, job: Job) -> list[JsonObject]:
        return list(ledger_journal(self.file(job.ledger)).read())

    def index(self) -> FolderIndex | None:
        """The content of manifest.json, or None if the folder is new."""
        if self._index.exists():
            stored = load_document(self._index, INDEX_FORMAT, INDEX_VERSION)
            with damage_to(self._index):
                return FolderIndex.model_validate(stored)
        if self.path.is_file() or self._scores.exists():
            raise InputError(f"{self.path} already holds something else; choose another folder")
        return None

    def admit(self, plan: Plan, *, may_grow: bool = True) -> Plan:
        """Check that a plan agrees with what is recorded, and give it the folder's task version.

        With `may_grow`, the plan's episodes may be longer or shorter than the recorded ones.
        """
        check_names("label", plan.agents)
        check_names("market", plan.environments)
        if (index := self.index()) is None:
            return plan
        environments = {
            name: item.as_recorded(index.known[name]) if name in index.known else item
            for name, item in plan.under(index.task_version).environments.items()
        }
        plan = replace(plan, environments=environments)
        remedy = "; give a new folder with --out" if may_grow else ""
        if plan.first.task_version != index.task_version:
            raise InputError(f"{self.path} was made with task version {index.task_version}{remedy}")
        if sentence := change("who shares the market", index.shared, plan.sharing):
            raise ReplayMiss(f"{self.path}: {sentence}{remedy}")
        for name, stored in index.known.items():
            if stored.get("kind") != plan.first.kind:
                raise InputError(f"{self.path} holds another kind of run; give a new folder")
            if environment := plan.environments.get(name):
                current = environment.resuming(stored) if may_grow else environment.as_dict()
                if sentence := change("the market", stored, current):
                    raise ReplayMiss(f"{self.path}, {name}: {sentence}{remedy}")
        return plan

    def finished_jobs(self) -> set[Job]:
        return {episode.job for episode in (self.index() or FolderIndex()).episodes}

    def unplanned(self, plan: Plan) -> dict[str, JsonObject]:
        """The stored environments that a plan leaves out."""
        known = (self.index() or FolderIndex()).known
        check_names("market", known)
        return {name: stored for name, stored in known.items() if name not in plan.environments}

    def locked(self) -> AbstractContextManager[None]:
        """Hold the folder against any other run."""
        if_busy = f"another run is using {self.path}; wait for it, or give another folder"
        return locked(self.file(LOCK_FILE), self.path, if_busy, InputError)

    def begin(self, plan: Plan) -> None:
        """Add the plan's environments to the index. The last scores stay valid until `finish`."""
        if (index := self.index()) is None:
            self.save(plan, None)
            return
        known = index.known
        if new := _stored({n: item for n, item in plan.environments.items() if n not in known}):
            self._write_index(index.model_copy(update={"others": index.others | new}))

    def finish(self, plan: Plan, done: Sequence[EpisodeResult]) -> None:
        """Put the new ledgers in place, and save the index and the scores."""
        for result in done:
            if result.ledger:
                self.ledger_draft(result.job).replace(self.file(result.job.ledger))
        self.save(plan, done)

    def save(self, plan: Plan, results: Sequence[EpisodeResult] | None) -> None:
        """Write the index and the scores. With no results, the run is marked as under way."""
        if results is not None:
            scores = Run({}, list(results)).scores_document()
            save_document(self._scores, SCORES_FORMAT, SCORES_VERSION, scores)
        index = FolderIndex(
            status="running" if results is None else "finished",
            task_version=plan.first.task_version,
            markets=_stored(plan.environments),
            other_markets=self.unplanned(plan),
            shared=plan.sharing,
            grid=dict(plan.grid),
            metric=plan.metric,
            episodes=[
                IndexedEpisode(
                    market=result.job.environment,
                    repeat=result.job.repeat,
                    labels=result.job.labels,
                    ledger=result.ledger,
                    transcripts=result.transcripts,
                    stop=result.stop,
                )
                for result in results or ()
            ],
        )
        self._write_index(index)

    def load(self) -> Run:
        """The finished run as it is stored. `verify` checks that its scores are true."""
        if (index := self.index()) is None:
            raise InputError(f"{self._index} is missing; check the path")
        if index.status != "finished":
            raise InputError(
                f"the run in {self.path} is unfinished; run its command again to continue it"
            )
        cards = load_document(self._scores, SCORES_FORMAT, SCORES_VERSION).get("scorecards")
        with damage_to(f"the run in {self.path}"):
            _check_whole(index)
            names = dict.fromkeys(episode.environment for episode in index.episodes)
            environments = {name: self._open(index.environments[name]) for name in names}
            return Run(environments, _results(index, cards, environments), index.grid, index.metric)

    def _open(self, stored: JsonObject) -> Environment:
        if stored["kind"] not in self.kinds:
            raise InputError(unknown("kind of market", stored["kind"], self.kinds))
        return self.kinds[stored["kind"]].from_folder(stored, self)

    def _write_index(self, index: FolderIndex) -> None:
        content = index.model_dump(by_alias=True)
        save_document(self._index, INDEX_FORMAT, INDEX_VERSION, content)


def _stored(environments: Mapping[str, Environment]) -> dict[str, JsonObject]:
    """Each environment's stored form. Equal values, such as a universe, share one object."""
    stored, first = {}, dict[str, Any]()
    for name, environment in environments.items():
        own = environment.as_dict()
        first = first or own
        stored[name] = {k: first[k] if first.get(k, ...) == v else v for k, v in own.items()}
    return stored


def _results(
    index: FolderIndex, cards: Any, environments: dict[str, Environment]
) -> list[EpisodeResult]:
    stored = {(card.pop("market"), card["repeat"], card["name"]): card for card in cards}
    if len(cards) != sum(len(episode.labels) for episode in index.episodes):
        raise ValueError("the scores are not those of the episodes that manifest.json lists")
    results = []
    for episode in index.episodes:
        job, read = episode.job, environments[episode.environment].read_score
        scores = {label: read(stored.pop((*job[:2], label))) for label in job.labels}
        results.append(
            EpisodeResult(job, scores, episode.ledger, episode.transcripts, stop=episode.stop)
        )
    return results


def _check_whole(index: FolderIndex) -> None:
    """Refuse an index that drops episodes or counts a market twice, which would bias ranks."""
    jobs, environments = {episode.job for episode in index.episodes}, index.environments
    groups, repeats = {job.labels for job in jobs}, {job.repeat for job in jobs}
    check_names("market", environments)
    for labels in groups:
        check_names("label", labels)
    is_grid = len(jobs) == len(environments) * len(groups) * len(repeats)
    if not jobs or not is_grid or repeats != set(range(len(repeats))):
        raise ValueError("not every agent has an episode for every market and repeat")
    if len({digest(stored) for stored in environments.values()}) < len(environments):
        raise ValueError("one market is listed under two names")
