"""Who needs lymphedema surveillance, from the day that axillary surgery is drafted until a year after it."""

from collections.abc import Iterator, Mapping
from typing import Any

from cards.clinical import advice, arms, treatments
from cards.clinical.arms import Arm
from cards.clinical.dissection import why_probably_a_dissection
from cards.clinical.operations import extent
from cards.clinical.outcomes import lymphedema_after_operation
from cards.clinical.sides import check_side, doubts
from cards.clinical.surveillance import is_being_measured
from cards.engine.advice import Advice
from cards.engine.assessment import Assessment, Concern, Input
from cards.engine.case import Case, from_finding, not_applicable
from cards.engine.comparators import Bar, Comparison
from cards.engine.options import Window
from cards.engine.orders import find_order, suggest
from cards.engine.pathway import DRUG_TYPES, PATHOLOGY_TYPES, About, Outcome, Pathway
from cards.engine.ranges import Possible, ask, possible, set_risk, spread
from cards.engine.wording import risk_range, risk_text, sided, the_threshold
from cards.pathways.axilla_criteria import avoidable_dissection
from cards.pathways.handouts.arm import around_surgery_handout
from cards.pathways.lymphedema_measure import BASELINE
from cards.pathways.shared import ABOUT_LYMPHEDEMA, ARM_HINTS, LYMPHEDEMA, LYMPHEDEMA_LIMITS
from fhir_mappings.facts.catalogue import ADULT_YEARS
from fhir_mappings.facts.fact import FACTS, Value
from fhir_mappings.fhir.dates import When, add_months
from fhir_mappings.terminology.concepts import CHEMOTHERAPY, RADIATION
from risk_models.published import axilla, lymphedema

MODEL = lymphedema.PREOP
PREOP_MONTHS_AFTER_SURGERY = Window("preop_months_after_surgery", 12)
START_SURVEILLANCE = Advice(
    "lymphedema-surveillance",
    "Start lymphedema surveillance",
    "Have your arms measured as a baseline, then regularly, so that any swelling is found early.",
)
EXTENT_CARD_WEEKS = Window("extent_card_weeks", 6)
RECORD_EXTENT = Advice(
    "record-axillary-surgery",
    "Record which axillary operation was done",
    "Your care team needs to check which operation you had in the armpit.",
    card=False,
)

_BOOKED_WITHIN_MONTHS = 24  # an operation that is booked further ahead has a wrong date. Our own choice
_ANSWER_ONCE = "The operation, or the number of nodes removed, can be saved on the app's Pathology form."
_NOT_PLANNED = Input(state="unknown", note="neither given nor ordered yet")
# Not chemotherapy or radiation: that plan is often not made yet.
_ASKABLE = ("axillary_surgery", "weight_kg", "height_cm", "age_years")
_BARS = {"alnd": "With axillary dissection (ALND)", "slnb": "With sentinel node biopsy (SLNB)"}
_OPERATION: dict[Value | None, str] = {
    "alnd": "axillary dissection",
    "slnb": "sentinel node biopsy",
    None: "axillary surgery",
}


def assess(case: Case) -> Iterator[Assessment]:
    if found := [each for each in doubts(case) if each.tumour.cancer == "breast"]:
        # Until the side is settled, no card names an arm.
        assessment = case.begin(MODEL, found[0].tumour)
        assessment.side, assessment.status, assessment.evidence = None, "unscored", "rules"
        case.advise(assessment, check_side(case, found))
        yield assessment
        return
    for arm in arms.arms(case):
        yield _assess(case, arm)


