"""Calls to an EHR and to the addresses it hands out, and which of them get the token."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from cds_service.ehr import oauth, retry, scopes
from cds_service.ehr.bulk.pacing import Say, Waits
from cds_service.ehr.bulk.source import backend_of
from cds_service.ehr.bulk.tokens import Token, TokenRefused
from cds_service.ehr.client import FhirClient, Reply, describe, new_http, send, with_token
from cds_service.ehr.pool import Pool
from cds_service.errors import TryLater, UserError
from cds_service.site.addresses import may_call, origin_of, resolve
from cds_service.site.keys import Keys
from cds_service.site.settings import EhrSettings, Settings

# Makes one request to an address, with these headers.
Exchange = Callable[[str, Mapping[str, str]], Awaitable[Reply]]

READ_SECONDS = 300  # OpenEMR builds the whole export before it answers the kick-off
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HOPS = 5


class Server:
    def __init__(self, http: Pool, settings: Settings, ehr: EhrSettings, say: Say) -> None:
        self.http, self.base, self.limits, self.say = http, ehr.fhir_base, settings.limits, say
        self.backend = backend = backend_of(ehr)[1]
        self.waits = Waits(backend.wait_hours, say)
        self._oauth = oauth.OAuthClient(http, Keys(settings.state_dir), backend.client_id, backend.algorithm)

    async def discover(self) -> None:
        """Find the token endpoint, and how the server spells scopes."""
        address = self.base + oauth.CONFIGURATION_PATH
        reply = await self.waits.retried("Reading the SMART configuration", lambda: self._oauth.get(address))
        found = oauth.endpoints_in(reply, self.base)
        if not self.backend.token_url and not may_call(found.token_endpoint, self.base):
            raise UserError(
                f"{address} answered {reply.status} and names no https token_endpoint. "
                "Check fhir_base, or set token_url in [ehr.backend]."
            )
        self.use(found)

    def use(self, found: oauth.Endpoints) -> None:
        self._token_url = self.backend.token_url or found.token_endpoint
        self._v2 = scopes.uses_v2(self.backend.scope_version, found.capabilities)
        self._supported = oauth.listed(found.scopes_supported)

    def token(self, types: Collection[str], permissions: str, extra: Iterable[str] = ()) -> Token:
        """DocumentReference brings the scope to read Binary with it."""
        wanted = scopes.spelled(
            "system", [each for each in types if each != "DocumentReference"], permissions, v2=self._v2
        )
        if "DocumentReference" in types:
            wanted += scopes.for_documents("system", v2=self._v2)
        return Token(self._request_tokens, " ".join([*wanted, *extra]), self._supported)

    async def _request_tokens(self, scope: str) -> oauth.Tokens:
        request = partial(self._oauth.request_tokens, self._token_url, "client_credentials", scope=scope)
        reply = await self.waits.retried("Asking for a token", request)
        if reply.status >= 500 or reply.status in retry.BUSY:
            raise TryLater(f"The token endpoint answered {reply.status}. Run again to carry on.")
        if reply.status != 200:
            raise TokenRefused(
                f"The EHR refused a token ({describe(reply)}). Check that the client {self.backend.client_id} "
                f"is registered with the {self.backend.algorithm} key of `onco-cds keys jwks` and may have "
                f"these scopes: {scope}",
                reply,
                scope,
            )
        try:
            return oauth.tokens_in(reply)
        except oauth.NoBearerToken:
            raise UserError(f"{self._token_url} answered without a bearer token.") from None

    def rest(self, token: Token) -> FhirClient:
        return FhirClient(self.http, self.base, token, self.limits)

    def trusts(self, url: str) -> bool:
        return origin_of(url) in {origin_of(known) for known in (self.base, *self.backend.token_origins)}

    async def call(self, what: str, method: str, url: str, headers: Mapping[str, str], token: Token) -> Reply:
        """A request about an export, with retries."""

        async def exchange(url: str, more: Mapping[str, str]) -> Reply:
            options: dict[str, Any] = {"headers": {**headers, **more}, "timeout": READ_SECONDS}
            return await send(self.http, method, url, max_bytes=self.limits.body_mb << 20, **options)

        return await self.waits.retried(what, lambda: self.follow(exchange, url, token))

    async def follow(self, exchange: Exchange, url: str, token: Token | None) -> Reply:
        """One attempt, through any redirects."""
        self._check(url)
        if token and not self.trusts(url):
            scheme, host, port = origin_of(url) or ("", "", 0)
            raise UserError(
                f"The EHR wants its token sent to {scheme}://{host}:{port}. If that host is the EHR's own, "
                "add it to token_origins in [ehr.backend], and run again to carry on."
            )
        reply = await (with_token(partial(exchange, url), token) if token else exchange(url, {}))
        for _ in range(_HOPS):
            if reply.status not in _REDIRECTS:
                return reply
            url = self._check(resolve(url, reply.headers.get("location", "")))
            # Oracle Health redirects to a presigned address, which must not be sent the token.
            reply = await exchange(url, {})
            if reply.status in (401, 403) and token and self.trusts(url):
                reply = await with_token(partial(exchange, url), token)
        return reply

    def _check(self, url: str) -> str:
        if not may_call(url, self.base):
            # The address may be presigned, and so is not shown.
            raise UserError(
                "The EHR pointed to an address that is not https or not remote. It was not called."
            )
        return url


@asynccontextmanager
async def connect(settings: Settings, ehr: EhrSettings, say: Say) -> AsyncIterator[Server]:
    async with new_http() as http:
        server = Server(http, settings, ehr, say)
        await server.discover()
        yield server
