from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from cds_service.cli.options import PARTIAL, AsOf, Config, EhrId, FillsAsOf, FillsFile, Source, WorkerCount
from cds_service.errors import UserError


def command(
    source: Source,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write the results.")],
    as_of: AsOf = None,
    workers: WorkerCount = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on a Dask cluster that shares SOURCE and DIR."),
    ] = None,
    since: Annotated[
        bool, typer.Option("--since", help="Export only what changed since the last such run.")
    ] = False,
    write_back: Annotated[
        bool, typer.Option("--write-back", help="Create the RiskAssessments and Tasks on the server.")
    ] = False,
    fills: FillsFile = None,
    fills_as_of: FillsAsOf = None,
    config: Config = None,
    ehr: EhrId = None,
) -> None:
    """Screen a population, and write a worklist of whom to call."""
    from cds_service.console import counted, say
    from cds_service.exports.workers import all_cores
    from cds_service.screening.run import screen_folder
    from cds_service.screening.sources import Setup

    if workers and scheduler:
        raise UserError("Give --workers or --scheduler, not both.")
    setup = Setup.load(config, ehr, as_of, fills, fills_as_of)
    if write_back and not (setup.ehr and setup.ehr.backend):
        raise UserError("--write-back needs an [[ehr]] with an [ehr.backend] table in the settings.")
    with ExitStack() as stack:
        history = None
        if setup.settings.has_store:
            from cds_service.screening.history import History
            from cds_service.store.database import Store

            store = stack.enter_context(Store(setup.settings))
            has_worklist = bool(setup.ehr and setup.ehr.has_worklist)
            history = History(store, setup.ehr.id if setup.ehr else "", setup.is_today, has_worklist)
            stack.enter_context(history.running(out))
        count = workers or all_cores()
        folder, problems, scan, settled = stack.enter_context(setup.folder(source, count, since=since))
        summary = screen_folder(
            folder,
            out,
            setup.site,
            setup.as_of,
            count,
            scheduler=scheduler,
            fills=setup.fills,
            history=history,
            stored=setup.stored_answers(),
            problems=problems,
            scan=scan,
            settled=settled,
        )
    for line in (*summary.coverage.lines(), *(f"Warning: {each}" for each in summary.notices)):
        say(line)
    print(summary.headline(), f"Wrote {out / 'worklist.csv'} and {out / 'report.html'}.", sep="\n")
    partial = summary.partial
    if write_back:
        from cds_service.ehr.bulk import write_back as writing

        written = writing.write_back(setup.settings, setup.ehr, out, say=say)
        print(
            f"Created {counted(written.created, 'resource')} on the server; {written.existing:,} were there."
        )
        for problem in written.problems:
            say(f"Warning: {problem}")
        partial |= bool(written.problems)
    if partial:
        raise typer.Exit(PARTIAL)
