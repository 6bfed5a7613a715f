"""The declaration of a pathway, and the register that the hooks, the app and the commands read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from cards.engine.assessment import Assessment, Input
from cards.engine.case import Case
from cards.engine.chart_on_date import Cells, ChartHistory
from cards.engine.checklists import Checklists
from cards.engine.comparators import Comparison, TalkingPoint
from cards.engine.handouts import Handout, Situation
from cards.engine.measures import Measure
from cards.engine.projections import Treatments
from fhir_mappings.chart.searches import TYPES
from fhir_mappings.facts.fact import FACTS, Cancer
from fhir_mappings.terminology.codes import Concepts
from risk_models.model import Model

ALL_SERVICES = "oncology"  # the id of the service that has every pathway
# Every pathway needs these: her diagnoses, whether she is in hospice care, and what is already ordered.
BASIC_TYPES = frozenset({"Patient", "Condition", "Procedure", "ServiceRequest"})
PATHOLOGY_TYPES = BASIC_TYPES | {"Observation", "DiagnosticReport", "QuestionnaireResponse"}
DRUG_TYPES = frozenset(kind for kind in TYPES if kind.startswith("Medication"))

PATHWAYS: dict[str, "Pathway"] = {}  # by the id of the model
OUTCOMES: dict[str, "Outcome"] = {}  # likewise, for the pathways that have one


@dataclass(frozen=True, slots=True)
class Service:
    """A CDS Hooks service, which may have several pathways."""

    id: str
    title: str
    description: str


@dataclass(frozen=True, slots=True, kw_only=True)
class About:
    title: str
    tab: str  # a shorter title, for the app's menu
    outcome: str  # what its risk is the chance of
    basis: str  # follows the word for its evidence: "reconstructed, from the published odds ratios"
    citation: str
    url: str | None = None
    limits: tuple[str, ...]
    would: str  # completes "Out of 100 people with these details, about 20 ..."
    would_not: str = "would not"


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What later became of each patient. With it, a pathway has `extract`, `validate` and `fit`."""

    column: str
    title: str
    in_words: str
    rows: Callable[[Model, ChartHistory], Iterator[Cells]]
    population: str = ""  # completes "The model is for ..."
    headings: tuple[str, ...] = ()  # other names that a table may give the column
    horizon_months: int | None = None  # for an outcome that is followed over time, in follow_up_months
    by_visit: bool = False  # a row is a visit, at visit_months. The model's own study must read these
    excluded: Mapping[str, str] = field(default_factory=dict)  # an input's level that the model cannot score
    if_blank: Mapping[str, str] = field(default_factory=dict)  # as the pathway scores a chart that lacks it
    windows: Mapping[str, int] = field(default_factory=dict)  # where a case counts for longer than a card
    can_be_measured: bool = False  # its rows honour `ChartHistory.by_measurement`
    may_be_too_recent: bool = False  # its rows have the column too_recent

    @property
    def times(self) -> list[str]:
        return ["visit_months"] * self.by_visit + ["follow_up_months"] * bool(self.horizon_months)


@dataclass(frozen=True, slots=True, kw_only=True)
class Pathway:
    model: Model
    service: Service
    cancer: Cancer
    about: About
    needs: frozenset[str]  # the resource types that can change its advice
    assess: Callable[[Case], Iterator[Assessment]]  # one for each tumour or arm
    handout: Callable[[Situation], Handout]  # what she takes home. Only the app calls it
    part: str | None = None  # what left and right refer to, such as "arm". None for advice about tablets
    # No model applies to a child or in hospice care, but a warning sign that she reports must still be seen.
    reports_only: Callable[[Case], Iterator[Assessment]] = lambda case: iter(())
    # What new answers call for by themselves, beyond warning signs. It is listed until her chart is next read.
    # Give it the episode and fingerprint that `assess` will, so that a nurse's outcome also hides its card.
    from_answers: Callable[[Case], Iterator[Assessment]] = lambda case: iter(())
    compare: Callable[[Assessment], Comparison] = lambda assessment: Comparison()
    # For a pathway that only asks whether a drafted order is needed: the concepts of those orders. It runs for
    # such a draft and in the app, and nowhere else. Its card comes before those that take the order for granted.
    questions: Concepts = frozenset()
    # Only the app calls these three.
    checklists: Callable[[Case, Assessment], Checklists | None] = lambda case, assessment: None
    treatments: Treatments | None = None
    talking_point: Callable[[Case, Assessment], TalkingPoint | None] = lambda case, assessment: None
    is_worth_showing: Callable[[Assessment, str, Input], bool] = lambda assessment, name, given: True
    not_scored: tuple[str, ...] = ()  # inputs that only its rules read, so that no range allows for them
    hints: str = ""  # a pattern for the words of a site's own codes that may matter to it, for `readiness`
    rule_hints: str = ""  # likewise for codes that only its rules read, which matter with no input missing
    outcome: Outcome | None = None
    measures: tuple[Measure, ...] = ()  # for the programme page. Only screening works them out


def register(*pathways: Pathway) -> None:
    """Raises ValueError for a declaration that would fail later, on some patient's chart."""
    for pathway in pathways:
        model = pathway.model
        names = set(model.predictors)
        if unknown := (names - FACTS.keys()) | pathway.needs.difference(TYPES):
            raise ValueError(f"{model.id}: {min(unknown)} is neither a declared fact nor a type that is read")
        for name, ranging in model.inputs.items():
            if ranging is None and not (FACTS[name].choices or FACTS[name].kind == "boolean"):
                raise ValueError(f"{model.id}: {name} is a number, so the model must say how it ranges")
        PATHWAYS[model.id] = pathway
        if pathway.outcome:
            OUTCOMES[model.id] = pathway.outcome


def services() -> Mapping[str, Service]:
    return _services(tuple(PATHWAYS))


@cache  # every hook call asks
def _services(models: tuple[str, ...]) -> Mapping[str, Service]:
    found = {PATHWAYS[each].service.id: PATHWAYS[each].service for each in models}
    *others, last = (name.replace("-", " ") for name in found)
    description = f"The {', '.join(others)} and {last} services in one call."
    return found | {ALL_SERVICES: Service(ALL_SERVICES, "Oncology risk models", description)}


def models_of(service: str) -> list[str]:
    """Empty if there is no such service."""
    return [name for name, each in PATHWAYS.items() if service in (each.service.id, ALL_SERVICES)]
