"""What every agent here shares, so that only the framework differs."""

import os

PROMPT = """You manage a stock portfolio. Each day, read the market table and the news.
Buy shares that look strong and sell shares that look weak. Keep each order small.
Answer as in these examples, with a symbol from the table:
{"actions": [{"symbol": "AAA", "side": "BUY", "quantity": 500}], "rationale": "It is rising."}
{"actions": [{"symbol": "BBB", "side": "SELL", "quantity": 300}], "rationale": "Bad news."}"""
BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8080/v1")
MODEL = os.environ.get("EXAMPLE_MODEL", "local")
MAX_TOKENS = 300
TEMPERATURE = 0.7
