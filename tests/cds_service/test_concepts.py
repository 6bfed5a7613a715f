import json

import pytest

from fhir_mappings.terminology.codes import Codes
from tests.support import builders as b

LOCAL = "urn:oid:1.2.3"
GERMAN = "http://fhir.de/CodeSystem/bfarm/icd-10-gm"


@pytest.fixture
def assess(cli, tmp_path):
    def run(system, code, *rows, display=""):
        coding = {"system": system, "code": code} | ({"display": display} if display else {})
        condition = {
            "resourceType": "Condition",
            "id": "dx",
            "subject": {"reference": "Patient/p"},
            "code": {"coding": [coding]},
            "onsetDateTime": "2026-12-01",
        }
        person = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1960-01-01"}
        (tmp_path / "chart.json").write_text(json.dumps([person, condition]))
        (tmp_path / "map.csv").write_text("\n".join(("concept,system,code", *rows)))
        (tmp_path / "settings.toml").write_text('code_map = "map.csv"')
        options = "--json", "--as-of", "2027-01-04", "--config", tmp_path / "settings.toml"
        return cli("assess", tmp_path / "chart.json", *options)

    return run


def found(result):
    """The models that found a tumour, with its side."""
    assessments = json.loads(result.out)["assessments"]
    return {each["model"]: each["side"] for each in assessments if each["condition"]}


def test_every_concept_is_listed_with_a_meaning(cli):
    lines = [json.loads(line) for line in cli("concepts", "--json").out.splitlines()]
    assert {line["concept"] for line in lines} >= Codes.standard().concept_names
    assert [line["concept"] for line in lines if not line["meaning"]] == []


def test_words_narrow_the_list(cli):
    listed = cli("concepts", "melanoma", "trunk").out
    assert "melanoma_skin_trunk" in listed and "melanoma_in_situ" not in listed
    assert cli("concepts", "zebra").code == 2


def test_a_vague_concept_is_answered_with_the_real_choices(assess):
    result = assess(LOCAL, "M1", f"melanoma,{LOCAL},M1", f"tamoxifn,{LOCAL},T1")
    assert result.code == 2
    assert "melanoma_skin_site_unspecified: Invasive melanoma of the skin" in result.err
    assert "melanoma_in_situ: Melanoma in situ. No model applies to it" in result.err
    assert "line 3" in result.err and "tamoxifen: Tamoxifen" in result.err


def test_a_prefix_stands_for_its_codes_and_a_more_exact_row_outranks_it(assess):
    rows = f"melanoma_skin_site_unspecified,{LOCAL},C43*", f"left,{LOCAL},C43.62", f"dcis,{LOCAL},C439*"
    assert found(assess(LOCAL, "C43.62", *rows)) == {"melanoma-sln": "left"}
    assert "melanoma-sln" not in found(assess(LOCAL, "C4391", *rows))
    assert found(assess(LOCAL, "C44.62", *rows)) == {}
    assert found(assess("urn:oid:9", "C43.62", *rows)) == {}


def test_a_prefix_does_not_change_what_the_standard_table_knows():
    system = "http://hl7.org/fhir/sid/icd-10-cm"
    codes = Codes.standard().with_site_map([("dcis", system, "D05*")])
    assert codes.lookup(system, "D05.01") == {"lcis_not_dcis", "right"}
    assert codes.lookup(system, "D05.5") == {"dcis"}


def test_a_code_that_a_spreadsheet_has_rounded_is_refused(assess):
    assert "may have been rounded" in assess(LOCAL, "M1", f"breslow_depth,{LOCAL},4.28211E+14").err


def test_a_result_cannot_be_mapped_by_prefix(assess):
    assert "asked for breslow_depth by whole codes" in assess(LOCAL, "M1", f"breslow_depth,{LOCAL},B*").err


