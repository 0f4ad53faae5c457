"""docs/RECORDING.md is enough to read a transcript from, and work per call does not grow."""

import hashlib
import json
import sys
from decimal import Decimal
from pathlib import Path

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.recording.decisions import Seamed, answers, chat, decide
from tradefloor.core import canonical as ours
from tradefloor.integrations import Tool, Transcript, callable_agent, replay_agent
from tradefloor.recording.calls import Reply, Request

SAMPLE = Path(__file__).parents[1] / "fixtures/formats/transcript-1.jsonl"


# A reader written from the page, with the standard library alone.


def canonical(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{canonical(k)}:{canonical(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float) and "e" in repr(value):
        digits, exponent = repr(value).split("e")
        is_decimal = 1e-5 <= abs(value) < 1e16
        return f"{Decimal(repr(value)):f}" if is_decimal else f"{digits}e{int(exponent):+}"
    return json.dumps(value, ensure_ascii=False)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def digest(value):
    return sha256(canonical(value))


def read(path):
    """Each decision's answer, once every hash, id and key has been recomputed."""
    head, calls, found = "", {}, []
    for line in path.read_bytes().splitlines():
        row = json.loads(line)
        stored = row.pop("hash")
        assert stored == (head := sha256(head + canonical(row)))
        if row["type"] == "episode":
            assert row["id"] == digest({k: row[k] for k in ("setting", "repeat", "branch")})
        elif row["type"] == "part":
            assert row["id"] == digest(row["content"])
        elif row["type"] == "call":
            calls[row["key"]] = row
        elif row["type"] == "decision":
            for key in row["calls"]:
                named = ("episode", "step", "seam", "instructions", "conversation")
                known = {k: calls[key][k] for k in named} | {"payload": digest(row["payload"])}
                occurrences = range(1, len(row["calls"]) + 1)
                assert key in [digest(known | {"occurrence": n}) for n in occurrences]
            found.append(row["answer"])
    return found


@settings(max_examples=300)
@given(
    st.recursive(
        st.floats(allow_nan=False, allow_infinity=False)
        | st.sampled_from([1e-5, 9.9e-6, 1e16, 9.9e15, -0.0, None, True])
        | st.integers(-(2**63), 2**63)
        | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=4,
    )
)
def test_the_canonical_form_is_as_the_page_says(value):
    assert canonical(value).encode() == ours.canonical(value)


def record_sample(server, path):
    ask = chat(server, "Trade with care.", "gpt-4o-mini")

    def function(payload, tools):
        return [ask(tools["price"](symbol="É")), ask("again"), ask("again")]

    return answers(callable_agent(function, transcript=path), 2, tools=TOOLS)


TOOLS = [Tool("price", "", {}, lambda symbol: 12.5)]


def test_an_independent_reader_finds_every_answer(server, path):
    assert record_sample(server, path) == read(path)


def test_the_stored_sample_opens_and_still_has_todays_keys(server, path):
    """The sample was recorded from the scripted provider."""
    assert answers(replay_agent(SAMPLE), 2, tools=TOOLS) == read(SAMPLE)
    path.write_bytes(SAMPLE.read_bytes())
    assert record_sample(server, path) == read(SAMPLE)
    assert server.count == 0
    assert Transcript.load(SAMPLE).header["version"] == 1


def at_a_seam(step):
    return lambda take, _: take.call(Request("own", {}, [step]), lambda: Reply("buy"))


def over_http(step):
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, text="buy")))
    return lambda take, _: client.post("http://127.0.0.1/", json={"prompt": step}).text


@pytest.mark.parametrize("call", [at_a_seam, over_http])
def test_the_work_of_a_call_does_not_grow_with_the_calls_before_it(call, path):
    """Work is counted in function calls, which unlike seconds are the same on every run."""

    def run():
        work, counts = call("same"), []

        def counted(take, task):
            for turn in range(100):
                if turn in (1, 99):
                    counts.append([])
                    sys.setprofile(lambda *event: counts[-1].append(1))
                try:
                    work(take, task)
                finally:
                    sys.setprofile(None)

        decide(Seamed(counted, transcript=path), 3)
        return len(counts[0]), len(counts[-1])

    for early, late in (run(), run()):  # recording, and then replaying
        assert 0 < late <= 1.05 * early
