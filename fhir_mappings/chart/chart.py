"""A patient's record as dated, sourced facts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from fhir_mappings.chart.tumours import Tumour
from fhir_mappings.chart.vitals import Vitals
from fhir_mappings.readers.arm_measures import Measure
from fhir_mappings.readers.axilla import Remark
from fhir_mappings.readers.documents import Document
from fhir_mappings.readers.drugs import Drug
from fhir_mappings.readers.events import Event
from fhir_mappings.readers.findings import Finding
from fhir_mappings.readers.person import Person
from fhir_mappings.readers.traces import Traces
from fhir_mappings.terminology.codes import Concepts


@dataclass(slots=True)
class Chart:
    patient: Person
    as_of: date
    fills_as_of: date
    complete: frozenset[str] = frozenset()  # the types read in full, where an absence means none recorded
    damaged: frozenset[str] = frozenset()  # the types of which a resource was skipped
    problems: list[str] = field(default_factory=list)
    unrelated: frozenset[str] = frozenset()  # the Conditions that have nothing to do with cancer
    tumours: list[Tumour] = field(default_factory=list)
    drafted: Concepts = frozenset()  # of the orders that the clinician has just chosen, or is signing
    findings: dict[str, list[Finding]] = field(default_factory=dict)  # the patient's own, in time order
    # By the name of each vital sign. These are not among the findings.
    vitals: dict[str, Vitals] = field(default_factory=dict, compare=False, repr=False)
    events: list[Event] = field(default_factory=list)  # in date order
    drugs: list[Drug] = field(default_factory=list)  # in date order
    arm_measures: list[Measure] = field(default_factory=list)
    documents: dict[str, Document] = field(default_factory=dict)  # the pathology reports, by their source
    traces: Callable[[], Traces] = field(default=Traces, compare=False, repr=False)  # reads them when called
    remarks: Callable[[], list[Remark]] = field(default=list, compare=False, repr=False)  # likewise

    def diagnoses(self, concepts: Concepts) -> list[Event]:
        return [each for each in self.events if not concepts.isdisjoint(each.concepts) and each.is_diagnosis]

    def breast_cancers(self) -> list[Tumour]:
        """Invasive cancer and DCIS: the breast tumours that the models are for."""
        return [each for each in self.tumours if each.cancer == "breast" and not each.excluded]
