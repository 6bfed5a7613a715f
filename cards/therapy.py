"""One patient's endocrine therapy, pieced together from orders, statements, administrations and fills."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from cards.case import Case, could_not_read
from cards.supply import Fill, Supply, supply_from
from fhir_mappings.dates import When, add_months, time_of
from fhir_mappings.drugs import Drug
from fhir_mappings.events import Event
from fhir_mappings.findings import Finding
from fhir_mappings.tumours import Tumour

# How long a pregnancy or lactation that nobody closed in the chart is taken to last.
_LASTS_MONTHS = {"pregnancy": 10, "lactation": 24}
_MONTHS_LEFT = {"pregnancy_second_trimester": 7, "pregnancy_third_trimester": 4}
_STOPPED = ("stopped", "completed", "not-taken")
_FILLS_MATTER_MONTHS = 24  # a fill older than this has no bearing on the last year's supply


@dataclass(slots=True)
class Therapy:
    tumour: Tumour
    records: list[Drug]  # in date order
    started: When | None
    active: list[Drug]  # orders in force
    stop: Drug | None = None  # the record that shows therapy to have stopped, if nothing replaces it
    excused: Drug | None = None  # on hold, or stopped for a clinician's reason
    supply: Supply | None = None
    supply_unknown: str | None = None

    @property
    def current(self) -> Drug:
        """The newest record of the drug that she is meant to be on."""
        return self.active[-1] if self.active else self.records[-1]


def find_therapy(case: Case, tumours: list[Tumour]) -> Therapy | None:
    """A woman with two breast cancers has one therapy: that of the newer."""
    for tumour in sorted(tumours, key=lambda each: -time_of(each.diagnosed)):
        records = [each for each in tumour.drugs if each.group == "endocrine"]
        if any(each.status not in ("draft", "intended") for each in records):
            return _therapy(
                case, tumour, [each for each in records if each.status not in ("draft", "intended")]
            )
    return None


def status(drug: Drug, today: date) -> str:
    """A record's status is that of the day it was exported, but its dates can tell what it was on another."""
    if drug.ended and drug.ended.first > today and drug.status == "completed":
        return "active"
    if drug.ended and drug.ended.last < today and drug.status == "active":
        return "completed"
    return drug.status


def _day_said(drug: Drug) -> date:
    when = drug.stated or drug.when
    return when.first if when else date.min


def _therapy(case: Case, tumour: Tumour, records: list[Drug]) -> Therapy:
    today = case.chart.as_of

    def in_order(kind: str) -> list[Drug]:
        """Of two written on one day, the one in force is the later."""
        found = [each for each in records if each.kind == kind]
        return sorted(
            found, key=lambda each: (_day_said(each), status(each, today) == "active", each.drafted)
        )

    statements = in_order("statement")
    orders = in_order("order") or statements
    active = [each for each in orders if status(each, today) == "active"]
    started = next((each.when for each in records if each.when), None)
    therapy = Therapy(tumour, records, started, active)
    _read_supply(case, therapy, orders)
    if not orders:
        return therapy

    # What the patient said since the last order is newer than that order.
    latest = orders[-1]
    word = statements[-1] if statements and _day_said(statements[-1]) >= _day_said(latest) else latest
    word = latest if latest.drafted else word
    for record in (word, latest):
        if record.status == "on-hold" or (
            status(record, today) in _STOPPED and record.stopped_by == "clinician"
        ):
            therapy.excused = record
            return therapy
    if word.kind == "statement" and word.status in ("stopped", "not-taken") and word.name == latest.name:
        stop = word
    elif active or status(latest, today) not in _STOPPED:
        return therapy
    elif status(word, today) == "active" and not (latest.ended and _day_said(word) <= latest.ended.last):
        return therapy  # she says that she still takes it
    else:
        stop = latest
    # A later order whose drug has no code, or could not be read, may be its replacement.
    replaced = any(
        each.group in ("maybe-endocrine", "unidentified")
        and status(each, today) == "active"
        and _day_said(each) >= _day_said(stop)
        for each in tumour.drugs
    )
    therapy.stop = None if replaced or _goes_on(case, therapy, stop) else stop
    return therapy


