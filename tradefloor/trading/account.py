"""One agent's money, positions and record. Cash and shares are integers, so nothing leaks."""

import copy
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt

from tradefloor.core.canonical import JsonObject
from tradefloor.core.documents import Section, between
from tradefloor.core.usage import Usage
from tradefloor.engine.book import Role
from tradefloor.engine.history import copied
from tradefloor.engine.state import UNITS_PER_DOLLAR, Floats, Integers, Records
from tradefloor.trading import booking, risk
from tradefloor.trading.answer import Answer
from tradefloor.trading.blotter import Blotter, Listing
from tradefloor.trading.corporate import CorporateAction, Entitlement
from tradefloor.trading.observation import Activity
from tradefloor.trading.orders import Order, Ticket
from tradefloor.trading.rows import BALANCE
from tradefloor.trading.units import net_and_gross
from tradefloor.trading.versions import NEWEST_TASK_VERSION, TASK_VERSIONS, TaskVersion


def _unlimited_as_none(value: object) -> object:
    return None if isinstance(value, str) and value.casefold() == "unlimited" else value


class Rules(Section):
    """The terms of every account. `borrow_fee` is a fraction a year of the value sold short.

    `max_leverage` may be None or "unlimited". With no `task_version`, a recording goes on under
    the version that it was made with, and anything else gets the newest.
    """

    cash: Annotated[float, between(1.0, 1e11)] = 1e6
    max_leverage: Annotated[
        Annotated[float, between(0.01, 100)] | None,
        BeforeValidator(_unlimited_as_none),
    ] = 2.0
    margin_interest: bool = True
    cash_interest: bool = False
    commission_bps: Annotated[float, between(0.0, 1000.0)] = 0.0
    borrow_fee: Annotated[float, between(0.0, 5.0)] = 0.0
    task_version: Annotated[int, between(1, NEWEST_TASK_VERSION)] | None = None

    @classmethod
    def from_stored(cls, stored: JsonObject) -> Self:
        return cls.from_keywords({"task_version": 1} | stored)

    @property
    def task(self) -> TaskVersion:
        return TASK_VERSIONS[self.task_version or NEWEST_TASK_VERSION]

    def stored(self) -> JsonObject:
        """As files and episodes' settings hold them. Those that name no task version have 1."""
        fields = vars(self) | {"task_version": self.task.number}
        if self.task.number == 1:
            del fields["task_version"]
        return fields


_Amount = Annotated[int, Field(gt=-(2**63), lt=2**63)]


class AccountState(BaseModel):
    """All of an account that changes as it trades, as a checkpoint holds it."""

    cash: _Amount
    shares: list[_Amount]
    activity: Activity
    answers: dict[int, Answer]
    equity: list[_Amount] = Field(min_length=1)
    exposure: list[_Amount]
    financing: _Amount
    steps_in_market: NonNegativeInt
    explanations: list[tuple[str | None, str]]
    usage: Usage
    ruined: bool
    tampered: bool
    privileged: bool
    failure: str | None
    is_called: bool = False
    entitlements: list[Entitlement] = []


