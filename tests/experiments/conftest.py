import sys

import pytest

from tradefloor.cli import main
from tradefloor.testing.provider import Provider


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `tradefloor ...` in this process, in an empty folder. Gives the status, out and err."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tradefloor", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capfd.readouterr()

    return run


@pytest.fixture
def provider(monkeypatch):
    """A model that buys ten shares of the first name in the table."""

    def script(asked):
        symbol = asked.text.split("position\n")[1].split()[0]
        return {"actions": [{"symbol": symbol, "side": "BUY", "quantity": 10}], "rationale": "-"}

    with Provider(script) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
