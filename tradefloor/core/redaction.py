"""Keeping credentials, and what changes from run to run, out of stored error messages."""

import os
import re

_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_SECRET_TEXT = re.compile(r"\bsk-[\w*.-]{8,}|(?<=Bearer )[\w.~+/=-]{8,}")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
_SHORTEST_SECRET = 12
_LONGEST_MESSAGE = 2_000


def redact(text: str) -> str:
    """`text` without the environment's secrets or anything shaped like an API key."""
    for name, value in sorted(os.environ.items()):
        if len(value) >= _SHORTEST_SECRET and _SECRET_VARIABLE.search(name):
            text = text.replace(value, "[redacted]")
    return _SECRET_TEXT.sub("[redacted]", text)


def describe(error: BaseException) -> str:
    """An exception as one storable text that is the same on every run."""
    text = _ADDRESS.sub("", redact(f"{type(error).__name__}: {error}"))[:_LONGEST_MESSAGE]
    return text.encode(errors="replace").decode()
