"""A plain function. Set OPENAI_API_KEY, and OPENAI_BASE_URL for another provider."""

from openai import OpenAI

PROMPT = "You manage a stock portfolio. Trade only when you have a reason, and give it."

client = OpenAI()


def agent(payload, text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    completion = client.chat.completions.create(model="gpt-5.6-luna", messages=messages)
    return completion.choices[0].message.content
