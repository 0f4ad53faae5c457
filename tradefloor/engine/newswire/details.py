"""The figures of each kind of story, worked back from what it is worth.

Each kind follows `news.READING_RULE`, so a reader can work forward again. Wherever it can, a story
worth little and a story worth much differ only in how two numbers compare, never in their words.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from tradefloor.engine.draws import Stream
from tradefloor.engine.newswire.accounts import Accounts
from tradefloor.engine.newswire.companies import Directory, Link
from tradefloor.engine.newswire.dates import date_in_words
from tradefloor.engine.newswire.phrasing import Phrasing
from tradefloor.engine.newswire.wording import Draws, Writer, figure
from tradefloor.engine.stories import KINDS, Fact, StoryKind

Slots = dict[str, str]
Exposure = TypeVar("Exposure")


class Draft:
    """One story on its way into words. `earlier` is the story that it follows, if any."""

    def __init__(
        self,
        fact: Fact,
        earlier: "Draft | None",
        seed: int,
        accounts: Accounts,
        directory: Directory,
        phrasing: Phrasing,
    ) -> None:
        self.fact, self.earlier, self.accounts, self.directory = fact, earlier, accounts, directory
        self.company, self.words = accounts.company, phrasing.words
        self.draws = Draws(seed, Stream.STORY_TEXT, self.company.key, fact.day)
        self.write = Writer(self.draws, phrasing.words)
        self.year, self.value = accounts.last_year(fact.day), accounts.market_value(fact.day)
        self.worth = abs(fact.worth)
        self.is_large = fact.unpriced * fact.tone > 0
        # 1 if the crowd made too little of the story, and about a tenth if it made too much.
        self.scale = self.worth / (abs(fact.move) + abs(fact.worth - fact.move) or 1)
        self.partner: Link | None = None  # a company that the story names besides its own
        self.outline = KINDS[fact.kind]

    def major_or_minor(self, major: Exposure, minor: Exposure) -> Exposure:
        return major if self.is_large else minor

    def naming(self, partner: Link) -> Slots:
        self.partner = partner
        listed = f"{partner.name} ({partner.ticker})" if partner.ticker else partner.name
        return {"partner": partner.name.split()[0], "partner_in_full": listed}

    @cached_property
    def parties(self) -> Slots:
        """Who and what a contract, fine or award concerns."""
        party = self.directory.private_name(self.draws)
        before = self.earlier.parties if self.earlier else {}

        def other(slot: str, items: list[str]) -> str:
            return self.draws.choice([item for item in items if item != before.get(slot)])

        return {
            "party": party,
            "product": other("product", self.company.words.products),
            "regulator": other("regulator", self.words["regulators"]),
            "offence": other("offence", self.words["offences"]),
            "grievance": other("grievance", self.words["grievances"]),
        }

    def yearly(self, amount: float) -> str:
        """A yearly sum, in one of the ways in which contracts are announced."""
        years, money = int(self.draws.between(3, 11)), self.write.money
        return self.draws.choice(
            [
                f"{money(amount)} a year",
                f"{money(amount)} annually",
                f"{money(amount / 4)} a quarter",
                f"{money(amount / 12)} a month",
                f"{money(amount * years)} over {years} years",
            ]
        )


def slots_of(draft: Draft) -> Slots:
    """Every fact that the story's outline may use. It can also change `draft.outline`."""
    company = draft.company
    common = {
        "co": company.short_name,
        "company": f"{company.name} ({company.ticker})",
        "ticker": company.ticker,
        "chief": company.chief,
        "move": draft.write.price_move(draft.fact.move),
        "segment": draft.draws.choice(list(company.segments)),
    }
    return common | _DETAILS[draft.fact.kind](draft)


def _earnings(draft: Draft) -> Slots:
    """Every report has both a one-off gain and a one-off charge; only their sizes differ."""
    fact, accounts, write = draft.fact, draft.accounts, draft.write
    number = accounts.last_filed(fact.day)
    expected, actual = accounts.expected(number, fact.day), accounts.quarter(number)
    net_gain = expected.profit * (fact.move - fact.worth)
    smaller = expected.profit * draft.draws.between(0.004, 0.022)

    def item(amount: float) -> str:
        if amount / actual.shares >= 0.01 and draft.draws.uniform() < 0.25:
            return write.per_share(amount / actual.shares)
        return write.money(amount)

    return {
        "profit": "core profit" if draft.company.other_income else "profit",
        "reported": write.money(expected.profit * (1 + fact.move), 4),
        "consensus": write.money(expected.profit, 4),
        "sales": write.money(actual.sales),
        "gain": item(smaller + max(net_gain, 0)),
        "charge": item(smaller + max(-net_gain, 0)),
    }


