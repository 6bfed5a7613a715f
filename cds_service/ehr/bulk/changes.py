"""`--since`: the kept cohort, less what changed or left, plus the whole history of anyone new to it.

The result must be what a full export would give. Wherever that is in doubt, this raises `NeedsFullExport`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from typing import TypeVar

import msgspec
from msgspec import Struct

from cds_service.console import counted
from cds_service.ehr.bulk.baseline import Baseline, Kept, Stale
from cds_service.ehr.bulk.folder import Folder
from cds_service.ehr.bulk.job import NeedsFullExport
from cds_service.ehr.bulk.pacing import Say, for_each
from cds_service.ehr.bulk.source import ESSENTIAL
from cds_service.ehr.client import FhirClient, FhirError
from cds_service.ehr.merged_records import Fetched
from cds_service.ehr.records import read_record
from cds_service.ehr.scopes import unsearchable
from cds_service.exports import ndjson
from cds_service.exports.completeness import Deletions
from cds_service.files.encoding import UNREADABLE, json_as
from fhir_mappings.chart.record import Record
from fhir_mappings.chart.relevance import worth_keeping
from fhir_mappings.chart.searches import searches
from fhir_mappings.chart.tumours import is_cancer
from fhir_mappings.fhir.attachments import binary_keys
from fhir_mappings.fhir.decode import decode_lines
from fhir_mappings.fhir.merges import linked_to, merge_links, replacements
from fhir_mappings.fhir.references import split_reference
from fhir_mappings.fhir.resources import (
    Condition,
    DiagnosticReport,
    DocumentReference,
    Medication,
    Patient,
    Period,
    Reference,
    Resource,
)
from fhir_mappings.terminology.codes import Codes

R = TypeVar("R", bound=Resource)

_MOST_LOOKED_UP = 1000  # beyond this many patients, an export loads the server less than searches


class _Member(Struct):
    entity: Reference
    inactive: bool = False
    period: Period = msgspec.field(default_factory=Period)


class _Group(Struct):
    member: list[_Member]


class _Key(Struct, rename="camel"):
    resource_type: str
    id: str


async def read_members(client: FhirClient, group: str) -> frozenset[str]:
    """Changes alone show neither who has left a Group nor the old diagnoses of someone who has joined."""
    try:
        members = msgspec.json.decode((await client.request("GET", group)).body, type=_Group).member
    except FhirError as error:
        raise NeedsFullExport(f"the Group's members cannot be read ({error})") from None
    except UNREADABLE:
        raise NeedsFullExport("the Group does not list its members") from None
    today = datetime.now(UTC).date().isoformat()
    return frozenset(
        _patient_id(member.entity)
        for member in members
        if not member.inactive
        and member.period.start[:10] <= today
        and today[: len(member.period.end)] <= member.period.end
    )


def _patient_id(reference: Reference | None) -> str:
    kind, _, id_ = split_reference(reference.reference if reference else "")[1].partition("/")
    if kind != "Patient" or not id_:
        raise NeedsFullExport("the server names a patient by something other than an id")
    return id_


async def apply_changes(
    client: FhirClient,
    granted: str,
    folder: Folder,
    kept: Kept,
    baseline: Baseline,
    members: frozenset[str] | None,
    codes: Codes,
    say: Say,
) -> Stale:
    """Add to a folder of changes what makes it a whole export of the cohort, but for the settled resources."""
    if added := folder.types - baseline.exported:
        raise NeedsFullExport(f"the server has begun to export {min(added)}")
    known, held = kept.patients(), kept.records()
    stale = Stale(set(_superseded(folder)), set() if members is None else known - members)
    joined = (members or frozenset()).difference(baseline.members or ())
    # A merge brings the other record's history with it, whichever of the two has the diagnosis.
    merges = baseline.merges | replacements(_resources(folder, Patient), _patient_id)
    cancers = (each for each in _resources(folder, Condition) if is_cancer(each, codes))
    newcomers = {_patient_id(each.subject) for each in cancers} - held
    linked = (linked_to(newcomers, merges) | linked_to(held, merges - baseline.merges)) - held
    newcomers |= linked if members is None else linked & members
    if len(newcomers | joined) > _MOST_LOOKED_UP:
        raise NeedsFullExport(f"over {_MOST_LOOKED_UP:,} patients are new")
    if (newcomers or joined - known) and (hidden := unsearchable(granted) & baseline.exported):
        raise NeedsFullExport(f"the client's scopes do not let it search a new patient's {min(hidden)}")

    histories: defaultdict[str, list[bytes]] = defaultdict(list)  # the newcomers', by type

    async def history(patient: str, types: Collection[str], exported: Collection[str]) -> list[Resource]:
        return as_exported((await search_history(client, patient, types, codes)).record, exported)

    async def check(patient: str) -> None:
        for found in await history(patient, ESSENTIAL, ESSENTIAL):
            diagnosed = isinstance(found, Condition) and is_cancer(found, codes)
            if diagnosed or (isinstance(found, Patient) and any(merge_links(found))):
                newcomers.add(patient)

    async def add(patient: str) -> None:
        for resource in await history(patient, baseline.types, baseline.exported):
            if worthy := worth_keeping(resource, codes):
                histories[type(worthy).__name__].append(msgspec.json.encode(worthy))

    await for_each(sorted(joined - newcomers - known), check)
    if newcomers:
        say(f"Reading the history of {counted(len(newcomers), 'patient')} new to the cohort.")
    await for_each(sorted(newcomers), add)
    for kind in sorted(baseline.exported | {"Binary"}):
        folder.add(kind, "kept", chain(kept.lines(kind, stale), histories[kind]))
    return stale


def _superseded(folder: Folder) -> Iterator[str]:
    """The `Type/id` of everything changed or deleted."""
    for file in folder.files:
        for line in ndjson.lines_of(folder.path / file.name):
            if key := json_as(_Key, line):  # screening reports a line that cannot be read
                yield f"{key.resource_type}/{key.id}"
    # A corrected report may keep the address of its attachment.
    for report in _resources(folder, DiagnosticReport):
        yield from binary_keys(report)
    for document in _resources(folder, DocumentReference):
        yield from binary_keys(document)
    for name in folder.download.deletions:
        for line in ndjson.nonblank_lines(folder.path / name):
            if (deletions := json_as(Deletions, line)) is None:
                raise NeedsFullExport("the list of deletions cannot be read")
            yield from deletions.keys


def _resources(folder: Folder, kind: type[R]) -> Iterator[R]:
    for file in folder.files:
        if file.type == kind.__name__:
            for _, block in ndjson.blocks(folder.path / file.name):
                yield from (each for each in decode_lines(block).resources if isinstance(each, kind))


async def search_history(client: FhirClient, patient: str, types: Collection[str], codes: Codes) -> Fetched:
    # Observations and documents are not narrowed by code, just as in an export.
    wanted = [
        replace(search, template=search.template.partition("&")[0], for_text=False)
        for search in searches(codes)
        if search.type in types and not (search.for_text and search.type == "Observation")
    ]
    return await read_record(client, patient, codes, searches=wanted, follow_links=False)


def as_exported(record: Record, exported: Collection[str]) -> list[Resource]:
    if record.broken or not record.complete.issuperset(exported):
        raise NeedsFullExport("a new patient's history cannot be read in full by searching")
    history: list[Resource] = [each for each in record.resources if not isinstance(each, Medication)]
    if added := {type(resource).__name__ for resource in history}.difference(exported):
        raise NeedsFullExport(f"a new patient has the first {min(added)}")
    for resource in history:
        resource.full_url = ""  # an export has none
    return history
