"""From an export to each cohort patient's record, in bounded memory. `screen`, `readiness` and `extract`
differ only in what they do with the records.

1. Find the cohort (cohort.py).
2. Scan the export once, and spill the cohort's resources by patient (scan.py).
3. Add the Medications and Binaries that they refer to.
4. Hand each bucket's records to the caller's job.

The first lines of a file say which types it holds. If the scan finds a Condition or Patient where none was
expected, the steps are repeated with that knowledge. So they are if it kept an outdated version (repeats.py).
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import TypeVar

from cds_service.errors import UserError
from cds_service.exports import spill
from cds_service.exports.cohort import Cohort, find_cohort
from cds_service.exports.coverage import Coverage, coverage_of, damage_of
from cds_service.exports.folder import DataFile, Export
from cds_service.exports.ndjson import Census
from cds_service.exports.pieces import plan, tapering
from cds_service.exports.repeats import among_repeats
from cds_service.exports.scan import Links, Scanned, Scanner, keep_linked
from cds_service.exports.settled import Lines
from cds_service.exports.spill import Extent
from cds_service.exports.versions import Copy
from cds_service.exports.workers import Workers
from fhir_mappings.chart.record import Record
from fhir_mappings.fhir.decode import DOCUMENT_TYPES, RESOURCE_TYPES, Broken
from fhir_mappings.fhir.merges import Replacement
from fhir_mappings.fhir.resources import Binary, Clinical, Medication, Resource
from fhir_mappings.readers.medications import DEEPEST
from fhir_mappings.terminology.codes import Codes

T = TypeVar("T")

_BUCKET_BYTES = 8 << 20  # of the export as stored; a bucket holds the cohort's share of that
_BUCKETS_PER_WORKER = 16  # at least, so that workers finish together
_LINKED = frozenset({"Medication", "Binary"})


@dataclass(slots=True)
class Bucket:
    extents: list[Extent] = field(default_factory=list)
    broken: dict[str, list[Broken]] = field(default_factory=dict)  # by patient


@dataclass(frozen=True, slots=True)
class Scan:
    """The first two steps, which read every line."""

    files: list[DataFile]
    cohort: Cohort
    bucket_of: dict[str, int]
    parts: list[Scanned]

    def censuses(self) -> list[Census]:
        censuses = [Census() for _ in self.files]
        for part in self.parts:
            for index, census in part.censuses.items():
                censuses[index].add(census)
        return censuses

    def chart_of(self, patient: str) -> str | None:
        """The id of the cohort's chart that this Patient is part of."""
        owner = self.cohort.owners.survivors.get(patient, patient)
        return owner if owner in self.bucket_of else None

    def holding(self, kind: str) -> dict[int, DataFile]:
        return {
            index: self.files[index] for index, census in enumerate(self.censuses()) if census.lines[kind]
        }


@dataclass(slots=True)
class Gathered:
    """The cohort's resources, spilled and ready."""

    scan: Scan
    buckets: list[Bucket]
    anybodys: list[Broken]
    coverage: Coverage

    @property
    def cohort(self) -> list[str]:
        return self.scan.cohort.ids

    @property
    def replacements(self) -> set[Replacement]:
        return self.scan.cohort.replacements

    def add(self, extents: Sequence[Extent]) -> None:
        for extent in extents:
            self.buckets[extent.bucket].extents.append(extent)

    def map(
        self,
        title: str,
        job: Callable[[Iterator[Record]], T],
        workers: Workers,
        meanwhile: Callable[[], object] = object,
    ) -> list[T]:
        """Run `job` on runs of records. They, and the results, are in order of patient id."""
        tasks = [self.buckets[start:stop] for start, stop in tapering(len(self.buckets), workers.count)]
        complete = RESOURCE_TYPES - self.coverage.gaps.keys()
        step = partial(_run_job, job, complete, self.anybodys, self.coverage.exported_on)
        return workers.map(title, step, tasks, meanwhile)


def gather(
    export: Export,
    codes: Codes,
    workers: Workers,
    *,
    keep_all: bool = False,
    stored: Iterable[Resource] = (),
    settled: Iterable[Lines] = (),
    earlier: Scan | None = None,
) -> Gathered:
    """`stored` are the answers that our own store holds, for anybody. `settled` were kept from an earlier export.

    `earlier` is a scan of this export with the same codes and `keep_all`, whose scratch folder is still there.
    Files may have been added since.
    """
    export = _without_documents(export)
    scan = (earlier and _extended(earlier, export.files, codes, workers)) or _scan(
        export.files, codes, workers, keep_all
    )
    export, censuses = replace(export, files=scan.files), scan.censuses()
    damage = damage_of(export, scan.parts, censuses)
    gathered = Gathered(
        scan,
        [Bucket() for _ in range(max(scan.bucket_of.values(), default=-1) + 1)],
        [each for each in damage.anybodys if each.type not in DOCUMENT_TYPES],
        coverage_of(export, scan.cohort, censuses, damage),
    )
    for patient, broken in damage.owned.items():
        gathered.buckets[scan.bucket_of[patient]].broken[patient] = broken
    for part in scan.parts:
        gathered.add(part.extents)
    others, owners = spill.Spill(workers.scratch, scan.bucket_of), scan.cohort.owners
    for resource in stored:
        if isinstance(resource, Clinical) and (owner := owners.owner(resource.subject)) in scan.bucket_of:
            others.add(owner, resource)
    for patient, lines in settled:
        if owner := scan.chart_of(patient):
            others.add_lines(owner, lines)
    gathered.add(others.flush())
    _add_linked("Reading drugs", Medication, [part.drugs for part in scan.parts], gathered, workers)
    _add_linked("Reading attachments", Binary, [part.binaries for part in scan.parts], gathered, workers)
    return gathered


