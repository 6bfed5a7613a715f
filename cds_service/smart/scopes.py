"""What the app asks for, and what a grant allows."""

import re
from collections.abc import Collection

from cds_service.settings import SmartSettings
from fhir_mappings.needs import TYPES

WRITTEN_TYPES = ("QuestionnaireResponse", "RiskAssessment")

_V1 = {"read": "rs", "write": "cud", "*": "cruds"}
# A scope with a filter (?category=...) does not match: what it hides could not be told from what is absent.
_SCOPE = re.compile(r"(?:patient|user|system)/(\*|[A-Za-z]+)\.(read|write|\*|c?r?u?d?s?)")


def _reading(type_: str) -> str:
    """The patient and drugs are read by id. Everything else is only ever searched."""
    return "r" if type_ in ("Patient", "Medication") else "s"


def requested(smart: SmartSettings, capabilities: Collection[str], *, standalone: bool) -> str:
    v2 = "permission-v2" in capabilities if smart.scope_version == "auto" else smart.scope_version == "v2"
    scopes = ["launch/patient" if standalone else "launch", "openid", "fhirUser"]
    # SMART offers a standalone launch only offline_access, which is more than an hour's visit needs.
    if not standalone and "permission-online" in capabilities:
        scopes.append("online_access")
    scopes += [f"patient/{type_}.{'rs' if v2 else 'read'}" for type_ in TYPES]
    if smart.write:
        scopes += [f"patient/{type_}.{'c' if v2 else 'write'}" for type_ in WRITTEN_TYPES]
        # To find out whether a write that went unanswered reached the chart.
        scopes.append(f"patient/RiskAssessment.{'s' if v2 else 'read'}")
    return " ".join(scopes)


def allows(granted: str, type_: str, permission: str) -> bool:
    matches = filter(None, map(_SCOPE.fullmatch, granted.split()))
    return any(match[1] in ("*", type_) and permission in _V1.get(match[2], match[2]) for match in matches)


def readable(granted: str) -> frozenset[str]:
    return frozenset(type_ for type_ in TYPES if allows(granted, type_, _reading(type_)))
