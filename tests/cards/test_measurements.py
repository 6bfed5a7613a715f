"""Arm measurements. The left arm was dissected 400 days ago unless a test says otherwise."""

import random
import re

import pytest
from pytest import approx

from cards.clinical.arm_changes import Level, changes
from cards.clinical.arms import arms
from cards.clinical.surveillance import baseline_before_dissection
from cards.engine.case import Case
from cards.engine.options import Options
from fhir_mappings.terminology.codes import ORDER_SYSTEM
from tests.support import builders as b
from tests.support.builders import ago
from tests.support.measurements import CODE_MAP, at_the_elbow, l_dex, local, tape, volumes
from tests.support.patients import breast, changed
from tests.support.results import POSTOP, Hook, suggested, words

REFER, DUE, MEASURE = "refer-lymphedema-therapy", "measurement-due", "measure-arm"
SURVEILLANCE = b.coded(ORDER_SYSTEM, "lymphedema-surveillance")
THERAPY = {"text": "Referral to lymphedema therapy"}
BASELINE = volumes(405, 2000, 2000)
ARM = [16, 22, 26, 28, 30]


def operated(*more, days=400):
    return [*breast(days=days), *more]


def concerns(result, recommendation):
    found = [concern for each in result.all(POSTOP) for concern in each.concerns]
    return [each for each in found if each["recommendation"] == recommendation and not each["addressed"]]


def urgency(chart, recommendation=REFER, **more):
    result = Hook(chart, **more).result if isinstance(chart, list) else chart
    found = concerns(result, recommendation)
    assert len(found) <= 1
    return found[0]["urgency"] if found else None


def compared(chart, side="left"):
    case = Case(Hook(chart).chart, Options())
    return changes(case, next(each for each in arms(case) if each.side == side))


def test_tape_volume_and_relative_change_match_a_case_worked_by_hand():
    # Each 10 cm segment is 10 × (C² + Cc + c²) / 12π mL, and 12π is 37.69911.
    # Left, before:  16 22 26 28 30: 1092 + 1732 + 2188 + 2524 = 7536, so 1998.99 mL
    # Right, before: 16 22 26 29 31: 1092 + 1732 + 2271 + 2701 = 7796, so 2067.95 mL
    # Left, now:     17 24 28 30 31: 1273 + 2032 + 2524 + 2791 = 8620, so 2286.53 mL
    # Right, now:    16 22 27 29 31: 1092 + 1807 + 2353 + 2701 = 7953, so 2109.60 mL
    # RVC = (8620 × 7796) / (7953 × 7536) − 1 = 67,201,520 / 59,933,808 − 1 = 12.126%
    before = tape(405, ARM, [16, 22, 26, 29, 31])
    chart = operated(before, tape(3, [17, 24, 28, 30, 31], [16, 22, 27, 29, 31]))
    baseline, now = compared(chart)
    assert baseline.measurement.volume("right") == approx(2067.95, abs=0.01)
    assert now.figures.volumes == approx((2286.53, 1998.99), abs=0.01)
    assert now.figures.percent == approx(12.126, abs=0.001)
    card = Hook(chart).card_for("measured-swelling")
    assert card["summary"] == "Refer to lymphedema therapy, left arm: volume +12.1% from baseline"
    assert card["indicator"] == "warning" and "from 1,999 to 2,287 ml" in words(card)


def test_a_cylinder_measured_in_inches_every_4_cm():
    # 10 in is 25.4 cm, so 40 cm of it holds 25.4² / 4π × 40 = 645.16 × 3.183099 = 2053.61 mL.
    [only] = compared(operated(tape(3, [10] * 11, [10] * 11, every=4, unit="[in_i]")))
    assert only.measurement.volume("left") == approx(2053.61, abs=0.01)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (2200, 2000, "soon"),
        (2199, 2000, "routine"),
        (2100, 2000, "routine"),
        (2099, 2000, None),
        (2400, 2400, None),  # she has gained weight
        (1980, 1800, "soon"),  # she has lost it, and this arm has not
    ],
)
def test_the_thresholds_for_volume(left, right, expected):
    assert urgency(operated(BASELINE, volumes(3, left, right))) == expected


