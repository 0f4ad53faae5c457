"""What a call consumed and what it cost. A cost that is not known is None, and never zero."""

import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from tradefloor.core.canonical import Json, JsonObject
from tradefloor.core.errors import InputError
from tradefloor.core.usage import Usage
from tradefloor.recording.apis import Api, Response, is_private, objects
from tradefloor.recording.calls import Reply

if TYPE_CHECKING:
    import genai_prices

# Only their makers run these, so an address that we do not know must be a proxy for the maker.
# Any other model may be running on the user's own machine.
_HOSTED_ONLY = {
    "openai": r"gpt-[3-9]|chatgpt-|o\d(-|$)|codex-|text-embedding-(3|ada)",
    "anthropic": r"claude-",
    "google": r"gemini-",
    "x-ai": r"grok-[3-9a-z]",
    "deepseek": r"deepseek-(chat|reasoner)$",
    "perplexity": r"sonar",
}
_DATE = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8})$")

_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class Price(BaseModel):
    """Dollars for a million tokens. Tokens read from or written to a cache default to `input`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None

    def cost(self, reply: Reply) -> float | None:
        if not reply.input_tokens + reply.output_tokens and self.input + self.output:
            return None
        read, written = reply.cache_read_tokens, reply.cache_write_tokens
        millionths = (
            (reply.input_tokens - read - written) * self.input
            + read * (self.input if self.cache_read is None else self.cache_read)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + reply.output_tokens * self.output
        )
        return round(millionths / 1e6, 9)


def stated(prices: Mapping[str, Price | Mapping[str, float]] | None) -> dict[str, Price]:
    """A user's prices by model, checked."""
    try:
        return {} if prices is None else TypeAdapter(dict[str, Price]).validate_python(prices)
    except ValidationError as error:
        detail = error.errors()[0]
        place = "".join(f"[{step!r}]" for step in detail["loc"])
        raise InputError(
            f"prices{place}: {detail['msg']}; give dollars for a million tokens, as in "
            "prices={'my-model': tf.Price(input=0.5, output=1.5)}"
        ) from None


def usage_of(
    reply: Reply, seconds: float, prices: Mapping[str, Price] | None = None, asked: Json = None
) -> Usage:
    """A stated price comes first, then the cost that the reply has, then the maker's list.

    `asked` is the model that the request named, such as an alias or a deployment.
    """
    has_tokens = reply.input_tokens + reply.output_tokens > 0
    if not has_tokens and (not reply.is_model_call or reply.cost_usd == 0):
        return Usage(int(reply.is_model_call), seconds=round(seconds, 3))
    cost = reply.cost_usd
    if price := prices and _stated_price(reply.model or "", str(asked or ""), prices):
        cost = price.cost(reply)
    elif cost is None and reply.model and has_tokens:
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cache_read_tokens=reply.cache_read_tokens or None,
            cache_write_tokens=reply.cache_write_tokens or None,
        )
        cost = _listed_cost(tokens, reply.model, _maker(reply.model), {})
    calls = int(reply.is_model_call)
    return Usage(calls, reply.input_tokens, reply.output_tokens, cost, round(seconds, 3))


def _stated_price(answered: str, asked: str, prices: Mapping[str, Price]) -> Price | None:
    """A whole name comes before a pattern, and the model that answered before the one asked for."""
    names = answered, _DATE.sub("", answered), asked
    whole = [prices[name] for name in names if name in prices]
    matched = [prices[glob] for name in names for glob in prices if fnmatchcase(name, glob)]
    return next(iter(whole + matched), None)


def metered(
    stored: Json,
    api: Api,
    url: str,
    asked_model: str | None,
    response: Response,
    documents: list[JsonObject],
) -> Reply:
    """A reply with the tokens and the cost of a model's response, whole or streamed."""
    body = _summary(documents, response.headers)
    answered = body.get("model") or body.get("modelVersion")
    is_bedrock = api in (Api.CONVERSE, Api.INVOKE)  # its price depends on the region in the path
    model = answered if isinstance(answered, str) and not is_bedrock else asked_model
    if not (body["usage"] or body["usageMetadata"]):
        is_free = response.status >= 400 or body.get("status") in ("queued", "in_progress")
        return Reply(stored, model, cost_usd=0.0 if is_free else None)
    provider = "aws" if is_bedrock else _provider_at(url) or _maker(model or "")
    if (tokens := _extracted(body, api, provider)) is None:
        return Reply(stored, model)
    cost = _reported_cost(body["usage"], response.headers)
    if cost is None and is_private(url) and _is_own_server(api, model or "", body):
        cost = 0.0
    if cost is None and model:
        tiers = {
            name: body["usage"].get(name, body.get(name)) for name in ("service_tier", "speed")
        }
        context = {name: tier for name, tier in tiers.items() if isinstance(tier, str)}
        billed = _with_searches(tokens, body, documents, model)
        cost = _listed_cost(billed, model, provider, context)
    kinds = ("input", "output", "cache_read", "cache_write")
    sent, received, read, written = (int(tokens.reported_value(f"{k}_tokens")) for k in kinds)
    return Reply(stored, model, sent, received, cost, read, written)


