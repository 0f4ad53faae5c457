"""Placeholder keys for replay: a client wants a key to be built, even if it sends nothing."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
)

_lock = threading.Lock()
_users: list[None] = []  # one item for each block under way, on any thread
_placed: list[str] = []


@contextmanager
def placeholder_keys() -> Iterator[None]:
    """Set each usual key variable that is not set, until the last such block ends."""
    with _lock:
        _users.append(None)
        _placed.extend(name for name in _VARIABLES if not os.environ.get(name))
        os.environ.update(dict.fromkeys(_placed, "placeholder"))
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            while _placed and not _users:
                os.environ.pop(_placed.pop(), None)