def test_a_figure_just_under_a_threshold_is_not_shown_as_reaching_it():
    card = Hook(operated(BASELINE, volumes(3, 2199.5, 2000))).card_for("measured-swelling")
    assert re.search(r"early swelling, volume \+9\.9[78]%", card["summary"])
    assert "measure again in 4 weeks" in words(card)


def test_an_arm_that_was_always_larger_is_not_swollen():
    assert urgency(operated(volumes(405, 2300, 2000), volumes(3, 2320, 2000))) is None


@pytest.mark.parametrize(
    ("days", "left", "expected"), [(90, 2150, None), (95, 2150, "routine"), (30, 2200, "soon")]
)
def test_early_swelling_counts_only_after_three_months(days, left, expected):
    assert urgency(operated(volumes(days + 5, 2000, 2000), volumes(0, left, 2000), days=days)) == expected


@pytest.mark.parametrize(("above", "expected"), [(32.8, "soon"), (32.7, None)])
def test_over_2_cm_net_of_the_baseline(above, expected):
    # The left was 0.6 cm larger, and 32.7 − 30.1 − 0.6 is exactly 2.
    chart = operated(at_the_elbow(405, (25, 30.4), (25, 29.8)), at_the_elbow(3, (25, above), (25, 30.1)))
    assert urgency(chart) == expected


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [(-3.2, 3.3, "routine"), (-3.2, 3.2, None), (8, 12, None), (None, 10.1, "routine"), (None, 10, None)],
)
def test_the_thresholds_for_l_dex(before, now, expected):
    baseline = [] if before is None else [l_dex(405, before)]
    assert urgency(operated(*baseline, l_dex(3, now))) == expected


def test_the_other_arms_l_dex_says_nothing_of_this_one():
    assert urgency(operated(l_dex(405, -5, "right"), l_dex(3, 5))) is None


@pytest.mark.parametrize(("left", "expected"), [(2200, "routine"), (2190, None)])
def test_with_no_baseline_only_a_large_difference_between_the_arms_counts(left, expected):
    assert urgency(operated(volumes(3, left, 2000))) == expected


def test_the_first_measurement_after_surgery_stands_in_for_a_missing_baseline():
    card = Hook(operated(volumes(300, 1900, 2000), volumes(3, 2100, 2000))).card_for("measured-swelling")
    assert "+10.5% from baseline" in card["summary"]  # 2100 / 1900
    assert "nothing from before surgery" in words(card)


def test_different_methods_are_never_compared():
    chart = operated(
        volumes(405, 1800, 2000, "water"), tape(404, [15, 20, 24, 26, 28], ARM), volumes(3, 2050, 2000)
    )
    now = compared(chart)[-1]
    assert (now.baseline, now.level, urgency(chart)) == (None, Level.BELOW, None)


def test_tape_volumes_are_compared_only_over_the_points_that_both_have():
    # The fifth point would add a third to the left arm's volume, and nothing to the right's.
    now = compared(operated(tape(405, ARM[:4], ARM), tape(3, ARM, ARM[:4])))[-1]
    assert (now.figures.percent, now.figures.fewer_points) == (approx(0), True)
    assert now.figures.volumes == approx([50120 / 37.69911] * 2)  # 10 × (1092 + 1732 + 2188)
    # Every 4 cm and every 10 cm share only 0, 20 and 40 cm, which is too few for a volume.
    now = compared(operated(tape(405, ARM, ARM), tape(3, [25] * 11, [25] * 11, every=4)))[-1]
    assert (now.figures.percent, sorted(now.figures.cm)) == (None, ["wrist_0", "wrist_20", "wrist_40"])


