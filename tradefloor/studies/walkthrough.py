"""Ledgers and transcripts put into words. It only reads files, and so starts quickly."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from tradefloor.core.canonical import Json, JsonObject, canonical
from tradefloor.core.errors import InputError, unknown
from tradefloor.core.journal import Journal
from tradefloor.recording.transcript import Transcript

# As in trading.ledger and engine.state, which cannot be imported without numba.
LEDGER_FORMAT, LEDGER_VERSION, UNITS_PER_DOLLAR = "tradefloor.ledger", 1, 10_000

_MOST_LISTED, _LONGEST_SUMMARY = 20, 100
_ORDER_PRICES = ("limit_price", "stop_price", "take_profit", "stop_loss")


class Trail(NamedTuple):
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
        rows = takewhile(lambda row: row.get("day", day) <= day, _ledger_rows(self.ledger))
        return [row for row in rows if row.get("day") == day and row["agent"] == self.agent]


def trails(folder: Path) -> list[Trail]:
    """Every episode of a folder, finished or not."""
    ledgers = {
        path.with_suffix(".jsonl"): path
        for pattern in ("*.jsonl", "*.part")
        for path in folder.glob(f"ledgers/**/{pattern}")
    }
    if (live := folder / "live.jsonl").exists():
        ledgers = {Path("paper.0.jsonl"): live}
    found = []
    for name, path in ledgers.items():
        market, _, repeat = name.stem.rpartition(".")
        header = next(_ledger_rows(_inside(folder, path)), {})
        for agent in header.get("agents", ()):
            transcript = _inside(folder, folder / "transcripts" / agent / name.name)
            recorded = transcript if transcript.exists() else None
            found.append(Trail(market, int(repeat), agent, path, recorded))
    if not found:
        raise InputError(f"{folder} has no ledgers; give a run folder or a transcript")
    return sorted(found, key=lambda trail: (len(trail.market), *trail[:3]))


def chosen(listed: list[Trail], agent: str | None, market: str | None, repeat: int) -> list[Trail]:
    """The trails on one market, which is the first unless another is named."""
    wanted = {"agent": agent, "market": market or listed[0].market, "repeat": repeat}
    for field, value in wanted.items():
        known = dict.fromkeys(getattr(trail, field) for trail in listed)
        if value is not None and value not in known:
            raise InputError(unknown(field, value, map(str, known)))
        listed = [trail for trail in listed if value in (None, getattr(trail, field))]
    return listed


def ledger_lines(rows: Iterable[JsonObject], transcript: Transcript | None = None) -> Iterator[str]:
    """From what the agent saw, through the risk checks, to its fills and its worth at the close."""
    recorded = {row["step"]: row for row in transcript.decisions.values()} if transcript else {}
    for row in rows:
        match row["type"]:
            case "decision":
                yield f"Day {row['day']}, step {row['step']}"
                yield from _observation_lines(row["observation"])
                if transcript and row["step"] in recorded:
                    yield from _call_lines(transcript, recorded[row["step"]])
                for field in ("said", "error", "failure"):
                    yield from _entry(field, row["answer"].get(field))
                yield from _entry("orders", "\n".join(map(_check, row["checks"])) or "none")
            case "fill":
                yield from _entry("filled", _fill(row))
            case "close":
                date = f" ({row['date']})" if "date" in row else ""
                cash, worth = _dollars(row["cash"]), _dollars(row["net_worth"])
                yield f"Close of day {row['day']}{date}: cash {cash}, net worth {worth}"


def transcript_summary(transcript: Transcript) -> Iterator[str]:
    """What was recorded, and a line for each decision."""
    header, calls = transcript.header, transcript.calls.values()
    yield f"{header['framework']}: {len(transcript.decisions)} decisions, {len(calls)} model calls"
    yield from _entry("model", ", ".join(sorted({call["model"] or "" for call in calls} - {""})))
    tokens = [sum(call["usage"][f"{way}_tokens"] for call in calls) for way in ("input", "output")]
    yield from _entry("tokens", "{:,} in, {:,} out".format(*tokens))
    yield from _entry("prompt", header.get("instructions"))
    for title, decisions in _by_episode(transcript, None):
        yield f"\n{title}"
        for row in decisions:
            gist = " ".join(_text(row.get("failure") or row.get("error") or row["answer"]).split())
            cut = gist[:_LONGEST_SUMMARY] + "..." * (len(gist) > _LONGEST_SUMMARY)
            yield f"  day {row['day']}, step {row['step']}: {cut}"


def transcript_day(transcript: Transcript, day: int) -> Iterator[str]:
    """A day's decisions in full."""
    for title, decisions in _by_episode(transcript, day):
        yield title
        for row in decisions:
            yield f"Day {day}, step {row['step']}"
            yield from _entry("payload", row["payload"])
            yield from _call_lines(transcript, row)
            for field in ("processed", "error", "failure", "orders", "outcome"):
                yield from _entry(field, row.get(field))


