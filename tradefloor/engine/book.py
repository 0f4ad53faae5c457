"""Agents' orders: matching with price-time priority, against each other and against the crowd.

Each name has a row of orders in the order they were sent. Time priority runs from when an order
comes to rest, so a stop-limit order queues from its trigger. A bracket's exit is the order right
after its entry. It holds both the take-profit, as its limit, and the stop-loss, so that one
cancels the other by construction. If the exit may only close a position, a third row follows it,
which keeps count of the account's position.
"""

from enum import IntEnum
from typing import TypeAlias

import numpy as np

from tradefloor.engine.compiler import kernel, mechanism
from tradefloor.engine.crowd import (
    BUY,
    HIGHEST_LEVEL,
    LOWEST_LEVEL,
    SELL,
    is_halted,
    is_within_reach,
    next_level,
    on_grid,
    price_of,
    print_price,
    quoted_at,
    take,
    update_push,
)
from tradefloor.engine.numerics import clamp, exp
from tradefloor.engine.state import ORDER, UNITS_PER_DOLLAR, Integers, Record, Records

CROWD = -1  # as a counterparty
_NONE = -1  # as a slot

# An order as a venue takes it. A price of 0 is no price, and a quantity of 0 cancels. With
# `closes_only`, a bracket's exits never exceed the position, which was `position` before this step.
_REQUEST = "id account name quantity limit stop take_profit stop_loss closes_only position"
REQUEST = np.dtype([(field, "<i8") for field in _REQUEST.split()])

# One side of a trade. `quantity` is signed and `amount` is not. `reference` is the printed price
# beforehand, and `mark` the price without agents' push, on no grid. A report has the same fields.
_EXECUTION = "id account name tick quantity amount reference role counterparty mark"
EXECUTION = np.dtype([(field, "<i8") for field in _EXECUTION.split()])
Report: TypeAlias = tuple[int, int, int, int, int, int, int, int, int, int]


class Status(IntEnum):
    ARRIVING = 1
    RESTING = 2
    WAITING = 3  # for its stop
    POSITION = 4  # no order: the account holds `side` times `queue_ahead` shares


class Role(IntEnum):
    TAKER = 0
    MAKER = 1
    CANCELLED = 2  # a resting order, met by its owner's own incoming order


class BookFull(Exception):
    """The rows of orders may be too short for these requests. None of them has been taken."""


@mechanism
def no_reports() -> list[Report]:
    return [(0, 0, 0, 0, 0, 0, 0, 0, 0, 0) for _ in range(0)]


@mechanism
def _best(name: Record, orders: Records, side: int) -> int:
    """The slot of the resting order with priority on one side."""
    best = _NONE
    for slot in range(name.order_count):
        order = orders[slot]
        if order.side == side and order.status == Status.RESTING and order.remaining > 0:
            gain = 1 if best == _NONE else side * (order.limit - orders[best].limit)
            if gain > 0 or (gain == 0 and order.arrival < orders[best].arrival):
                best = slot
    return best


@mechanism
def _fill(
    name: Record,
    orders: Records,
    slot: int,
    trade: tuple[int, int, int, int],
    role: Role,
    tick: int,
    reports: list[Report],
) -> None:
    """Book a trade of (quantity, amount, price beforehand, counterparty) to one order."""
    quantity, amount, before, counterparty = trade
    order = orders[slot]
    order.remaining -= quantity
    signed = order.side * quantity
    reports.append(
        (
            order.id,
            order.account,
            name.index,
            tick,
            signed,
            amount,
            before,
            role.value,
            counterparty,
            round(UNITS_PER_DOLLAR * exp(clamp(name.level, LOWEST_LEVEL, HIGHEST_LEVEL))),
        )
    )
    if role == Role.CANCELLED:
        return
    if not order.is_exit and slot + 1 < name.order_count and orders[slot + 1].id == order.id:
        exit_order = orders[slot + 1]
        exit_order.remaining += quantity
        exit_order.status = Status.ARRIVING.value if exit_order.limit else Status.WAITING.value
    if counterparty == CROWD or role == Role.TAKER:
        name.volume += quantity
    _follow_position(name, orders, order.account, signed)


@mechanism
def _follow_position(name: Record, orders: Records, account: int, traded: int) -> None:
    """Cut an account's exits, newest first, to the position that a trade has left."""
    covered = 0
    for slot in range(name.order_count):
        row = orders[slot]
        if row.status == Status.POSITION and row.account == account:
            position, exit_order = row.side * row.queue_ahead + traded, orders[slot - 1]
            row.side, row.queue_ahead = BUY if position > 0 else SELL, abs(position)
            left = max(-exit_order.side * position - covered, 0)
            exit_order.remaining = min(exit_order.remaining, left)
            covered += exit_order.remaining


@mechanism
def _shorten_queue(name: Record, orders: Records, front: Record, quantity: int) -> None:
    """The crowd traded `quantity` at the price of `front`, ahead of the orders resting there."""
    for slot in range(name.order_count):
        order = orders[slot]
        if order.side == front.side and order.limit == front.limit:
            order.queue_ahead = max(order.queue_ahead - quantity, 0)