def _guidance(draft: Draft) -> Slots:
    """The crowd hears "raises" or "cuts"; what counts is where analysts already were."""
    fact, write = draft.fact, draft.write
    expected = draft.accounts.year_ahead(fact.day).profit
    for day, worth in draft.accounts.recent_guidance(fact.day):
        draft.outline = "guidance_update"
        if day > draft.accounts.known_by(fact.day):  # analysts have moved to that forecast
            expected *= 1 + worth
    middle, half_width = expected * (1 + fact.worth), expected * draft.draws.between(0.006, 0.02)
    before = middle * (1 - fact.tone * draft.draws.between(0.03, 0.06))
    low, high = write.money_range(middle - half_width, middle + half_width, 4)
    forecasts = [f"{low} to {high}", f"between {low} and {high}", write.money(middle, 4)]
    return {
        "forecast": draft.draws.choice(forecasts),
        "before": write.money(before, 4),
        "consensus": write.money(expected, 4),
    }


def _size_of_deal(draft: Draft) -> float:
    """A contract's yearly sales, or the amount of a fine or an award."""
    kind = (draft.earlier or draft).fact.kind
    return draft.worth * (draft.year.sales if kind == StoryKind.CONTRACT else draft.value)


def _deal_in_words(draft: Draft, size: float) -> str:
    kind = (draft.earlier or draft).fact.kind
    return draft.yearly(size) if kind == StoryKind.CONTRACT else draft.write.money(size)


def _deal(draft: Draft) -> Slots:
    return draft.parties | {"amount": _deal_in_words(draft, _size_of_deal(draft))}


def _earlier_slots(draft: Draft) -> tuple[Draft, Slots]:
    """The story that this one follows, and its facts just as they were first drawn."""
    assert draft.earlier is not None
    slots = slots_of(draft.earlier)
    return draft.earlier, slots | {"earlier_date": date_in_words(draft.fact.origin)}


def _repeat(draft: Draft) -> Slots:
    """It reads like news either way. A stale one has the parties and sum of the earlier story."""
    earlier, slots = _earlier_slots(draft)
    draft.outline = f"{earlier.outline}_repeat"
    background = {f"earlier_{slot}": slots[slot] for slot in (*earlier.parties, "amount")}
    if draft.is_large:
        news = _deal(draft)
    else:
        news = earlier.parties | {"amount": _deal_in_words(draft, _size_of_deal(earlier))}
    return background | news | {"earlier_date": slots["earlier_date"]}


def _correction(draft: Draft) -> Slots:
    earlier, slots = _earlier_slots(draft)
    draft.outline = f"{earlier.outline}_correction"
    wrong = _size_of_deal(earlier)
    right = max(wrong - _size_of_deal(draft), wrong / 20)
    return earlier.parties | {
        "earlier_date": slots["earlier_date"],
        "wrong": slots["amount"],
        "right": _deal_in_words(draft, right),
    }


def _split(draft: Draft) -> tuple[float, Slots]:
    """The share of some exposure that counts, which a story may give either way round."""
    share = max(round(draft.draws.between(0.65, 0.92) * draft.scale, 2), 0.01)
    return share, {"share": draft.write.percent(share), "rest": draft.write.percent(1 - share)}


def _recall(draft: Draft) -> Slots:
    share, slots = _split(draft)
    unit_cost = 5 * round(draft.draws.between(8, 180))
    return slots | {
        "goods": draft.draws.choice(draft.company.words.recalls),
        "units": draft.write.count(draft.worth * draft.value / share / unit_cost),
        "unit_cost": f"${unit_cost}",
    }


def _launch(draft: Draft) -> Slots:
    share, slots = _split(draft)
    amount = draft.yearly(draft.worth * draft.year.sales / share)
    return slots | {"product": draft.draws.choice(draft.company.words.launches), "amount": amount}


def _shares(draft: Draft) -> Slots:
    shares, value = draft.worth * draft.year.shares, draft.worth * draft.value
    amounts = [f"{draft.write.count(shares)} shares", f"{draft.write.money(value)} of stock"]
    return {"amount": draft.draws.choice(amounts)}


