"""Resources that a later scan would have nothing to learn from, so `--since` takes them straight to scoring.

A resource is settled if it makes no cohort, refers to no Medication or Binary, and is under her only record.
"""

from typing import NamedTuple

from fhir_mappings.chart.ownership import own_patients
from fhir_mappings.chart.record import Record
from fhir_mappings.chart.tumours import is_cancer
from fhir_mappings.fhir.attachments import Paper
from fhir_mappings.fhir.resources import Clinical, Condition, DrugUse, Resource
from fhir_mappings.terminology.codes import Codes


class Lines(NamedTuple):
    """Some of one Patient's settled resources, as compressed NDJSON."""

    patient: str
    data: bytes


def split_settled(record: Record, codes: Codes) -> tuple[list[Resource], list[Resource]]:
    """Her settled resources, and the rest."""
    if own_patients(record).other_ids:
        return [], record.resources
    hers = f"Patient/{record.patient_id}"
    settled, rest = list[Resource](), list[Resource]()
    for each in record.resources:
        is_settled = (
            isinstance(each, Clinical)
            and (each.subject and each.subject.reference == hers)
            and not isinstance(each, Paper)
            and not (isinstance(each, DrugUse) and each.medication_reference)
            and not (isinstance(each, Condition) and is_cancer(each, codes))
        )
        (settled if is_settled else rest).append(each)
    return settled, rest
