"""Bad input and a failing machine. A run that fails leaves the previous results as they were."""

import fcntl
import gzip
import json
import os
import resource
import signal
from pathlib import Path
from random import Random

import pytest

from cds_service.exports import ndjson as reading
from tests.support import builders as b
from tests.support.exports import (
    after_dissection,
    append,
    contents,
    is_tidy,
    named,
    ndjson,
    start_screen,
    without_cancer,
    write_export,
)
from tests.support.frozen import frozen_scoring
from tests.support.waiting import wait_until

TWO = after_dissection("ann") + after_dissection("bea") + without_cancer("bob")


@pytest.fixture
def earlier(screen, tmp_path):
    """Yesterday's results, in the folder that the next run writes to."""
    return contents(screen(write_export(tmp_path / "yesterday", after_dissection("old"))).folder)


def assert_untouched(out, earlier):
    assert is_tidy(out)
    assert contents(out) == earlier


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("workers", [1, 3])
def test_a_broken_line_is_named_and_the_run_goes_on(screen, folder, small_pieces, compress, workers):
    write_export(folder, TWO)
    lines = ndjson(named("bob", [b.weight(80, b.ago(day)) for day in range(200)])).splitlines()
    lines[0], lines[20], lines[76], lines[199] = "<html>", "", lines[76][:-9], "[" * 5000
    (folder / "more.ndjson").write_bytes(compress("\n".join([*lines, ""]).encode()))
    ran = screen(folder, workers=workers)
    assert (ran.code, ran.cohort) == (3, ["ann", "bea"])
    assert "3 broken lines" in ran.err
    for number in (1, 77, 200):
        assert f"more.ndjson, line {number}: " in ran.err
        assert f"more.ndjson, line {number}: " in (ran.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("file", "line", "known", "code"),
    [
        ("Procedure", json.dumps(named("ann", b.procedure(b.SLNB, b.ago(3))))[:-4], [False, True], 0),
        ("Procedure", json.dumps(named("ann", b.procedure("not a concept", b.ago(3)))), [False, True], 0),
        ("Procedure", json.dumps(named("bob", b.procedure(b.SLNB, b.ago(3))))[:-4], [True, True], 0),
        ("Procedure", json.dumps(b.procedure(b.SLNB, b.ago(3), subject=None)), [False, False], 3),
        ("Procedure", "garbage", [False, False], 3),
        ("Observation", "garbage", [True, True], 3),
    ],
)
def test_a_broken_line_makes_unknown_only_what_it_could_have_been(
    screen, cli, folder, file, line, known, code
):
    append(write_export(folder, TWO) / f"{file}.ndjson", line + "\n")
    ran = screen(folder)
    assert [ran.knows_chemotherapy(patient) for patient in ("ann", "bea")] == known
    assert ran.code == cli("extract", "lymphedema-preop", folder, "--workers", 1).code == code


@pytest.mark.parametrize("hers", [5, 95], ids=["few in the cohort", "most in the cohort"])
def test_odd_lines_are_read_alike_whatever_the_cohorts_share(screen, cli, folder, small_pieces, hers):
    weights = [named("ann" if n < hers else "bob", b.weight(80, b.ago(50 + n))) for n in range(100)]
    Random(0).shuffle(weights)
    odd = [
        named("bob", b.weight(80, b.ago(1)) | {"code": "not a concept"}),
        named("bea", b.weight(80, b.ago(1)) | {"code": "not a concept"}),
        named("ann", b.weight("NaN", b.ago(1))),
        named("ann", b.procedure(b.SLNB, b.ago(40))),
        *named("ann", [b.patient(subject={"reference": "Patient/bob"})]),
    ]
    for number, each in enumerate(odd, 1):
        weights.insert(18 * number, each)
    write_export(folder, TWO[1:], manifest=False)
    append(folder / "Observation.ndjson", ndjson(weights))
    ran = screen(folder)
    assessed = cli("assess", folder, "--json", "--as-of", b.TODAY).out.splitlines()
    assert ran.resources("assessments") == [json.loads(line) for line in assessed[:2]]
    assert "1 broken line " in ran.err  # Bob's is never read in full
    assert "among 3 patients" in ran.out


@pytest.mark.parametrize(("misdated", "code"), [(["ann"], 0), (["ann", "bea"], 3)])
def test_dates_that_are_not_fhir_do_not_pass_for_nobody_to_call(
    screen, cli, folder, tmp_path, misdated, code
):
    charts = {name: after_dissection(name) for name in ("ann", "bea")}
    for name in misdated:
        charts[name][-1]["performedDateTime"] = "12/03/2026"
    ran = screen(write_export(folder, charts["ann"] + charts["bea"]))
    for each in (ran, cli("readiness", folder, "--out", tmp_path / "codes.csv", "--workers", 1)):
        assert each.code == code
        assert f"Records could not be used in {len(misdated)} chart" in each.err
    assert "Procedure/ann-dissection was skipped" in ran.resources("assessments")[0]["problems"][0]
    assert "no patient in this export needs a call" not in (ran.folder / "report.html").read_text()


