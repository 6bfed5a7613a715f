"""Files and folders of FHIR as patients' records, for `assess`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from cds_service.errors import UserError
from cds_service.exports.folder import Export, read_ndjson, survey
from cds_service.exports.ndjson import open_data
from cds_service.exports.versions import Copy, without_outdated
from fhir_mappings.chart.record import Record, split_records
from fhir_mappings.fhir.attachments import Paper, binary_keys
from fhir_mappings.fhir.decode import RESOURCE_TYPES, NotFhir, Page, decode_page
from fhir_mappings.fhir.merges import survivors_among
from fhir_mappings.fhir.references import patient_id
from fhir_mappings.fhir.resources import Binary, Patient
from fhir_mappings.text.encoding import text_of

MAX_DOCUMENT_MB = 512


@dataclass(slots=True)
class Charts:
    records: list[Record] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # files that gave nothing
    warnings: list[str] = field(default_factory=list)


def read_charts(paths: list[Path]) -> Charts:
    """Each folder is one export, and the files named directly are one more."""
    charts, loose = Charts(), Export()
    exports = [(loose, ", ".join(str(path) for path in paths if not path.is_dir()))]
    for path in paths:
        try:
            export = survey(path)
            if path.is_dir():
                exports.append((export, str(path)))
                charts.warnings += (
                    f"{name} is not FHIR, and was left out" for name in export.ignored if ".json" in name
                )
            elif export.files:
                loose.files += export.files
            else:
                _document(path)
                raise UserError(f"{path} holds no FHIR resources")
        except UserError as error:
            charts.errors.append(str(error))
    people: dict[tuple[str, str], Record] = {}
    for export, name in exports:
        errors = len(charts.errors)
        try:
            records = _records(export, charts)
        except UserError as error:
            charts.errors.append(str(error))
            continue
        if not records and len(charts.errors) == errors and (export.files or export is not loose):
            charts.errors.append(f"no readable Patient resource in {name}")
        for record in records:
            _merge(people, record)
    charts.records = _join_merged([people[key] for key in sorted(people)])
    return charts


def _records(export: Export, charts: Charts) -> list[Record]:
    pool, complete = read_ndjson(export)
    charts.warnings += (each.report for each in pool.broken)
    records: list[Record] = []
    for file in export.files:
        if file.ndjson:
            continue
        try:
            page = _document(file.path)
        except UserError as error:
            charts.errors.append(str(error))
            continue
        page.resources = without_outdated([Copy(each) for each in page.resources])
        page.broken = [replace(each, message=f"{file.name}: {each.message}") for each in page.broken]
        charts.warnings += (each.report for each in page.broken)
        if any(isinstance(each, Patient) for each in page.resources):
            # Split on its own, since ids such as Medication/1 mean something else in the next file.
            records += split_records(page, frozenset() if page.next_url else RESOURCE_TYPES - page.withheld)
        else:
            pool.resources += page.resources
            pool.broken += page.broken
            pool.withheld |= page.withheld
    _add_loose_binaries(records, pool)
    if pool.resources or pool.broken:
        # Loose resources join a Bundle's patient, unless two Bundles use that id.
        uses = Counter(record.patient_id for record in records)
        pool.resources += _patients(record for record in records if uses[record.patient_id] == 1)
        records += (
            replace(record, fills_as_of=export.exported_on) for record in split_records(pool, complete)
        )
    # A search's results are often saved apart from the Patient, and its warning holds for her all the same.
    return [replace(record, complete=record.complete - pool.withheld) for record in records]


def _add_loose_binaries(records: list[Record], pool: Page) -> None:
    """A Binary in a file of its own joins the Bundle that links to it, unless several patients' documents do."""
    if not (loose := {each.key: each for each in pool.resources if isinstance(each, Binary)}):
        return
    links = [
        {key for each in resources if isinstance(each, Paper) for key in binary_keys(each)}
        for resources in (pool.resources, *(record.resources for record in records))
    ]
    uses = Counter(key for keys in links for key in keys)
    for record, keys in zip(records, links[1:], strict=True):
        unmet = keys.difference(each.key for each in record.resources if isinstance(each, Binary))
        record.resources += (loose[key] for key in unmet & loose.keys() if uses[key] == 1)


def _patient(record: Record) -> Patient:
    return next(each for each in _patients([record]) if patient_id(each) == record.patient_id)


def _patients(records: Iterable[Record]) -> list[Patient]:
    return [each for record in records for each in record.resources if isinstance(each, Patient)]


def _join_merged(records: list[Record]) -> list[Record]:
    """A retired record may be in another file than its survivor. An id that two people use joins nobody."""
    uses = Counter(record.patient_id for record in records)
    by_id = {record.patient_id: record for record in records if uses[record.patient_id] == 1}
    survivors = survivors_among(_patients(by_id.values()))
    kept = []
    for record in records:
        survivor = by_id.get(survivors.get(record.patient_id, "")) if record.patient_id in by_id else None
        if survivor is None:
            kept.append(record)
            continue
        survivor.resources += record.resources
        survivor.broken = [*survivor.broken, *record.broken]
        survivor.complete &= record.complete
        survivor.fills_as_of = min(filter(None, (survivor.fills_as_of, record.fills_as_of)), default=None)
    return kept


def _merge(people: dict[tuple[str, str], Record], record: Record) -> None:
    """Two files may hold parts of one chart, or two people who happen to share an id."""
    known = people.setdefault((record.patient_id, _patient(record).birth_date), record)
    if known is not record:
        known.resources += record.resources
        known.broken = [*known.broken, *record.broken]
        known.complete |= record.complete


def _document(path: Path) -> Page:
    with open_data(path) as stream:
        data = stream.read(MAX_DOCUMENT_MB * 2**20 + 1)
    if len(data) > MAX_DOCUMENT_MB * 2**20:
        raise UserError(f"{path} is larger than {MAX_DOCUMENT_MB} MB: export it as NDJSON")
    data = text_of(data).encode()
    if not data.strip():
        raise UserError(f"{path} is empty")
    try:
        return decode_page(data)
    except NotFhir as error:
        byte = re.search(r" ?\(byte (\d+)\)", str(error))
        position = int(byte[1]) if byte else len(data.rstrip()) if "truncated" in str(error) else 0
        line = data.count(b"\n", 0, position) + 1
        cause = str(error).replace(byte[0], "") if byte else str(error)
        raise UserError(f"{path}, line {line}: not FHIR JSON ({cause})") from None
