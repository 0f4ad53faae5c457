"""Scenarios and their targets, laid out for reading."""

import math

from tradefloor.core.display import Column, Table
from tradefloor.scenario.effect import Effect
from tradefloor.scenario.model import Scenario, Shock, packaged_scenarios
from tradefloor.scenario.targets import TARGETS, TargetSpec


def packaged_table() -> Table:
    rows = [
        {
            "name": scenario.name,
            "first_day": scenario.first_day(),
            "summary": scenario.description.partition(". ")[0],
            "description": scenario.description,
        }
        for scenario in map(Scenario.load, packaged_scenarios())
    ]
    columns = [Column("name", "Name"), Column("first_day", "From day")]
    return Table([*columns, Column("summary", "What happens"), Column("description")], rows)


def scenario_table(scenario: Scenario, effect: Effect) -> Table:
    rows = [
        _item_row(item, kind)
        for kind, items in (("shock", scenario.shocks), ("assumed", scenario.transmission))
        for item in items
    ]
    columns = [Column(key, key.capitalize()) for key in rows[0]]
    notes = [] if str(effect) in scenario.description else [str(effect)]
    if any(item.ticker for item in scenario.items):
        notes.append("That leaves out the shocks to single companies.")
    return Table(columns, rows, title=f"{scenario.name}: {scenario.description}", notes=notes)


def _item_row(item: Shock, kind: str) -> dict[str, str | int]:
    scope = item.sector or item.ticker
    value = item.value if isinstance(item.value, str) else f"{item.value:g}"
    return {
        "target": f"{item.target} ({scope})" if scope else item.target,
        "change": f"{item.operation} {value}",
        "day": item.at,
        "shape": f"{item.form}, {item.duration} days" if item.duration else item.form,
        "kind": kind,
    }


def targets_table() -> Table:
    rows = [
        {"target": name, "unit": spec.unit, "impulse": _fading(spec), "meaning": spec.meaning}
        | {"choices": list(spec.choices)}
        for name, spec in TARGETS.items()
    ]
    columns = [Column(key, key.capitalize()) for key in ("target", "unit", "impulse", "meaning")]
    choices = {spec.unit: spec.choices for spec in TARGETS.values() if spec.choices}
    notes = [f"A {unit} is one of: {', '.join(names)}." for unit, names in choices.items()]
    return Table([*columns, Column("choices")], rows, notes=["0.02 is two points.", *notes])


def _fading(spec: TargetSpec) -> str:
    if math.isinf(spec.half_life):
        return "stays"
    return f"halves in {spec.half_life:g} days" if spec.half_life else "acts once"