class Account:
    """Money is in units of $0.0001, and `shares` in lots."""

    def __init__(self, number: int, listing: Listing, rules: Rules) -> None:
        self.label, self.number, self.rules = listing.labels[number], number, rules
        self.starting_cash = round(rules.cash * UNITS_PER_DOLLAR)
        self.balance = opening_balance(rules, number, len(listing.labels))
        self.money = _money(self.balance)
        self.shares: Integers = np.zeros(len(listing.tickers), np.int64)
        self.blotter = Blotter(listing, rules.max_leverage)
        self.answers: dict[int, Answer] = {}  # the agent's own, by step
        self.entitlements: list[Entitlement] = []
        self.equity = [self.starting_cash]  # at the start, then at each close
        self.exposure: list[int] = []  # at each close
        self.explanations: list[tuple[str | None, str]] = []  # the factor named, and the true one
        self.usage = Usage()
        self.ruined = self.is_called = self.tampered = self.privileged = False
        self.failure: str | None = None  # why the episode is ungraded
        self._units = listing.units

    def __setstate__(self, state: dict[str, Any]) -> None:
        """`money` is a view, which `copy.deepcopy` and pickle would part from the balance."""
        vars(self).update(state, money=_money(state["balance"]))

    @property
    def is_active(self) -> bool:
        """Whether its agent still decides."""
        return not self.ruined and self.failure is None

    @property
    def cash(self) -> int:
        return self.money.item(0)

    @property
    def financing(self) -> int:
        """Interest received, less interest and borrow fees paid."""
        return int(self.balance["financing"][0])

    @property
    def dividends(self) -> int:
        """Those received, less those paid on short positions."""
        return sum(due.cash for due in self.entitlements if due.kind == "dividend")

    @property
    def steps_in_market(self) -> int:
        return int(self.balance["steps_in_market"][0])

    @property
    def fills(self) -> Records:
        """Every fill as a `FILL` record, oldest first."""
        return self.blotter.fills.rows

    @property
    def activity(self) -> Activity:
        """Every order, fill and mistake, as objects. `blotter.since` costs less."""
        return self.blotter.since(0)

    def net_worth(self, marks: Integers) -> int:
        return self.cash + net_and_gross(self.shares, marks, self._units.divisors)[0]

    def place(
        self, orders: Sequence[Order], step: int, prices: Floats, marks: Integers, working: Records
    ) -> Records:
        """Make tickets of orders and vet them. Returns the requests that go to the venue."""
        tickets = self.blotter.tickets
        end = self.blotter.enter(orders, prices, len(marks) if self.is_called else 0)
        tickets.count, requests = risk.vet(
            self.balance,
            self.shares,
            marks,
            self._units.divisors,
            working,
            tickets.buffer,
            tickets.count,
            end,
            step,
        )
        return requests

    def settle(
        self,
        executions: Records,
        old_marks: Integers,
        marks: Integers,
        step: int,
        day: int,
        steps_ended: int,
    ) -> None:
        """Book those of `executions` that are its own, and value it at `marks`."""
        fills = self.blotter.fills
        fills.count, needs_a_look = booking.settle(
            self.balance,
            self.shares,
            old_marks,
            marks,
            self._units.divisors,
            executions,
            fills.with_room(len(executions)),
            fills.count,
            step,
            day,
            steps_ended,
        )
        if needs_a_look or self.is_called:
            self.ruined = bool(self.balance["is_ruined"][0])
            self.is_called = bool(self.balance["is_called"][0])
            self._note_cancellations(executions, step)

    def is_safe_within(self, mark_limits: Integers) -> bool:
        """Whether the broker will leave it alone, as long as the marks keep to these limits."""
        is_untroubled = not (self.ruined or self.is_called or self.tampered)
        return is_untroubled and booking.is_safe(
            self.balance, self.shares, mark_limits, self._units.divisors
        )

    def receive(self, action: CorporateAction, step: int, day: int) -> Entitlement | None:
        """Book a corporate action, if the account has a position in its name."""
        if not (held := self.shares.item(action.name)) and action.kind != "payment":
            return None
        lots, cash = action.due(held, self._units.lots.item(action.name))
        self.shares[action.name] += lots
        self.balance["cash"] += cash
        self.entitlements.append(Entitlement(step, day, action.name, action.kind, lots, cash))
        return self.entitlements[-1]

    def close_day(self, policy_rate: float, days_per_year: float) -> None:
        net_worth, gross = booking.close_day(self.balance, float(policy_rate), float(days_per_year))
        self.equity.append(net_worth)
        self.exposure.append(gross)

    def seal(self) -> bytes:
        """Bytes that change if anyone changes the balances."""
        return self.balance.tobytes() + self.shares.tobytes()

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.balance, twin.shares = copied(self.balance), self.shares.copy()
        twin.money = _money(twin.balance)
        twin.blotter, twin.answers = self.blotter.fork(), dict(self.answers)
        for name in ("entitlements", "equity", "exposure", "explanations"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def state(self) -> AccountState:
        fields = {name: getattr(self, name) for name in AccountState.model_fields}
        fields |= {"shares": self.shares.tolist(), "answers": _with_tuples(self.answers)}
        return AccountState.model_construct(**fields)

    def restore(self, state: AccountState, marks: Integers) -> None:
        """Give a new account a stored state."""
        fields, balance = dict(state), self.balance
        self.shares[:] = fields.pop("shares")
        self.blotter.restore(fields.pop("activity"))
        for name in ("cash", "financing", "steps_in_market"):
            balance[name] = fields.pop(name)
        net, balance["gross"] = net_and_gross(self.shares, marks, self._units.divisors)
        balance["net_worth"] = balance["cash"] + net
        balance["is_ruined"], balance["is_called"] = state.ruined, state.is_called
        vars(self).update(fields, answers=_with_tuples(state.answers))

    def _note_cancellations(self, executions: Records, step: int) -> None:
        blotter = self.blotter
        tickers, *_, labels = blotter.listing
        is_own = (executions["account"] == self.number) & (executions["role"] == Role.CANCELLED)
        for order_id, _, name, *_ in executions[is_own].tolist():
            number = order_id // len(labels)
            reason = f"order {number} was cancelled: it would have traded with its owner"
            blotter.add(Ticket(blotter.tickets.count + 1, step, Order(tickers[name], 0), 0, reason))


def opening_balance(rules: Rules, number: int = 0, accounts: int = 1) -> Records:
    """The one `BALANCE` record of a new account."""
    task, cash = rules.task, round(rules.cash * UNITS_PER_DOLLAR)
    fields = {
        "cash": cash,
        "net_worth": cash,
        "number": number,
        "accounts": accounts,
        "margin_interest": rules.margin_interest,
        "cash_interest": rules.cash_interest,
        "may_flip": task.may_flip_over_limit,
        "exits_close_only": task.exits_close_only,
        "max_leverage": rules.max_leverage or 0,
        "margin_call": (task.margin_call or 0) if rules.max_leverage else 0,
        "commission_bps": rules.commission_bps,
        "borrow_fee": rules.borrow_fee,
    }
    return np.array([tuple(fields.get(name, 0) for name in BALANCE.names or ())], BALANCE)


def _money(balance: Records) -> Integers:
    """A view of the cash, the net worth and the gross exposure, which is quicker to read."""
    return balance.view(np.int64)[:3]


def _with_tuples(answers: dict[int, Answer]) -> dict[int, Answer]:
    return {step: answer._replace(orders=tuple(answer.orders)) for step, answer in answers.items()}
