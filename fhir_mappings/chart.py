"""A patient's record as dated, sourced facts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, tzinfo

import msgspec

from fhir_mappings import dates
from fhir_mappings.codes import Codes
from fhir_mappings.dates import BadDate, time_of
from fhir_mappings.drugs import Drug, read_drug
from fhir_mappings.events import UNRELATED, Event, in_date_order, read_condition, read_order, read_procedure
from fhir_mappings.facts import FACTS
from fhir_mappings.findings import (
    Finding,
    in_time_order,
    read_answers,
    read_observation,
    read_report,
    report_date,
)
from fhir_mappings.person import Person, read_person
from fhir_mappings.reading import VOID, NotYet, Reading
from fhir_mappings.record import Record
from fhir_mappings.references import Patients, patient_id, split_reference
from fhir_mappings.resources import (
    Clinical,
    Condition,
    DiagnosticReport,
    DrugUse,
    Medication,
    Observation,
    Patient,
    Procedure,
    QuestionnaireResponse,
    Resource,
    ServiceRequest,
)
from fhir_mappings.ties import Ties
from fhir_mappings.tumours import Tumour, find_tumours
from fhir_mappings.values import read_coded

_SIZES = ("breslow_mm", "tumour_size_mm", "invasive_size_mm")


class NoPatient(LookupError):
    """The record holds no readable Patient with the expected id."""


@dataclass(slots=True)
class Chart:
    patient: Person
    as_of: date
    fills_as_of: date
    complete: frozenset[str]  # the types in which finding nothing means that nothing is recorded
    damaged: frozenset[str]  # the types of which a resource was skipped
    problems: list[str]
    unrelated: frozenset[str] = frozenset()  # the Conditions that have nothing to do with cancer
    tumours: list[Tumour] = field(default_factory=list)
    findings: dict[str, list[Finding]] = field(
        default_factory=dict
    )  # of the patient, not a tumour; in time order
    events: list[Event] = field(default_factory=list)  # in date order
    drugs: list[Drug] = field(default_factory=list)  # in date order


@dataclass(slots=True)
class _Found:
    findings: list[Finding] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    drugs: list[Drug] = field(default_factory=list)
    groups: list[Observation | DiagnosticReport] = field(default_factory=list)
    damaged: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    def skip(self, kind: str, name: str, why: object) -> None:
        self.damaged.add(kind)
        self.problems.append(f"{name} was skipped: {why}")


def build_chart(record: Record, as_of: date, codes: Codes, zone: tzinfo = UTC) -> Chart:
    """Raises `NoPatient`."""
    found, reading = _Found(), Reading(codes, as_of, zone)
    patient, patients, resources = _own_resources(record, reading, found)
    for broken in record.broken:
        if patients.owner(broken.subject) or not patients.names_a_stranger(broken.subject):
            found.damaged |= {broken.type} if broken.type else record.complete
            found.problems.append(broken.report)

    for resource in resources:
        try:
            _read(resource, reading, found)
        except NotYet:
            continue
        except BadDate as error:
            found.skip(type(resource).__name__, resource.key, error)
    _read_drafts(record, patients, reading, found)

    damaged = frozenset(found.damaged)
    person = read_person(patient, codes, as_of, found.problems)
    fills_as_of = min(record.fills_as_of or as_of, as_of)
    chart = Chart(person, as_of, fills_as_of, record.complete - damaged, damaged, sorted(set(found.problems)))
    _arrange(chart, reading, found)
    return chart


def _own_resources(
    record: Record, reading: Reading, found: _Found
) -> tuple[Patient, Patients, Iterable[Clinical]]:
    """This patient's resources, each once."""
    copies = [
        each for each in record.resources if type(each) is Patient and patient_id(each) == record.patient_id
    ]
    if not copies:
        raise NoPatient
    patient = max(copies, key=_newness) if len(copies) > 1 else copies[0]
    patients = Patients(copies, record.base)
    usual = f"Patient/{record.patient_id}"
    own: dict[tuple[type, str], Clinical] = {}
    strangers, medications = set(), []
    for resource in record.resources:
        if not isinstance(resource, Clinical):
            if isinstance(resource, Medication):
                medications.append(resource)
            continue
        subject, kind = resource.subject, type(resource)
        if (subject and subject.reference == usual) or patients.owner(subject):
            key = kind, resource.id or resource.full_url or _content(resource).decode()
            other = own.setdefault(key, resource)
            if other is not resource:
                own[key] = max(other, resource, key=_newness)
                if kind is Condition:
                    reading.remember(resource)
                    reading.remember(other)
            elif kind is Condition:
                reading.remember(resource)
        elif patients.names_a_stranger(subject):
            strangers.add(kind)
        else:
            found.skip(kind.__name__, resource.key, "it does not name this patient")
    if strangers:
        found.problems.append("Resources of another patient were left out")
        # A search that returned only another patient's resources says nothing about this one.
        found.damaged |= {kind.__name__ for kind in strangers - {kind for kind, _ in own}}
    medications += [each for each in record.drafts if isinstance(each, Medication)]
    for medication in sorted(medications, key=_newness):
        reading.remember(medication)
    return patient, patients, own.values()


