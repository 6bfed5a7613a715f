"""A tumour's operations and spread, as the pathways ask about them."""

from collections.abc import Iterable

from cards.case import Case
from fhir_mappings import events as kinds
from fhir_mappings.codes import Concepts
from fhir_mappings.events import Event
from fhir_mappings.ties import DISTANT_SPREAD, MELANOMA_SPREAD, NODAL_SPREAD
from fhir_mappings.tumours import Tumour

_NODE_COUNTS = ("positive_nodes", "positive_sentinel_nodes", "macrometastases", "micrometastases")


def extent(event: Event) -> str | None:
    """alnd, slnb, or None where the code does not say."""
    if not kinds.DISSECTION.isdisjoint(event.concepts):
        return "alnd"
    if (
        not kinds.AXILLARY_EXCISION.isdisjoint(event.concepts)
        or "node_dissection_other_basin" in event.concepts
    ):
        return None
    return None if kinds.NODE_SURGERY.isdisjoint(event.concepts) else "slnb"


def operations(case: Case, events: Iterable[Event], concepts: Concepts) -> tuple[list[Event], list[Event]]:
    """Those done, and those drafted or still planned, each in date order."""
    found = [event for event in events if not concepts.isdisjoint(event.concepts) and not event.is_diagnosis]
    performed = [event for event in found if event.source.startswith("Procedure/") and event.state == "done"]
    done, ahead = [], []
    for event in found:
        if event.source.startswith("ServiceRequest/") and any(
            _carried_out(event, each) for each in performed
        ):
            continue
        if event.state == "done":
            done.append(event)
        elif (due := event.scheduled or event.when) is None or due.last >= case.months_ago(
            case.windows.planned_operation_months
        ):
            ahead.append(event)  # an order left open for longer was abandoned, or done elsewhere
    return done, ahead


def _carried_out(order: Event, operation: Event) -> bool:
    """What was done outranks what was planned: a possible dissection often ends as a biopsy."""
    if order.state == "drafted" or {order.side, operation.side} == {"left", "right"}:
        return False
    if order.source in operation.fulfils:
        return True
    ordered, done = order.recorded or order.when, operation.when
    as_much = extent(operation) in ("alnd", extent(order))
    if not ordered or not done:
        return as_much
    if as_much or order.over:
        return done.last >= ordered.first
    return done.first > ordered.last and not (order.scheduled and order.scheduled.after(done))


def _latest(tumour: Tumour, name: str) -> set[object]:
    """The values of its latest day."""
    found = [each for each in tumour.findings.get(name, ()) if each.value is not None]
    days = [each.when and each.when.first for each in found]
    return {each.value for each, day in zip(found, days, strict=True) if day == days[-1]}


def is_metastatic(tumour: Tumour) -> bool:
    spread = DISTANT_SPREAD | MELANOMA_SPREAD
    return (
        any(event.confirmed and not spread.isdisjoint(event.concepts) for event in tumour.events)
        or "1" in _latest(tumour, "m_category")
        or "4" in _latest(tumour, "stage")
    )


def has_nodal_spread(tumour: Tumour) -> bool:
    return (
        any(
            event.confirmed
            and not NODAL_SPREAD.isdisjoint(event.concepts)
            and event.source not in tumour.doubtful
            for event in tumour.events
        )
        or bool(_latest(tumour, "n_category") - {"0"})
        or (tumour.cancer == "melanoma" and "3" in _latest(tumour, "stage"))
        or any(each.value or each.low for name in _NODE_COUNTS for each in tumour.findings.get(name, ()))
    )


def nodes_were_examined(tumour: Tumour) -> bool:
    """A pathologic N category or a node count shows node surgery that no Procedure records."""
    return any(each.pathologic and each.usable for each in tumour.findings.get("n_category", ())) or any(
        each.usable for name in _NODE_COUNTS for each in tumour.findings.get(name, ())
    )
