"""The arms at risk of lymphedema, and the inputs that both lymphedema models share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from cards.assessment import Assessment, Input
from cards.case import Case, could_not_read, from_event, from_finding, unreadable
from cards.operations import extent, operations
from fhir_mappings.codes import Concepts
from fhir_mappings.dates import time_of
from fhir_mappings.drugs import Drug
from fhir_mappings.events import NODE_SURGERY, Event, in_date_order
from fhir_mappings.reading import quoted
from fhir_mappings.ties import CHEMOTHERAPY, MAYBE_CHEMOTHERAPY, NODE_OPERATIONS
from fhir_mappings.tumours import Tumour

_ARM = re.compile(r"\b(arms?|upper)\b|mastectomy", re.I)
_LEG = re.compile(r"\b(legs?|lower (extrem|limb))", re.I)
_SENTINEL = re.compile(r"sentinel|\bsln", re.I)
_MORE_THAN_BIOPSY = re.compile("dissect|clearance|lymphadenectom|sampling|lnd|radical|mrm", re.I)
_DRUG_TYPES = frozenset(
    {
        "Medication",
        "MedicationStatement",
        "MedicationAdministration",
        "MedicationDispense",
        "MedicationRequest",
    }
)


@dataclass(slots=True)
class Arm:
    side: str | None
    tumours: list[Tumour]  # on this side; the last is the newest
    done: list[Event]  # axillary operations
    ahead: list[Event]
    lymphedema: Event | None = None

    @property
    def tumour(self) -> Tumour:
        return self.tumours[-1]

    def has(self, side: str | None) -> bool:
        """What names no side may be about either arm."""
        return self.side is None or side in (None, "both", self.side)


def arms(case: Case) -> list[Arm]:
    tumours = [each for each in case.chart.tumours if each.cancer == "breast" and not each.excluded]
    tumours.sort(key=lambda each: time_of(each.diagnosed))
    sides: dict[str | None, tuple[list[Tumour], dict[str, Event]]] = {}
    for tumour in tumours:
        placed: list[tuple[str | None, Event | None]] = list(_operated_sides(tumour, tumours))
        for side, operation in placed or [(tumour.side, None)]:
            members, found = sides.setdefault(side, ([], {}))
            if tumour not in members:
                members.append(tumour)
            if operation:
                found[f"{operation.source}{operation.state}{operation.text}"] = operation
    found_arms = [
        Arm(side, members, *operations(case, sorted(found.values(), key=in_date_order), NODE_OPERATIONS))
        for side, (members, found) in sorted(sides.items(), key=lambda item: item[0] or "")
    ]
    for event in case.chart.events:
        if _is_arm_lymphedema(event):
            for arm in _affected(event, found_arms):
                arm.lymphedema = event
    return found_arms


def _operated_sides(tumour: Tumour, tumours: list[Tumour]) -> Iterator[tuple[str | None, Event]]:
    found = [each for each in tumour.events if not NODE_OPERATIONS.isdisjoint(each.concepts)]
    stated = {each.side for each in found} - {None}
    for operation in found:
        if operation.side == "both":
            for side in (tumour.side,) if tumour.side else ("left", "right"):
                yield side, operation
        elif operation.side:
            yield operation.side, operation
        elif any(other.side != tumour.side and operation in other.events for other in tumours):
            # With cancer on both sides and no side on the operation, nobody can say which arm it is.
            yield None if operation.source in tumour.doubtful else tumour.side, operation
        else:
            yield (
                tumour.side or (min(stated, key=str) if stated in ({"left"}, {"right"}) else None),
                operation,
            )


def _is_arm_lymphedema(event: Event) -> bool:
    in_leg = "lymphedema_lower_limb" in event.concepts or "site_lower_limb" in event.place
    if "lymphedema" not in event.concepts or not event.is_diagnosis or not event.confirmed or in_leg:
        return False
    # ICD-10-CM has one code for arms and legs.
    return not _LEG.search(event.text) or bool(_ARM.search(event.text))


def _affected(diagnosis: Event, found: list[Arm]) -> list[Arm]:
    """A diagnosis with no side is about the arms that had been operated on by then, or else had a cancer."""
    found = [arm for arm in found if arm.has(diagnosis.side)]
    when = diagnosis.date
    if diagnosis.side or not when:
        return found
    return [arm for arm in found if any(not each.when or not each.when.after(when) for each in arm.done)] or [
        arm for arm in found if not all(each.diagnosed and each.diagnosed.after(when) for each in arm.tumours)
    ]


def ruled_out(assessment: Assessment, arm: Arm) -> bool:
    if arm.lymphedema:
        assessment.reason = "Lymphedema is already diagnosed in this arm."
    return arm.lymphedema is not None


def axillary_surgery(case: Case, arm: Arm, found: list[Event]) -> Input:
    """A dissection with a biopsy counts as a dissection."""
    breast = [each for each in found if not _may_be_a_melanomas(case, each)]
    for operation in reversed(breast):
        if extent(operation) == "alnd":
            return from_event("alnd", operation)
    unclear = [
        each for each in found if extent(each) is None or (each not in breast and extent(each) == "alnd")
    ]
    if any(extent(each) == "slnb" for each in breast):  # the same biopsy again, from a feed with no codes
        unclear = [each for each in unclear if not _is_worded_biopsy(each)]
        breast = [each for each in breast if not _is_worded_biopsy(each)]
    if not unclear and breast:
        if breast[-1].state != "done" or not case.unread("Procedure"):
            return from_event("slnb", breast[-1])
        unclear = [breast[-1]]
    operation = (unclear or found)[-1]
    ordered = operation.recorded or operation.when
    for answer in reversed(arm.tumour.findings.get("axillary_surgery", ())):
        if answer.usable and not (ordered and (not answer.when or ordered.first > answer.when.last)):
            return from_finding(answer)
    if operation not in breast:
        note = "it could have been for the melanoma"
    elif extent(operation) == "slnb":
        note = f"a sentinel node biopsy is recorded, but {could_not_read(['Procedure'])}"
        return replace(from_event(None, operation, note), unread=("Procedure",))
    elif NODE_SURGERY.isdisjoint(operation.concepts):
        note = f"{quoted(operation.text)} has no code that says which operation it is"
    else:
        note = "its code does not say how many nodes are removed"
    return from_event(None, operation, note)


def _is_worded_biopsy(operation: Event) -> bool:
    uncoded = NODE_SURGERY.isdisjoint(operation.concepts)
    return uncoded and bool(_SENTINEL.search(operation.text)) and not _MORE_THAN_BIOPSY.search(operation.text)


def _may_be_a_melanomas(case: Case, operation: Event) -> bool:
    return any(each.cancer == "melanoma" and operation.source in each.doubtful for each in case.chart.tumours)


def race(case: Case) -> Input:
    """The paper counted an unrecorded race as "other"."""
    person = case.chart.patient
    return Input(person.race, None, person.source) if person.race else Input("other", state="none-recorded")


def treatments(tumours: list[Tumour], concepts: Concepts) -> list[Event]:
    return [each for tumour in tumours for each in tumour.events if not concepts.isdisjoint(each.concepts)]


def first_certain(tumours: list[Tumour], found: list[Event | Drug]) -> Input | None:
    """The earliest treatment that is surely this cancer's; else a doubtful one, as unknown."""
    found = sorted(found, key=_given_first)
    for each in found:
        if not any(each.source in tumour.doubtful for tumour in tumours):
            return from_event(True, each)
    return from_event(None, found[0], "it could have been for another tumour") if found else None


