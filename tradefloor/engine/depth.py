"""A name's order book as an agent sees it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tradefloor.engine.state import UNITS_PER_DOLLAR


class Level(NamedTuple):
    price: float
    quantity: int


class Book(NamedTuple):
    """Price levels, best first. A halted name has none."""

    ticker: str
    bids: tuple[Level, ...]
    asks: tuple[Level, ...]

    @property
    def best_bid(self) -> float | None:
        return self.bids[0].price if self.bids else None

    @property
    def best_ask(self) -> float | None:
        return self.asks[0].price if self.asks else None

    @property
    def mid_price(self) -> float | None:
        return (self.bids[0].price + self.asks[0].price) / 2 if self.bids and self.asks else None

    @property
    def spread(self) -> float | None:
        return (
            round(self.asks[0].price - self.bids[0].price, 4) if self.bids and self.asks else None
        )

    def sweep(self, quantity: int) -> tuple[int, float]:
        """The shares of a market order (negative sells) that these levels fill, and their value."""
        filled = amount = 0
        for price, size in self.asks if quantity > 0 else self.bids:
            taken = min(size, abs(quantity) - filled)
            filled += taken
            amount += taken * round(price * UNITS_PER_DOLLAR)
        return filled, amount / UNITS_PER_DOLLAR


def merged_levels(quotes: Iterable[tuple[int, int]], side: int, count: int) -> tuple[Level, ...]:
    """The best `count` levels of (price in units, size) quotes on one side."""
    sizes: Counter[int] = Counter()
    for price, size in quotes:
        sizes[price] += size
    prices = sorted(sizes, reverse=side > 0)[:count]
    return tuple(Level(price / UNITS_PER_DOLLAR, sizes[price]) for price in prices)
