"""An agent that needs no key: a rule stands where a model would be called."""

from tradefloor.integrations import callable_agent

PROMPT = "Buy the share that rose most over the last five days."


def decide(payload):
    best = max(payload["assets"], key=lambda asset: asset["return_5d_pct"] or 0)
    action = {"symbol": best["symbol"], "side": "BUY", "quantity": 100_000 // best["price"]}
    return {"actions": [action], "rationale": f"{best['symbol']} has the best week."}


# `decide` is recorded as if it were the model, so a replay does not run it again. After changing
# it, change PROMPT too: the old recording is then refused.
agent = callable_agent(decide, instructions=PROMPT)
