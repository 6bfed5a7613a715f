"""The form for arm measurements. Elena Petrova's left arm is followed by tape, and Joyce Tanaka's right by L-Dex."""

import html
import json
import re

import pytest
from fhir.resources.R4B.questionnaireresponse import QuestionnaireResponse

from tests.support import builders as b
from tests.support.demo import TODAY
from tests.support.hooks import admit, after_dissection
from tests.support.smart import attribute, failing, opened, words

ARMS = "form|arm-measurement|"
LEFT, RIGHT = (16.5, 22.6, 27.4, 30.2, 32.4), (16.1, 21.3, 26.0, 28.9, 31.3)  # as at her last visit


def tape(left=LEFT, right=RIGHT, **more):
    arms = {"left": left, "right": right}
    numbers = {f"{side}_wrist_{10 * n}": str(cm) for side in arms for n, cm in enumerate(arms[side])}
    return {"kind": "tape", "unit": "cm", "measured_on": str(TODAY), **numbers, **more}


def volumes(left, right, **more):
    numbers = {"left_volume": str(left), "right_volume": str(right)}
    return {"kind": "volume", "method": "perometer", "measured_on": str(TODAY), **numbers, **more}


def score(**more):
    return {"kind": "l_dex", "measured_on": str(TODAY), **more}


def entries(ehr, patient):
    found = ehr.records.search("QuestionnaireResponse", [("patient", patient)])
    return [each for each in found if "identifier" in each]


def confirmed(visit, asked, fields):
    assert asked.status_code == 409
    token = attribute(asked, "data-confirm")
    return visit.post("answers", page=ARMS, submission="one", answers=fields, confirmed=token)


def for_correcting(page):
    """The fields of the newest entry."""
    return json.loads(html.unescape(re.search("data-correct='(.*?)'", page.text)[1]))


def test_the_page_gives_volume_change_trend_and_the_next_date(ehr, url):
    page = opened(ehr, url, "elena-petrova").open(ARMS)
    # The sums of C² + Cc + c² are, for the left arm, 7480.80 then and 8467.23 now, and for the right 7657.06
    # and 7721.40. So it holds 10 × 8467.23 / 12π mL, and (8467.23 × 7657.06) / (7721.40 × 7480.80) is 1.1224.
    assert "Volume 2,246 mL" in words(page)
    assert "Volume +12.2% from baseline" in words(page)
    assert re.search(r"Next due 2027-06-\d\d \(18-month\)", words(page))
    assert "Lymphedema: 10%. Early swelling: 5%." in page.text


def test_a_baseline_is_asked_for_once_surveillance_is_ordered_and_then_entered(ehr, url):
    surveillance = b.order({"text": "Lymphedema surveillance"}, b.ago(1))
    ehr.records.put(surveillance | {"subject": {"reference": "Patient/denise-carter"}})
    visit = opened(ehr, url, "denise-carter")
    assert "Baseline measurement, right arm: before surgery" in words(visit.open("lymphedema-postop"))
    assert "Next due After the operation" in words(visit.answer(ARMS, **volumes(2000, 2050)))


def test_a_score_is_saved_once_and_ends_the_reminder(ehr, url):
    visit = opened(ehr, url, "joyce-tanaka")
    assert "6-month, overdue" in words(visit.open(ARMS))
    for _ in range(2):
        page = visit.answer(ARMS, **score(right_l_dex="-0,5")).raise_for_status()
    assert "L-Dex +1.3 from baseline" in words(page) and "overdue" not in words(page)
    [saved] = entries(ehr, "joyce-tanaka")
    QuestionnaireResponse.model_validate(saved)


def test_an_entry_that_the_ehr_refuses_is_kept_and_can_be_corrected(ehr, url):
    visit = opened(ehr, url, "joyce-tanaka")
    ehr.fault = failing(403, "POST")
    page = visit.answer(ARMS, **score(right_l_dex="7")).raise_for_status()
    assert "Refer to lymphedema therapy" in words(page) and entries(ehr, "joyce-tanaka") == []
    page = visit.answer(ARMS, **for_correcting(page) | {"right_l_dex": "1"}).raise_for_status()
    assert "L-Dex +2.8 from baseline" in words(page) and "Refer to" not in words(page)


def test_inches_are_kept_as_typed_and_offered_next_time(ehr, url):
    inches = [[round(cm / 2.54, 2) for cm in arm] for arm in (LEFT, RIGHT)]
    page = opened(ehr, url, "elena-petrova").answer(ARMS, **tape(*inches, unit="[in_i]")).raise_for_status()
    assert re.search(r"Volume 2,24\d mL", words(page))
    assert 'value="[in_i]" checked' in page.text
    assert for_correcting(page).items() >= {"unit": "[in_i]", "left_wrist_0": "6.5"}.items()


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (tape(left_wrist_10="226"), "Left arm, 10 cm above the wrist: give a number from 10 to 80 cm"),
        (tape(left_wrist_0="6.5"), "Check the digits and the unit"),
        (tape(left_wrist_0="16 1/2"), "decimal point"),
        (tape(left_wrist_0="nan"), "decimal point"),
        (tape(right_wrist_20=""), "Right arm, 20 cm above the wrist: this is needed too"),
        (tape(measured_on=b.ago(-1)), "later than today"),
        (tape(measured_on=""), "give a date"),
        (tape(measured_on="0027-01-02"), "check the year"),
        (tape(unit="ft"), "Choose the unit"),
        (volumes(2.1, 2.0), "from 500 to 12000 mL"),
        (volumes(2100, 2000, method=""), "how the volumes were measured"),
        (score(), "Enter the measurement"),
        (score(kind="x"), "not a field"),
    ],
)
def test_what_cannot_be_right_is_refused(ehr, url, fields, said):
    response = opened(ehr, url, "elena-petrova").answer(ARMS, **fields)
    assert (response.status_code, entries(ehr, "elena-petrova")) == (422, [])
    assert said in words(response)


