"""Codes, dates and elements as real EHRs and billing feeds write them."""

import pytest

from fhir_mappings.terminology.codes import Codes, side_of
from tests.support import builders as b
from tests.support.builders import ago
from tests.support.patients import breast
from tests.support.results import ADHERENCE, POSTOP, Hook

CPT = "http://www.ama-assn.org/go/cpt"
MODIFIER = [{"url": "https://ehr.example.org/negated", "valueBoolean": True}]
ROLE = {"resourceType": "PractitionerRole", "id": "role", "code": [{"text": "Surgeon"}]}
PLACEHOLDERS = ["0001-01-01T00:00:00Z", "1900-01-01", "1899-12-31T19:00:00-05:00", "9999-12-31", "1960-02-03"]


def on_tamoxifen(*more, **order):
    cancer = b.condition(b.LEFT_BREAST_CANCER, ago(500))
    return [b.patient(age=40), cancer, b.prescription(b.TAMOXIFEN, ago(100), **order), *more]


def advice(chart):
    return Hook(chart).result.one(ADHERENCE).recommendation


@pytest.mark.parametrize(
    "code, side",
    [
        ("38745-LT", "left"),
        ("38745LT", "left"),
        ("38745 RT", "right"),
        ("38745-50", "both"),
        ("38745-59-rt", "right"),
        ("38745-LT,RT", "both"),
        ("38745-51", None),
        (" 38745 ", None),
    ],
)
def test_a_cpt_modifier_gives_the_side(code, side):
    concepts = Codes.standard().lookup(CPT, code)
    assert "axillary_dissection" in concepts
    assert side_of(concepts) == side


@pytest.mark.parametrize("code", ["387451", "38745-LEFT-ARM", "27447-LT", "LT"])
def test_other_codes_gain_nothing_from_a_modifier(code):
    assert not Codes.standard().lookup(CPT, code)


def test_a_dissection_with_the_other_sides_modifier_is_not_this_cancers():
    assert Hook(breast(b.cpt("38745-LT"))).result.one(POSTOP).side == "left"
    assert [each.side for each in Hook(breast(b.cpt("38745-RT"))).result.all(POSTOP)] in ([], ["right"])


@pytest.mark.parametrize(
    "system, code, concept",
    [
        ("http://www.cms.gov/Medicare/Coding/HCPCSReleaseCodeSets", "S8950", "order_lymphedema_therapy"),
        ("https://www.cms.gov/Medicare/Coding/HCPCSReleaseCodeSets", "q5003", "hospice"),
        ("urn:oid:2.16.840.1.113883.6.285", "Q5003", "hospice"),
        ("http://hl7.org/fhir/sid/icd-10-cm", "c50.412 ", "breast_cancer_invasive"),
        ("http://snomed.info/sct", " 79544006", "axillary_dissection"),
        ("urn:oid:2.16.840.1.113883.5.104", "2054-5", "race_black"),
    ],
)
def test_other_spellings_of_systems_and_codes(system, code, concept):
    assert concept in Codes.standard().lookup(system, code)


@pytest.mark.parametrize("system", ["urn:oid:2.16.840.1.113883.5.104", "https://ehr.example.org/race", ""])
def test_race_is_read_under_any_name_for_its_system(system):
    race = b.race_extension("2054-5")
    race["extension"][0]["valueCoding"]["system"] = system
    assert Hook([b.patient(extension=[race])]).chart.patient.race == "black"


@pytest.mark.parametrize("born", ["9999-12-31", "1900-01-01", "0001-01-01"])
def test_a_placeholder_birth_date_is_no_age_and_takes_no_other_date_with_it(born):
    chart = Hook([b.patient(birthDate=born), b.procedure(b.ALND, ago(9))]).chart
    assert chart.patient.birth_date is None
    assert chart.events[0].when.text == ago(9)


def test_a_sites_own_codes_keep_their_case():
    codes = Codes.standard().with_site_map([("tamoxifen", "urn:oid:1.2.3", "AB")])
    assert codes.lookup("urn:oid:1.2.3", "AB ") == {"tamoxifen"}
    assert not codes.lookup("urn:oid:1.2.3", "ab")


@pytest.mark.parametrize(
    "part",
    [
        ROLE,
        {"resourceType": "SearchParameter", "code": "x"},
        {"resourceType": "Device", "status": {"text": "on"}},
    ],
)
def test_a_contained_resource_of_another_shape_leaves_its_parent_whole(assess, part):
    drug = {"resourceType": "Medication", "id": "m", "code": b.TAMOXIFEN}
    order = {"medicationCodeableConcept": None, "medicationReference": {"reference": "#m"}}
    result = assess(on_tamoxifen(contained=[part, drug], **order))
    assert result.one(ADHERENCE).value("drug") == "tamoxifen"
    assert "problems" not in result.line


def test_a_broken_contained_medication_is_still_reported(assess):
    result = assess(on_tamoxifen(contained=[{"resourceType": "Medication", "id": "m", "code": [1]}]))
    assert "was skipped" in result.line["problems"][0]


