"""Elementary functions built from IEEE-exact operations alone.

A platform's `exp` and `log` differ in the last bit from one machine to the next. These give the
same bits everywhere, and have no branches, so loops over them vectorise.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from tradefloor.engine.compiler import inlined, kernel

# ln 2 in two parts, the first with trailing zero bits so that its multiples are exact.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_LOG2_E = float.fromhex("0x1.71547652b82fep+0")
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

# Taylor coefficients, highest power first.
_EXP = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH = tuple(2 / power for power in range(21, 0, -2))
_SINE = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(17, 0, -2))


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic  # type: ignore[untyped-decorator]
def _bits_of(context: Any, value: Any) -> Any:
    return types.int64(types.float64), _bitcast


@intrinsic  # type: ignore[untyped-decorator]
def _float_of(context: Any, bits: Any) -> Any:
    return types.float64(types.int64), _bitcast


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * x + coefficients[index]
    return total


@inlined
def exp(x: float) -> float:
    """e to the x, to within an ulp or two, for x from -700 to 700."""
    twos = np.floor(x * _LOG2_E + 0.5)
    rest = (x - twos * _LN2_HIGH) - twos * _LN2_LOW
    scale: float = _float_of((np.int64(twos) + 1023) << 52)
    return _polynomial(_EXP, rest) * scale


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, normal x, to within an ulp or two."""
    bits = _bits_of(x)
    twos = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _float_of(bits - (twos << 52))  # from sqrt(1/2) to sqrt(2)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    whole = float(np.int32(twos))
    return whole * _LN2_HIGH + float(ratio * _polynomial(_ATANH, ratio * ratio) + whole * _LN2_LOW)


@inlined
def sine(x: float) -> float:
    """The sine of x from -pi/2 to pi/2, to within 1e-13."""
    return x * _polynomial(_SINE, x * x)


@inlined
def clamp(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


@kernel
def portable_exp(x: float) -> float:
    """`exp`, for Python code whose result reaches a payload, an order or a score."""
    return exp(x)


@kernel
def portable_log(x: float) -> float:
    """`log`, for Python code whose result reaches a payload, an order or a score."""
    return log(x)
