"""What never changes about each company: its name, business, size and trading partners.

A name depends on the ticker. All else depends on the seed too, so nothing that an agent remembers
of one market helps it in another.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from tradefloor.engine.draws import Stream
from tradefloor.engine.newswire.phrasing import Phrasing, SectorWords
from tradefloor.engine.newswire.wording import Draws, Writer
from tradefloor.engine.preset import Preset
from tradefloor.engine.state import SECTORS, Record, Records
from tradefloor.engine.universe import Instrument, Universe

# Each kind of exposure comes as a major and a minor one, so that the same news can be either.
_CUSTOMER_SHARES = (0.18, 0.34), (0.018, 0.034)  # of sales
_PURCHASE_SHARES = (0.22, 0.44), (0.022, 0.044)  # of profit
_SEGMENT_SHARES = (0.22, 0.32), (0.08, 0.16), (0.02, 0.035)  # of sales, after the largest
_USUAL_YIELDS = 1 / 60, 1 / 4  # earnings over price
_SMALLEST_VALUE = 2e8  # dollars
_LINKED_SHARE = 0.45  # the most of a company's sales, or purchases, that others' links may take
_TRIES = 8  # to find a listed partner, before a private one is invented


class Link(NamedTuple):
    """A trading partner, with no `ticker` if it is private."""

    name: str
    ticker: str | None
    product: str
    share: float  # of the company's sales for a customer, and of its profit for a supplier


class Import(NamedTuple):
    country: str
    product: str
    share: float  # of profit


@dataclass
class Company:
    """Sums are at the start of the market. `debt` and `fuel_bill` are multiples of profit."""

    ticker: str
    index: int
    key: int
    sector: str
    words: SectorWords
    short_name: str
    name: str
    description: str
    chief: str
    price: float
    shares: float
    earnings_yield: float  # underlying profit over market value
    other_income: float  # a multiple of that profit, which gives a loss-maker its loss
    margin: float
    debt: float
    fuel: str
    fuel_bill: float
    imports: list[Import]
    segments: dict[str, float]  # shares of sales, largest first
    insider_trade: float  # the usual share of a holding
    report_offset: int
    dividend_offset: int
    dividend_yield: float
    customers: list[Link] = field(default_factory=list)  # a major and a minor one
    suppliers: list[Link] = field(default_factory=list)
    rivals: list[Link] = field(default_factory=list)
    # The companies that have this one among their own suppliers, and among their own customers.
    supplies: list[tuple[str, Link]] = field(default_factory=list)
    buys_from: list[tuple[str, Link]] = field(default_factory=list)

    @property
    def profit(self) -> float:
        return self.price * self.shares * self.earnings_yield

    @property
    def sales(self) -> float:
        return self.profit / self.margin


class Directory:
    """Every company of a market, by ticker. The order of the roster changes none of them."""

    def __init__(
        self, seed: int, universe: Universe, names: Records, preset: Preset, phrasing: Phrasing
    ) -> None:
        self._seed, self._preset, self._phrasing = seed, preset, phrasing
        self._taken: set[str] = set()
        listed = sorted(item.ticker for item in universe if item.sector in SECTORS)
        self.companies = {
            ticker: self._company(universe[universe.index(ticker)], names[universe.index(ticker)])
            for ticker in listed
        }
        self._link()

    def private_name(self, draws: Draws) -> str:
        """The name of a company that is not listed."""
        stem = self._stem(draws, draws.choice(self._phrasing.words["name_starts"]))
        return f"{stem} {draws.choice(self._phrasing.words['private_suffixes'])}"

    def _stem(self, draws: Draws, start: str) -> str:
        words = self._phrasing.words
        for attempt in count():
            middle = "".join(draws.choice(words["name_middles"]) for _ in range(attempt // 3))
            if (stem := start + middle + draws.choice(words["name_ends"])) not in self._taken:
                break
        return stem

    def _company(self, instrument: Instrument, record: Record) -> Company:
        ticker, key, words = instrument.ticker, int(record["key"]), self._phrasing.words
        sector = self._phrasing.sectors[instrument.sector]
        naming = Draws(0, Stream.COMPANY_PROFILE, key, -1)
        starts = [start for start in words["name_starts"] if start[0] == ticker[0]]
        self._taken.add(stem := self._stem(naming, naming.choice(starts or words["name_starts"])))

        draws = Draws(self._seed, Stream.COMPANY_PROFILE, key)
        days_to_turn_over = 40 + 460 * draws.uniform() * draws.uniform()
        value = instrument.initial_price * instrument.avg_volume * days_to_turn_over
        reported_yield = core_yield = float(record["earnings_yield"])
        if not _USUAL_YIELDS[0] <= reported_yield <= _USUAL_YIELDS[1]:
            core_yield = 1 / self._preset.sectors[instrument.sector].multiple
        second, third, fourth = (draws.between(*span) for span in _SEGMENT_SHARES)
        shares = [1 - second - third - fourth, second, third, fourth]
        segments = dict(zip(draws.shuffled(sector.segments), shares, strict=True))
        countries, goods = draws.shuffled(words["countries"]), draws.shuffled(sector.imports)
        slots = dict(zip(("first", "second"), segments, strict=False))
        return Company(
            ticker=ticker,
            index=int(record["index"]),
            key=key,
            sector=instrument.sector,
            words=sector,
            short_name=stem,
            name=f"{stem} {naming.choice(sector.suffixes)}",
            description=Writer(draws, words).composer(1, slots).sentence(sector.descriptions),
            chief=Writer(naming, words).composer(1, {})["person"],
            price=instrument.initial_price,
            shares=max(value, _SMALLEST_VALUE) / instrument.initial_price,
            earnings_yield=core_yield,
            other_income=reported_yield / core_yield - 1,
            margin=sector.margin * draws.between(0.7, 1.3),
            debt=draws.between(2.5, 5.0),
            fuel=draws.choice(sector.fuels),
            fuel_bill=draws.between(0.25, 0.6),
            imports=[
                Import(country, product, draws.between(*span))
                for country, product, span in zip(countries, goods, _PURCHASE_SHARES, strict=False)
            ],
            segments=segments,
            insider_trade=draws.between(0.14, 0.3),
            report_offset=int(record["earnings_offset"]),
            dividend_offset=int(record["dividend_offset"]),
            dividend_yield=float(record["dividend_yield"]),
        )

    def _link(self) -> None:
        """Give each company two customers, two suppliers and up to two rivals."""
        peers, buyers, sellers = (defaultdict[str, list[Company]](list) for _ in range(3))
        for company in self.companies.values():
            peers[company.sector].append(company)
        for sector, words in self._phrasing.sectors.items():
            for buyer in words.buyers:
                buyers[sector] += peers[buyer]
                sellers[buyer] += peers[sector]
        to_buy = {ticker: _LINKED_SHARE * item.sales for ticker, item in self.companies.items()}
        to_sell = dict(to_buy)
        partners = {ticker: {ticker} for ticker in self.companies}

        def listed_partner(
            candidates: Sequence[Company], room: dict[str, float], amount: float
        ) -> Company | None:
            for _ in range(_TRIES if candidates else 0):
                other = draws.choice(candidates)
                if other.ticker not in partners[ticker] and room[other.ticker] >= amount:
                    room[other.ticker] -= amount
                    partners[ticker].add(other.ticker)
                    partners[other.ticker].add(ticker)
                    return other
            return None

        for ticker, company in self.companies.items():
            draws = Draws(self._seed, Stream.COMPANY_PROFILE, company.key, 1)
            for span in _CUSTOMER_SHARES:
                share, product = draws.between(*span), draws.choice(company.words.products)
                other = listed_partner(buyers[company.sector], to_buy, share * company.sales)
                company.customers.append(link := self._to(other, product, share, draws))
                if other:
                    other.buys_from.append((ticker, link))
            for span in _PURCHASE_SHARES:
                share = draws.between(*span)
                other = listed_partner(sellers[company.sector], to_sell, share * company.profit)
                product = draws.choice(other.words.products if other else company.words.imports)
                company.suppliers.append(link := self._to(other, product, share, draws))
                if other:
                    other.supplies.append((ticker, link))
        for group in peers.values():
            for place, company in enumerate(group):  # each competes with those beside it
                draws = Draws(self._seed, Stream.COMPANY_PROFILE, company.key, 2)
                beside = {(place + step) % len(group) for step in (-1, 1)} - {place}
                others = [group[index] for index in sorted(beside)]
                company.rivals = [self._to(other, "", 0, draws) for other in others or (None,)]

    def _to(self, other: Company | None, product: str, share: float, draws: Draws) -> Link:
        if other is None:
            return Link(self.private_name(draws), None, product, share)
        return Link(other.name, other.ticker, product, share)
