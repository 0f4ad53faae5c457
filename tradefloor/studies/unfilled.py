"""Market orders that the market could not take whole. A scorecard counts only what was traded."""

from collections.abc import Iterator

from tradefloor.studies.market import Played
from tradefloor.trading.observation import Activity


def unfilled_shares(activity: Activity) -> dict[int, int]:
    """By order id, the accepted shares that never traded. Limits and stops are meant to wait."""
    left = {
        (ticket.id, ticket.accepted > 0): abs(ticket.accepted)
        for ticket in activity.tickets
        if not (ticket.order.limit_price or ticket.order.stop_price)
    }
    for fill in activity.fills:
        if (key := (fill.order_id, fill.quantity > 0)) in left:  # else it is a bracket's exit
            left[key] -= abs(fill.quantity)
    return {order_id: shares for (order_id, _), shares in left.items() if shares}


def unfilled_by_agent(played: Played) -> dict[str, list[int]]:
    """The shares left over from each such order."""
    accounts = played.floor.accounts.items()
    return {label: [*unfilled_shares(account.activity).values()] for label, account in accounts}


def unfilled_notes(unfilled: dict[str, list[int]]) -> Iterator[str]:
    for label, shares in unfilled.items():
        if shares:
            yield (
                f"The market did not fill {len(shares):,} of {label}'s market orders in full: "
                f"{sum(shares):,} shares were never traded."
            )