def test_a_type_that_was_never_exported_does_not_pass_for_nobody_to_call(screen, folder):
    ran = screen(write_export(folder, TWO, leave_out=["Procedure"]))
    report = (ran.folder / "report.html").read_text()
    assert "could not be assessed for every pathway without all of: Procedure" in report


def test_a_linked_folder_is_read_once(screen, folder, tmp_path):
    write_export(folder, after_dissection("ann"), manifest=False)
    elsewhere = write_export(tmp_path / "elsewhere", after_dissection("bea"), manifest=False)
    for name, target in {"more": elsewhere, "again": elsewhere, "loop": folder}.items():
        (folder / name).symlink_to(target)
    assert "Screened 2 with cancer among 2 patients" in screen(folder).out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_with_or_without_a_byte_order_mark(screen, folder, encoding):
    chart = after_dissection("ann", name=[{"text": "Zoë\u2028Ray"}])
    folder.mkdir()
    lines = (json.dumps(each, ensure_ascii=False) + "\r\n" for each in chart)
    (folder / "all.ndjson").write_bytes("".join(lines).encode(encoding))
    ran = screen(folder)
    assert (ran.code, {row["name"] for row in ran.rows}) == (0, {"Zoë Ray"})


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *(("Procedure.ndjson", each) for each in ("utf-16", "utf-16-be", "utf-16-le", "utf-32")),
        ("Procedure.json", "utf-16"),
        ("manifest.json", "utf-16"),
    ],
)
def test_a_file_in_another_encoding_is_refused_and_never_passed_over(screen, folder, earlier, name, encoding):
    saved = write_export(folder, TWO) / name.replace("Procedure.json", "Procedure.ndjson")
    text = saved.read_text()
    saved.unlink()
    (folder / name).write_text(text, encoding)
    ran = screen(folder)
    assert ran.code == 2
    assert f"{name} is not UTF-8" in ran.err
    assert_untouched(ran.folder, earlier)


def test_other_files_in_the_folder_spoil_nothing(screen, folder):
    write_export(folder, TWO)
    (folder / "Procedure.ndjson.md5").write_text("d41d8cd98f00b204e9800998ecf8427e\n")
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("notes")
    (folder / "metadata.json").write_text('{\n "resourceType": "CapabilityStatement"\n}')
    ran = screen(folder)
    assert ran.knows_chemotherapy("ann")
    assert "Nothing to screen in Procedure.ndjson.md5, caf .txt, metadata.json." in ran.err


def test_nobody_with_cancer_is_dropped_in_silence(screen, folder):
    misshapen = named("bob", b.condition(b.BREAST_CANCER, b.ago(9), bodySite="left"))
    ran = screen(write_export(folder, [*TWO, misshapen, *after_dissection("ghost")[1:]]))
    assert ran.cohort == ["ann", "bea"]
    assert "Condition.ndjson, line 4: " in ran.err
    assert "1 patient with cancer not screened" in ran.err


def test_a_diagnosis_far_down_a_file_of_another_type_is_found(screen, folder):
    late = after_dissection("late")
    write_export(folder, TWO + late[2:], manifest=False)
    append(folder / "Observation.ndjson", ndjson(named("bob", [b.weight(80, b.ago(9))] * 2000) + late[:2]))
    assert screen(folder).actions("late") == {"lymphedema-surveillance"}


