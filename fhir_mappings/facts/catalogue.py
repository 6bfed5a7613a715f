"""The facts that the shipped pathways read: their codes, units and plausible values.

The limits and the usual medians are our own. They admit almost any adult, and are there to catch a wrong
unit or a slipped digit.
"""

from collections.abc import Mapping
from typing import Any

from fhir_mappings.facts.arm_measures import CONCEPTS as ARM_MEASURES
from fhir_mappings.facts.fact import FACTS, Cancer, Fact, Value
from fhir_mappings.facts.units import CM, COUNT, KG, MM, PER_MM2

ADULT_YEARS = 18
RECEPTORS = ("er", "pr", "her2")
ENDOCRINE = ("tamoxifen", "toremifene", "anastrozole", "letrozole", "exemestane")
_YES_NO: dict[str, Value] = {
    **dict.fromkeys(("answer_yes", "answer_present", "answer_positive"), True),
    **dict.fromkeys(("answer_no", "answer_absent", "answer_negative"), False),
}
BREAST: tuple[Cancer, ...] = ("breast",)
MELANOMA: tuple[Cancer, ...] = ("melanoma",)
_ANY: tuple[Cancer, ...] = ("breast", "melanoma", "other")
_NOT_SKIN: tuple[Cancer, ...] = ("breast", "other")

BOTHER: dict[Value, str] = {0: "Not at all", 1: "Slightly", 2: "Moderately", 3: "Quite a bit", 4: "Extremely"}
HOW_OFTEN: dict[Value, str] = {0: "Never", 1: "Rarely", 2: "Sometimes", 3: "Most of the time", 4: "Always"}
SYMPTOMS = {
    "insomnia": "Trouble sleeping",
    "joint_pain": "Joint pain",
    "hot_flashes": "Hot flashes",
    "headaches": "Headaches",
    "gynecologic": "Gynecologic symptoms",
    "vaginal_discharge": "Vaginal discharge",
    "cognitive": "Memory or concentration problems",
    "weight_problems": "Weight problems",
    "pain_with_intercourse": "Pain with intercourse",
}
MOODS = {"happy": "Feeling happy", "calm": "Feeling calm"}
WARNING_SIGNS = {"vaginal_bleeding": "Unexpected vaginal bleeding", "clot_signs": "Signs of a blood clot"}

SKIN_SITES: dict[str, Value] = {
    **dict.fromkeys(("site_head_neck", "melanoma_skin_head_neck", "skin_site_head_neck"), "head_neck"),
    **dict.fromkeys(("site_trunk", "melanoma_skin_trunk", "skin_site_trunk"), "trunk"),
    **dict.fromkeys(("site_upper_limb", "melanoma_skin_upper_limb", "skin_site_limb"), "limb"),
    **dict.fromkeys(("site_lower_limb", "melanoma_skin_lower_limb"), "limb"),
}
MENOPAUSE: dict[str, Value] = {
    "premenopausal": "premenopausal",
    **dict.fromkeys(("postmenopausal", "menopause_premature"), "postmenopausal"),
}
MORPHOLOGIES = (
    "impc_morphology",
    "ductal_nst_morphology",
    "lobular_morphology",
    "melanoma_morphology",
    "dcis_morphology",
    "melanoma_in_situ_morphology",
    "lcis_not_dcis",
)


# The one Breslow band with a verified code, SNOMED 17456000.
BANDS = {"breslow_band_not_a_number": (0.76, 1.75)}


def yes_no(
    name: str, label: str, concepts: tuple[str, ...] = (), cancers: tuple[Cancer, ...] = (), **more: Any
) -> Fact:
    answers = _YES_NO | more.pop("answers", {})
    return Fact(name, label, "boolean", concepts, cancers, answers=answers, **more)


def _plain(*levels: Value) -> dict[Value, str]:
    return {level: str(level) for level in levels}


def _initials(*levels: str) -> dict[Value, tuple[str, ...]]:
    return {level: (level[0],) for level in levels}