def _assess(case: Case, arm: Arm) -> Assessment:
    assessment = case.begin(MODEL, arm.tumour)
    assessment.side = arm.side
    if arms.ruled_out(assessment, arm):
        return assessment
    months = case.window(PREOP_MONTHS_AFTER_SURGERY)
    if not arm.planned:
        if not arm.done:
            unread = case.unread("Procedure", "ServiceRequest")
            return not_applicable(
                assessment, "No axillary operation is drafted, planned or recorded.", unread
            )
        operated = arm.operated
        if operated and operated.last < case.months_ago(months):
            return not_applicable(assessment, f"The axillary operation was over {months} months ago.")
        # An operation that is recalled with no date is no older than its cancer.
        earliest = operated or (arm.tumour.diagnosed if arm.done[-1].recalled else None)
        if not case.within(earliest, months):
            return not_applicable(assessment, "The date of the axillary operation is not known well enough.")

    day = _day_of_surgery(case, arm)
    operation = arms.axillary_surgery(case, arm, arm.done + arm.planned)
    inputs = case.set_inputs(assessment, {"axillary_surgery": operation, **_other_inputs(case, arm, day)})
    assessment.drafted = (
        any(each.selected for each in arm.planned)
        or any(each.selected for each in treatments.treatments(arm.tumours, RADIATION | CHEMOTHERAPY))
        or any(each.selected and each.group == "chemotherapy" for each in arm.tumour.drugs)
    )
    concern = _advise(case, arm, assessment, possible(MODEL, inputs))
    if concern:
        concern.due = (
            day.first
            if arm.planned and day.first > case.chart.as_of
            else case.in_days(advice.SURGICAL_DUE_DAYS)
        )
        concern.drafted = assessment.drafted
        case.advise(assessment, concern)
        if concern.orders == [advice.THERAPY_REFERRAL.key]:
            concern.summary = concern.summary.replace(
                "Start lymphedema surveillance", "Refer to lymphedema therapy"
            )
            concern.reason = f"Surveillance is already ordered. {concern.reason}"
    return assessment


def _other_inputs(case: Case, arm: Arm, day: When) -> dict[str, Input]:
    chemotherapy = treatments.chemotherapy(case, arm.tumours, planned=True)
    radiation = treatments.radiation(case, arm.tumours, arm.side)
    return {
        "age_years": case.age(day),
        "weight_kg": _nearest(case, "weight_kg", day, case.window(advice.WEIGHT_MONTHS_FROM_SURGERY)),
        "height_cm": _nearest(case, "height_cm", day, None),
        "race": arms.race(case),
        "chemotherapy": _NOT_PLANNED if chemotherapy.state == "none-recorded" else chemotherapy,
        "radiation": _NOT_PLANNED if radiation.state == "none-recorded" else radiation,
    }


def risk_with_each_operation(case: Case, arm: Arm, changed: Mapping[str, Input]) -> dict[str, Any]:
    """Whether or not one is planned, with any inputs that are `changed`. Empty where the model gives no percentage."""
    if arm.lymphedema or case.chart.patient.sex != "female":
        return {}
    inputs = _other_inputs(case, arm, _day_of_surgery(case, arm))
    values = possible(MODEL, {name: changed.get(name, given) for name, given in inputs.items()})
    score, names = case.scorer(MODEL)
    return {each: spread(score, {**values, "axillary_surgery": (each,)}, names).shown for each in _BARS}


def operation_bars(risks: Mapping[str, Any], *own: Value | None) -> list[Bar]:
    return [Bar(label, risks[operation], operation in own) for operation, label in _BARS.items()]


def _day_of_surgery(case: Case, arm: Arm) -> When:
    today = When.on(case.chart.as_of)
    if not arm.planned:
        return arm.operated or today
    scheduled = arm.planned[-1].scheduled
    latest = add_months(today.first, _BOOKED_WITHIN_MONTHS)
    return scheduled if scheduled and scheduled.first <= latest else today


def _nearest(case: Case, name: str, day: When, months: int | None) -> Input:
    """The measurement nearest to the day, within `months` of it or else at any time in adulthood."""
    born = case.chart.patient.birth_date
    if months:
        first, last = add_months(day.first, -months), add_months(day.last, months)
    else:
        first, last = add_months(born.first, ADULT_YEARS * 12) if born else day.first.min, day.first.max
    vitals = case.chart.vitals[name]
    near = vitals.nearest(day.first, lambda it: it.when and first <= it.when.first and it.when.last <= last)
    if near:
        return from_finding(max(reversed(near), key=lambda each: each.usable))
    absent = case.absent("Observation")
    if absent.state == "none-recorded" and any(vitals.latest_first()):
        note = f"none dated within {months} months of surgery" if months else "none dated in adulthood"
        return Input(state="unknown", note=note)
    return absent


