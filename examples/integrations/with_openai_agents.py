"""An OpenAI Agents SDK agent. Nothing in it knows of recording."""

from agents import Agent, AgentOutputSchema, ModelSettings, OpenAIChatCompletionsModel
from common import BASE_URL, MAX_TOKENS, MODEL, PROMPT, TEMPERATURE
from openai import AsyncOpenAI

from tradefloor.integrations import Decision

agent = Agent(
    name="trader",
    instructions=PROMPT,
    model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=BASE_URL)),
    model_settings=ModelSettings(temperature=TEMPERATURE, max_tokens=MAX_TOKENS),
    # A strict schema makes the prices compulsory, which a small model cannot cope with.
    output_type=AgentOutputSchema(Decision, strict_json_schema=False),
)
