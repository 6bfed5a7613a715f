"""FHIR R4 in, as a `Chart` of dated and sourced facts; FHIR R4 out. No network, database or clock."""
