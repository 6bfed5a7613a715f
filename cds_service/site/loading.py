"""One site's codes, options and models: everything that an assessment needs besides the chart."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from pathlib import Path

from cards.engine.options import Options
from cards.engine.orders import ORDERS
from cards.engine.pathway import PATHWAYS, models_of, services
from cds_service.errors import UserError
from cds_service.site.settings import EhrSettings, Settings
from fhir_mappings.chart.build import build_chart
from fhir_mappings.chart.chart import Chart
from fhir_mappings.chart.record import Record
from fhir_mappings.readers.attachments import PDF_SECONDS
from fhir_mappings.terminology.codes import Codes, Row, fault_in_row, order_concept
from risk_models.site import SiteModel, SiteModelError, load_site_model


@dataclass(frozen=True, slots=True)
class Site:
    codes: Codes
    options: Options
    zone: tzinfo
    silent: frozenset[str]  # models that are assessed and recorded, but shown to nobody
    mrn_system: str = ""  # of the record number; without it, the identifier typed MR is used

    def today(self) -> date:
        return datetime.now(self.zone).date()

    def chart(self, record: Record, as_of: date) -> Chart:
        deadline = time.thread_time() + PDF_SECONDS  # for all her PDFs together
        record = replace(record, out_of_time=lambda: time.thread_time() > deadline)
        return build_chart(record, as_of, self.codes, self.zone, self.mrn_system)


def load_site(settings: Settings, ehr: EhrSettings | None, *, allow_synthetic: bool = False) -> Site:
    codes = Codes.standard()
    for path in (settings.code_map, ehr.code_map if ehr else None):
        if path:
            codes = codes.with_site_map(_code_map(path))
    if ehr and ehr.order_codes:
        if unknown := ehr.order_codes.keys() - ORDERS.keys():
            raise UserError(f"order_codes: {min(unknown)} is not one of {', '.join(ORDERS)}")
        # An order placed under the site's own code must be recognised, or it would be suggested again.
        codes = codes.with_site_map(
            (order_concept(key), order.system, order.code) for key, order in ehr.order_codes.items()
        )
    silent = _silent_models(ehr) if ehr else frozenset()
    site_models = _site_models(settings.site_models, allow_synthetic)
    options = Options(settings.windows, site_models, settings.model_versions, silent)
    mrn_system = (ehr and ehr.mrn_system) or settings.mrn_system or ""
    return Site(codes, options, settings.zone, silent, mrn_system)


def _silent_models(ehr: EhrSettings) -> frozenset[str]:
    """A misspelt pathway would otherwise go live unnoticed."""
    known = [*services(), *PATHWAYS]
    if unknown := sorted(set(ehr.silent).difference(known)):
        raise UserError(
            f"settings: silent, for {ehr.id}, has {', '.join(unknown)}. Choose from {', '.join(known)}"
        )
    return frozenset(model for name in ehr.silent for model in models_of(name) or (name,))


def _code_map(path: Path) -> Iterator[Row]:
    from cds_service.files.tables import ROUNDED, WAS_ROUNDED, read_table
    from fhir_mappings.terminology.meanings import SEARCHED_BY_CODE, UnknownConcept, concept_named

    columns = ("concept", "system", "code")
    table = read_table(path, required=list(columns))
    with table.checking():
        for row, (name, system, code) in enumerate(zip(*map(table.texts, columns), strict=True)):
            if not name:
                continue  # a line of `readiness`'s file that nobody filled in
            try:
                concept = concept_named(name)
            except UnknownConcept as error:
                table.refuse(row, "concept", str(error))
                continue
            if not system or not code:
                table.refuse(row, "code" if system else "system", "is blank")
            elif ROUNDED.fullmatch(code):
                table.refuse(row, "code", WAS_ROUNDED)
            elif fault := fault_in_row(system, code):
                table.refuse(row, "code", fault)
            elif code.endswith("*") and concept.kind in SEARCHED_BY_CODE:
                table.refuse(
                    row, "code", f"is a prefix, and an EHR is asked for {concept.name} by whole codes"
                )
            yield concept.name, system, code


def _site_models(paths: list[Path], allow_synthetic: bool) -> dict[str, SiteModel]:
    models: dict[str, SiteModel] = {}
    for path in paths:
        try:
            model = load_site_model(path.read_bytes(), allow_synthetic=allow_synthetic)
        except OSError as error:
            raise UserError(f"cannot read the site model {path}: {error.strerror}") from None
        except SiteModelError as error:
            raise UserError(f"cannot use the site model {path}: {error}") from None
        if models.setdefault(model.model, model) is not model:
            raise UserError(f"site_models has two models of {model.model}: remove one")
    return models