@pytest.mark.parametrize(
    ("patient", "fields", "said"),
    [
        ("elena-petrova", tape(left_wrist_20="37.4"), "37.4 cm, but it was 27.4 cm"),
        ("elena-petrova", tape(RIGHT, LEFT), "Are the arms swapped?"),
        ("elena-petrova", tape(LEFT[:4], RIGHT[:4]), "are missing"),
        ("elena-petrova", tape(measured_on=b.ago(3), left_wrist_0="16.6"), "This replaces the entry of"),
        ("elena-petrova", volumes(2000, 2000, measured_on=b.ago(380)), "may become her baseline"),
        ("elena-petrova", volumes(3100, 2000), "the left arm is 3,100 mL and the right is 2,000 mL"),
        ("grace-okafor", tape(RIGHT, RIGHT, left_wrist_30="25.9"), "30 cm above the wrist: the left arm is"),
        ("grace-okafor", volumes(2000, 2300), "Are the arms swapped?"),
        ("joyce-tanaka", score(right_l_dex="26"), "26, but it was 0.6"),
        ("joyce-tanaka", score(left_l_dex="1"), "Are the arms swapped?"),
    ],
)
def test_a_doubtful_entry_is_saved_only_once_she_confirms_it(ehr, url, patient, fields, said):
    visit = opened(ehr, url, patient)
    asked = visit.answer(ARMS, **fields)
    assert said in words(asked) and entries(ehr, patient) == []
    assert confirmed(visit, asked, fields).is_success and len(entries(ehr, patient)) == 1


@pytest.mark.parametrize(
    ("patient", "fields"),
    [
        ("elena-petrova", tape([round(cm * 1.04, 1) for cm in LEFT])),
        ("elena-petrova", tape(RIGHT)),
        ("grace-okafor", tape()),
        ("grace-okafor", volumes(2000, 2100)),
        ("joyce-tanaka", score(right_l_dex="9")),
    ],
)
def test_ordinary_swelling_recovery_and_a_dominant_arm_are_not_questioned(ehr, url, patient, fields):
    assert opened(ehr, url, patient).answer(ARMS, **fields).is_success


def test_an_entry_can_be_moved_to_another_day_and_then_removed(ehr, url):
    visit = opened(ehr, url, "elena-petrova")
    page = visit.answer(ARMS, **for_correcting(visit.open(ARMS)) | {"measured_on": b.ago(5)})
    assert b.ago(5) in words(page) and b.ago(3) not in words(page)
    removal = for_correcting(page) | {"remove": "yes"}
    page = confirmed(visit, visit.answer(ARMS, **removal), removal)
    assert f"Last measured {b.ago(100)}" in words(page) and "Refer to" not in words(page)


def test_a_correction_from_an_old_tab_asks_before_replacing_a_newer_one(ehr, url):
    visit = opened(ehr, url, "elena-petrova")
    fields = for_correcting(visit.open(ARMS))
    assert visit.answer(ARMS, **fields | {"left_wrist_0": "16.6"}).is_success
    assert "which has other numbers" in words(visit.answer(ARMS, **fields | {"left_wrist_0": "16.4"}))


@pytest.mark.parametrize(
    ("patient", "user"),
    [("joyce-tanaka", "Patient/joyce-tanaka"), ("robert-hayes", "Practitioner/demo-surgeon")],
)
def test_the_form_is_only_for_a_clinician_and_a_breast_cancer(ehr, url, patient, user):
    visit = opened(ehr, url, patient, user)
    assert "Arm measurements" not in words(visit.open(ARMS))
    assert visit.answer(ARMS, **score(right_l_dex="1")).is_client_error and entries(ehr, patient) == []


@pytest.mark.parametrize(
    "other",
    [
        b.weight(100, b.ago(36)),
        b.weight(100, b.ago(90)[:7]),
        b.weight(100, None),
        b.weight(100, "9999-12-31"),
        b.weight(100, b.ago(-5)),
        b.weight(100, b.ago(2), status="entered-in-error"),
        b.weight(900, b.ago(2)),
    ],
    ids=["earlier", "partial", "undated", "placeholder", "future", "void", "implausible"],
)
def test_a_typed_weight_is_checked_against_the_latest_usable_one(ehr, url, other):
    visit = opened(ehr, url, admit(ehr, [*after_dissection(kg=71), other]))
    asked = visit.answer(ARMS, **volumes(2000, 2000, weight="100", weight_unit="kg"))
    assert asked.status_code == 409 and "100.0 kg, but it was 71.0 kg" in words(asked)
