"""Tests reach no service: model clients get a loopback address, and telemetry is off."""

import os

from hypothesis import settings

CLOSED_PORT = "http://127.0.0.1:9"

os.environ.update(
    OPENAI_BASE_URL=f"{CLOSED_PORT}/v1",
    ANTHROPIC_BASE_URL=CLOSED_PORT,
    OPENAI_API_KEY="placeholder",
    ANTHROPIC_API_KEY="placeholder",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    LANGSMITH_TRACING="false",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
