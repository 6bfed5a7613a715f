"""Most of a chart is routine care. Its codes show that, so it is set aside before anything else is read."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from fhir_mappings.facts.catalogue import VITALS
from fhir_mappings.fhir.resources import (
    Clinical,
    Condition,
    DiagnosticReport,
    DocumentReference,
    DrugUse,
    Observation,
    Procedure,
    Resource,
)
from fhir_mappings.readers import care, diagnoses, drugs
from fhir_mappings.readers.documents import has_text
from fhir_mappings.readers.findings import facts_of
from fhir_mappings.readers.imaging import clots_concluded
from fhir_mappings.terminology.codes import Code, Codes
from fhir_mappings.terminology.concepts import UNRELATED
from fhir_mappings.terminology.document_kinds import is_pathology


class Sorted(NamedTuple):
    to_read: list[Clinical]  # those that can give a coded finding, event or drug
    unrelated: list[Condition]  # they have nothing to do with cancer, so neither has what is done for them
    vitals: dict[str, list[Observation]]  # by the name of the one fact that they hold. Not among `to_read`


def sort_out(resources: Iterable[Clinical], codes: Codes) -> Sorted:
    """This loop runs for every resource of every chart, so it calls as little Python as it can."""
    is_fact, is_care = codes.remembering(facts_of), codes.remembering(_is_care)
    is_other_drug, diagnosed = codes.remembering(drugs.is_other_drug), codes.remembering(diagnoses.diagnosed)
    found = Sorted([], [], {name: [] for name in VITALS})
    matters: object
    for resource in resources:
        if type(resource) is Observation:
            matters = facts = is_fact(resource.code)
            if resource.component or resource.has_member:
                matters = bears_on_a_model(resource, codes)
            elif len(facts) == 1 and facts[0] in VITALS and not resource.modifier_extension:
                found.vitals[facts[0]].append(resource)
                continue
        elif type(resource) is Procedure:
            matters = is_care(resource.code) or resource.modifier_extension
        elif type(resource) is Condition:
            concepts = diagnosed(resource.code)
            matters = resource.extension or resource.stage or resource.evidence or resource.modifier_extension
            if concepts and not matters and not (matters := concepts != {UNRELATED}):
                found.unrelated.append(resource)
        elif isinstance(resource, DrugUse):
            matters = not is_other_drug(resource.medication_codeable_concept) or resource.modifier_extension
        else:
            matters = type(resource) is not DocumentReference
        if matters:
            found.to_read.append(resource)
    return found


def _is_care(code: Code, codes: Codes) -> bool:
    return care.is_care(code, codes) or drugs.may_be_injection(code, codes)


def bears_on_a_model(result: Observation, codes: Codes) -> bool:
    is_fact = codes.remembering(facts_of)
    if is_fact(result.code) or (result.has_member and result.focus):
        return True
    return any(is_fact(part.code) for part in result.component) if result.component else False


def worth_keeping(resource: Resource, codes: Codes) -> Resource | None:
    """The resource without any text that will not be read. None if dropping it can change no assessment."""
    if type(resource) is Observation:  # one with text may be a section of a pathology report
        return resource if bears_on_a_model(resource, codes) or has_text(resource) else None
    if type(resource) is DocumentReference:  # an addendum is told by the document that it is appended to
        appends = any(each.code == "appends" for each in resource.relates_to)
        return resource if appends or is_pathology(resource, codes) else None
    if type(resource) is DiagnosticReport and (resource.presented_form or resource.conclusion):
        if is_pathology(resource, codes):
            return resource
        clots = ". ".join(sentence for _, sentence in clots_concluded(resource.conclusion))
        return replace(resource, presented_form=(), conclusion=clots)
    return resource
