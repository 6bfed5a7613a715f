"""Whose arm should be measured after axillary surgery."""

from collections.abc import Iterator
from datetime import date, timedelta

from msgspec.structs import replace

from cards import arms as shared
from cards.arms import Arm
from cards.assessment import Assessment, Input
from cards.case import Case, from_event, from_finding, not_applicable
from cards.orders import MEASUREMENT, is_placed
from cards.ranges import Spread, ask, possible, set_risk, spread
from cards.treatments import chemotherapy
from cards.wording import risk_text, sided, the_threshold
from fhir_mappings.dates import When, add_months, time_of
from fhir_mappings.questionnaires import URGENT_SWELLING
from risk_models import lymphedema

MODEL = "lymphedema-postop"

_SWELLING = frozenset({"arm_swelling", "arm_swelling_nonspecific"})


def assess(case: Case) -> Iterator[Assessment]:
    for arm in shared.arms(case):
        yield _assess(case, arm)


def _assess(case: Case, arm: Arm) -> Assessment:
    assessment = case.begin(MODEL, arm.tumour)
    assessment.side = arm.side
    if shared.ruled_out(assessment, arm):
        return assessment
    swelling, noticed = _swelling(case, arm)
    if arm.done:
        operation = shared.axillary_surgery(case, arm, arm.done)
    elif swelling.value and shared.may_have_been_operated_on(case, arm):
        operation = Input(state="unknown", note="no operation is recorded for this cancer")
    else:
        return not_applicable(assessment, "No axillary operation is recorded.", case.unread("Procedure"))

    inputs = case.set_inputs(
        assessment,
        {
            "arm_swelling": swelling,
            "axillary_surgery": operation,
            "age_years": case.age(None),
            "race": shared.race(case),
            "chemotherapy": chemotherapy(case, arm.tumours, planned=False),
        },
    )
    swollen = inputs["arm_swelling"].value
    values = {name: possible(name, given) for name, given in inputs.items()}
    # "Unknown" is the paper's own level for a question not answered. Answers that we could not read are a range.
    if swollen is None and swelling.unread and "QuestionnaireResponse" in case.chart.damaged:
        values["arm_swelling"] = ("yes", "no", "unknown")
    else:
        values["arm_swelling"] = ("unknown" if swollen is None else "yes" if swollen else "no",)
    site = case.site_model(MODEL)
    threshold = assessment.threshold = (site and site.threshold) or lymphedema.POSTOP_THRESHOLD
    score, names = case.scorer(MODEL, lymphedema.postop, lymphedema.POSTOP_INPUTS)
    risks = spread(score, values, names)
    set_risk(assessment, risks)
    shared.withhold_from_men(case, assessment)

    if swollen is None:
        _ask_about_swelling(case, arm, assessment)
    elif not swollen and risks.high <= threshold:
        assessment.reason = f"No swelling is reported, and the risk is under {the_threshold(assessment)}."
    elif inputs["arm_swelling"].state != "what-if" and (
        measured := _measured(case, arm, noticed if swollen else None)
    ):
        assessment.reason = f"The arm was measured on {measured.text}."
    else:
        _measure(case, arm, assessment, risks, noticed.first if noticed and swollen else None)
    return assessment


def _after_surgery(arm: Arm, when: When) -> bool:
    operated = arm.operated
    if operated is None:
        return True
    return when.after(operated) if operated.first == operated.last else when.first > operated.first


def _swelling(case: Case, arm: Arm) -> tuple[Input, When | None]:
    """The latest word on this arm since surgery, and when it was given."""
    months = case.windows.swelling_answer_months
    answers = [
        each for each in case.chart.findings.get("arm_swelling", ()) if each.usable and arm.has(each.side)
    ]
    dated = [each for each in answers if each.when and _after_surgery(arm, each.when)]
    # Of two answers at one time, swelling wins.
    answer = max(reversed(dated), key=lambda each: (time_of(each.when), each.value), default=None)
    for event in reversed(case.chart.events):
        if _SWELLING.isdisjoint(event.concepts) or not event.is_diagnosis or event.over:
            continue
        when = event.date
        if not arm.has(event.side) or (when and not _after_surgery(arm, when)):
            continue
        superseded = answer and answer.when and when and answer.when.after(when)
        if not superseded and (event.ongoing or when is None or case.within(when, months)):
            return from_event(True, event), when
    if answer and case.within(answer.when, months):
        return from_finding(answer), answer.when
    # With no current answer, a report of swelling is not thrown away for want of a date.
    if undated := next((each for each in answers if each.value and not each.when), None):
        return from_finding(undated), None
    if answer:
        note = f"over {months} months old"
        return replace(from_finding(answer), value=None, state="unknown", note=note), None
    return case.absent("QuestionnaireResponse"), None


