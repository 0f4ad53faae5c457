"""The commands that trade on real bars."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tradefloor.cli.output import AsJson, print_note, progress_bar
from tradefloor.cli.runs import present
from tradefloor.core.canonical import JsonObject
from tradefloor.core.errors import InputError
from tradefloor.core.placeholders import placeholder_keys

if TYPE_CHECKING:
    from tradefloor.studies.entrants import Entrant

commands = typer.Typer()

_AGENT = "FILE.py:NAME, module:NAME or a baseline's name, with LABEL= in front to rename it."
Slippage = Annotated[
    float, typer.Option(help="The cost of taking a price, in average true ranges.")
]
VolumeShare = Annotated[
    float, typer.Option(help="The most of a bar's volume to fill; 0 is no cap.")
]
Commission = Annotated[float, typer.Option(help="In basis points of each fill.")]
Cash = Annotated[float, typer.Option(help="The starting cash.")]
Leverage = Annotated[float, typer.Option(help="The most gross exposure over net worth.")]
InterestRate = Annotated[float, typer.Option(help="A year, on cash. Loans cost 0.015 more.")]
BorrowFee = Annotated[float, typer.Option(help="A fraction a year of the value sold short.")]
HistoryDays = Annotated[int, typer.Option(help="Days that are seen before trading starts.")]
Replay = Annotated[bool, typer.Option("--replay", help="Check the agent against --out, offline.")]


@commands.command()
def backtest(
    files: Annotated[list[Path], typer.Argument(help="CSV or Parquet files of bars.")],
    agent: Annotated[list[str], typer.Option(help=f"{_AGENT} Repeat it to compare agents.")],
    out: Annotated[Path | None, typer.Option(help="A run folder to record in.")] = None,
    replay: Replay = False,
    start: Annotated[str | None, typer.Option(help="The first date to trade.")] = None,
    end: Annotated[str | None, typer.Option(help="The last date to trade.")] = None,
    history_days: HistoryDays = 0,
    mask: Annotated[bool, typer.Option("--mask", help="Hide tickers, dates and levels.")] = False,
    slippage: Slippage = 0.05,
    volume_share: VolumeShare = 0.1,
    commission_bps: Commission = 0.0,
    cash: Cash = 1e6,
    max_leverage: Leverage = 2.0,
    interest_rate: InterestRate = 0.0,
    borrow_fee: BorrowFee = 0.0,
    days_per_year: Annotated[int | None, typer.Option(help="If not as the dates imply.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For dates such as 01/02/2024.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="For numbers such as 1,234.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run agents on real bars. An order decided on one bar fills no earlier than the next."""
    from tradefloor.backtest import run
    from tradefloor.backtest.loading import bar_market

    entrants = _entrants(agent)
    market = bar_market(
        files,
        start=start,
        end=end,
        history_days=history_days,
        mask=mask,
        days_per_year=days_per_year,
        date_order=date_order,
        decimal=decimal,
        **_costs(slippage, volume_share, commission_bps, interest_rate, borrow_fee),
        cash=cash,
        max_leverage=max_leverage,
    )
    days = len(entrants) * (len(market.bars.dates) - market.terms.history_days)
    with placeholder_keys() if replay else nullcontext(), progress_bar("Trading", days) as advance:
        finished = run.backtest(market, entrants, out, replay=replay, on_close=advance)
    present(finished, as_json, _note(out, replay))


@commands.command()
def paper(
    agent: Annotated[str, typer.Option(help=_AGENT)],
    tickers: Annotated[str, typer.Option(help="The tickers to trade, separated by commas.")],
    out: Annotated[Path, typer.Option(help="The run folder. Give it again to carry on.")],
    replay: Replay = False,
    history_days: HistoryDays = 0,
    slippage: Slippage = 0.05,
    volume_share: VolumeShare = 0.1,
    commission_bps: Commission = 0.0,
    cash: Cash = 1e6,
    max_leverage: Leverage = 2.0,
    interest_rate: InterestRate = 0.0,
    borrow_fee: BorrowFee = 0.0,
    days_per_year: Annotated[int, typer.Option(help="365 if weekends trade.")] = 252,
    as_json: AsJson = False,
) -> None:
    """Trade on bars read from standard input as JSON Lines. No broker and no money is involved."""
    from tradefloor.backtest import run
    from tradefloor.studies.walkthrough import ledger_lines

    def announce(row: JsonObject) -> None:
        for line in ledger_lines([row]):
            print_note(line)

    [(label, entrant)] = _entrants([agent]).items()
    market = run.paper_market(
        [ticker.strip() for ticker in tickers.split(",")],
        history_days=history_days,
        days_per_year=days_per_year,
        **_costs(slippage, volume_share, commission_bps, interest_rate, borrow_fee),
        cash=cash,
        max_leverage=max_leverage,
    )
    with placeholder_keys() if replay else nullcontext():
        events = sys.stdin.buffer
        finished = run.paper(market, label, entrant, events, out, replay=replay, on_row=announce)
    present(finished, as_json, _note(out, replay))


def _entrants(references: list[str]) -> dict[str, "Entrant"]:
    from tradefloor.studies.entrants import Entrant

    entrants = {}
    for text in references:
        label, _, reference = text.rpartition("=")
        label = label or reference.rpartition(":")[2]
        if label in entrants:
            raise InputError(f"two agents are called {label!r}; write one as LABEL={reference}")
        entrants[label] = Entrant(reference, Path())
    return entrants


def _costs(
    slippage: float, volume_share: float, commission: float, interest: float, borrow_fee: float
) -> JsonObject:
    return {
        "slippage": slippage,
        "volume_share": volume_share or None,
        "commission_bps": commission,
        "interest_rate": interest,
        "borrow_fee": borrow_fee,
    }


def _note(out: Path | None, replay: bool) -> str:
    if replay:
        return "The replay matches the recording."
    return f"Saved in {out}" if out else "Nothing was saved; give --out to record a run folder."
