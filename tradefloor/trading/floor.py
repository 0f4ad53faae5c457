"""The trading floor: accounts on a venue, moved on one step at a time.

A step is `begin`, `observe` for each agent, then `complete` with their answers. Whatever drives
agents, be it `loop.trade`, a Gymnasium environment or a server, goes through these three. Where
nobody decides, `wait` may stand for `complete`.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Generic, Self

import numpy as np
from typing_extensions import TypeVar

from tradefloor.core.episode import Episode
from tradefloor.core.usage import NO_USAGE
from tradefloor.engine.book import REQUEST, Role
from tradefloor.engine.state import DAYS_PER_YEAR, UNITS_PER_DOLLAR, Records
from tradefloor.trading.account import Account, Rules
from tradefloor.trading.answer import NO_ANSWER, Answer
from tradefloor.trading.blotter import Listing
from tradefloor.trading.corporate import CorporateAction
from tradefloor.trading.ledger import Ledger
from tradefloor.trading.observation import Mistake, Observation, Portfolio, Roster, market_view
from tradefloor.trading.orders import MarketOrders, Order
from tradefloor.trading.rows import WORKING, joined
from tradefloor.trading.venue import NO_EVENTS, Events, Venue, Working, WorkingOrder

_NO_REQUESTS, _NONE_WORKING = np.zeros(0, REQUEST), np.zeros(0, WORKING)
_ID = itemgetter(1)  # of a working order


class Hook:
    """Code that runs with each step of a floor. Override the parts that are needed."""

    needs_idle_steps = True  # if not, steps in which nobody decides may pass it by

    def before_step(self, floor: "Floor", answers: Mapping[str, Answer]) -> Mapping[str, Answer]:
        """At the moment of decision. The answers that it returns are the ones traded."""
        return answers

    def after_step(self, floor: "Floor") -> None:
        """Once the step's fills and any close are booked. `floor.step` already counts it."""

    def fork(self) -> Self:
        """The hook of a fork of the floor."""
        return copy.deepcopy(self)


_Hook = TypeVar("_Hook", bound=Hook)
_Venue_co = TypeVar("_Venue_co", bound=Venue, default=Venue, covariant=True)


