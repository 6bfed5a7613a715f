"""What a nurse records, and what cards, the app and later runs make of it."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.cds_service.worklist.charts import bothered, clot, gap, listed
from tests.support import builders as b
from tests.support.hooks import after_dissection
from tests.support.nurses import lines, parsed, words
from tests.support.smart import ARM, opened


def history(nurse, row):
    return [each.get_text() for each in parsed(nurse.get(f"/rows/{row}")).select(".history li > p")]


def in_days(days):
    return b.TODAY + timedelta(days)


@pytest.mark.parametrize(
    ("fields", "status", "closes"),
    [
        ({"outcome": "no-answer"}, 200, False),
        ({"outcome": "reached"}, 200, False),
        ({"note": "Rang her GP"}, 200, False),
        ({"outcome": "no-answer", "assessed": "yes"}, 422, False),
        ({"outcome": "declined"}, 422, False),
        ({"outcome": "resolved"}, 422, False),
        ({"outcome": "passed-on", "clinician": " - "}, 422, False),
        ({"outcome": "fills-elsewhere", "assessed": "yes"}, 422, False),
        ({"outcome": "no-answer", "call_back": in_days(1)}, 422, False),
        ({"outcome": "reached", "assessed": "yes"}, 200, True),
        ({"outcome": "declined", "assessed": "yes"}, 200, True),
        ({"outcome": "resolved", "assessed": "yes"}, 200, True),
        ({"outcome": "passed-on", "clinician": "Dr Rivera"}, 200, True),
    ],
)
def test_what_closes_a_warning_sign(clinic, ana, fields, status, closes):
    her, row = listed(clinic, clot())
    assert ana.do(row, **fields).status_code == status
    assert [each.id for each in lines(ana.get(), "#same-day")] == [row] * (not closes)
    clinic.clock.advance(days=200)
    assert ("clot" in her.cards()) != closes
    her.screen()
    assert [each.is_open for each in her.rows() if each.cause == "clot"] == [not closes]


@pytest.mark.parametrize(("outcome", "days"), [("declined", 90), ("fills-elsewhere", 180), ("resolved", 180)])
def test_an_outcome_holds_at_every_door_until_its_time_is_up(clinic, ana, outcome, days):
    her, row = listed(clinic, gap())
    ana.record(row, outcome)
    assert her.open_concerns() == set()
    clinic.clock.advance(days=days - 1)
    her.screen()
    assert row not in [each.id for each in lines(ana.get())]
    clinic.clock.advance(days=2)
    her.screen()
    assert (her.row("gap").id, her.row("gap").owner) == (row, "")
    assert "gap" in her.cards()


def test_a_row_that_is_passed_on_rests_and_the_clinician_still_gets_its_card(clinic, ana):
    her, row = listed(clinic, gap())
    ana.record(row, "passed-on", clinician="Dr Rivera")
    assert her.open_concerns() == {"gap"}
    clinic.clock.advance(days=13)
    her.screen()
    assert lines(ana.get()) == [] and "Passed to Dr Rivera" in lines(ana.get(view="later"))[0].text
    clinic.clock.advance(days=1)
    assert [each.id for each in lines(ana.get())] == [row]
    ana.record(row, "passed-on", clinician="Dr Rivera", call_back=in_days(16))
    assert her.row("gap").call_back == in_days(16)
    clinic.override(her.cards()["gap"], "already-done")
    assert lines(ana.get(view="later")) == [] and her.open_concerns() == set()


def test_a_new_report_after_an_outcome_is_a_new_row(clinic, ana):
    her, row = listed(clinic, clot())
    ana.record(row, "reached", assessed="yes")
    her.report(clot_signs=True)
    assert her.open_concerns() == {"clot"}
    assert her.row().id != row


def test_a_report_that_arrives_while_she_is_on_the_page_is_not_closed_unseen(clinic, ana):
    her, row = listed(clinic, clot())
    seen = ana.version(row)
    her.report(clot_signs=True)
    her.cards()
    refused = ana.do(row, version=seen, outcome="reached", assessed="yes", note="Calf is fine")
    assert (refused.status_code, words(refused, "#note")) == (409, "Calf is fine")
    ana.record(row, "reached", assessed="yes")
    assert her.open_concerns() == set()


@pytest.mark.parametrize("side", [{}, {"arm_side": "left"}, {"arm_side": "bilateral"}])
def test_an_outcome_on_her_report_holds_once_her_chart_is_read(clinic, ana, side):
    her = clinic.admit(after_dissection())
    opened(clinic.ehr, clinic.url, her.id, f"Patient/{her.id}").answer(ARM, arm_swelling="yes", **side)
    ana.record(her.row("swelling").id, "reached", assessed="yes")
    clinic.tick()
    assert "swelling" not in her.open_concerns()


def test_a_call_back_puts_a_row_off_until_its_day_but_search_still_finds_it(clinic, ana):
    _, row = listed(clinic, gap())
    assert [ana.do(row, call_back=day).status_code for day in (b.TODAY, in_days(366), "soon")] == [422] * 3
    ana.record(row, "no-answer", call_back=in_days(3))
    assert lines(ana.get()) == []
    assert "Call back 5 Jan" in lines(ana.get(view="later"))[0].text
    assert len(lines(ana.find("gail"))) == 1
    clinic.clock.advance(days=3)
    assert "Call back today" in lines(ana.get())[0].text


def test_a_row_that_worsens_comes_back_before_its_day_and_keeps_its_owner(clinic, ana):
    her, row = listed(clinic, bothered())
    ana.record(row, "reached", call_back=in_days(28))
    her.screen()
    assert lines(ana.get()) == []
    her.report(joint_pain=4)
    her.screen()
    assert [(each.id, "Ana Ruiz" in each.text) for each in lines(ana.get())] == [(row, True)]


def test_undo_brings_back_the_row_and_its_card_and_keeps_the_history(clinic, ana, bea):
    her, row = listed(clinic, clot())
    ana.record(row, "passed-on", clinician="Dr Rivera")
    assert her.open_concerns() == set()
    assert [each.id for each in lines(bea.get(view="closed"))] == [row]
    bea.do(row, "undo").raise_for_status()
    assert her.row().owner == ""
    assert her.open_concerns() == {"clot"}
    assert history(ana, row)[:2] == ["Undone: Closed. Passed to Dr Rivera", "Closed. Passed to Dr Rivera"]
    assert ana.do(row, "undo").status_code == 422


@pytest.mark.parametrize(("chart", "again"), [(clot, {"clot_signs": True}), (bothered, {"joint_pain": 4})])
def test_an_outcome_is_not_undone_once_a_newer_row_has_taken_its_place(clinic, ana, chart, again):
    her, row = listed(clinic, chart())
    ana.record(row, "resolved", assessed="yes")
    her.report(**again)
    her.cards()
    newer = her.row().id
    refused = ana.do(row, "undo")
    assert refused.status_code == 422 and "newer row" in words(refused, "#message")
    assert her.row().id == newer and not parsed(refused).select("#undo")
    ana.record(newer, "resolved", assessed="yes")
    assert ana.do(row, "undo").status_code == 422
    ana.do(newer, "undo").raise_for_status()
    assert her.row().id == newer


def test_a_report_of_another_sign_or_arm_does_not_stop_an_undo(clinic, ana):
    her = clinic.admit(after_dissection())
    visit = opened(clinic.ehr, clinic.url, her.id, f"Patient/{her.id}")
    visit.answer(ARM, arm_swelling="yes", arm_side="left")
    row = her.row("swelling").id
    ana.record(row, "reached", assessed="yes")
    her.report(clot_signs=True)
    visit.answer(ARM, "again", arm_swelling="yes", arm_side="right")
    her.all_cards()
    ana.do(row, "undo").raise_for_status()
    signs = sorted((each.cause, each.side) for each in her.rows() if each.is_open and each.safety)
    assert signs == [("clot", ""), ("swelling", "left"), ("swelling", "right")]


def test_two_nurses_never_overwrite_each_other(clinic, ana, bea):
    her, row = listed(clinic, gap())
    for fields in ({"do": "take"}, {"outcome": "declined", "note": "Mine"}):
        seen = ana.version(row)
        with ThreadPoolExecutor() as pool:
            sent = [pool.submit(each.do, row, version=seen, **fields) for each in (ana, bea)]
        assert sorted(each.result().status_code for each in sent) == [200, 409]
    assert history(ana, row)[:-1] == ["Closed. Declined", "Taken"]
    bea.do(row, version=seen, note="She rang back").raise_for_status()  # a note overwrites nothing
    assert her.listed() == []


def test_a_double_click_records_once_and_a_second_call_twice(clinic, ana):
    _, row = listed(clinic, gap())
    seen = ana.version(row)
    with ThreadPoolExecutor() as pool:
        sent = [pool.submit(ana.do, row, version=seen, outcome="no-answer") for _ in range(4)]
    assert {each.result().status_code for each in sent} == {200}
    assert history(ana, row).count("No answer") == 1
    ana.record(row, "no-answer")
    assert history(ana, row).count("No answer") == 2


@pytest.mark.parametrize(
    "fields", [{"note": "x" * 4001}, {"outcome": "eaten"}, {"do": "delete"}, {"version": "x"}, {}]
)
def test_a_wrong_form_changes_nothing_and_keeps_her_note(clinic, ana, fields):
    _, row = listed(clinic, gap())
    refused = ana.do(row, **fields)
    assert (refused.status_code, words(refused, "#note")) == (422, fields.get("note", ""))
    assert len(history(ana, row)) == 1


def test_the_audit_has_each_view_and_change_and_purge_keeps_what_still_holds(
    clinic, ana, bea, cli, time_machine
):
    def audit(*arguments):
        ran = cli("audit", *arguments, "--config", clinic.config)
        assert ran.code == 0, ran.err
        return [json.loads(line) for line in ran.out.splitlines()] if "--json" in arguments else ran.out

    (declined, row), (assessed, sign), (waiting, _) = (
        listed(clinic, each) for each in (gap(), clot(), gap())
    )
    bea.get()
    clinic.tick()
    ana.record(row, "declined", note="Moving\0 away\n\x1b[2J")
    ana.record(sign, "reached", assessed="yes")
    records = audit("history", declined.id, "--worklist", "--json")
    assert [(each["kind"], each["by"]) for each in records[:2]] == [
        ("opened", "screening"),
        ("viewed", "Practitioner/bea"),
    ]
    (closed,) = (each["details"] for each in records if each["kind"] == "closed")
    assert (closed["why"], closed["reached"], closed["race"], closed["language"]) == (
        "declined",
        True,
        "white",
        "English",
    )
    text = audit("history", declined.id)
    assert "Ana Ruiz (Practitioner/ana): Closed. Declined" in text and "Seen on the row's page" in text
    assert "Moving away" in text and "\x1b" not in text
    assert audit("history", declined.id[:-1], "--worklist", "--json") == []

    time_machine.move_to(clinic.clock.now + timedelta(days=200))
    assert "Worklist records deleted" in audit("purge", "--older-than", 30)
    kept = [
        [each["kind"] for each in audit("history", her.id, "--worklist", "--json")]
        for her in (declined, assessed, waiting)
    ]
    assert kept == [[], ["opened", "closed"], ["opened"]]
    assert (declined.rows(), "clot" in assessed.cards()) == ([], False)
