"""An OpenAI Agents SDK agent. Nothing in it knows of recording."""

from agents import Agent, ModelSettings, OpenAIChatCompletionsModel
from common import BASE_URL, MAX_TOKENS, MODEL, PROMPT
from openai import AsyncOpenAI

from tradefloor.integrations import Decision

agent = Agent(
    name="trader",
    instructions=PROMPT,
    model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=BASE_URL)),
    model_settings=ModelSettings(temperature=0, max_tokens=MAX_TOKENS),
    output_type=Decision,
)
