import pytest

from tests.trading.agents import alone
from tradefloor.integrations import callable_agent


@pytest.mark.parametrize("trouble", [SystemError, MemoryError])
def test_the_interpreters_trouble_is_ungraded_and_tried_again(tmp_path, trouble):
    def broken(payload):
        raise trouble("not the agent's doing")

    options = {"instructions": "Hold.", "transcript": tmp_path / "run.jsonl", "mode": "record"}
    failed, _ = alone(callable_agent(broken, **options))
    resumed, _ = alone(callable_agent(lambda payload: {"actions": []}, **options))
    assert (failed.graded, failed.errors) == (False, ())
    assert (resumed.graded, resumed.errors) == (True, ())
