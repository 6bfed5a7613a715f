"""Who on endocrine therapy needs a call, and why. The first rule that holds gives the advice."""

from collections.abc import Iterator
from datetime import date, timedelta
from math import inf

from msgspec.structs import replace

from cards.assessment import Assessment, Input
from cards.case import UNKNOWN, Case, could_not_read, from_event, from_finding, no_advice, not_applicable
from cards.endocrine_causes import STATES, Cause, outreach_causes, review_causes
from cards.operations import is_metastatic
from cards.orders import is_placed
from cards.therapy import Therapy, find_therapy
from fhir_mappings.dates import When
from fhir_mappings.facts import MOODS, SYMPTOMS, WARNING_SIGNS
from fhir_mappings.findings import Finding, in_time_order

MODEL = "endocrine-discontinuation"

_DAYS_A_MONTH = 30.4375
_DUE_DAYS = {"same-day": 0, "soon": 7, "routine": 30}

Visit = tuple[When, dict[str, Input]]


def assess(case: Case) -> Iterator[Assessment]:
    tumours = case.chart.breast_cancers()
    if not tumours:
        return
    therapy = find_therapy(case, tumours)
    assessment = case.begin(MODEL, therapy.tumour if therapy else tumours[0])
    months = case.windows.endocrine_therapy_months
    if any(map(is_metastatic, tumours)):
        # The rules on adherence are for early cancer. A pregnancy or a clot is no less urgent for the stage.
        review = (
            _assess(case, therapy, case.begin(MODEL, therapy.tumour)) if therapy and therapy.active else None
        )
        if review and review.recommendation == "clinician-review":
            yield review
        else:
            yield not_applicable(assessment, "The cancer is metastatic.")
    elif not therapy:
        unread = case.unread("MedicationRequest")
        if any(each.group == "unidentified" for each in tumours[0].drugs):
            unread = ["Medication"]
        yield not_applicable(assessment, "No endocrine therapy is recorded for this cancer.", unread)
    elif not therapy.active and not case.within(therapy.started, months):
        yield not_applicable(
            assessment,
            f"No order is active, and therapy is not known to have begun in the last {months} months.",
        )
    else:
        yield _assess(case, therapy, assessment)


def questionnaires(case: Case) -> list[Visit]:
    """The symptom answers, by day."""
    days: dict[date, Visit] = {}
    for name in (*SYMPTOMS, *MOODS):
        for finding in case.chart.findings.get(name, ()):
            if finding.when and finding.value is not None:
                days.setdefault(finding.when.first, (finding.when, {}))[1][name] = from_finding(finding)
    return [days[day] for day in sorted(days)]


def _assess(case: Case, therapy: Therapy, assessment: Assessment) -> Assessment:
    visits = questionnaires(case)
    current = (
        visits[-1][1] if visits and case.within(visits[-1][0], case.windows.symptom_answer_months) else {}
    )
    absent = case.absent("QuestionnaireResponse")
    inputs = {"drug": from_event(therapy.current.name, therapy.current)}
    if supply := therapy.supply:
        inputs["last_fill_days"] = Input(supply.last.days, supply.last.day.isoformat(), supply.last.source)
    else:
        inputs["last_fill_days"] = replace(UNKNOWN, note=therapy.supply_unknown)
    inputs |= {name: current.get(name, absent) for name in (*SYMPTOMS, *MOODS)}
    inputs |= {name: _warning_sign(case, name) or absent for name in WARNING_SIGNS}
    if (site := case.site_model(MODEL)) and "bmi" in site.inputs:
        inputs["bmi"] = baseline_bmi(case, therapy)
    case.set_inputs(assessment, inputs)
    assessment.status = "unscored"
    assessment.drafted = any(each.picked for each in therapy.records)
    if therapy.started:
        assessment.comparators["therapy_started"] = therapy.started.text
    if supply:
        day = case.chart.fills_as_of
        counted, covered = supply.coverage(day, case.windows.coverage_lookback_days)
        assessment.comparators |= {
            "days_counted": counted,
            "days_covered": covered,
            "days_without_supply": max((day - supply.runs_out).days, 0),
            "supply_runs_out": supply.runs_out.isoformat(),
        }

    if child := therapy.child:
        inputs[child.name] = child.record
    causes = list(review_causes(case, therapy, assessment))
    # Beside signs of a clot, a risk of stopping would be read as the risk of a clot.
    if not (causes or child or therapy.excused or therapy.stop):
        _forecast(case, therapy, assessment, visits)
    if assessment.risk is None:
        assessment.evidence = "rules"  # whatever model is installed
    if causes:
        _recommend(case, therapy, assessment, "clinician-review", causes)
    elif child:
        assessment.reason = f"She is recorded as {STATES[child.name]}, and no order is active."
    elif therapy.excused:
        held = therapy.excused.status == "on-hold"
        assessment.reason = (
            "The order is on hold." if held else "A clinician stopped therapy and recorded a reason."
        )
    elif unread := case.unread("Condition", "MedicationRequest"):
        # A pregnancy, a hold or a newer order may be among them, and she must never be urged to resume.
        no_advice(assessment, unread)
    elif causes := list(outreach_causes(case, therapy, assessment)):
        _recommend(case, therapy, assessment, "adherence-outreach", causes)
    else:
        _ask_about_symptoms(case, therapy, assessment)
    return assessment


