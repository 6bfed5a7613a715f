"""What a model of stopping therapy reads: her symptom answers over time, and her BMI at the start."""

from datetime import date
from math import inf

from msgspec.structs import replace

from cards.clinical.advice import WEIGHT_MONTHS_FROM_SURGERY
from cards.clinical.therapy import Therapy
from cards.engine.assessment import Input
from cards.engine.case import Case, from_finding
from fhir_mappings.facts.catalogue import MOODS, SYMPTOMS
from fhir_mappings.fhir.dates import DAYS_A_MONTH, When
from fhir_mappings.readers.findings import Finding

Visit = tuple[When, dict[str, Input]]


def questionnaires(case: Case) -> list[Visit]:
    """The symptom answers, by day."""
    days: dict[date, Visit] = {}
    for name in (*SYMPTOMS, *MOODS):
        for finding in case.chart.findings.get(name, ()):
            if finding.when and finding.value is not None:
                days.setdefault(finding.when.first, (finding.when, {}))[1][name] = from_finding(finding)
    return [days[day] for day in sorted(days)]


def baseline_bmi(case: Case, therapy: Therapy) -> Input:
    start = therapy.started

    def nearest(name: str, months: float) -> Finding | None:
        vitals, days = case.chart.vitals[name], DAYS_A_MONTH * months
        return next(iter(vitals.nearest(start.first, lambda each: each.value, days)), None) if start else None

    months = case.window(WEIGHT_MONTHS_FROM_SURGERY)
    if bmi := nearest("bmi", months):
        return from_finding(bmi)
    if (weight := nearest("weight_kg", months)) and (height := nearest("height_cm", inf)):
        value = float(weight.value or 0) / (float(height.value or 0) / 100) ** 2
        return replace(from_finding(weight), value=value, note="from weight and height")
    return case.absent("Observation")
