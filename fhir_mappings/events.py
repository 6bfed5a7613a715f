"""Diagnoses, procedures and orders, as coded events."""

import re
from typing import Literal

from msgspec import Struct

from fhir_mappings import dates
from fhir_mappings.codes import ICD_10_CM, NOTHING, STANDARD_SYSTEM, Codes, Concepts, side_of, text_of
from fhir_mappings.dates import When, time_of
from fhir_mappings.reading import VOID, NotYet, Reading
from fhir_mappings.resources import CodeableConcept, Condition, Procedure, ServiceRequest

DISSECTION = frozenset({"axillary_dissection"})
AXILLARY_BIOPSY = frozenset({"sentinel_node_biopsy_axillary", "axillary_node_biopsy"})
SENTINEL_BIOPSY = frozenset({"sentinel_node_biopsy_site_unstated", "sentinel_node_mapping"})
AXILLARY_EXCISION = frozenset({"axillary_node_excision_extent_unstated"})
OTHER_NODE_SURGERY = frozenset(
    {"groin_node_biopsy", "node_biopsy_site_unstated", "node_dissection_other_basin"}
)
NODE_SURGERY = DISSECTION | AXILLARY_BIOPSY | SENTINEL_BIOPSY | AXILLARY_EXCISION | OTHER_NODE_SURGERY
BREAST_SURGERY = frozenset({"lumpectomy", "mastectomy", "breast_excision_extent_unstated"})

# Not in the code table: these mark what only the text or the shape of a code suggests. They can make an
# input unknown, and never give it a value.
WORDED_AXILLARY = "worded_axillary_surgery"
WORDED_OTHER_BASIN = "worded_node_surgery_elsewhere"
OTHER_CANCER = "other_cancer"
UNRELATED = "unrelated_diagnosis"

_NODE_HINT = re.compile("axill|node|sentinel|lnd|sln|lymphaden|radical mas|mrm")
_CUT = "dissect|clearance|lymphadenectom|excis|sampling|removal"
_NODE_OPERATION = re.compile(
    rf"\b(axill|nodes?\b).{{0,40}}({_CUT})|({_CUT}).{{0,40}}\b(axill|nodes?\b)|lymphadenectom|radical mastectom"
    r"|sentinel.{0,20}(node|biops|\bln\b|\bbx\b)|\b(alnd|[sc]?lnd|slnb?x?|mrm)\b"
)
_OTHER_BASIN = re.compile("inguin|groin|neck|cervical|parotid|poplit")
_DEEP_BASIN = re.compile("pelvi|aort|mediastin|retroperit|abdom|mesent|thorac|hilar")
_NOT_NODES = re.compile("cyst|abscess|hidraden|lipoma|skin|needle|ultrasound|scintigra")
# Care before or after an operation, which only mentions it.
_AROUND_IT = re.compile(
    r"\b(drains?|sutures?|staples?|seroma|wound|dressing|therapy|physio|rehab|education|follow.?up|inject)"
)
_ONLY_TALK = re.compile(r"\b(refer|consult|discuss|counsel)")
_JOINED = re.compile(r"\b(and|with)\b|[,;+&]")
_CANCER = re.compile("malignan|carcinoma|cancer|lymphoma|leuka?emia|sarcoma|myeloma")
_NOT_ANOTHER_CANCER = re.compile(
    "breast|skin|basal|melanoma|history|screen|family|risk|suspect|metasta|secondary|due to|related|pain|fatigue"
)
_MIGHT_BE_OURS = re.compile(
    "breast|melanom|mass|lump|lesion|node|neoplas|tumou?r|cancer|carcinom|metasta|chemo|malignan|oncolog"
    "|adjuvant|dcis|receptor|estrogen|hormon|endocrine|aromatase|recurren|radi|lymph|edema|swell|skin|mole|nevus"
)
_OTHER_CANCER_CODE = re.compile(r"C(?!4[34]|50|7[7-9]|80)[0-9]{2}")

State = Literal["done", "planned", "drafted"]