def both_sides(*more):
    right = b.condition(b.RIGHT_BREAST_CANCER, ago(430))
    return [*breast(days=400, vitals=False), right, b.procedure(b.ALND, ago(400), right), *more]


def test_after_surgery_on_both_sides_the_change_allows_for_her_weight():
    # Left: (2400 × 70) / (75 × 2000) − 1 = 12%. Right: (2200 × 70) / (75 × 2000) − 1 = 2.667%.
    chart = both_sides(BASELINE, b.weight(70, ago(420)), volumes(3, 2400, 2200, kg=75))
    assert compared(chart)[-1].figures.percent == approx(12)
    assert compared(chart, "right")[-1].figures.percent == approx(2.667, abs=0.001)
    assert "allows for her weight" in words(Hook(chart).card_for("measured-swelling"))
    both = both_sides(volumes(405, 2000, 2000, kg=70), volumes(3, 2300, 2300, kg=70))
    assert [each["urgency"] for each in concerns(Hook(both).result, REFER)] == ["soon", "soon"]


@pytest.mark.parametrize("slip", [57, 95])
@pytest.mark.parametrize("days", [1, 3, 5])
def test_of_two_weighings_on_one_day_the_later_counts(days, slip):
    weighings = [b.weight(75, f"{ago(days)}T09:05:00Z"), b.weight(slip, f"{ago(days)}T09:00:00Z")]
    chart = both_sides(BASELINE, b.weight(70, ago(420)), *weighings, volumes(3, 2400, 2200))
    assert compared(chart)[-1].figures.percent == approx(12)


def test_both_sides_with_no_weight_near_the_day_gives_no_result_and_closes_no_report():
    chart = both_sides(BASELINE, b.weight(70, ago(405)), b.weight(70, ago(40)), volumes(3, 2400, 2000))
    hook = Hook([*chart, b.swelling(True, ago(10))])
    assert concerns(hook.result, REFER) == []
    assert all("her weight is needed" in each["reason"] for each in concerns(hook.result, MEASURE))
    assert len(concerns(hook.result, MEASURE)) == 2


def test_with_no_side_on_record_the_arm_that_has_grown_is_named():
    chart = [*breast(days=400, code=b.BREAST_CANCER), BASELINE, volumes(3, 2000, 2300)]
    assert "right arm: volume +15.0%" in Hook(chart).card_for("measured-swelling")["summary"]


@pytest.mark.parametrize(
    ("measurement", "measure", "refer"),
    [
        (volumes(3, 2010, 2000), None, None),
        (volumes(3, 2300, 2000), None, "soon"),
        (volumes(20, 2010, 2000), "soon", None),
        (volumes(3, 2010, None), "soon", None),
        (volumes(3, 1750, 2000), "soon", None),
        (b.procedure(b.cpt("93702"), ago(3)), "soon", None),
    ],
    ids=["normal", "swollen", "earlier", "one arm", "swapped", "no result"],
)
def test_only_a_later_result_closes_reported_swelling(measurement, measure, refer):
    chart = operated(BASELINE, b.swelling(True, ago(10)), measurement)
    assert (urgency(chart, MEASURE), urgency(chart)) == (measure, refer)


