"""The reasons to review a patient's endocrine therapy, or to call her about it. Each list is in order of rank."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from cards.assessment import Assessment, Input, Urgency
from cards.case import Case
from cards.therapy import Therapy, still_taken
from cards.wording import percent
from fhir_mappings.dates import parse
from fhir_mappings.facts import BOTHER, MOODS, SYMPTOMS

QUITE_A_BIT = 3
STATES = {"pregnancy": "pregnant", "lactation": "breastfeeding"}
# The symptoms that predicted stopping in NSABP B-35.
PREDICTED_STOPPING = {
    "anastrozole": {"insomnia", "joint_pain", "hot_flashes", "headaches", "gynecologic", "vaginal_discharge"},
    "tamoxifen": {"cognitive", "joint_pain", "gynecologic", "weight_problems", "pain_with_intercourse"},
}

_ELSEWHERE = "Ask whether she fills it elsewhere."


@dataclass(frozen=True, slots=True)
class Cause:
    name: str
    urgency: Urgency
    summary: str
    reason: str
    source: str | None
    since: date | None  # an order placed from this day on answers it; with None, no order does


def _shown_by(given: Input) -> tuple[str | None, date | None]:
    when = parse(given.date or "")
    return given.source, when.first if when else None


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def review_causes(case: Case, therapy: Therapy, assessment: Assessment) -> Iterator[Cause]:
    inputs, child = assessment.inputs, therapy.child
    drug = str(inputs["drug"].value)
    if child and (therapy.active or still_taken(case, therapy)):
        source, since = _shown_by(child.record)
        if not therapy.active:
            exposure = f"{drug} was recently supplied"
        elif therapy.active[-1].drafted:  # an earlier review does not cover a new prescription
            exposure, since = f"{drug} is being ordered", None
        else:
            exposure = f"the {drug} order is active"
        joint = "while" if therapy.active else "and"
        summary = f"Clinician review today: recorded as {STATES[child.name]} {joint} {exposure}"
        reason = f"{drug.capitalize()} may harm the baby. Contact her and the prescriber today."
        yield Cause(child.name, "same-day", summary, reason, source, since)
    if inputs["clot_signs"].value:
        summary = f"Clinician review today: signs of a blood clot reported ({drug})"
        reason = "The patient reported a painful or swollen leg, chest pain or sudden shortness of breath."
        reason += " Make contact today: chest pain or breathlessness needs emergency care."
        yield Cause("clot", "same-day", summary, reason, *_shown_by(inputs["clot_signs"]))
    if inputs["vaginal_bleeding"].value:
        summary = f"Clinician review soon: unexpected vaginal bleeding ({drug})"
        reason = "Unexpected vaginal bleeding needs a clinician's assessment."
        yield Cause("bleeding", "soon", summary, reason, *_shown_by(inputs["vaginal_bleeding"]))


def outreach_causes(case: Case, therapy: Therapy, assessment: Assessment) -> Iterator[Cause]:
    inputs = assessment.inputs
    drug = str(inputs["drug"].value)
    lately = case.months_ago(case.windows.ask_symptoms_months)
    yield from _supply(case, therapy, assessment, lately)
    if stop := therapy.stop:
        sign = "It is recorded as not being taken" if stop.kind == "statement" else "No order is active"
        reason = (
            "Therapy appears to have stopped: nothing replaces it, and no clinician's reason is recorded."
        )
        stopped = stop.ended or stop.stated
        summary = f"Call to confirm: has {stop.name} been stopped? {sign}"
        yield Cause("stop", "soon", summary, reason, stop.source, stopped.first if stopped else lately)
    scores = {name: int(inputs[name].value or 0) for name in SYMPTOMS}
    if worst := sorted(
        (name for name in scores if scores[name] >= QUITE_A_BIT), key=lambda name: -scores[name]
    ):
        labels = [SYMPTOMS[name].lower() for name in worst]
        listed = _listed(labels if len(labels) < 3 else [*labels[:2], f"{len(labels) - 2} more"])
        trial = [SYMPTOMS[name].lower() for name in worst if name in PREDICTED_STOPPING.get(drug, ())]
        each = ", ".join(f"{SYMPTOMS[name].lower()} ({BOTHER[scores[name]].lower()})" for name in worst)
        reason = f"Bothered by {each}."
        if trial:
            reason += f" In the NSABP B-35 trial, {_listed(trial)} predicted stopping {drug}."
        summary = f"Call about {drug}: bothered by {listed}"
        yield Cause("symptoms", "routine", summary, reason, *_shown_by(inputs[worst[0]]))
    risk, threshold = assessment.risk, assessment.threshold
    if risk is not None and threshold is not None and risk >= threshold:
        answer = next(inputs[name] for name in (*SYMPTOMS, *MOODS) if inputs[name].value is not None)
        summary = f"Call about {drug}: {percent(risk, threshold)} risk of stopping within 12 months of the {assessment.comparators['forecast_from']} questionnaire"
        reason = "The site's model puts the risk of stopping at or above its threshold."
        yield Cause("risk", "routine", summary, reason, *_shown_by(answer))


def _supply(case: Case, therapy: Therapy, assessment: Assessment, lately: date) -> Iterator[Cause]:
    supply, order, windows, days = therapy.supply, therapy.current, case.windows, assessment.comparators
    if not supply:
        return
    new_order = order.when and (case.chart.fills_as_of - order.when.first).days <= windows.supply_gap_days
    if new_order and order.name != supply.last.drug:
        return  # a break between two drugs is part of the switch
    without, covered, counted = days["days_without_supply"], days["days_covered"], days["days_counted"]
    if without > windows.supply_gap_days:
        summary = f"Call about {order.name}: supply ran out {without} days ago"
        reason = f"The pharmacy's records show a gap since {supply.runs_out}. {_ELSEWHERE}"
        yield Cause("gap", "soon", summary, reason, supply.last.source, supply.runs_out)
    elif counted >= windows.coverage_minimum_days and covered * 100 < windows.coverage_percent * counted:
        summary = f"Call about {order.name}: refills covered only {covered} of the last {counted} days"
        expected = -(-windows.coverage_percent * counted // 100)
        reason = f"The pharmacy's records show gaps: at least {expected} days should be covered. {_ELSEWHERE}"
        yield Cause("coverage", "routine", summary, reason, supply.first.source, lately)
