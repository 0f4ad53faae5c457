"""Nothing is lost from a transcript, and nothing can be changed in it unnoticed."""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.recording.decisions import Seamed, answers, decide, rows
from tradefloor import InputError, TradefloorError
from tradefloor.core.episode import Episode
from tradefloor.core.journal import Journal
from tradefloor.integrations import Tool, Transcript, TranscriptError, replay_agent
from tradefloor.recording.calls import Reply, Request

sharing_a_folder = settings(max_examples=120, suppress_health_check=list(HealthCheck))


def agent(path, paid=None, mode="record"):
    """Two calls a decision. `paid` hears of each that is really sent."""

    def work(take, task):
        def ask(turn):
            def send():
                if paid is not None:
                    paid.append(turn)
                return Reply(f"é {task.step}.{turn}")

            return take.call(Request("own", {"system": "s"}, [task.step, turn]), send)

        return [ask(0), *(tool() for tool in task.tools), ask(1)]

    return Seamed(work, transcript=path, mode=mode)


@pytest.fixture
def lines(path):
    decide(agent(path), 3)
    return path.read_bytes().splitlines(keepends=True)


def test_a_file_cut_at_any_point_is_finished_without_paying_twice(path, lines):
    content = b"".join(lines)
    ends = [sum(map(len, lines[: count + 1])) for count in range(len(lines))]
    for size in sorted({0, *(end + offset for end in ends[:-1] for offset in (-40, -1, 0, 3))}):
        path.write_bytes(content[:size])
        kept = sum(
            b'"type":"call"' in line for line, e in zip(lines, ends, strict=True) if e <= size + 1
        )
        live = answers(agent(path, paid := []), 3)
        assert len(paid) == 6 - kept
        assert answers(agent(path, mode="replay"), 3) == live


