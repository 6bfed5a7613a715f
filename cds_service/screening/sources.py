"""SOURCE, as `screen`, `readiness` and `extract` take it: a folder, or a FHIR server to export from."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from cds_service.console import say
from cds_service.errors import UserError
from cds_service.exports import workers
from cds_service.exports.fills import Fills, read_fills
from cds_service.exports.folder import survey
from cds_service.exports.gather import Gathered, Scan, gather
from cds_service.exports.settled import Lines
from cds_service.exports.workers import Workers
from cds_service.files import results
from cds_service.files.scratch import scratch_folder
from cds_service.site.loading import Site, load_site
from cds_service.site.settings import EhrSettings, Settings, load_settings
from fhir_mappings.fhir.resources import Resource


class OnDisk(NamedTuple):
    folder: Path
    problems: tuple[str, ...] = ()  # of getting it
    scan: Scan | None = None  # made while it was fetched
    settled: Iterable[Lines] = ()  # what --since kept and the folder lacks


@dataclass(frozen=True, slots=True)
class Setup:
    settings: Settings
    ehr: EhrSettings | None
    site: Site
    as_of: date
    is_today: bool
    fills: Fills | None

    @classmethod
    def load(
        cls,
        config: Path | None,
        ehr_id: str | None,
        as_of: datetime | None,
        fills: Path | None,
        fills_as_of: datetime | None,
    ) -> "Setup":
        if fills_as_of and not fills:
            raise UserError("--fills-as-of is the date of a --fills file.")
        settings = load_settings(config)
        ehr = settings.find_ehr(ehr_id)
        site = load_site(settings, ehr)
        today = site.today()
        day, fills_day = as_of.date() if as_of else today, fills_as_of.date() if fills_as_of else None
        table = read_fills(fills, fills_day, max(day, today), site.codes, site.mrn_system) if fills else None
        return cls(settings, ehr, site, day, day == today, table)

    def stored_answers(self) -> Iterator[Resource]:
        settings = self.settings
        if not (self.ehr and settings.has_store):
            return
        from cds_service.store import answers
        from cds_service.store.database import SQLITE_FILE, Store

        # Opening would make an empty store.
        if settings.database_url or (settings.state_dir and (settings.state_dir / SQLITE_FILE).exists()):
            with Store(settings) as store, store.reading() as connection:
                yield from answers.of_everyone(connection, self.ehr.id)

    @contextmanager
    def folder(
        self, source: str, count: int, *, since: bool = False, quiet: bool = False
    ) -> Iterator[OnDisk]:
        """`count` processes scan a server's export as part of fetching it."""
        with _tidy_on(signal.SIGTERM), _tidy_on(signal.SIGHUP):
            if source.lower().startswith(("http://", "https://")):
                from cds_service.ehr.bulk.export import exported

                with exported(
                    self.settings,
                    self.ehr,
                    source,
                    self.site.codes,
                    since=since,
                    say=say,
                    workers=count,
                    quiet=quiet,
                ) as got:
                    yield OnDisk(got.folder, tuple(got.problems), got.scan, got.settled)
            elif since:
                raise UserError("--since needs a FHIR server as the source: a folder is screened as it is.")
            else:
                yield OnDisk(Path(source))

    @contextmanager
    def gathered(self, source: str, count: int | None) -> Iterator[tuple[Gathered, Workers]]:
        """Every resource of the cohort, for the commands that have no output folder to work in."""
        count = count or workers.all_cores()
        with (
            self.folder(source, count, quiet=True) as (folder, problems, *_),
            results.disk_errors(),
            scratch_folder() as scratch,
            workers.start(count, scratch) as pool,
        ):
            gathered = gather(
                survey(folder), self.site.codes, pool, keep_all=True, stored=self.stored_answers()
            )
            yield gathered, pool
        gathered.coverage.problems += problems
        for line in gathered.coverage.lines():
            say(line)


@contextmanager
def _tidy_on(stop: signal.Signals) -> Iterator[None]:
    """A scheduler's time limit, or a closed terminal, would otherwise leave patient data in scratch folders."""
    under_nohup = signal.getsignal(stop) == signal.SIG_IGN
    if under_nohup or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(stop, before)
