"""From a FHIR server to a folder that is ready to screen, and nothing left on disk afterwards.

<export_dir>/<ehr>-<source>/
    kept.sqlite     --since only: the cohort as of the last run that fully succeeded
    job/job.json    the current export, so that a later run can carry on with it
    job/files/      its files
    job/work/       scratch, and the next kept.sqlite
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from cds_service.console import counted
from cds_service.ehr.bulk import disk
from cds_service.ehr.bulk.baseline import Baseline, Row, Stale, fingerprint, opened, read_baseline
from cds_service.ehr.bulk.binaries import Unfetched, add_binaries, unfetched_in
from cds_service.ehr.bulk.changes import apply_changes, read_members
from cds_service.ehr.bulk.download import download
from cds_service.ehr.bulk.folder import Folder
from cds_service.ehr.bulk.job import (
    CHECK_GROUP,
    Failed,
    Gone,
    Job,
    NeedsFullExport,
    is_stale,
    kick_off,
    release,
)
from cds_service.ehr.bulk.merged import add_missing_records, only_patients
from cds_service.ehr.bulk.pacing import Say
from cds_service.ehr.bulk.server import Server, connect
from cds_service.ehr.bulk.source import ESSENTIAL, Source, backend_of, source_of
from cds_service.ehr.client import FhirClient
from cds_service.ehr.records import read_drugs
from cds_service.ehr.scopes import documents_refused, unsearchable
from cds_service.errors import TryLater, UserError
from cds_service.exports.folder import survey
from cds_service.exports.gather import Scan, gather
from cds_service.exports.settled import Lines, split_settled
from cds_service.exports.workers import Workers, start
from cds_service.files import private
from cds_service.files.results import disk_errors
from cds_service.site.settings import EhrSettings, Settings
from fhir_mappings.chart.ownership import own_patients
from fhir_mappings.chart.record import Record
from fhir_mappings.chart.searches import unresolved_drugs
from fhir_mappings.terminology.codes import Codes

_KEPT = "kept.sqlite"
_BUSY = "Another run is screening this source. Try again when it has finished."


@dataclass
class Exported:
    folder: Path
    scan: Scan  # of the download, so that screening need not read it again
    problems: list[str] = field(default_factory=list)  # beyond those that the folder's manifest shows
    next_kept: Path | None = None
    settled: Iterable[Lines] = ()  # what --since kept and the folder lacks. It can be read once


@contextmanager
def exported(
    settings: Settings,
    ehr: EhrSettings | None,
    address: str,
    codes: Codes,
    *,
    since: bool,
    say: Say,
    workers: int = 1,
    quiet: bool = True,
) -> Iterator[Exported]:
    """If the block raises, the download stays for the next run. Otherwise it is deleted.

    The download is scanned by `workers` processes, which show their progress unless `quiet`.
    """
    ehr, backend = backend_of(ehr)
    source = source_of(address, ehr.fhir_base, backend)

    async def fetch(home: Path) -> Exported:
        async with connect(settings, ehr, say) as server:
            return await _Run(server, source, codes, home, since, workers, quiet).fetch()

    with disk.held_folder(settings, ehr, disk.short_hash(source.url), if_busy=_BUSY) as home:
        try:
            with disk_errors():
                export = asyncio.run(fetch(home))
            yield export
            with disk_errors():
                if export.next_kept:
                    export.next_kept.replace(home / _KEPT)
                elif not since:
                    (home / _KEPT).unlink(missing_ok=True)
                _forget(home / "job")
        finally:
            disk.remove(home / "job" / "work")


def _forget(job_folder: Path) -> None:
    # The job goes first, so that a kill cannot leave it naming files that are gone.
    (job_folder / "job.json").unlink(missing_ok=True)
    disk.remove(job_folder)


class _Run:
    def __init__(
        self, server: Server, source: Source, codes: Codes, home: Path, since: bool, workers: int, quiet: bool
    ) -> None:
        self.server, self.source, self.codes, self.since = server, source, codes, since
        self.say, self.workers, self.quiet = server.say, workers, quiet
        self.kept, self.job_folder = home / _KEPT, home / "job"
        self.token = server.token(source.types, "rs", server.backend.extra_scopes)
        self.fingerprint = fingerprint(source, codes)
        self.members: frozenset[str] | None = None

    async def fetch(self) -> Exported:
        if self.since:
            try:
                await self._read_members()
                days = self.server.backend.full_export_days
                return await self._fetch(read_baseline(self.kept, self.fingerprint, days))
            except NeedsFullExport as why:
                self.say(f"Making a full export, because {why}.")
                self.kept.unlink(missing_ok=True)
        return await self._fetch(None)

    async def _read_members(self) -> None:
        if self.source.group:
            # Its own token, so that a client without this scope can still export.
            token = self.server.token(["Group"], "r")
            try:
                self.members = await read_members(self.server.rest(token), self.source.group)
            except TryLater:
                raise
            except UserError:
                raise NeedsFullExport("the EHR gave no token to read the Group's members") from None

    async def _fetch(self, baseline: Baseline | None) -> Exported:
        if job := await self._resumed(baseline):
            try:
                return await self._finish(job, baseline)
            except Gone:
                self.say("That export has expired on the server.")
        since = baseline.transaction_time if baseline else None
        self.say(f"Starting an export of the changes since {since}." if since else "Starting an export.")
        types = baseline.types if baseline else self.source.types
        job = await kick_off(self.server, self.token, self.source, types, since)
        job.members = self.members
        job.save(self.job_folder)
        if refused := [kind for kind in types if kind not in job.types]:
            self.say(f"The EHR does not export {', '.join(refused)} to this client: they are unknown.")
        return await self._finish(job, baseline)

    async def _resumed(self, baseline: Baseline | None) -> Job | None:
        if job := Job.load(self.job_folder):
            fits = job.since is None or (baseline and job.since == baseline.transaction_time)
            # One that began before documents were asked for may have been weeks in the making.
            same_types = self.source.types in (job.asked, (*job.asked, "DocumentReference"))
            if fits and same_types and not is_stale(job, self.job_folder):
                self.say("Carrying on with the export that an earlier run started.")
                return job
            if not job.download:
                await release(self.server, self.token, job)
        _forget(self.job_folder)
        return None

    async def _finish(self, job: Job, baseline: Baseline | None) -> Exported:
        files, work = self.job_folder / "files", self.job_folder / "work"
        if not job.download:
            try:
                job.download = await download(self.server, self.token, job, files)
            except (Gone, Failed):
                await release(self.server, self.token, job)
                _forget(self.job_folder)
                raise
            job.save(self.job_folder)
            await release(self.server, self.token, job)
        folder = Folder.of(files, job.download)
        for kind, why in job.download.failed.items():
            self.say(f"The export of {kind} failed: {why}.")
            if kind in ESSENTIAL and kind not in folder.types and not job.since:
                _forget(self.job_folder)
                raise TryLater(f"Nobody can be screened without {kind}. The EHR's own log should say more.")
        if not job.since and not any(file.count for file in folder.files):
            # Some servers accept any Group's id, and export nothing for one that they do not have.
            _forget(self.job_folder)
            group = self.source.group
            raise UserError(
                f"The export of {group} is empty: it has no members, or there is no such Group. {CHECK_GROUP}"
                if group
                else "The export is empty. Check fhir_base, and which patients this client may see."
            )

        disk.remove(work)
        private.folder(work)
        if not (baseline and job.since):
            return await self._complete(job, folder, work, None)
        with opened(self.kept) as kept:
            client = self._history_client()
            await self.token()  # a run that carries on may not have had one yet
            stale = await apply_changes(
                client, self.token.granted, folder, kept, baseline, job.members, self.codes, self.say
            )
        export = await self._complete(job, folder, work, baseline)
        if export.next_kept:
            with opened(export.next_kept) as store:
                for row in self._settled(stale):
                    if export.scan.chart_of(row.patient):
                        store.add_row(row, settled=True)
        export.settled = (Lines(row.patient, row.lines) for row in self._settled(stale))
        return export

    def _settled(self, stale: Stale) -> Iterator[Row]:
        with opened(self.kept) as kept:
            yield from kept.settled(stale)

    async def _complete(self, job: Job, folder: Folder, work: Path, baseline: Baseline | None) -> Exported:
        """Go through the cohort's records, for the drugs and attachments that they refer to, and for what --since keeps."""
        folder.write_manifest()
        with start(self.workers, work) as workers:
            gathered = gather(survey(folder.path), self.codes, replace(workers, quiet=self.quiet))
        coverage = gathered.coverage
        if baseline and (coverage.doubted or coverage.unidentified):
            raise NeedsFullExport("not every change can be matched to a patient")
        next_baseline = Baseline(
            self.fingerprint,
            folder.download.transaction_time,
            baseline.full_at if baseline else time.time(),
            job.types,
            folder.types,
            job.members,
            frozenset(gathered.replacements).union(baseline.merges if baseline else ()),
        )
        # A Group that does not list the patients in its own export cannot say who has left it.
        followable = not self.source.group or (job.members or frozenset()).issuperset(gathered.cohort)
        keeping = self.since and followable and bool(next_baseline.transaction_time)
        drugs: set[str] = set()
        partly_exported: list[Record] = []
        unfetched: list[Unfetched] = []

        with opened(work / _KEPT) if keeping else nullcontext() as store:

            def read(records: Iterator[Record]) -> None:
                for record in records:
                    drugs.update(unresolved_drugs(record.resources))
                    unfetched.extend(unfetched_in(record, self.codes))
                    if own_patients(record).unread_links:
                        partly_exported.append(only_patients(record))
                    if store:
                        settled, rest = split_settled(record, self.codes)
                        store.add(record.patient_id, rest)
                        store.add(record.patient_id, settled, settled=True)

            if store:
                store.create(next_baseline)
            gathered.map("", read, Workers(1, work, quiet=True))
        # These are not kept for --since, because no later export would report changes to them.
        for merged in await self._add_merged(job, folder, partly_exported):
            drugs |= unresolved_drugs(merged.resources)
            unfetched += (replace(each, patient="") for each in unfetched_in(merged, self.codes))
        await self._add_binaries(folder, unfetched, work / _KEPT if keeping else None)

        export = Exported(folder.path, gathered.scan)
        if unread := await self._add_drugs(folder, drugs):
            if baseline and "Medication" in baseline.exported:
                raise NeedsFullExport("a drug that the changes refer to cannot be read")
            export.problems.append(
                f"{counted(unread, 'Medication')} could not be read: those drugs are unknown."
            )
        if keeping and (export.problems or coverage.warnings or folder.download.failed):
            self.say("Something is missing from this export, so the next --since run will ask for it again.")
        elif keeping:
            export.next_kept = work / _KEPT
        elif self.since:
            self.say("Nothing is kept for --since: the server does not say enough to follow its changes.")
        return export

    async def _add_merged(self, job: Job, folder: Folder, records: list[Record]) -> list[Record]:
        if not records:
            return []
        await self.token()
        if unsearchable(self.token.granted) & folder.types:
            return []
        self.say(f"Reading the merged records of {counted(len(records), 'patient')}, which the export lacks.")
        return await add_missing_records(self._history_client(), folder, records, job.types, self.codes)

    def _history_client(self) -> FhirClient:
        """No clinician is waiting here, so a search may run to many more pages."""
        client = self.server.rest(self.token)
        client.limits = client.limits.model_copy(update={"pages": 2000})
        return client

    async def _add_binaries(self, folder: Folder, waiting: list[Unfetched], kept: Path | None) -> None:
        """A report that cannot be had is unreadable in its own chart, and is no fault of the run."""
        if not (reports := sum(len(each.texts) for each in waiting)) or not self.server.backend.documents:
            return
        await self.token()
        if "Binary" in documents_refused(self.token.granted):
            self.say(
                f"The client has no scope to read Binary, so {counted(reports, 'pathology report')} cannot be read."
            )
            return
        self.say(f"Reading {counted(reports, 'pathology report')} that the export only links to.")
        with opened(kept) if kept else nullcontext() as store:
            missed = await add_binaries(self.server.rest(self.token), folder, waiting, store)
        if missed:
            self.say(f"{counted(missed, 'pathology report')} could not be fetched.")

    async def _add_drugs(self, folder: Folder, references: set[str]) -> int:
        """Returns how many could not be read."""
        if not references or "Medication" not in self.source.types:
            return 0
        self.say(f"Reading {counted(len(references), 'drug')} that the export only refers to.")
        drugs = (await read_drugs(self.server.rest(self.token), references)).resources
        if drugs:
            folder.add("Medication", "read", map(msgspec.json.encode, drugs))
            folder.write_manifest()
        return max(len(references) - len(drugs), 0)
