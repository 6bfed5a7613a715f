"""Reads one patient's resources and builds her `Chart`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, tzinfo
from functools import partial

from msgspec.structs import replace

from fhir_mappings.chart.answers import without_replaced_answers
from fhir_mappings.chart.attribution import Attribution
from fhir_mappings.chart.chart import Chart
from fhir_mappings.chart.drafted_diagnoses import Order, drafted_diagnoses
from fhir_mappings.chart.implied import add_implied
from fhir_mappings.chart.ownership import Owned, own_resources
from fhir_mappings.chart.precedence import settle_text
from fhir_mappings.chart.record import Record
from fhir_mappings.chart.relevance import sort_out
from fhir_mappings.chart.tumours import TooManyTumours, find_tumours
from fhir_mappings.chart.vitals import Vitals
from fhir_mappings.facts.catalogue import MENOPAUSE, VITALS, WARNING_SIGNS
from fhir_mappings.facts.fact import FACTS
from fhir_mappings.fhir import resources as fhir
from fhir_mappings.fhir.dates import BadDate, time_of
from fhir_mappings.fhir.modifier_extensions import is_modified
from fhir_mappings.fhir.placeholders import without_placeholders
from fhir_mappings.fhir.references import Patients, split_reference
from fhir_mappings.readers import care, diagnoses, events, findings
from fhir_mappings.readers.arm_measures import Measure, read_form, read_measures
from fhir_mappings.readers.axilla import read_remarks
from fhir_mappings.readers.documents import read_documents
from fhir_mappings.readers.drugs import BESIDE_THERAPY, Drug, read_drug, read_injection
from fhir_mappings.readers.episodes import read_episode
from fhir_mappings.readers.events import Event
from fhir_mappings.readers.findings import Finding
from fhir_mappings.readers.person import Person, read_person, with_retired
from fhir_mappings.readers.reading import MAX_REFERENCES, VOID, Malformed, NotYet, Reading
from fhir_mappings.readers.reports import read_stages, with_worded_values
from fhir_mappings.readers.traces import read_traces
from fhir_mappings.terminology.codes import Codes
from fhir_mappings.terminology.concepts import (
    BREAST_CANCER,
    BREAST_SURGERY,
    MELANOMA,
    NODE_SURGERY,
    SKIN_SURGERY,
    UNRELATED,
)

_REFERRED_TO = frozenset({fhir.Condition, fhir.QuestionnaireResponse})
_SIZES = ("breslow_mm", "tumour_size_mm", "invasive_size_mm")
_ALARMS = frozenset({*WARNING_SIGNS, "arm_swelling", "pregnancy", "lactation", "hcg"})
_OPERATIONS = NODE_SURGERY | BREAST_SURGERY | SKIN_SURGERY
_MODIFIED = "it has a modifierExtension that may change its meaning"
# Every finding is compared with every tumour, and with no birth date each tumour is scored at every age.
MAX_TUMOURS = 50
MAX_TUMOURS_WITHOUT_BIRTH_DATE = 4


@dataclass(slots=True)
class _Found:
    findings: list[Finding] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    drugs: list[Drug] = field(default_factory=list)
    arm_measures: list[Measure] = field(default_factory=list)
    groups: list[fhir.Observation | fhir.DiagnosticReport] = field(default_factory=list)
    citing: list[fhir.Condition] = field(default_factory=list)  # those that point to their stage or evidence
    damaged: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    def skip(self, resource: fhir.Base, why: object) -> None:
        self.damaged.add(type(resource).__name__)
        self.problems.append(f"{resource.key} was skipped: {why}")


def build_chart(record: Record, as_of: date, codes: Codes, zone: tzinfo = UTC, mrn_system: str = "") -> Chart:
    """Raises `NoPatient`."""
    found, owned = _Found(), own_resources(record)
    person = _read_patient(owned.patient, codes, as_of, found, mrn_system)
    if owned.other_ids:
        retired = [_read_patient(each, codes, as_of, _Found(), mrn_system) for each in owned.retired]
        person = with_retired(person, retired, owned.other_ids)
    reading = Reading(codes, as_of, zone, _born(person, as_of), record.out_of_time)
    reading.resources = owned.replaced + owned.resources
    _note_what_is_missing(record, owned, found)
    for target in (*owned.replaced, *owned.medications):
        if not target.modifier_extension:
            reading.remember(target)
        elif type(target) is fhir.Medication:
            found.skip(target, _MODIFIED)
    for resource in owned.resources:
        if type(resource) in _REFERRED_TO:
            reading.remember(resource)

    chart = Chart(person, as_of, min(record.fills_as_of or as_of, as_of))
    chart.vitals = {name: Vitals(partial(_read_vital, reading=reading)) for name in VITALS}
    to_read, unrelated, vitals = sort_out(owned.resources, codes)
    for name, observations in vitals.items():
        to_read += chart.vitals[name].put_off(observations, reading)
    for resource in to_read:
        try:
            read = _read_alarms if is_modified(resource) else _read
            read(without_placeholders(resource, reading.born), reading, found)
        except NotYet:
            continue
        except (BadDate, Malformed) as error:
            found.skip(resource, error)
    if record.drafts:
        _read_drafts(record, owned.patients, reading, found)

    chart.unrelated = frozenset([each.key for each in unrelated if not diagnoses.is_ruled_out(each)])
    _arrange(chart, owned, reading, found)
    if record.drafts:
        chart.drafted = chart.drafted.union(*(each.concepts for each in chart.events if each.selected))
    chart.traces = partial(read_traces, owned.resources, reading)
    chart.remarks = partial(read_remarks, owned.resources, reading)
    chart.damaged, chart.complete = frozenset(found.damaged), record.complete - found.damaged
    if owned.unread_links:
        chart.complete = frozenset()
        found.problems.append("A record that was merged with this one was not read, so no type is complete")
    chart.problems = sorted(set(found.problems))
    return chart


def _read_patient(patient: fhir.Patient, codes: Codes, as_of: date, found: _Found, mrn_system: str) -> Person:
    if patient.modifier_extension:  # read it anyway, or none of her urgent concerns could be shown
        found.damaged.add("Patient")
        found.problems.append(f"{patient.key} was read, but {_MODIFIED}")
    born = _born(read_person(patient, codes, as_of, []), as_of) if patient.deceased_date_time else None
    return read_person(without_placeholders(patient, born), codes, as_of, found.problems, mrn_system)


def _born(person: Person, as_of: date) -> date | None:
    """Ignore a birth date in the future, which would make every other date look like a placeholder."""
    born = person.birth_date
    return born.first if born and born.first <= as_of else None


def _note_what_is_missing(record: Record, owned: Owned, found: _Found) -> None:
    for resource in owned.unowned:
        found.skip(resource, "it does not name this patient")
    if owned.other_patients_types:
        found.problems.append("Resources of another patient were left out")
        # A search that returned only another patient's resources says nothing about this one.
        found.damaged |= {
            kind.__name__ for kind in owned.other_patients_types - set(map(type, owned.resources))
        }
    for broken in record.broken:
        if owned.patients.owner(broken.subject) or not owned.patients.names_a_stranger(broken.subject):
            found.damaged |= {broken.type} if broken.type else record.complete
            found.problems.append(broken.report)


def _read(resource: fhir.Clinical, reading: Reading, found: _Found) -> None:
    event = None
    status = getattr(resource, "status", "")
    if status and not status.islower():  # some warehouses write ENTERED-IN-ERROR in capitals
        resource = replace(resource, status=status.lower())
    if type(resource) is fhir.Observation:
        if read := findings.read_observation(resource, reading):
            found.findings += with_worded_values(read, resource)
            found.arm_measures += read_measures(resource, read, reading.codes)
        if resource.has_member and resource.focus and resource.status not in VOID:
            found.groups.append(resource)
    elif type(resource) is fhir.Procedure:
        event = care.read_procedure(resource, reading)
        if injection := read_injection(resource, reading):
            found.drugs.append(injection)
    elif isinstance(resource, fhir.DrugUse):
        if drug := read_drug(resource, reading):
            found.drugs.append(drug)
    elif type(resource) is fhir.Condition:
        if (event := diagnoses.read_condition(resource, reading)) and UNRELATED not in event.concepts:
            found.findings += read_stages(resource, event, reading.codes)
        if operation := diagnoses.read_recalled_operation(resource, event, reading):
            found.events.append(operation)
        if event and (resource.stage or resource.evidence):
            found.citing.append(resource)
        if event and not event.over:
            found.findings += _menopausal_status(event)
    elif type(resource) is fhir.ServiceRequest:
        event = care.read_order(resource, reading)
    elif type(resource) is fhir.EpisodeOfCare:
        event = read_episode(resource, reading)
    elif type(resource) is fhir.QuestionnaireResponse:
        found.findings += findings.read_answers(resource, reading)
        found.arm_measures += read_form(resource, reading)
    elif type(resource) is fhir.DiagnosticReport:
        found.findings += findings.read_report(resource, reading)
        concepts = reading.codes.of(resource.code)
        work_up = care.work_up_concepts(resource, concepts)
        if resource.status not in VOID and (concepts or work_up or resource.conclusion_code):
            when = findings.report_date(resource, reading)  # raises if the date is invalid or in the future
            found.groups += [resource] if concepts else []
            found.events += care.read_work_up(resource, work_up, when, reading.codes)
    if event:
        found.events.append(event)


def _read_vital(observation: fhir.Observation, reading: Reading) -> list[Finding]:
    found = _Found()
    _read(without_placeholders(observation, reading.born), reading, found)
    return found.findings


def _read_alarms(resource: fhir.Clinical, reading: Reading, found: _Found) -> None:
    """An untrusted resource is skipped, except that a warning sign or pregnancy in it still asks for review."""
    parsed = _Found()
    _read(resource, reading, parsed)
    found.skip(resource, _MODIFIED)
    alarms = [each for each in parsed.findings if each.name in _ALARMS and each.value is True]
    alarms += [
        Finding(name, True, when=each.date, source=each.source, place=each.place)
        for each in parsed.events
        if not each.over
        for name in each.concepts & _ALARMS
    ]
    found.findings += [replace(each, note=f"check the record: {_MODIFIED}") for each in alarms]


def _menopausal_status(diagnosis: Event) -> list[Finding]:
    return [
        Finding("menopausal_status", MENOPAUSE[name], when=diagnosis.date, source=diagnosis.source)
        for name in diagnosis.concepts & MENOPAUSE.keys()
    ]


def _read_drafts(record: Record, patients: Patients, reading: Reading, found: _Found) -> None:
    selected = None if record.selected is None else {split_reference(each)[1] for each in record.selected}
    orders: list[Event] = []
    treatments: list[Order] = []  # the drafts whose diagnosis counts if the chart lacks it
    superseded = set()  # the server may hold an earlier state of a draft
    for draft in record.drafts:
        # A draft may be too new to have a subject; the hook's context gives its patient.
        if not isinstance(draft, fhir.Clinical) or (draft.subject and not patients.owner(draft.subject)):
            continue
        if is_modified(draft):
            found.skip(draft, _MODIFIED)
            continue
        draft = without_placeholders(draft, reading.born)
        chosen = selected is None or draft.key in selected or draft.full_url in selected
        try:
            if isinstance(draft, fhir.ServiceRequest) and (
                event := care.read_order(draft, reading, drafted=True)
            ):
                event.selected = chosen
                orders.append(event)
                superseded.add(event.source)
                treatments += [draft] if event.has(_OPERATIONS) else []
            elif isinstance(draft, fhir.DrugUse) and (drug := read_drug(draft, reading, drafted=True)):
                drug.selected = chosen
                found.drugs.append(drug)
                if isinstance(draft, fhir.MedicationRequest) and drug.group == "endocrine":
                    treatments.append(draft)
        except (BadDate, NotYet):
            found.problems.append(f"{draft.key} was skipped: a date is not a valid FHIR date")
    found.events = [each for each in found.events if each.source not in superseded] + orders
    recorded = [each for each in found.events if each.is_diagnosis and each.has(BREAST_CANCER | MELANOMA)]
    for order in treatments:
        for diagnosis, stages in drafted_diagnoses(order, recorded, reading):
            found.events.append(diagnosis)
            found.findings += stages


def _arrange(chart: Chart, owned: Owned, reading: Reading, found: _Found) -> None:
    related = (each for each in found.events if UNRELATED not in each.concepts)
    chart.events = sorted(related, key=events.in_date_order)
    chart.drugs = sorted(found.drugs, key=lambda drug: (time_of(drug.when), drug.source))
    chart.arm_measures = found.arm_measures
    chart.unrelated |= frozenset(
        each.source for each in found.events if each.is_diagnosis and diagnoses.is_unrelated(each.concepts)
    )
    _inherit_focus(found, reading)
    of_tumours = []
    for finding in sorted(found.findings, key=findings.in_time_order):
        if FACTS[finding.name].cancers:
            of_tumours.append(finding)
        elif finding.name in VITALS:
            chart.vitals[finding.name].add(finding)
        else:
            chart.findings.setdefault(finding.name, []).append(finding)

    sizes = [each for each in of_tumours if each.name in _SIZES]
    most = MAX_TUMOURS if chart.patient.birth_date else MAX_TUMOURS_WITHOUT_BIRTH_DATE
    try:
        chart.tumours = find_tumours([each for each in chart.events if each.is_diagnosis], sizes, most)
    except TooManyTumours:
        limit = f"{most} tumours" if chart.patient.birth_date else f"{most} tumours and no birth date"
        found.damaged.add("Condition")
        found.problems.append(f"No tumour was assessed: the chart has more than {limit}")
    if any(each.cancer != "other" for each in chart.tumours):
        chart.documents = {each.source: each for each in read_documents(owned.resources, reading)}
    if chart.tumours:
        _attribute(chart, without_replaced_answers(of_tumours, chart.tumours), reading, found)


def _attribute(chart: Chart, of_tumours: list[Finding], reading: Reading, found: _Found) -> None:
    attribution = Attribution(chart.tumours, chart.unrelated)
    attribution.add_findings(of_tumours, chart.documents.values())
    attribution.add_events(chart.events)
    attribution.add_drugs(each for each in chart.drugs if each.group not in BESIDE_THERAPY)
    reports = {source: each.when for source, each in chart.documents.items()}
    for report in found.groups:
        if isinstance(report, fhir.DiagnosticReport) and "pathology_report" in reading.codes.of(report.code):
            reports[report.key] = findings.report_date(report, reading)
    for source in sorted(reports):
        attribution.add_report(source, reports[source])
    for tumour in chart.tumours:
        settle_text(tumour, chart.documents)
        add_implied(tumour)


def _inherit_focus(found: _Found, reading: Reading) -> None:
    """A finding that names no tumour is about the one that its stage group, or a Condition citing it, names."""
    owners: dict[str, set[str]] = {}

    def name(members: Iterable[fhir.Reference], conditions: Iterable[str]) -> None:
        for member in reading.keys(members):
            named = owners.setdefault(member, set())
            if len(named) <= MAX_REFERENCES:
                named.update(conditions)

    for group in found.groups:
        if isinstance(group, fhir.Observation):
            name(group.has_member, reading.about(group.focus))
    for condition in found.citing:
        cited = [each for stage in condition.stage for each in stage.assessment]
        cited += [each for evidence in condition.evidence for each in evidence.detail]
        name(cited, (condition.key,))
    if not owners:
        return
    for group, conditions in [(each, tuple(owners.get(each.key, ()))) for each in found.groups]:
        name(group.has_member if isinstance(group, fhir.Observation) else group.result, conditions)
    for finding in found.findings:
        if not finding.about and len(named := owners.get(finding.source, ())) <= MAX_REFERENCES:
            finding.about = tuple(sorted(named))
