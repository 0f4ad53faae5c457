"""An Agents SDK agent that is lent a market tool, and so takes several calls to decide."""

from agents import Agent, ModelSettings, OpenAIChatCompletionsModel
from common import BASE_URL, MAX_TOKENS, MODEL
from openai import AsyncOpenAI

from tradefloor.integrations import openai_agent

analyst = Agent(
    name="analyst",
    instructions=(
        "You manage a stock portfolio. First call the fundamentals tool for one symbol. "
        "When you have its result, answer with your orders in JSON."
    ),
    model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=BASE_URL)),
    model_settings=ModelSettings(temperature=0, max_tokens=MAX_TOKENS),
)
agent = openai_agent(analyst, tools=["fundamentals"], max_turns=3)
