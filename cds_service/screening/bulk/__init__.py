"""Screening's dealings with a FHIR server: Bulk Data export in, RiskAssessments and Tasks out."""

from cds_service.screening.bulk.export import exported
from cds_service.screening.bulk.writing import write_back

__all__ = ["exported", "write_back"]
