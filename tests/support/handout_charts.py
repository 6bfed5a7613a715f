"""A chart for each kind of handout, with what that handout must say and must not."""

from typing import NamedTuple

from fhir_mappings.facts.catalogue import SYMPTOMS
from tests.cards.test_axilla import AXILLA, MASTECTOMY, biopsied, new
from tests.support import builders as b
from tests.support.builders import ago
from tests.support.measurements import volumes
from tests.support.patients import LOW_RISK, after_surgery, breast, melanoma, micropapillary, on_therapy

PREOP, POSTOP, MELANOMA, IMPC = "lymphedema-preop", "lymphedema-postop", "melanoma-sln", "impc-nodes"
TABLETS, RECURRENCE, SURVIVAL = "endocrine-discontinuation", "breast-recurrence", "predict-breast"
NUMBER, TODAY, URGING = "Out of 100", "What to do today", "Take it each day"
NODE_POSITIVE = {"grade": 3, "tumour_size_mm": 30, "positive_nodes": 3, "er": "positive"}
NOT_FLAGGED = ["cannot tell us that your chance is low", "misses many", "Ask your cancer team"]
REASSURING = ["low risk", "low chance", "not put you in", "higher"]
THIN = {"ulceration": False, "clark": "II", "mitoses_per_mm2": 0}


class Kind(NamedTuple):
    model: str
    chart: list
    says: list[str]
    never: list[str]


def ordering(chart, code, **elements):
    return [*chart, b.order(code, ago(2), chart[1], **elements)]


def tablets(*more, drug=b.TAMOXIFEN, **details):
    return [*on_therapy(drug, **details), *more]


CLOT = b.symptoms(ago(1), clot_signs=True)
PREGNANT = b.condition(b.sct("77386006"), ago(20))
SWOLLEN = b.swelling(True, ago(2))
BASELINE = volumes(210, 2000, 2000)

