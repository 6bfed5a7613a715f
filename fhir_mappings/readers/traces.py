"""What a chart shows outside a treatment's own records: mentions of endocrine therapy, and refusals.

Only the rules that rest on an absence need this, so it is read when one of them asks.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

from fhir_mappings.fhir import dates
from fhir_mappings.fhir import resources as fhir
from fhir_mappings.fhir.dates import BadDate, When
from fhir_mappings.fhir.placeholders import without_placeholders
from fhir_mappings.readers.diagnoses import is_ruled_out
from fhir_mappings.readers.drugs import group_of, is_other_drug, was_collected
from fhir_mappings.readers.medications import identify
from fhir_mappings.readers.names import asks_for_review
from fhir_mappings.readers.reading import VOID, NotYet, Reading
from fhir_mappings.readers.stop_reasons import stop_reason
from fhir_mappings.terminology.codes import Code, Codes, text_of
from fhir_mappings.terminology.concepts import AXILLARY_BIOPSY, SENTINEL_BIOPSY
from fhir_mappings.terminology.drug_names import ENDOCRINE_NAMES

_NAMED = (fhir.Condition, fhir.Procedure, fhir.ServiceRequest)
_CODED = frozenset({"endocrine_therapy", "long_term_aromatase_inhibitor", "long_term_serm"})
_THERAPY = re.compile(
    r"(endocrine|hormon\w+|anti-?(o?estrogen|hormon\w+)) (therapy|treatment|tx)|aromatase|\bserm\b|"
    + "|".join(ENDOCRINE_NAMES)
)
_OTHER_HORMONES = re.compile(
    r"(menopausal|thyroid|growth|affirming) hormon|(hormon|estrogen)\w* replacement|\bhrt\b"
)
_ONLY_TALK = re.compile(r"family|educat|counsel|discuss|candidate|\bplan")
_SENTINEL = re.compile(r"sentinel|\bslnb?\b")
_SENTINEL_CODES = SENTINEL_BIOPSY | AXILLARY_BIOPSY
_NOT_REFUSED = re.compile(r"\b(if|unless|not|never|insur\w+)\b")
_REFUSED = re.compile(r"declin|refus")
# The words of the standard names for a refusal. Any other word says that something else was refused.
_ANY_TREATMENT = re.compile(
    r"\b(procedure|treatment|therapy|medication|drug|and|or|of|by|for|not|carried|out|because|due|to|patient|s"
    r"|decision|other|unspecified|reasons?|refus\w+|declin\w+|situation|finding)\b|\W"
)


@dataclass(slots=True)
class Traces:
    # When the therapy, or a refusal of it, was noted. None if that is undated, or still on her problem list.
    mentions: list[When | None] = field(default_factory=list)
    refusals: list[When] = field(default_factory=list)  # of a treatment that is not named
    declined_biopsies: list[When | None] = field(default_factory=list)  # of the sentinel node
    other_fills: list[date] = field(default_factory=list)  # when she collected other drugs
    diagnoses_saved: set[str] = field(default_factory=set)  # the days on which the server last stored them
    has_later_drugs: bool = False  # the record goes on past the assessment date, and so do its statuses


def read_traces(resources: Iterable[fhir.Clinical], reading: Reading) -> Traces:
    traces = Traces()
    mention_in, is_other = reading.codes.remembering(_mention_in), reading.codes.remembering(is_other_drug)
    for resource in resources:
        try:
            if type(resource) is fhir.Observation:  # most are, and `isinstance` is slow to say no
                continue
            if isinstance(resource, _NAMED):
                if type(resource) is fhir.Condition:
                    traces.diagnoses_saved.add(resource.meta.last_updated[:10] if resource.meta else "")
                if mention := mention_in(resource.code):
                    _read_named(without_placeholders(resource, reading.born), mention, reading, traces)
            elif type(resource) is fhir.MedicationRequest and resource.authored_on < reading.today:
                if not is_other(resource.medication_codeable_concept):
                    _read_drug(without_placeholders(resource, reading.born), reading, traces)
            elif isinstance(resource, fhir.DrugUse):
                _read_drug(without_placeholders(resource, reading.born), reading, traces)
        except (BadDate, NotYet):
            continue
    return traces


def _read_drug(use: fhir.DrugUse, reading: Reading, traces: Traces) -> None:
    status = use.status.lower()
    if status == "entered-in-error":
        return
    try:
        when = reading.past(_day_of(use))
    except NotYet:
        traces.has_later_drugs = True
        return
    group = group_of(identify(use, reading))[0]
    if group == "endocrine":
        if _was_turned_down(use, status, reading):
            traces.mentions.append(when)
    elif (
        isinstance(use, fhir.MedicationDispense) and group in (None, "cyp2d6-inhibitor", "bone-drug") and when
    ):
        # A hospital's own doses do not show that her pharmacy reports to it.
        in_hospital = use.category and any(each.code == "inpatient" for each in use.category.coding)
        if status not in VOID and was_collected(use) and not in_hospital:
            traces.other_fills.append(when.first)


def _day_of(use: fhir.DrugUse) -> str:
    if isinstance(use, fhir.MedicationDispense):
        return use.when_handed_over or use.when_prepared
    return use.authored_on if isinstance(use, fhir.MedicationRequest) else ""


def _was_turned_down(use: fhir.DrugUse, status: str, reading: Reading) -> bool:
    """An order that was cancelled with no reason leaves the question open."""
    if not isinstance(use, fhir.MedicationRequest):
        return status in ("declined", "not-done")
    reason = stop_reason(use, reading.codes) if status in VOID else None
    return use.do_not_perform or bool(reason and reason.meaning not in (None, "clerical", "switch"))


def _mention_in(code: Code, codes: Codes) -> str:
    """Gives "therapy" for endocrine therapy, "biopsy" for a sentinel one, or "refusal" of an unnamed treatment."""
    concepts, text = codes.of(code), text_of(code)[:300].lower()
    worded = _THERAPY.search(text) and not _OTHER_HORMONES.search(text)
    if (worded and (_REFUSED.search(text) or not _ONLY_TALK.search(text))) or not _CODED.isdisjoint(concepts):
        return "therapy"
    if not _SENTINEL_CODES.isdisjoint(concepts) or _SENTINEL.search(text):
        return "biopsy"
    return "refusal" if "treatment_refused" in concepts and not _ANY_TREATMENT.sub("", text) else ""


def _read_named(
    resource: fhir.Condition | fhir.Procedure | fhir.ServiceRequest,
    mention: str,
    reading: Reading,
    traces: Traces,
) -> None:
    concepts, text = reading.codes.of(resource.code), text_of(resource.code)[:300].lower()
    if mention == "biopsy" and not _was_declined(resource, text):
        return
    listed = False
    if isinstance(resource, fhir.Condition):
        if is_ruled_out(resource):
            return
        day = resource.recorded_date or resource.onset_date_time or dates.start_or_end(resource.onset_period)
        on_list = any(each.code == "problem-list-item" for kind in resource.category for each in kind.coding)
        statuses = resource.clinical_status.coding if resource.clinical_status else ()
        listed = on_list and not _CODED.isdisjoint(concepts) and any(e.code == "active" for e in statuses)
    elif resource.status.lower() == "entered-in-error":
        return
    elif isinstance(resource, fhir.Procedure):
        day = resource.performed_date_time or dates.start_or_end(resource.performed_period)
    elif asks_for_review(text) and not _REFUSED.search(text):
        return  # a referral to talk about it is neither therapy nor a refusal
    else:
        day = resource.authored_on
    when = reading.past(day)
    if mention == "biopsy":
        traces.declined_biopsies.append(when)
    elif mention == "therapy":
        traces.mentions.append(None if listed else when)
    elif when:
        traces.refusals.append(when)


def _was_declined(resource: fhir.Clinical, name: str) -> bool:
    """A biopsy that was not done for any other reason may still be wanted."""
    if isinstance(resource, fhir.Procedure) and resource.status.lower() == "not-done":
        name += f";{text_of(resource.status_reason)[:300].lower()}"
        return bool(_REFUSED.search(name)) and not _NOT_REFUSED.search(name.replace("not done", ""))
    parts = (each for each in re.split(r"[,;.]", name) if _SENTINEL.search(each))
    return any(_REFUSED.search(each) and not _NOT_REFUSED.search(each) for each in parts)
