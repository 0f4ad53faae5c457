"""What every agent here shares, so that only the framework differs."""

import os

PROMPT = (
    "You manage a stock portfolio. Each day, read the market table and the news. "
    "Buy shares that look strong and sell shares that look weak. "
    "Give at most two actions. Each quantity is 250, 500 or 750. "
    "Use market orders, and explain in one short sentence."
)
BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8080/v1")
MODEL = os.environ.get("OPENAI_MODEL", "local")
MAX_TOKENS = 300
TEMPERATURE = 0.7
