"""An order's life under FIX, as one transition table.

Where an order is in several states at once, FIX reports the one of highest precedence: pending
cancel, then filled, canceled, partially filled and new. Rows cite its order state change matrices.
"""

from typing import Literal

from tradefloor.desk.records import ReportType, Status

# "working" is new, partially filled or filled, by the quantity that stands.
TRANSITIONS: dict[tuple[Status, ReportType], Status | Literal["working"]] = {
    ("pending_new", "new"): "new",
    ("pending_new", "rejected"): "rejected",
    ("new", "rejected"): "rejected",  # a venue may reject what it has acknowledged
    ("new", "trade"): "working",
    ("new", "pending_cancel"): "pending_cancel",
    ("new", "canceled"): "canceled",
    ("new", "cancel_rejected"): "new",
    ("partially_filled", "trade"): "working",
    ("partially_filled", "trade_correct"): "working",
    ("partially_filled", "trade_cancel"): "working",
    ("partially_filled", "pending_cancel"): "pending_cancel",
    ("partially_filled", "canceled"): "canceled",
    ("partially_filled", "cancel_rejected"): "partially_filled",
    ("filled", "trade_correct"): "working",
    ("filled", "trade_cancel"): "working",  # a bust reopens the order (J.1.a)
    ("filled", "cancel_rejected"): "filled",
    ("pending_cancel", "trade"): "pending_cancel",  # even when it completes the order (B.1.c)
    ("pending_cancel", "trade_correct"): "pending_cancel",
    ("pending_cancel", "trade_cancel"): "pending_cancel",
    ("pending_cancel", "canceled"): "canceled",
    ("pending_cancel", "cancel_rejected"): "working",
    ("canceled", "trade"): "canceled",  # an execution can be reported after the cancel (J.1.b)
    ("canceled", "trade_correct"): "canceled",
    ("canceled", "trade_cancel"): "canceled",  # a bust does not reopen it (J.1.b)
    ("canceled", "cancel_rejected"): "canceled",
}


class IllegalTransition(ValueError):
    """A report that cannot follow the ones before it."""


def next_status(status: Status, report: ReportType, filled: int, ordered: int) -> Status:
    """An order's status after a report that leaves `filled` of its `ordered` shares executed."""
    target = TRANSITIONS.get((status, report))
    if target is None:
        raise IllegalTransition(f"a {report} report cannot follow the status {status}")
    if filled > ordered:
        raise IllegalTransition(f"{filled} shares are executed on an order for {ordered}")
    if filled == ordered and target in ("working", "canceled"):
        return "filled"
    if target == "working":
        return "partially_filled" if filled else "new"
    return target
