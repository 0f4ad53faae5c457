"""A scenario's shocks as the marks on a chart."""

import re
from collections.abc import Iterable
from itertools import groupby

from tradefloor.core.canonical import JsonObject
from tradefloor.scenario.model import Shock
from tradefloor.scenario.targets import target_spec


def shock_events(shocks: Iterable[Shock], days: int) -> list[JsonObject]:
    """What happens on each of the first `days` on which anything does."""
    in_order = sorted(shocks, key=lambda shock: shock.at)
    return [
        {"day": day, "text": ", ".join(map(_in_words, group))}
        for day, group in groupby(in_order, lambda shock: shock.at)
        if day < days
    ]


def _in_words(shock: Shock) -> str:
    group, _, name = re.sub(r"^(macro|commodity|policy)\.", ".", shock.target).partition(".")
    subject = f"{shock.ticker or shock.sector or group} {name}".strip()
    value, is_fraction = shock.value, target_spec(shock.target).unit == "fraction"
    if isinstance(value, str):
        change = f"set to {value}"
    elif shock.operation == "multiply":
        change = f"\N{MULTIPLICATION SIGN}{value:g}"
    elif shock.operation == "add":
        change = f"{100 * value:+g} points" if is_fraction else f"{value:+g}"
    else:
        change = f"set to {100 * value:g}%" if is_fraction else f"set to {value:g}"
    length = f" {'over' if shock.form == 'ramp' else 'for'} {shock.duration} days"
    return f"{subject} {change}{length if shock.duration else ''}".replace("_", " ")
