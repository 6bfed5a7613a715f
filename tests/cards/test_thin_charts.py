"""Charts that leave out dates, ids and operations. What is missing must not hide a danger or make a number."""

from datetime import date

import pytest

from cards.views.resources import risk_assessment, task
from tests.support import builders as b
from tests.support.builders import TODAY, ago
from tests.support.patients import after_surgery, breast, changed, melanoma, on_therapy
from tests.support.results import ADHERENCE, MELANOMA_SLN, POSTOP, PREOP, RECURRENCE, Hook, suggested, words

SWELLING, PREGNANT = b.sct("449618007"), b.sct("77386006")
REVIEW_TODAY = ("clinician-review", "same-day")


def saved(days):
    return {"meta": {"lastUpdated": f"{ago(days)}T10:00:00Z"}}


@pytest.mark.parametrize(
    "report", [b.swelling(True, None), b.observation(SWELLING, None, True), b.observation(SWELLING, ago(3))]
)
def test_swelling_with_no_date_or_no_value_is_still_measured(assess, report):
    assert assess([*breast(b.SLNB, 120), report]).one(POSTOP).advice == ("measure-arm", "soon")


@pytest.mark.parametrize(
    "reports",
    [
        [b.swelling(True, None), b.swelling(False, ago(3))],
        [b.swelling(True, None, **saved(300))],
    ],
)
def test_swelling_that_was_later_denied_or_is_old_is_still_measured(assess, reports):
    assert assess(breast(b.SLNB, 400) + reports).one(POSTOP).advice == ("measure-arm", "soon")


def test_swelling_that_was_not_asked_about_is_not(assess):
    unasked = b.observation(SWELLING, ago(3), dataAbsentReason={"text": "not asked"})
    assert assess([*breast(b.SLNB, 400), unasked]).one(POSTOP).recommendation != "measure-arm"


@pytest.mark.parametrize(
    "sign",
    [b.findings(ago(40), positive_nodes=0), [b.procedure(b.ALND, ago(900))]],
    ids=["report", "long before"],
)
def test_swelling_is_measured_when_the_operation_is_only_implied(assess, sign):
    chart = breast(None) + sign
    assert not assess(chart).all(POSTOP)
    found = assess([*chart, b.swelling(True, ago(3))]).one(POSTOP)
    assert (found.advice, found.value("axillary_surgery"), found.status) == (
        ("measure-arm", "soon"),
        None,
        "range",
    )


@pytest.mark.parametrize(
    "report",
    [
        b.symptoms(None, clot_signs=True),
        b.observation(b.loinc("82810-3"), None, PREGNANT),
    ],
)
def test_a_clot_or_pregnancy_with_no_date_is_still_reviewed(assess, report):
    assert assess([*on_therapy(), report]).one(ADHERENCE).advice == REVIEW_TODAY


def test_a_status_in_capitals_means_the_same(assess):
    assert not assess(changed(breast(), "operation", status="NOT-DONE")).all(PREOP)
    assert not assess(changed(breast(), "cancer", verificationStatus=b.verification_status("Refuted"))).all(
        PREOP
    )
    assert assess(on_therapy(status="Stopped")).one(ADHERENCE).recommendation == "adherence-outreach"


@pytest.mark.parametrize(
    ("status", "swollen", "reported"),
    [(None, True, False), ("Completed", True, False), ("in-progress", None, False), ("done", None, True)],
)
def test_an_answer_is_never_dropped_in_silence_for_its_status(assess, status, swollen, reported):
    result = assess([*breast(), b.swelling(True, ago(3), status=status)])
    assert (result.one(POSTOP).value("arm_swelling"), "problems" in result.line) == (swollen, reported)


def test_a_letter_that_only_folds_to_a_roman_numeral_is_no_stage():
    chart = Hook([*breast(), b.observation(b.loinc("21908-9"), ago(20), "\u01302")]).chart
    assert [each.value for each in chart.tumours[0].findings["stage"]] == [None]