@pytest.mark.parametrize(("saved", "expected"), [("T15:00:00Z", None), ("T08:00:00Z", "soon")])
def test_a_measurement_on_the_day_of_a_report_closes_it_if_it_came_later(saved, expected):
    measured = volumes(0, 2000, 2000, saved=ago(0) + saved)
    assert urgency(operated(b.swelling(True, ago(0) + "T09:00:00Z"), measured), MEASURE) == expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (volumes(3, 2020, 2000), None),
        (l_dex(3, 0), "soon"),
        (b.procedure(b.cpt("93702"), ago(3)), "soon"),
        (b.order(THERAPY, ago(29)), None),
        (b.order(THERAPY, ago(30)), None),
        (b.order(THERAPY, ago(40)), None),
        (b.order(THERAPY, ago(390)), "soon"),
        (b.order(THERAPY, ago(20), status="on-hold"), "soon"),
        (b.order(THERAPY, ago(20), bodySite=[b.ARM["right"]]), "soon"),
        (b.order(b.sct("444831000124102"), ago(40)), "soon"),
        (b.procedure({"text": "Lymphedema therapy"}, ago(5)), None),
        (b.condition(b.icd10("I97.2"), ago(100)), None),
    ],
    ids=lambda each: each if isinstance(each, str | None) else each["resourceType"],
)
def test_what_ends_the_advice_to_refer(later, expected):
    assert urgency(operated(BASELINE, volumes(30, 2300, 2000), later)) == expected


def test_accepting_the_referral_holds_until_the_swelling_reaches_the_next_level():
    chart = operated(BASELINE, volumes(60, 2120, 2000))
    [order] = suggested(Hook(chart).card_for("measured-swelling"))
    chart.append(order | {"id": "accepted", "status": "active", "authoredOn": ago(58)})
    assert urgency([*chart, volumes(30, 2150, 2000)]) is None
    assert urgency([*chart, volumes(30, 2250, 2000)]) == "soon"


def test_known_lymphedema_is_referred_only_when_she_reports_swelling_and_it_is_measured():
    chart = operated(BASELINE, b.condition(b.icd10("I97.2"), ago(200)), volumes(3, 2400, 2000))
    assert Hook(chart).cards(POSTOP) == []
    assert Hook([*chart, b.swelling(True, ago(10))]).causes == {"measured-swelling": "soon"}


def test_an_old_referral_does_not_hide_what_a_new_report_leads_to():
    known = b.condition(b.icd10("I97.2"), ago(200)), volumes(210, 2300, 2000), b.order(THERAPY, ago(200))
    card = Hook(operated(BASELINE, *known, b.swelling(True, ago(10)), volumes(3, 2600, 2000))).card(POSTOP)
    assert f"last ordered or given on {ago(200)}" in words(card)


def test_a_report_that_was_measured_before_surgery_stays_closed_after_it():
    assert urgency(operated(b.swelling(True, ago(410)), BASELINE), MEASURE) is None


def test_a_score_with_no_side_names_no_arm_unless_the_chart_does(assess):
    chart = [*breast(days=400, code=b.BREAST_CANCER), b.observation(local("LDEX"), ago(3), 14)]
    [concern] = concerns(assess(chart, code_map=CODE_MAP), REFER)
    assert concern["summary"] == "Refer to lymphedema therapy: L-Dex 14.0"
    both = both_sides(b.observation(local("LDEX"), ago(3), 14))
    assert concerns(assess(both, code_map=CODE_MAP), REFER) == []


def test_the_last_entry_for_a_day_replaces_the_others_and_can_withdraw_them():
    wrong = volumes(3, 2900, 2000, saved=ago(3) + "T10:00:00Z")
    assert urgency(operated(BASELINE, volumes(3, 2090, 2000, saved=ago(1)), wrong)) is None
    kind = {"valueCoding": {"code": "volume"}}
    taken_back = b.answers(
        "arm-measurement", ago(1), {"withdrawn_on": {"valueDate": ago(3)}, "withdrawn_kind": kind}
    )
    assert urgency(operated(BASELINE, wrong, taken_back)) is None
    assert urgency(operated(BASELINE, wrong, l_dex(3, 0, saved=ago(1)))) == "soon"


def by_body_site(days, left, right, code="VOL", unit="mL", **more):
    values = {"left": left, "right": right}
    return [
        b.observation(local(code), ago(days), b.quantity(values[side], unit), bodySite=b.ARM[side], **more)
        for side in values
    ]


def by_name(days, left, right):
    named = [("VOL-L", "LUE volume (L)", left), ("VOL-R", "RUE volume (L)", right)]
    return [b.observation(local(*code), ago(days), b.quantity(ml / 1000, "L")) for *code, ml in named]