def _measured(case: Case, arm: Arm, noticed: When | None) -> When | None:
    """The latest measurement since surgery, and since the swelling, that still holds."""
    times = [each.when for each in case.chart.findings.get("arm_measurement", ()) if arm.has(each.side)]
    times += [
        each.when
        for each in case.chart.events
        if each.state == "done"
        and arm.has(each.side)
        and (each.concepts & MEASUREMENT or "ordered_measure_arm" in each.concepts)
    ]
    holding = [
        when
        for when in times
        if when
        and case.within(when, case.windows.arm_measurement_months)
        and _after_surgery(arm, when)
        and not (noticed and noticed.after(when))
    ]
    return max(holding, key=lambda when: when.at, default=None)


def _ask_about_swelling(case: Case, arm: Arm, assessment: Assessment) -> None:
    operated, windows, today = arm.operated, case.windows, case.chart.as_of
    assessment.reason = "There is no current answer about arm swelling."
    if assessment.status != "unscored" and "QuestionnaireResponse" not in case.chart.damaged:
        assessment.notes.append("Swelling is scored at the paper's “unknown” level.")
    if (
        operated
        and add_months(operated.last, windows.ask_swelling_from_months) <= today
        and case.within(operated, windows.ask_swelling_until_months)
    ):
        assessment.recommendation, assessment.urgency = "ask-arm-swelling", "routine"
        assessment.next_input, assessment.next_question = "arm_swelling", "Is the arm swollen now?"
        assessment.summary = f"Ask about swelling{sided(arm.side, 'arm') or ' of the arm'}: no current answer since axillary surgery"
        assessment.episode = assessment.inputs["arm_swelling"].source or arm.done[-1].source
        assessment.due = today + timedelta(30)


def _measure(case: Case, arm: Arm, assessment: Assessment, risks: Spread, noticed: date | None) -> None:
    threshold, swelling = assessment.threshold or 0, assessment.inputs["arm_swelling"]
    risk, side = risk_text(assessment), f"{arm.side} " if arm.side else ""
    since = max(case.months_ago(case.windows.arm_measurement_months), noticed or date.min)
    keys = ["measure-arm"]
    assessment.episode = swelling.source or ""
    if swelling.value:
        assessment.recommendation, assessment.urgency = "measure-arm", "soon"
        # A low score in the summary would talk the reader out of it.
        high = bool(risk) and risks.low > threshold
        assessment.summary = f"Measure the {side}arm: swelling reported" + (
            f", {risk} chance of lymphedema" if high else ""
        )
        score = f" ({risk})" if risk and not high else ""
        assessment.reason = (
            f"Reported swelling calls for measurement, whatever the score{score}. {URGENT_SWELLING}"
        )
    elif risks.low > threshold:
        assessment.recommendation, assessment.urgency = "measure-arm", "routine"
        assessment.summary = (
            f"Measure the {side}arm: {risk or 'raised'} chance of lymphedema, with no swelling reported"
        )
        assessment.reason = "Lymphedema can be present before the patient notices swelling."
        keys.append("lymphedema-surveillance")  # which includes measurement
    else:
        name = risks.deciding(lambda risk: risk > threshold, risks.varying) or risks.varying[0]
        headline = f"Chance of lymphedema {risk}" if risk else "It decides arm measurement"
        headline += sided(arm.side, "arm")
        ask(assessment, name, headline, "The answer decides whether the arm should be measured.")
        if assessment.unread:
            return
        keys.append("lymphedema-surveillance")
    assessment.addressed = any(
        is_placed(case, key, arm.tumour, arm.side, since, while_active=key != "measure-arm") for key in keys
    )
    assessment.orders = [] if assessment.addressed else ["measure-arm"]
    assessment.due = case.chart.as_of + timedelta(7 if swelling.value else 30)
