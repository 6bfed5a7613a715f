"""The orders that cards suggest, and whether one is already placed."""

from dataclasses import dataclass
from datetime import date

from cards.case import Case
from fhir_mappings.codes import Concepts, order_concept
from fhir_mappings.events import Event
from fhir_mappings.hints import OTHER_CANCER, UNRELATED
from fhir_mappings.tumours import Tumour


@dataclass(frozen=True, slots=True)
class Order:
    label: str
    text: str
    code: str  # SNOMED CT has no code for most of these: this is the nearest, and `text` says the rest
    display: str
    equivalents: Concepts = frozenset()  # other orders that do the same job


_MONITORING = "182777000", "Monitoring of patient"
_FOLLOW_UP = "281036007", "Follow-up consultation"
MEASUREMENT = frozenset({"arm_measurement", "order_bioimpedance"})

ORDERS = {
    "lymphedema-surveillance": Order(
        "Order lymphedema surveillance",
        "Lymphedema surveillance: baseline arm measurement and follow-up",
        *_MONITORING,
        MEASUREMENT,
    ),
    "lymphedema-therapy": Order(
        "Refer to lymphedema therapy",
        "Referral to lymphedema therapy",
        "444831000124102",
        "Referral for physical therapy",
        frozenset({"order_lymphedema_therapy", "order_physio_referral", "order_physio_evaluation"}),
    ),
    "measure-arm": Order(
        "Order arm measurement", "Arm measurement for lymphedema", *_MONITORING, MEASUREMENT
    ),
    "surgical-referral": Order(
        "Refer to discuss sentinel node biopsy",
        "Surgical referral to discuss sentinel node biopsy",
        "183541002",
        "Referral to surgeon",
        frozenset({"order_surgical_referral"}),
    ),
    "clinician-review": Order(
        "Order a clinician's review", "Clinician's review of endocrine therapy", *_FOLLOW_UP
    ),
    "adherence-follow-up": Order(
        "Order a follow-up call",
        "Follow-up call about endocrine therapy",
        "182836005",
        "Review of medication",
        frozenset({"order_adherence_assessment", "order_medication_education", "order_medication_review"}),
    ),
    "oncology-follow-up": Order(
        "Refer to oncology",
        "Oncology review of the adjuvant and follow-up plan",
        "183529009",
        "Referral to oncologist",
        frozenset({"order_oncology_referral"}),
    ),
}


def is_placed(
    case: Case, key: str, tumour: Tumour, side: str | None, since: date, while_active: bool = False
) -> bool:
    """Ordered or drafted for this tumour and side since the date; with `while_active`, or still open."""
    order = ORDERS[key]
    concepts = order.equivalents | {order_concept(key)}
    for event in case.chart.events:
        if not event.source.startswith("ServiceRequest/") or not event.signed:
            continue
        # An EHR may keep our text and drop our code.
        if concepts.isdisjoint(event.concepts) and not event.text.startswith(order.text):
            continue
        if when := event.recorded or event.when:
            current = when.last >= since
        else:  # a review with no date may have been for something long past
            current = not event.over and key != "clinician-review"
        if (current or (while_active and event.ongoing)) and _is_for(case, event, tumour, side):
            return True
    return False


def _is_for(case: Case, event: Event, tumour: Tumour, side: str | None) -> bool:
    if side and event.side:
        return event.side in (side, "both")
    if not tumour.sources.isdisjoint(event.about):
        return True
    if not event.about:
        return event.reasons.isdisjoint((UNRELATED, OTHER_CANCER))
    others = (case.chart.unrelated, *(other.sources for other in case.chart.tumours))
    return all(sources.isdisjoint(event.about) for sources in others)
