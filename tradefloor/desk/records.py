"""What a case is made of: the firm's books, the venue's reports, and how complete each is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from tradefloor.core.canonical import JsonObject, digest

# Raise this with any change to a case, the generator, a tool or the grading.
TASK_VERSION = 1
DIFFICULTIES = ("easy", "medium", "hard")  # of generated cases

Status = Literal[
    "pending_new", "new", "partially_filled", "filled", "pending_cancel", "canceled", "rejected"
]
ReportType = Literal[
    "new",
    "rejected",
    "trade",
    "trade_correct",
    "trade_cancel",
    "pending_cancel",
    "canceled",
    "cancel_rejected",
]
Side = Literal["buy", "sell"]
Resolution = Literal["reconciled", "escalated"]


class Order(NamedTuple):
    """An order as the firm has it. Only `status` may be corrected."""

    order_id: str
    account: str
    symbol: str
    side: Side
    quantity: int
    status: Status


class Posting(NamedTuple):
    """What one ledger entry says was traded. A sale is negative, and a price has four decimals."""

    order_id: str
    exec_id: str
    quantity: int
    price: float


class Entry(NamedTuple):
    """A line of the firm's ledger. None is ever removed: a later line `reverses` it."""

    entry_id: str
    account: str
    order_id: str
    exec_id: str
    quantity: int
    price: float
    reverses: str | None = None

    @property
    def posting(self) -> Posting:
        return Posting(self.order_id, self.exec_id, self.quantity, self.price)

    def reversal(self, entry_id: str) -> "Entry":
        return self._replace(entry_id=entry_id, quantity=-self.quantity, reverses=self.entry_id)


class Report(NamedTuple):
    """One delivery of a message from the venue. As in FIX, `quantity` is never negative.

    `status` and `cum_quantity` are the order's after this message. A correction or a bust names
    the execution that it replaces in `ref_exec_id`.
    """

    sequence: int
    exec_id: str
    account: str
    order_id: str
    type: ReportType
    status: Status
    cum_quantity: int
    quantity: int | None = None
    price: float | None = None
    ref_exec_id: str | None = None


class Source(NamedTuple):
    """What a source says of itself. The venue numbers its messages from 1 to `last_sequence`."""

    source: str
    complete: bool
    last_sequence: int | None = None


class Books(NamedTuple):
    """The firm's side of a case, for every account."""

    orders: tuple[Order, ...]
    entries: tuple[Entry, ...]

    def live_entries(self) -> list[Entry]:
        """The entries that are neither reversed nor reversals."""
        reversed_ids = {entry.reverses for entry in self.entries}
        return [
            entry
            for entry in self.entries
            if entry.reverses is None and entry.entry_id not in reversed_ids
        ]


class Truth(NamedTuple):
    """What really happened in the case's account, as its maker knows. The grader never reads it."""

    needs: Literal["nothing", "repair", "escalation"]
    postings: tuple[Posting, ...]
    statuses: dict[str, Status]


@dataclass(frozen=True)
class Case:
    """A trade break. `reports` are in order of arrival.

    The name, summary, difficulty, faults and truth give the answer away, so no agent is shown them.
    """

    name: str
    summary: str
    difficulty: str
    faults: tuple[str, ...]
    account: str
    books: Books
    reports: tuple[Report, ...]
    sources: tuple[Source, ...]
    truth: Truth

    def heading(self) -> JsonObject:
        """What a list of cases says of this one."""
        return {
            "case": self.name,
            "case_digest": self.digest,
            "task_version": TASK_VERSION,
            "difficulty": self.difficulty,
            "needs": self.truth.needs,
            "faults": list(self.faults),
            "summary": self.summary,
        }

    def evidence(self) -> JsonObject:
        """All that the tools can show of the case before any write."""
        return {
            "account": self.account,
            "orders": [as_row(order) for order in self.books.orders],
            "ledger": [as_row(entry) for entry in self.books.entries],
            "reports": [as_row(report) for report in self.reports],
            "sources": [as_row(source) for source in self.sources],
        }

    @cached_property
    def digest(self) -> str:
        return digest(self.evidence())

    @property
    def reference(self) -> str:
        """What the agent knows the case as."""
        return f"BRK-{self.digest[:8]}"


def as_row(record: Order | Entry | Report | Source) -> JsonObject:
    """The fields that are set."""
    fields = zip(record._fields, record, strict=True)
    return {field: value for field, value in fields if value is not None}