def _nodes(name: str, label: str, concept: str, forms: tuple[Cancer, ...] = (), **more: Any) -> Fact:
    # Above 90, cancer registries' numbers are codes: 98 is "no nodes examined".
    return Fact(name, label, "count", (concept,), _ANY, units=COUNT, high=90, forms=forms, **more)


def _receptor(
    name: str, label: str, question: str = "", tests: tuple[str, ...] = ("percent",), **scores: str
) -> Fact:
    answers = {concept: "positive" if yes else "negative" for concept, yes in _YES_NO.items()} | scores
    more: dict[str, Any] = {"answers": answers, "spellings": {"positive": ("pos", "+"), "negative": ("neg",)}}
    concepts, choices = tuple(f"{name}_{each}" for each in ("status", *tests)), _plain("positive", "negative")
    return Fact(name, label, "choice", concepts, BREAST, choices=choices, question=question, **more)


def _category(letter: str, levels: str) -> Fact:
    concepts = (f"c{letter}_category", f"p{letter}_category", f"{letter}_category_other")
    answers = {f"answer_{letter}{level}": level for level in levels.split()}
    name, label = f"{letter}_category", f"{letter.upper()} category"
    return Fact(name, label, "choice", concepts, _ANY, answers=answers, forms=())


def _scales(labels: Mapping[str, str], levels: dict[Value, str]) -> None:
    answers = {f"level_{level}": level for level in levels}
    for name, label in labels.items():
        Fact(name, label, "count", units=COUNT, high=4, choices=levels, answers=answers)


# The patient
Fact(
    "age_years",
    "Age",
    "count",
    unit="years",
    low=ADULT_YEARS,
    high=110,
    step=10,
    derived=True,
    drifts=True,
    question="What is the patient's date of birth?",
    headings=("age",),
)
Fact(
    "sex",
    "Sex",
    "choice",
    choices=_plain("female", "male"),
    spellings=_initials("female", "male"),
    derived=True,
)
Fact(
    "race",
    "Race (self-reported)",
    "choice",
    choices={"white": "White", "black": "Black", "asian": "Asian", "other": "other"},
    spellings={
        "black": ("african american", "black or african american"),
        "other": (
            "other race",
            "american indian or alaska native",
            "native hawaiian or other pacific islander",
        ),
    },
    derived=True,
)
_VITAL: dict[str, Any] = {"kind": "number", "vital": True, "drifts": True}
Fact(
    "weight_kg",
    "Weight",
    concepts=("body_weight",),
    unit="kg",
    units=KG,
    low=25,
    high=350,
    step=10,
    examples=(55, 100),
    usual_median=(0, 115, "pounds"),
    question="What is the patient's weight?",
    **_VITAL,
)
Fact(
    "height_cm",
    "Height",
    concepts=("body_height",),
    unit="cm",
    units=CM,
    low=100,
    high=230,
    step=10,
    examples=(150, 175),
    question="What is the patient's height?",
    **_VITAL,
)
Fact("bmi", "Body mass index", unit="kg/m²", units={"kg/m2": 1}, low=10, high=100, step=5, **_VITAL)
VITALS = tuple(name for name, fact in FACTS.items() if fact.vital)
yes_no(
    "pregnancy",
    "Pregnancy",
    ("pregnancy_status",),
    answers={"pregnancy": True, "not_pregnant": False},
    fixed=True,
)
yes_no(
    "lactation",
    "Breastfeeding",
    ("lactation_status",),
    answers={"lactation": True, "not_lactating": False},
    fixed=True,
)
yes_no("hcg", "Positive pregnancy test", ("hcg_qualitative", "hcg_quantitative_serum"))
Fact(
    "menopausal_status",
    "Menopausal status",
    "choice",
    choices=_plain("premenopausal", "postmenopausal"),
    answers=MENOPAUSE,
)

