"""Writing to the chart: only on a click, and once however often it is clicked."""

import logging
from datetime import UTC, datetime, timedelta
from typing import Any

from cds_service.fhir_client import FhirClient, FhirError
from cds_service.logs import log
from cds_service.smart import problems, scopes
from cds_service.smart.session import Session

_REMEMBERED = timedelta(days=1)


async def save_once(session: Session, resource: dict[str, Any], identifier: dict[str, str]) -> None:
    """Raises a `Problem` unless the chart now holds the resource."""
    kind = resource["resourceType"]
    if not session.can_write(kind):
        raise problems.cannot_write(kind)
    name = ("written", session.ehr.id, session.grant.patient, kind, identifier["value"])
    until = datetime.now(UTC) + _REMEMBERED
    # Not every EHR honours If-None-Exist, so we keep our own note of what was sent.
    async with session.vault.lock(name):
        before = await session.vault.get(name, str)
        if before == "saved":
            return
        client = session.fhir()
        try:
            if not (before == "sent" and await _arrived(session, client, kind, identifier)):
                await session.vault.put(name, "sent", until)
                condition = f"identifier={identifier['system']}|{identifier['value']}"
                await client.create(resource, if_none_exist=condition)
        except FhirError as error:
            log("app-write-failed", logging.WARNING, ehr=session.ehr.id, type=kind, reason=str(error))
            raise problems.not_saved(kind, error.status) from None
        await session.vault.put(name, "saved", until)
    log("app-write", ehr=session.ehr.id, type=kind)


async def _arrived(session: Session, client: FhirClient, kind: str, identifier: dict[str, str]) -> bool:
    """An earlier attempt went unanswered. Did it reach the chart?"""
    if not scopes.allows(session.grant.access.scope, kind, "s"):
        return False
    found = await client.search(f"{kind}?patient={session.grant.patient}")
    return any(each.get("identifier") in (identifier, [identifier]) for each in found)
