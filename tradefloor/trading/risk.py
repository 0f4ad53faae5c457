"""The checks that stand between an agent's orders and the market."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tradefloor.core.errors import shown, unknown
from tradefloor.engine.state import Floats, Integers
from tradefloor.trading.account import Account
from tradefloor.trading.orders import Order
from tradefloor.trading.venue import WorkingOrder

MOST_WORKING = 100  # orders of one account in one name
_MOST_SUGGESTIONS = 20  # finding the closest ticker is slow

Verdict = tuple[Order, int, str | None]  # the shares accepted, and why not all of them


class RiskCheck:
    """Vets one account's orders for one step.

    The leverage limit counts each name at its worst: as if every working buy filled, or every
    working sell. So an order that rests needs no second check on the tick that fills it.
    """

    def __init__(
        self,
        account: Account,
        roster: Mapping[str, int],
        prices: Floats,
        marks: Integers,
        working: Sequence[WorkingOrder],
    ) -> None:
        self._roster, self._prices = roster, prices
        self._marks: list[int] = marks.tolist()
        self._shares: list[int] = account.shares.tolist()
        self._limit = account.rules.max_leverage
        allowed = int((self._limit or 0) * account.net_worth(marks))
        self._room = allowed - account.gross_exposure(marks)
        self._pending: dict[int, tuple[int, int]] = {}  # by name: shares to buy, shares to sell
        self._counts: Counter[int] = Counter()
        self._unknown = 0
        for order in working:
            self._reserve(roster[order.ticker], 0 if order.is_exit else order.quantity)

    def vet(self, orders: Sequence[Order]) -> list[Verdict]:
        """Verdicts in the order in which to send them.

        Names whose first order frees room go first, so a rebalance does not depend on how it was
        listed. Orders in one name keep their order.
        """
        is_late: dict[str, bool] = {}
        for order in orders:
            if order.ticker not in is_late:
                held = (
                    self._shares[self._roster[order.ticker]] if order.ticker in self._roster else 0
                )
                is_late[order.ticker] = abs(held + order.quantity) > abs(held)
        return [
            self._vet(order) for order in sorted(orders, key=lambda order: is_late[order.ticker])
        ]

    def _vet(self, order: Order) -> Verdict:
        if order.problem:
            return order, 0, order.problem
        if order.ticker not in self._roster:
            self._unknown += 1
            if self._unknown > _MOST_SUGGESTIONS:
                return order, 0, f"unknown ticker {shown(order.ticker)}"
            return order, 0, unknown("ticker", order.ticker, self._roster)
        name, rests = self._roster[order.ticker], bool(order.limit_price or order.stop_price)
        if order.quantity == 0:
            self._change(name, self._shares[name], (0, 0))
            self._counts[name] = 0
            return order, 0, None
        if not self._marks[name]:
            return order, 0, f"{order.ticker} has no price yet"
        if (rests or order.stop_loss) and (problem := self._resting_problem(order, name)):
            return order, 0, problem
        accepted = self._affordable(name, order.quantity)
        if rests:
            self._reserve(name, accepted)
        else:
            self._counts[name] += bool(order.stop_loss)
            self._change(name, self._shares[name] + accepted, self._pending.get(name, (0, 0)))
        if accepted == order.quantity:
            return order, accepted, None
        return (
            order,
            accepted,
            f"the leverage limit of {self._limit:g}x allows {abs(accepted)} shares",
        )

    def _resting_problem(self, order: Order, name: int) -> str | None:
        if self._counts[name] >= MOST_WORKING:
            return f"{MOST_WORKING} orders are already working in this name; cancel them first"
        if order.take_profit and order.stop_loss:
            entry = order.limit_price or float(self._prices[name])
            side = 1 if order.quantity > 0 else -1
            if not side * order.stop_loss < side * entry < side * order.take_profit:
                return f"the entry at {entry:g} must lie between the stop-loss and the take-profit"
        return None

    def _affordable(self, name: int, quantity: int) -> int:
        if self._limit is None:
            return quantity
        buys, sells = self._pending.get(name, (0, 0))
        held = self._shares[name]
        largest = max(held + buys, sells - held) + max(self._room, 0) // self._marks[name]
        if quantity > 0:
            return min(quantity, largest - held - buys)
        return max(quantity, sells - held - largest)

    def _reserve(self, name: int, quantity: int) -> None:
        buys, sells = self._pending.get(name, (0, 0))
        self._counts[name] += 1
        self._change(name, self._shares[name], (buys + max(quantity, 0), sells + max(-quantity, 0)))

    def _change(self, name: int, held: int, pending: tuple[int, int]) -> None:
        (buys, sells), before = self._pending.get(name, (0, 0)), self._shares[name]
        growth = max(held + pending[0], pending[1] - held) - max(before + buys, sells - before)
        self._room -= growth * self._marks[name]
        self._shares[name], self._pending[name] = held, pending
