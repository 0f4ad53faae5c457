"""Time the same programs on tradefloor and on the peer, in turn, and print the medians.

usage: compare.py PEER_PYTHON [WORD]   runs only the rows whose title has WORD
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}

# Title, unit, target ratio, program and its arguments.
ROWS = [
    ("Engine, 40 names, 1 year", "name-tick", 20, "engine", [40, 252]),
    ("Engine, 2,000 names, 5 days", "name-tick", 20, "engine", [2000, 5]),
    ("Engine, 300 names, 20 days", "name-tick", 20, "engine", [300, 20]),
    ("Engine, 10 names, 5 days", "name-tick", 15, "engine", [10, 5]),
    ("Engine, 6 names, 1 year", "name-tick", 15, "engine", [6, 252]),
    ("Engine, 5 names, 21 years", "name-tick", 15, "engine", [5, 5292]),
    ("Engine recording ticks, 40 names", "name-tick", 10, "recorded_engine", [40, 20]),
    ("evaluate, momentum, 40 names", "day", 20, "momentum", [40, 60]),
    ("evaluate, momentum, 500 names", "day", 20, "momentum", [500, 5]),
    ("evaluate, momentum, 8 names", "day", 10, "momentum", [8, 120]),
    ("evaluate, Python agent, 40 names", "day", 15, "python_agent", [40, 60]),
    ("evaluate, Python agent, 40 names, 1 step a day", "day", 15, "python_agent", [40, 60, 1]),
    ("evaluate, Python agent, 40 names, 390 steps a day", "day", 10, "python_agent", [40, 5, 390]),
    ("Fingerprint of a plain function", "battery", 10, "fingerprint", []),
    ("Replaying recorded answers, 40 names", "decision", 10, "replayed_answers", [40, 10]),
    ("rank, 2 agents, 20 names, 10 days", "seed", 10, "rank", [20, 10, 8]),
    ("Two branches of 40 names", "fork", 10, "fork", [40]),
    ("Forking a world of 40 names", "fork", 10, "world_fork", [40]),
    ("Gymnasium, 40 names, 5 weights moved", "step", 10, "gymnasium_steps", [40, 5]),
    ("Gymnasium, 40 names, all weights moved", "step", 10, "gymnasium_steps", [40, 40]),
    ("Gymnasium, 8 names, all weights moved", "step", 10, "gymnasium_steps", [8, 8]),
    ("The README's first program, whole process", "run", 3, None, []),
]


def measure(python, program, arguments):
    """Each measurement has a new process, in an empty folder, so neither side sees the other."""
    script = ["programs.py", program, json.dumps(arguments)] if program else ["first_program.py"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        command = [python, HERE / script[0], *script[1:]]
        process = subprocess.Popen(command, stdout=output, cwd=folder, env=environment | ONE_THREAD)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        output.seek(0)
        seconds = float(output.read()) if program else usage.ru_utime + usage.ru_stime
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def duration(seconds):
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")]
    size, name = next((unit for unit in units if seconds >= unit[0]), units[-1])
    return f"{seconds / size:.3g} {name}"


def main(peer, word=""):
    sides = [sys.executable, Path(peer).absolute()]
    measure(sides[0], None, [])  # fills the kernel cache
    print("| Work | Per | tradefloor | Peer | Ratio | Target | Peak MB, ours / peer |")
    print("|---|---|---|---|---|---|---|")
    for title, unit, target, program, arguments in (row for row in ROWS if word in row[0]):
        rounds = [[measure(python, program, arguments) for python in sides] for _ in range(ROUNDS)]
        (ours, our_memory), (theirs, their_memory) = (
            map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds, strict=True)
        )
        verdict = f"{target}x" + (", missed" if theirs / ours < target else "")
        figures = [duration(ours), duration(theirs), f"{theirs / ours:.1f}x", verdict]
        memory = f"{our_memory:.0f} / {their_memory:.0f}"
        print("|", " | ".join([title, unit, *figures, memory]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