def _warning_sign(case: Case, name: str) -> Input | None:
    """The latest word on it, whether answered or diagnosed."""
    said = [(each.when, from_finding(each)) for each in case.chart.findings.get(name, ()) if each.usable]
    said += [
        (each.date, from_event(True, each))
        for each in case.chart.events
        if name in each.concepts and each.is_diagnosis and not each.over
    ]
    current = [
        (when.at, bool(given.value), given.source or "", given)
        for when, given in said
        if when and case.within(when, case.windows.symptom_answer_months)
    ]
    if current:
        return max(current, key=lambda each: each[:3])[3]
    # With no current word, a report is not thrown away for want of a date.
    return next((given for when, given in said if given.value and not when), None)


def baseline_bmi(case: Case, therapy: Therapy) -> Input:
    start = therapy.started

    def nearest(name: str, months: float) -> Finding | None:
        near = [
            (abs((each.when.first - start.first).days), position, each)
            for position, each in enumerate(case.chart.findings.get(name, ()))
            if start and each.when and each.value
        ]
        return min(near)[2] if near and min(near)[0] <= _DAYS_A_MONTH * months else None

    months = case.windows.weight_months_from_surgery
    if bmi := nearest("bmi", months):
        return from_finding(bmi)
    if (weight := nearest("weight_kg", months)) and (height := nearest("height_cm", inf)):
        value = float(weight.value or 0) / (float(height.value or 0) / 100) ** 2
        return replace(from_finding(weight), value=value, note="from weight and height")
    return case.absent("Observation")


def _forecast(case: Case, therapy: Therapy, assessment: Assessment, visits: list[Visit]) -> None:
    site, start, inputs = case.site_model(MODEL), therapy.started, assessment.inputs
    if not site or not start:
        return
    answered = {name: inputs[name] for name in (*SYMPTOMS, *MOODS) if inputs[name].value is not None}
    if not answered:
        assessment.notes.append("No risk is given: the site's model needs a current questionnaire.")
        return
    # A what-if alters the current questionnaire, or else stands for one answered today.
    if visits and case.within(visits[-1][0], case.windows.symptom_answer_months):
        visits = [*visits[:-1], (visits[-1][0], answered)]
    else:
        visits = [*visits, (When.on(case.chart.as_of), answered)]
    history = [
        (
            (when.first - start.first).days / _DAYS_A_MONTH,
            {name: float(given.value or 0) for name, given in answers.items()},
        )
        for when, answers in visits
    ]
    bmi = inputs.get("bmi", UNKNOWN).value
    forecast = site.discontinuation(str(inputs["drug"].value), history, float(bmi) if bmi else None)
    if forecast is None:
        why = "does not cover this drug, this point in therapy or these answers"
        if "bmi" in inputs and not bmi:
            why = "needs a body mass index, or a weight and height, from near the start of therapy"
        assessment.notes.append(f"No risk is given: the site's model {why}.")
        return
    assessment.status, assessment.threshold = "scored", forecast.threshold
    assessment.risk = assessment.risk_low = assessment.risk_high = forecast.risk_12_months
    assessment.comparators |= {
        "risk_6_months": forecast.risk_6_months,
        "risk_12_months": forecast.risk_12_months,
        "curve": forecast.curve,
        "forecast_from": visits[-1][0].text,
    }


def _recommend(
    case: Case, therapy: Therapy, assessment: Assessment, advice: str, causes: list[Cause]
) -> None:
    """The first cause leads; the others follow it in the reason."""
    first = causes[0]
    order = "clinician-review" if advice == "clinician-review" else "adherence-follow-up"
    assessment.recommendation, assessment.urgency = advice, first.urgency
    assessment.summary, assessment.reason = first.summary, " ".join(each.reason for each in causes)
    assessment.episode = f"{first.name}:{first.source or ''}"
    assessment.due = case.chart.as_of + timedelta(_DUE_DAYS[first.urgency])
    # An order answers only what had happened when it was placed.
    assessment.addressed = all(
        each.since and is_placed(case, order, therapy.tumour, None, each.since) for each in causes
    )
    assessment.orders = [] if assessment.addressed else [order]


def _ask_about_symptoms(case: Case, therapy: Therapy, assessment: Assessment) -> None:
    months = case.windows.ask_symptoms_months
    assessment.reason = "Nothing in her orders, fills or answers calls for outreach."
    if therapy.supply_unknown:
        assessment.reason = f"Nothing in her orders or answers calls for outreach. Her supply is unknown: {therapy.supply_unknown}."
    answers = (
        each for name in (*SYMPTOMS, *MOODS, *WARNING_SIGNS) for each in case.chart.findings.get(name, ())
    )
    last = max((each for each in answers if each.usable), key=in_time_order, default=None)
    if not last or not case.within(last.when, months):
        assessment.recommendation, assessment.urgency = "ask-symptoms", "routine"
        assessment.summary = f"Send the symptom questionnaire: on {therapy.current.name}, with no answers in the last {months} months"
        if unread := case.unread("QuestionnaireResponse"):
            assessment.notes.append(f"She may have answered already: {could_not_read(unread)}.")
        assessment.next_question = "How is she feeling on her endocrine therapy?"
        assessment.episode = last.source if last else "first"
        assessment.due = case.chart.as_of + timedelta(_DUE_DAYS["routine"])