def _by_episode(transcript: Transcript, day: int | None) -> Iterator[tuple[str, list[JsonObject]]]:
    decisions: dict[str, list[JsonObject]] = {}
    for row in transcript.decisions.values():
        if day in (None, row["day"]):
            decisions.setdefault(row["episode"], []).append(row)
    for episode_id, rows in decisions.items():
        episode = transcript.episodes[episode_id]
        facts = {"seed": episode.setting.get("seed"), "repeat": episode.repeat}
        named = [
            f"{key} {fact}" for key, fact in (facts | {"branch": episode.branch}).items() if fact
        ]
        yield ", ".join([f"Episode {episode_id[:8]}", *named]), rows


def _call_lines(transcript: Transcript, decision: JsonObject) -> Iterator[str]:
    """Each model call, less what an earlier one already sent, then the tools and the answer."""
    shown: list[Json] = []
    for call in transcript.calls_of(decision["episode"], decision["step"]):
        request = transcript.request_of(call)
        parts = [("prompt", request.instructions.get("system"))]
        for label, part in parts + [("sent", message) for message in request.conversation]:
            if part not in shown:
                shown.append(part)
                yield from _entry(label, part)
        usage = "{input_tokens:,} tokens in, {output_tokens:,} out, {seconds} s".format(
            **call["usage"]
        )
        outcome = call["error"]["message"] if "error" in call else usage
        yield from _entry("call", f"{call['model'] or call['seam']}: {outcome}")
    for use in decision.get("tools", ()):
        yield from _entry(
            "tool", f"{use['name']} {_text(use['arguments'])}\n{_text(use['result'])}"
        )
    yield from _entry("answer", decision["answer"])


def _observation_lines(seen: JsonObject) -> Iterator[str]:
    yield from _entry("prices", _listed(seen["prices"]))
    yield from _entry("held", _listed(seen["positions"]) or "nothing")
    yield from _entry("account", f"cash ${seen['cash']:,.2f}, net worth ${seen['net_worth']:,.2f}")


def _check(check: JsonObject) -> str:
    quantity = check["quantity"]
    order = _trade(quantity) if quantity else "unreadable" if "problem" in check else "cancel"
    prices = "".join(f", {name} {check[name]}" for name in _ORDER_PRICES if name in check)
    reason = f" ({check['reason']})" if "reason" in check else ""
    return f"#{check['id']} {order} {check['ticker']}{prices}: {check['verdict']}{reason}"


def _fill(fill: JsonObject) -> str:
    price = fill["amount"] / abs(fill["quantity"]) / UNITS_PER_DOLLAR
    commission = f", commission {_dollars(fill['commission'])}" if fill["commission"] else ""
    other = f", with {fill['counterparty']}" if fill["counterparty"] else ""
    trade = f"{_trade(fill['quantity'])} {fill['ticker']} at {price:,.4f}"
    return f"#{fill['order_id']} {trade} as {fill['role']}{other}{commission}"


def _trade(quantity: int) -> str:
    return f"{'buy' if quantity > 0 else 'sell'} {abs(quantity):,}"


def _dollars(units: int) -> str:
    return f"{'-' * (units < 0)}${abs(units) / UNITS_PER_DOLLAR:,.2f}"


def _listed(values: JsonObject) -> str:
    pairs = [f"{name} {value:,}" for name, value in values.items() if value is not None]
    more = f" and {len(pairs) - _MOST_LISTED} more" if len(pairs) > _MOST_LISTED else ""
    return ", ".join(pairs[:_MOST_LISTED]) + more


def _entry(label: str, value: Json) -> Iterator[str]:
    """Every line of a value is indented, so that a model's text cannot pass for the record's."""
    if value:
        yield f"  {label:<10}{indent(_text(value), ' ' * 12).lstrip()}"


def _text(value: Json) -> str:
    """Text as it is, a user's message as its text, and anything else as JSON."""
    if isinstance(value, dict) and value.get("role") == "user":
        value = value["content"] if isinstance(value.get("content"), str) else value
    return value if isinstance(value, str) else canonical(value).decode()


def _ledger_rows(path: Path) -> Iterator[JsonObject]:
    return Journal(path, LEDGER_FORMAT, LEDGER_VERSION).read()


def _inside(folder: Path, path: Path) -> Path:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path} leads outside the run folder; replace the link with the file")
    return path
