"""The transition table against FIX's order state change matrices."""

import pytest

from tradefloor.desk.states import IllegalTransition, next_status

# For an order of 10,000: each report's type, and the executed quantity and status after it.
MATRICES = {
    "B.1.c, filled while a cancel is pending": [
        ("new", 0, "new"),
        ("trade", 2000, "partially_filled"),
        ("trade", 5000, "partially_filled"),
        ("pending_cancel", 5000, "pending_cancel"),
        ("trade", 10_000, "pending_cancel"),
        ("cancel_rejected", 10_000, "filled"),
    ],
    "B.1.c, the cancel is rejected at once": [
        ("new", 0, "new"),
        ("trade", 5000, "partially_filled"),
        ("cancel_rejected", 5000, "partially_filled"),
    ],
    "J.1.a, a filled order is busted and corrected": [
        ("new", 0, "new"),
        ("trade", 1000, "partially_filled"),
        ("trade", 10_000, "filled"),
        ("trade_cancel", 9000, "partially_filled"),
        ("trade_correct", 9000, "partially_filled"),
        ("trade", 10_000, "filled"),
        ("trade_correct", 10_000, "filled"),
    ],
    "J.1.a, the order is rejected": [("rejected", 0, "rejected")],
    "J.1.b, a canceled order is busted and trades again": [
        ("new", 0, "new"),
        ("trade", 5000, "partially_filled"),
        ("pending_cancel", 5000, "pending_cancel"),
        ("canceled", 5000, "canceled"),
        ("trade_cancel", 0, "canceled"),
        ("trade", 4000, "canceled"),
    ],
}


@pytest.mark.parametrize("matrix", MATRICES)
def test_the_table_follows_the_matrix(matrix):
    status = "pending_new"
    for report, filled, expected in MATRICES[matrix]:
        status = next_status(status, report, filled, 10_000)
        assert status == expected


@pytest.mark.parametrize(
    ("status", "report", "filled", "message"),
    [
        ("filled", "trade", 100, "a trade report cannot follow the status filled"),
        ("rejected", "new", 0, "a new report cannot follow the status rejected"),
        ("new", "trade", 101, "101 shares are executed on an order for 100"),
    ],
)
def test_an_illegal_move_is_named(status, report, filled, message):
    with pytest.raises(IllegalTransition, match=message):
        next_status(status, report, filled, 100)
