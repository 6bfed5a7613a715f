"""Of several versions of a resource, only the newest counts, whatever it says and whoever's it is."""

import json
import tempfile
from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cds_service.exports import repeats
from tests.cds_service.screening.test_agreement import (
    DRUG,
    OTHERS,
    REFERENCES,
    by_reference,
    make_charts,
    write,
)
from tests.support import builders as b
from tests.support import documents as d
from tests.support.exports import after_dissection, named, smart_fetch, without_cancer, write_export
from tests.support.merged_charts import link, record

GLUCOSE = b.loinc("2339-0")
ANN = after_dissection("ann")
PATIENT, CANCER, WEIGHT, HEIGHT, DISSECTION = ANN
REST = [*after_dissection("bea"), *without_cancer("cat")]
MELANOMA = named("ann", [b.condition(b.sct("93655004"), b.ago(20))])
REPORT = named("ann", [d.reference(b.ago(15), d.inline(d.MELANOMA_REPORT))])[0]

STAMPS = {
    "version": lambda number: {"versionId": str(8 + number)},
    "time": lambda number: {"lastUpdated": f"2026-01-0{number}T10:00:00Z"},
}


def of(patient):
    return {"subject": {"reference": f"Patient/{patient}"}}


def assessed(cli, source):
    return [json.loads(line) for line in cli("assess", source, "--json", "--as-of", b.TODAY).out.splitlines()]


CORRECTIONS = {
    "another code": (WEIGHT, {"code": GLUCOSE}),
    "retracted with no code": (WEIGHT, {"code": None, "status": "entered-in-error"}),
    "a stranger's": (WEIGHT, of("cat")),
    "another cohort patient's": (DISSECTION, of("bea")),
    "a stranger's diagnosis": (CANCER, of("cat")),
    "no longer a cancer": (CANCER, {"code": b.sct("73595000")}),
    "no longer pathology": (REPORT, {"type": b.loinc("11506-3")}),
    "named nobody": (WEIGHT | {"subject": None}, of("ann")),
}


@pytest.mark.parametrize("proof", [*STAMPS, "a later export"])
@pytest.mark.parametrize("correction", CORRECTIONS)
def test_a_corrected_resource_is_read_as_corrected(cli, screen, tmp_path, correction, proof):
    old, change = CORRECTIONS[correction]
    others = [each for each in (*ANN, *REST, *MELANOMA * (old is REPORT)) if each["id"] != old["id"]]
    new = old | change

    def export(name, *versions):
        folder = tmp_path / name
        if proof in STAMPS:
            stamped = [each | {"meta": STAMPS[proof](number)} for number, each in enumerate(versions, 1)]
            return write_export(folder, [*others, *reversed(stamped)])
        smart_fetch(folder, "001.full", [*others, versions[0]])
        smart_fetch(folder, "002.changes", versions[1:], since=True)
        return folder

    before, after, both = export("before", old), export("after", new), export("both", old, new)
    expected = screen(after).resources("assessments")
    assert screen(before).resources("assessments") != expected
    assert screen(both).resources("assessments") == expected
    assert assessed(cli, both) == assessed(cli, after)


def test_a_retraction_with_no_code_and_no_date_still_wins(screen, folder):
    retracted = WEIGHT | {"code": None, "status": "entered-in-error"}
    ran = screen(write_export(folder, [*ANN, retracted]))
    assert ran.assessment("ann", "lymphedema-preop")["inputs"]["weight_kg"].get("value") is None


def test_a_later_export_wins_without_a_date(screen, folder):
    smart_fetch(folder, "001.full", ANN)
    for name, kilograms in ("002.changes", 99), ("003.changes", 53):
        smart_fetch(folder, name, [WEIGHT | {"valueQuantity": b.quantity(kilograms, "kg")}], since=True)
    weight = screen(folder).assessment("ann", "lymphedema-preop")["inputs"]["weight_kg"]
    assert weight["value"] == pytest.approx(53)


@pytest.mark.parametrize(
    ("hers", "theirs"),
    [
        (None, None),
        (None, STAMPS["time"](2)),
        (STAMPS["time"](1), STAMPS["time"](1)),
        (STAMPS["time"](1) | {"versionId": "3"}, STAMPS["time"](2) | {"versionId": "3"}),
        (STAMPS["time"](1) | {"versionId": "2"}, STAMPS["time"](2) | {"versionId": "1"}),
    ],
)
def test_two_resources_that_only_share_an_id_are_both_kept(screen, folder, hers, theirs):
    expected = screen(write_export(folder, ANN + REST)).resources("assessments")
    shared = [DISSECTION | {"meta": hers}, DISSECTION | of("cat") | {"meta": theirs}]
    assert screen(write_export(folder, ANN[:-1] + REST + shared)).resources("assessments") == expected


def test_an_id_is_compared_only_within_its_type(screen, folder):
    other = named("cat", [b.observation(GLUCOSE, b.ago(3), 5, id=DISSECTION["id"], meta={"versionId": "2"})])
    ran = screen(write_export(folder, [*ANN[:-1], DISSECTION | {"meta": {"versionId": "1"}}, *REST, *other]))
    assert "lymphedema-surveillance" in ran.actions("ann")


