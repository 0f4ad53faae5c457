"""The scripted provider, read by the real SDKs."""

import json

import anthropic
import openai
import pytest

from tradefloor.testing.provider import Call, Provider, Turn

USER = [{"role": "user", "content": "buy?"}]
TURN = Turn("looking", [Call("bars", {"last": 5})], input_tokens=7, output_tokens=3)


def chat(server, stream):
    client = openai.OpenAI(base_url=server.base_url)
    request = {"model": "m", "messages": [{"role": "system", "content": "be brief"}, *USER]}
    if stream:
        with client.chat.completions.stream(**request) as events:
            response = events.get_final_completion()
    else:
        response = client.chat.completions.create(**request)
    message = response.choices[0].message
    arguments = json.loads(message.tool_calls[0].function.arguments)
    return message.content, arguments, response.usage.completion_tokens


def responses(server, stream):
    client = openai.OpenAI(base_url=server.base_url)
    request = {"model": "m", "instructions": "be brief", "input": "buy?"}
    if stream:
        with client.responses.stream(**request) as events:
            response = events.get_final_response()
    else:
        response = client.responses.create(**request)
    arguments = json.loads(response.output[1].arguments)
    return response.output_text, arguments, response.usage.output_tokens


def messages(server, stream):
    client = anthropic.Anthropic(base_url=server.url)
    request = {"model": "m", "system": "be brief", "messages": USER, "max_tokens": 9}
    if stream:
        with client.messages.stream(**request) as events:
            response = events.get_final_message()
    else:
        response = client.messages.create(**request)
    return response.content[0].text, response.content[1].input, response.usage.output_tokens


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [chat, responses, messages])
def test_each_api_carries_text_tool_calls_and_usage(api, stream):
    with Provider(TURN) as server:
        assert api(server, stream) == ("looking", {"last": 5}, 3)
    [asked] = server.requests
    assert (asked.model, asked.system, asked.text) == ("m", "be brief", "buy?")


def test_a_scripted_status_reaches_the_client_with_retry_after():
    with Provider(Turn("slow down", status=429, retry_after=2)) as server:
        client = openai.OpenAI(base_url=server.base_url, max_retries=0)
        with pytest.raises(openai.RateLimitError, match="slow down") as caught:
            client.responses.create(model="m", input="buy?")
    assert caught.value.response.headers["retry-after"] == "2"
