"""The kernels that move an account's money: booking executions, valuing, and closing a day."""

from tradefloor.engine.book import Role
from tradefloor.engine.compiler import kernel, mechanism
from tradefloor.engine.state import Integers, Record, Records
from tradefloor.trading.units import net_and_gross

MARGIN_SPREAD = 0.015  # over the policy rate, a year
_OVERTRADED = 1.02  # of the leverage limit; less is the drift of prices while an order rested
_ROUNDING = 1e-6  # of a value: more than floats can lose


@kernel
def settle(
    balances: Records,
    shares: Integers,
    old_marks: Integers,
    marks: Integers,
    divisors: Integers,
    executions: Records,
    fills: Records,
    count: int,
    step: int,
    day: int,
    steps_ended: int,
) -> tuple[int, bool]:
    """Book an account's own executions into `fills` from row `count`, and value it at `marks`.

    Returns the new count, and whether the broker must look: the account is ruined or has a margin
    call, or the venue cancelled one of its orders.
    """
    balance, first, was_cancelled = balances[0], count, False
    for execution in executions:
        if execution.account == balance.number and execution.role == Role.CANCELLED:
            was_cancelled = True
        elif execution.account == balance.number:
            _book(balance, shares, execution, fills[count])
            fills[count].step, fills[count].day = step, day
            count += 1
    # A purchase may count on room from a sale that the market then cannot take.
    most = max(balance.gross, _OVERTRADED * balance.max_leverage * balance.net_worth)
    is_overtraded = count > first and net_and_gross(shares, old_marks, divisors)[1] > most
    net, balance.gross = net_and_gross(shares, marks, divisors)
    balance.net_worth = balance.cash + net
    balance.is_ruined |= balance.net_worth <= 0
    limit = balance.max_leverage * balance.net_worth
    if not balance.margin_call or balance.gross <= limit:
        balance.is_called = 0
    elif is_overtraded or balance.gross > balance.margin_call * limit:
        balance.is_called = 1
    balance.steps_in_market += steps_ended * _holds_any(shares)
    return count, was_cancelled or balance.is_ruined != 0 or balance.is_called != 0


@mechanism
def _book(balance: Record, shares: Integers, execution: Record, fill: Record) -> None:
    fill.order_id, fill.tick = execution.id // balance.accounts, execution.tick
    fill.name, fill.quantity, fill.amount = execution.name, execution.quantity, execution.amount
    fill.reference, fill.mark = execution.reference, execution.mark
    fill.role, fill.counterparty = execution.role, execution.counterparty
    fill.commission = round(fill.amount * balance.commission_bps / 10_000)
    balance.cash -= (fill.amount if fill.quantity > 0 else -fill.amount) + fill.commission
    shares[fill.name] += fill.quantity


@mechanism
def _holds_any(shares: Integers) -> bool:
    name = 0
    while name < len(shares) and shares[name] == 0:
        name += 1
    return name < len(shares)


@kernel
def is_safe(balances: Records, shares: Integers, limits: Integers, divisors: Integers) -> bool:
    """Whether no marks between `limits` [2, names] could bring ruin or a margin call."""
    balance = balances[0]
    multiple = balance.margin_call * balance.max_leverage * (1 - _ROUNDING)
    least_worth, most_excess = float(balance.cash), -multiple * balance.cash
    for name, held in enumerate(shares):
        low = held * float(limits[0, name]) / divisors[name]
        high = held * float(limits[1, name]) / divisors[name]
        least_worth += min(low, high) - _ROUNDING * abs(high)
        most_excess += max(abs(low) - multiple * low, abs(high) - multiple * high)
    return least_worth > 0 and (not multiple or most_excess < 0)


@kernel
def financing(terms: Records, cash: float, short: float, policy_rate: float) -> tuple[float, float]:
    """What is received and what is paid a year. The proceeds of short sales earn nothing."""
    received, paid = 0.0, terms[0].borrow_fee * short
    if cash < 0 and terms[0].margin_interest:
        paid -= cash * (policy_rate + MARGIN_SPREAD)
    elif cash > short and terms[0].cash_interest:
        received = (cash - short) * policy_rate
    return received, paid


@kernel
def close_day(balances: Records, policy_rate: float, days_per_year: float) -> tuple[int, int]:
    """Charge a day's financing, and return the net worth and the gross exposure."""
    balance = balances[0]
    short = (balance.gross - (balance.net_worth - balance.cash)) // 2
    received, paid = financing(balances, balance.cash, short, policy_rate)
    amount = round((received - paid) / days_per_year)
    balance.cash += amount
    balance.net_worth += amount
    balance.financing += amount
    return balance.net_worth, balance.gross