KINDS = {
    "before a dissection": Kind(
        PREOP,
        ordering(breast(None), b.ALND),
        [
            "The plan is for you to have a node dissection",
            "often 10 or more",
            "measured before surgery",
            "13 to 23",
        ],
        ["sentinel", "You had"],
    ),
    "before a biopsy": Kind(
        PREOP,
        ordering(breast(None), b.SLNB),
        ["first few nodes", NUMBER],
        ["dissection", "therapist", "rejoin"],
    ),
    "before surgery, already measured": Kind(
        PREOP,
        [*ordering(breast(None), b.ALND), volumes(5, 2000, 2000)],
        ["were measured on December 28, 2026"],
        ["Have both arms measured"],
    ),
    "five weeks after a dissection": Kind(
        PREOP,
        breast(days=35),
        ["You had a node dissection", "measured soon"],
        ["sentinel", "before surgery", "baseline", "rejoin", "planned"],
    ),
    "checks already ordered": Kind(
        PREOP,
        [*breast(), b.order({"text": "Lymphedema surveillance"}, ago(3))],
        ["These checks have been ordered"],
        [],
    ),
    "an operation of unknown extent": Kind(
        PREOP,
        breast({"text": "Excision of left axillary lymph nodes"}, days=10),
        ["How many nodes were taken out?"],
        ["You had a "],
    ),
    "a man": Kind(PREOP, breast(sex="male"), ["cannot give you a number", "measured soon"], [NUMBER]),
    "a side in doubt": Kind(
        PREOP,
        ordering(breast(None), b.ALND, bodySite=[b.AXILLA["right"]]),
        [TODAY, "make sure of the side"],
        ["left", "right arm", NUMBER, "ymphedema"],
    ),
    "swelling in the first year": Kind(
        PREOP, [*breast(days=200), SWOLLEN], [TODAY, "Swelling in your left"], [NUMBER]
    ),
    "no swelling": Kind(POSTOP, breast(days=200), [NUMBER, "whether your arm or hand is swollen"], [TODAY]),
    "reported swelling": Kind(
        POSTOP, [*breast(b.SLNB, 200, age=34), SWOLLEN], [TODAY, "Call your care team today"], [NUMBER]
    ),
    "swelling with no operation": Kind(POSTOP, [*breast(None), SWOLLEN], [TODAY, "blood clot"], ["You had"]),
    "a normal measurement": Kind(
        POSTOP,
        [*breast(days=200), BASELINE, volumes(5, 2010, 2000)],
        ["was measured on"],
        [NUMBER, "larger than"],
    ),
    "early measured swelling": Kind(
        POSTOP,
        [*breast(days=200), BASELINE, volumes(20, 2140, 2000)],
        ["may be an early sign", "therapist", "due by January 10, 2027"],
        [NUMBER],
    ),
    "measured lymphedema": Kind(
        POSTOP,
        [*breast(days=200), BASELINE, volumes(3, 2300, 2000)],
        ["range of lymphedema", "this week"],
        [NUMBER],
    ),
    "a melanoma": Kind(
        MELANOMA, melanoma(2.5), ["Talk with your surgeon", "ask before that surgery"], ["ordered"]
    ),
    "a biopsy already ordered": Kind(
        MELANOMA, ordering(melanoma(2.5), b.SLNB), ["A biopsy has been ordered"], ["Talk with your surgeon"]
    ),
    "a melanoma already excised": Kind(
        MELANOMA,
        [*melanoma(2.5), b.procedure(b.WIDE_EXCISION, ago(3))],
        ["has been taken out"],
        ["before that surgery", "more skin"],
    ),
    "a thin melanoma": Kind(MELANOMA, melanoma(0.4, **THIN), ["is thin"], ["Talk with your surgeon"]),
    "a thin melanoma whose range crosses the threshold": Kind(
        MELANOMA, melanoma(0.7, ulceration=False), [NUMBER], ["not often needed", "Talk with your surgeon"]
    ),
    "no thickness": Kind(MELANOMA, melanoma(None), ["until we know how thick"], [NUMBER, "is thin"]),
    "treatment overdue": Kind(MELANOMA, melanoma(2.5, days=100), [TODAY, "somewhere else"], [NUMBER]),
    "micropapillary": Kind(IMPC, micropapillary(), [NUMBER, "Talk with your surgeon"], ["ordered"]),
    "staging ordered": Kind(
        IMPC, ordering(micropapillary(), b.SLNB), ["has been ordered"], ["Talk with your"]
    ),
    "a biopsy that she may skip": Kind(
        AXILLA, new(), ["safe to skip it", "a little more often"], ["dissection"]
    ),
    "a biopsy that she may not skip": Kind(
        AXILLA, new(her2="positive"), ["With a node dissection"], ["skip", "less surgery"]
    ),
    "a dissection that she may skip": Kind(
        AXILLA,
        biopsied(breast=MASTECTOMY),
        ["With no more node surgery", "only if you have radiation", "one hints"],
        ["sentinel"],
    ),
    "a dissection that she may not skip": Kind(
        AXILLA,
        biopsied(positive_nodes=4),
        ["With a node dissection"],
        ["no more node surgery", "as well", "less surgery"],
    ),
    "on tamoxifen": Kind(TABLETS, tablets(age=45), [URGING, "trouble speaking", "pregnant"], [TODAY]),
    "on anastrozole": Kind(
        TABLETS,
        tablets(drug=b.ANASTROZOLE, age=66),
        ["anastrozole"],
        ["tamoxifen", "trouble speaking", "pregnant"],
    ),
    "a man on tamoxifen": Kind(
        TABLETS, [b.patient(sex="male"), *tablets()[1:]], [URGING], ["vaginal", "pregnant"]
    ),
    "her own benefit": Kind(
        TABLETS,
        [*after_surgery(400, **NODE_POSITIVE), b.prescription(b.ANASTROZOLE, ago(350)), b.whole_form(ago(5))],
        ["more are alive", "version 3.2"],
        ["stop their tablets", "demo model"],
    ),
    "every side effect": Kind(
        TABLETS,
        tablets(
            b.whole_form(ago(5), **dict.fromkeys(SYMPTOMS, 4), happy=False, calm=False),
            b.weight(70, ago(400)),
            b.height(165, ago(400)),
            drug=b.ANASTROZOLE,
        ),
        ["You told us about trouble sleeping", URGING],
        [NUMBER, "stop their", "demo model"],
    ),
    "a gap": Kind(
        TABLETS, tablets(b.whole_form(ago(5)), fills=[400, 370]), ["may have run out"], [NUMBER, URGING]
    ),
    "stopped": Kind(
        TABLETS, tablets(status="stopped"), ["no longer on tamoxifen", "before you take it"], [URGING]
    ),
    "on hold": Kind(
        TABLETS, tablets(status="on-hold"), ["has paused", "a long one"], [URGING, "lower the chance"]
    ),
    "finished": Kind(
        TABLETS, tablets(days=1780, status="completed"), ["your tamoxifen"], [URGING, NUMBER, "in the way"]
    ),
    "never started": Kind(
        TABLETS, after_surgery(300, **LOW_RISK), ["Could hormone tablets help you?"], [URGING, "Your tablets"]
    ),
    "clot signs": Kind(
        TABLETS, tablets(CLOT), [TODAY, "Get emergency care now"], [URGING, NUMBER, "lower the"]
    ),
    "old clot signs": Kind(
        TABLETS,
        tablets(b.symptoms(ago(40), clot_signs=True)),
        ["If you have any of them now", "gone"],
        [URGING],
    ),
    "bleeding with no therapy": Kind(
        TABLETS, [*breast(None), b.symptoms(ago(1), vaginal_bleeding=True)], [TODAY, "bleeding"], ["tablets"]
    ),
    "pregnant on tamoxifen": Kind(
        TABLETS, tablets(PREGNANT, age=35), [TODAY, "before your next dose"], [URGING]
    ),
    "pregnant and off it": Kind(
        TABLETS,
        tablets(PREGNANT, age=35, status="stopped"),
        ["may harm a baby"],
        [URGING, "lower the chance"],
    ),
    "a clot on tamoxifen": Kind(
        TABLETS,
        tablets(b.condition(b.icd10("I26.99"), ago(3))),
        ["safety check", "before your next dose"],
        [URGING],
    ),
    "flagged": Kind(RECURRENCE, after_surgery(), ["a group with a higher chance", "cancer (8)"], [NUMBER]),
    "not flagged": Kind(RECURRENCE, after_surgery(**LOW_RISK), NOT_FLAGGED, REASSURING),
    "not flagged, with two nodes and grade 3": Kind(
        RECURRENCE,
        after_surgery(grade=3, tumour_size_mm=25, positive_nodes=2, er="positive"),
        NOT_FLAGGED,
        REASSURING,
    ),
    "group not settled": Kind(RECURRENCE, after_surgery(**dict.fromkeys(LOW_RISK)), ["cannot yet say"], []),
    "chemotherapy to discuss": Kind(
        SURVIVAL,
        after_surgery(**NODE_POSITIVE),
        ["more are alive with hormone therapy for 5 years and chemotherapy", "whether chemotherapy is right"],
        [],
    ),
    "a small gain": Kind(
        SURVIVAL,
        [*after_surgery(**LOW_RISK), b.prescription(b.ANASTROZOLE, ago(10))],
        ["This is with hormone therapy", "Do not stop"],
        ["more are alive", "less than 1", "no other treatment"],
    ),
    "years after surgery": Kind(
        SURVIVAL,
        [*after_surgery(900, **NODE_POSITIVE), b.prescription(b.ANASTROZOLE, ago(850))],
        ["no chemotherapy, so it is not counted"],
        ["and chemotherapy", "gene test", "which treatments are right"],
    ),
    "clot signs on another page": Kind(
        SURVIVAL, [*after_surgery(**NODE_POSITIVE), CLOT], [TODAY, "Get emergency care now"], []
    ),
    "referred to hospice": Kind(
        SURVIVAL,
        [*after_surgery(), b.order(b.sct("306205009"), ago(5))],
        ["may not fit"],
        [NUMBER, "chemotherapy"],
    ),
}
