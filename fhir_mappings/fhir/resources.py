"""The FHIR R4 elements that the models read, and nothing else.

Decoding skips every element that is not named here, which is what keeps a hook call cheap. It also means
that a vendor's over-long ids or odd extensions cannot make a resource unreadable.
"""

from __future__ import annotations

from typing import Any, final

from msgspec import Struct, field


class Element(Struct, rename="camel", gc=False, omit_defaults=True, kw_only=True):
    pass


class Frozen(Struct, rename="camel", gc=False, omit_defaults=True, kw_only=True, frozen=True):
    """A CodeableConcept or a part of one. It can be hashed, so that its meaning can be remembered."""


class Coding(Frozen, frozen=True):
    system: str = ""
    code: str = ""
    display: str = ""


class Identifier(Frozen, frozen=True):
    use: str = ""
    system: str = ""
    value: str = ""
    type: CodeableConcept | None = None


class Reference(Frozen, frozen=True):
    reference: str = ""
    display: str = ""
    identifier: Identifier | None = None


class Extension(Frozen, frozen=True):
    url: str = ""
    extension: tuple[Extension, ...] = ()
    value_code: str = ""
    value_string: str = ""
    value_coding: Coding | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_reference: Reference | None = None


class CodeableConcept(Frozen, frozen=True):
    coding: tuple[Coding, ...] = ()
    text: str = ""
    extension: tuple[Extension, ...] = ()


class Quantity(Element):
    value: float | None = None
    comparator: str = ""
    unit: str = ""
    code: str = ""


class Range(Element):
    low: Quantity | None = None
    high: Quantity | None = None


class Period(Element):
    start: str = ""
    end: str = ""


class Meta(Element):
    version_id: str = ""
    last_updated: str = ""


class Modifier(Element):
    """An extension that changes what its resource means. We know none, so only its presence is read."""

    url: str = ""


class Part(Element, kw_only=True):
    """A part of a resource that can be modified on its own."""

    modifier_extension: tuple[Modifier, ...] = ()


class Base(Element, tag_field="resourceType", tag=True, kw_only=True):
    id: str = ""
    meta: Meta | None = None
    modifier_extension: tuple[Modifier, ...] = ()
    # Not a FHIR element: the decoder copies Bundle.entry.fullUrl here, since references may use it.
    full_url: str = field(default="", name="$fullUrl")

    @property
    def key(self) -> str:
        """How a source is shown and stored: `Type/id`."""
        return f"{type(self).__name__}/{self.id or self.full_url.rpartition(':')[2].rpartition('/')[2]}"


class HumanName(Element):
    use: str = ""
    text: str = ""
    family: str = ""
    given: tuple[str, ...] = ()


class ContactPoint(Element):
    system: str = ""
    value: str = ""
    use: str = ""
    rank: int | None = None


class Communication(Element):
    language: CodeableConcept | None = None
    preferred: bool = False


class PatientMeta(Meta):
    security: tuple[Coding, ...] = ()
    tag: tuple[Coding, ...] = ()


class PatientLink(Element):
    other: Reference | None = None
    type: str = ""


class Patient(Base):
    meta: PatientMeta | None = None
    extension: tuple[Extension, ...] = ()
    identifier: tuple[Identifier, ...] = ()
    name: tuple[HumanName, ...] = ()
    telecom: tuple[ContactPoint, ...] = ()
    gender: str = ""
    birth_date: str = ""
    deceased_boolean: bool = False
    deceased_date_time: str = ""
    communication: tuple[Communication, ...] = ()
    active: bool = True
    link: tuple[PatientLink, ...] = ()


class Clinical(Base, kw_only=True):
    """A resource about one patient."""

    subject: Reference | None = None


class Stage(Element):
    summary: CodeableConcept | None = None
    assessment: tuple[Reference, ...] = ()


class Evidence(Element):
    detail: tuple[Reference, ...] = ()


class Condition(Clinical):
    extension: tuple[Extension, ...] = ()
    clinical_status: CodeableConcept | None = None
    verification_status: CodeableConcept | None = None
    category: tuple[CodeableConcept, ...] = ()
    code: CodeableConcept | None = None
    body_site: tuple[CodeableConcept, ...] = ()
    onset_date_time: str = ""
    onset_period: Period | None = None
    abatement_date_time: str = ""
    abatement_period: Period | None = None
    recorded_date: str = ""
    stage: tuple[Stage, ...] = ()
    evidence: tuple[Evidence, ...] = ()