# Her treatment, and what she reports
Fact("radiation", "Radiation", "boolean", derived=True)
Fact("chemotherapy", "Chemotherapy", "boolean", derived=True, question="Has chemotherapy been given?")
Fact("drug", "Drug", "choice", choices=_plain(*ENDOCRINE), derived=True)
Fact("last_fill_days", "Last fill", "event", unit="days' supply", derived=True, drifts=True, fixed=True)
Fact("arm_measurement", "Arm measurement", "event", ("order_bioimpedance", *ARM_MEASURES), fixed=True)
for _name, _label in {"arm_swelling": "Arm swelling", **WARNING_SIGNS}.items():
    yes_no(_name, _label)
_scales(SYMPTOMS, BOTHER)
_scales(MOODS, HOW_OFTEN)

# Pathology, in the order in which the form asks for it
_DEPTH: dict[str, Any] = {
    "kind": "number",
    "cancers": MELANOMA,
    "unit": "mm",
    "units": MM,
    "low": 0.01,
    "high": 60,
}
_SIZE: dict[str, Any] = {"kind": "number", "unit": "mm", "units": MM, "low": 0.1, "high": 300}
_CLARK = ("I", "II", "III", "IV", "V")
Fact(
    "breslow_mm",
    "Breslow thickness",
    concepts=("breslow_depth",),
    step=0.5,
    question="What is the Breslow thickness?",
    **_DEPTH,
)
yes_no("ulceration", "Ulceration", ("melanoma_ulceration",), MELANOMA, question="Is the melanoma ulcerated?")
Fact(
    "clark",
    "Clark level",
    "choice",
    ("clark_level",),
    MELANOMA,
    choices=_plain(*_CLARK),
    spellings={level: (f"{n}", f"{n}.0") for n, level in enumerate(_CLARK, 1)},
    answers={f"clark_{n}": level for n, level in enumerate(_CLARK, 1)},
    question="What is the Clark level?",
)
Fact(
    "mitoses_per_mm2",
    "Mitoses",
    "count",
    ("melanoma_mitotic_rate", "melanoma_mitotic_index"),
    MELANOMA,
    unit="per mm²",
    units=PER_MM2,
    high=100,
    answers={"answer_absent": 0},
    step=2,
    examples=(0, 5),
    question="How many mitoses per mm² does the pathology report give?",
)
yes_no(
    "deep_margin_positive",
    "Positive deep margin",
    ("deep_margin",),
    MELANOMA,
    answers={"margin_involved": True, "margin_clear": False},
    question="Is the deep margin positive?",
)
Fact(
    "tumour_size_mm",
    "Tumour size",
    concepts=("tumor_size",),
    cancers=_NOT_SKIN,
    step=10,
    examples=(10, 50),
    headings=("tumor_size_mm",),
    usual_median=(6, 300, "centimetres"),
    **_SIZE,
)
_GRADES = {
    f"grade_{name}": n for n, word in enumerate(("low", "intermediate", "high"), 1) for name in (n, word)
}
Fact(
    "grade",
    "Grade",
    "count",
    ("nottingham_grade", "histologic_grade_any_site"),
    _NOT_SKIN,
    units=COUNT,
    low=1,
    high=3,
    choices=_plain(1, 2, 3),
    spellings={n: (f"{n}.0", "I" * n, f"G{n}") for n in (1, 2, 3)},
    answers=_GRADES,
)
_nodes(
    "positive_nodes",
    "Positive nodes",
    "nodes_positive",
    BREAST,
    step=2,
    examples=(0, 4),
    question="How many nodes were positive?",
)
_nodes(
    "nodes_examined",
    "Nodes removed",
    "nodes_examined",
    BREAST,
    question="How many nodes were removed?",
)
_receptor("er", "Estrogen receptor", "Is the tumour estrogen receptor positive?")
_receptor("pr", "Progesterone receptor")
# ASCO/CAP: a stain of 0 or 1+ is negative and 3+ is positive. 2+ is left to in situ hybridisation.
_receptor(
    "her2",
    "HER2",
    "Is the tumour HER2 positive?",
    ("ihc", "ish"),
    her2_ihc_0="negative",
    her2_ihc_1="negative",
    her2_ihc_3="positive",
)
Fact(
    "ki67_percent",
    "Ki-67",
    "number",
    cancers=BREAST,
    unit="%",
    units={"%": 1, "percent": 1},
    high=100,
    step=10,
    examples=(5, 30),
    headings=("ki67",),
    question="What is the Ki-67?",
)
yes_no(
    "lymphovascular_invasion",
    "Lymphovascular invasion",
    ("lvi",),
    _ANY,
    answers={"lvi_present": True, "lvi_absent": False},
)
Fact(
    "site",
    "Site",
    "choice",
    cancers=MELANOMA,
    choices={"head_neck": "head or neck", "trunk": "trunk", "limb": "limb"},
    spellings={"head_neck": ("head and neck", "head", "neck"), "limb": ("extremity", "arm", "leg")},
    answers=SKIN_SITES,
    question="Where is the melanoma: head or neck, trunk, or limb?",
)
yes_no(
    "local_invasion",
    "Local invasion",
    ("adjacent_structure_invaded",),
    BREAST,
    answers={"local_invasion_finding": True},
)
yes_no(
    "multifocal",
    "More than one tumour",
    ("focality",),
    BREAST,
    answers={"focality_multiple": True, "focality_unifocal": False},
    question="Was there more than one tumour?",
)
Fact(
    "laterality",
    "Side",
    "choice",
    ("laterality_observation",),
    _ANY,
    choices=_plain("left", "right"),
    spellings=_initials("left", "right"),
    answers={"left": "left", "right": "right"},
    forms=BREAST,
)
Fact(
    "axillary_surgery",
    "Axillary surgery",
    "choice",
    cancers=BREAST,
    choices={"slnb": "sentinel node biopsy", "alnd": "axillary dissection"},
    answers={"axillary_dissection": "alnd", "sentinel_node_biopsy_axillary": "slnb"},
    question="Is the axillary operation a dissection or a sentinel node biopsy?",
)

