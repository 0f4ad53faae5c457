"""A preset is the market's coefficients, as data with a digest. A released one never changes."""

import copy
import math
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tradefloor.core.canonical import JsonObject, digest
from tradefloor.core.errors import InputError, unknown
from tradefloor.engine.state import TICKS_PER_DAY, Records
from tradefloor.engine.universe import INDEX, INDEX_SECTOR, Universe

DEFAULT_PRESET = "tf-1"
_FOLDER = Path(__file__).parent / "presets"
_OPENING_TICKS, _CLOSING_TICKS = 30, 15  # how far into the day each end's bulge reaches


class SectorTraits(NamedTuple):
    beta: float
    volatility: float
    duration: float
    cyclicality: float
    oil_sensitivity: float
    tariff_sensitivity: float
    multiple: float


class Preset:
    """Named coefficients, and the one record in which kernels read them.

    `generation` says which of `mechanics.GENERATIONS` they are the coefficients of.
    """

    def __init__(self, name: str, tables: JsonObject) -> None:
        self.name = name
        self.fingerprint = digest(tables)
        self._tables = tables
        self.generation: int = tables.get("mechanics", {"generation": 1})["generation"]
        self.has_stories = "phrasing" in tables
        self.sectors = {name: SectorTraits(*row) for name, row in tables["sectors"].items()}
        self.coefficients: dict[str, Any] = {
            key: value
            for section, table in tables.items()
            if section not in ("mechanics", "phrasing", "sectors", "shapes")
            for key, value in table.items()
        }
        fields = self.coefficients | _shapes(tables["shapes"], self.coefficients["overnight_share"])
        layout = [(key, "<f8", np.shape(value)) for key, value in sorted(fields.items())]
        self.record: Records = np.array([tuple(fields[key] for key, *_ in layout)], dtype=layout)

    def __repr__(self) -> str:
        return f"Preset({self.name!r}, {self.fingerprint[:12]})"

    def phrasing(self) -> dict[str, str]:
        """The text of each file of words from which its stories are written."""
        texts, found = _texts(self._tables["phrasing"]["folder"])
        if found != self._tables["phrasing"]["digest"]:
            raise InputError(
                f"{self.name} was made with other phrasing than this release has; install the "
                "release that made it"
            )
        return texts

    def roster(self, universe: Universe) -> Universe:
        """What trades in a market on a universe. From tf-2 on, that includes the index."""
        if self.generation > 1:
            return universe.with_index
        if any(item.sector == INDEX_SECTOR for item in universe):
            raise InputError(f"{self.name} has no index; remove {INDEX}, or give model='tf-2'")
        return universe

    def tables(self) -> JsonObject:
        """A copy of the coefficients, by section, as the preset's file has them."""
        return copy.deepcopy(self._tables)

    def replace(self, **coefficients: Any) -> "Preset":
        """A variant with some coefficients changed. It has a name and a digest of its own."""
        if others := coefficients.keys() - self.coefficients.keys():
            raise InputError(unknown("coefficient", min(others), self.coefficients))
        tables = {
            section: {key: coefficients.get(key, value) for key, value in table.items()}
            for section, table in self._tables.items()
        }
        return Preset(f"custom-{digest(tables)[:8]}", tables)


def _shapes(bulges: JsonObject, overnight_share: float) -> dict[str, list[float]]:
    """Each tick's share of the day's volatility and volume, and its multiple of the spread."""

    def curve(at_open: float, at_close: float) -> list[float]:
        def bulge(distance: float) -> float:
            return 1 / ((1 + distance) * (1 + distance))

        return [
            1
            + at_open * bulge(tick / _OPENING_TICKS)
            + at_close * bulge((TICKS_PER_DAY - 1 - tick) / _CLOSING_TICKS)
            for tick in range(TICKS_PER_DAY)
        ]

    volatility, volume = curve(*bulges["volatility"]), curve(*bulges["volume"])
    scale = math.sqrt((1 - overnight_share) / math.fsum(weight * weight for weight in volatility))
    total = math.fsum(volume)
    return {
        "volatility_shape": [weight * scale for weight in volatility],
        "volume_shape": [weight / total for weight in volume],
        "spread_shape": curve(*bulges["spread"]),
    }


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_preset(model: "str | Preset | None") -> Preset:
    """The preset that a `model=` argument stands for."""
    return model if isinstance(model, Preset) else _packaged(model or DEFAULT_PRESET)


@cache
def _packaged(name: str) -> Preset:
    if name not in preset_names():
        raise InputError(unknown("preset", name, preset_names()))
    tables = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    if phrasing := tables.get("phrasing"):
        phrasing["digest"] = _texts(phrasing["folder"])[1]
    return Preset(name, tables)


@cache
def _texts(folder: str) -> tuple[dict[str, str], str]:
    """A folder's files of words, and their digest."""
    if folder not in preset_names():
        raise InputError(unknown("phrasing", folder, preset_names()))
    texts = {path.stem: path.read_text("utf-8") for path in (_FOLDER / folder).glob("*.toml")}
    return texts, digest(texts)
