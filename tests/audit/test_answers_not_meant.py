"""Answers in which a plain market order can be found, though the model did not place one."""

import json

import pytest

from tradefloor.core.errors import DecisionError
from tradefloor.integrations import parse_decision

BUY = {"symbol": "ACME", "side": "BUY", "quantity": 100}
TEXT = json.dumps(BUY)
TERMS = [
    {"limitprice": 12.5},
    {"stoploss": 9},
    {"takeprofit": 15},
    {"ordertype": "limit"},
    {"order": "limit"},
    {"params": {"limit_price": 12.5}},
    {"order_details": {"type": "limit", "limit_price": 12.5}},
    {"bid": 12.5},
    {"execute": False},
]


@pytest.mark.parametrize(
    "answer",
    [
        *([BUY | terms] for terms in TERMS),
        {"actions": [BUY], "limit_price": 12.5},
        {"actions": [BUY], "condition": "only if the VIX is under 20"},
        f"I considered {TEXT} but it is too risky. Final answer: []",
        f'Draft: {TEXT}\nFinal: {{"decision": "HOLD"}}',
        f'Draft: {TEXT}\nFinal: {{"final_decision": {{"actions": []}}}}',
        f"{{rejected: [{TEXT}], actions: []}}",
        f'{{actions: [{TEXT}], rationale: "because the pri',
        f"<thought>maybe {TEXT}</thought> I hold.",
        f"[THINK]maybe {TEXT} but",
        f"<|channel|>analysis<|message|>maybe {TEXT}<|end|><|channel|>final<|message|>Hold.",
    ],
    ids=str,
)
def test_no_market_order_is_placed(answer):
    try:
        actions = parse_decision(answer).actions
    except DecisionError:
        actions = []
    assert not [action for action in actions if action.side == "BUY" and not action.limit_price]