def _advise(case: Case, arm: Arm, assessment: Assessment, values: Possible) -> Concern | None:
    risks, (score, names) = set_risk(case, assessment, MODEL, values), case.scorer(MODEL)
    threshold = assessment.threshold or 0
    for option in ("alnd", "slnb"):
        same = values["axillary_surgery"] == (option,)
        other = risks if same else spread(score, {**values, "axillary_surgery": (option,)}, names)
        assessment.comparators[option] = other.shown
    arms.withhold_from_men(case, assessment)

    operation, high = assessment.inputs["axillary_surgery"].value, risks.high > threshold
    if operation == "slnb" and not high:
        # A what-if can rule a treatment out, and the range then no longer allows for it.
        refused = {name: (False, True) for name in ("chemotherapy", "radiation") if True not in values[name]}
        treated = spread(score, {**values, **refused}, names).high if refused else risks.high
        assessment.reason = (
            f"The risk stays under {the_threshold(assessment)}, with or without adjuvant treatment."
            if treated <= threshold
            else f"The risk is under {the_threshold(assessment)}, but with {' and '.join(refused)} it could be above it."
        )
        return None

    def needs_surveillance(answers: Mapping[str, Value]) -> bool:
        """Given these answers, and whatever adjuvant treatment may follow."""
        known = {**values, **{name: (answer,) for name, answer in answers.items()}}
        return answers["axillary_surgery"] == "alnd" or spread(score, known, names).high > threshold

    risk, where = risk_text(assessment), sided(arm.side, "arm")
    probably = why_probably_a_dissection(case, arm) if operation is None else None
    verdicts = None if operation == "alnd" or probably else spread(needs_surveillance, values, _ASKABLE)
    if verdicts and not verdicts.low:
        headline = f"Lymphedema risk {risk}{where}" if risk else f"It decides lymphedema surveillance{where}"
        if operation is None:
            concern = _ask_extent(case, arm, assessment, headline)
        else:
            name = verdicts.deciding(bool, _ASKABLE) or "weight_kg"
            concern = ask(assessment, name, headline, "The answer decides whether surveillance is advised.")
        return concern and _with_orders(case, arm, concern, referral=False)
    finding = f"{risk or 'raised'} risk {'with' if arm.planned else 'after'} {_OPERATION[operation]}"
    if probably:
        finding = "probable axillary dissection"
        if risk:
            finding += f", with which the risk is {risk_range(assessment.comparators['alnd'], threshold)}"
        assessment.next_input, assessment.next_question = (
            "axillary_surgery",
            FACTS["axillary_surgery"].question,
        )
        assessment.notes.append(f"It was probably a dissection, because {probably}. {_ANSWER_ONCE}")
    concern = Concern(
        recommendation=START_SURVEILLANCE.id,
        cause="axillary-surgery",
        urgency="soon" if high else "routine",
        summary=f"Start lymphedema surveillance{where}: {finding}",
        reason=_reason(assessment, risks.low > threshold, high, bool(arm.planned)),
        episode=str(operation),
    )
    is_next = operation == "alnd" and arm.planned and "alnd" not in map(extent, arm.done)
    if is_next and axilla.MODEL.id not in case.options.silent and (trial := avoidable_dissection(case, arm)):
        # An EHR may put this card first, or show it alone.
        concern.summary = f"Start lymphedema surveillance if the dissection goes ahead{where}: {risk} risk"
        concern.reason = (
            f"First consider whether the dissection is needed: she may meet {trial}. {concern.reason}"
        )
        concern.reason += " If it goes ahead, consider immediate lymphatic reconstruction." * high
    elif high and is_next:
        concern.reason += " Before the dissection, consider immediate lymphatic reconstruction."
    return _with_orders(case, arm, concern, referral=high)


