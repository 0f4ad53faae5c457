"""Running the `tradefloor` command as a user would."""

import os
import subprocess
import sys


def tradefloor(*arguments, cwd=None, stdin=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", "tradefloor", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        input=stdin,
        env=os.environ | environment,
        check=False,
    )
