"""What the hooks and the app share within one worker."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Annotated

from fastapi import Depends, Request

from cds_service.ehr.client import FhirClient, TokenSource
from cds_service.ehr.pool import Pool
from cds_service.site.keys import Keys
from cds_service.site.loading import Site
from cds_service.site.settings import EhrSettings, Settings
from cds_service.store.database import Store
from cds_service.web.bodies import Bodies


class PerMinute:
    """A limit on how often something may happen in one worker."""

    def __init__(self, most: int) -> None:
        self._times: deque[float] = deque(maxlen=most)

    def admit(self) -> bool:
        """Counts it, unless the last minute is full."""
        now = time.monotonic()
        if len(self._times) == self._times.maxlen and now - self._times[0] < 60:
            return False
        self._times.append(now)
        return True


@dataclass(frozen=True, slots=True)
class Service:
    settings: Settings
    public_url: str
    store: Store
    keys: Keys
    http: Pool  # for the EHRs' JWK Sets
    pools: dict[str, Pool]  # for FHIR, by EHR id: a slow one cannot use up another's connections
    # By the id of each EHR that has the app. Anyone can start a launch, so hooks share no connection with one.
    sign_in_pools: dict[str, Pool]
    launches: dict[str, PerMinute]
    sites: dict[str, Site]  # by EHR id
    now: Callable[[], datetime]  # dates assessments and records. Tokens expire by the real clock
    dev: bool  # no caller is authenticated, and only loopback is served or called
    bodies: Bodies = field(default_factory=Bodies)

    def today(self, ehr: EhrSettings) -> date:
        return self.now().astimezone(self.sites[ehr.id].zone).date()

    def fhir(
        self, ehr: EhrSettings, token: str | TokenSource | None, deadline: float | None = None
    ) -> FhirClient:
        return FhirClient(self.pools[ehr.id], ehr.fhir_base, token, self.settings.limits, deadline=deadline)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
