"""What a pathway concludes about one tumour or arm. Cards, pages and worklist rows are views of it."""

from datetime import date as Date
from typing import Any, Literal

from msgspec import Struct

Value = float | bool | str
Status = Literal["scored", "range", "unscored", "not-applicable"]
Evidence = Literal["exact", "reconstructed", "refitted", "rules", "site-fitted"]
Urgency = Literal["same-day", "soon", "routine"]

# known: read from the chart. none-recorded: a complete search found nothing. unknown: nobody can say.
State = Literal["known", "none-recorded", "unknown", "what-if"]


class Input(Struct, frozen=True, gc=False):
    value: Value | None = None
    date: str | None = None  # as the chart wrote it: YYYY, YYYY-MM or YYYY-MM-DD
    source: str | None = None  # Type/id
    state: State = "known"
    low: float | None = None  # bounds, when the chart gives a band or a comparator in place of a value
    high: float | None = None
    note: str | None = None  # why it is unknown, or how it was read. May quote the chart
    unread: tuple[str, ...] = ()  # the resource types that might hold it, and could not be read


class Assessment(Struct, kw_only=True):
    model: str
    condition: str | None = None
    side: str | None = None
    status: Status
    evidence: Evidence
    risk: float | None = None
    risk_low: float | None = None
    risk_high: float | None = None
    recommendation: str = "none"
    urgency: Urgency | None = None
    reason: str
    next_question: str | None = None
    inputs: dict[str, Input] = {}
    comparators: dict[str, Any] = {}

    summary: str = ""  # action and risk in one line: a card's summary, a worklist's reason
    threshold: float | None = None
    next_input: str | None = None  # the input that next_question asks for
    notes: list[str] = []
    reports: list[str] = []  # narrative pathology reports for the reader; never scored
    site_model: str | None = None  # the installed site model's name, when one gave the risk
    model_version: str = ""
    episode: str = ""  # what the advice is about (an operation, a supply gap); stable from day to day
    due: Date | None = None
    orders: list[str] = []  # keys of the orders to suggest, less those already placed
    addressed: bool = False  # what it recommends is already ordered, so there is no card or worklist row
    drafted: bool = False  # a drafted order bears on it
    unread: list[str] = []  # resource types without which no advice was possible

    @property
    def key(self) -> str:
        """Names this assessment among one patient's."""
        return f"{self.model}|{self.condition or ''}|{self.side or ''}"

    @property
    def actionable(self) -> bool:
        return self.recommendation != "none" and not self.addressed