@pytest.mark.parametrize(
    ("system", "code", "model"),
    [
        (GERMAN, "C43.6", "melanoma-sln"),
        (GERMAN, "C50.4", "breast-recurrence"),
        ("http://hl7.org/fhir/sid/icd-10-am", "C436", "melanoma-sln"),
        ("urn:oid:2.16.840.1.113883.6.3", "c50.9", "breast-recurrence"),
        # In ICD-10-CM, C43.61 is of the right arm.
        ("https://fhir.infoway-inforoute.ca/CodeSystem/icd10ca", "C43.61", "melanoma-sln"),
    ],
)
def test_national_editions_of_icd_10_are_read_without_a_side(assess, system, code, model):
    assert found(assess(system, code))[model] is None


@pytest.mark.parametrize("code", ["C44.5", "Z80.3", "Z85.8", "D24"])
def test_their_other_codes_are_no_cancer_of_ours(assess, code):
    result = assess(GERMAN, code)
    assert found(result) == {} and result.err == ""


@pytest.mark.parametrize(
    ("code", "display", "mentioned"),
    [
        ("X1", "Malignes Melanom des Rumpfes", True),
        ("X1", "Mammakarzinom", True),
        ("C50.4", "", True),
        ("X1", "Family history of melanoma", False),
        ("X1", "Melanoma of the back", False),  # it is read from its name
        ("X1", "Benign cyst of breast", False),
    ],
)
def test_assess_mentions_an_unread_diagnosis_that_reads_like_cancer(assess, code, display, mentioned):
    said = assess(LOCAL, code, display=display).err
    assert ("Condition/dx reads like a cancer" in said and f"{LOCAL}|{code}" in said) is mentioned


@pytest.mark.parametrize(
    ("concept", "says"),
    [
        ({"coding": [{"system": GERMAN, "code": "C43.5 G"}]}, f"add {GERMAN}|C43.5 G"),
        ({"coding": [{"system": LOCAL, "code": "c504"}]}, f"add {LOCAL}|c504"),
        ({"coding": [{"system": LOCAL, "code": "1", "display": "Dx 1"}], "text": "Mammakarzinom"}, "add urn"),
        ({"coding": [{"system": LOCAL, "code": "1"}, {"system": "urn:billing", "code": "C50.4"}]}, "add urn"),
        ({"coding": [{"code": "C50.4"}]}, "needs a code with a system"),
        ({"text": "Mammakarzinom"}, "needs a code with a system"),
        ({"text": "Family history of breast cancer"}, ""),
        ({"text": "Breast cancer"}, ""),  # it is read from its name
        ({"coding": [{"system": LOCAL, "code": "C5012345"}]}, ""),
    ],
)
def test_any_part_of_a_diagnosis_may_read_like_cancer(cli, tmp_path, concept, says):
    condition = b.condition(b.LEFT_BREAST_CANCER, b.ago(60)) | {"code": concept}
    (tmp_path / "chart.json").write_text(json.dumps([b.patient(), condition]))
    said = cli("assess", tmp_path / "chart.json", "--as-of", b.TODAY).err
    assert says in said and ("reads like a cancer" in said) is bool(says)


@pytest.mark.parametrize("system", [GERMAN, "http://hl7.org/fhir/sid/icd-10-cm"])
def test_melanoma_coded_to_three_characters_is_read(assess, system):
    assert "melanoma-sln" in found(assess(system, "C43"))


@pytest.mark.parametrize("code", ["*", "C43%", "C4*.5", "C43.?", "C43.x", "C43.0-C43.9", '"C43.5, C43.6"'])
def test_a_row_that_would_match_all_or_none_of_a_standard_system_is_refused(assess, code):
    result = assess(LOCAL, "M1", f"melanoma_skin_trunk,{GERMAN},{code}")
    assert result.code == 2 and "line 2" in result.err and "C43*" in result.err


@pytest.mark.parametrize("code", ["MM-1", "50%", "A*B"])
def test_a_local_code_may_look_like_a_pattern(assess, code):
    assert "melanoma-sln" in found(assess(LOCAL, code, f"melanoma_skin_trunk,{LOCAL},{code}"))
