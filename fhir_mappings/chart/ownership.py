"""Which of a record's resources are this patient's, and which copy of each counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TypeVar

import msgspec

from fhir_mappings.chart.record import Record
from fhir_mappings.fhir import dates
from fhir_mappings.fhir.attachments import Paper, papers_among, with_binaries
from fhir_mappings.fhir.merges import linked_id, merge_links, survivors_among
from fhir_mappings.fhir.references import Patients, patient_id, split_reference
from fhir_mappings.fhir.resources import (
    Base,
    Binary,
    Clinical,
    Condition,
    DocumentReference,
    Medication,
    Observation,
    Patient,
)
from fhir_mappings.fhir.stored import STORED_PREFIX, with_one_copy
from fhir_mappings.readers.diagnoses import is_ruled_out
from fhir_mappings.readers.reading import VOID

_Resource = TypeVar("_Resource", bound=Base)


class NoPatient(LookupError):
    """The record holds no readable Patient with the expected id."""


@dataclass(slots=True)
class Owned:
    patient: Patient
    patients: Patients
    retired: list[Patient] = field(default_factory=list)  # her other records that were read, by id
    other_ids: tuple[str, ...] = ()  # of all her other records, read or not
    unread_links: bool = False  # part of her chart is under a record that is not here
    resources: list[Clinical] = field(
        default_factory=list
    )  # each once; a document holds its Binaries' content
    medications: list[Medication] = field(default_factory=list)  # the newest last
    replaced: list[Clinical] = field(default_factory=list)  # other copies, which references may still name
    unowned: list[Clinical] = field(default_factory=list)  # resources whose patient cannot be identified
    other_patients_types: set[type] = field(default_factory=set)  # the types of other patients' resources


def own_patients(record: Record) -> Owned:
    """Her Patient resource and those merged into it, without her other resources. Raises `NoPatient`."""
    everybody = [each for each in record.resources if type(each) is Patient]
    survivors = survivors_among(everybody, record.base)
    own_id = survivors.get(record.patient_id, record.patient_id)
    others = {old: new for old, new in survivors.items() if new == own_id}
    people = [each for each in everybody if (id_ := patient_id(each)) == own_id or id_ in others]
    newest = {patient_id(each): each for each in _oldest_first(people)}
    if own_id not in newest:
        raise NoPatient
    return Owned(
        newest.pop(own_id),
        Patients(people, record.base, others),
        [newest[id_] for id_ in sorted(newest)],
        tuple(sorted(others)),
        _has_unread_links(record, people, others),
    )


def own_ids(record: Record) -> tuple[str, ...]:
    """Of her Patient and of those merged into it. Empty if her Patient is not there."""
    try:
        owned = own_patients(record)
    except NoPatient:
        return ()
    return patient_id(owned.patient), *owned.other_ids


def _has_unread_links(record: Record, people: list[Patient], other_ids: Iterable[str]) -> bool:
    """Whether a merge links to a record that is unidentifiable, shared with another patient, or not here."""
    links = [(patient, other) for patient in people for _, other in merge_links(patient)]
    if not links:
        return False
    resolve = Patients(people, record.base).owner
    unread = {linked_id(patient, other, resolve, record.base) for patient, other in links}
    unread.difference_update(map(patient_id, people))
    if not unread.issubset(other_ids):
        return True
    # A server may drop a retired Patient and still give its resources. Observations and documents are not
    # counted, because screening keeps only some of them and must agree with `assess`.
    for resource in record.resources if unread else ():
        if (
            isinstance(resource, Clinical)
            and resource.subject
            and type(resource) not in (Observation, DocumentReference)
            and not resource.id.startswith(STORED_PREFIX)
        ):
            unread.discard(split_reference(resource.subject.reference)[1].removeprefix("Patient/"))
    return bool(unread)


def own_resources(record: Record) -> Owned:
    """Raises `NoPatient`."""
    owned = own_patients(record)
    usual = f"Patient/{record.patient_id}"
    hers: list[Clinical] = []
    medications = [each for each in record.drafts if isinstance(each, Medication)]
    binaries: list[Binary] = []
    for resource in with_one_copy(record.resources):
        if isinstance(resource, Clinical):
            subject = resource.subject
            if (subject and subject.reference == usual) or owned.patients.owner(subject):
                hers.append(resource)
            elif owned.patients.names_a_stranger(subject):
                owned.other_patients_types.add(type(resource))
            elif type(resource) is not DocumentReference:  # a document need not be about any patient
                owned.unowned.append(resource)
        elif isinstance(resource, Medication):
            medications.append(resource)
        elif isinstance(resource, Binary):
            binaries.append(resource)
    ids = {each.id for each in hers}
    if len(ids) < len(hers) or "" in ids:
        hers, owned.replaced = _newest_and_older(hers)
    if binaries:
        papers = papers_among(hers)
        keys = {each.key for each in papers}
        newest = {(each.id, each.full_url): each for each in _oldest_first(binaries)}
        wanted = [each for each in newest.values() if may_be_hers(each, owned.patients, keys)]
        filled = with_binaries(papers, wanted, record.base)
        hers = [next(filled) if isinstance(each, Paper) else each for each in hers]
    owned.resources, owned.medications = hers, _oldest_first(medications)
    return owned


def _newest_and_older(resources: list[Clinical]) -> tuple[list[Clinical], list[Clinical]]:
    """The copy of each resource that counts, and its other copies."""
    copies: dict[tuple[type, str], list[Clinical]] = {}
    for resource in resources:
        if not (resource.id or resource.full_url):
            resource = _named_by_content(resource)
        copies.setdefault((type(resource), resource.id or resource.full_url), []).append(resource)
    ordered = list(map(_oldest_first, copies.values()))
    return [each[-1] for each in ordered], [older for each in ordered for older in each[:-1]]


def may_be_hers(binary: Binary, patients: Patients, documents: set[str]) -> bool:
    """A Binary belongs to the document that links to it, unless it says that it is somebody else's."""
    key = split_reference(binary.security_context.reference)[1] if binary.security_context else ""
    if key.startswith("Patient/"):
        return bool(patients.owner(binary.security_context))
    return key in documents or not key.startswith(("DocumentReference/", "DiagnosticReport/"))


def _named_by_content(resource: _Resource) -> _Resource:
    """Give it an id from its content, so that two resources with no id are not taken for one."""
    digest = sha256(msgspec.json.encode(resource)).hexdigest()[:16]
    return msgspec.structs.replace(resource, id=f"no-id-{digest}")


def _oldest_first(copies: list[_Resource]) -> list[_Resource]:
    return sorted(copies, key=newness) if len(copies) > 1 else copies


def newness(resource: Base) -> tuple[float, int, str, bool, bytes]:
    """The newer copy wins, then a retraction. Content breaks a tie, so the input's order does not matter."""
    meta = resource.meta
    try:
        updated = dates.parse(meta.last_updated if meta else "")
    except dates.BadDate:
        updated = None
    version = meta.version_id if meta else ""
    retracted = getattr(resource, "status", "") in VOID or (
        isinstance(resource, Condition) and is_ruled_out(resource)
    )
    return dates.time_of(updated), len(version), version, retracted, msgspec.json.encode(resource)
