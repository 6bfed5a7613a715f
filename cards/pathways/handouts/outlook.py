"""The handouts after breast surgery: the chance that the cancer comes back, and what treatment adds."""

from cards.clinical.operations import operations
from cards.clinical.therapy import find_therapy
from cards.clinical.treatments import chemotherapy
from cards.engine.handouts import KEEP_TO_PLAN, Chance, Handout, Situation, listed, own_chance, step
from cards.engine.projections import Projection
from cards.pathways.handouts.shared import RETURN_SIGNS, side_of, source
from cards.pathways.predict_treatments import TREATMENTS, WORTH_QUOTING, lay_source
from fhir_mappings.terminology.concepts import BREAST_SURGERY, NODE_SURGERY
from risk_models.published.predict import HORIZON_YEARS

_REFERRED = "You have been referred. If you have not been seen yet, call your care team."
_GROUPS = {
    "flagged": "Your lab results put you in a group with a higher chance that the cancer comes back. This does not mean that it will.",
    # The model misses over half of recurrences, and PREDICT may put the same woman's risk high.
    "not flagged": "The tool that we used for this page cannot tell us that your chance is low. "
    "It did not raise an alert, but it misses many cancers that come back. "
    "Ask your cancer team about your own chance. Your treatment and checks still matter.",
    None: "Some lab results are missing from your record, so we cannot yet say if your chance is higher than most.",
}
_DETAILS = ["tumour_size_mm", "positive_nodes", "grade"]
# This long after her last operation, chemotherapy that she did not have is no longer shown. Our own choice.
_CHEMOTHERAPY_MONTHS = 6
_TREATMENTS = {
    "radiotherapy": "radiation",
    "trastuzumab": "a targeted drug (trastuzumab)",
    "a bisphosphonate": "a bone drug",
}


def recurrence_handout(her: Situation) -> Handout:
    assessment = her.assessment
    chances = own_chance(assessment, "have the cancer come back within 5 years of surgery", "women like you")
    group = assessment.comparators.get("group")
    return Handout(
        title=f"Follow-up after surgery on your {side_of(her, 'breast')}",
        about=[
            "Breast cancer can come back after surgery. The lab looked at what was taken out. "
            "What it found helps your care team to plan your treatment and checks."
        ],
        chances=chances,
        result=[_GROUPS[group] if group == "flagged" or not chances else ""],
        details=_DETAILS,
        options=[
            *(step(each, ordered=_REFERRED) for each in assessment.concerns),
            "Keep going to your follow-up visits and breast checks.",
            "Do not stop or change any treatment because of this page.",
        ],
        watch=[RETURN_SIGNS],
        questions=[
            "What can lower the chance that it comes back?",
            "How often will I be checked?",
            "Who do I call if I am worried?",
        ],
        certainty=[
            source(
                assessment,
                "This is a rough guide, from women who were treated many years ago. It does not count newer treatments.",
            )
        ],
    )


def survival_handout(her: Situation) -> Handout:
    assessment, tumours = her.assessment, [her.tumour] if her.tumour else []
    has_chemotherapy = bool(chemotherapy(her.case, tumours, planned=True).value)
    done = [
        each
        for tumour in tumours
        for each in operations(her.case, tumour.events, BREAST_SURGERY | NODE_SURGERY)[0]
    ]
    is_deciding = any(her.case.within(each.when, _CHEMOTHERAPY_MONTHS) for each in done)
    projection, left_out = her.projection, ""
    if projection and "chemotherapy" in projection.treatments and not (has_chemotherapy or is_deciding):
        projection = TREATMENTS.project(
            her.case, assessment, {**her.switches, "chemotherapy_generation": "0"}
        )
        left_out = "Your record shows no chemotherapy, so it is not counted here."
    elif projection and has_chemotherapy and "chemotherapy" not in projection.treatments:
        left_out = "This does not count the chemotherapy in your record."
    is_treated = has_chemotherapy or bool(find_therapy(her.case, tumours))
    options = [step(each, ordered=_REFERRED) for each in assessment.concerns]
    if is_deciding and not options and not has_chemotherapy:
        options = ["Talk with your cancer team about which treatments are right for you."]
    questions = ["What does each treatment add for me?", "What are the side effects?"]
    if is_deciding and not has_chemotherapy and her.value("er") == "positive":
        questions.append("Would a gene test of the cancer help us decide?")
    return Handout(
        title="Treatment after your breast surgery",
        about=[
            "Treatment after surgery aims to kill any cancer cells that are left. "
            "It can lower the chance that the cancer comes back, and help you live longer."
        ],
        chances=[_alive(projection)] if projection else [],
        result=[left_out]
        if projection
        else ["We cannot give you a number until more of your lab results are in your record."],
        details=["age_years", *_DETAILS] if projection else [],
        options=[
            *(options or [KEEP_TO_PLAN]),
            "Do not stop or change any treatment because of this page."
            if is_treated
            else "Do not rule out a treatment because of this page.",
        ],
        watch=[RETURN_SIGNS],
        questions=questions,
        certainty=[
            f"{lay_source(assessment)} It counts deaths from all causes. "
            "It leaves out side effects, newer drugs and your other health problems."
        ]
        * bool(projection),
    )


def _alive(projection: Projection) -> Chance:
    outlook = next(each for each in projection.curve if each.years == HORIZON_YEARS)
    alive, who = f"are alive {outlook.years} years after surgery", "women like you"
    names = listed([_TREATMENTS.get(each, each) for each in projection.treatments])
    alone = f"{alive}, with no other treatment"
    if not names:
        return Chance(outlook.untreated, alone, who)
    if outlook.gain[0] < WORTH_QUOTING:  # set apart, a small gain could be read as a reason to go without
        return Chance(outlook.treated, f"{alive}. This is with {names}", who)
    return Chance(outlook.untreated, alone, who, outlook=outlook, gained=f"are alive with {names}")
