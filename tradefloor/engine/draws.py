"""Counter-based random numbers: a draw is a pure function of seed, stream, name, day and index.

Nothing is consumed, so orders, shocks, forks and other instruments never shift a draw.
"""

import hashlib
import math
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tradefloor.core.errors import whole_number
from tradefloor.engine.compiler import inlined, kernel, mechanism
from tradefloor.engine.numerics import log, sine

Key: TypeAlias = Any  # an unsigned 64-bit integer

# The increment and multipliers of the SplitMix64 generator (Steele, Lea and Flood, 2014).
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
_BLOCK = 24  # draws


class Stream(IntEnum):
    """Independent families of draws. A new mechanism takes a new number; none is ever reused."""

    UNIVERSE = 1
    START = 2
    ECONOMY = 3
    MARKET_DAY = 4
    MARKET_TICKS = 5
    SECTOR_DAY = 6
    SECTOR_TICKS = 7
    COMPANY_DAY = 8
    COMPANY_TICKS = 9
    ARRIVAL = 10
    STRATEGY = 11
    RESAMPLING = 12
    DESK = 13
    MARKET_PACE = 14
    COMPANY_PACE = 15
    STORY = 20
    STORY_START = 21
    STORY_TEXT = 22
    COMPANY_PROFILE = 23
    COMPANY_ACCOUNTS = 24
    MISREADING = 25


@inlined
def _mix(bits: Key) -> Key:
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inlined
def _bits(key: Key, index: int) -> Key:
    return _mix(key + np.uint64(index + 1) * _GOLDEN)


@mechanism
def stream_key(seed: Key, stream: int, name: int, day: int) -> Key:
    """The key of one name's draws on one day."""
    return _bits(_bits(_bits(_bits(seed, 0), stream), name), day)


@inlined
def tick_normal(key: Key, index: int) -> float:
    """A standard normal by Box and Muller's method: 40 bits of radius and 24 of angle."""
    bits = _bits(key, index)
    radius = math.sqrt(-2.0 * log((np.int64(bits >> np.uint64(24)) + 0.5) / (1 << 40)))
    turn = (np.int32(bits & np.uint64(0xFFFFFF)) + 0.5) / (1 << 24)
    return radius * sine(math.pi * (float(turn) - 0.5))


@mechanism
def normal(key: Key, index: int) -> float:
    """`tick_normal` as a call, which keeps the daily mechanisms small."""
    return tick_normal(key, index)


@mechanism
def uniform(key: Key, index: int) -> float:
    """A uniform draw from [0, 1)."""
    return float(np.int64(_bits(key, index) >> np.uint64(11)) / (1 << 53))


@kernel
def _fill(
    out: NDArray[np.float64], seed: Key, stream: int, name: int, day: int, gaussian: bool
) -> None:
    key = stream_key(seed, stream, name, day)
    for index in range(len(out)):
        out[index] = normal(key, index) if gaussian else uniform(key, index)


@kernel
def uniform_block(seed: Key, stream: int, name: int, day: int, block: int) -> list[float]:
    """A stream's uniform draws, a block at a time, for Python code that takes them one by one."""
    key = stream_key(seed, stream, name, day)
    return [uniform(key, index) for index in range(block * _BLOCK, (block + 1) * _BLOCK)]


def uniforms(
    seed: int, stream: Stream, count: int, name: int = 0, day: int = 0
) -> NDArray[np.float64]:
    """The first `count` uniform draws of a stream."""
    out = np.empty(count)
    _fill(out, np.uint64(seed), stream.value, name, day, False)
    return out


def normals(
    seed: int, stream: Stream, count: int, name: int = 0, day: int = 0
) -> NDArray[np.float64]:
    """The first `count` normal draws of a stream."""
    out = np.empty(count)
    _fill(out, np.uint64(seed), stream.value, name, day, True)
    return out


def name_key(name: str) -> int:
    """A name's number in the streams. It comes from the text, so roster order does not matter."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7], "big")


def check_seed(seed: object) -> int:
    return whole_number("seed", seed, 0, 2**64 - 1)
