"""What a call consumed, priced from the list that ships inside genai-prices."""

from tradefloor.core.usage import Usage
from tradefloor.recording.calls import Reply


def usage_of(reply: Reply, seconds: float) -> Usage:
    if not reply.is_model_call:
        return Usage(seconds=round(seconds, 3))
    cost = _listed_price(reply) if reply.cost_usd is None else reply.cost_usd
    return Usage(1, reply.input_tokens, reply.output_tokens, cost, round(seconds, 3))


def _listed_price(reply: Reply) -> float | None:
    """None, and never zero, if the model is not listed or its tokens were not reported."""
    if not reply.model or not reply.input_tokens + reply.output_tokens:
        return None
    import genai_prices

    try:
        tokens = genai_prices.Usage(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cache_read_tokens=reply.cache_read_tokens or None,
            cache_write_tokens=reply.cache_write_tokens or None,
        )
        price = genai_prices.calc_price(tokens, reply.model.rpartition("/")[2])
    except (LookupError, ValueError):
        return None
    return round(float(price.total_price), 9)
