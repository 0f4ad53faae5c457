"""An account's orders and fills. They are kept as arrays, and become objects when looked at."""

import copy
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from typing import NamedTuple, Self

import numpy as np

from tradefloor.core.canonical import digest_of_lists
from tradefloor.core.errors import shown, unknown
from tradefloor.engine.compiler import kernel
from tradefloor.engine.state import Floats, Integers, Records
from tradefloor.trading.observation import Activity, Mistake, Roster
from tradefloor.trading.orders import Fill, MarketOrders, Order, Ticket
from tradefloor.trading.risk import MAX_WORKING, enter
from tradefloor.trading.rows import FILL, TICKET, Log, Reason
from tradefloor.trading.units import MAX_INTEGER, Units
from tradefloor.trading.venue import ROLES

_MAX_SUGGESTIONS = 20  # in one step, since finding the closest ticker is slow
_NO_TICKETS, _NO_FILLS = np.zeros(0, TICKET), np.zeros(0, FILL)
_write_ticket = struct.Struct(f"<{TICKET.itemsize // 8}q").pack_into
_TEXTS = {
    Reason.NO_PRICE: "{ticker} has no price yet",
    Reason.TOO_MANY: f"{MAX_WORKING} orders are already working in this name; cancel them first",
    Reason.LEVERAGE: "the leverage limit of {limit:g}x allows {shares} shares",
    Reason.MARGIN_CALL: "margin call: the broker traded this to meet the limit of {limit:g}x",
}

_Entry = tuple[int, ...]  # the fields of a TICKET before `step`


class Listing(NamedTuple):
    """What the numbers in a floor's arrays stand for."""

    tickers: tuple[str, ...]
    roster: Roster
    units: Units
    labels: tuple[str, ...]


class Summary(NamedTuple):
    """An account's trading, for its scorecard. `digest` covers orders, fills and equity."""

    trades: int
    traded: int
    slippage: float
    commissions: int
    rejections: list[str]
    unfilled_orders: int
    unfilled_shares: int
    digest: str


