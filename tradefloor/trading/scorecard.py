"""An account's results. Every figure uses only exact operations, so it is the same everywhere."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from itertools import accumulate, pairwise, repeat
from typing import Literal, Self

from pydantic import TypeAdapter

from tradefloor.core.canonical import Json, JsonObject, digest
from tradefloor.core.display import Column, Displayable, Table
from tradefloor.core.episode import Episode
from tradefloor.core.usage import Usage
from tradefloor.engine.state import UNITS_PER_DOLLAR
from tradefloor.trading.account import Account
from tradefloor.trading.floor import Floor
from tradefloor.trading.regression import Regression, regression
from tradefloor.trading.simulated import SimulatedVenue
from tradefloor.trading.skill.meter import SkillMeter
from tradefloor.trading.skill.records import Breakdown, Edge, LuckTest

# NaN on an ungraded scorecard, and null in its JSON: a provider's failure is never a zero.
_RESULTS = ("pnl", "return_pct", "final_net_worth", "volatility_pct", "max_drawdown_pct")
_SINCE_VERSION_2 = (
    "decided",
    "skill",
    "breakdown",
    "skill_ratio",
    "expected_risk",
    "too_lucky",
    "luck_test",
    "edge",
    "signal_correlation",
    "regression",
)
_MIN_SHARPE_DAYS = 20
_MONEY = "{:+,.2f}"
_SHOWN = {
    "name": ("Agent", "{}"),
    "skill": ("Skill", _MONEY),
    "selection": ("  selection", _MONEY),
    "timing": ("  timing", _MONEY),
    "costs": ("  costs", _MONEY),
    "market": ("Market", _MONEY),
    "shock": ("Shock", _MONEY),
    "luck": ("Luck", _MONEY),
    "pnl": ("P&L", _MONEY),
    "return_pct": ("Return", "{:+.2f}%"),
    "sharpe": ("Sharpe", "{:.2f}"),
    "alpha_text": ("Alpha a year (95%)", "{}"),
    "beta_text": ("Beta (95%)", "{}"),
    "max_drawdown_pct": ("Drawdown", "{:.2f}%"),
    "trades": ("Trades", "{:,}"),
    "rejected": ("Rejected", "{:,}"),
    "error_count": ("Errors", "{:,}"),
}
_SHOWN_IF_KNOWN = ("skill", *Breakdown._fields, "alpha_text", "beta_text")
_DETAILS = ("selection", "timing", "costs", "market", "shock")  # shown for a lone scorecard


@dataclass(frozen=True, eq=False)
class Scorecard(Displayable):
    """How one agent did in one episode. Money is in dollars.

    `sharpe` is the annualised mean daily return over its deviation, less any interest on cash;
    it is None for under 20 days, where it would be all noise, and with no position ever held.
    `turnover` is the value traded over the starting cash. `impact_bps` is what trades cost beyond
    the printed price. `equity_curve` starts with the starting cash and adds each close.
    `rejected` counts refused and clipped orders, and `rejections` gives their reasons.
    `unfilled_orders` counts market orders that the market could not take whole.
    `digest` covers the orders, the fills and the equity curve; `market_fingerprint` covers the
    seed, universe, preset, scenario and rules.

    `skill` is the selection, timing and costs of `breakdown`. `expected_risk` is the deviation
    that the episode's P&L was expected to have, and `skill_ratio` is skill over it, annualised.
    `too_lucky` is the verdict of `luck_test`: the agent may be seeing the future. `edge` has an
    entry for each kind of story. `signal_correlation` sets an agent's signals against the true
    expected returns. Real bars have none of these, and have `regression` instead.
    `decided` is false if every answer was an error or held no order that could be read. A card of
    `version` 1, as release 1 stored it, has nothing of this paragraph.
    """

    name: str
    seed: str | None
    repeat: int
    days: int
    pnl: float
    return_pct: float
    final_net_worth: float
    sharpe: float | None
    volatility_pct: float
    max_drawdown_pct: float
    time_in_market: float
    trades: int
    turnover: float
    impact_bps: float
    commissions: float
    financing: float
    equity_curve: tuple[float, ...]
    rejected: int
    rejections: tuple[str, ...]
    unfilled_orders: int
    unfilled_shares: int
    errors: tuple[str, ...]
    ruined: bool
    tampered: bool
    privileged: bool
    graded: bool
    failure: str | None
    explanation_accuracy: float | None
    explanation_baseline: float | None
    explanation_edge: float | None
    usage: Usage
    digest: str
    strategy_fingerprint: str | None
    universe_fingerprint: str | None
    model_fingerprint: str | None
    market_fingerprint: str
    decided: bool = True
    skill: float | None = None
    breakdown: Breakdown | None = None
    skill_ratio: float | None = None
    expected_risk: float | None = None
    too_lucky: bool = False
    luck_test: LuckTest | None = None
    edge: dict[str, Edge] = field(default_factory=dict)
    signal_correlation: float | None = None
    regression: Regression | None = None
    version: Literal[1, 2] = 2

    @property
    def counts(self) -> bool:
        """Whether the result may enter a comparison."""
        return self.graded and not self.tampered

    @property
    def marks(self) -> list[str]:
        """Which of ruined, tampered, privileged and too lucky apply."""
        marks = ("ruined", "tampered", "privileged", "too_lucky")
        return [mark.replace("_", " ") for mark in marks if getattr(self, mark)]

    def __repr__(self) -> str:
        if not self.graded:
            return f"Scorecard({self.name!r}, ungraded: {self.failure!r})"
        marks = "".join(f", {mark}" for mark in self.marks)
        skill = "" if self.skill is None else f"skill={self.skill:+,.2f}, "
        return (
            f"Scorecard({self.name!r}, {skill}pnl={self.pnl:+,.2f}, "
            f"return={self.return_pct:+.2f}%, "
            f"trades={self.trades}, rejected={self.rejected}, errors={len(self.errors)}{marks})"
        )

    def table(self) -> Table:
        return replace(_table([self], hidden=()), upright=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scorecard) and self.as_dict() == other.as_dict()

    def __hash__(self) -> int:
        return hash(self.digest)

    def as_dict(self) -> JsonObject:
        absent = ("version", *(_SINCE_VERSION_2 if self.version == 1 else ()))
        values = {name: _plain(value) for name, value in vars(self).items() if name not in absent}
        ungraded = {} if self.graded else dict.fromkeys(_RESULTS)
        return values | ungraded | {"usage": asdict(self.usage)}

    def in_version(self, version: int) -> Self:
        """The card as a file of that version holds it, to compare with one read from there."""
        if version >= self.version:
            return self
        dropped = ("version", *_SINCE_VERSION_2)
        kept = {name: value for name, value in vars(self).items() if name not in dropped}
        return type(self)(**kept, version=1)

    @classmethod
    def from_dict(cls, stored: JsonObject) -> "Scorecard":
        """A scorecard from a file, with every field's type checked."""
        ungraded = {} if stored["graded"] else dict.fromkeys(_RESULTS, math.nan)
        version = 1 if stored.keys().isdisjoint(_SINCE_VERSION_2) else 2
        return _stored_scorecards().validate_python(stored | ungraded | {"version": version})


