"""The reasons to call a patient about her endocrine therapy."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date

from msgspec.structs import replace

from cards.clinical.advice import FOLLOW_UP_CALL
from cards.clinical.therapy import COURSE_ENDING_MONTHS, Therapy, has_run_for
from cards.engine.advice import DUE_DAYS, Advice
from cards.engine.assessment import Assessment, Concern, Input, Urgency
from cards.engine.case import Case
from cards.engine.concerns import digest
from cards.engine.orders import find_order, suggest
from cards.engine.wording import percent, the_threshold, time_since
from cards.pathways.endocrine_lapses import Lapse, find_lapse
from fhir_mappings.facts.catalogue import MOODS, SYMPTOMS
from fhir_mappings.fhir.dates import parse
from risk_models.published.discontinuation import PREDICTED_STOPPING, QUITE_A_BIT

OUTREACH = Advice(
    "adherence-outreach",
    "Call about endocrine therapy",
    "Talk with your care team about how you are getting on with your tablets.",
    by_cause=True,
)
REVIEW_DURATION = Advice(
    "review-duration",
    "Review how long therapy should last",
    "Ask your cancer team how long you should take your tablets.",
    card=False,
    by_rule=True,
)


def outreach(case: Case, therapy: Therapy, assessment: Assessment, may_resume: bool) -> Iterator[Concern]:
    """Without `may_resume`, only her symptoms are a reason to call."""

    def concern(
        cause: str,
        urgency: Urgency,
        summary: str,
        reason: str,
        source: str | None,
        since: date | None,
    ) -> Concern:
        """An order addresses it only if it was placed from `since` on."""
        order = find_order(case, FOLLOW_UP_CALL, therapy.tumour, None, since, cause=cause) if since else None
        episode = f"{cause}:{source or ''}"
        found = Concern(
            recommendation=OUTREACH.id,
            cause=cause,
            urgency=urgency,
            due=case.in_days(DUE_DAYS[urgency]),
            summary=summary,
            reason=reason,
            episode=episode,
            fingerprint=digest(assessment.key, episode, assessment.inputs["drug"].value),
            drafted=assessment.drafted,
        )
        suggest(found, FOLLOW_UP_CALL, order)
        return found

    if may_resume and (lapse := find_lapse(case, therapy)):
        if has_run_for(case, therapy, case.window(COURSE_ENDING_MONTHS), case.chart.as_of):
            yield _review_duration(case, therapy, assessment, lapse)
        else:
            summary = f"Call about {therapy.current.name}: {lapse.question} {lapse.finding}"
            found = concern(lapse.cause, lapse.urgency, summary, lapse.reason, lapse.source, lapse.since)
            yield replace(found, rests_on=["drug", "last_fill_days"])
    inputs, drug = assessment.inputs, str(assessment.inputs["drug"].value)
    risk, threshold = assessment.risk, assessment.threshold
    at_risk = may_resume and risk is not None and threshold is not None and risk >= threshold
    if worst := _troublesome(inputs):
        summary, reason = _symptoms_text(drug, worst)
        found = concern("symptoms", "routine", summary, reason, *_shown_by(_latest(inputs, worst)))
        found.fingerprint = _symptoms_fingerprint(inputs, worst)
        if at_risk and risk is not None:
            found.reason += f" The site's model gives a {percent(risk, threshold)} risk of stopping within 12 months of her answers."
        else:
            found.rests_on = ["drug", *worst]
        yield found
    elif at_risk and risk is not None:
        latest = _latest(inputs, (name for name in (*SYMPTOMS, *MOODS) if inputs[name].value is not None))
        summary = f"Call about {drug}: {percent(risk, threshold)} risk of stopping within 12 months of the last questionnaire{' (synthetic model)' * assessment.synthetic}"
        reason = f"Her answers of {assessment.comparators['forecast_from']} put the site's model at or above {the_threshold(assessment)}."
        yield concern("risk", "routine", summary, reason, *_shown_by(latest))


def _troublesome(inputs: Mapping[str, Input]) -> dict[str, int]:
    """The score of each symptom that is a reason to call, the worst first."""
    scores = ((name, int(inputs[name].value or 0)) for name in SYMPTOMS if name in inputs)
    return dict(sorted((each for each in scores if each[1] >= QUITE_A_BIT), key=lambda each: -each[1]))


def _latest(inputs: Mapping[str, Input], names: Iterable[str]) -> Input:
    return max((inputs[name] for name in names), key=lambda given: given.date or "")


def _symptoms_fingerprint(inputs: Mapping[str, Input], worst: Mapping[str, int]) -> str:
    """From her latest answers alone, so that a call made before her chart is read counts at every door."""
    latest = _latest(inputs, worst)
    reported = [(name, score) for name, score in worst.items() if inputs[name].date == latest.date]
    return digest(OUTREACH.id, latest.source, reported)


def about_symptoms(case: Case, answers: Mapping[str, Input]) -> Concern | None:
    """The call about one set of answers, before her chart has said which drug she takes."""
    if not (worst := _troublesome(answers)):
        return None
    summary, reason = _symptoms_text("her tablets", worst)
    return Concern(
        recommendation=OUTREACH.id,
        cause="symptoms",
        urgency="routine",
        due=case.in_days(DUE_DAYS["routine"]),
        summary=summary,
        reason=reason,
        episode=f"symptoms:{_latest(answers, worst).source}",
        fingerprint=_symptoms_fingerprint(answers, worst),
    )


def _review_duration(case: Case, therapy: Therapy, assessment: Assessment, lapse: Lapse) -> Concern:
    """Near the end of five years, she may have been told to stop. That is for the prescriber to say."""
    today, started, diagnosed = case.chart.as_of, therapy.started, therapy.tumour.diagnosed
    dates = (("Therapy began", started), ("The cancer was diagnosed", diagnosed))
    history = " ".join(f"{what} {time_since(when.first, today)}." for what, when in dates if when)
    episode = f"duration:{therapy.current.source}"
    return Concern(
        recommendation=REVIEW_DURATION.id,
        cause="duration",
        urgency="routine",
        due=case.in_days(DUE_DAYS["routine"]),
        summary=f"Review {therapy.current.name}: is the course finished, or to be extended? {lapse.finding}",
        reason=f"{history} Ask the prescriber, and close the order if the course is finished.",
        episode=episode,
        fingerprint=digest(assessment.key, episode),
    )


def _shown_by(given: Input) -> tuple[str | None, date | None]:
    when = parse(given.date or "")
    return given.source, when.first if when else None


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _symptoms_text(drug: str, scores: dict[str, int]) -> tuple[str, str]:
    labels = [SYMPTOMS[name].lower() for name in scores]
    listed = _listed(labels if len(labels) < 3 else [*labels[:2], f"{len(labels) - 2} more"])
    reason = "Symptoms this bothersome may lead her to stop. Ask what would help."
    if trial := [SYMPTOMS[name].lower() for name in scores if name in PREDICTED_STOPPING.get(drug, ())]:
        reason = f"In the NSABP B-35 trial, {_listed(trial)} predicted stopping {drug}. Ask what would help."
    return f"Call about {drug}: bothered by {listed}", reason