def in_a_panel(days, left, right):
    named = [("VOL-L", "Left arm volume", left), ("VOL-R", "Right arm volume", right)]
    parts = [{"code": local(*code), "valueString": f"{ml} mL"} for *code, ml in named]
    return [b.observation(local("PANEL"), ago(days), component=parts, bodySite=b.ARM["left"])]


def with_sides_as_components(days, left, right):
    named = [("Left", left), ("Right arm", right), ("Left arm change", 900)]
    parts = [{"code": {"text": text}, "valueQuantity": b.quantity(ml, "ml")} for text, ml in named]
    return [b.observation(local("VOL"), ago(days), component=parts)]


@pytest.mark.parametrize("shape", [by_body_site, by_name, in_a_panel, with_sides_as_components])
def test_a_sites_observations_give_the_same_figure(assess, shape):
    result = assess(operated(*shape(405, 2000, 2100), *shape(3, 2240, 2100)), code_map=CODE_MAP)
    assert concerns(result, REFER)[0]["summary"].endswith("left arm: volume +12.0% from baseline")


def test_a_sites_circumference_in_inches_is_compared_with_one_typed_in_cm(assess):
    # 13 in − 12 in is 2.54 cm, and the arms were 0.2 cm apart.
    chart = operated(at_the_elbow(405, (25, 30.2), (25, 30)), *by_body_site(3, 13, 12, "UPPER", "[in_i]"))
    assert "circumference +2.3 cm" in concerns(assess(chart, code_map=CODE_MAP), REFER)[0]["summary"]


def girth(days, place, left, right):
    return [
        b.observation(local("GIRTH"), ago(days), b.quantity(cm, "cm"), bodySite={"text": f"{side} {place}"})
        for side, cm in (("Left", left), ("Right", right))
    ]


BEFORE = by_body_site(405, 1850, 2000)


@pytest.mark.parametrize(
    ("observations", "expected"),
    [
        ([*BEFORE, *by_body_site(3, 2100, 2000)], "soon"),
        ([*BEFORE, *by_body_site(3, 2100, 2000, "WATER")], None),
        ([*BEFORE, *by_body_site(3, 2100, 2000, method={"text": "Tape"})], None),
        ([*BEFORE, *by_body_site(3, 2100, 2000, unit="cm")], None),
        ([*BEFORE, *by_body_site(3, 21000, 2000)], None),
        ([*BEFORE, *by_body_site(3, 2100, 2000, status="entered-in-error")], None),
        ([*BEFORE, *by_body_site(3, 2100, 2000), *by_body_site(3, 1850, 2000)], None),
        ([*BEFORE, *by_body_site(3, 2100, 2000), *by_body_site(3, 2110, 2010)], "soon"),
        ([*BEFORE, *by_body_site(3, 2100, 2000, status="corrected"), *by_body_site(3, 1850, 2000)], "soon"),
        ([*girth(405, "forearm", 24, 25), *girth(3, "forearm", 26.5, 25)], "soon"),
        ([*girth(405, "forearm", 24, 25), *girth(3, "upper arm", 31.5, 30)], None),
        (
            [b.observation(local("LDEX"), ago(405), "-4.5"), b.observation(local("LDEX"), ago(3), 2)],
            "routine",
        ),
        ([b.observation(b.cpt("93702") | {"text": "L-Dex score"}, ago(3), 14)], "routine"),
        ([b.observation(b.cpt("93702") | {"text": "Total body water"}, ago(3), 40)], None),
        (
            [
                b.observation(b.loinc("56072-2"), ago(3), b.quantity(cm, "cm"), bodySite=b.ARM[side])
                for side, cm in (("left", 35), ("right", 30))
            ],
            None,
        ),
    ],
)
def test_a_sites_observations_count_only_when_they_are_alike_and_clear(assess, observations, expected):
    assert urgency(assess(operated(*observations), code_map=CODE_MAP)) == expected


