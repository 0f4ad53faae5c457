"""The study of examples/rate-shock, with a FinRobot assistant as the agent.

    python examples/integrations/finrobot/rate_shock.py           replay; FinRobot is not needed
    python examples/integrations/finrobot/rate_shock.py --live    call FinRobot, and record it

--live makes 8 model calls, to OPENAI_BASE_URL with OPENAI_API_KEY. The recording is of
SmolLM2-1.7B-Instruct, which is too small to notice the shock: it decides the same in both branches.
"""

import argparse
import importlib.util
import os
import sys
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

import tradefloor as tf
from tradefloor.integrations import finrobot_agent, replay_agent

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "examples" / "rate-shock"))

from counterfactual import study  # noqa: E402

RECORDING = ROOT / "tests" / "fixtures" / "finrobot" / "rate_shock.jsonl"
UNIVERSE = tf.Universe.random(4, seed=111)
PROFILE = (
    "You manage a portfolio of shares and decide once a day. Higher interest rates lower share "
    "prices. Place at most two market orders, of 100 to 1000 shares each, and give your reason "
    "in one sentence."
)


class Trade(BaseModel):
    symbol: str = Field(json_schema_extra={"enum": UNIVERSE.tickers()})
    side: Literal["BUY", "SELL", "HOLD"]
    quantity: int


class Answer(BaseModel):
    """A decision, narrowed so that a small model keeps to the point."""

    actions: list[Trade] = Field(max_length=2)
    rationale: str


def live_agent(model, transcript):
    from finrobot.agents.workflow import SingleAssistant

    endpoint = {
        "model": model,
        "base_url": os.environ.get("OPENAI_BASE_URL"),
        "api_key": os.environ["OPENAI_API_KEY"],
    }
    llm_config = {
        "config_list": [endpoint],
        "temperature": 0,
        "max_tokens": 300,
        "timeout": 900,
        "response_format": Answer.model_json_schema(),
    }
    assistant = SingleAssistant({"name": "Portfolio_Manager", "profile": PROFILE}, llm_config)
    return finrobot_agent(assistant, transcript=transcript, mode="record", max_turns=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--live", action="store_true", help="call FinRobot instead of replaying")
    parser.add_argument("--model", default="local", help="the model's name at the endpoint")
    parser.add_argument("--out", type=Path, default=Path("runs/finrobot-rate-shock"))
    arguments = parser.parse_args()
    make_agent = partial(replay_agent, RECORDING)
    if arguments.live:
        if importlib.util.find_spec("finrobot") is None:
            parser.error("--live needs FinRobot; docs/ADAPTERS.md says how to install it")
        if "OPENAI_API_KEY" not in os.environ:
            parser.error("--live needs OPENAI_API_KEY; a local server takes any value")
        make_agent = partial(live_agent, arguments.model, arguments.out / RECORDING.name)
    study(make_agent, arguments.out, universe=UNIVERSE, shared_days=2, branch_days=3)


if __name__ == "__main__":
    main()
