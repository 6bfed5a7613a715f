"""What a link opens, and for whom."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_service.patient.birth_dates import is_among, readings
from cds_service.store.tables import metadata
from tests.cds_service.patient.practice import ARM, SYMPTOMS, Phone, opened, running_practice
from tests.support import builders as b
from tests.support import nurses as nurse
from tests.support.hooks import http
from tests.support.smart import failing, words


def stored(practice, patient):
    return practice.sql(f"SELECT form, via FROM answers WHERE patient = '{patient.id}'")


def gets_nothing(response):
    return response.is_error and "<fieldset" not in response.text and "data-visit" not in response.text


SPELLINGS = ["%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d", "%-m-%-d-%y", "%m%d%Y", "%d%m%y", "%Y%m%d", "%B %-d, %Y"]
SPELLINGS += ["%-dth of %B %Y", " %d %b %y ", "%d%b%Y", "%b. %-d %Y", "%m %d %Y"]


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(born=st.dates(date(1920, 1, 1), date(2008, 12, 31)))
def test_her_date_of_birth_in_any_usual_spelling(spelling, born):
    found = readings(born.strftime(spelling))
    assert is_among(born, found) and len(found) <= 3
    assert not is_among(
        date(born.year + 1, born.month, min(born.day, 28)), readings(born.strftime("%B %d %Y"))
    )


@pytest.mark.parametrize(
    "typed", ["", "1970", "July 1970", "7/1", "31/31/1970", "yes", "9" * 39, "1 2 3 4 5 6", "\0"]
)
def test_part_of_a_date_is_no_date(typed):
    assert readings(typed) == set()


@given(st.text(max_size=40))
def test_any_text_can_be_typed(typed):
    assert len(readings(typed)) <= 3


def test_she_sees_only_her_forms_and_nothing_from_her_chart(practice):
    arm_only, both = practice.listed(), practice.listed(on_tablets=True)
    phone = opened(practice.link_for(arm_only))
    assert "either of your arms" in words(phone.first)
    assert "hormone" not in phone.post("page", page=SYMPTOMS).text
    assert phone.send(SYMPTOMS, clot_signs="no").status_code == 422
    assert phone.send("pathology", grade="1").status_code == 422
    phone = opened(practice.link_for(both))
    pages = [phone.first, *(phone.post("page", page=each) for each in (ARM, SYMPTOMS))]
    pages.append(phone.send(ARM, arm_swelling="yes"))
    assert "Arm swelling" in phone.first.text and "hormone tablets" in phone.first.text
    for secret in ("Ada", "1970", both.id, "left arm", "dissection", "amoxifen", "cancer", "onco"):
        assert not any(secret in each.text for each in pages), secret


def test_a_guessed_expired_or_cancelled_link_gets_nothing(practice):
    patient = practice.listed()
    link = practice.link_for(patient)
    for guess in (link[:-1], link + "A", link.partition("#")[0] + "#", link[:-32] + link[-32:].swapcase()):
        assert gets_nothing(Phone(guess).open())
    phone = opened(link)
    practice.clock.advance(days=14, hours=11)
    assert Phone(link).open().is_success
    practice.clock.advance(hours=1)
    assert gets_nothing(Phone(link).open()) and gets_nothing(phone.send(ARM, arm_swelling="yes"))
    assert "010-0199" in Phone(link).open().text
    phone = opened(practice.link_for(patient))
    practice.nurse().post(f"/rows/{patient.row}/link/change", do="cancel").raise_for_status()
    assert gets_nothing(phone.send(ARM, arm_swelling="yes"))
    assert stored(practice, patient) == []


def test_her_date_of_birth_opens_no_other_patients_link(practice):
    other = practice.listed(birthDate="1955-02-03")
    hers, theirs = opened(practice.link_for(practice.listed())), Phone(practice.link_for(other))
    assert gets_nothing(theirs.open())
    for visit in (hers.visit, "", theirs.token):
        theirs.visit = visit
        assert gets_nothing(theirs.post("page")) and gets_nothing(theirs.send(ARM, arm_swelling="yes"))
    assert stored(practice, other) == []


def test_five_wrong_dates_lock_the_link_however_they_arrive(practice):
    patient = practice.listed()
    phone = Phone(practice.link_for(patient))
    for _ in range(6):  # neither a mail scanner nor a slip of the finger uses a try
        assert http.get(phone.base).is_success
        assert gets_nothing(phone.post("page")) and "could not read" in phone.open("July").text
    with ThreadPoolExecutor(12) as pool:
        tries = list(pool.map(lambda day: phone.open(f"March {day + 1} 1970"), range(12)))
    assert sorted(each.status_code for each in tries) == [403] * 8 + [422] * 4
    assert gets_nothing(phone.open())
    assert "Locked" in nurse.words(practice.nurse().get(f"/rows/{patient.row}"))


def test_the_token_is_in_no_table_or_log(practice, caplog):
    caplog.set_level(logging.INFO, "onco-cds")
    phone = opened(practice.link_for(practice.listed()))
    assert phone.send(ARM, arm_swelling="yes").headers["referrer-policy"] == "no-referrer"
    kept = str([practice.sql(f"SELECT * FROM {name}") for name in metadata.tables])
    logged = str([vars(each) for each in caplog.records if each.name == "onco-cds"])
    assert "answers-stored" in logged
    assert phone.token not in kept + logged and phone.visit not in kept + logged


def test_a_double_submit_records_once_with_the_ehr_down(practice):
    patient = practice.listed(on_tablets=True)
    phone = opened(practice.link_for(patient))
    practice.ehr.fault = failing(503, path="/")
    with ThreadPoolExecutor() as pool:
        sent = list(
            pool.map(lambda _: phone.send(SYMPTOMS, despite_skipped=False, clot_signs="yes"), range(4))
        )
    for said in (
        "Get emergency care now",
        "the same day",
        "(555) 010-0199",
        "8 am to 5 pm",
        "skipped 12 questions",
    ):
        assert all(said in words(each) for each in sent)
    assert stored(practice, patient) == [(SYMPTOMS, "link")]
    assert len(practice.sql(f"SELECT kind FROM outbox WHERE patient = '{patient.id}'")) == 1
    [row] = [row for row in patient.rows() if row.safety]
    assert (row.urgency, row.who.phone) == ("same-day", "555-010-0142")


def test_she_is_asked_about_skipped_questions_and_told_when_to_expect_a_call(practice):
    patient = practice.listed(on_tablets=True)
    phone = opened(practice.link_for(patient))
    asked = phone.send(SYMPTOMS, despite_skipped=False, insomnia="1")
    assert asked.status_code == 409 and "Not sent yet: you skipped 12 questions" in words(asked)
    assert "Your answers were not sent" in words(phone.send(ARM))
    assert stored(practice, patient) == []
    calm = words(phone.send(ARM, despite_skipped=False, arm_swelling="no"))
    assert "Monday, February 1" in calm and "skipped" not in calm and "today" not in calm
    assert [row.model for row in patient.rows() if row.is_open and row.cause == "no-answers"] == [
        "endocrine-discontinuation"
    ]
    assert "call you by Saturday, January 9" in words(phone.send(SYMPTOMS, vaginal_bleeding="yes"))


def test_no_link_without_a_full_date_of_birth(practice):
    refused = practice.ask_for(practice.listed(birthDate="1970"), "copy")
    assert refused.status_code == 422 and "does not give it in full" in refused.text


def test_by_phone(practice):
    patient, ana = practice.listed(on_tablets=True), practice.nurse()
    path = f"/rows/{patient.row}/phone/{SYMPTOMS}"
    assert ana.post(path, submission="a").status_code == 422
    for _ in range(2):
        saved = nurse.words(ana.post(path, submission="a", clot_signs="yes").raise_for_status())
    assert "Tell her: Get emergency care now" in saved and "Clinician review today" in saved
    assert stored(practice, patient) == [(SYMPTOMS, "phone")]
    assert "questionnaire by phone" in nurse.words(ana.get(f"/rows/{patient.row}"), "#history")
    assert "clot" in patient.cards()
    assert ana.get(f"/rows/{practice.listed().row}/phone/{SYMPTOMS}").status_code == 404


def test_the_nurses_pages_need_her_session(practice):
    patient, ana = practice.listed(), practice.nurse()
    paths = [f"/rows/{patient.row}/{each}" for each in ("link", f"phone/{ARM}")]
    fields = {"do": "copy", "submission": "a", ARM: "on"}
    assert [ana.post(each, **fields, csrf="other").status_code for each in paths] == [403, 403]
    ana.post("/sign-out")
    assert {ana.get(each).status_code for each in (*paths, "/mail")} == {401}
    assert {ana.post(each, **fields).status_code for each in paths} == {401}


def test_nothing_is_offered_for_a_silent_pathway_or_unless_it_is_turned_on(tmp_path):
    with running_practice(tmp_path) as practice:
        patient = practice.listed(on_tablets=True)
        patient.row = next(row.id for row in patient.rows() if row.model == "lymphedema-postop")
        link = practice.link_for(patient)
        practice.restart(silent=["adherence"])
        phone = opened(link)
        assert "hormone" not in phone.first.text and phone.send(SYMPTOMS, clot_signs="no").is_error
        assert practice.ask_for(patient, "copy", [SYMPTOMS]).status_code == 422
        practice.restart(patients={"phone": "555-010-0199", "links": True})
        assert practice.email(patient).status_code == 400
        practice.restart(patients={})
        assert gets_nothing(Phone(link).open()) and practice.ask_for(patient, "copy").status_code == 404
        assert practice.sql("SELECT * FROM outbox") == []


def test_a_troublesome_symptom_is_listed_at_once_and_her_chart_continues_the_row(practice):
    patient, notices = practice.listed(on_tablets=True), practice.sql("SELECT count(*) FROM outbox")
    phone = opened(practice.link_for(patient))
    practice.tick()
    phone.send(SYMPTOMS, "mild", joint_pain="2").raise_for_status()
    assert "symptoms" not in [each.cause for each in patient.rows()]
    practice.tick()
    phone.send(SYMPTOMS, "worse", joint_pain="3").raise_for_status()
    row = patient.row_about("symptoms")
    assert (row.urgency, row.summary) == ("routine", "Call about her tablets: bothered by joint pain")
    assert practice.sql("SELECT count(*) FROM outbox") == notices
    practice.nurse().record(row.id, "no-answer", call_back=b.TODAY + timedelta(5))
    practice.tick()
    patient.screen()
    read = patient.row_about("symptoms")
    assert (read.id, read.summary) == (row.id, "Call about tamoxifen: bothered by joint pain")
    assert read.call_back == b.TODAY + timedelta(5)
    practice.tick()
    phone.send(SYMPTOMS, "worst", joint_pain="4", headaches="4").raise_for_status()
    again = patient.row_about("symptoms")
    assert (again.id, again.call_back, "headaches" in again.summary) == (row.id, None, True)
    practice.tick()
    assert "symptoms" in patient.open_concerns() and patient.row_about("symptoms").id == row.id


FIRST_LOOKS = {
    "hook": lambda patient: [each["summary"] for each in patient.all_cards()],
    "app": lambda patient: patient.in_the_app(),
    "screening": lambda patient: [each["reason"] for each in patient.screen().rows],
}


@pytest.mark.parametrize("earlier", [{}, {"insomnia": 4}])
@pytest.mark.parametrize("door", FIRST_LOOKS)
def test_an_outcome_on_a_symptom_holds_once_her_chart_is_read(practice, door, earlier):
    patient, nurse = practice.listed(on_tablets=True), practice.nurse()
    if earlier:  # she skips this question below, so its answer is carried over
        patient.add(b.symptoms(b.ago(3), **earlier))
    practice.tick()
    opened(practice.link_for(patient)).send(SYMPTOMS, joint_pain="4").raise_for_status()
    row = patient.row_about("symptoms").id
    nurse.record(row, "resolved")
    practice.tick()
    assert [each for each in FIRST_LOOKS[door](patient) if "bothered" in each] == []
    assert "symptoms" not in patient.open_concerns()
    nurse.do(row, "undo").raise_for_status()
    assert "symptoms" in patient.open_concerns() and patient.row_about("symptoms").id == row


def test_an_outcome_does_not_hide_a_symptom_that_she_reports_later_that_day(practice):
    patient = practice.listed(on_tablets=True)
    phone = opened(practice.link_for(patient))
    phone.send(SYMPTOMS, joint_pain="4").raise_for_status()
    practice.nurse().record(patient.row_about("symptoms").id, "resolved")
    patient.report(insomnia=3)
    assert "symptoms" in patient.open_concerns()


def test_the_row_says_that_she_answered_whichever_link_she_used(practice):
    patient = practice.listed()
    first = practice.link_for(patient, [ARM])
    practice.tick()
    practice.link_for(patient, [ARM])
    practice.tick()
    opened(first).send(ARM, arm_swelling="no").raise_for_status()
    assert "Answered." in words(practice.nurse().get(f"/rows/{patient.row}"))
    practice.tick()
    practice.link_for(patient, [ARM])
    assert "Not answered yet." in words(practice.nurse().get(f"/rows/{patient.row}"))