@pytest.mark.parametrize(
    ("days", "measured", "visit"),
    [
        (70, [], None),
        (80, [], "3-month"),
        (100, [20], None),
        (100, [60], "3-month"),
        (200, [105], "6-month"),
        (300, [115], None),
        (400, [215], "12-month"),
        (560, [], "18-month"),
        (1100, [360], "36-month"),
        (1300, [], None),
    ],
)
def test_measurements_fall_due_on_the_worklist_only(days, measured, visit):
    hook = Hook(operated(*(volumes(each, 2000, 2000) for each in (days + 5, *measured)), days=days))
    assert [each["summary"].split()[0] for each in concerns(hook.result, DUE)] == [visit] * bool(visit)
    assert hook.cards(POSTOP) == []


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([b.order(SURVEILLANCE, ago(410))], "routine"),
        ([b.procedure(b.cpt("93702"), ago(405))], "routine"),
        ([], None),
        ([volumes(200, 2000, 2000)], None),
        ([b.order(b.cpt("93702"), ago(200))], None),
        ([b.order(SURVEILLANCE, ago(410), status="revoked")], None),
        ([b.order(SURVEILLANCE, ago(410)), b.procedure(b.cpt("93702"), ago(30))], None),
        ([b.order(SURVEILLANCE, ago(410)), b.condition(b.icd10("I97.2"), ago(90))], None),
        ([b.order(SURVEILLANCE, ago(410)), b.swelling(True, ago(2))], None),
    ],
)
def test_only_those_under_surveillance_are_due(more, expected):
    assert urgency(operated(*more), DUE) == expected


def test_nothing_is_due_when_the_measurements_could_not_be_read():
    assert urgency(operated(BASELINE), DUE, incomplete=["Observation"]) is None


def test_a_baseline_is_due_by_the_day_of_surgery():
    chart = [*breast(None), b.order(b.ALND, ago(5), occurrenceDateTime=ago(-20))]
    assert urgency(chart, DUE) is None
    chart.append(b.order(SURVEILLANCE, ago(5)))
    assert [each["due"] for each in concerns(Hook(chart).result, DUE)] == [ago(-20)]
    assert Hook([*chart, volumes(1, 2300, 2000)]).result.all(POSTOP) == []


def test_early_swelling_is_measured_again_in_four_weeks():
    chart = operated(BASELINE, volumes(20, 2120, 2000), b.order(THERAPY, ago(19)))
    assert [each["due"] for each in concerns(Hook(chart).result, DUE)] == [ago(-8)]
    assert urgency([*chart, volumes(0, 2110, 2000)], DUE) is None
    assert urgency([*chart, l_dex(15, 2)], DUE) == "routine"
    unsettled = Hook(operated(BASELINE, volumes(30, 2120, 2000), volumes(0, 2110, 2000)))
    assert f"not settled since {ago(30)}" in words(unsettled.card(POSTOP))


@pytest.mark.parametrize(
    ("chart", "expected"),
    [
        (operated(BASELINE), True),
        (operated(b.procedure(b.cpt("93702"), ago(400))), True),
        (operated(volumes(399, 2000, 2000)), False),
        (operated(volumes(900, 2000, 2000)), False),
        ([*breast(b.SLNB, days=400), BASELINE], None),
        ([*breast(b.SLNB, days=400), BASELINE, *b.findings(ago(400), positive_nodes=11)], True),
        (changed(operated(BASELINE), "operation", performedDateTime=None), None),
    ],
)
def test_whether_a_baseline_was_measured_before_the_dissection(chart, expected):
    case = Case(Hook(chart).chart, Options())
    assert baseline_before_dissection(case, arms(case)[0]) is expected


LUMP, SWOLLEN = b.icd10("R22.32"), {"text": "Swelling of left arm"}


