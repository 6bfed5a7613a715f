"""The FHIR R4 resources that we write. They are plain dicts, because a hook call must be fast."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Any

from fhir_mappings.fhir.stored import ANSWERS_SYSTEM, STORED_PREFIX

Json = dict[str, Any]

RISK_ASSESSMENT_SYSTEM = "urn:onco-cds:risk-assessment"
TASK_SYSTEM = "urn:onco-cds:task"
QUESTIONNAIRE_TASK_SYSTEM = "urn:onco-cds:questionnaire-task"
CONCERN_SYSTEM = "urn:onco-cds:concern"
MODEL_SYSTEM = "urn:onco-cds:model"
RECOMMENDATION_SYSTEM = "urn:onco-cds:recommendation"

_BLANKS: tuple[object, ...] = (None, "", [], {})
_SIDES = {"left": ("7771000", "Left"), "right": ("24028007", "Right")}


def without_blanks(element: Json) -> Json:
    """FHIR and CDS Hooks both forbid null and empty values."""
    return {name: value for name, value in element.items() if value not in _BLANKS}


def _reference(key: str | None) -> Json | None:
    kind, _, name = (key or "").partition("/")
    if name.startswith(
        STORED_PREFIX
    ):  # the EHR has no resource with this id, and may refuse a reference to it
        return {"type": kind, "identifier": {"system": ANSWERS_SYSTEM, "value": name}}
    return {"reference": key} if key else None


def service_request(
    *,
    patient: str,
    codings: list[Json],
    text: str,
    concern: tuple[str, str],  # the code and the words for what it answers
    condition: str | None,
    side: str | None,
    priority: str,
    day: date,
    due: date | None,
) -> Json:
    code, display = _SIDES.get(side or "", ("", ""))
    arm = {
        "coding": [{"system": "http://snomed.info/sct", "code": code, "display": display}],
        "text": f"{display} arm",
    }
    return without_blanks(
        {
            "resourceType": "ServiceRequest",
            "status": "draft",
            "intent": "proposal",
            "priority": priority,
            "code": {"coding": codings, "text": text},
            "subject": _reference(patient),
            "occurrencePeriod": {"end": due.isoformat()} if due else None,
            "authoredOn": day.isoformat(),
            "reasonCode": [{"coding": [{"system": CONCERN_SYSTEM, "code": concern[0]}], "text": concern[1]}],
            "reasonReference": [_reference(condition)] if condition else None,
            "bodySite": [arm] if code else None,
        }
    )


def risk_assessment(
    *,
    identifier: str,
    patient: str,
    condition: str | None,
    day: date,
    model: str,
    method: str,
    outcome: str,
    risk: tuple[float, float] | None,
    group: str | None,
    basis: Iterable[str],
    mitigation: str,
    notes: Iterable[str],
) -> Json:
    prediction: Json = {"outcome": {"text": outcome}}
    # R4 gives a probability as a percentage: its rule ras-2 is that it be at most 100.
    if risk and risk[0] == risk[1]:
        prediction["probabilityDecimal"] = round(risk[0] * 100, 2)
    elif risk:
        low, high = (
            {"value": round(end * 100, 2), "unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}
            for end in risk
        )
        prediction["probabilityRange"] = {"low": low, "high": high}
    else:
        # As R4 words ras-2, Medplum refuses a prediction with no probability. So we say that there is none.
        absent = {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}
        prediction["probabilityRange"] = {"extension": [absent]}
    if group:
        prediction["qualitativeRisk"] = {"text": group}
    return without_blanks(
        {
            "resourceType": "RiskAssessment",
            "identifier": [{"system": RISK_ASSESSMENT_SYSTEM, "value": identifier}],
            "status": "final",
            "method": {"coding": [{"system": MODEL_SYSTEM, "code": model}], "text": method},
            "subject": _reference(patient),
            "occurrenceDateTime": day.isoformat(),
            "condition": _reference(condition),
            "basis": [_reference(key) for key in dict.fromkeys(basis)],
            "prediction": [prediction] if risk or group else None,
            "mitigation": mitigation,
            "note": [{"text": note} for note in notes if note],
        }
    )


def task(
    *,
    identifier: str,
    patient: str,
    condition: str | None,
    day: date,
    recommendation: str,
    priority: str,
    description: str,
    due: date | None,
    note: str,
) -> Json:
    return without_blanks(
        {
            "resourceType": "Task",
            "identifier": [{"system": TASK_SYSTEM, "value": identifier}],
            "status": "requested",
            "intent": "proposal",
            "priority": priority,
            "code": {"coding": [{"system": RECOMMENDATION_SYSTEM, "code": recommendation}]},
            "description": description,
            "for": _reference(patient),
            "authoredOn": day.isoformat(),
            "reasonReference": _reference(condition),
            "restriction": {"period": {"end": due.isoformat()}} if due else None,
            "note": [{"text": note}] if note else None,
        }
    )


def questionnaire_task(
    *,
    identifier: str,
    patient: str,
    questionnaire: str,
    title: str,
    requester: str | None,
    authored: datetime,
    until: datetime,
) -> Json:
    """SDC's Task for filling in a questionnaire, with the patient as its owner."""
    return {
        "resourceType": "Task",
        "identifier": [{"system": QUESTIONNAIRE_TASK_SYSTEM, "value": identifier}],
        "status": "ready",
        "intent": "order",
        "priority": "routine",
        "code": _sdc("complete-questionnaire"),
        "description": title,
        "for": _reference(patient),
        "authoredOn": authored.isoformat(),
        "requester": _reference(requester) or {"display": "Your care team"},
        "owner": _reference(patient),
        "restriction": {"period": {"end": until.isoformat()}},
        "input": [{"type": _sdc("questionnaire"), "valueCanonical": questionnaire}],
    }


def completed(task: Json, answers: str) -> Json:
    """`answers` is the id of the stored QuestionnaireResponse."""
    output = {
        "type": _sdc("questionnaire-response"),
        "valueReference": _reference(f"QuestionnaireResponse/{answers}"),
    }
    return task | {"status": "completed", "output": [output]}


def _sdc(code: str) -> Json:
    return {"coding": [{"system": "http://hl7.org/fhir/uv/sdc/CodeSystem/temp", "code": code}]}
