"""Time the same programs on tradefloor and on the peer, in turn, and print the medians.

Sizes are drawn afresh for each run, so that no figure comes from a size that was tuned for.

usage: compare.py PEER_PYTHON [WORD]   runs only the rows whose title has WORD
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from random import randint

HERE = Path(__file__).resolve().parent
ROUNDS = 5
PRESETS, PEER_PRESET = ("tf-1", "tf-2"), "pt-v20"  # the peer's fastest
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
EACH_TICK = "evaluate, Python agent, 390 steps a day"

# Title, unit, program, and each of its arguments as a number or as the bounds of a draw.
ROWS = [
    ("Engine", "name-tick", "engine", {"names": (20, 60), "days": (40, 100)}),
    ("Engine", "name-tick", "engine", {"names": (5, 10), "days": (150, 300)}),
    ("Engine", "name-tick", "engine", {"names": (500, 1000), "days": 3}),
    ("evaluate, momentum spec", "day", "momentum", {"names": (20, 39), "days": (40, 80)}),
    ("evaluate, momentum spec", "day", "momentum", {"names": (40, 60), "days": (40, 60)}),
    ("evaluate, momentum spec", "day", "momentum", {"names": 8, "days": (80, 160)}),
    ("evaluate, Python agent", "day", "python_agent", {"names": (20, 60), "days": (40, 80)}),
    ("evaluate, Python agent", "day", "python_agent", {"names": 8, "days": (80, 160)}),
    (EACH_TICK, "day", "python_agent_each_tick", {"names": (20, 39), "days": (4, 7)}),
    (EACH_TICK, "day", "python_agent_each_tick", {"names": (40, 60), "days": (4, 7)}),
    ("Fingerprint of a plain function", "battery", "fingerprint", {}),
    ("Replay of recorded answers", "decision", "replay", {"names": (20, 39), "days": (5, 10)}),
    ("Replay of recorded answers", "decision", "replay", {"names": (40, 60), "days": (5, 10)}),
    ("rank, 2 specs", "seed", "rank", {"names": (15, 30), "days": (8, 20), "seeds": (4, 7)}),
    ("Gymnasium, every weight moved", "step", "gymnasium", {"names": 8, "days": (40, 80)}),
    ("Gymnasium, every weight moved", "step", "gymnasium", {"names": 40, "days": (30, 60)}),
    ("The same in a vector of 256", "market's step", "vector", {"names": 8, "days": (20, 40)}),
    ("The same in a vector of 256", "market's step", "vector", {"names": 40, "days": (10, 15)}),
    ("Forking a world in two", "fork", "world_fork", {"names": (20, 60)}),
    ("Saving a world of 20 days", "file", "world_save", {"names": (20, 60)}),
    ("Restoring it", "file", "world_restore", {"names": (20, 60)}),
    ("MCP session over stdio", "step", "mcp_session", {"names": (20, 60), "days": (10, 30)}),
]


class Side:
    """A Python in an empty folder, so that neither side can import the other."""

    def __init__(self, python, folder, hidden=()):
        variables = {name: value for name, value in os.environ.items() if name not in hidden}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        self._python, self._options = python, {"cwd": folder, "env": variables | ONE_THREAD}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.timer = subprocess.Popen([python, HERE / "programs.py"], **pipes, **self._options)

    def seconds(self, program, preset, sizes):
        print(json.dumps([program, {"model": preset} | sizes]), file=self.timer.stdin, flush=True)
        return float(self.timer.stdout.readline() or sys.exit(f"{program} failed on {preset}"))

    def whole_process(self, preset):
        command = [self._python, HERE / "first_program.py", *preset]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **self._options)
        _, status, usage = os.wait4(process.pid, 0)
        return sys.exit(f"{command} failed") if status else usage.ru_utime + usage.ru_stime


def duration(seconds):
    units = [(0.9995, 1, "s"), (0.9995e-3, 1e-3, "ms"), (0.9995e-6, 1e-6, "us"), (0, 1e-9, "ns")]
    size, name = next((size, name) for least, size, name in units if seconds >= least)
    return f"{seconds / size:.3g} {name}"


def print_row(title, unit, rounds):
    """Each round has the peer's time and then ours. A ratio is taken within its round."""
    theirs, *ours = zip(*rounds, strict=True)
    cells = [title, unit, duration(statistics.median(theirs))]
    for times in ours:
        ratio = statistics.median(peer / own for peer, own in zip(theirs, times, strict=True))
        cells.append(f"{duration(statistics.median(times))}, {ratio:.1f}x")
    print("|", " | ".join(cells), "|", flush=True)


def compare(ours, peer, word):
    print(f"| Work | Per | Peer | {' | '.join(PRESETS)} |\n|---|---|---|---|---|")
    for title, unit, program, bounds in (row for row in ROWS if word in row[0]):
        sizes = {key: randint(*at) if isinstance(at, tuple) else at for key, at in bounds.items()}
        turns = [(peer, PEER_PRESET), *((ours, preset) for preset in PRESETS)]
        rounds = [
            [side.seconds(program, preset, sizes) for side, preset in turns] for _ in range(ROUNDS)
        ]
        print_row(
            ", ".join([title, *(f"{size} {key}" for key, size in sizes.items())]), unit, rounds
        )
    if word in (title := "A first program, as a whole process"):
        turns = [(peer, ()), *((ours, [preset]) for preset in PRESETS)]
        rounds = [[side.whole_process(preset) for side, preset in turns] for _ in range(ROUNDS)]
        print_row(title, "run", rounds)


def main(peer_python, word=""):
    with tempfile.TemporaryDirectory() as folder:
        ours = Side(sys.executable, folder)
        peer = Side(Path(peer_python).absolute(), folder, hidden=["PYTHONPATH"])
        with ours.timer, peer.timer:
            compare(ours, peer, word)


if __name__ == "__main__":
    main(*sys.argv[1:])
