"""A tumour's operations and spread, as the pathways ask about them."""

from collections.abc import Iterable

from cards.case import Case
from fhir_mappings import events as kinds
from fhir_mappings.codes import Concepts
from fhir_mappings.events import Event
from fhir_mappings.ties import DISTANT_SPREAD, MELANOMA_SPREAD, NODAL_SPREAD
from fhir_mappings.tumours import Tumour

NODE_COUNTS = ("positive_nodes", "positive_sentinel_nodes", "macrometastases", "micrometastases")
_OPPOSITE = {"left": "right", "right": "left"}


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
    if len(performed) == len(found):
        return found, []
    fulfilled = {(order, each.side) for each in performed for order in each.fulfils}
    latest = _latest_of_each_kind(performed)
    # An order left open for longer was abandoned, or done elsewhere.
    since = case.months_ago(case.windows.planned_operation_months)
    done, ahead = [], []
    for event in found:
        if event.source.startswith("ServiceRequest/") and event.state != "drafted":
            sides = {None, "both", "left", "right"} - {_OPPOSITE.get(event.side or "", "")}
            if any((event.source, side) in fulfilled for side in sides):
                continue
            if any(each.side in sides and _carried_out(event, each) for each in latest):
                continue
        due = event.scheduled or event.when
        if event.state == "done":
            done.append(event)
        elif due is None or due.last >= since:
            ahead.append(event)
    return done, ahead


def _latest_of_each_kind(performed: list[Event]) -> list[Event]:
    """If an operation carried out an order, so did a later one of the same side, extent and precision of date."""
    return list(
        {(each.side, extent(each), each.when and len(each.when.text)): each for each in performed}.values()
    )


def _carried_out(order: Event, operation: Event) -> bool:
    """What was done outranks what was planned: a possible dissection often ends as a biopsy."""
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
        or any(each.value or each.low for name in NODE_COUNTS for each in tumour.findings.get(name, ()))
    )


def nodes_were_examined(tumour: Tumour) -> bool:
    """A pathologic N category or a node count shows node surgery that no Procedure records."""
    return any(each.pathologic and each.usable for each in tumour.findings.get("n_category", ())) or any(
        each.usable for name in NODE_COUNTS for each in tumour.findings.get(name, ())
    )
