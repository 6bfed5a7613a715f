"""A chart as the demo EHR shows it. Like any EHR it reads its own resources, and knows no risk model."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta

from cds_service.demo.records import Records, Resource, attachments_in, bare_id, reference_to
from fhir_mappings.fhir.resources import Attachment
from fhir_mappings.readers.attachments import open_attachment

_DATES = (
    "onsetDateTime",
    "effectiveDateTime",
    "performedDateTime",
    "authoredOn",
    "authored",
    "occurrenceDateTime",
    "whenHandedOver",
)


@dataclass(frozen=True)
class Banner:
    id: str
    name: str
    details: str


def banner(patient: Resource, today: date) -> Banner:
    name = (patient.get("name") or [{}])[0]
    born = patient.get("birthDate", "")
    details = [
        f"{relativedelta(today, date.fromisoformat(born)).years} years" if len(born) == 10 else "",
        patient.get("gender", ""),
        *(f"MRN {identifier.get('value')}" for identifier in patient.get("identifier", [])[:1]),
    ]
    written = " ".join([*name.get("given", []), name.get("family", "")]).strip() or name.get("text")
    return Banner(patient["id"], written or patient["id"], " · ".join(filter(None, details)))


@dataclass(frozen=True)
class Row:
    name: str
    value: str = ""
    day: str = ""
    note: str = ""
    attachments: tuple[tuple[str, str], ...] = ()  # the media type and text of each
    cancels: str = ""  # the id of an order that is still open


def summary(records: Records, patient: str) -> dict[str, list[Row]]:
    """The chart's sections that have anything in them, newest entry first."""

    def find(type_: str, **query: str) -> list[Resource]:
        return records.search(type_, [("patient", patient), *query.items()])

    fills = find("MedicationDispense")
    sections = {
        "Problems": [_problem(it) for it in find("Condition")],
        "Orders": [
            *map(_request, find("ServiceRequest")),
            *(_order(it, it.get("description", "")) for it in find("Task")),
        ],
        "Pathology": [
            *(_result(it) for it in find("Observation", category="laboratory")),
            *(_report(it, records) for it in [*find("DiagnosticReport"), *find("DocumentReference")]),
        ],
        "Procedures": [Row(_name(it), "", _day(it)) for it in find("Procedure")],
        "Medicines": [_medicine(it, fills) for it in find("MedicationRequest")],
        "Measurements": [_result(it) for it in find("Observation", category="vital-signs")],
        "Questionnaires": [_answers(it) for it in find("QuestionnaireResponse")],
        "Saved risk assessments": [_risk(it) for it in find("RiskAssessment")],
    }
    return {
        title: sorted(rows, key=lambda row: row.day, reverse=True) for title, rows in sections.items() if rows
    }


def _report(resource: Resource, records: Records) -> Row:
    """With the text of its attachments. Their markup is never given to the browser."""
    texts = []
    for each in attachments_in(resource):
        linked = records.search("Binary", [("_id", bare_id(each.get("url", "")))])
        kind, data = each.get("contentType", ""), (linked[0] if linked else each).get("data", "")
        text, why_not = open_attachment(Attachment(content_type=kind, data=data), lambda: False)
        texts.append((kind, text.strip() or why_not))
    name = _text(resource.get("code") or resource.get("type") or {})
    day = (
        _day(resource)
        or resource.get("context", {}).get("period", {}).get("start")
        or resource.get("date", "")
    )
    return Row(name, "", day, resource.get("conclusion", ""), tuple(texts))


def _text(concept: dict[str, Any]) -> str:
    coding = (concept.get("coding") or [concept])[0]
    return str(concept.get("text") or coding.get("display") or coding.get("code", ""))


def _name(resource: Resource) -> str:
    return _text(resource.get("code") or resource.get("medicationCodeableConcept") or {})


def _day(resource: Resource) -> str:
    return next((resource[field] for field in _DATES if field in resource), "")


def _value(holder: dict[str, Any]) -> str:
    match next((value for field, value in holder.items() if field.startswith("value")), ""):
        case bool(answer):
            return "Yes" if answer else "No"
        case {"value": amount, **rest}:
            return f"{rest.get('comparator', '')}{amount:g} {rest.get('unit', '')}"
        case dict(concept):
            return _text(concept)
        case other:
            return str(other)


def _words(name: str) -> str:
    return name.replace("_", " ").replace("-", " ")


def _problem(condition: Resource) -> Row:
    histology = [_value(extension) for extension in condition.get("extension", [])]
    sites = [_text(site) for site in condition.get("bodySite", [])] if histology else []
    return Row(_name(condition), "", _day(condition), ", ".join([*histology, *map(str.lower, sites)]))


def _result(observation: Resource) -> Row:
    return Row(_name(observation), _value(observation), _day(observation))


def _order(order: Resource, note: str) -> Row:
    status = order.get("status", "").replace("revoked", "cancelled")
    return Row(_name(order), status.capitalize(), _day(order), note)


def _request(order: Resource) -> Row:
    row = _order(order, order_details(order))
    return replace(row, cancels=order["id"]) if order.get("status") == "active" else row


def order_details(order: Resource) -> str:
    """Its side, priority and date."""
    day = order.get("occurrenceDateTime") or order.get("occurrencePeriod", {}).get("end")
    sites = (_text(site) for site in order.get("bodySite", []))
    priority = order.get("priority", "routine").capitalize().replace("Asap", "As soon as possible")
    return " · ".join((*sites, priority, f"for {written_day(day)}" if day else "no date set"))


def _medicine(order: Resource, fills: list[Resource]) -> Row:
    link = {"reference": reference_to(order)}
    days = [_day(fill) for fill in fills if link in fill.get("authorizingPrescription", [])]
    note = f"Collected {len(days)} times, last on {written_day(max(days))}" if days else ""
    return _order(order, note)


def _answers(response: Resource) -> Row:
    reported = []
    for item in response.get("item", []):
        label, value = item.get("text", "?"), _value((item.get("answer") or [{}])[0])
        if label.endswith("?"):  # too long for a summary, and worth a mention only if the answer is yes
            reported += [f"{_words(item['linkId']).capitalize()}: Yes"] if value == "Yes" else []
        elif value not in ("", "Not at all"):
            reported.append(f"{label}: {value}")
    title = _words(response.get("questionnaire", "").rpartition(":")[2].partition("|")[0]).capitalize()
    return Row(title, "", _day(response), ". ".join(reported) or "Nothing reported")


def _risk(assessment: Resource) -> Row:
    prediction = (assessment.get("prediction") or [{}])[0]
    ends = [prediction.get("probabilityRange", {}).get(end, {}).get("value") for end in ("low", "high")]
    percentages = (
        f"{each:.0f}%" for each in (prediction.get("probabilityDecimal"), *ends) if each is not None
    )
    figure = " to ".join(dict.fromkeys(percentages)) or _text(prediction.get("qualitativeRisk", {}))
    # The notes say how far the figure can be trusted, so it is never shown without them.
    notes = " ".join(each.get("text", "") for each in assessment.get("note", []))
    about = "\n".join(filter(None, (notes, _text(assessment.get("method", {})))))
    return Row(_text(prediction.get("outcome", {})) or _name(assessment), figure, _day(assessment), about)


def written_day(text: str) -> str:
    """2 Jan 2027. A partial date stays as it is."""
    return f"{date.fromisoformat(text[:10]):%d %b %Y}".lstrip("0") if len(text) >= 10 else text