@pytest.mark.parametrize("proof", [*STAMPS, "a later export"])
def test_the_newer_version_is_found_among_many_strangers_lines(screen, folder, small_pieces, proof):
    routine = named("cat", [b.procedure(b.sct("171207006"), b.ago(day)) for day in range(1, 60)])
    old, new = ({"meta": STAMPS[proof](number)} if proof in STAMPS else {} for number in (1, 2))
    earlier, later = [*ANN[:-1], DISSECTION | old, *REST], [*routine, DISSECTION | of("cat") | new]
    if proof in STAMPS:
        write_export(folder, earlier + later)
    else:
        smart_fetch(folder, "001.full", earlier)
        smart_fetch(folder, "002.changes", later, since=True)
    assert [row["patient"] for row in screen(folder).rows if row["action"] == "lymphedema-surveillance"] == [
        "bea"
    ]


def test_a_drug_that_a_later_export_corrects(cli, screen, tmp_path):
    chart = [*by_reference("ann"), DRUG | {"code": {"text": "Aspirin"}}]
    expected = []
    for old, new in (chart[-1], DRUG), (DRUG, chart[-1]):
        both, after = tmp_path / f"both{len(expected)}", tmp_path / f"after{len(expected)}"
        smart_fetch(both, "001.full", [*chart[:-1], old])
        smart_fetch(both, "002.changes", [new], since=True)
        smart_fetch(after, "001.full", [*chart[:-1], new])
        expected.append(screen(after).resources("assessments"))
        assert screen(both).resources("assessments") == assessed(cli, both) == expected[-1]
    assert expected[0] != expected[1]


def test_an_attachment_that_is_now_a_strangers_is_not_read(screen, folder, monkeypatch):
    read = d.watch_charts(monkeypatch)
    chart = [*ANN, *REST, *named("ann", [d.reference(b.ago(15), d.linked("text"))])]
    old = d.binary("text", d.MELANOMA_REPORT, meta={"versionId": "1"})
    new = old | {"meta": {"versionId": "2"}, "securityContext": {"reference": "Patient/cat"}}
    for versions, is_read in ([old], True), ([old, new], False):
        screen(write_export(folder, chart + versions))
        assert any("Breslow" in text for text in read["ann"]) == is_read


def test_a_merge_that_was_undone_joins_nobody(cli, screen, folder):
    merged = record("cat", link("replaced-by", "Patient/ann"), meta={"versionId": "1"})
    apart = record("cat", meta={"versionId": "2"})
    ran = screen(write_export(folder, [*ANN[:-1], DISSECTION | of("cat"), *merged, *apart]))
    assert "lymphedema-surveillance" not in ran.actions("ann")
    assert [line["patient"] for line in assessed(cli, folder)] == ["ann", "cat"]


def test_a_bundle_with_a_resource_that_has_moved(cli, tmp_path):
    moved = DISSECTION | of("cat") | {"meta": {"versionId": "2"}}
    for name, old in ("both", [DISSECTION | {"meta": {"versionId": "1"}}]), ("after", []):
        (tmp_path / f"{name}.json").write_text(json.dumps(b.bundle([*ANN[:-1], *REST, *old, moved])))
    assert assessed(cli, tmp_path / "both.json") == assessed(cli, tmp_path / "after.json")


def test_an_ordinary_update_needs_no_second_scan(screen, folder):
    ran = screen(write_export(folder, [*ANN, *(each | {"meta": {"versionId": "2"}} for each in ANN)]))
    assert ran.err.count("Reading the export") == 1


@settings(max_examples=25, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_older_versions_change_nothing(cli, screen, small_pieces, monkeypatch, seed):
    monkeypatch.setattr(repeats, "_MOST_KEPT", 20)
    monkeypatch.setattr(repeats, "_MOST_REPEATED", 3)
    random = Random(seed)
    forms, stamp = random.sample(REFERENCES, random.choice([1, 2])), random.choice(list(STAMPS.values()))
    charts = make_charts(random, forms)
    current = [each | {"meta": stamp(5)} for chart in charts.values() for each in chart]
    clinical = [each for each in current if "subject" in each]
    older = []
    for resource in random.sample(clinical, min(len(clinical), 12)):
        # It once said what another resource of its type says, perhaps of another patient.
        like = random.choice([each for each in clinical if each["resourceType"] == resource["resourceType"]])
        subject = random.choice([like, resource])["subject"]
        older.append(like | {"id": resource["id"], "subject": subject, "meta": stamp(random.randint(1, 4))})
        if resource["resourceType"] == "Observation" and random.random() < 0.5:
            older.append(resource | {"meta": stamp(4)})
            resource["code"] = GLUCOSE

    def results(resources):
        with tempfile.TemporaryDirectory() as folder:
            write(random, Path(folder), [*resources, DRUG], damage=(0,))
            screened = screen(folder, workers=random.choice([1, 1, 2])).resources("assessments")
            assert screened == [line for line in assessed(cli, folder) if line["patient"] not in OTHERS]
            return screened

    assert results(current + older) == results(current)
