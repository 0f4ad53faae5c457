"""Committed digests. Each output also has a short mark for every line, to find where it parts."""

from itertools import zip_longest

from tradefloor.studies.gate import event_name, sha256

MARK = 4  # hexadecimal digits


def pin(content):
    marks = "".join(sha256(line)[:MARK] for line in content.splitlines())
    return {"sha256": sha256(content), "lines": marks}


def departures(outputs, pins):
    """A sentence for each output that is not as it was pinned."""
    for name in sorted(outputs.keys() | pins.keys()):
        if name not in pins:
            yield f"{name} has no committed digest"
        elif name not in outputs:
            yield f"{name} is no longer written"
        elif sha256(outputs[name]) != pins[name]["sha256"]:
            yield f"{name}{_first_change(outputs[name], pins[name]['lines'])}"


def _first_change(content, marks):
    pinned = [marks[start : start + MARK] for start in range(0, len(marks), MARK)]
    for number, (line, mark) in enumerate(zip_longest(content.splitlines(), pinned), 1):
        if line is None:
            return f" now ends before line {number}"
        if sha256(line)[:MARK] != mark:
            return f", line {number}: {event_name(line)} is now {line.decode()[:600]}"
    return " has another digest"
