import pytest

from tests.recording.decisions import numbered
from tradefloor.testing.provider import Provider


@pytest.fixture
def server():
    with Provider(numbered) as provider:
        yield provider


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"