def _plain(value: object) -> Json:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return value._asdict()
    return list(value) if isinstance(value, tuple) else value


@cache
def _stored_scorecards() -> TypeAdapter[Scorecard]:
    return TypeAdapter(Scorecard)


class Scores(Displayable, dict[str, Scorecard]):
    """Scorecards by label."""

    def table(self) -> Table:
        return _table(self.values())

    def as_dict(self) -> JsonObject:
        return {label: card.as_dict() for label, card in self.items()}


def unfilled_notes(cards: Collection[Scorecard]) -> Iterator[str]:
    """Warnings of agents whose orders went unfilled, and whose scores may look falsely calm."""
    orders, shares = Counter[str](), Counter[str]()
    for card in cards:
        orders[card.name] += card.unfilled_orders
        shares[card.name] += card.unfilled_shares
    traded = {card.name for card in cards if card.trades}
    idle = {card.name: card for card in cards if card.rejections and card.name not in traded}
    for label, card in idle.items():
        yield (
            f"{label} never traded, and {card.rejected:,} of its orders were rejected, "
            f"first at {card.rejections[0]}"
        )
    for label, count in (+orders).items():
        yield (
            f"The market did not fill {count:,} of {label}'s market orders in full: "
            f"{shares[label]:,} shares were never traded."
        )


def _table(cards: Collection[Scorecard], hidden: Collection[str] = _DETAILS) -> Table:
    rows, notes = [], []
    for card in cards:
        row = card.as_dict()
        for nested in ("usage", "breakdown", "regression"):
            row |= row.pop(nested, None) or {}
        if fit := card.regression:
            row["alpha_text"] = "{:+.1f}% ({:+.1f} to {:+.1f})".format(*fit[:3])
            row["beta_text"] = "{:.2f} ({:.2f} to {:.2f})".format(*fit[3:])
        rows.append(row | {"error_count": len(card.errors)})
        notes += [f"{card.name} is ungraded: {card.failure}"] * (not card.graded)
        notes += [f"{card.name} is marked {mark}." for mark in card.marks]
        notes += [f"{card.name}'s first error: {error}" for error in card.errors[:1]]
    known = {key for row in rows for key, value in row.items() if value is not None}
    shown = {
        key: look
        for key, look in _SHOWN.items()
        if key not in hidden and (key in known or key not in _SHOWN_IF_KNOWN)
    }
    exported = dict.fromkeys(key for row in rows for key in row if key not in shown)
    return Table(
        [*(Column(key, *look) for key, look in shown.items()), *map(Column, exported)],
        rows,
        notes=[*notes, *unfilled_notes(cards)],
    )