# Her history, which the pathology form asks for last
yes_no("screen_detected", "Found by screening", cancers=BREAST, question="Was the cancer found by screening?")
yes_no(
    "smoker",
    "Current smoker",
    ("smoking_status",),
    BREAST,
    answers={"smoker_current": True, "smoker_former": False, "smoker_never": False},
    question="Does she smoke?",
)

# Pathology that only a report gives
Fact("least_depth_mm", "Depth at the deep margin", concepts=("breslow_lower_bound_only",), forms=(), **_DEPTH)
Fact(
    "invasive_size_mm", "Invasive size", concepts=("tumor_size_invasive",), cancers=BREAST, forms=(), **_SIZE
)
_nodes("positive_sentinel_nodes", "Positive sentinel nodes", "sentinel_nodes_positive")
_nodes("sentinel_nodes_examined", "Sentinel nodes removed", "sentinel_nodes_examined")
yes_no("melanoma_metastasis", "Metastasis in a biopsy", cancers=MELANOMA, forms=())
_nodes("macrometastases", "Nodes with macrometastases", "nodes_macrometastases")
_nodes("micrometastases", "Nodes with micrometastases", "nodes_micrometastases")
Fact(
    "histology",
    "Histology",
    "choice",
    ("histology_observation",),
    _ANY,
    answers={name: name for name in MORPHOLOGIES},
    forms=(),
)
_category("t", "0 is 1 2 3 4")
_category("n", "0 1 2 3")
_category("m", "0 1")
Fact(
    "stage",
    "Stage",
    "choice",
    ("stage_group_clinical", "stage_group_pathologic", "stage_group_other"),
    _ANY,
    answers={f"answer_stage_{n}": n for n in "01234"},
    forms=(),
)
