"""What every agent here shares, so that only the framework differs."""

import os

PROMPT = (
    "You manage a stock portfolio. Each day, read the market table and the news. "
    "Buy shares that look strong and sell shares that look weak. "
    "Give at most two actions, as market orders of 100 to 1000 shares "
    "with limit_price and stop_price null, and a rationale of one short sentence."
)
BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8080/v1")
MODEL = os.environ.get("OPENAI_MODEL", "local")
MAX_TOKENS = 300