RECORDER = """
import sys
from tests.recording.decisions import decide
from tests.recording.test_transcript import agent

class Stalling(list):
    def append(self, turn):
        super().append(turn)
        if len(self) == 4:
            print("calling", flush=True)
            sys.stdin.read()

decide(agent(sys.argv[1], Stalling()), 3)
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_process_holds_its_file_and_loses_nothing_when_it_is_ended(ending, path):
    command = [sys.executable, "-c", RECORDER, path]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, preexec_fn=hear_interrupts) as process:
        assert process.stdout.readline() == b"calling\n"
        with pytest.raises(TranscriptError, match="another process is recording"):
            decide(agent(path), 3)
        process.send_signal(ending)
        assert process.wait() == -ending
    answers(agent(path, paid := []), 3)
    assert paid == [1, 0, 1]
    assert list(path.parent.iterdir()) == [path]


def hear_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job's are ignored


@pytest.mark.parametrize("trouble", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("share", [0.5, 1.0])
def test_a_full_disk_or_ctrl_c_in_any_write_leaves_a_file_that_resumes(
    trouble, share, path, lines, monkeypatch
):
    write = os.write
    for good in range(sum(b'"type":"part"' not in line for line in lines)):
        path.unlink()
        written = []

        def failing(descriptor, data, good=good, written=written):
            if data.startswith(b'{"hash"') and len(written) == good:
                write(descriptor, data[: int(len(data) * share)])
                raise trouble
            written += [data] if data.startswith(b'{"hash"') else []
            return write(descriptor, data)

        with monkeypatch.context() as patch:
            patch.setattr(os, "write", failing)
            with pytest.raises((TranscriptError, KeyboardInterrupt), match=r"No space left|^$"):
                decide(agent(path), 3)
        answers(agent(path, paid := []), 3)
        assert path.read_bytes().startswith(b"".join(written))
        assert len(paid) <= 6 - sum(b'"type":"call"' in line for line in written)
        assert len(rows(path, "call")) == 6


def test_an_edited_moved_or_removed_row_is_refused_with_its_line(path, lines):
    for at in range(1, len(lines) - 1):
        before, line, following, after = lines[:at], lines[at], lines[at + 1], lines[at + 2 :]
        edited = line.replace(b'"type"', b'"note":1,"type"')
        for middle in ([edited, following], [following, line], [following], [b"{\n", following]):
            path.write_bytes(b"".join([*before, *middle, *after]))
            with pytest.raises(TranscriptError, match=f"line {at + 1} "):
                agent(path)


def test_line_endings_a_byte_order_mark_blank_lines_and_spacing_do_no_harm(path, lines):
    live = decide(replay_agent(path), 3)
    spaced = [json.dumps(json.loads(line)).encode() for line in lines]
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(spaced))
    assert decide(agent(path), 4)[:3] == decide(replay_agent(path), 3) == live
    path.write_bytes(path.read_bytes().replace(b'"repeat": 0', b'"repeat": 1'))
    with pytest.raises(TranscriptError, match="line 3 was edited"):
        Transcript(path)


@pytest.mark.parametrize("content", [b"notes", b"notes\n", b'{"a": 1}', b"[1]\n", b"\xff\xfe"])
def test_another_kind_of_file_is_never_overwritten(content, path):
    path.write_bytes(content)
    with pytest.raises(TradefloorError):
        decide(agent(path))
    assert path.read_bytes() == content


def test_a_missing_file_a_folder_a_pipe_and_a_newer_version_are_explained(path, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for place, named in [(path, "missing"), (tmp_path, "not a file"), (pipe, "not a file")]:
        with pytest.raises(TranscriptError, match=named):
            replay_agent(place)
    path.write_text('{"format": "tradefloor.transcript", "version": 3}\n')
    with pytest.raises(InputError, match="upgrade"):
        replay_agent(path)


def chain(path, content):
    path.unlink()
    journal = Journal(path, "", 1)
    for row in content:
        journal.append(row)
    journal.close()


def unchained(lines):
    return [{k: v for k, v in json.loads(line).items() if k != "hash"} for line in lines]


@pytest.mark.parametrize(
    ("kind", "fields", "named"),
    [
        ("header", {"every": 0}, "invalid every"),
        ("episode", {"repeat": 5}, "not the digest of its content"),
        ("part", {"content": "other"}, "not the digest of its content"),
        ("call", {"type": "cal"}, "invalid type"),
        ("call", {"usage": {}}, "lacks usage.calls"),
        ("call", {"conversation": ["0"]}, "needs a part"),
        ("call", {"episode": "0"}, "an episode that the file does not have"),
        ("decision", {"calls": ["0"]}, "lists a call"),
        ("decision", {"tools": [1]}, "invalid tools.0"),
    ],
)
def test_a_malformed_row_in_a_sound_chain_is_refused(kind, fields, named, path, lines):
    content = unchained(lines)
    at = [row["type"] for row in content].index(kind)
    content[at] |= fields
    chain(path, content)
    with pytest.raises(TranscriptError, match=f"line {at + 1} .*{named}"):
        Transcript(path)


@pytest.mark.parametrize("kind", ["header", "call", "decision"])
def test_a_later_row_cannot_replace_an_earlier_one(kind, path, lines):
    content = unchained(lines)
    chain(path, [*content, next(row for row in content if row["type"] == kind)])
    with pytest.raises(TranscriptError, match="is a second"):
        Transcript(path)


values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**62) | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


@sharing_a_folder
@given(st.data())
def test_a_strangers_chained_file_gives_a_result_or_one_of_our_errors(path, data):
    tools = [Tool("look", "", {}, lambda **_: 1)]
    path.unlink(missing_ok=True)
    decide(agent(path), tools=tools)
    content = unchained(path.read_bytes().splitlines())
    holder = data.draw(st.sampled_from(content))
    holder = data.draw(st.sampled_from([holder, holder.get("usage"), *holder.get("tools", ())]))
    name = data.draw(st.sampled_from([*sorted(holder or ()), "error", "failure", "tools"]))
    if holder and data.draw(st.booleans()):
        holder[name] = data.draw(values)
    elif holder and len(holder) > 1:
        holder.pop(name, None)
    chain(path, content)
    for build in (replay_agent, lambda path: agent(path, mode="replay")):
        with suppress(TradefloorError):
            assert decide(build(path), tools=tools)[0].usage.calls >= 0


@sharing_a_folder
@given(st.data())
def test_damaged_bytes_never_give_a_row_that_was_not_written(path, lines, data):
    content = b"".join(lines)
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 20))
    path.write_bytes(content[:start] + data.draw(st.binary(max_size=8)) + content[end:])
    with suppress(TradefloorError):
        assert all(row in unchained(lines) for row in Transcript(path).rows())


def test_rows_recorded_elsewhere_are_absorbed_once(path, tmp_path):
    live = answers(agent(path), 1, seed=1), answers(agent(path), 2, seed=2)
    home, episode = Transcript(path), Episode({"seed": 1}).id
    away = home.excerpt(episode, tmp_path / "away.jsonl")
    assert list(away.episodes) == [episode]
    longer = answers(agent(away.path, paid := []), 3, seed=1)
    assert (longer[:1], len(paid)) == (live[0], 4)

    sent = json.loads(json.dumps(Transcript(away.path).rows()))
    home.absorb(sent)
    head = home.head
    home.absorb(Transcript(away.path))
    assert Transcript(path).head == head
    assert answers(replay_agent(path), 3, seed=1) == longer
    assert answers(replay_agent(path), 2, seed=2) == live[1]


def test_another_answer_to_a_recorded_call_is_not_absorbed(path, lines):
    other = [row | {"response": "sell"} for row in rows(path, "call")]
    with pytest.raises(TranscriptError, match="second answer"):
        Transcript(path).absorb(other)


def test_many_episodes_and_adapters_on_one_file_read_it_a_bounded_number_of_times(
    path, monkeypatch
):
    read, counts = Journal._checked, [0]

    def counted(journal, line):
        counts[-1] += 1
        return read(journal, line)

    monkeypatch.setattr(Journal, "_checked", counted)
    for seed in range(30):
        decide(agent(path), 12, seed=seed)
        counts.append(0)
    for seed in range(30):
        decide(agent(path, mode="replay"), 12, seed=seed)
    assert sum(counts[10:]) == 0

    path.write_bytes(path.read_bytes().replace(b"0.1", b"0.22", 1))
    with pytest.raises(TranscriptError, match="was edited"):
        agent(path)
