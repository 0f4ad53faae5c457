"""What is public about a company: its profile, and the lines of it that a story calls for."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter

from tradefloor.core.canonical import JsonObject
from tradefloor.engine.newswire.accounts import Accounts
from tradefloor.engine.newswire.companies import Link
from tradefloor.engine.newswire.dates import iso_date
from tradefloor.engine.newswire.wording import dollars, figure, quantity
from tradefloor.engine.stories import KINDS, StoryKind

_NAME_AND_SHARE, _COUNTRY_AND_SHARE = attrgetter("name", "share"), attrgetter("country", "share")


def profile(
    accounts_of: Callable[[str], Accounts], lines: Mapping[str, str], ticker: str, day: int
) -> JsonObject:
    """Sums are dollars a year, as of the last four quarters filed."""
    accounts = accounts_of(ticker)
    company, year = accounts.company, accounts.last_year(day)

    def trade(name: str, other: str | None, link: Link, amount: float) -> JsonObject:
        return {
            "name": name,
            "ticker": other,
            "product": link.product,
            "amount": round(amount),
            "share_of_sales": round(amount / year.sales, 4),
        }

    def trades(
        own: list[Link], base: float, others: list[tuple[str, Link]], of: str
    ) -> list[JsonObject]:
        rows = [trade(link.name, link.ticker, link, link.share * base) for link in own]
        for other, link in others:
            theirs = accounts_of(other)
            amount = link.share * getattr(theirs.last_year(day), of)
            rows.append(trade(theirs.company.name, other, link, amount))
        return sorted(rows, key=lambda row: -row["amount"])

    return {
        "name": company.name,
        "sector": company.sector,
        "description": company.description,
        "chief_executive": company.chief,
        "summary": briefing(accounts, lines, [StoryKind.CUSTOMER], day),
        "shares": round(year.shares),
        "market_value": round(accounts.market_value(day)),
        "sales": round(year.sales),
        "underlying_profit": round(year.profit),
        "dividend_yield": round(company.dividend_yield, 4),
        "segments": {name: round(share, 3) for name, share in company.segments.items()},
        "customers": trades(company.customers, year.sales, company.supplies, "profit"),
        "suppliers": trades(company.suppliers, year.profit, company.buys_from, "sales"),
        "rivals": [{"name": link.name, "ticker": link.ticker} for link in company.rivals],
        "exposures": {
            "debt": accounts.debt(day),
            "fuel": {"product": company.fuel, "amount": round(company.fuel_bill * year.profit)},
            "imports": [
                {"country": country, "product": product, "amount": round(share * year.profit)}
                for country, product, share in company.imports
            ],
        },
        "usual_insider_trade": round(company.insider_trade, 2),
        "estimates": _estimates(accounts, day),
    }


def _estimates(accounts: Accounts, day: int) -> JsonObject:
    """Analysts' consensus. Its `eps` leaves out one-off items."""
    number, other_income = accounts.last_filed(day) + 1, accounts.company.other_income
    periods = {
        "next_quarter": accounts.expected(number, day),
        "next_year": accounts.year_ahead(day),
    }
    return {
        "period_end": accounts.period_end(number)[1],
        "report_date": iso_date(accounts.report_day(number)),
    } | {
        period: {
            "revenue": round(sales),
            "underlying_profit": round(profit),
            "eps": round(profit * (1 + other_income) / shares, 4),
        }
        for period, (profit, sales, shares) in periods.items()
    }


def briefing(accounts: Accounts, lines: Mapping[str, str], kinds: Iterable[int], day: int) -> str:
    """A company's size, and its exposures to the subjects of these kinds of story."""
    topics = dict.fromkeys(["size", *map(KINDS.__getitem__, kinds)])
    return " ".join(filter(None, map(lines.get, topics))).format_map(_Figures(accounts, day))


class _Figures:
    """The slots of a briefing. Each is worked out only if a line has it."""

    def __init__(self, accounts: Accounts, day: int) -> None:
        self.accounts, self.day = accounts, day
        self.company, self.year = accounts.company, accounts.last_year(day)

    def __getitem__(self, slot: str) -> str:
        return _SLOTS[slot](self)

    def of_profit(self, share: float) -> str:
        return dollars(share * self.year.profit)


_SLOTS: dict[str, Callable[[_Figures], str]] = {
    "company": lambda it: f"{it.company.name} ({it.company.ticker})",
    "value": lambda it: dollars(it.accounts.market_value(it.day)),
    "shares": lambda it: quantity(it.year.shares),
    "sales": lambda it: dollars(it.year.sales),
    "profit": lambda it: dollars(it.year.profit),
    "customers": lambda it: _listed(map(_NAME_AND_SHARE, it.company.customers), _percent),
    "suppliers": lambda it: _listed(map(_NAME_AND_SHARE, it.company.suppliers), it.of_profit),
    "segments": lambda it: _listed(it.company.segments.items(), _percent),
    "imports": lambda it: _listed(map(_COUNTRY_AND_SHARE, it.company.imports), it.of_profit),
    "debt": lambda it: dollars(it.accounts.debt(it.day)),
    "fuel": lambda it: it.company.fuel,
    "fuel_bill": lambda it: it.of_profit(it.company.fuel_bill),
    "insider_trade": lambda it: _percent(it.company.insider_trade),
}


def _percent(share: float) -> str:
    return f"{figure(100 * share, 2)}%"


def _listed(items: Iterable[tuple[str, float]], written: Callable[[float], str]) -> str:
    """By name, so that the order says nothing."""
    return ", ".join([f"{name} {written(share)}" for name, share in sorted(items)])
