"""A type that failed, or was never exported, is unknown and not empty."""

import pytest

from tests.support import builders as b
from tests.support.exports import (
    after_dissection,
    append,
    deletion,
    named,
    ndjson,
    on_anastrozole,
    smart_fetch,
    write_export,
)

CHART = [*after_dissection("ann"), *named("ann", [b.prescription(b.rxnorm("314076"), b.ago(9))])]


def outcome(severity, text="", **issue):
    found = {"severity": severity, "code": "processing", "diagnostics": text} | issue
    return {"resourceType": "OperationOutcome", "issue": [found]}


def log(*events, export="e1"):
    return ndjson({"exportId": export, "eventId": name, "eventDetail": detail} for name, detail in events)


REQUESTED = ("download_request", {"fileUrl": "u", "itemType": "output", "resourceType": "Procedure"})
FAILED = ("download_error", {"fileUrl": "u", "code": 500})
DONE = ("export_complete", {})


def downloaded(count):
    return "download_complete", {"fileUrl": "u", "resourceCount": count}


def test_a_type_is_complete_only_if_it_is_there_or_said_to_be_empty(screen, tmp_path):
    chart = after_dissection("ann")
    absent = screen(write_export(tmp_path / "a", chart, manifest=False))
    assert absent.code == 0
    assert not absent.knows_chemotherapy("ann")
    assert "MedicationRequest" in absent.err.partition("Not in the export, so unknown")[2]
    assert screen(write_export(tmp_path / "b", chart)).knows_chemotherapy("ann")
    assert screen(write_export(tmp_path / "c", CHART, manifest=False)).knows_chemotherapy("ann")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (
            {"output": [{"type": "Procedure", "url": "a", "count": 2}]},
            "lists 2 resources and the folder has 1",
        ),
        ({"output": [{"type": "Procedure", "url": url} for url in "ab"]}, "lists 2 files"),
        ({"error": [{"type": "OperationOutcome", "url": "a"}]}, "errors that is not in the folder"),
        ({"outcome": [{"type": "OperationOutcome", "url": "a"}]}, "errors that is not in the folder"),
        ({"deleted": [{"type": "Bundle", "url": "a"}]}, "deletions that is not in the folder"),
        ({"link": [{"relation": "next", "url": "https://ehr.example.org/2"}]}, "a further page"),
        ({"request": "https://ehr.example.org/$export?_since=2026-12-01"}, "only changes"),
        ({"request": "https://ehr.example.org/$export?_typeFilter=Procedure%3Fdate%3Dge2026"}, "filtered"),
        ({"request": "https://ehr.example.org/$export?_elements=id"}, "some elements"),
    ],
)
def test_a_manifest_shows_what_is_missing(screen, folder, manifest, cause):
    ran = screen(write_export(folder, CHART, **manifest))
    assert ran.code == 3
    assert cause in ran.err
    assert cause in (ran.folder / "report.html").read_text()
    assert not ran.knows_chemotherapy("ann")


@pytest.mark.parametrize(
    ("error", "complete"),
    [
        (outcome("error", "Procedure export timed out for Patient/7"), False),
        (outcome("fatal", "Out of memory"), False),
        (outcome("error", "Could not export Patient/7"), False),
        (outcome("warning", "Some Procedures were skipped"), False),
        (outcome("information", details=b.coded("urn:oid:1.2.840.114350", "59204")), False),
        (outcome("error", "Encounter is not supported"), True),
        (outcome("warning", "Procedure", details=b.coded("urn:oid:1.2.840.114350", "4101")), True),
        (outcome("information", "Exported 1 Procedure"), True),
    ],
)
@pytest.mark.parametrize("where", ["error/OperationOutcome.001.ndjson", "Observation.ndjson"])
def test_an_error_spoils_the_types_that_it_names(screen, folder, error, complete, where):
    write_export(folder, CHART)
    (folder / "error").mkdir()
    append(folder / where, ndjson([error]))
    ran = screen(folder)
    assert (ran.code, ran.knows_chemotherapy("ann")) == (0 if complete else 3, complete)


@pytest.mark.parametrize(
    ("text", "complete"),
    [
        (log(REQUESTED, downloaded(1), DONE), True),
        (log(REQUESTED, FAILED, REQUESTED, downloaded(1), DONE), True),
        (log(REQUESTED, FAILED) + log(REQUESTED, downloaded(1), DONE, export="e2"), True),
        (log(REQUESTED, downloaded(5), DONE), False),
        (log(REQUESTED, FAILED, DONE), False),
        (log(REQUESTED, downloaded(1)), False),
    ],
)
def test_a_download_log(screen, folder, text, complete):
    write_export(folder, CHART, manifest=False)
    (folder / "log.ndjson").write_text(text)
    assert screen(folder).knows_chemotherapy("ann") == complete


def test_deleted_resources_are_gone(screen, folder):
    write_export(folder, CHART + after_dissection("bea") + after_dissection("cat"))
    (folder / "deleted").mkdir()
    gone = deletion("Procedure/ann-dissection", "https://ehr.example.org/fhir/Condition/bea-cancer")
    (folder / "deleted/Bundle.001.ndjson").write_text(ndjson([gone]))
    ran = screen(folder)
    assert ran.cohort == ["ann", "cat"]
    assert [row["patient"] for row in ran.rows] == ["cat"]


def test_smart_fetchs_last_full_export_and_the_changes_since(screen, folder):
    ann, bea, cat = CHART, after_dissection("bea"), after_dissection("cat")
    smart_fetch(folder, "001.old", after_dissection("left-the-group"))
    smart_fetch(folder, "002.full", ann + bea + cat)
    smart_fetch(
        folder,
        "003.changes",
        [],
        since=True,
        deleted=["Patient/bea", "Condition/bea-cancer", "Condition/cat-cancer"],
    )
    retracted = ann[4] | {"status": "entered-in-error"}
    smart_fetch(folder, "004.changes", [cat[1], retracted], since=True)
    ran = screen(folder)
    assert (ran.code, ran.cohort) == (0, ["ann", "cat"])
    assert [row["patient"] for row in ran.rows] == ["cat"]
    assert ran.knows_chemotherapy("cat")


def test_an_old_export_does_not_look_like_a_gap_in_supply(screen, folder):
    chart = on_anastrozole("ann", b.fill(b.ANASTROZOLE, b.ago(120), 30))
    assert "adherence-outreach" in screen(write_export(folder, chart)).actions("ann")
    old = screen(write_export(folder, chart, transactionTime=f"{b.ago(100)}T02:00:00Z"))
    assert "adherence-outreach" not in old.actions("ann")
    assert f"The export dates from {b.ago(100)}" in old.err