class Component(Part):
    code: CodeableConcept | None = None
    value_quantity: Quantity | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_string: str = ""
    value_boolean: bool | None = None
    value_integer: int | None = None
    value_range: Range | None = None


class Observation(Clinical):
    status: str = ""
    code: CodeableConcept | None = None
    focus: tuple[Reference, ...] = ()
    part_of: tuple[Reference, ...] = ()
    effective_date_time: str = ""
    effective_instant: str = ""
    effective_period: Period | None = None
    issued: str = ""
    value_quantity: Quantity | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_string: str = ""
    value_boolean: bool | None = None
    value_integer: int | None = None
    value_range: Range | None = None
    data_absent_reason: CodeableConcept | None = None
    body_site: CodeableConcept | None = None
    method: CodeableConcept | None = None
    has_member: tuple[Reference, ...] = ()
    component: tuple[Component, ...] = ()


class Procedure(Clinical):
    status: str = ""
    status_reason: CodeableConcept | None = None
    code: CodeableConcept | None = None
    based_on: tuple[Reference, ...] = ()
    performed_date_time: str = ""
    performed_period: Period | None = None
    reason_code: tuple[CodeableConcept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()
    body_site: tuple[CodeableConcept, ...] = ()


class Annotation(Element):
    text: str = ""


class ServiceRequest(Clinical):
    status: str = ""
    intent: str = ""
    priority: str = ""
    note: tuple[Annotation, ...] = ()
    category: tuple[CodeableConcept, ...] = ()
    order_detail: tuple[CodeableConcept, ...] = ()
    do_not_perform: bool = False
    code: CodeableConcept | None = None
    occurrence_date_time: str = ""
    occurrence_period: Period | None = None
    authored_on: str = ""
    reason_code: tuple[CodeableConcept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()
    body_site: tuple[CodeableConcept, ...] = ()


class Attachment(Element):
    content_type: str = ""
    data: str = ""  # base64, which is decoded only if the document is read
    url: str = ""
    size: int | None = None
    # Not FHIR elements: once it has been opened, its text or why it has none is kept in place of its data.
    text: str = field(default="", name="$text")
    unreadable: str = field(default="", name="$unreadable")


class Binary(Base):
    content_type: str = ""
    security_context: Reference | None = None
    data: str = ""
    # As in Attachment.
    text: str = field(default="", name="$text")
    unreadable: str = field(default="", name="$unreadable")


class Content(Element):
    attachment: Attachment | None = None


class Relation(Element):
    code: str = ""
    target: Reference | None = None


class DocumentContext(Element):
    period: Period | None = None
    related: tuple[Reference, ...] = ()


class DocumentReference(Clinical):
    status: str = ""
    doc_status: str = ""
    type: CodeableConcept | None = None
    category: tuple[CodeableConcept, ...] = ()
    date: str = ""
    relates_to: tuple[Relation, ...] = ()
    description: str = ""
    content: tuple[Content, ...] = ()
    context: DocumentContext | None = None


class DiagnosticReport(Clinical):
    status: str = ""
    category: tuple[CodeableConcept, ...] = ()
    code: CodeableConcept | None = None
    effective_date_time: str = ""
    effective_period: Period | None = None
    issued: str = ""
    result: tuple[Reference, ...] = ()
    conclusion: str = ""
    conclusion_code: tuple[CodeableConcept, ...] = ()
    presented_form: tuple[Attachment, ...] = ()
    contained: tuple[Contained, ...] = ()


class Answer(Part):
    value_boolean: bool | None = None
    value_decimal: float | None = None
    value_integer: int | None = None
    value_string: str = ""
    value_date: str = ""
    value_coding: Coding | None = None
    value_quantity: Quantity | None = None
    value_reference: Reference | None = None
    item: tuple[Item, ...] = ()


class Item(Part):
    link_id: str = ""
    answer: tuple[Answer, ...] = ()
    item: tuple[Item, ...] = ()


class QuestionnaireResponse(Clinical):
    identifier: Any = None  # an odd one must not make the answers unreadable
    questionnaire: str = ""
    status: str = ""
    authored: str = ""
    item: tuple[Item, ...] = ()


class EpisodeOfCare(Clinical):
    subject: Reference | None = field(default=None, name="patient")
    status: str = ""
    type: tuple[CodeableConcept, ...] = ()
    period: Period | None = None


class Ingredient(Element):
    item_codeable_concept: CodeableConcept | None = None
    item_reference: Reference | None = None
    is_active: bool = True


class Medication(Base):
    code: CodeableConcept | None = None
    ingredient: tuple[Ingredient, ...] = ()
    contained: tuple[Contained, ...] = ()


class Contained(Component):
    """A contained Medication, Substance or Observation. Another type that does not fit is dropped: see repairs.py."""

    resource_type: str = ""
    id: str = ""
    status: str = ""
    ingredient: tuple[Ingredient, ...] = ()
    body_site: CodeableConcept | tuple[CodeableConcept, ...] | None = None
    component: tuple[Component, ...] = ()


class Repeat(Element):
    bounds_period: Period | None = None
    frequency: int | None = None
    period: float | None = None
    period_unit: str = ""
    day_of_week: tuple[str, ...] = ()


class Timing(Element):
    repeat: Repeat | None = None
    code: CodeableConcept | None = None


class DoseAndRate(Element):
    dose_quantity: Quantity | None = None


class Dosage(Part):
    text: str = ""
    timing: Timing | None = None
    route: CodeableConcept | None = None
    dose_and_rate: tuple[DoseAndRate, ...] = ()


class DispenseRequest(Element):
    validity_period: Period | None = None
    number_of_repeats_allowed: int | None = None
    quantity: Quantity | None = None
    expected_supply_duration: Quantity | None = None


class DrugUse(Clinical, kw_only=True):
    status: str = ""
    medication_codeable_concept: CodeableConcept | None = None
    medication_reference: Reference | None = None
    contained: tuple[Contained, ...] = ()


class MedicationRequest(DrugUse):
    extension: tuple[Extension, ...] = ()
    status_reason: CodeableConcept | None = None
    intent: str = ""
    do_not_perform: bool = False
    authored_on: str = ""
    reason_code: tuple[CodeableConcept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()
    dosage_instruction: tuple[Dosage, ...] = ()
    dispense_request: DispenseRequest | None = None
    reported_boolean: bool = False
    reported_reference: Reference | None = None
    note: tuple[Annotation, ...] = ()


class MedicationStatement(DrugUse):
    extension: tuple[Extension, ...] = ()
    status_reason: tuple[CodeableConcept, ...] = ()
    effective_date_time: str = ""
    effective_period: Period | None = None
    date_asserted: str = ""
    reason_code: tuple[CodeableConcept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()
    dosage: tuple[Dosage, ...] = ()
    note: tuple[Annotation, ...] = ()


class MedicationAdministration(DrugUse):
    effective_date_time: str = ""
    effective_period: Period | None = None
    reason_code: tuple[CodeableConcept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()
    dosage: Dosage | None = None


class MedicationDispense(DrugUse):
    authorizing_prescription: tuple[Reference, ...] = ()
    category: CodeableConcept | None = None
    quantity: Quantity | None = None
    days_supply: Quantity | None = None
    when_prepared: str = ""
    when_handed_over: str = ""
    dosage_instruction: tuple[Dosage, ...] = ()


class Issue(Element):
    severity: str = ""
    code: str = ""
    details: CodeableConcept | None = None
    diagnostics: str = ""
    expression: tuple[str, ...] = ()


@final
class OperationOutcome(Base):
    issue: tuple[Issue, ...] = ()


Resource = (
    Patient
    | Condition
    | Observation
    | Procedure
    | ServiceRequest
    | DiagnosticReport
    | DocumentReference
    | Binary
    | QuestionnaireResponse
    | EpisodeOfCare
    | Medication
    | MedicationRequest
    | MedicationStatement
    | MedicationAdministration
    | MedicationDispense
)


class Entry(Element):
    full_url: str = ""
    resource: Resource | OperationOutcome | None = None


class Link(Element):
    relation: str = ""
    url: str = ""


class Bundle(Base):
    total: int | None = None
    link: tuple[Link, ...] = ()
    entry: tuple[Entry, ...] = ()
