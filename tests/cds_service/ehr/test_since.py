"""`--since` must give what a full export gives."""

import json
import random
import sqlite3
import stat
import time
from contextlib import closing
from itertools import count

import pytest
import time_machine
from starlette.responses import JSONResponse, Response
from zstandard import compress, decompress

from cds_service.demo.examples import example_charts
from cds_service.demo.records import patient_of
from cds_service.ehr.bulk.baseline import Stale, opened
from tests.cds_service.ehr.test_download import refer_to_drugs
from tests.support.builders import ago, prescription, verification_status, weight
from tests.support.hospital import FILE, KICK_OFF, PARTIAL, TODAY, outcome, refusal

LINDA = "linda-morris"
CHARTS = example_charts(TODAY)


def sinces(hospital):
    return [query.get("_since", [None])[0] for query in hospital.kick_offs()]


def was_incremental(hospital):
    return sinces(hospital)[-1] is not None


def kept(hospital):
    return next(hospital.state.rglob("kept.sqlite"))


def all_kept(hospital):
    """The file's bytes, and what its rows hold."""
    with closing(sqlite3.connect(kept(hospital))) as database:
        rows = [decompress(lines) for (lines,) in database.execute("SELECT lines FROM resource")]
    return b"".join([kept(hospital).read_bytes(), *rows])


def weigh(hospital, kilograms=99):
    hospital.ehr.records.put(weight(kilograms, ago(1), subject={"reference": "Patient/grace-okafor"}))


def limit_group(hospital, members, listed=lambda patient: {}):
    """The Group and its export hold only these, and the export has no memory of who was in it before."""

    async def export(request, call_next):
        response = await call_next(request)
        for job in hospital.ehr.exports.values():
            for kind, lines in list(job.files.items()):
                lines[:] = [line for line in lines if patient_of(line) in (*members, None)]
                if not lines:
                    del job.files[kind]
        return response

    def group(*_):
        entries = [{"entity": {"reference": f"Patient/{each}"}, **listed(each)} for each in sorted(members)]
        return JSONResponse({"resourceType": "Group", "member": entries})

    hospital.faults |= {KICK_OFF: export, "GET Group": group}


@pytest.mark.parametrize("level", ["/Group/oncology", ""])
def test_changes_and_deletions_since_the_last_transaction_time(hospital, level):
    source, records, times = hospital.ehr.fhir_base + level, hospital.ehr.records, []
    hospital.edit_manifest(lambda manifest: times.append(manifest["transactionTime"]))
    assert "no earlier --since run" in hospital.screen("--since", source=source)
    before = hospital.assessments()
    hospital.screen("--since", source=source)
    assert hospital.assessments() == before

    weigh(hospital)
    records.delete("MedicationDispense", f"{LINDA}-medicationdispense-4")
    moved = records.read("QuestionnaireResponse", f"{LINDA}-questionnaireresponse-5")
    records.put(moved | {"subject": {"reference": "Patient/somebody-else"}})
    hospital.screen("--since", source=source)
    assert hospital.is_right()
    assert hospital.assessments() != before
    assert sinces(hospital) == [None, times[0], times[1]]
    assert hospital.calls("GET Observation") == []


def test_only_the_cohort_is_kept_and_only_for_its_owner(hospital):
    records = hospital.ehr.records
    records.put({"resourceType": "Patient", "id": "never-had-cancer"})
    records.put(weight(70, ago(1), subject={"reference": "Patient/never-had-cancer"}))
    source = hospital.ehr.fhir_base
    hospital.screen("--since", source=source)
    assert hospital.on_disk() == ["kept.sqlite"]
    assert stat.S_IMODE(kept(hospital).stat().st_mode) == 0o600
    assert b"never-had-cancer" not in all_kept(hospital) and b"Morris" in all_kept(hospital)

    diagnosis = records.read("Condition", f"{LINDA}-condition-1")
    records.put(diagnosis | {"verificationStatus": verification_status("entered-in-error")})
    hospital.screen("--since", source=source)
    assert was_incremental(hospital) and hospital.is_right()
    assert b"Morris" not in all_kept(hospital)

    hospital.screen(source=source)
    assert not was_incremental(hospital)
    assert hospital.on_disk() == []


def diagnose_linda_later(hospital):
    diagnosis = hospital.ehr.records.read("Condition", f"{LINDA}-condition-1")
    hospital.ehr.records.delete("Condition", diagnosis["id"])
    hospital.screen("--since")
    assert LINDA not in "".join(hospital.assessments())
    hospital.ehr.records.put(diagnosis)