class Floor(Generic[_Venue_co]):
    """Accounts are numbered in the order of their sorted labels, however they were listed."""

    def __init__(
        self,
        venue: _Venue_co,
        labels: Iterable[str],
        rules: Rules,
        days_per_year: float = DAYS_PER_YEAR,
    ) -> None:
        self.venue, self.rules, self.days_per_year = venue, rules, days_per_year
        roster = Roster({ticker: index for index, ticker in enumerate(venue.tickers)})
        self._listing = listing = Listing(venue.tickers, roster, venue.units, tuple(sorted(labels)))
        self.accounts = {
            label: Account(number, listing, rules) for number, label in enumerate(listing.labels)
        }
        self.ledger: Ledger | None = None
        self.hooks: list[Hook] = []
        self.branch = ""  # that of its episodes, unless they name their own
        self.step = 0
        self.failure: str | None = None
        self._view, self._task = market_view(venue), rules.task
        lots = zip(venue.tickers, venue.units.lots.tolist(), strict=True)
        self._precision = None if venue.units.is_standard else dict(lots)
        self.working = WorkingOrders([], listing)
        self.read_venue()

    def episode(self, repeat: int = 0, branch: str = "") -> Episode:
        """The identity under which this floor's episode is recorded."""
        setting = self.venue.identity() | self.rules.stored() | {"traders": len(self.accounts)}
        return Episode(setting, repeat, branch or self.branch)

    def hook(self, kind: type[_Hook]) -> _Hook:
        """The floor's hook of this kind."""
        return next(hook for hook in self.hooks if isinstance(hook, kind))

    def begin(self) -> bool:
        """Bring the market to the moment of decision. False if the venue has no more steps."""
        venue = self.venue
        if (events := venue.begin_step()) is None:
            return False
        if events is not NO_EVENTS or venue.step_of_day == 0:
            self._settle(events, venue.day, max(self.step - 1, 0), 0)
        return True

    def observe(self, label: str, *, trusted: bool = False) -> Observation:
        venue, account, (tickers, roster, units, _) = (
            self.venue,
            self.accounts[label],
            self._listing,
        )
        cash, net_worth, gross = account.money.tolist()
        shares = account.shares if units.is_whole else account.shares / units.lots
        portfolio = {
            "cash": cash / UNITS_PER_DOLLAR,
            "net_worth": net_worth / UNITS_PER_DOLLAR,
            "starting_cash": self.rules.cash,
            "gross_exposure": gross / UNITS_PER_DOLLAR,
            "max_leverage": self.rules.max_leverage,
            "shares": np.frombuffer(shares.tobytes(), shares.dtype),  # read-only for good
            "open_orders": self.working.orders.get(account.number, ()),
            "_tickers": tickers,
            "_lots": units.lots,
            "_activity": account.blotter,
        }
        return Observation.of(
            {
                "step": self.step,
                "day": venue.day,
                "step_of_day": venue.step_of_day,
                "steps_per_day": venue.steps_per_day,
                "tickers": tickers,
                "prices": np.frombuffer(self.prices.tobytes()),
                "portfolio": Portfolio.of(portfolio),
                "market": self._view,
                "engine": venue.unguarded() if trusted else self._view,
                "_data": venue,
                "_roster": roster,
                "_task": self._task,
                "_precision": self._precision,
                "_hidden": venue.hidden() if account.privileged else None,
            }
        )

    def complete(self, answers: Mapping[str, Answer]) -> None:
        """Vet and send the answers' orders, run the market to the next step, and keep the score."""
        for hook in self.hooks:
            answers = hook.before_step(self, answers)
        batches = []
        for label, account in self.accounts.items():
            batches.append(self._take(account, answers.get(label, NO_ANSWER)))
        self._advance(batches[0] if len(batches) == 1 else self._in_arrival_order(batches), 1)
        for hook in self.hooks:
            hook.after_step(self)

    def wait(self, steps: int) -> None:
        """Complete at least the first of `steps` in which nobody decides.

        Those that fall in this day are taken as one, if nothing could happen to any account.
        """
        venue = self.venue
        steps = min(steps, venue.steps_per_day - venue.step_of_day)
        if steps > 1 and self._may_skip_steps():
            venue.step_of_day += steps - 1
            self._advance(_NO_REQUESTS, steps)
        else:
            self.complete({})

    def grade_explanation(self, label: str, factor: str | None) -> None:
        """Note what an agent named as the main factor of the day just closed."""
        if (truth := self.venue.main_factor()) is not None:
            self.accounts[label].explanations.append((factor, truth))
            if self.ledger:
                self.ledger.explanation(label, self.venue.day - 1, factor)

    def mark_tampered(self, label: str) -> None:
        """The other accounts are left ungraded, since their market is no longer the seed's."""
        self.accounts[label].tampered = True
        for other in self.accounts.values():
            if other.label != label:
                other.failure = other.failure or f"{label} tampered with the market"

    def read_venue(self) -> None:
        """Take the venue's prices and working orders as they now stand."""
        self.prices, self.marks = self.venue.prices_and_marks()
        if (rows := self.venue.working_orders()) != self.working.rows:  # most steps change none
            self.working = WorkingOrders(rows, self._listing)

    def fork(self) -> Self:
        """An independent copy, with no ledger."""
        twin = copy.copy(self)
        twin.venue, twin.ledger = self.venue.fork(), None
        twin.hooks = [hook.fork() for hook in self.hooks]
        twin._view = market_view(twin.venue)
        twin.accounts = {label: account.fork() for label, account in self.accounts.items()}
        return twin

    def _take(self, account: Account, answer: Answer) -> Records:
        """Enter an answer in the account's record, and return what goes to the market."""
        if account.ruined:
            answer = self._closing_out(account)
        has_orders = len(orders := answer.orders) > 0
        is_given = has_orders or answer != NO_ANSWER
        if is_given and not account.ruined:
            self._note(account, answer)
        requests, issued = _NO_REQUESTS, account.blotter.tickets.count
        if has_orders or account.is_called:
            working = self.working.arrays.get(account.number, _NONE_WORKING)
            requests = account.place(orders, self.step, self.prices, self.marks, working)
        if self.ledger and (is_given or len(requests)):
            tickets = account.blotter.tickets_from(issued)
            self.ledger.decision(account.label, self.observe(account.label), answer, tickets)
        return requests

    def _note(self, account: Account, answer: Answer) -> None:
        account.answers[self.step] = answer
        if answer.error:
            account.blotter.mistakes.append(Mistake(self.step, answer.error))
        if answer.usage and answer.usage is not NO_USAGE:
            account.usage += answer.usage
        if answer.failure:
            self._stop_grading(account.label, answer.failure)
        if answer.tampered:
            self.mark_tampered(account.label)

    def _stop_grading(self, label: str, failure: str) -> None:
        """Mark every account as ungraded, since one agent's absence changes a shared market."""
        self.failure = self.failure or f"{label}: {failure}"
        for account in self.accounts.values():
            account.failure = self.failure
        self.accounts[label].failure = failure

    def _closing_out(self, account: Account) -> Answer:
        """The broker's orders for a ruined account: cancel everything, then go flat."""
        tickers, _, units, _ = self._listing
        working = self.working.orders.get(account.number, ())
        cancels = dict.fromkeys(Order(order.ticker, 0) for order in working)
        return Answer((*cancels, *MarketOrders(tickers, -account.shares / units.lots)))

    def _in_arrival_order(self, batches: list[Records]) -> Records:
        if not any(map(len, batches)):
            return _NO_REQUESTS
        return joined(*(batches[number] for number in self.venue.arrival_order(len(batches))))

    def _may_skip_steps(self) -> bool:
        if self.working.rows or any(hook.needs_idle_steps for hook in self.hooks):
            return False
        limits, accounts = self.venue.mark_limits(), self.accounts.values()
        return limits is not None and all(account.is_safe_within(limits) for account in accounts)

    def _advance(self, requests: Records, steps: int) -> None:
        venue, day = self.venue, self.venue.day
        self._settle(venue.advance(requests), day, self.step, steps)
        if venue.day != day:
            self._close_day(day)
        self.step += steps

    def _settle(self, events: Events, day: int, step: int, steps_ended: int) -> None:
        """Book what the venue reports, and value the accounts at its new marks."""
        (actions, executions), old_marks = events, self.marks
        self.read_venue()
        for action in actions:
            self._distribute(action, step, day)
            if action.ratio != 1:  # a split leaves the old mark with no meaning
                old_marks = np.where(np.arange(len(old_marks)) == action.name, 0, old_marks)
        for account in self.accounts.values():
            account.settle(executions, old_marks, self.marks, step, day, steps_ended)
        if self.ledger and len(executions):
            self._write_fills(self.ledger, executions)

    def _distribute(self, action: CorporateAction, step: int, day: int) -> None:
        tickers, _, units, _ = self._listing
        for account in self.accounts.values():
            if (due := account.receive(action, step, day)) and self.ledger:
                shares = units.in_shares(due.name, due.quantity)
                ticker = tickers[due.name] if due.name >= 0 else ""
                self.ledger.entitlement(account.label, due, ticker, shares)

    def _write_fills(self, ledger: Ledger, executions: Records) -> None:
        """In the order in which they were made, whoever's they are."""
        rows = zip(executions["account"].tolist(), executions["role"].tolist(), strict=True)
        owners = [self._listing.labels[number] for number, role in rows if role != Role.CANCELLED]
        fills = {}
        for label, count in Counter(owners).items():
            blotter = self.accounts[label].blotter
            fills[label] = iter(blotter.fills_from(blotter.fills.count - count))
        for label in owners:
            ledger.fill(label, next(fills[label]))

    def _close_day(self, day: int) -> None:
        macro = self.venue.macro(None)
        for account in self.accounts.values():
            account.close_day(macro.get("policy_rate", 0.0), self.days_per_year)
            if self.ledger:
                self.ledger.close(
                    account.label, day, account.cash, account.equity[-1], macro.get("date")
                )


class WorkingOrders:
    """A venue's working orders by account: as agents see them, and as the risk check does."""

    def __init__(self, rows: list[Working], listing: Listing) -> None:
        tickers, _, units, labels = listing
        self.rows = rows
        own: dict[int, list[Working]] = {}
        for row in sorted(rows, key=_ID):
            own.setdefault(row[2], []).append(row)
        self.arrays = {number: np.array(own[number], WORKING) for number in own}
        self.orders = {
            number: tuple(
                WorkingOrder(
                    order_id // len(labels),  # as the account's tickets number it
                    tickers[name],
                    units.in_shares(name, lots),
                    units.in_dollars(name, limit),
                    units.in_dollars(name, stop),
                    bool(is_exit),
                )
                for name, order_id, _, lots, limit, stop, is_exit in own[number]
            )
            for number in own
        }