class Event(Struct, gc=False):
    source: str
    concepts: Concepts  # of its code
    place: Concepts  # of its body site
    when: When | None  # onset, performance, or the day that it was ordered
    state: State = "done"
    text: str = ""
    about: tuple[str, ...] = ()  # the Conditions that it names
    reasons: Concepts = NOTHING
    recorded: When | None = None
    scheduled: When | None = None
    ended: When | None = None
    over: bool = False  # resolved, or finished
    ongoing: bool = False  # said to be active or in progress
    confirmed: bool = True
    at_visit: bool = False  # a visit's diagnosis: it bears the visit's date, and nobody ever closes it
    signed: bool = True  # an order: placed, or among the drafts now being placed
    picked: bool = False  # a draft that the clinician has just chosen, or is signing
    fulfils: tuple[str, ...] = ()

    @property
    def date(self) -> When | None:
        return self.when or self.recorded

    @property
    def side(self) -> str | None:
        coded, placed = side_of(self.concepts), side_of(self.place)
        if coded and placed and {coded, placed} == {"left", "right"}:
            return None
        return placed or coded

    @property
    def is_diagnosis(self) -> bool:
        return self.source.startswith("Condition/")


def in_date_order(event: Event) -> tuple[float, str]:
    return time_of(event.date), event.source


def _statuses(concept: CodeableConcept | None) -> set[str]:
    return {coding.code for coding in concept.coding} | {concept.text.lower()} if concept else set()


def diagnosis_concepts(condition: Condition, codes: Codes) -> Concepts:
    """Of its code, and of mCODE's histology extension."""
    concepts = codes.of(condition.code)
    for extension in condition.extension:
        if "histology" in extension.url:
            if not concepts and _has_another_organs_code(condition.code):
                return frozenset((OTHER_CANCER,))  # a bladder cancer can be micropapillary too
            concepts |= codes.of(extension.value_codeable_concept)
    return concepts


def is_ruled_out(condition: Condition) -> bool:
    return not _statuses(condition.verification_status).isdisjoint(
        ("refuted", "entered-in-error", "differential")
    )


def read_condition(condition: Condition, reading: Reading) -> Event | None:
    codes = reading.codes
    concepts = diagnosis_concepts(condition, codes) or _guess_diagnosis(condition.code)
    if not concepts or is_ruled_out(condition):
        return None
    if UNRELATED in concepts:
        return Event(condition.key, concepts, NOTHING, None)
    onset, end = condition.onset_period, condition.abatement_period
    ended = dates.parse(condition.abatement_date_time or (end.end or end.start if end else ""))
    status = _statuses(condition.clinical_status)
    place = codes.of_all(condition.body_site)
    categories = {name for each in condition.category for name in _statuses(each)}
    at_visit = "encounter-diagnosis" in categories and "problem-list-item" not in categories
    related = []
    for extension in condition.extension:
        if "laterality" in extension.url:
            place |= codes.of(extension.value_codeable_concept)
        elif extension.value_reference and extension.url.endswith(("related-condition", "condition-related")):
            related.append(extension.value_reference)
    return Event(
        condition.key,
        concepts,
        place,
        reading.past(condition.onset_date_time or (onset.start or onset.end if onset else "")),
        text=text_of(condition.code),
        about=reading.keys(related),
        recorded=reading.past(condition.recorded_date),
        ended=ended,
        over=ended.first <= reading.as_of if ended else not status.isdisjoint(("resolved", "inactive")),
        ongoing=not at_visit and not status.isdisjoint(("active", "recurrence", "relapse")),
        at_visit=at_visit,
        confirmed=_statuses(condition.verification_status).isdisjoint(("provisional", "unconfirmed")),
    )


def _has_another_organs_code(code: CodeableConcept | None) -> bool:
    return any(
        STANDARD_SYSTEM.get(coding.system, coding.system) == ICD_10_CM
        and _OTHER_CANCER_CODE.match(coding.code)
        for coding in (code.coding if code else ())
    )


