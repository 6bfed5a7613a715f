"""The breast pathology that takes more than one finding to read."""

from cards.assessment import Input
from cards.case import Case, best, from_finding, standing_reports
from cards.catalogue import INPUTS
from fhir_mappings.dates import When
from fhir_mappings.findings import Finding
from fhir_mappings.tumours import Tumour


def tumour_size(case: Case, tumour: Tumour, operated: When | None = None) -> Input:
    """The invasive part's size where it is given. The largest in the surgical specimens, else the latest."""
    found = tumour.findings.get("tumour_size_mm", [])
    invasive = tumour.findings.get("invasive_size_mm", [])
    for candidates in (invasive, found, invasive) if operated else ():
        surgical = [
            each for each in candidates if operated and each.when and each.when.last >= operated.first
        ]
        if (finding := best(surgical, greatest=True)) and finding.usable and not finding.typed:
            return from_finding(finding)
    found = invasive if any(each.usable for each in invasive) else found or invasive
    if not (latest := best(found)):
        return case.absent("Observation")
    same_day = [each for each in found if each.typed == latest.typed and _day(each) == _day(latest)]
    return from_finding(latest if latest.typed else best(same_day, greatest=True) or latest)


def positive_nodes(case: Case, tumour: Tumour) -> Input:
    """Isolated tumour cells do not count."""
    days: dict[str | None, dict[str, list[Finding]]] = {}
    names = ("positive_nodes", "positive_sentinel_nodes", "macrometastases", "micrometastases")
    for name in names:
        for finding in standing_reports(tumour.findings.get(name, ())):
            if finding.usable:
                days.setdefault(_day(finding), {}).setdefault(name, []).append(finding)
    counts = [count for specimen in days.values() if (count := _one_specimen(specimen))]
    category = best(
        [each for each in tumour.findings.get("n_category", ()) if each.pathologic and each.usable]
    )
    # With a positive pN category, a count of none is of one specimen and not of them all.
    if counts and (any(count[1] for count in counts) or not category or category.value == "0"):
        least, _, finding = max(counts, key=lambda count: count[0])
        most = sum(count[1] for count in counts)
        day = _day(finding)
        if least == most:
            return Input(least, day, finding.source)
        # A later report's total may or may not include the sentinel nodes of an earlier one.
        return Input(
            None,
            day,
            finding.source,
            low=least,
            high=min(most, INPUTS["positive_nodes"].high),
            note="the reports give no single total",
        )
    given = case.pathology(tumour, "positive_nodes")
    if category and (given.value is None or counts):
        day = _day(category)
        if category.value == "0":
            return Input(0, day, category.source, note="from pN0")
        return Input(
            None,
            day,
            category.source,
            low=1,
            high=INPUTS["positive_nodes"].high,
            note=f"from pN{category.value}",
        )
    return given


def _one_specimen(found: dict[str, list[Finding]]) -> tuple[float, float, Finding] | None:
    """The fewest and most positive nodes that one day's reports allow."""
    counts = {
        name: max(map(_bounds, findings), key=lambda count: count[:2]) for name, findings in found.items()
    }
    options = [counts[name] for name in ("positive_nodes", "positive_sentinel_nodes") if name in counts]
    parts = [counts[name] for name in ("macrometastases", "micrometastases") if name in counts]
    # No micrometastases says nothing about larger ones.
    if parts and ("macrometastases" in counts or parts[0][0] > 0):
        largest = max(parts, key=lambda count: count[0])[2]
        options.append((sum(count[0] for count in parts), sum(count[1] for count in parts), largest))
    return max(options, key=lambda count: count[:2], default=None)


def _bounds(finding: Finding) -> tuple[float, float, Finding]:
    if isinstance(finding.value, int | float):
        return finding.value, finding.value, finding
    return finding.low or 0, finding.high or 0, finding


def _day(finding: Finding) -> str | None:
    return finding.when.text if finding.when else None
