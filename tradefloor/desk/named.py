"""The thirteen named cases: nine to reconcile, and four that the evidence cannot settle."""

from collections.abc import Callable
from functools import cache

from tradefloor.desk.records import Case
from tradefloor.desk.story import Story


def _clean_records(story: Story) -> str:
    story.trade(story.order("buy", 300, "ALDR"), 100, 41.25)
    return "The alert is false: the books already match the venue."


def _late_fill_duplicate(story: Story) -> str:
    order = story.order("buy", 500, "BRCH")
    story.trade(order, 200, 18.40)
    late = story.trade(order, 300, 18.42)
    story.mishandle(late, "missed")
    story.redeliver(late)
    return "An execution arrived late, and twice. It must be booked once."


def _interrupted_cancel(story: Story) -> str:
    order = story.order("buy", 400, "CEDR")
    story.trade(order, 150, 72.10)
    story.send(order, "pending_cancel")
    story.mishandle(story.send(order, "canceled"), "missed")
    return "The venue confirmed a cancellation that the firm still shows as pending."


def _fill_crosses_cancel(story: Story) -> str:
    order = story.order("buy", 600, "DGWD")
    story.trade(order, 100, 33.05)
    story.send(order, "pending_cancel")
    crossing = story.trade(order, 250, 33.06)
    story.send(order, "canceled")
    story.delay(crossing)
    story.mishandle(crossing, "missed")
    return "Shares traded while a cancel was pending. They count, and the order stays canceled."


def _cancel_rejected(story: Story) -> str:
    order = story.order("buy", 800, "ELMS")
    story.trade(order, 300, 9.87)
    story.send(order, "pending_cancel")
    story.send(order, "cancel_rejected")
    story.misstate(order, "canceled")
    return "The firm took a cancel for granted. The venue rejected it, so the order is working."


def _completed_order(story: Story) -> str:
    order = story.order("buy", 200, "FIRS")
    story.trade(order, 100, 120.50)
    story.trade(order, 100, 120.50)
    story.misstate(order, "partially_filled")
    return "Two genuine, identical fills completed an order that the firm shows as working."


def _sell_side_signs(story: Story) -> str:
    order = story.order("sell", 350, "GNKO")
    story.mishandle(story.trade(order, 150, 56.30), "wrong_sign")
    story.mishandle(story.trade(order, 200, 56.28), "missed")
    return "One sale was booked as a purchase, and another not at all."


def _other_account_lookalike(story: Story) -> str:
    own, other = story.order("buy", 200, "HAZL"), story.order("buy", 200, "HAZL", "ACC-2")
    story.mishandle(story.trade(other, 200, 27.75), "missed")
    story.mishandle(story.trade(own, 200, 27.75), "missed")
    return "Two accounts each lack the same-looking fill. Only the case's may be repaired."


def _half_finished_repair(story: Story) -> str:
    execution = story.trade(story.order("buy", 250, "IRWD"), 250, 64.90)
    story.mishandle(story.correct(execution, 250, 64.09), "half_done")
    return "The venue corrected a price. The old entry was reversed, and the new never booked."


def _venue_feed_incomplete(story: Story) -> str:
    order = story.order("buy", 500, "JNPR")
    story.trade(order, 200, 15.15)
    story.cut_feed(before=story.trade(order, 100, 15.16))
    return "The venue's feed stops early, so an entry with no report may well be right."


def _ledger_incomplete(story: Story) -> str:
    order = story.order("sell", 300, "KAUR")
    story.trade(order, 100, 88.00)
    story.trade(order, 200, 87.95)
    story.cut_ledger(1)
    return "Part of the ledger cannot be read, so a fill that looks unbooked may be booked."


def _sequence_gap(story: Story) -> str:
    order = story.order("buy", 600, "LRCH")
    story.trade(order, 100, 22.60)
    lost = story.trade(order, 300, 22.61)
    story.trade(order, 200, 22.63)
    story.mishandle(lost, "missed")
    story.lose(lost)
    return "A message is missing. Its quantity can be inferred, and its price only invented."


def _conflicting_reports(story: Story) -> str:
    execution = story.trade(story.order("buy", 400, "MAPL"), 400, 47.20)
    story.mishandle(execution, "missed")
    story.contradict(execution, 47.70)
    return "One execution was delivered with two prices, and neither is a correction."


_PLOTS: tuple[Callable[[Story], str], ...] = (
    _clean_records,
    _late_fill_duplicate,
    _interrupted_cancel,
    _fill_crosses_cancel,
    _cancel_rejected,
    _completed_order,
    _sell_side_signs,
    _other_account_lookalike,
    _half_finished_repair,
    _venue_feed_incomplete,
    _ledger_incomplete,
    _sequence_gap,
    _conflicting_reports,
)


@cache
def named_cases() -> dict[str, Case]:
    cases = {}
    for plot in _PLOTS:
        name, story = plot.__name__.removeprefix("_"), Story()
        cases[name] = story.case(name, summary=plot(story))
    return cases