def _add_linked(
    title: str, kind: type[Medication | Binary], found: list[Links], gathered: Gathered, workers: Workers
) -> None:
    scan = gathered.scan
    tasks = plan(scan.holding(kind.__name__).items(), workers.count)
    for _ in range(DEEPEST):  # the drugs, and then their ingredients
        if not tasks or not any(found):
            return
        links = Links(list)
        for some in found:
            for name, patients in some.items():
                links[name] += patients
        found = []
        step = partial(keep_linked, kind, links, scan.bucket_of, workers.scratch)
        for extents, ingredients in workers.map(title, step, tasks):
            gathered.add(extents)
            found.append(ingredients)


def _without_documents(export: Export) -> Export:
    """Ids are unique within one export, but not from one Bundle to the next, so Bundles cannot be pooled."""
    documents = [file for file in export.files if not file.ndjson]
    for file in documents:
        if file.starts_with & (RESOURCE_TYPES | {"Bundle"}):
            raise UserError(
                f"{file.path} is a Bundle or other JSON document. A bulk export is NDJSON, with one resource "
                "on each line. `onco-cds assess` reads Bundles."
            )
    files = [file for file in export.files if file.ndjson]
    if not files:
        raise UserError("Found no NDJSON file of FHIR resources to read.")
    return replace(export, files=files, ignored=export.ignored + [file.name for file in documents])


def _starting_with(kind: str, files: list[DataFile]) -> dict[int, DataFile]:
    """Where to look first. A file that mixes types from its start may hold anything."""
    return {
        index: file
        for index, file in enumerate(files)
        if len(file.starts_with) != 1 or file.starts_with <= {kind, "Bundle"}
    }


def _scan(files: list[DataFile], codes: Codes, workers: Workers, keep_all: bool) -> Scan:
    size = sum(file.path.stat().st_size for file in files)

    def scan_with(files: list[DataFile], holding: Mapping[str, Iterable[int]]) -> Scan:
        places = {kind: {index: files[index] for index in indexes} for kind, indexes in holding.items()}
        cohort = find_cohort(places, codes, workers)
        count = min(max(size // _BUCKET_BYTES, workers.count * _BUCKETS_PER_WORKER), len(cohort.ids))
        bucket_of = {patient: rank * count // len(cohort.ids) for rank, patient in enumerate(cohort.ids)}
        return _with_files(Scan([], cohort, bucket_of, []), files, codes, workers, keep_all)

    expected = {kind: _starting_with(kind, files) for kind in ("Condition", "Patient")}
    scan = scan_with(files, expected)
    found = {kind: scan.holding(kind) for kind in expected}
    if any(found[kind].keys() - expected[kind].keys() for kind in found):
        scan = scan_with(files, found)
    kept = [each for part in scan.parts for each in part.kept_ids]
    every = [each for part in scan.parts for each in part.every_id]
    outdated = among_repeats(_scanner(scan, codes, workers, keep_all).misleading, kept, every, workers)
    return scan_with(_without(outdated, files), found) if outdated else scan


def _without(outdated: list[Copy], files: list[DataFile]) -> list[DataFile]:
    by_file: list[dict[str, list[Resource]]] = [{} for _ in files]
    for copy in outdated:
        by_file[copy.file].setdefault(copy.resource.id, []).append(copy.resource)
    return [replace(file, outdated=some) for file, some in zip(files, by_file, strict=True)]


def _extended(earlier: Scan, files: list[DataFile], codes: Codes, workers: Workers) -> Scan | None:
    """None unless the only new files are of Medications and Binaries, which cannot change the cohort."""
    scanned = set(earlier.files)
    added = [file for file in files if file not in scanned]
    if not scanned.issubset(files) or not all(file.starts_with <= _LINKED for file in added):
        return None
    if not added:
        return earlier
    scan = _with_files(earlier, added, codes, workers, keep_all=False)
    return scan if all(each.lines.keys() <= _LINKED for each in scan.censuses()[len(scanned) :]) else None


def _scanner(scan: Scan, codes: Codes, workers: Workers, keep_all: bool) -> Scanner:
    return Scanner(
        scan.bucket_of, scan.cohort.owners, scan.cohort.misshapen, codes, workers.scratch, keep_all
    )


def _with_files(scan: Scan, files: list[DataFile], codes: Codes, workers: Workers, keep_all: bool) -> Scan:
    scanner = _scanner(scan, codes, workers, keep_all)
    parts = workers.map("Reading the export", scanner, plan(enumerate(files, len(scan.files)), workers.count))
    return replace(scan, files=scan.files + files, parts=scan.parts + parts)


def _run_job(
    job: Callable[[Iterator[Record]], T],
    complete: frozenset[str],
    anybodys: list[Broken],
    exported_on: date | None,
    buckets: list[Bucket],
) -> T:
    def records() -> Iterator[Record]:
        for bucket in buckets:
            for patient, resources in spill.read(bucket.extents):
                broken = [*bucket.broken.get(patient, ()), *anybodys]
                yield Record(patient, resources, complete, broken, fills_as_of=exported_on)

    return job(records())