def test_an_identifier_that_two_patients_share_names_neither(screen, folder):
    shared = [{"system": "urn:test", "value": "7"}]
    chart = after_dissection("ann", identifier=shared) + named("bob", [b.patient(identifier=shared)])
    chemotherapy = b.procedure(b.CHEMOTHERAPY, b.ago(9), subject={"identifier": shared[0]})
    ran = screen(write_export(folder, [*chart, chemotherapy]))
    assert ran.assessment("ann", "lymphedema-postop")["inputs"]["chemotherapy"]["state"] == "unknown"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-30],
        lambda text: gzip.compress(text)[:-30],
        lambda text: gzip.compress(text)[:-8] + bytes(8),
        lambda text: gzip.compress(text)[:12],
    ],
)
@pytest.mark.parametrize("workers", [1, 2])
def test_a_truncated_file_fails_the_run(screen, folder, earlier, damage, workers):
    text = ndjson(named("bob", [b.weight(80, b.ago(day)) for day in range(2000)])).encode()
    (write_export(folder, TWO) / "Observation.2.ndjson").write_bytes(damage(text))
    ran = screen(folder, workers=workers)
    assert ran.code == 2
    assert "Observation.2.ndjson is truncated" in ran.err
    assert_untouched(ran.folder, earlier)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no NDJSON"),
        ({"notes.txt": "hello"}, "no NDJSON"),
        ({"a.ndjson": ndjson(TWO[:1])}, "without Condition"),
        ({"a.ndjson": ndjson(TWO[1:3])}, "without Patient"),
        ({"a.ndjson": ndjson(TWO).replace("\n", "\r")}, "a.ndjson, line 1: JSON is malformed"),
        ({"a.json": json.dumps(b.bundle(TWO), indent=1)}, "`onco-cds assess` reads Bundles"),
        ({"a.ndjson": json.dumps(TWO)}, "one resource on each line"),
        ({"a.ndjson": ndjson(TWO), "manifest.json": '{"transactionTime": "2027", "output": ['}, "damaged"),
        *(
            ({"a.ndjson": ndjson(TWO), "manifest.json": text}, "manifest.json is damaged")
            for text in (
                "",
                '{"transactionTime": "20',
                'HTTP/1.1 200 OK\n\n{"transactionTime": "", "output": []}',
            )
        ),
        ({"a.ndjson": ndjson(TWO), "b.ndjson.bz2": "BZh91AY&SY"}, "not with gzip"),
        ({"a.ndjson": ndjson(TWO) + "x" * (2 << 20)}, "a line of over 1 MB"),
    ],
)
def test_a_folder_that_cannot_be_screened(screen, folder, earlier, monkeypatch, files, cause):
    monkeypatch.setattr(reading, "MAX_LINE_BYTES", 1 << 20)
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    ran = screen(folder)
    assert ran.code == 2
    assert cause in ran.err
    assert_untouched(ran.folder, earlier)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--since"], "needs a FHIR server"),
        (["--write-back"], "[ehr.backend]"),
        (["--fills-as-of", "2027-01-01"], "--fills"),
        (["--scheduler", "tcp://127.0.0.1:1"], "not both"),
    ],
)
def test_options_that_do_not_fit(screen, folder, options, cause):
    ran = screen(write_export(folder, TWO), *options)
    assert ran.code == 2
    assert cause in ran.err
    assert not ran.folder.exists()


def test_paths_that_do_not_fit(screen, folder):
    assert "does not exist" in screen(folder).err
    ran = screen(write_export(folder, TWO), out=folder / "Patient.ndjson")
    assert ran.code == 2
    assert "as the output folder" in ran.err


# The spill files are smaller than the second limit, so that one stops the results themselves.
@pytest.mark.parametrize(("limit", "workers"), [(20_000, 2), (2_000_000, 1)])
def test_a_full_disk_fails_the_run(population, tmp_path, earlier, limit, workers):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = start_screen(
        population, tmp_path / "out", "--workers", workers, preexec_fn=limit_file_size, env=env
    )
    _, err = run.communicate(timeout=120)
    assert run.returncode == 1
    assert "File too large" in err
    assert "Traceback" not in err
    assert_untouched(tmp_path / "out", earlier)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_kill_during_scoring(screen, population, folder, tmp_path, earlier, number):
    with frozen_scoring(population, tmp_path / "out", "--workers", 2) as (run, workers):
        run.send_signal(number)
    _, err = run.communicate(timeout=120)
    assert run.returncode in (-signal.SIGKILL, 128 + number)
    assert "Traceback" not in err
    assert len(workers) == 2
    wait_until(lambda: not any(map(is_running, workers)), "the workers have stopped")
    assert contents(tmp_path / "out") == earlier
    if number == signal.SIGKILL:
        earlier = contents(screen(write_export(folder, TWO)).folder)
    assert_untouched(tmp_path / "out", earlier)


def test_a_killed_worker_fails_the_run(population, tmp_path, earlier):
    with frozen_scoring(population, tmp_path / "out", "--workers", 2) as (run, workers):
        os.kill(workers[0], signal.SIGKILL)
        wait_until(lambda: not is_running(workers[0]), "the worker is dead")
    _, err = run.communicate(timeout=120)
    assert run.returncode == 1
    assert "A worker was killed" in err
    assert_untouched(tmp_path / "out", earlier)


def test_two_runs_never_share_a_folder(screen, folder, tmp_path, earlier):
    handle = os.open(tmp_path / "out", os.O_RDONLY)
    fcntl.flock(handle, fcntl.LOCK_EX)
    ran = screen(write_export(folder, TWO))
    os.close(handle)
    assert ran.code == 75
    assert_untouched(ran.folder, earlier)