def _summary(documents: list[JsonObject], headers: Mapping[str, str]) -> JsonObject:
    """A stream as one body, with usage in a form that genai-prices reads."""
    body: JsonObject = {}
    counts: dict[str, JsonObject] = {"usage": {}, "usageMetadata": {}}
    for document in documents:
        for holder in [document, *objects(document, "response", "message", "x_groq")]:
            body |= {name: value for name, value in holder.items() if value or name not in body}
            for field, known in counts.items():
                for usage in objects(holder, field):  # each count is the total so far
                    known |= {name: n for name, n in usage.items() if n or name not in known}
    usage = counts["usage"]
    metrics = next(iter(objects(body, "amazon-bedrock-invocationMetrics")), {})
    elsewhere = {
        "prompt_tokens": body.get("prompt_eval_count")  # Ollama's
        or metrics.get("inputTokenCount")
        or _count(headers.get("x-amzn-bedrock-input-token-count")),
        "completion_tokens": body.get("eval_count")
        or metrics.get("outputTokenCount")
        or _count(headers.get("x-amzn-bedrock-output-token-count")),
    }
    if not usage and any(elsewhere.values()):
        usage |= {name: count or 0 for name, count in elsewhere.items()}
    return body | counts


def _count(header: str | None) -> int:
    return int(header) if header and header.isdecimal() else 0


def _extracted(body: JsonObject, api: Api, provider: str | None) -> "genai_prices.Usage | None":
    """Read usage as its provider defines it, or else as the API's inventor does."""
    from genai_prices.data_snapshot import get_snapshot

    usage = body["usage"]
    if body["usageMetadata"]:
        readers = [("google", "default")]
    elif "inputTokens" in usage:
        readers = [("aws", "default")]
    elif "input_tokens" in usage and api in (Api.MESSAGES, Api.INVOKE):
        readers = [("anthropic", "default")]
    else:
        flavor = "responses" if "input_tokens" in usage else "chat"
        readers = [(provider or "openai", flavor), ("openai", flavor), ("openai", "embeddings")]
        usage.setdefault("prompt_tokens", usage.get("total_tokens"))  # all that Voyage reports
    for reader, flavor in readers:
        with suppress(LookupError, ValueError, TypeError):
            source = get_snapshot().find_provider(None, reader, None)
            tokens = source.extract_usage(body, api_flavor=flavor)[1]
            # Gemini's copy of OpenAI's API counts thinking in the total alone.
            total = usage.get("total_tokens") if flavor == "chat" else None
            if isinstance(total, int):
                tokens.output_tokens = max(tokens.output_tokens, total - int(tokens.input_tokens))
            return tokens
    return None


def _with_searches(
    tokens: "genai_prices.Usage", body: JsonObject, documents: list[JsonObject], model: str
) -> "genai_prices.Usage":
    """OpenAI and Google charge for searches, and list them in the answer and not in usage."""
    import genai_prices

    kinds = [
        item.get("type")
        for item in objects(body, "output")  # opening a page that a search found is free
        if all(action.get("type") == "search" for action in objects(item, "action"))
    ]
    queries = {
        str(query)
        for document in documents
        for candidate in objects(document, "candidates")
        for grounding in objects(candidate, "groundingMetadata")
        for query in grounding.get("webSearchQueries") or ()
    }
    # Gemini 2 charges for each prompt that searched, and later models for each query.
    grounded = min(len(queries), 1) if "gemini-2" in model else len(queries)
    web, files = kinds.count("web_search_call") + grounded, kinds.count("file_search_call")
    if not web + files:
        return tokens
    return tokens + genai_prices.Usage(web_searches=web or None, storage_searches=files or None)


def _reported_cost(usage: JsonObject, headers: Mapping[str, str]) -> float | None:
    """What OpenRouter, Perplexity, xAI or a LiteLLM proxy says that it charged."""
    details = next(iter(objects(usage, "cost", "cost_details")), {})
    with suppress(KeyError, TypeError, ValueError):
        if "cost_in_usd_ticks" in usage:
            cost = usage["cost_in_usd_ticks"] / 1e10
        elif "cost" in usage:
            cost = details.get("total_cost", usage["cost"])
            if usage.get("is_byok"):  # the user's own account at the maker pays for the tokens
                cost += details["upstream_inference_cost"]
        else:  # LiteLLM says zero for a model that it cannot price
            cost = float(headers.get("x-litellm-response-cost", "")) or None
        return round(float(cost), 9) if 0 <= cost < 1e9 else None
    return None


def _is_own_server(api: Api, model: str, body: JsonObject) -> bool:
    """Whether the response has the marks of Ollama, llama.cpp, LM Studio or vLLM."""
    if model.endswith("cloud") or "remote_host" in body:  # Ollama passes these on to its service
        return False
    is_ollama = api is Api.OLLAMA or body.get("system_fingerprint") == "fp_ollama"
    return is_ollama or any(mark in body for mark in ("timings", "stats", "kv_transfer_params"))


@lru_cache(maxsize=256)
def _provider_at(url: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, url).id
    except LookupError:
        return None


@lru_cache(maxsize=256)
def _maker(model: str) -> str | None:
    name = model.rpartition("/")[2].lower()
    return next((maker for maker, names in _HOSTED_ONLY.items() if re.match(names, name)), None)


def _listed_cost(
    tokens: "genai_prices.Usage", model: str, provider: str | None, context: Mapping[str, str]
) -> float | None:
    import genai_prices

    for name in (model, model.rpartition("/")[2]) if provider else ():
        with suppress(LookupError, ValueError):
            price = genai_prices.calc_price(
                tokens, name, provider_id=provider, price_context=context
            )
            return round(float(price.total_price), 9)
    return None
