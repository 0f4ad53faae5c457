"""One agent under two prompts, which differ in one line.

There is no language model here. `stand_in_model` is a script that reads the numbers in its prompt
and obeys them, so the example runs offline and always gives the same result. To try a real model,
replace its body with a call to one.
"""

import re
from functools import partial
from pathlib import Path

from tradefloor.integrations import callable_agent


def stand_in_model(prompt, payload):
    shares, fall, fear = map(int, re.findall(r"\d+", prompt))
    assets = [asset for asset in payload["assets"] if asset["return_5d_pct"] is not None]
    actions, reasons = [], []
    for asset in assets:
        if asset["position"] > 0 and asset["return_5d_pct"] < -fall:
            actions.append(
                {"symbol": asset["symbol"], "side": "SELL", "quantity": asset["position"]}
            )
            reasons.append(f"{asset['symbol']} is down over {fall}%.")
    if (vix := payload["macro"]["vix"]) > fear:
        reasons.append(f"The VIX is {vix}, above {fear}, so I am not buying.")
    elif unheld := [asset for asset in assets if not asset["position"]]:
        leader = max(unheld, key=lambda asset: asset["return_5d_pct"])["symbol"]
        actions.append({"symbol": leader, "side": "BUY", "quantity": shares})
        reasons.append(f"{leader} has done best.")
    return {"actions": actions, "rationale": " ".join(reasons)}


def agent_with(prompt_file):
    prompt = (Path(__file__).parent / prompt_file).read_text(encoding="utf-8")
    return callable_agent(partial(stand_in_model, prompt), instructions=prompt)


old = agent_with("old_prompt.txt")
new = agent_with("new_prompt.txt")
