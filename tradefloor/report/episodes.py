"""Finding an agent's ledger and transcript in a run folder, without loading the engine."""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError, unknown
from tradefloor.core.journal import ledger_journal
from tradefloor.core.storage import inside
from tradefloor.runs.plan import folder_name


class StoredEpisode(NamedTuple):
    """One agent's part in one ledger of a run folder."""

    market: str
    repeat: int
    agent: str
    ledger: Path
    transcript: Path | None

    def __str__(self) -> str:
        return f"{self.agent} on {self.market}" + (f", repeat {self.repeat}" if self.repeat else "")

    def rows(self, day: int) -> list[JsonObject]:
        """The day's rows. Every row up to them is checked against the chain."""
        stored = ledger_journal(self.ledger).read()
        rows = takewhile(lambda row: row.get("day", day) <= day, stored)
        return [row for row in rows if row.get("day") == day and row["agent"] == self.agent]


def stored_episodes(folder: Path) -> list[StoredEpisode]:
    """Every episode of a folder, finished or not."""
    ledgers = {
        path.with_suffix(".jsonl"): path
        for pattern in ("*.jsonl", "*.part")
        for path in folder.glob(f"ledgers/**/{pattern}")
    }
    if (live := folder / "live.jsonl").exists():
        market = "broker" if (folder / "broker.jsonl").exists() else "paper"
        ledgers = {Path(f"{market}.0.jsonl"): live}
    found = []
    for name, path in ledgers.items():
        market, _, repeat = name.stem.rpartition(".")
        header = next(ledger_journal(inside(folder, path)).read(), {})
        for agent in header.get("agents", ()):
            transcript = inside(folder, folder / "transcripts" / folder_name(agent) / name.name)
            recorded = transcript if transcript.exists() else None
            found.append(StoredEpisode(market, int(repeat), agent, path, recorded))
    if not found:
        remedy = "give a market run's folder, or a transcript"
        if first := min(folder.glob("transcripts/**/*.jsonl"), default=None):
            remedy = f"a pilot or a desk run has only transcripts, so give one, as in {first}"
        raise InputError(f"{folder} has no ledgers; {remedy}")
    return sorted(found, key=lambda episode: (len(episode.market), *episode[:3]))


def chosen(
    listed: list[StoredEpisode], agent: str | None, market: str | None, repeat: int
) -> list[StoredEpisode]:
    """The episodes on one market, which is the first unless another is named."""
    wanted = {"agent": agent, "market": market or listed[0].market, "repeat": repeat}
    for field, value in wanted.items():
        known = dict.fromkeys(getattr(episode, field) for episode in listed)
        if value is not None and value not in known:
            raise InputError(unknown(field, value, map(str, known)))
        listed = [episode for episode in listed if value in (None, getattr(episode, field))]
    return listed
