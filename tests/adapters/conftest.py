import pytest

from tradefloor.testing import Provider
from tradefloor.testing.rig import Rig


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A small market and a scripted provider, at which the default clients point."""
    with Provider() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield Rig(None, server, tmp_path)
