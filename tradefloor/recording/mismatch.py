"""Saying what changed between a recording and today's run."""

import difflib
from collections.abc import Iterable

from tradefloor.core.canonical import Difference, Json, first_difference
from tradefloor.core.episode import Episode
from tradefloor.recording.calls import Request

_MOST_LINES = 40
_LONGEST_VALUE = 300
_NAMES = {
    "system": "the prompt",
    "model": "the model",
    "settings": "a model setting",
    "tools": "a tool's definition",
    "answer_schema": "the answer schema",
}


def change(subject: str, old: Json, new: Json) -> str | None:
    """A sentence naming the first differing field of `subject`, or None if there is none."""
    difference = first_difference(old, new)
    return difference and _sentence(subject, difference)


def request_change(recorded: Iterable[Request], request: Request) -> str:
    """How a request differs from the recorded one that it is most like."""

    def likeness(old: Request) -> tuple[int, int]:
        shared = sum(a == b for a, b in zip(old.conversation, request.conversation, strict=False))
        same = sum(
            old.instructions.get(key) == value for key, value in request.instructions.items()
        )
        return same + shared, -abs(len(old.conversation) - len(request.conversation))

    if (old := max(recorded, key=likeness, default=None)) is None:
        return "the agent made a model call that the recording does not have"
    for key in {**request.instructions, **old.instructions}:
        before, after = old.instructions.get(key), request.instructions.get(key)
        if sentence := change(_NAMES.get(key, key), before, after):
            return sentence
    sentence = change("the conversation", old.conversation, request.conversation)
    return sentence or f"the call went through {request.seam}, and was recorded at {old.seam}"


def episode_change(recorded: Iterable[Episode], episode: Episode) -> str:
    """How an episode differs from the recorded one that it is most like."""

    def fields(item: Episode) -> dict[str, Json]:
        return item.setting | {"repeat": item.repeat, "branch": item.branch}

    new = fields(episode)
    candidates = [fields(item) for item in recorded]
    old = max(
        candidates, key=lambda old: sum(old.get(k) == v for k, v in new.items()), default=None
    )
    return (old and change("the market", old, new)) or "the recording has no episodes"


def _sentence(subject: str, difference: Difference) -> str:
    path, old, new = difference
    opening = f"{subject} changed" + (f" at {path}" if path else "")
    if isinstance(old, str) and isinstance(new, str) and " " in old + new:
        return f"{opening}:\n{text_diff(old, new)}"
    return f"{opening}: recorded {repr(old)[:_LONGEST_VALUE]}, now {repr(new)[:_LONGEST_VALUE]}"


def text_diff(old: str, new: str) -> str:
    """The changed lines, `-` as recorded and `+` as they are now."""
    lines = list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=1))[2:]
    return "\n".join([line for line in lines if not line.startswith("@@")][:_MOST_LINES])
