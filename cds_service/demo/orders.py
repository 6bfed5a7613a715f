"""What a clinician can order in the demo EHR."""

from dataclasses import dataclass
from datetime import date

from cds_service.demo.examples import terms
from cds_service.demo.examples.writer import Concept, service_request
from cds_service.demo.records import Records, Resource


@dataclass(frozen=True)
class Orderable:
    what: Concept
    cancers: tuple[str, ...]


CATALOGUE = {
    "axillary-dissection": Orderable(terms.DISSECTION, ("breast",)),
    "sentinel-biopsy": Orderable(terms.SENTINEL_BIOPSY, ("breast", "melanoma")),
    "radiotherapy": Orderable(terms.RADIOTHERAPY, ("breast",)),
    "wide-excision": Orderable(terms.WIDE_EXCISION, ("melanoma",)),
}


def drafts_for(records: Records, patient: str, today: date) -> dict[str, Resource]:
    """A draft of each order that suits the patient's cancer, by its key in the catalogue."""
    for cancer in records.search("Condition", [("patient", patient)]):
        name = cancer.get("code", {}).get("text", "").lower()
        site = cancer.get("bodySite", [None])[0]
        drafts = {
            key: service_request(order.what, site, cancer, "draft", today.isoformat())
            | {"id": f"draft-{key}"}
            for key, order in CATALOGUE.items()
            if any(kind in name for kind in order.cancers)
        }
        if drafts:
            return drafts
    return {}