@mechanism
def _execute(
    name: Record, orders: Records, slot: int, preset: Record, tick: int, reports: list[Report]
) -> None:
    """Walk the book with an arriving order, then rest what a limit order has left."""
    order = orders[slot]
    side, before = order.side, price_of(name, name.printed)
    furthest = price_of(name, name.previous_close + side * preset.band)
    if order.limit and side * (furthest - order.limit) > 0:
        furthest = order.limit
    from_crowd = amount = 0
    while order.remaining > from_crowd and not is_halted(name):
        wanted = order.remaining - from_crowd
        price, size = next_level(name, preset, tick, side)
        best = _best(name, orders, -side)
        if best != _NONE:
            maker = orders[best]
            advantage = side * (price - maker.limit)
            if size == 0 or advantage > 0 or (advantage == 0 and maker.queue_ahead == 0):
                if side * (maker.limit - furthest) > 0:
                    break
                if maker.account == order.account:
                    cancelled = (maker.remaining, 0, before, order.account)
                    _fill(name, orders, best, cancelled, Role.CANCELLED, tick, reports)
                    continue
                quantity = min(wanted, maker.remaining)
                trade = (quantity, quantity * maker.limit, before)
                _fill(name, orders, slot, (*trade, maker.account), Role.TAKER, tick, reports)
                _fill(name, orders, best, (*trade, order.account), Role.MAKER, tick, reports)
                continue
        if size == 0 or (order.limit and side * (price - order.limit) > 0):
            break
        quantity = min(wanted, size)
        if best != _NONE and orders[best].limit == price:
            quantity = min(quantity, orders[best].queue_ahead)
            _shorten_queue(name, orders, orders[best], quantity)
        take(name, side, quantity)
        from_crowd += quantity
        amount += quantity * price
    if from_crowd:
        _fill(name, orders, slot, (from_crowd, amount, before, CROWD), Role.TAKER, tick, reports)
        update_push(name, preset)
        print_price(name, preset)
    if order.limit and not is_halted(name):
        name.arrivals += 1
        order.status, order.arrival = Status.RESTING.value, name.arrivals
        order.queue_ahead = quoted_at(name, preset, tick, side, order.limit)


@mechanism
def _meet_crowd(
    name: Record,
    orders: Records,
    side: int,
    flow: int,
    preset: Record,
    tick: int,
    reports: list[Report],
) -> None:
    """Fill one side's resting orders from the crowd, whose market orders come to `flow` shares.

    A price that moves through an order fills it at its limit, which is then the worse price: that
    is adverse selection. Only at the open, an auction, does the order get the crowd's price.
    """
    before = price_of(name, name.printed)
    slot = _best(name, orders, side)
    while slot != _NONE:
        order = orders[slot]
        filled = amount = 0
        while filled < order.remaining:
            price, size = next_level(name, preset, tick, side)
            quantity = min(order.remaining - filled, size)
            if side * (price - order.limit) > 0:
                touch, _ = next_level(name, preset, tick, -side)
                if side * (touch - order.limit) > 0:
                    break
                if touch != order.limit:  # the crowd has left this price, and its queue with it
                    order.queue_ahead = 0
                ahead = min(flow, order.queue_ahead)
                _shorten_queue(name, orders, order, ahead)
                quantity = min(quantity, flow - ahead)
                if not is_within_reach(name, preset, tick, order, quantity):
                    break
                flow -= ahead + quantity
            if quantity == 0:
                break
            take(name, side, quantity)
            filled += quantity
            amount += quantity * (price if tick == 0 else order.limit)
        if filled:
            _fill(name, orders, slot, (filled, amount, before, CROWD), Role.MAKER, tick, reports)
            update_push(name, preset)
            print_price(name, preset)
        slot = _NONE if order.remaining else _best(name, orders, side)


@mechanism
def _sweep(name: Record, orders: Records) -> None:
    """Drop finished orders. An empty exit stays while its entry may yet fill."""
    kept = 0
    for slot in range(name.order_count):
        if orders[slot].remaining > 0 or (kept > 0 and orders[kept - 1].id == orders[slot].id):
            orders[kept] = orders[slot]
            kept += 1
    name.order_count = kept


@mechanism
def work_orders(
    name: Record, orders: Records, flow: int, preset: Record, tick: int, reports: list[Report]
) -> None:
    """One tick for a name's working orders. `flow` is what the crowd buys, or if negative sells."""
    if is_halted(name):
        return
    _meet_crowd(name, orders, BUY, max(-flow, 0), preset, tick, reports)
    _meet_crowd(name, orders, SELL, max(flow, 0), preset, tick, reports)
    for slot in range(name.order_count):
        _trigger(name, orders, slot)
        if orders[slot].status == Status.ARRIVING:
            _execute(name, orders, slot, preset, tick, reports)
    _sweep(name, orders)