def _given_first(each: Event | Drug) -> tuple[bool, float, str]:
    if isinstance(each, Drug):
        return each.drafted, time_of(each.when) if each.when else float("inf"), each.source
    return each.state == "drafted", time_of(each.date) if each.date else float("inf"), each.source


def chemotherapy(case: Case, tumours: list[Tumour], planned: bool) -> Input:
    """Given, or with `planned` also ordered or drafted. Only a complete search can say that there was none."""
    events = [
        each
        for each in treatments(tumours, CHEMOTHERAPY | MAYBE_CHEMOTHERAPY)
        if planned or each.state == "done"
    ]
    drugs = [
        each
        for tumour in tumours
        for each in tumour.drugs
        if planned or not (each.drafted or each.status in ("draft", "intended"))
    ]
    given: list[Event | Drug] = [each for each in events if not CHEMOTHERAPY.isdisjoint(each.concepts)]
    given += [each for each in drugs if each.group == "chemotherapy" and each.status != "not-taken"]
    if found := first_certain(tumours, given):
        return found
    for drug in drugs:
        if drug.group == "maybe-chemotherapy":
            return from_event(None, drug, f"{quoted(drug.name)} may be chemotherapy")
    # An infusion code is billed for antibodies too.
    for event in events:
        if MAYBE_CHEMOTHERAPY.intersection(event.concepts):
            return from_event(None, event, "a cancer drug was given, but its code does not say which")
    if case.chart.damaged & _DRUG_TYPES or any(each.group == "unidentified" for each in drugs):
        return unreadable("Medication")
    absent = case.absent("Procedure", "MedicationRequest")
    return Input(False, state="none-recorded") if absent.state == "none-recorded" else absent


def withhold_from_men(case: Case, assessment: Assessment) -> None:
    """The cohort was female. The advice stands; the number does not."""
    if case.chart.patient.sex != "female":
        assessment.status, assessment.comparators = "unscored", {}
        assessment.risk = assessment.risk_low = assessment.risk_high = None
        why = "this patient is male" if case.chart.patient.sex else "this patient's sex is not recorded"
        assessment.notes.append(f"No percentage is given: the model was built on women, and {why}.")