class Blotter:
    def __init__(self, listing: Listing, max_leverage: float | None) -> None:
        self.listing, self._max_leverage = listing, max_leverage
        self.tickets, self.fills = Log(_NO_TICKETS), Log(_NO_FILLS)
        self.mistakes: list[Mistake] = []
        self._notes: list[tuple[Order, str]] = []  # what a row of numbers cannot hold
        self._last_asked: tuple[object, list[Ticket], list[Fill]] = None, [], []

    def enter(self, orders: Sequence[Order], prices: Floats, spare: int) -> int:
        """Write orders after the last ticket, with `spare` rows to follow, and return their end."""
        log, (tickers, roster, units, _) = self.tickets, self.listing
        buffer = log.with_room(len(orders) + spare)
        if type(orders) is MarketOrders and orders.tickers is tickers:
            return enter_market_orders(orders.shares, units.lots, buffer, log.count)
        offset, strays = log.count * buffer.itemsize, None
        for order in orders:
            ticker, quantity, limit, stop, _, stop_loss, problem = order
            name = roster.get(ticker, -1)
            if name < 0:
                strays = strays or self._strays(orders)
                entry = next(strays)
            elif problem or limit or stop or stop_loss or not units.is_whole or quantity % 1:
                entry = self._entry(order, name, prices)
            else:  # nearly every order
                entry = (name, quantity, 0, 0, 0, 0, 0, -1)
            _write_ticket(log.memory, offset, *entry, 0, 0)
            offset += buffer.itemsize
        return offset // buffer.itemsize

    def add(self, ticket: Ticket) -> None:
        """Add a ticket that has its verdict already."""
        order, name = ticket.order, self.listing.roster.get(ticket.order.ticker, -1)
        if ticket.id != self.tickets.count + 1 or (name < 0 and not ticket.reason):
            raise ValueError(f"order {ticket.id} is out of place")
        note = (Reason.NOTED, self._note(order, ticket.reason)) if ticket.reason else (0, -1)
        accepted = self.listing.units.in_lots(name, ticket.accepted)
        self.tickets.add([(name, *self._numbers(order, name), *note, ticket.step, accepted)])

    def reject(self, number: int, lots: int, reason: str) -> Ticket:
        """Turn down `lots` of an order that was accepted, as a broker may."""
        self.tickets, self._last_asked = self.tickets.fork(), (None, [], [])
        row = self.tickets.with_room(1)[number - 1]  # a copy, since forks share the old rows
        order = self._ticket(number, row.item()).order
        row["reason"], row["note"] = Reason.NOTED, self._note(order, reason)
        row["accepted"] -= lots
        return self._ticket(number, row.item())

    def restore(self, activity: Activity) -> None:
        """Take on a stored record. Its fills have no marks."""
        _, roster, units, labels = self.listing
        for ticket in activity.tickets:
            self.add(ticket)
        rows = []
        for fill in activity.fills:
            if not 1 <= fill.order_id <= self.tickets.count:
                raise ValueError(f"there is a fill of order {fill.order_id}, and no such order")
            name = roster[fill.ticker]
            other = -1 if fill.counterparty is None else labels.index(fill.counterparty)
            reference = round(fill.reference / units.in_money(name, 1))
            trade = units.in_lots(name, fill.quantity), fill.amount, reference, fill.commission
            rows.append((*fill[:4], name, *trade, ROLES.index(fill.role), other, 0))
        self.fills.add(rows)
        self.mistakes = list(activity.mistakes)

    def since(self, step: int) -> Activity:
        """The last answer is kept, since an adapter asks after a decision and before the next."""
        asked, tickets, fills = self._last_asked
        if asked != (now := (step, self.tickets.count, self.fills.count)):
            tickets = self.tickets_from(self.tickets.first_of(step))
            fills = self.fills_from(self.fills.first_of(step))
            self._last_asked = now, tickets, fills
        return Activity(tickets[:], fills[:], self.mistakes[bisect_left(self.mistakes, (step,)) :])

    def tickets_from(self, row: int) -> list[Ticket]:
        rows = self.tickets.buffer[row : self.tickets.count].tolist()
        return [self._ticket(number, fields) for number, fields in enumerate(rows, row + 1)]

    def fills_from(self, row: int) -> list[Fill]:
        return list(map(self._fill, self.fills.buffer[row : self.fills.count].tolist()))

    def summary(self, equity: Sequence[int]) -> Summary:
        """It works by column, since objects for every order would cost more than the run did."""
        tickets, fills, units = self.tickets.rows, self.fills.rows, self.listing.units
        rests = tickets["limit"] | tickets["stop"]
        unusual = (rests | tickets["stop_loss"] | tickets["reason"]).nonzero()[0].tolist()
        written = {row: self._ticket(row + 1, tickets.item(row)) for row in unusual}
        rows, lots, sides = fills["order_id"] - 1, fills["quantity"], np.sign(fills["quantity"])
        is_entry = sides == np.sign(tickets["accepted"])[rows]  # and otherwise a bracket's exit
        unfilled = np.where(rests == 0, np.abs(tickets["accepted"]), 0)
        np.subtract.at(unfilled, rows, np.abs(lots) * (is_entry & (rests == 0)[rows]))
        unfilled = unfilled.clip(0)  # a split may multiply an order
        at_reference = lots * fills["reference"]
        if not units.is_standard:
            at_reference = lots / units.divisors[fills["name"]] * fills["reference"]
            unfilled = -(-unfilled // units.lots[tickets["name"]])
        return Summary(
            trades=len(set((sides * fills["order_id"]).data)),
            traded=sum(fills["amount"].data),
            slippage=sum((sides * fills["amount"] - at_reference).data),
            commissions=sum(fills["commission"].data),
            rejections=[
                f"step {ticket.step}: {ticket.order.ticker}: {ticket.reason}"
                for ticket in written.values()
                if ticket.reason
            ],
            unfilled_orders=int(np.count_nonzero(unfilled)),
            unfilled_shares=sum(unfilled.data),
            digest=digest_of_lists(self._digested_orders(written), self._digested_fills(), equity),
        )

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tickets, twin.fills = self.tickets.fork(), self.fills.fork()
        twin.mistakes, twin._notes = self.mistakes.copy(), self._notes.copy()
        return twin

    def _digested_orders(self, written: dict[int, Ticket]) -> Iterator[tuple[object, ...]]:
        """`written` has, by row, the tickets that are more than an accepted market order."""
        tickets, no_prices = self.tickets.rows, [repeat(None)] * 4
        steps, accepted, names, quantities = (
            tickets[field].data for field in ("step", "accepted", "name", "quantity")
        )
        tickers = map(self.listing.tickers.__getitem__, names)
        plain = zip(steps, accepted, tickers, quantities, *no_prices, strict=False)
        others = {row: (own.step, own.accepted, *own.order[:-1]) for row, own in written.items()}
        return map(others.get, count(), plain)

    def _digested_fills(self) -> Iterator[tuple[object, ...]]:
        """The fields of each `Fill` but its counterparty, in lots and price units."""
        fills = self.fills.rows
        words = {
            "ticker": map(self.listing.tickers.__getitem__, fills["name"].data),
            "role": map(ROLES.__getitem__, fills["role"].data),
        }
        columns = [words.get(field) or fills[field].data for field in Fill._fields[:-1]]
        return zip(*columns, strict=True)

    def _entry(self, order: Order, name: int, prices: Floats) -> _Entry:
        numbers, problem = self._numbers(order, name), order.problem
        if order.quantity and not (numbers[0] and max(map(abs, numbers)) < MAX_INTEGER):
            problem = f"{order.ticker} cannot be traded in a quantity of {order.quantity:g}"
        if problem:
            return name, 0, 0, 0, 0, 0, Reason.UNREADABLE, self._note(order, problem)
        if order.take_profit and order.stop_loss:
            entry = order.limit_price or prices.item(name)
            side = 1 if order.quantity > 0 else -1
            if not side * order.stop_loss < side * entry < side * order.take_profit:
                text = f"the entry at {entry:g} must lie between the stop-loss and the take-profit"
                return name, *numbers, Reason.NOTED, self._note(order, text)
        return name, *numbers, Reason.NONE, -1

    def _strays(self, orders: Sequence[Order]) -> Iterator[_Entry]:
        """Entries for the orders in unknown tickers. Each is sorted as its ticker's first is."""
        roster, is_late = self.listing.roster, dict[str, bool]()
        strays = [order for order in orders if order.ticker not in roster]
        turns = [is_late.setdefault(order.ticker, order.quantity != 0) for order in strays]
        readable = [place for place, order in enumerate(strays) if not order.problem]
        suggested = set(sorted(readable, key=turns.__getitem__)[:_MAX_SUGGESTIONS])
        for place, order in enumerate(strays):
            text = order.problem or f"unknown ticker {shown(order.ticker)}"
            if place in suggested:
                text = unknown("ticker", order.ticker, roster)
            yield -1, turns[place], 0, 0, 0, 0, Reason.UNREADABLE, self._note(order, text)

    def _numbers(self, order: Order, name: int) -> tuple[int, ...]:
        units = self.listing.units
        prices = [units.in_price_units(name, price) for price in order[2:6]]
        return units.in_lots(name, order.quantity), *prices

    def _note(self, order: Order, text: str) -> int:
        self._notes.append((order, text))
        return len(self._notes) - 1

    def _ticket(self, number: int, row: tuple[int, ...]) -> Ticket:
        name, quantity, limit, stop, _, stop_loss, reason, note, step, accepted = row
        tickers, _, units, _ = self.listing
        accepted, text = units.in_shares(name, accepted), None
        if note >= 0:
            order, text = self._notes[note]
        elif limit or stop or stop_loss:
            prices = (units.in_dollars(name, price) for price in row[2:6])
            order = Order._make((tickers[name], units.in_shares(name, quantity), *prices, None))
        else:
            order = Order(tickers[name], units.in_shares(name, quantity))
        if reason >= Reason.NO_PRICE:
            facts = {"ticker": order.ticker, "limit": self._max_leverage, "shares": abs(accepted)}
            text = _TEXTS[Reason(reason)].format_map(facts)
        return Ticket(number, step, order, accepted, text)

    def _fill(self, row: tuple[int, ...]) -> Fill:
        order_id, step, day, tick, name, lots, amount, reference, commission, role, other, _ = row
        tickers, _, units, labels = self.listing
        return Fill(
            order_id,
            step,
            day,
            tick,
            tickers[name],
            units.in_shares(name, lots),
            amount,
            units.in_money(name, reference),
            commission,
            ROLES[role],
            labels[other] if other >= 0 else None,
        )


@kernel
def enter_market_orders(shares: Floats, lots: Integers, tickets: Records, row: int) -> int:
    """Write a ticket from `row` on for each name with `shares` to trade, and return their end."""
    for name in range(len(shares)):
        if shares[name]:
            enter(tickets[row], name, round(shares[name] * lots[name]))
            row += 1
    return row
