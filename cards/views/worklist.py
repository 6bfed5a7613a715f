"""A chart's concerns as the worklist shows them, with how much of the chart was read to find them."""

from collections.abc import Collection, Iterable
from datetime import date, datetime
from itertools import islice

from msgspec import Struct

from cards.engine.advice import ADVICE
from cards.engine.assessment import Assessment, Concern, Urgency
from cards.engine.concerns import digest
from cards.engine.pathway import PATHWAYS
from cards.engine.wording import in_sentence, risk_text, source_text, value_text
from cards.views.describing import about, shown_inputs, shown_side, synthetic_warning
from cards.views.resources import task_identifier
from fhir_mappings.chart.chart import Chart
from fhir_mappings.facts.fact import FACTS
from fhir_mappings.fhir.stored import STORED_PREFIX
from fhir_mappings.readers.person import Person

# Like a resource type, each of these is something that one door may have read and another not.
REPORT_TEXT = "report text"
FILLS_FILE = "file of fills"
REPORTED = "reported:"  # starts the identity of a report that no reading of her chart has found yet
WARNING_SIGNS = ("clot", "bleeding", "swelling")  # as causes of a concern


class Who(Struct, frozen=True):
    """What a nurse needs to reach a patient, and a programme needs to count her."""

    name: str = ""
    mrn: str = ""
    phone: str = ""
    language: str = ""
    born: str = ""
    race: str = ""
    email: str = ""

    @classmethod
    def of(cls, person: Person) -> "Who":
        born = person.birth_date.text if person.birth_date else ""
        return cls(
            person.name, person.mrn, person.phone, person.language, born, person.race or "", person.email
        )


class Source(Struct, frozen=True):
    label: str
    value: str
    where: str  # in words
    reference: str  # Type/id
    quote: str


class Explanation(Struct):
    detail: str = ""
    risk: str = ""
    risk_of: str = ""
    unconfirmed: str = ""  # the inputs that were read from text, and that nobody has confirmed
    sources: list[Source] = []


class Entry(Struct):
    """One concern."""

    identity: str  # the same for as long as it is about the same episode, whichever of her records it is in
    task: str
    fingerprint: str
    model: str
    side: str
    recommendation: str
    cause: str
    urgency: Urgency
    due: date | None
    safety: bool
    summary: str
    risk_high: float
    orders: list[str]
    addressed_by: str  # an order, "feedback", or empty while it is open
    explanation: Explanation
    rests_on: list[str]  # what had been read, of all that can change this advice
    # What she reports is listed at once, before her chart says which tumour, drug or arm it is about.
    # This is its identity until then.
    report: str = ""
    or_fingerprints: list[str] = []  # those that it may have by then. An outcome has to cover them too


class Reading(Struct):
    """What one look at one patient's chart found."""

    ids: tuple[str, ...]  # of her records, the surviving one first
    who: Who
    deceased: bool
    today: date
    read_at: datetime  # the moment that the data describes
    models: list[str]  # the pathways that were assessed
    read: frozenset[str]  # the resource types that were read in full, and REPORT_TEXT and FILLS_FILE
    may_close: bool
    entries: list[Entry]
    is_report: bool = False  # only her new answers were read


def reading(
    chart: Chart,
    assessments: Iterable[Assessment],
    silent: Collection[str],
    read_at: datetime,
    *,
    may_close: bool = True,
    fills_file: bool = False,
) -> Reading:
    """The chart must hold no unsigned drafts. Without `may_close`, it can raise rows but ends none."""
    shown = [each for each in assessments if each.model not in silent]
    read = set(chart.complete)
    if chart.documents and not any(each.unreadable for each in chart.documents.values()):
        read.add(REPORT_TEXT)
    if fills_file:
        read.add(FILLS_FILE)
    found = [(assessment, concern) for assessment in shown for concern in assessment.concerns]
    seen = read | _types_in(chart) if found else read
    return Reading(
        chart.patient.ids,
        Who.of(chart.patient),
        chart.patient.deceased,
        chart.as_of,
        read_at,
        sorted({each.model for each in shown}),
        frozenset(read),
        may_close,
        [_entry(chart, assessment, concern, seen) for assessment, concern in found],
    )


def _types_in(chart: Chart) -> set[str]:
    """A type that was read only in part may still hold the record that raised a concern."""
    findings = (each for found in chart.findings.values() for each in found)
    sources = [each.source for each in findings]
    sources += (each.source for vitals in chart.vitals.values() for each in islice(vitals.latest_first(), 1))
    sources += (each.source for each in chart.events)
    sources += (each.source for each in chart.drugs)
    # Every door has the answers that we store, whatever it could read of the EHR.
    return {source.partition("/")[0] for source in sources if f"/{STORED_PREFIX}" not in source}


def bearing_on(model: str, read: Iterable[str]) -> list[str]:
    """Those of `read` that can change this pathway's advice."""
    needs = PATHWAYS[model].needs | {REPORT_TEXT}
    return sorted((needs | {FILLS_FILE} if "MedicationDispense" in needs else needs).intersection(read))


def _entry(chart: Chart, assessment: Assessment, concern: Concern, seen: set[str]) -> Entry:
    explanation = explain(assessment, concern)
    explanation.sources = [
        Source(
            FACTS[name].label,
            value_text(name, given),
            source_text(name, given),
            given.source or "",
            given.quote or "",
        )
        for name, given in shown_inputs(assessment)[0].items()
    ]
    return Entry(
        digest(assessment.key, concern.recommendation, concern.episode),
        task_identifier(chart, assessment, concern),
        concern.fingerprint,
        assessment.model,
        shown_side(assessment) or "",
        concern.recommendation,
        concern.cause,
        concern.urgency,
        concern.due,
        concern.safety,
        concern.summary,
        (assessment.risk_high or 0) if explanation.risk else 0,
        concern.orders,
        (concern.addressed_by or "the chart") if concern.addressed else "",
        explanation,
        bearing_on(assessment.model, seen),
        REPORTED + digest(concern.recommendation, concern.episode),
    )


def explain(assessment: Assessment, concern: Concern) -> Explanation:
    # Beside signs of a clot, her risk of stopping therapy would be read as the risk of a clot.
    by_rule = ADVICE[concern.recommendation].by_rule
    risk = "" if by_rule else risk_text(assessment)
    unconfirmed = [] if by_rule else [in_sentence(FACTS[name].label) for name in assessment.unconfirmed]
    matters = assessment.unread_reports and not by_rule and _lacks_pathology(assessment)
    unread = dict.fromkeys(assessment.unread_reports if matters else ())
    notes = [*assessment.notes, *(f"A report was not read. {why}" for why in unread)]
    warning = synthetic_warning(assessment) if risk else ""
    return Explanation(
        " ".join(filter(None, (concern.reason, warning, *notes))),
        f"{risk} (synthetic)" if risk and assessment.synthetic else risk,
        about(assessment).outcome if risk else "",
        ", ".join(unconfirmed),
    )


def _lacks_pathology(assessment: Assessment) -> bool:
    return any(FACTS[name].cancers for name in shown_inputs(assessment)[1])