def test_a_new_diagnosis_brings_the_whole_history(hospital):
    diagnose_linda_later(hospital)
    hospital.ehr.page_size = 2
    assert "1 patient new to the cohort" in hospital.screen("--since")
    assert was_incremental(hospital) and hospital.is_right()
    hospital.ehr.seen.clear()
    hospital.screen("--since")
    assert hospital.is_right()
    assert hospital.calls("GET Procedure") == []


@pytest.mark.parametrize(
    "answer",
    [
        refusal(403),
        JSONResponse({"resourceType": "Bundle", "entry": [{"resource": outcome(code="suppressed")}]}),
    ],
    ids=["refused", "withheld"],
)
def test_a_history_that_cannot_be_searched_means_a_full_export(hospital, answer):
    diagnose_linda_later(hospital)
    hospital.always("GET Procedure", answer)
    assert "history cannot be read" in hospital.screen("--since")
    assert hospital.is_right()
    assert hospital.ehr.exports == {}


def test_joining_and_leaving_the_group(hospital):
    members = set(CHARTS) - {LINDA}
    limit_group(hospital, members)
    hospital.screen("--since")
    members ^= {LINDA, "grace-okafor"}
    hospital.screen("--since")
    assert was_incremental(hospital)
    assert hospital.is_right(keep=lambda resource: patient_of(resource) in members)
    assert b"Okafor" not in all_kept(hospital)


@pytest.mark.parametrize("mark", [{"inactive": True}, {"period": {"end": "2020-01"}}])
def test_a_member_marked_as_gone_has_left(hospital, mark):
    hospital.screen("--since")
    limit_group(
        hospital, set(CHARTS), lambda patient: mark if patient == LINDA else {"period": {"start": "2020"}}
    )
    hospital.screen("--since")
    assert was_incremental(hospital)
    assert hospital.is_right(keep=lambda resource: patient_of(resource) != LINDA)


@pytest.mark.parametrize("fault", ["no scope", "no members", "some members"])
def test_a_group_that_cannot_be_followed_is_always_exported_in_full(hospital, fault):
    if fault == "no scope":
        hospital.register(" ".join(f"system/{kind}.rs" for kind in hospital.ehr.records.types))
    else:
        some = {"member": [{"entity": {"reference": f"Patient/{LINDA}"}}]} if fault == "some members" else {}
        hospital.always("GET Group", JSONResponse({"resourceType": "Group", **some}))
    for _ in range(2):
        assert "Nothing is kept" in hospital.screen("--since")
    assert (sinces(hospital), hospital.on_disk()) == ([None, None], [])
    assert hospital.is_right()


@pytest.mark.parametrize("fault", ["error", "lost file", "lost deletions", "broken line"])
def test_since_advances_only_after_full_success(hospital, fault):
    hospital.screen("--since")
    weigh(hospital)
    hospital.ehr.records.delete("MedicationDispense", f"{LINDA}-medicationdispense-4")
    if fault == "error":
        hospital.report(outcome("Observation failed"))
    elif fault == "broken line":
        hospital.edit_files(lambda data: data.replace(b'"final"', b"[]"), "Observation")
    else:
        hospital.always(FILE, Response(status_code=404), only="Observation" if "file" in fault else "deleted")
    assert "will ask for it again" in hospital.screen("--since", code=0 if "line" in fault else PARTIAL)
    hospital.faults.clear()
    hospital.screen("--since")
    _, failed, again = sinces(hospital)
    assert failed and again == failed
    assert hospital.is_right()


def test_a_server_that_refuses_since_as_epic_has(hospital):
    hospital.faults[KICK_OFF] = lambda request, _: refusal(400) if "_since" in request.query_params else None
    hospital.screen("--since")
    weigh(hospital)
    assert "refused _since" in hospital.screen("--since")
    assert hospital.is_right()


def test_a_server_that_ignores_since_and_has_no_last_updated(hospital):
    def everything(request, _):
        request.scope["query_string"] = request.scope["query_string"].partition(b"&")[0]

    hospital.faults[KICK_OFF] = everything
    hospital.edit_files(lambda data: data.replace(b'"lastUpdated"', b'"source"'))
    hospital.screen("--since")
    hospital.ehr.records.read("Patient", "grace-okafor")["birthDate"] = "1940-01-01"
    hospital.screen("--since")
    assert was_incremental(hospital) and hospital.is_right()


