"""A decision's objects are freed as it ends, so a long run waits on no garbage collection."""

import gc

import pytest

import tradefloor as tf
from tests.trading.agents import FIRST, UNIVERSE
from tradefloor.integrations import callable_agent


def buy(payload):
    return {"actions": [{"symbol": FIRST, "side": "BUY", "quantity": 1}]}


@pytest.mark.parametrize("is_recorded", [False, True])
def test_more_decisions_leave_no_more_cycles(is_recorded, tmp_path):
    def garbage(days):
        path = tmp_path / f"{days}.jsonl" if is_recorded else None
        agent = callable_agent(buy, instructions="Buy.", transcript=path)
        gc.collect()
        gc.disable()
        try:
            tf.evaluate({"a": agent}, seed=1, universe=UNIVERSE, days=days, model="tf-2")
            return gc.collect()
        finally:
            gc.enable()

    garbage(1)  # whatever is made on first use
    assert garbage(105) < garbage(5) + 100