def _goes_on(case: Case, therapy: Therapy, stop: Drug) -> bool:
    """Do fills or doses show that she still takes it? Few charts say when an order was stopped."""
    stopped = stop.ended or stop.stated
    taken = [each for each in therapy.records if each.kind in ("fill", "administration") and each.when]
    # Some EHRs mark a prescription completed once it is sent, and one can be refilled for a year.
    if not taken and stop.status == "completed" and not stopped:
        return case.within(stop.when, 12)
    if not taken or (
        stopped
        and stop.status != "completed"
        and not any(each.when and each.when.after(stopped) for each in taken)
    ):
        return False
    if therapy.supply:
        # A prescription that simply ran its course gets the same grace as a late refill.
        grace = case.windows.supply_gap_days if stop.status == "completed" else 0
        return (case.chart.fills_as_of - therapy.supply.runs_out).days <= grace
    return case.within(taken[-1].ended or taken[-1].when, 4)  # a 90-day fill, and a month's grace


def _read_supply(case: Case, therapy: Therapy, orders: list[Drug]) -> None:
    today = case.chart.as_of
    # A pause on a clinician's word, or for a pregnancy, is never counted against her: start again after it.
    resumed = _last_pause_for_a_child(case)
    for order, following in pairwise(orders):
        if following.when and (order.status == "on-hold" or order.stopped_by == "clinician"):
            resumed = max(resumed, following.when.first)
    recent = add_months(today, -_FILLS_MATTER_MONTHS)
    dispensed = [
        each for each in therapy.tumour.drugs if each.kind == "fill" and each.group != "chemotherapy"
    ]
    fills = []
    for each in dispensed:
        when = each.when
        if each.group == "maybe-chemotherapy" or (when and when.last < resumed):
            continue
        if each.group == "endocrine" and each.days_supply and when and when.first == when.last:
            fills.append(Fill(when.first, each.name, each.days_supply, each.source))
        elif not when or when.last >= recent or each is dispensed[-1]:
            lacks = "code" if each.group != "endocrine" else "date" if each.days_supply else "days' supply"
            therapy.supply_unknown = f"a fill has no usable {lacks}"
    if case.unread("MedicationDispense"):
        therapy.supply_unknown = could_not_read(["MedicationDispense"])
    elif not fills:
        therapy.supply_unknown = therapy.supply_unknown or (
            "no fills since the pause" if dispensed else "no fills are recorded"
        )
    if therapy.supply_unknown:
        return
    for each in therapy.records:  # doses given in hospital spare her own tablets
        if each.kind == "administration" and each.when and each.when.first >= fills[0].day:
            days = (min(each.ended.last, today) - each.when.first).days + 1 if each.ended else 1
            fills.append(Fill(each.when.first, each.name, max(days, 1), each.source))
    therapy.supply = supply_from(fills)


def _child_records(case: Case, name: str) -> list[Event | Finding]:
    events = [each for each in case.chart.events if name in each.concepts and each.is_diagnosis]
    return [*events, *(each for each in case.chart.findings.get(name, ()) if each.value)]


def _until(case: Case, name: str, record: Event | Finding) -> date:
    """The last day of a pregnancy or lactation, as far as the chart shows."""
    when = record.date if isinstance(record, Event) else record.when
    if isinstance(record, Event) and record.ended:
        return record.ended.last
    if when is None:
        return date.min if isinstance(record, Finding) or record.over else date.max
    latest = (
        max(when, record.recorded or when, key=time_of)
        if isinstance(record, Event) and name == "lactation"
        else when
    )
    denied = [
        each.when.first
        for each in case.chart.findings.get(name, ())
        if each.value is False and each.when and each.when.after(when)
    ]
    months = _LASTS_MONTHS[name]
    if name == "pregnancy":
        denied += (day for day in _ends_of_pregnancies(case) if day >= when.first)
        if isinstance(record, Event):
            months = min(_MONTHS_LEFT.get(concept, months) for concept in record.concepts)
    return min([add_months(latest.last, months), *denied])


def _ends_of_pregnancies(case: Case) -> Iterator[date]:
    """A delivery or loss ends every record of that pregnancy: nobody closes the antenatal visits' diagnoses."""
    for event in case.chart.events:
        if "pregnancy_ended" in event.concepts and event.state == "done" and event.date:
            yield event.date.first
        elif "pregnancy" in event.concepts and event.ended and not event.at_visit:
            yield event.ended.first


def with_child(case: Case) -> tuple[str, Event | Finding] | None:
    """A current pregnancy or lactation, and the record of it."""
    for name in _LASTS_MONTHS:
        for record in reversed(_child_records(case, name)):
            if (
                not (isinstance(record, Event) and record.over)
                and _until(case, name, record) > case.chart.as_of
            ):
                return name, record
    return None


def _last_pause_for_a_child(case: Case) -> date:
    ends = (_until(case, name, record) for name in _LASTS_MONTHS for record in _child_records(case, name))
    return max(ends, default=date.min)