def _guess_diagnosis(code: CodeableConcept | None) -> Concepts:
    """Another cancer's findings and treatment share our codes, so it matters that there is one."""
    if _has_another_organs_code(code):
        return frozenset((OTHER_CANCER,))
    text = text_of(code)[:300].lower()
    if _CANCER.search(text) and not _NOT_ANOTHER_CANCER.search(text):
        return frozenset((OTHER_CANCER,))
    return frozenset((UNRELATED,)) if text and not _MIGHT_BE_OURS.search(text) else NOTHING


def reason_concepts(reasons: tuple[CodeableConcept, ...], codes: Codes) -> Concepts:
    """A reason counts as unrelated to our cancers only if every reason given is."""
    found = [codes.of(reason) or _guess_diagnosis(reason) for reason in reasons]
    concepts = NOTHING.union(*found)
    return concepts if all(UNRELATED in each for each in found) else concepts - {UNRELATED}


def _operation_concepts(code: CodeableConcept | None, codes: Codes) -> Concepts:
    concepts = codes.of(code)
    text = text_of(code)[:300].lower()
    if (
        not _NODE_HINT.search(text)
        or not NODE_SURGERY.isdisjoint(concepts)
        or not _NODE_OPERATION.search(text)
    ):
        return concepts
    if any(name.startswith(("not_", "order_", "ordered_")) for name in concepts):
        return concepts  # its code says that it is something else
    if "node" not in text and _NOT_NODES.search(text):
        return concepts
    if _ONLY_TALK.search(text) or (_AROUND_IT.search(text) and not _JOINED.search(text)):
        return concepts
    if "axill" not in text:
        if _OTHER_BASIN.search(text):
            return concepts | {WORDED_OTHER_BASIN}
        if _DEEP_BASIN.search(text):
            return concepts
    return concepts | {WORDED_AXILLARY}


def _operation(resource: Procedure | ServiceRequest, concepts: Concepts, reading: Reading) -> Event:
    codes = reading.codes
    return Event(
        resource.key,
        concepts,
        codes.of_all(resource.body_site),
        None,
        text=text_of(resource.code),
        about=reading.keys(resource.reason_reference),
        reasons=reason_concepts(resource.reason_code, codes),
    )


def read_procedure(procedure: Procedure, reading: Reading) -> Event | None:
    concepts = _operation_concepts(procedure.code, reading.codes)
    if not concepts or procedure.status in VOID:
        return None
    event = _operation(procedure, concepts, reading)
    period = procedure.performed_period
    start = procedure.performed_date_time or (period.start or period.end if period else "")
    if procedure.status == "preparation":
        event.state, event.scheduled = "planned", dates.parse(start)
        return event
    event.when = reading.past(start)
    event.ended = dates.parse(period.end) if period else None
    event.ongoing = event.ended.last >= reading.as_of if event.ended else procedure.status == "in-progress"
    event.over = not event.ongoing
    event.fulfils = reading.keys(procedure.based_on)
    return event


def _is_ours(concepts: Concepts) -> bool:
    """Our suggestions are proposals, and an EHR that accepts one may store it as it came."""
    return any(name.startswith("ordered_") for name in concepts)


def read_order(order: ServiceRequest, reading: Reading, drafted: bool = False) -> Event | None:
    concepts = _operation_concepts(order.code, reading.codes)
    if not concepts or order.status in VOID or order.do_not_perform:
        return None
    if order.intent in ("proposal", "option") and not drafted and not _is_ours(concepts):
        return None
    event = _operation(order, concepts, reading)
    period = order.occurrence_period
    event.scheduled = dates.parse(order.occurrence_date_time or (period.start if period else ""))
    if drafted:
        event.state, event.when = "drafted", When.on(reading.as_of)
        return event
    event.state, event.when = "planned", reading.past(order.authored_on)
    event.signed = order.status != "draft" or _is_ours(concepts)
    event.ended = dates.parse(period.end) if period else None
    event.ongoing = order.status == "active"
    if order.status == "completed":
        event.over = True
        if event.scheduled and event.scheduled.first <= reading.as_of:
            event.state, event.recorded, event.when = "done", event.when, event.scheduled
        elif event.scheduled and not event.when:
            raise NotYet
    return event
