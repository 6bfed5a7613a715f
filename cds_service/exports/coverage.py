"""How much of an export could be used: its gaps and broken lines, and whom they affect."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from operator import itemgetter

from cds_service.console import counted
from cds_service.errors import UserError
from cds_service.exports.cohort import Cohort
from cds_service.exports.completeness import NOT_EXPORTED
from cds_service.exports.folder import Export
from cds_service.exports.ndjson import Census
from cds_service.exports.scan import MOST_EACH, MOST_LISTED, Place, Scanned
from fhir_mappings.chart.chart import Chart
from fhir_mappings.chart.record import Record
from fhir_mappings.fhir.decode import RESOURCE_TYPES, Broken

_NAMES_NOBODY = "a resource names no known patient"
_EVERY_TYPE = "Every type"


@dataclass(slots=True)
class Damage:
    count: int
    listed: list[str]  # the first broken lines: file, number and cause
    owned: dict[str, list[Broken]] = field(default_factory=dict)  # by patient
    anybodys: list[Broken] = field(default_factory=list)
    doubted: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Coverage:
    patients: int
    cohort: int
    exported_on: date | None
    gaps: dict[str, str]  # each incomplete type, and why
    doubted: dict[str, str]  # types made unknown for everyone by a resource that might be anybody's
    broken_count: int
    broken_lines: list[str]
    unidentified: int
    ignored: list[str]
    problems: list[str] = field(default_factory=list)  # failures of fetching it
    flawed: int = 0  # charts with records that could not be used: known once they are scored

    @property
    def failures(self) -> list[str]:
        """What went wrong for everybody, as opposed to what the export never holds. One sentence for each cause."""
        causes = defaultdict(list)
        for kind, why in self.gaps.items():
            if why != NOT_EXPORTED:
                causes[why].append(kind)
        for kind, why in self.doubted.items():
            causes[why].append(kind)
        found = self.problems + [_incomplete(kinds, why) for why, kinds in causes.items()]
        return [*found, self._flaws] if self._mostly_flawed else found

    @property
    def _mostly_flawed(self) -> bool:
        """If most charts are flawed, the export is at fault. Its dates may not be FHIR dates, for example."""
        return 2 * self.flawed > self.cohort

    @property
    def _flaws(self) -> str:
        return (
            f"Records could not be used in {counted(self.flawed, 'chart')}. "
            "`screen` names them under `problems` in assessments.ndjson."
        )

    @property
    def never_exported(self) -> list[str]:
        return [kind for kind, why in self.gaps.items() if why == NOT_EXPORTED]

    @property
    def warnings(self) -> list[str]:
        found = self.failures
        if self.flawed and not self._mostly_flawed:
            found.append(self._flaws)
        if self.broken_count:
            found.append(f"{counted(self.broken_count, 'broken line')} skipped.")
        if self.unidentified:
            who = counted(self.unidentified, "patient")
            found.append(f"{who} with cancer not screened: the export has no readable Patient for them.")
        return found

    def lines(self) -> list[str]:
        """For a terminal or a log."""
        lines = [f"Broken: {line}" for line in self.broken_lines[:20]]
        lines += (f"Warning: {warning}" for warning in self.warnings)
        if self.never_exported:
            lines.append(f"Not in the export, so unknown: {', '.join(self.never_exported)}.")
        if self.ignored:
            more = f" and {len(self.ignored) - 5:,} more" if len(self.ignored) > 5 else ""
            lines.append(f"Nothing to screen in {', '.join(self.ignored[:5])}{more}.")
        return lines


def is_flawed(record: Record, chart: Chart) -> bool:
    """Broken lines are reported on their own."""
    return bool(chart.problems) and not record.broken


def _incomplete(kinds: list[str], why: str) -> str:
    which = _EVERY_TYPE if _EVERY_TYPE in kinds or RESOURCE_TYPES.issubset(kinds) else ", ".join(kinds)
    return f"{which} {'are' if ', ' in which else 'is'} incomplete: {why}."


def damage_of(export: Export, scans: list[Scanned], censuses: list[Census]) -> Damage:
    lines_before: dict[tuple[int, int], int] = {}
    running: Counter[int] = Counter()
    for (file, offset), lines in sorted(block for scan in scans for block in scan.block_lines.items()):
        lines_before[file, offset] = running[file]
        running[file] += lines

    def described(place: Place, cause: str) -> str:
        number = lines_before[place.file, place.block] + place.line + 1
        return f"{export.files[place.file].name}, line {number}: {cause}"

    first = sorted(line for scan in scans for line in scan.broken_lines)[:MOST_LISTED]
    damage = Damage(sum(scan.broken_count for scan in scans), [described(*line) for line in first])
    anybodys: dict[str | None, Broken] = {}
    for kind in sorted({kind for scan in scans for kind in scan.ownerless}):
        anybodys[kind] = Broken(kind, "", None, _NAMES_NOBODY)
        damage.doubted[kind] = _NAMES_NOBODY

    seen: Counter[object] = Counter()
    found = ((place, key, broken) for s in scans for key, some in s.damage.items() for place, broken in some)
    for place, key, broken in sorted(found, key=itemgetter(0)):
        file, owner, named_type = key
        assumed = named_type or export.files[file].only_type(censuses[file])
        broken = replace(broken, type=assumed, message=described(place, broken.message))
        seen[key] += 1
        if owner and seen[key] <= MOST_EACH:
            damage.owned.setdefault(owner, []).append(broken)
        elif not owner and assumed not in anybodys:
            anybodys[assumed] = replace(broken, subject=None)
            if assumed is None or assumed in RESOURCE_TYPES:
                damage.doubted[assumed or _EVERY_TYPE] = "a broken line might be anybody's"
    damage.anybodys = list(anybodys.values())
    return damage


def coverage_of(export: Export, cohort: Cohort, censuses: list[Census], damage: Damage) -> Coverage:
    lines: Counter[str | None] = Counter()
    for census in censuses:
        lines.update(census.lines)
    gaps = export.gaps(censuses)
    for kind in ("Patient", "Condition"):
        # Going on would replace yesterday's worklist with an empty one.
        if not lines[kind] and (kind in gaps or damage.count):
            why = gaps.get(kind, "none is readable")
            broken = f" The first broken line is {damage.listed[0]}" if damage.listed else ""
            raise UserError(f"Nobody can be screened without {kind} resources: {why}.{broken}")
    return Coverage(
        patients=lines["Patient"],
        cohort=len(cohort.ids),
        exported_on=export.exported_on,
        gaps=gaps,
        doubted=damage.doubted,
        broken_count=damage.count,
        broken_lines=damage.listed,
        unidentified=cohort.unidentified,
        ignored=export.ignored,
    )