@pytest.mark.parametrize(
    "answer",
    [
        {"valueBoolean": ""},
        {"valueBoolean": "perhaps"},
        {"valueInteger": " "},
        {"valueInteger": 2.5},
        {"valueCoding": ""},
        {"valueCoding": [{"code": "1"}]},
        {"valueQuantity": {"value": ""}},
        {"valueString": 7},
        "",
        {},
    ],
)
def test_one_unreadable_answer_spoils_only_itself(assess, answer):
    form = b.answers(
        "endocrine-symptoms", ago(1), {"vaginal_bleeding": answer, "clot_signs": {"valueBoolean": True}}
    )
    found = assess(on_tamoxifen(form)).one(ADHERENCE)
    assert found.advice == ("clinician-review", "same-day")
    assert found.value("vaginal_bleeding") is None


@pytest.mark.parametrize("answer", [{"valueBoolean": "Yes"}, {"valueBoolean": "true"}, True])
def test_a_yes_of_the_wrong_type_is_still_a_yes(answer):
    form = b.answers("endocrine-symptoms", ago(1), {"clot_signs": answer})
    assert advice(on_tamoxifen(form)) == "clinician-review"


@pytest.mark.parametrize("day", PLACEHOLDERS)
def test_a_placeholder_date_removes_no_advice(day):
    pregnant = b.condition(b.icd10("Z33.1"), day, recordedDate=ago(9), abatementDateTime=day)
    bounds = [{"timing": {"repeat": {"boundsPeriod": {"start": day, "end": day}}}}]
    chart = on_tamoxifen(pregnant, dosageInstruction=bounds)
    chart[0] |= {"deceasedDateTime": day}
    found = Hook(chart).result.one(ADHERENCE)
    assert found.advice == ("clinician-review", "same-day")
    assert found.comparators["therapy_started"] == ago(100)
    assert advice(on_tamoxifen(b.symptoms(day, clot_signs=True))) == "clinician-review"


@pytest.mark.parametrize("day", PLACEHOLDERS)
def test_a_placeholder_date_invents_no_gap(day):
    assert advice(on_tamoxifen(b.fill(b.TAMOXIFEN, ago(20)), b.fill(b.TAMOXIFEN, day))) == "ask-symptoms"
    assert advice(on_tamoxifen(b.fill(b.TAMOXIFEN, day, whenPrepared=ago(100)))) == "adherence-outreach"


@pytest.mark.parametrize("day", PLACEHOLDERS)
def test_every_type_is_read_as_if_the_placeholder_were_absent(day):
    def read(day):
        records = [
            b.condition(b.LEFT_BREAST_CANCER, day, recordedDate=ago(300)),
            b.procedure(b.ALND, None, performedPeriod={"start": ago(200), "end": day}),
            b.procedure(b.RADIOTHERAPY, day),
            b.order(b.SLNB, day, occurrenceDateTime=day),
            b.weight(70, day, issued=ago(5)),
            b.resource("DiagnosticReport", status="final", code=b.loinc("30881-7"), issued=day),
            b.swelling(True, day, meta={"lastUpdated": day}),
            b.statement(b.TAMOXIFEN, day, dateAsserted=ago(4)),
            b.administration(b.PACLITAXEL, day),
        ]
        chart = Hook([b.patient(), *(each | {"id": f"r{n}"} for n, each in enumerate(records))]).chart
        assert (len(chart.events), len(chart.findings), len(chart.drugs), chart.problems) == (5, 1, 2, [])
        [weight] = chart.vitals["weight_kg"].latest_first()
        return chart.events, chart.findings, weight, chart.drugs

    assert read(day) == read(None)


def test_the_year_of_her_birth_is_a_date():
    chart = Hook([b.patient(), b.procedure(b.ALND, "1970")]).chart
    assert chart.events[0].when.text == "1970"


def test_a_resource_with_a_modifier_extension_is_skipped_and_named():
    hook = Hook([*breast(), b.prescription(b.PACLITAXEL, ago(9), id="odd", modifierExtension=MODIFIER)])
    assert hook.result.one(POSTOP).value("chemotherapy") is None
    assert "MedicationRequest" not in hook.chart.complete
    assert hook.chart.problems[0].startswith("MedicationRequest/odd was skipped: it has a modifierExtension")


@pytest.mark.parametrize(
    "alarm",
    [
        b.symptoms(ago(1), clot_signs=True),
        b.condition(b.icd10("Z33.1"), ago(9)),
        b.observation(b.loinc("2106-3"), ago(2), b.POSITIVE),
    ],
)
def test_an_untrusted_warning_sign_still_asks_for_review(alarm):
    hook = Hook(on_tamoxifen(alarm | {"modifierExtension": MODIFIER}))
    assert hook.result.one(ADHERENCE).advice == ("clinician-review", "same-day")
    assert alarm["resourceType"] not in hook.chart.complete


def test_a_modifier_extension_on_a_part_counts_too():
    form = b.answers(
        "arm-swelling", ago(1), {"arm_swelling": {"valueBoolean": False, "modifierExtension": MODIFIER}}
    )
    chart = Hook(on_tamoxifen(form, dosageInstruction=[{"modifierExtension": MODIFIER}])).chart
    assert (chart.findings, chart.drugs) == ({}, [])
    assert chart.damaged == {"QuestionnaireResponse", "MedicationRequest"}


def test_an_untrusted_negative_test_ends_no_pregnancy():
    negative = b.observation(b.loinc("2106-3"), ago(2), b.NEGATIVE, modifierExtension=MODIFIER)
    assert advice(on_tamoxifen(b.condition(b.icd10("Z33.1"), ago(9)), negative)) == "clinician-review"