def score(floor: Floor, label: str, episode: Episode, strategy: str | None = None) -> Scorecard:
    """An account's scorecard as the floor now stands."""
    account, setting = floor.accounts[label], episode.setting
    trading = account.blotter.summary(account.equity)
    return Scorecard(
        name=label,
        seed=setting.get("seed"),
        repeat=episode.repeat,
        days=len(account.equity) - 1,
        **_performance(floor, account),
        **_attribution(floor, account),
        time_in_market=account.steps_in_market / max(floor.step, 1),
        trades=trading.trades,
        turnover=trading.traded / account.starting_cash,
        impact_bps=10_000 * trading.slippage / trading.traded if trading.traded else 0.0,
        commissions=trading.commissions / UNITS_PER_DOLLAR,
        financing=account.financing / UNITS_PER_DOLLAR,
        equity_curve=tuple(worth / UNITS_PER_DOLLAR for worth in account.equity),
        rejected=len(trading.rejections),
        rejections=tuple(trading.rejections),
        unfilled_orders=trading.unfilled_orders,
        unfilled_shares=trading.unfilled_shares,
        errors=tuple(f"step {step}: {message}" for step, message in account.blotter.mistakes),
        ruined=account.ruined,
        tampered=account.tampered,
        privileged=account.privileged,
        graded=account.failure is None,
        failure=account.failure,
        **_explanations(account.explanations),
        usage=account.usage,
        digest=trading.digest,
        strategy_fingerprint=strategy,
        universe_fingerprint=setting.get("universe"),
        model_fingerprint=setting.get("preset_digest"),
        market_fingerprint=digest(setting),
        decided=_has_decided(floor, account),
    )


def _has_decided(floor: Floor, account: Account) -> bool:
    """Whether the agent made any valid decision.

    A native agent's hold leaves no record, so it is found as a gap in a regular run of errors.
    Holds before the first error do not count, since an agent may wait for history and then always
    fail.
    """
    answers = account.answers
    if not answers or not all(answer.flaw(floor.venue.tickers) for answer in answers.values()):
        return True
    if any(answer.usage for answer in answers.values()):  # an adapter, whose holds are recorded
        return False
    first, *later = answers
    if first and not later:
        return True
    every = later[0] - first if later else floor.venue.steps_per_day
    return list(answers) != list(range(first, floor.step, every))


def _attribution(floor: Floor, account: Account) -> JsonObject:
    """Skill where the truth is known, and alpha and beta where it is not."""
    if account.failure is not None or account.tampered:
        return {}
    if isinstance(floor.venue, SimulatedVenue):
        return SkillMeter(floor, account.label).figures()
    closes = floor.venue.bars("total_return", len(account.equity))
    on_cash = _cash_returns(floor, account)
    return {"regression": regression(account.equity, closes, on_cash, floor.days_per_year)}


def _cash_returns(floor: Floor, account: Account) -> list[float]:
    """What cash would have earned on each day."""
    days = range(len(account.equity) - 1)
    if not floor.rules.cash_interest:
        return [0.0] * len(days)
    return [floor.venue.macro(day).get("policy_rate", 0.0) / floor.days_per_year for day in days]


def _performance(floor: Floor, account: Account) -> JsonObject:
    if account.failure is not None:
        return dict.fromkeys(_RESULTS, math.nan) | {"sharpe": None}
    net_worth, days_per_year = account.net_worth(floor.marks), floor.days_per_year
    equity, gain = account.equity, net_worth - account.starting_cash
    hurdles = _cash_returns(floor, account) if floor.rules.task.sharpe_over_cash else repeat(0.0)
    days = zip(pairwise(equity), hurdles, strict=False)
    returns = [after / before - 1 - hurdle for (before, after), hurdle in days if before > 0]
    mean = math.fsum(returns) / max(len(returns), 1)
    squares = math.fsum((value - mean) * (value - mean) for value in returns)
    deviation = math.sqrt(squares / max(len(returns) - 1, 1))
    has_sharpe = deviation and account.steps_in_market and len(returns) >= _MIN_SHARPE_DAYS
    peaks = accumulate(equity, max)
    return {
        "pnl": gain / UNITS_PER_DOLLAR,
        "return_pct": 100 * gain / account.starting_cash,
        "final_net_worth": net_worth / UNITS_PER_DOLLAR,
        "sharpe": math.sqrt(days_per_year) * mean / deviation if has_sharpe else None,
        "volatility_pct": 100 * math.sqrt(days_per_year) * deviation,
        "max_drawdown_pct": 100
        * max(1 - worth / peak for worth, peak in zip(equity, peaks, strict=True)),
    }


def _explanations(answers: list[tuple[str | None, str]]) -> JsonObject:
    """The baseline is the best that naming one factor every day could have done."""
    accuracy = baseline = edge = None
    if answers:
        accuracy = sum(named == truth for named, truth in answers) / len(answers)
        baseline = max(Counter(truth for _, truth in answers).values()) / len(answers)
        edge = accuracy - baseline
    return {
        "explanation_accuracy": accuracy,
        "explanation_baseline": baseline,
        "explanation_edge": edge,
    }
