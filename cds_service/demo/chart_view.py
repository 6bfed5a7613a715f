"""A chart as the demo EHR shows it. Like any EHR it reads its own resources, and knows no risk model."""

from dataclasses import dataclass
from datetime import date

from dateutil.relativedelta import relativedelta

from cds_service.demo.records import Resource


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
