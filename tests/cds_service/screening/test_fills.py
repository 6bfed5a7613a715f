"""A pharmacy's CSV in place of MedicationDispense."""

import json

import pytest

from tests.support import builders as b
from tests.support.exports import mrn, on_anastrozole, write_export

MODEL = "endocrine-discontinuation"
HEADER = "patient_id,drug,fill_date,days_supply\n"
# 2026-08-20 plus 90 days is 2026-11-18, which is 45 days before 2027-01-02.
CLEAN = HEADER + "ann,anastrozole,2026-08-20,90\nbea,anastrozole,2027-01-02,30\n"


@pytest.fixture
def with_fills(screen, folder, tmp_path):
    numbers = {"ann": "007", "bea": "4887474", "cat": "009"}
    charts = [
        each for name, number in numbers.items() for each in on_anastrozole(name, identifier=mrn(number))
    ]
    write_export(folder, charts, leave_out=["MedicationDispense"])

    def run(text, *options, encoding="utf-8"):
        (tmp_path / "fills.csv").write_text(text, encoding)
        return screen(folder, "--fills", tmp_path / "fills.csv", *options, workers=2)

    return run


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (
            "patient_id,mrn,drug,date,days\nNULL,\uff17,anastrozole,2026-08-20,90\nbea,NULL,anastrozole,2027-01-02,30\n",
            "utf-8",
        ),
        (CLEAN + "ann,lisinopril 10 mg,2026-12-20,90\nann,omeprazole,2026-12-20,90\n", "utf-8"),
        (CLEAN + "ann,anastrozole,2026-08-20,90\n", "utf-16"),
        (
            'mrn,drug,date,days\n7.0,anastrozole,2026-08-20,90\n"4,887,474",anastrozole,2027-01-02,30\n',
            "utf-8",
        ),
        *(
            (
                "patient_id,drug,date,days,status\nann,anastrozole,2026-08-20,90,Sold\n"
                f"ann,anastrozole,2026-12-01,90,{status}\nbea,anastrozole,2027-01-02,30,Picked up\n",
                "utf-8",
            )
            for status in ("Not picked up", "on-hold", "Ready")
        ),
        (HEADER + "Patient/ann,199224,2026-08-20,90\nbea,ANASTRAZOLE 1MG,2027-01-02,30\n", "utf-8-sig"),
        (
            "Fills\n\nMRN;Drug Name;Date Filled;Days Supply\n7;Arimidex;20.08.2026;90\n4.887.474;ANASTROZ TAB;02.01.2027;30\n",
            "cp1252",
        ),
        (
            "mrn,drug,fill_date,days_supply,status\n007,anastrozole,8/20/2026,90,Paid\n"
            "007,anastrozole,12/1/2026,90,Reversed\n4887474,anastrozole,1/2/2027,30,Paid\n",
            "utf-8",
        ),
    ],
)
def test_fills_show_a_gap(with_fills, text, encoding):
    ran = with_fills(text, encoding=encoding)
    assert ran.code == 0, ran.err
    assert ran.assessment("ann", MODEL)["comparators"]["days_without_supply"] == 45
    assert [row["patient"] for row in ran.rows if row["action"] == "adherence-outreach"] == ["ann"]
    assert ran.assessment("bea", MODEL)["inputs"]["last_fill_days"]["value"] is not None
    assert ran.assessment("cat", MODEL)["inputs"]["last_fill_days"]["state"] == "unknown"
    assert "pharmacy-csv" not in json.dumps(ran.resources("Task") + ran.resources("RiskAssessment"))


def test_an_old_file_is_not_a_gap_unless_it_is_said_to_be_current(with_fills):
    old = HEADER + "ann,anastrozole,2026-08-20,90\n"
    ran = with_fills(old)
    assert "adherence-outreach" not in ran.actions("ann")
    assert "dates from 2026-08-20" in ran.err
    assert "adherence-outreach" in with_fills(old, "--fills-as-of", b.TODAY).actions("ann")


def test_a_mistyped_year_does_not_make_an_old_file_current(with_fills):
    ran = with_fills(HEADER + "ann,anastrozole,2026-08-20,90\nbea,anastrozole,2062-08-20,90\n")
    assert "adherence-outreach" not in ran.actions("ann")
    assert "dates from 2026-08-20" in ran.err


def test_a_fill_with_no_days_supply_is_unknown_not_a_gap(with_fills):
    assert "adherence-outreach" not in with_fills(CLEAN + "ann,anastrozole,2026-11-20,\n").actions("ann")


def test_a_file_that_matches_nobody_is_pointed_out(with_fills):
    assert "Check its patient_id or mrn" in with_fills(HEADER + "x,anastrozole,2027-01-02,90\n").err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("drug,fill_date,days_supply\nanastrozole,2026-08-20,90\n", "needs a column patient_id"),
        ("patient_id,drug,fill_date\nann,anastrozole,2026-08-20\n", "no column days_supply"),
        (CLEAN + "ann,anastrozole,soon,90\n", "line 4, column fill_date"),
        (CLEAN + "ann,00000-0000-00,2026-11-20,90\n", "not a drug's name or RxNorm code"),
        ("mrn,drug,date,days\n4.89E+06,anastrozole,2026-08-20,90\n", "may have been rounded"),
        ("mrn,drug,date,days\n000,anastrozole,2026-08-20,90\n", "names no patient"),
        *((f"{CLEAN}{mark},anastrozole,2026-11-20,90\n", "names no patient") for mark in ("NULL", "#REF!")),
        ("mrn,drug,date,days\n#N/A,anastrozole,2026-08-20,90\n", "'#N/A' names no patient"),
        (CLEAN + "ann,NULL,2026-11-20,90\n", "'NULL' is not a drug's name"),
        (CLEAN + ",anastrozole,2026-11-20,90\n", "names no patient"),
        (HEADER + "ann,anastrozole,03/04/2026,90\n", "fill_date"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(with_fills, text, cause):
    ran = with_fills(text)
    assert ran.code == 2
    assert cause in ran.err


def test_her_other_drugs_in_the_file_show_that_the_tablets_were_never_filled(with_fills):
    others = "".join(f"cat,Lisinopril 10 mg,2026-{month:02}-10,30\n" for month in range(1, 13))
    assert "no fill recorded" in str(with_fills(CLEAN + others).rows)
    assert "no fill recorded" not in str(
        with_fills(CLEAN + others.replace("Lisinopril 10 mg", "314076")).rows
    )
