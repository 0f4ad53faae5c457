"""The book against a naive model of it.

The market here has a spread of 10% and no impact, so orders near the middle meet only each other,
and the model needs to know nothing of the crowd but the printed price.
"""

from dataclasses import dataclass
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.market.trading import Order, mark, one_name, send, wait
from tradefloor.engine.book import CROWD, Role
from tradefloor.engine.preset import load_preset

CENT = 100
WIDE = load_preset(None).replace(
    half_spread=100.0, flow_impact=1e-12, depth_impact=0.0, touch_flow=0.0
)


@dataclass(eq=False)
class Working:
    id: int
    account: int
    side: int
    left: int
    limit: int
    stop: int
    exit: "Working | None" = None
    entry: "Working | None" = None
    since: int | None = None  # when it came to rest
    is_due: bool = False


class NaiveBook:
    def __init__(self):
        self.orders, self.trades, self.clock = [], [], count()

    def send(self, request, price):
        if request.quantity == 0:
            self.orders = [order for order in self.orders if order.account != request.account]
            return
        side, owner = (1 if request.quantity > 0 else -1), (request.id, request.account)
        order = Working(*owner, side, abs(request.quantity), request.limit, request.stop)
        order.is_due = not order.stop
        self.orders.append(order)
        if request.stop_loss:
            order.exit = Working(*owner, -side, 0, request.take_profit, request.stop_loss)
            order.exit.entry = order
            self.orders.append(order.exit)
        self.work(order, price)

    def tick(self, price):
        for order in self.orders:
            self.work(order, price)

    def work(self, order, price):
        if order.left and order.stop and order.side * (price - order.stop) >= 0:
            order.stop, order.is_due = 0, True
            if order.entry:
                order.limit = order.entry.left = 0
        if order.is_due:
            self.match(order)

    def match(self, order):
        order.since, order.is_due = None, False
        while order.left and (makers := self.crossing(order)):
            maker = min(makers, key=lambda maker: (order.side * maker.limit, maker.since))
            if maker.account == order.account:
                self.trades.append((maker.id, maker.side * maker.left, None, Role.CANCELLED))
                maker.left = 0
                continue
            quantity = min(order.left, maker.left)
            self.fill(order, quantity, maker.limit, Role.TAKER)
            self.fill(maker, quantity, maker.limit, Role.MAKER)
        if order.limit:
            order.since = next(self.clock)
        elif order.left:
            self.fill(order, order.left, None, Role.TAKER)

    def crossing(self, order):
        return [
            other
            for other in self.orders
            if other.left and other.since is not None and other.side != order.side
            if not order.limit or order.side * (order.limit - other.limit) >= 0
        ]

    def fill(self, order, quantity, price, role):
        order.left -= quantity
        self.trades.append((order.id, order.side * quantity, price, role))
        if order.exit:
            order.exit.left += quantity
            order.exit.since, order.exit.is_due = None, True

    def working(self):
        return [(o.id, o.side * o.left, o.limit, o.stop) for o in self.orders if o.left]


KINDS = ("limit",) * 4 + ("market", "stop", "stop_limit", "bracket", "bracket", "cancel", "wait")
cents = st.integers(-3, 3)
actions = st.tuples(
    st.sampled_from(KINDS), st.integers(0, 2), st.integers(-9, 9).filter(bool), cents, cents
)


def order_for(number, action, middle, price):
    kind, account, quantity, first, second = action
    limit, stop = middle + first * CENT, price + 2 * second * CENT
    side = 1 if quantity > 0 else -1
    exits = {"take_profit": limit + side * CENT, "stop_loss": price - side * 8 * CENT}
    fields = {
        "limit": {"limit": limit},
        "stop": {"stop": stop},
        "stop_limit": {"limit": limit, "stop": stop},
        "bracket": {"limit": limit} | exits,
    }
    return Order(number, account, 0, 0 if kind == "cancel" else quantity, **fields.get(kind, {}))


@settings(max_examples=150)
@given(st.integers(0, 20), st.lists(actions, min_size=15, max_size=50))
def test_the_book_trades_as_the_naive_model_does(seed, script):
    engine, model, trades = one_name(seed, model=WIDE), NaiveBook(), []
    middle = mark(engine)
    for number, action in enumerate(script, 1):
        if action[0] == "wait" or number % 4 == 0:
            trades += wait(engine, 1)
            model.tick(mark(engine))
        if action[0] != "wait":
            order = order_for(number, action, middle, mark(engine))
            trades += send(engine, order)
            model.send(order, mark(engine))
        working = [(row[1], *row[3:6]) for row in engine.working_orders()]
        assert working == model.working()

    def price(trade):
        is_between_agents = trade.counterparty != CROWD and trade.role != Role.CANCELLED
        return trade.amount // abs(trade.quantity) if is_between_agents else None

    assert [(t.id, t.quantity, price(t), t.role) for t in trades] == model.trades
