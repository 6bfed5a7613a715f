"""Nearly every chart that is opened has no cancer. Three of its resource types are enough to tell."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import cast

from fhir_mappings.chart.chart import Chart
from fhir_mappings.chart.drafted_diagnoses import names_a_cancer
from fhir_mappings.chart.ownership import NoPatient
from fhir_mappings.chart.record import Record
from fhir_mappings.chart.relevance import sort_out
from fhir_mappings.chart.searches import Search, searches
from fhir_mappings.fhir.resources import Condition, Patient, Resource
from fhir_mappings.readers.diagnoses import diagnosed
from fhir_mappings.terminology.codes import Codes
from fhir_mappings.terminology.concepts import BREAST_CANCER, MELANOMA

# A warning sign on a questionnaire counts even from a patient with no recorded cancer.
_FIRST_TYPES = frozenset({"Patient", "Condition", "QuestionnaireResponse"})
_READ_IN_FULL = frozenset({"Patient", "Condition"})
_OURS = BREAST_CANCER | MELANOMA


@lru_cache(maxsize=32)
def first_searches(codes: Codes) -> tuple[Search, ...]:
    return tuple(each for each in searches(codes) if each.type in _FIRST_TYPES)


def has_nothing_to_assess(record: Record, codes: Codes, chart_of: Callable[[Record], Chart]) -> bool:
    """`record` has her drafts and what `first_searches` found. If so, the rest of her chart could raise no concern."""
    if not record.complete >= _READ_IN_FULL or any(names_a_cancer(each, codes) for each in record.drafts):
        return False
    telling, concepts_of = _without_routine_diagnoses(record, codes), codes.remembering(diagnosed)
    for each in telling:
        if type(each) is Condition and not _OURS.isdisjoint(concepts_of(each.code)):
            return False  # it may yet be ruled out, but that is too rare to build two charts for
        if type(each) is Patient and each.link:
            return False
    match telling:
        case [Patient(id=record.patient_id, modifier_extension=())] if not record.broken:
            return True
    try:
        chart = chart_of(replace(record, resources=telling))
    except NoPatient:
        return False
    answered = any(each.origin == "confirmed" for found in chart.findings.values() for each in found)
    has_ours = any(each.cancer != "other" for each in chart.tumours)
    return chart.complete >= _READ_IN_FULL and not has_ours and not answered


def _without_routine_diagnoses(record: Record, codes: Codes) -> list[Resource]:
    hers = f"Patient/{record.patient_id}"
    diagnoses: list[Condition] = []
    others: list[Resource] = []
    for each in record.resources:
        if type(each) is Condition and each.subject and each.subject.reference == hers:
            diagnoses.append(each)
        else:
            others.append(each)
    return others + cast("list[Resource]", sort_out(diagnoses, codes).to_read)
