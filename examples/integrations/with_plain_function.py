"""A plain function that calls the openai SDK. Its request is recorded at the wire."""

from common import BASE_URL, MAX_TOKENS, MODEL, PROMPT, TEMPERATURE
from openai import OpenAI

from tradefloor.integrations import Decision

client = OpenAI(base_url=BASE_URL)
SCHEMA = {"name": "Decision", "schema": Decision.model_json_schema()}


def agent(payload, text):
    completion = client.chat.completions.create(
        model=MODEL,
        messages=[{"role": "system", "content": PROMPT}, {"role": "user", "content": text}],
        response_format={"type": "json_schema", "json_schema": SCHEMA},
        temperature=TEMPERATURE,
        max_tokens=MAX_TOKENS,
    )
    return completion.choices[0].message.content