@mechanism
def _trigger(name: Record, orders: Records, slot: int) -> None:
    """Release an order whose stop the printed price has reached."""
    order = orders[slot]
    if (
        order.stop
        and order.remaining
        and order.side * (price_of(name, name.printed) - order.stop) >= 0
    ):
        order.stop, order.status = 0, Status.ARRIVING.value
        if order.is_exit:
            order.limit = 0
            if slot > 0 and orders[slot - 1].id == order.id:
                orders[slot - 1].remaining = 0


@mechanism
def _append(name: Record, orders: Records, request: Record, is_exit: bool) -> int:
    slot: int = name.order_count
    name.order_count += 1
    order = orders[slot]
    order.id, order.account, order.is_exit = request.id, request.account, is_exit
    order.side = BUY if (request.quantity > 0) != is_exit else SELL
    order.remaining = 0 if is_exit else abs(request.quantity)
    limit = request.take_profit if is_exit else request.limit
    order.limit = on_grid(name, float(limit), -order.side) if limit else 0
    order.stop = request.stop_loss if is_exit else request.stop
    order.status = Status.WAITING.value if order.stop or is_exit else Status.ARRIVING.value
    order.arrival = order.queue_ahead = 0
    return slot


@mechanism
def _append_position(name: Record, orders: Records, request: Record, reports: list[Report]) -> None:
    position = request.position
    for _, account, index, _, quantity, _, _, role, _, _ in reports:
        if account == request.account and index == name.index and role != Role.CANCELLED:
            position += quantity
    row = orders[_append(name, orders, request, True)]
    row.status, row.limit, row.stop = Status.POSITION.value, 0, 0
    row.side, row.queue_ahead = BUY if position > 0 else SELL, abs(position)


@mechanism
def _as_records(reports: list[Report]) -> Records:
    executions = np.empty(len(reports), EXECUTION)
    for index, report in enumerate(reports):
        row = executions[index]
        row.id, row.account, row.name, row.tick, row.quantity = report[:5]
        row.amount, row.reference, row.role, row.counterparty, row.mark = report[5:]
    return executions


@kernel
def submit(
    worlds: Records, names: Records, books: Records, presets: Records, requests: Records
) -> Records:
    """Take orders in turn. What a market order cannot fill at once lapses."""
    if slots_needed(names, requests) > books.shape[1]:
        raise BookFull
    preset, tick, reports = presets[0], worlds[0].tick, no_reports()
    for request in requests:
        name, orders = names[request.name], books[request.name]
        if request.quantity == 0:
            for slot in range(name.order_count):
                if orders[slot].account == request.account:
                    orders[slot].remaining = 0
        else:
            slot = _append(name, orders, request, False)
            if request.take_profit or request.stop_loss:
                _append(name, orders, request, True)
                if request.closes_only:
                    _append_position(name, orders, request, reports)
            _trigger(name, orders, slot)
            if orders[slot].status == Status.ARRIVING:
                _execute(name, orders, slot, preset, tick, reports)
            if not request.limit and not request.stop:
                orders[slot].remaining = 0
        _sweep(name, orders)
    return _as_records(reports)


@kernel
def crowd_levels(scratch: Records, presets: Records, tick: int, side: int, out: Integers) -> int:
    """Write the (price, size) levels open to a taker, using up `scratch`, a copy of one name."""
    count = 0
    while True:
        price, size = next_level(scratch[0], presets[0], tick, side)
        is_new = count == 0 or out[count - 1, 0] != price
        if size == 0 or (is_new and count == len(out)):
            return count
        count += is_new
        out[count - 1, 0] = price
        out[count - 1, 1] += size
        take(scratch[0], side, size)


@kernel
def quote(worlds: Records, names: Records, books: Records, presets: Records, out: Integers) -> None:
    """Write each name's best bid and ask, the crowd's or an agent's."""
    for index in range(len(names)):
        for column, side in enumerate((BUY, SELL)):
            price, _ = next_level(names[index], presets[0], worlds[0].tick, -side)
            best = _best(names[index], books[index], side)
            if best != _NONE and side * (books[index, best].limit - price) > 0:
                price = books[index, best].limit
            out[column, index] = price


@kernel
def slots_needed(names: Records, requests: Records) -> int:
    """The longest that any name's row of orders could get. A bracket takes up to three."""
    slots = [name.order_count for name in names]
    for request in requests:
        if not 0 <= request.name < len(names):
            raise IndexError("an order names an instrument that is not in the universe")
        if request.limit or request.stop or request.stop_loss or request.take_profit:
            slots[request.name] += 3 if request.closes_only else 2
    return int(max(slots)) + 1


@kernel
def packed_orders(names: Records, books: Records) -> Records:
    """Every working order, by name and then by arrival."""
    count = 0
    for name in names:
        count += name.order_count
    packed = np.empty(count, ORDER)
    count = 0
    for name in names:
        for slot in range(name.order_count):
            packed[count] = books[name.index, slot]
            count += 1
    return packed


@kernel
def list_orders(names: Records, books: Records) -> list[tuple[int, int, int, int, int, int, int]]:
    return [
        (name.index, o.id, o.account, o.side * o.remaining, o.limit, o.stop, o.is_exit)
        for name in names
        for o in books[name.index, : name.order_count]
        if o.remaining
    ]
