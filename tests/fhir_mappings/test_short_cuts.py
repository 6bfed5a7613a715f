"""The two short cuts, setting routine care aside and stopping at a first look, never change the advice."""

from datetime import timedelta
from functools import partial
from random import Random

import pytest

import cards
from benchmarks import data
from benchmarks.public_data import routine_lines
from cards.engine.options import Options
from cds_service.demo.examples import example_charts
from cds_service.demo.orders import drafts_for
from cds_service.demo.records import Records
from fhir_mappings.chart.build import build_chart
from fhir_mappings.chart.first_look import first_searches, has_nothing_to_assess
from fhir_mappings.chart.relevance import Sorted
from fhir_mappings.chart.searches import TYPES
from fhir_mappings.fhir.resources import DocumentReference
from fhir_mappings.terminology.codes import Codes
from tests.support import builders as b
from tests.support.results import record_of

CODES = Codes.standard()
EXAMPLES = example_charts(b.TODAY)
FIRST = {search.type for search in first_searches(CODES)}
NAMES = (
    *("Family history of breast cancer", "s/p ALND", "History of DVT", "Sprain of ankle", "Lung cancer"),
    *(
        "Swelling of left arm",
        "Goserelin injection",
        "Arimidex",
        "Hospice referral",
        "Aspirin",
        "Melanoma",
        "",
    ),
)
ODD_DATES = (None, "2025", "2025-13", "2025-02-30", "2025-06-01x", "1900-01-01", "9999-12-31", str(b.TODAY))
FAULTS = (
    {"subject": {"display": "somebody"}},
    {"modifierExtension": [{"url": "urn:example:reversed"}]},
    {"recordedDate": "2025-02-30"},
    {"id": "somebody-else"},
    {"meta": []},
)
chart_of = partial(build_chart, as_of=b.TODAY, codes=CODES)


def muddled(seed):
    """Parts of two demo patients as one person, among routine care and things that only have a name."""
    random = Random(seed)
    one, other = random.sample(sorted(EXAMPLES), 2)
    patient, *parts = EXAMPLES[one]
    parts = [each for each in (*parts, *EXAMPLES[other][1:]) if random.random() < 0.7]
    if seed % 2:
        parts = [each for each in parts if each["resourceType"] != "Condition"]
    parts += data.other_patient(40, seed, public=bool(routine_lines()))[1:]
    for make in (b.condition, b.procedure, b.prescription):
        parts.append(make({"text": random.choice(NAMES)}, b.ago(random.randrange(400))))
    for _ in range(6):
        day, issued = (random.choice((*ODD_DATES, *map(b.ago, range(-2, 900, 60)))) for _ in range(2))
        status = random.choice(("final", "final", "FINAL", "entered-in-error"))
        parts.append(b.weight(random.choice((61, 90, 900)), day, issued=issued) | {"status": status})
    drafts = random.sample(list(drafts_for(Records(EXAMPLES[one]), one, b.TODAY).values()), seed % 3 // 2)
    subject = {"subject": {"reference": f"Patient/{one}"}}
    return one, [patient, *(each | subject for each in parts)], drafts


@pytest.mark.parametrize("seed", range(60))
def test_setting_routine_care_aside_changes_nothing(seed, monkeypatch):
    def read_everything(resources, codes):
        return Sorted([each for each in resources if type(each) is not DocumentReference], [], {})

    def result():
        chart = chart_of(record_of(resources, drafts, patient=patient))
        assessments = cards.assess(chart, Options())
        vitals = {name: list(each.latest_first()) for name, each in chart.vitals.items()}
        return chart.events, chart.drugs, chart.unrelated, chart.problems, vitals, assessments

    patient, resources, drafts = muddled(seed)
    fast = result()
    monkeypatch.setattr("fhir_mappings.chart.build.sort_out", read_everything)
    assert fast == result()


@pytest.mark.parametrize("seed", range(30))
def test_the_nearest_weights_are_those_that_a_search_of_all_would_find(seed):
    random = Random(seed)
    weights = [(random.randrange(1, 40), random.choice((60, 70, 80, 900))) for _ in range(seed)]
    resources = [b.weight(kg, b.ago(days)) | {"id": f"w{n}"} for n, (days, kg) in enumerate(weights)]
    vitals = chart_of(record_of([b.patient(), *resources])).vitals["weight_kg"]
    for wanted in random.sample(range(-5, 45), 10):
        gaps = [(abs(days - wanted), kg) for days, kg in weights if kg < 900 and abs(days - wanted) <= 7]
        found = vitals.nearest(b.TODAY - timedelta(wanted), lambda each: each.value, 7)
        assert sorted(each.value for each in found) == sorted(kg for gap, kg in gaps if gap == min(gaps)[0])


def with_a_fault(resources, random):
    """In her Patient or in one of her diagnoses."""
    at = random.choice([0, *(n for n, each in enumerate(resources) if each["resourceType"] == "Condition")])
    faulty = resources[at] | random.choice(FAULTS)
    return [*resources[:at], faulty, *resources[at + 1 :]]


def test_a_first_look_lets_go_only_of_a_chart_with_no_advice():
    let_go = 0
    for seed in range(400):
        patient, resources, drafts = muddled(seed)
        if seed % 4 == 3:
            resources = with_a_fault(resources, Random(seed))
        first = [each for each in resources if each["resourceType"] in FIRST]
        if has_nothing_to_assess(record_of(first, drafts, set(TYPES) - FIRST, patient), CODES, chart_of):
            let_go += 1
            chart = chart_of(record_of(resources, drafts, patient=patient))
            assert [each for each in cards.assess(chart, Options()) if each.concerns or each.unread] == []
            assert chart.complete >= {"Patient", "Condition"}
    assert 40 < let_go < 200