def test_a_time_at_the_edge_of_the_calendar_is_read():
    chart = [b.patient(), b.weight(70, "0001-01-02T00:00:00+14:00")]
    [weight] = Hook(chart, as_of=date.min).chart.vitals["weight_kg"].latest_first()
    assert weight.when is None


def test_a_denial_does_not_close_an_undated_clot(assess):
    reports = [b.symptoms(None, clot_signs=True), b.symptoms(ago(3), clot_signs=False)]
    assert assess(on_therapy() + reports).one(ADHERENCE).advice == ("clinician-review", "same-day")


@pytest.mark.parametrize("report", [b.symptoms(ago(1), clot_signs=True), b.condition(PREGNANT, ago(20))])
def test_metastatic_disease_does_not_silence_a_clot_or_pregnancy(assess, report):
    chart = [*on_therapy(fills=[300]), b.condition(b.icd10("C78.00"), ago(50))]
    assert not assess(chart).all(ADHERENCE)
    assert assess([*chart, report]).one(ADHERENCE).advice == REVIEW_TODAY


def test_a_pregnant_patient_with_fills_and_no_order_is_reviewed(assess):
    chart = [*on_therapy(age=35, fills=[40, 10]), b.condition(PREGNANT, ago(20))]
    assert (
        assess([each for each in chart if each["id"] != "prescription"]).one(ADHERENCE).advice == REVIEW_TODAY
    )
    assert assess(changed(chart, "prescription", status="stopped")).one(ADHERENCE).recommendation == "none"


@pytest.mark.parametrize(
    ("model", "chart", "report"),
    [
        (ADHERENCE, on_therapy(), lambda day: b.symptoms(day, clot_signs=True)),
        (POSTOP, breast(b.SLNB, 400), lambda day: b.swelling(True, day)),
    ],
)
def test_an_accepted_suggestion_does_not_hide_a_later_report(model, chart, report):
    chart = [*chart, report(ago(1))]
    accepted = [each | {"id": "accepted"} for each in suggested(Hook(chart).card(model))]
    later = TODAY.replace(month=3)
    assert not Hook(chart + accepted, as_of=later).cards(model)
    chart.append(report(ago(1, later)))
    assert Hook(chart + accepted, as_of=later).cards(model)
    undated = changed(accepted, "accepted", authoredOn=None, **saved(0))
    assert Hook(chart + undated, as_of=later).cards(model)


def test_a_review_with_no_date_at_all_hides_no_clot():
    old = b.order(b.coded("urn:onco-cds:order", "clinician-review"), None)
    assert Hook([*on_therapy(), old, b.symptoms(ago(1), clot_signs=True)]).cards(ADHERENCE)


def test_each_lapse_of_the_questionnaire_is_its_own_task():
    def identifier(*answers):
        hook = Hook(on_therapy() + list(answers))
        [asking] = [each for each in hook.assessments if each.recommendation == "ask-symptoms"]
        return task(hook.chart, asking, asking.concerns[0])["identifier"]

    assert identifier() != identifier(b.symptoms(ago(200), clot_signs=False))


def test_an_unreadable_biopsy_does_not_leave_the_re_excision_to_call_it_thin(assess):
    biopsy = b.observation(b.loinc("92839-0"), ago(20), {"value": 2.5})
    chart = [*melanoma(None, ulceration=False), biopsy, *b.findings(ago(5), breslow_mm=0.3)]
    found = assess(chart).one(MELANOMA_SLN)
    assert (found.recommendation, found.next_input) == ("complete-inputs", "breslow_mm")
    assert (found.value("breslow_mm"), found.inputs["breslow_mm"]["low"]) == (None, 0.3)
    typed = b.answers("pathology", ago(1), {"breslow_mm": {"valueDecimal": 2.5}})
    assert assess([*chart, typed]).one(MELANOMA_SLN).comparators["t_category"] == "T3a"


def test_a_thin_melanoma_at_the_margin_is_not_called_too_thick_for_the_model():
    at_margin = b.observation(b.loinc("86668-1"), ago(20), b.quantity(0.5, "mm"))
    assert "this thick" not in words(Hook([*melanoma(0.5, ulceration=False), at_margin]).card(MELANOMA_SLN))
    assert "this thick" in words(Hook(melanoma(9.0, ulceration=False)).card(MELANOMA_SLN))


