"""Calls that are made once, within a time limit, and whose failure is put in an engineer's words."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import httpx

from cds_service.checking.findings import Finding, Stop, failed
from cds_service.ehr import retry
from cds_service.ehr.client import FhirError, Reply, describe, send
from cds_service.ehr.pool import Pool

T = TypeVar("T")

_MAX_BYTES = 32 << 20  # a CapabilityStatement can run to megabytes

NOT_FHIR = "Check fhir_base, and that no proxy or sign-in page answers in the FHIR server's place."


@dataclass(frozen=True, slots=True)
class Calls:
    http: Pool
    seconds: float

    async def get(self, step: str, url: str, setting: str, accept: str = "application/json") -> Reply:
        """Raises `Stop` if there is no answer, or the server is failing."""
        call = send(self.http, "GET", url, max_bytes=_MAX_BYTES, headers={"Accept": accept}, timeout=None)
        return unless_down(step, url, await self.limited(step, url, setting, call))

    async def limited(self, step: str, url: str, setting: str, call: Awaitable[T]) -> T:
        """`setting` is the one that gave the address."""
        try:
            async with asyncio.timeout(self.seconds):
                return await call
        except (FhirError, TimeoutError) as error:
            if isinstance(error, FhirError) and (error.status or 0) >= 300:
                raise  # it did answer
            raise Stop(self._unanswered(step, url, setting, error)) from None

    def _unanswered(self, step: str, url: str, setting: str, error: Exception) -> Finding:
        host, key = urlsplit(url).netloc, setting.rpartition(".")[2]
        for cause in _causes(error):
            if isinstance(cause, ssl.SSLCertVerificationError):
                fix = f"For a private certificate authority, set SSL_CERT_FILE. Otherwise check {key}."
                return failed(
                    step, f"The certificate of {host} is not trusted: {cause.verify_message}.", fix, setting
                )
            if isinstance(cause, ssl.SSLError):
                fix = f"Check the scheme and port of {key}."
                return failed(step, f"{host} does not speak TLS as expected ({cause.reason}).", fix, setting)
            if isinstance(cause, socket.gaierror):
                fix = f"Check the host in {key}. If this machine needs a proxy, set HTTPS_PROXY."
                return failed(step, f"The name {host} cannot be resolved.", fix, setting)
            if isinstance(cause, httpx.ProxyError):
                return failed(
                    step, f"The proxy refused a connection to {host}.", "Check HTTPS_PROXY and NO_PROXY."
                )
            if isinstance(cause, ConnectionRefusedError):
                fix = f"Check the host and port of {key}, and that the server is running."
                return failed(step, f"{host} refused the connection.", fix, setting, outage=True)
        late = isinstance(error, TimeoutError)
        what = f"gave no answer in {self.seconds:g} s" if late else f"could not be reached: {error}"
        fix = f"Check {key}, and that the firewall or HTTPS_PROXY lets this machine reach {host}."
        return failed(
            step, f"{_shown(url)} {what}.", fix + " --timeout waits longer." * late, setting, outage=True
        )


def is_outage(error: FhirError) -> bool:
    return error.status is None or error.status in retry.BUSY or error.status >= 500


def unless_down(step: str, url: str, reply: Reply) -> Reply:
    if reply.status in retry.BUSY or reply.status >= 500:
        fix = "The server is failing or busy. Try again, then ask the team that runs it."
        raise Stop(failed(step, answered(url, reply), fix, outage=True))
    return reply


def answered(url: str, reply: Reply, wanted: str = "") -> str:
    """What came back instead of what was wanted. It quotes the server, so it is not for a reply about a chart."""
    if location := reply.headers.get("location"):
        return f"{_shown(url)} redirects to {_shown(location)}, and redirects are not followed."
    if reply.status == 200:
        page = "html" in reply.headers.get("content-type", "")
        return f"{_shown(url)} is {'a web page, ' * page}not {wanted}."
    return f"{_shown(url)} answered {describe(reply).rstrip('.')}."


def _shown(url: str) -> str:
    return url.partition("?")[0][:200]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """`FhirError` keeps its message fit for a log, but what caused it is still attached."""
    while error:
        yield error
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = inner or error.__cause__ or error.__context__