def _ask_extent(case: Case, arm: Arm, assessment: Assessment, headline: str) -> Concern | None:
    """A card asks while the surgeon is still seeing her. After that, the question waits on the worklist."""
    reason = f"Surveillance is advised if it is a dissection. {_ANSWER_ONCE}"
    concern, operated = ask(assessment, "axillary_surgery", headline, reason), arm.operated
    recent = operated and operated.last >= case.in_days(-7 * case.window(EXTENT_CARD_WEEKS))
    if concern and not arm.planned and not recent:
        concern.recommendation = RECORD_EXTENT.id
    return concern


def _with_orders(case: Case, arm: Arm, concern: Concern, referral: bool) -> Concern:
    since = case.months_ago(
        case.window(PREOP_MONTHS_AFTER_SURGERY) + case.window(advice.PLANNED_OPERATION_MONTHS)
    )
    placed = find_order(case, advice.SURVEILLANCE, arm.tumour, arm.side, since, while_active=True)
    if not placed and is_being_measured(case, arm):
        concern.addressed = True
        return concern
    suggest(concern, advice.SURVEILLANCE, placed)
    # Accepting one of our suggestions leaves the other. Surveillance that was set up without a card is the
    # surgeon's own plan, which needs no second prompt.
    referral = referral and (not placed or bool(placed.for_concerns))
    if referral and not find_order(case, advice.THERAPY_REFERRAL, arm.tumour, arm.side, since):
        concern.orders.append(advice.THERAPY_REFERRAL.key)
        concern.addressed, concern.addressed_by = False, ""
    return concern


def _reason(assessment: Assessment, certainly_high: bool, high: bool, planned: bool) -> str:
    measurement = "Baseline measurement" if planned else "Arm measurement"
    if not high:
        return f"{measurement} and follow-up are advised for every axillary dissection."
    advised = f"{measurement}, follow-up and a therapy referral are advised"
    if assessment.status == "unscored":
        return f"{advised}."
    if certainly_high:
        return f"{advised}: the risk is above {the_threshold(assessment)}."
    adjuvant = any(assessment.inputs[name].value is None for name in ("chemotherapy", "radiation"))
    when = " after adjuvant treatment" if adjuvant else ""
    return f"{advised}: the risk could be above {the_threshold(assessment)}{when}."


def _compare(assessment: Assessment) -> Comparison:
    found = assessment.comparators
    if not found:
        return Comparison()
    operation = assessment.inputs["axillary_surgery"]
    bars = operation_bars(found, operation.value)
    # Once the operation is done and known, a card has no use for the risk with the other one.
    if operation.value and (operation.source or "").startswith("Procedure/") and not operation.note:
        return Comparison(bars=bars)
    alnd, slnb = (risk_range(bar.risk, assessment.threshold) for bar in bars)
    return Comparison(
        [f"The risk is {alnd} with a dissection, and {slnb} with a sentinel node biopsy."], bars
    )


PATHWAY = Pathway(
    model=MODEL,
    service=LYMPHEDEMA,
    cancer="breast",
    part="arm",
    about=About(
        title="Lymphedema risk around surgery",
        tab="Lymphedema risk",
        outcome="developing lymphedema",
        would="would develop lymphedema",
        limits=(
            "On external validation it found only 38.7% of those later diagnosed with lymphedema.",
            *LYMPHEDEMA_LIMITS,
        ),
        **ABOUT_LYMPHEDEMA,
    ),
    needs=PATHOLOGY_TYPES | DRUG_TYPES,
    assess=assess,
    handout=around_surgery_handout,
    compare=_compare,
    hints=f"{ARM_HINTS}|weight|height",
    measures=(BASELINE,),
    outcome=Outcome(
        column="lymphedema",
        headings=("lymphoedema",),
        title="Lymphedema, before surgery",
        in_words="lymphedema",
        population="women who had axillary surgery for breast cancer, with no lymphedema before it",
        rows=lymphedema_after_operation,
        if_blank={"race": "other"},
        can_be_measured=True,
        may_be_too_recent=True,
    ),
)
