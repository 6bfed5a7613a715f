"""Adding a patient's stored answers to what was read from the EHR."""

from functools import partial

from cds_service.store import answers
from cds_service.store.database import Store
from fhir_mappings.chart.ownership import own_ids
from fhir_mappings.chart.record import Record
from fhir_mappings.fhir.resources import Resource


async def stored_answers(store: Store, ehr: str, record: Record) -> list[Resource]:
    """Those under any of her merged records. Raises `StoreDown`."""
    return await store.look_up(partial(answers.of_patient, ehr=ehr, patients=own_ids(record)))