def test_deletions_that_a_server_never_reports_last_a_week_at_most(hospital):
    hospital.edit_manifest(lambda manifest: manifest.pop("deleted"))
    hospital.screen("--since")
    hospital.ehr.records.delete("MedicationDispense", f"{LINDA}-medicationdispense-4")
    with time_machine.travel(time.time() + 6 * 86400):
        hospital.screen("--since")
    assert was_incremental(hospital)
    with time_machine.travel(time.time() + 8 * 86400):
        assert "over 7 days ago" in hospital.screen("--since")
    assert hospital.is_right()


@pytest.mark.parametrize("change", ["code map", "version", "damage", "keys", "lines", "a digit"])
def test_what_was_kept_under_other_rules_is_not_used(hospital, change):
    hospital.screen("--since")
    if change == "code map":
        (hospital.folder / "map.csv").write_text("concept,system,code\nbody_weight,urn:local,W\n")
        hospital.configure('code_map = "map.csv"')
    elif change == "version":
        with closing(sqlite3.connect(kept(hospital))) as database, database:
            database.execute("UPDATE baseline SET json = json_set(CAST(json AS TEXT), '$.version', '0')")
    elif change in ("keys", "lines"):
        with closing(sqlite3.connect(kept(hospital))) as database, database:
            database.execute(f"UPDATE resource SET {change} = x'5b' WHERE type = 'Procedure'")
    elif change == "a digit":
        with closing(sqlite3.connect(kept(hospital))) as database, database:
            database.create_function(
                "altered", 1, lambda old: compress(decompress(old).replace(b":9", b":3"))
            )
            database.execute("UPDATE resource SET lines = altered(lines) WHERE type = 'MedicationDispense'")
    else:
        kept(hospital).write_bytes(kept(hospital).read_bytes()[:20000])
    assert "Making a full export" in hospital.screen("--since")
    assert hospital.is_right()
    hospital.screen("--since")
    assert was_incremental(hospital)


def test_drugs_are_read_for_kept_prescriptions_too(hospital):
    refer_to_drugs(hospital)
    for _ in range(2):
        hospital.screen("--since")
    assert was_incremental(hospital) and hospital.is_right()


def test_a_drug_that_patients_share_is_kept_once_for_each(hospital):
    records = hospital.ehr.records
    records.put({"resourceType": "Medication", "id": "shared", "code": {"text": "Shared placebo"}})
    for patient in (LINDA, "grace-okafor"):
        order = prescription(None, ago(9), medicationReference={"reference": "Medication/shared"})
        records.put(order | {"subject": {"reference": f"Patient/{patient}"}})
    for _ in range(3):
        hospital.screen("--since")
        with opened(kept(hospital)) as state:
            assert (
                sum(b"Shared placebo" in line for line in state.lines("Medication", Stale(set(), set()))) == 2
            )
    assert was_incremental(hospital) and hospital.is_right()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_download_is_scanned_once(hospital, workers):
    for _ in range(2):
        assert hospital.screen("--since", "--workers", workers).count("Finding cancer diagnoses") == 1
        assert hospital.is_right()


def test_a_change_that_names_its_patient_by_identifier(hospital):
    hospital.screen("--since")
    [identifier] = hospital.ehr.records.read("Patient", "grace-okafor")["identifier"]
    hospital.ehr.records.put(weight(99, ago(1), subject={"identifier": identifier}))
    hospital.screen("--since")
    assert hospital.is_right()


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_gives_what_the_records_give(hospital, seed):
    chance, records, removed, numbers = random.Random(seed), hospital.ehr.records, [], count()
    members = set(CHARTS)
    limit_group(hospital, members)
    hospital.screen("--since")
    for _ in range(5):
        members.symmetric_difference_update([chance.choice(sorted(CHARTS))])
        for resource in [removed.pop() for _ in range(len(removed) // 2)]:
            records.put(resource)
        for kind in ("Condition", "Procedure", "Observation", "MedicationDispense", "QuestionnaireResponse"):
            gone, copied = chance.sample(records.search(kind), 2)
            records.delete(kind, gone["id"])
            removed.insert(chance.randint(0, len(removed)), gone)
            records.put(json.loads(json.dumps(copied)) | {"id": f"copy-{next(numbers)}"})
        hospital.screen("--since")
        assert hospital.is_right(keep=lambda resource: patient_of(resource) in members)
    assert sum(map(bool, sinces(hospital))) == 5
