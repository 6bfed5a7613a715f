"""One screening run: an export folder in, five files out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from cards import assess, result_line
from cards.engine.assessment import Assessment
from cards.engine.case import Case
from cards.engine.concerns import BY_FEEDBACK, Feedback, combined
from cards.engine.measures import Answer, Review
from cards.views.programme import Scorecard, scorecard
from cards.views.resources import has_result, risk_assessment, task
from cards.views.worklist import Reading, reading
from cds_service.exports.coverage import Coverage, is_flawed
from cds_service.exports.fills import SOURCE_PREFIX, Fills, Seen
from cds_service.exports.folder import survey
from cds_service.exports.gather import Scan, gather
from cds_service.exports.settled import Lines
from cds_service.exports.workers import new_file, start
from cds_service.files import private, results
from cds_service.screening.report import Summary, render, template
from cds_service.screening.tally import Tallies
from cds_service.screening.worklist import Row, as_csv, most_urgent_first
from cds_service.site.loading import Site
from fhir_mappings.chart.chart import Chart
from fhir_mappings.chart.record import Record
from fhir_mappings.fhir.outgoing import Json
from fhir_mappings.fhir.resources import Resource

if TYPE_CHECKING:
    from cds_service.screening.history import History

T = TypeVar("T")

_LINE_FILES = ("assessments.ndjson", "RiskAssessment.ndjson", "Task.ndjson")
_READINGS = "readings"  # for the worklist. They wait in scratch files, since they would fill the memory
_SCORECARDS = "scorecards"  # likewise, for the programme page
_STALE_DAYS = 7


@dataclass(slots=True)
class _Part:
    files: dict[str, Path] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    tallies: Tallies = field(default_factory=Tallies)
    counts: Counter[str] = field(default_factory=Counter)
    systems: Counter[Seen] = field(default_factory=Counter)  # of the patients with no fill


@dataclass(frozen=True, slots=True)
class _Scoring:
    site: Site
    as_of: date
    scratch: Path
    fills: Fills | None
    feedback: dict[str, Feedback]  # by patient
    read_at: datetime | None  # given if the worklist is to be updated
    never_exported: frozenset[str]
    answers: dict[str, list[Answer]]  # by patient, for the programme's measures

    def __call__(self, records: Iterator[Record]) -> _Part:
        part = _Part()
        with ExitStack() as stack:
            names = (*_LINE_FILES, _READINGS, _SCORECARDS) if self.read_at else _LINE_FILES
            opened = {name: stack.enter_context(new_file(self.scratch)) for name in names}
            lines, risks, tasks, *for_worklist = (file for _, file in opened.values())
            part.files = {name: path for name, (path, _) in opened.items()}
            for record in records:
                filled = self.fills.add_to(record) if self.fills else None
                if self.fills and not filled:
                    part.systems.update(self.fills.systems_of(record))
                chart = self.site.chart(filled or record, self.as_of)
                feedback = combined(self.feedback[id_] for id_ in chart.patient.ids if id_ in self.feedback)
                assessments = assess(chart, self.site.options, feedback=feedback)
                lines.write(result_line(chart, assessments) + b"\n")
                if self.read_at:
                    found = reading(
                        chart, assessments, self.site.silent, self.read_at, fills_file=bool(self.fills)
                    )
                    for file, line in zip(for_worklist, (found, self._scorecard(chart, found)), strict=True):
                        file.write(msgspec.json.encode(line) + b"\n")
                part.tallies.count(assessments)
                part.counts["filled"] += filled is not None
                part.counts["flawed"] += is_flawed(record, chart)
                shown = [each for each in assessments if each.model not in self.site.silent]
                part.counts["silenced"] += sum(
                    len(each.open_concerns) for each in assessments if each.model in self.site.silent
                )
                for assessment in shown:
                    # A result is saved to the chart only once its pathology is coded or confirmed.
                    if has_result(assessment) and not assessment.unconfirmed:
                        risks.write(msgspec.json.encode(_risk(chart, assessment)) + b"\n")
                for resource in self._tasks(chart, shown, part):
                    tasks.write(msgspec.json.encode(resource) + b"\n")
        return part

    def _scorecard(self, chart: Chart, found: Reading) -> Scorecard:
        site, answers = self.site, [each for id_ in found.ids for each in self.answers.get(id_, ())]
        known_until = min(found.read_at.astimezone(site.zone).date(), self.as_of)
        review = Review(Case(chart, site.options), known_until, self.never_exported, answers)
        return scorecard(review, found, site.silent)

    def _tasks(self, chart: Chart, assessments: list[Assessment], part: _Part) -> Iterator[Json]:
        for assessment in assessments:
            part.counts["answered"] += sum(each.addressed_by == BY_FEEDBACK for each in assessment.concerns)
            for concern in assessment.open_concerns:
                resource = task(chart, assessment, concern)
                part.rows.append(
                    Row.of(chart.patient, assessment, concern, resource["identifier"][0]["value"])
                )
                yield resource


def _risk(chart: Chart, assessment: Assessment) -> Json:
    resource = risk_assessment(chart, assessment)
    basis = [
        each for each in resource.pop("basis", ()) if not each.get("reference", "").startswith(SOURCE_PREFIX)
    ]
    return resource | {"basis": basis} if basis else resource


def screen_folder(
    source: Path,
    out: Path,
    site: Site,
    as_of: date,
    workers: int = 1,
    *,
    scheduler: str | None = None,
    fills: Fills | None = None,
    history: "History | None" = None,
    stored: Iterable[Resource] = (),
    problems: tuple[str, ...] = (),
    scan: Scan | None = None,
    settled: Iterable[Lines] = (),
    quiet: bool = False,
) -> Summary:
    """`problems` are those of getting the export, to be shown with the rest. `scan` was made then."""
    export = survey(source)
    read_at = min(export.exported_at, history.now()) if history and history.fills_worklist else None
    with results.working_in(out) as scratch:
        with start(workers, scratch, scheduler) as started:
            pool = replace(started, quiet=quiet)
            gathered = gather(export, site.codes, pool, stored=stored, settled=settled, earlier=scan)
            feedback = history.standing_feedback() if history else {}
            answers = history.answers_for_measures(site) if history and read_at else {}
            never_exported = frozenset(gathered.coverage.never_exported)
            scoring = _Scoring(site, as_of, scratch, fills, feedback, read_at, never_exported, answers)
            parts = gathered.map("Scoring", scoring, pool, meanwhile=template)

        rows = sorted((row for part in parts for row in part.rows), key=most_urgent_first)
        counts = sum((part.counts for part in parts), Counter[str]())
        summary = Summary(as_of, gathered.coverage, rows, Tallies(), counts["answered"], counts["silenced"])
        summary.coverage.problems += problems
        summary.coverage.flawed = counts["flawed"]
        for part in parts:
            summary.tallies.add(part.tallies)
        summary.notices += _notices(gathered.coverage, as_of, fills)
        if fills and not counts["filled"]:
            summary.notices.append(fills.unmatched(sum((part.systems for part in parts), Counter[Seen]())))
        if history:
            history.mark_new(rows, as_of)
        with results.publishing(scratch, out) as staged:
            for name in _LINE_FILES:
                with private.new_file(staged / name) as file:
                    results.join((part.files[name] for part in parts), file)
            for name, content in (("worklist.csv", as_csv(rows)), ("report.html", render(summary))):
                with private.new_file(staged / name) as file:
                    file.write(content)
        if history and read_at:
            history.update_worklist(_waiting(parts, _READINGS, Reading), read_at, partial=summary.partial)
            if not summary.partial and "Condition" not in gathered.coverage.gaps:
                history.close_dropped(gathered.scan.cohort, read_at)
            history.update_programme(_waiting(parts, _SCORECARDS, Scorecard), read_at, site)
        if history:
            # A row that a partial run lacks may be back tomorrow, and will not be new then.
            history.remember(rows, set() if summary.partial else set(gathered.cohort))
    return summary


def _waiting(parts: list[_Part], name: str, kind: type[T]) -> Iterator[T]:
    for part in parts:
        with part.files[name].open("rb") as file:
            yield from map(msgspec.json.Decoder(kind).decode, file)


def _notices(coverage: Coverage, as_of: date, fills: Fills | None) -> Iterator[str]:
    for what, day in (("The export", coverage.exported_on), ("The file of fills", fills and fills.as_of)):
        if isinstance(day, date) and (as_of - day).days > _STALE_DAYS:
            yield f"{what} dates from {day}: nothing since then is known."