def _trading_partner(draft: Draft) -> Slots:
    is_customer = draft.fact.kind == StoryKind.CUSTOMER
    link = draft.major_or_minor(
        *(draft.company.customers if is_customer else draft.company.suppliers)
    )
    change = draft.write.percent(draft.worth / link.share)
    return draft.naming(link) | {"product": link.product, "change": change}


def _rival(draft: Draft) -> Slots:
    _, second, _, smallest = draft.company.segments.items()
    segment, share = draft.major_or_minor(second, smallest)
    return draft.naming(draft.draws.choice(draft.company.rivals)) | {
        "segment": segment,
        "change": draft.write.percent(draft.worth / share),
    }


def _insider(draft: Draft) -> Slots:
    share = draft.company.insider_trade * draft.worth / abs(draft.fact.move)
    size = draft.draws.uniform()
    traded = (2e5 + 3e7 * size * size * size) * draft.year.shares / draft.value
    return {
        "traded": draft.write.count(traded),
        "held_before": draft.write.count(traded / share),
        "held_after": draft.write.count(traded / share + draft.fact.tone * traded),
        "amount": draft.write.money(traded * draft.value / draft.year.shares, 2),
    }


def _rates(draft: Draft) -> Slots:
    share, slots = _split(draft)
    debt = max(draft.accounts.debt(draft.fact.day), 1)  # a ruined company's rounds to nothing
    change = draft.worth * draft.year.profit / (share * debt)
    return slots | {"change": draft.write.rate_change(change)}


def _oil(draft: Draft) -> Slots:
    share, slots = _split(draft)
    change = draft.write.percent(draft.worth / (share * draft.company.fuel_bill))
    return slots | {"fuel": draft.company.fuel, "change": change}


def _tariff(draft: Draft) -> Slots:
    source = draft.major_or_minor(*draft.company.imports)
    change, lower = draft.worth / source.share, draft.draws.choice((0, 2.5, 4, 5, 7.5, 10))
    higher = lower + float(figure(100 * change, 2))
    return {
        "country": source.country,
        "product": source.product,
        "lower": f"{lower:g}%",
        "higher": f"{higher:g}%",
    }


def _rumour(draft: Draft) -> Slots:
    """The crowd has priced half of the claim, and the source's record says how much it should."""
    stake, write = 2 * abs(draft.fact.move), draft.write
    stakes = [
        f"{write.price_move(stake)} of its market value",
        f"{write.price_move(stake)} of the share price",
        write.money(stake * draft.value),
        write.per_share(stake * draft.value / draft.year.shares),
    ]
    slots = {"party": draft.directory.private_name(draft.draws)}
    slots["claim"] = write.composer(draft.fact.tone, draft.parties | slots)["claims"]
    reporter = draft.words["rumour_sources"][draft.fact.source]
    return slots | {"reporter": reporter, "stake": draft.draws.choice(stakes)}


def _outcome(draft: Draft) -> Slots:
    earlier, slots = _earlier_slots(draft)
    draft.outline = "confirmation" if draft.fact.tone == earlier.fact.tone else "denial"
    return {slot: slots[slot] for slot in ("claim", "reporter", "earlier_date")}


def _social(draft: Draft) -> Slots:
    return {
        "hype": str(5 * int(draft.draws.between(4, 19))),
        "shares": draft.write.count(draft.draws.between(4_000, 90_000), 2),
    }


_DETAILS: dict[int, Callable[[Draft], Slots]] = {
    StoryKind.EARNINGS: _earnings,
    StoryKind.GUIDANCE: _guidance,
    StoryKind.FINE: _deal,
    StoryKind.AWARD: _deal,
    StoryKind.RECALL: _recall,
    StoryKind.LAUNCH: _launch,
    StoryKind.DILUTION: _shares,
    StoryKind.BUYBACK: _shares,
    StoryKind.CONTRACT: _deal,
    StoryKind.CUSTOMER: _trading_partner,
    StoryKind.SUPPLIER: _trading_partner,
    StoryKind.RIVAL: _rival,
    StoryKind.INSIDER: _insider,
    StoryKind.RATES: _rates,
    StoryKind.OIL: _oil,
    StoryKind.TARIFF: _tariff,
    StoryKind.RUMOUR: _rumour,
    StoryKind.SOCIAL: _social,
    StoryKind.REPEAT: _repeat,
    StoryKind.CORRECTION: _correction,
    StoryKind.OUTCOME: _outcome,
}