@pytest.mark.parametrize(
    ("diagnosed", "more", "expected"),
    [
        (500, [b.condition(LUMP, ago(3))], "soon"),
        (500, [b.condition(SWOLLEN, ago(3))], "soon"),
        (500, [b.condition(SWOLLEN, ago(3)), b.swelling(True, ago(1))], "soon"),
        (10, [b.condition(SWOLLEN, ago(3))], "soon"),
        (3, [b.condition(b.icd10("Z90.12"), ago(3)), b.condition(LUMP, ago(3))], "soon"),
        (10, [b.condition(LUMP, ago(3))], None),
        (10, [b.condition(SWOLLEN, ago(40))], None),
        (500, [b.condition(LUMP, ago(200))], None),
        (500, [b.condition(b.icd10("R22.31"), ago(3))], None),
        (500, [b.condition({"text": "No swelling of left arm"}, ago(3))], None),
        (500, [b.condition(LUMP, ago(9)), volumes(2, 2000, 2000)], None),
    ],
)
def test_swelling_counts_after_breast_cancer_with_no_operation_on_record(diagnosed, more, expected):
    chart = [b.patient(), b.condition(b.LEFT_BREAST_CANCER, ago(diagnosed)), *more]
    assert urgency(chart, MEASURE) == expected


def test_swelling_counts_with_only_a_history_of_breast_cancer_and_its_measurement_is_judged():
    chart = [b.patient(), b.condition(b.icd10("Z85.3"), ago(9)), b.condition(LUMP, ago(9))]
    assert Hook(chart).causes == {"swelling": "soon"}
    assert Hook([*chart, volumes(2, 2400, 2000)]).causes == {"measured-swelling": "routine"}
    assert Hook([chart[0], chart[2]]).cards() == []


@pytest.mark.parametrize("seed", range(30))
def test_the_change_is_the_swelling_whatever_her_build_weight_units_or_the_order_of_records(seed):
    rng = random.Random(seed)
    left = [rng.uniform(15, 35) for _ in range(rng.randint(8, 12))]
    right = [cm * rng.uniform(0.95, 1.05) for cm in left]
    # Volume goes with the square of the circumference.
    swelling, gain, inches = rng.uniform(-0.05, 0.2), rng.uniform(0.9, 1.1), rng.random() < 0.5
    scale = gain / (2.54 if inches else 1)
    now = [cm * scale * (1 + swelling) ** 0.5 for cm in left], [cm * scale for cm in right]
    chart = operated(tape(405, left, right, 4), tape(3, *now, 4, "[in_i]" if inches else "cm"))
    chart.append(volumes(404, rng.uniform(1500, 3000), 2000))
    rng.shuffle(chart)
    change = compared(chart)[-1]
    assert change.figures.percent == approx(100 * swelling, abs=1e-4)
    if swelling >= 0.1 or swelling < 0.05:
        assert urgency(chart) == ("soon" if swelling >= 0.1 else None)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([volumes(10, 2050, 2250)], "soon"),
        ([volumes(10, 2050, 2250), volumes(5, 2050, 2250)], None),
        ([volumes(10, 2020, 2050)], None),
        ([volumes(10, 1940, 2050)], None),
    ],
    ids=["swapped", "twice alike", "settled", "smaller than at first"],
)
def test_a_swollen_arms_numbers_entered_the_other_way_round_do_not_end_the_referral(later, expected):
    history = [volumes(405, 2000, 2030), volumes(40, 2250, 2050)]
    assert urgency(operated(*history, *later)) == expected


@pytest.mark.parametrize(
    ("days", "card"), [((215, 25), False), ((215,), True), ((25,), True), ((215, 200), True)]
)
def test_nobody_is_told_to_start_surveillance_that_is_under_way(days, card):
    chart = operated(*(volumes(each, 2000, 2000) for each in days), days=210)
    assert ("axillary-surgery" in Hook(chart).causes) is card
