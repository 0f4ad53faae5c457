"""The arrays that an account is kept in. Quantities, prices and money are as `units` describes."""

from bisect import bisect_left
from enum import IntEnum
from typing import Any

import numpy as np

from tradefloor.engine.state import Records


def _fields(names: str, kind: str = "<i8") -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


BALANCE = np.dtype(
    # `net_worth` and `gross` are at the last marks. `is_called` is a margin call not yet met.
    _fields("cash net_worth gross financing steps_in_market is_ruined is_called")
    # The account's number, of how many, and its terms. A limit of 0 is none.
    + _fields("number accounts margin_interest cash_interest may_flip exits_close_only")
    + _fields("max_leverage margin_call commission_bps borrow_fee", "<f8")
)

# An order and the verdict on it. Its id is its row, counting from 1. A price of 0 is no price, and
# a quantity of 0 cancels. `name` is -1 for an unknown ticker, and `note` is -1 for none.
TICKET = np.dtype(
    _fields("name quantity limit stop take_profit stop_loss reason note step accepted")
)

# `role` is an index into ROLES, and `counterparty` an account's number or -1 for the crowd. `mark`
# is the name's price at that moment without agents' impact, or 0 if it is not known.
FILL = np.dtype(
    _fields("order_id step day tick name quantity amount reference commission role counterparty")
    + _fields("mark")
)

# An order that is still in the market, with what is left of its quantity.
WORKING = np.dtype(_fields("name id account quantity limit stop is_exit"))


class Reason(IntEnum):
    """Why a ticket is not simply the agent's order, accepted."""

    NONE = 0
    UNREADABLE = 1  # its note says how
    NOTED = 2  # its note says why
    NO_PRICE = 3
    TOO_MANY = 4
    LEVERAGE = 5
    MARGIN_CALL = 6


class Log:
    """Records that are only added to. Kernels write into `buffer`, from row `count` on."""

    def __init__(self, buffer: Records) -> None:
        self.buffer, self.count = buffer, len(buffer)
        self.memory = bytearray()  # under `buffer`, once this log has a buffer of its own

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied buffer would no longer lie over the copied `memory`, so it starts as a fork."""
        return Log, (self.rows,)

    @property
    def rows(self) -> Records:
        return self.buffer[: self.count]

    def with_room(self, rows: int) -> Records:
        """The buffer, long enough for `rows` more."""
        if self.count + rows > len(self.buffer):
            kept, size = self.rows.tobytes(), self.buffer.itemsize
            self.memory = bytearray(size * (2 * self.count + rows + 64))
            self.memory[: len(kept)] = kept
            self.buffer = np.frombuffer(self.memory, self.buffer.dtype)
        return self.buffer

    def add(self, rows: list[tuple[Any, ...]]) -> None:
        self.with_room(len(rows))[self.count : self.count + len(rows)] = rows
        self.count += len(rows)

    def first_of(self, step: int) -> int:
        """The first row that is of `step` or later."""
        return bisect_left(self.buffer["step"].data, step, 0, self.count)

    def fork(self) -> "Log":
        """A row never changes and the fork has none to spare, so its first write copies."""
        return Log(self.rows)


def joined(first: Records, *others: Records) -> Records:
    """Arrays of one type, end to end. NumPy's own goes field by field, many times slower."""
    return np.frombuffer(
        bytearray().join([part.tobytes() for part in (first, *others)]), first.dtype
    )
