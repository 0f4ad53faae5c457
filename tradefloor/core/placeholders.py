"""Placeholder keys for replay: a client wants a key to be built, even if it sends nothing."""

import os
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


@contextmanager
def placeholder_keys() -> Iterator[None]:
    """Set each usual key variable that is not set, for as long as the block lasts."""
    missing = [name for name in _VARIABLES if not os.environ.get(name)]
    os.environ.update(dict.fromkeys(missing, "placeholder"))
    try:
        yield
    finally:
        for name in missing:
            os.environ.pop(name, None)