def _content(resource: Resource | Clinical) -> bytes:
    return msgspec.json.encode(resource)


def _newness(resource: Resource | Clinical) -> tuple[float, int, str, bool, bytes]:
    """Of two copies the newer wins; failing that a retraction; failing that the same one in any order."""
    meta = resource.meta
    try:
        updated = time_of(dates.parse(meta.last_updated if meta else ""))
    except BadDate:
        updated = time_of(None)
    version = meta.version_id if meta else ""
    return updated, len(version), version, getattr(resource, "status", "") in VOID, _content(resource)


def _read(resource: Clinical, reading: Reading, found: _Found) -> None:
    event = None
    if type(resource) is Observation:
        if findings := read_observation(resource, reading):
            found.findings += findings
        if resource.has_member and resource.focus:
            found.groups.append(resource)
    elif type(resource) is Procedure:
        event = read_procedure(resource, reading)
    elif isinstance(resource, DrugUse):
        if drug := read_drug(resource, reading):
            found.drugs.append(drug)
    elif type(resource) is Condition:
        if (event := read_condition(resource, reading)) and resource.stage:
            found.findings += _stage_summaries(resource, event, reading)
    elif type(resource) is ServiceRequest:
        event = read_order(resource, reading)
    elif type(resource) is QuestionnaireResponse:
        found.findings += read_answers(resource, reading)
    elif type(resource) is DiagnosticReport:
        found.findings += read_report(resource, reading)
        if resource.status not in VOID and reading.codes.of(resource.code):
            report_date(resource, reading)
            found.groups.append(resource)
    if event:
        found.events.append(event)


def _stage_summaries(condition: Condition, event: Event, reading: Reading) -> list[Finding]:
    reads = [read_coded("stage", stage.summary, reading.codes) for stage in condition.stage if stage.summary]
    return [
        Finding("stage", *read, event.date, event.source, (event.source,)) for read in reads if read.value
    ]


def _read_drafts(record: Record, patients: Patients, reading: Reading, found: _Found) -> None:
    picked = None if record.selected is None else {split_reference(each)[1] for each in record.selected}
    for draft in record.drafts:
        # A draft may be too new to have a subject; the hook's context gives its patient.
        if not isinstance(draft, Clinical) or (draft.subject and not patients.owner(draft.subject)):
            continue
        chosen = picked is None or draft.key in picked or draft.full_url in picked
        try:
            if isinstance(draft, ServiceRequest) and (event := read_order(draft, reading, drafted=True)):
                event.picked = chosen
                found.events = [each for each in found.events if each.source != event.source or not draft.id]
                found.events.append(event)
            elif isinstance(draft, DrugUse) and (drug := read_drug(draft, reading, drafted=True)):
                drug.picked = chosen
                found.drugs.append(drug)
        except (BadDate, NotYet):
            found.problems.append(f"{draft.key} was skipped: a date is not a valid FHIR date")


def _arrange(chart: Chart, reading: Reading, found: _Found) -> None:
    chart.events = sorted(
        (each for each in found.events if UNRELATED not in each.concepts), key=in_date_order
    )
    chart.drugs = sorted(found.drugs, key=lambda drug: (time_of(drug.when), drug.source))
    chart.unrelated = frozenset(each.source for each in found.events if UNRELATED in each.concepts)
    _inherit_focus(found, reading)
    of_tumours = []
    for finding in sorted(found.findings, key=in_time_order):
        if FACTS[finding.name].cancers:
            of_tumours.append(finding)
        else:
            chart.findings.setdefault(finding.name, []).append(finding)

    sizes = [each for each in of_tumours if each.name in _SIZES]
    chart.tumours = find_tumours([each for each in chart.events if each.is_diagnosis], sizes)
    if chart.tumours:
        ties = Ties(chart.tumours, chart.unrelated)
        ties.add_findings(of_tumours)
        ties.add_events(chart.events)
        ties.add_drugs(chart.drugs)
        for report in sorted(found.groups, key=lambda each: each.key):
            if isinstance(report, DiagnosticReport) and "pathology_report" in reading.codes.of(report.code):
                ties.add_report(report.key, report_date(report, reading))


def _inherit_focus(found: _Found, reading: Reading) -> None:
    """A finding that names no tumour is about the one that its stage group, or a Condition citing it, names."""
    owners: dict[str, set[str]] = {}
    for group in found.groups:
        if isinstance(group, Observation):
            for member in reading.keys(group.has_member):
                owners.setdefault(member, set()).update(reading.keys(group.focus))
    for condition in reading.targets.values():
        if type(condition) is Condition and (condition.stage or condition.evidence):
            cited = [each for stage in condition.stage for each in stage.assessment]
            cited += [each for evidence in condition.evidence for each in evidence.detail]
            for key in reading.keys(cited):
                owners.setdefault(key, set()).add(condition.key)
    if not owners:
        return
    for group in found.groups:
        if group.key in owners:
            for member in reading.keys(group.has_member if isinstance(group, Observation) else group.result):
                owners.setdefault(member, set()).update(owners[group.key])
    for finding in found.findings:
        if not finding.about and finding.source in owners:
            finding.about = tuple(sorted(owners[finding.source]))