@pytest.mark.parametrize(
    ("code", "value"),
    [("21900-6", "ypN0"), ("21899-0", "ypT2"), ("21900-6", b.coded("http://cancerstaging.org", "ypN1a"))],
)
def test_a_y_category_shows_treatment_before_surgery(assess, code, value):
    assert assess(after_surgery()).all(RECURRENCE)
    assert not assess([*after_surgery(), b.observation(b.loinc(code), ago(40), value)]).all(RECURRENCE)


def test_the_later_of_two_receptor_diagnoses_counts(assess):
    coded = [b.condition(b.icd10("Z17.0"), ago(60)), b.condition(b.icd10("Z17.1"), ago(30))]
    assert assess(after_surgery(er=None) + coded).one(RECURRENCE).value("er") == "negative"


def test_resources_with_no_id_are_not_one_source(assess):
    left, right = (
        b.condition(code, ago(60), id=None) for code in (b.LEFT_BREAST_CANCER, b.RIGHT_BREAST_CANCER)
    )
    sided = b.procedure(b.ALND, ago(30), id=None, bodySite=[b.AXILLA["left"]])
    chart = [b.patient(), left, right, sided, b.procedure(b.SLNB, ago(30), id=None)]
    found = assess(chart).by_side(PREOP)
    assert (found["left"].value("axillary_surgery"), found[None].value("axillary_surgery")) == (
        "alnd",
        "slnb",
    )
    assert (
        found["left"].inputs["axillary_surgery"]["source"] != found[None].inputs["axillary_surgery"]["source"]
    )


def test_a_drafted_biopsy_that_may_be_the_melanomas_is_not_a_possible_dissection():
    hook = Hook([*breast(None), b.condition(b.MELANOMA["trunk"], ago(50))], [b.draft(b.SLNB)])
    assert not hook.cards(PREOP)
    assert hook.result.one(PREOP).risk_high < 0.05


def test_a_risk_assessment_never_cites_a_draft():
    hook = Hook(breast(None), [b.draft(b.sct("234262008"), id="unsigned")])
    resource = risk_assessment(hook.chart, hook.issued[0].assessment)
    assert {"reference": "ServiceRequest/unsigned"} not in resource["basis"]
    assert any("not yet signed" in note["text"] for note in resource["note"])


def test_only_the_newest_copy_of_a_diagnosis_ties_a_report(assess):
    [size] = b.findings(ago(40), tumour_size_mm=45)
    chart = [*after_surgery(tumour_size_mm=None), b.condition(b.RIGHT_BREAST_CANCER, ago(70)), size]
    old = chart[1] | {"evidence": [{"detail": [b.ref(size)]}], "meta": {"versionId": "1"}}
    chart = changed(chart, "cancer", meta={"versionId": "2"})
    for order in ([old, *chart], [*chart, old]):
        assert assess(order).one(RECURRENCE).value("tumour_size_mm") is None


def test_of_two_copies_with_no_version_the_retracted_diagnosis_wins(assess):
    chart = breast()
    retracted = chart[1] | {
        "verificationStatus": b.verification_status("entered-in-error"),
        "onsetDateTime": "2001",
    }
    assert not assess([*chart, retracted]).all(PREOP)


@pytest.mark.parametrize("number", [-(10**400), 10**400, 7, -1], ids=["-huge", "huge", "7", "-1"])
def test_an_impossible_integer_is_unknown_with_a_reason(assess, number):
    chart = [*melanoma(), b.observation(b.loinc("86667-3"), ago(20), number)]
    chart.append(b.answers("pathology", ago(1), {"mitoses_per_mm2": {"valueInteger": number * 100}}))
    inputs = assess(chart).one(MELANOMA_SLN).inputs
    assert all(
        inputs[name]["state"] == "unknown" and inputs[name]["note"] for name in ("clark", "mitoses_per_mm2")
    )
