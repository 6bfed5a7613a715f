"""The handouts about having lymph nodes checked, for melanoma and for micropapillary breast cancer."""

from cards.clinical.advice import DISCUSS_SLNB
from cards.clinical.melanoma_treatment import Care, care_of
from cards.clinical.operations import operations
from cards.engine.assessment import Concern
from cards.engine.handouts import KEEP_TO_PLAN, Chance, Handout, Signs, Situation, own_chance, step
from cards.pathways.handouts.shared import NODES, SENTINEL_BIOPSY, side_in_doubt, side_of, source
from fhir_mappings.readers.events import Event
from fhir_mappings.terminology.concepts import NODE_SURGERY

_MELANOMA_SIGNS = Signs(
    "Tell your care team about:",
    ["A lump on or near the scar", "A lump in your neck, armpit or groin", "A new mole, or one that changes"],
)
_HARMS = "A biopsy can cause pain, infection or lasting swelling. Ask how likely these are for you."
_IF_NOT_DONE = "If your nodes have been checked already, tell your care team."
_REFERRED = "You have been referred. If you do not have a date yet, call your care team."
_WIDE_EXCISION = "The main treatment is surgery to take out the melanoma and some skin around it."


def melanoma_handout(her: Situation) -> Handout:
    if doubt := her.concern("side"):
        return side_in_doubt(doubt)
    if overdue := her.concern("no-treatment"):
        return _untreated(overdue)
    care = care_of(her.case, her.tumour) if her.tumour else None
    concern = next(iter(her.assessment.concerns), None)
    chances, is_ordered = _both_estimates(her), bool(care and _is_ordered(care.biopsies))
    if is_ordered or (concern and concern.recommendation == DISCUSS_SLNB.id):
        questions = ["How would the result change my care?", "What are the risks of a biopsy for me?"]
    else:
        questions = ["Is there any reason for me to have a biopsy?", "How often should my skin be checked?"]
    if care and not care.excised and not care.operations:
        questions.append("Do I need more skin taken out?")
    return Handout(
        title="Your melanoma and your lymph nodes",
        about=[
            f"{NODES} Melanoma can spread to them. A sentinel node biopsy is a small operation. "
            "It takes out the first nodes that the skin drains to, and checks them for cancer."
        ],
        chances=chances,
        result=[] if chances else ["We cannot give you a number until we know how thick the melanoma is."],
        details=["breslow_mm", "ulceration", "age_years"] if chances else [],
        options=_melanoma_options(her, care, concern, is_ordered),
        watch=[_MELANOMA_SIGNS],
        questions=questions,
        certainty=[
            "We used two tools that were built from past patients. The number covers both of their answers."
            * bool(chances),
            "Only a biopsy can show what is in a node.",
        ],
    )


def _is_ordered(orders: list[Event]) -> bool:
    """A draft that is being written counts as signed elsewhere, but she cannot be told that it is ordered."""
    return any(each.signed and each.state != "drafted" for each in orders)


def _both_estimates(her: Situation) -> list[Chance]:
    """One range over both models. The first runs low, and alone it could talk her out of a biopsy."""
    other = her.assessment.comparators.get("mskcc", [])
    return [
        chance._replace(risk=(min(ends), max(ends)))
        for chance in own_chance(her.assessment, "have melanoma in a sentinel node")
        for ends in [(*chance.risk, *(other if isinstance(other, list) else [other]))]
    ]


def _melanoma_options(
    her: Situation, care: Care | None, concern: Concern | None, is_ordered: bool
) -> list[str]:
    if is_ordered:
        return [
            "A biopsy has been ordered for you. If you do not have a date yet, call your care team.",
            _HARMS,
        ]
    if not concern:
        is_thin = her.assessment.comparators.get("t_category") == "T1a" and not her.assessment.unread
        # A missing input can leave the range over the threshold, with no card.
        is_low = all(each.risk[1] < (her.assessment.threshold or 0) for each in _both_estimates(her))
        return [
            "Your melanoma is thin. A biopsy is not often needed for one like yours." * (is_thin and is_low),
            KEEP_TO_PLAN,
        ]
    if care and care.biopsies and concern.addressed:
        return ["Your surgeon is thinking about a biopsy. You can decide together.", _HARMS]
    if concern.recommendation != DISCUSS_SLNB.id:
        return [step(concern), _HARMS]
    timing = "It is often done along with the surgery on your skin, so ask before that surgery."
    if care and care.excised:
        timing = (
            "The skin around your melanoma has been taken out. This can make the right node harder to find."
        )
    in_doubt = bool((care and care.node_surgery) or her.case.unread("Procedure"))
    return [step(concern, ordered=_REFERRED), _IF_NOT_DONE * in_doubt, timing, _HARMS]


def _untreated(concern: Concern) -> Handout:
    action = (
        "You need to see a surgeon." if concern.addressed else "Call your care team today to ask about it."
    )
    return Handout(
        title="Has your melanoma been treated?",
        today=[f"Your record shows no surgery for your melanoma. {step(concern, action, _REFERRED)}"],
        about=[
            f"Melanoma is a skin cancer that can spread. {_WIDE_EXCISION} Most people need this after the first skin test."
        ],
        options=[
            "If you had this surgery somewhere else, tell us where and when.",
            "If you have not had it, ask to see a surgeon soon.",
            "Tell us if cost, travel or worry is in the way.",
        ],
        watch=[_MELANOMA_SIGNS],
        questions=["Do I still need surgery, and when?", "Should my lymph nodes be checked too?"],
        certainty=["Your record may be missing care that you had somewhere else."],
    )


def micropapillary_handout(her: Situation) -> Handout:
    concern = her.concern("micropapillary")
    done, planned = operations(her.case, her.tumour.events if her.tumour else [], NODE_SURGERY)
    if concern:
        in_doubt = bool(done or planned or her.case.unread("Procedure"))
        options = [step(concern, ordered=_REFERRED), _IF_NOT_DONE * in_doubt]
    elif _is_ordered(planned):
        options = [
            "Surgery to check your nodes has been ordered. If you do not have a date yet, call your care team."
        ]
    else:
        options = ["Your surgeon is thinking about surgery to check your nodes. You can decide together."]
    return Handout(
        title=f"Checking the lymph nodes in your {side_of(her, 'armpit')}",
        about=[
            f"{NODES} You have a rare type of breast cancer that often reaches the nodes in the armpit. "
            "Checking them helps to plan your treatment.",
            SENTINEL_BIOPSY if concern else "",
        ],
        chances=own_chance(her.assessment, "have cancer in these nodes"),
        details=["tumour_size_mm", "age_years", "race"],
        options=[
            *options,
            "Node surgery can cause pain, numbness or lasting arm swelling. Ask how likely these are.",
        ],
        watch=[
            Signs("Tell your care team about:", ["A lump in your armpit or neck", "Swelling of your arm"])
        ],
        questions=["How many nodes would you take out?", "How would the result change my treatment?"],
        certainty=[
            source(her.assessment, "The number is a rough guide, from one study of this type of cancer."),
            "Only a test of the nodes can show what is in them.",
        ],
    )
