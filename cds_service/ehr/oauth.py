"""SMART discovery and token requests, for the app (App Launch 2.2) and for screening (Backend Services)."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote
from weakref import WeakSet

import msgspec
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7523 import private_key_jwt_sign
from authlib.oauth2.rfc7523.client import ASSERTION_TYPE
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from cds_service.ehr.client import Reply, refusal_in, send
from cds_service.ehr.pool import Pool
from cds_service.files.encoding import json_as
from cds_service.site.addresses import resolve
from cds_service.site.keys import Keys
from cds_service.site.settings import Algorithm, SmartSettings

CONFIGURATION_PATH = "/.well-known/smart-configuration"
CALLBACK_PATH = "/smart/callback"
_MAX_BYTES = 1 << 20
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_ASSERTION_SECONDS = 240  # SMART allows 300; the rest is room for a server whose clock is behind


class Endpoints(msgspec.Struct):
    authorization_endpoint: str | None = None  # a server for backend services alone has none
    token_endpoint: str = ""
    issuer: str | None = None
    jwks_uri: str | None = None
    capabilities: list[str] = []
    # These are only hints, so one of the wrong shape must not spoil the rest. Read them with `listed`.
    scopes_supported: Any = None
    token_endpoint_auth_methods_supported: Any = None
    token_endpoint_auth_signing_alg_values_supported: Any = None


class Tokens(msgspec.Struct):
    access_token: str
    token_type: str
    expires_in: float | None = None
    scope: str | None = None
    refresh_token: str | None = None
    id_token: str | None = None
    patient: str | None = None
    tenant: str | None = None
    app_context: str | None = msgspec.field(default=None, name="appContext")


class NoBearerToken(Exception):
    """The token endpoint's response cannot be used. The message says why."""


def listed(hint: Any) -> list[str]:
    return [each for each in hint if isinstance(each, str)] if isinstance(hint, list) else []


def endpoints_in(reply: Reply, base: str) -> Endpoints:
    """With absolute addresses, which the caller must check. It is empty if this is no SMART configuration."""
    found = json_as(Endpoints, reply.body) or Endpoints()
    found.authorization_endpoint = resolve(f"{base}/", found.authorization_endpoint or "")
    found.token_endpoint = resolve(f"{base}/", found.token_endpoint)
    found.jwks_uri = resolve(f"{base}/", found.jwks_uri or "")
    return found


def authorize_url(
    endpoints: Endpoints,
    client_id: str,
    redirect_uri: str,
    fhir_base: str,
    *,
    scope: str,
    state: str,
    verifier: str,
    nonce: str,
    launch: str = "",
) -> str:
    url: str = prepare_grant_uri(
        str(endpoints.authorization_endpoint),
        client_id,
        "code",
        redirect_uri,
        scope,
        state,
        aud=fhir_base,
        code_challenge=create_s256_code_challenge(verifier),
        code_challenge_method="S256",
        nonce=nonce,
        launch=launch or None,
    )
    return url


def tokens_in(reply: Reply) -> Tokens:
    tokens = json_as(Tokens, reply.body, strict=False)  # some servers put expires_in in quotes
    if reply.status != 200 or not tokens or not tokens.access_token:
        raise NoBearerToken("The EHR's answer to the sign-in could not be read.")
    if tokens.token_type.lower() != "bearer":
        raise NoBearerToken("The EHR issued a kind of token that the app cannot use.")
    return tokens


def refuses_client(reply: Reply) -> bool:
    error = refusal_in(reply.body).error
    return error in ("invalid_client", "unauthorized_client") or (reply.status == 401 and not error)


def client_assertion(keys: Keys, client_id: str, token_url: str, algorithm: Algorithm) -> str:
    key = keys.signing_key(algorithm)
    return private_key_jwt_sign(key, client_id, token_url, algorithm, expires_in=_ASSERTION_SECONDS)


# The connection pools whose server wants HTTP Basic without percent-encoding. Each EHR's sign-ins have their own.
_unencoded: WeakSet[Pool] = WeakSet()


@dataclass(frozen=True)
class OAuthClient:
    """No outage is retried here. With neither an algorithm nor a secret, this is a public client."""

    http: Pool
    keys: Keys | None  # needed only with an algorithm
    client_id: str
    algorithm: Algorithm | None
    secret: str | None = field(default=None, repr=False)
    chosen_method: str = "auto"

    @classmethod
    def for_app(cls, http: Pool, keys: Keys | None, smart: SmartSettings) -> "OAuthClient":
        secret = smart.client_secret.get_secret_value() if smart.client_secret else None
        return cls(http, keys, smart.client_id, smart.private_key_jwt, secret, smart.client_secret_method)

    async def get(self, url: str) -> Reply:
        return await self._send("GET", url, {})

    async def request_tokens(self, url: str, grant_type: str, offered: Any = None, **fields: Any) -> Reply:
        """`offered` is the server's token_endpoint_auth_methods_supported."""
        if self.algorithm and self.keys:
            # An assertion is good for one use, so each attempt signs its own.
            assertion = client_assertion(self.keys, self.client_id, url, self.algorithm)
            body = prepare_token_request(
                grant_type, client_assertion_type=ASSERTION_TYPE, client_assertion=assertion, **fields
            )
            return await self._send("POST", url, _FORM, body)
        method = self.method(listed(offered))

        async def post(encoded: bool) -> Reply:
            auth = ClientAuth(self.client_id, self.secret, method, encoded)
            _, headers, body = auth.prepare(
                "POST", url, dict(_FORM), prepare_token_request(grant_type, **fields)
            )
            return await self._send("POST", url, dict(headers), body)

        encoded = self.http not in _unencoded
        reply = await post(encoded)
        # OAuth has HTTP Basic percent-encode the id and secret, but the SMART launcher does not decode them.
        both = f"{self.client_id}{self.secret}"
        two_spellings = method == "client_secret_basic" and both.isascii() and quote(both, safe="") != both
        if two_spellings and refuses_client(reply):
            other = await post(not encoded)
            if other.status == 200:
                (_unencoded.add if encoded else _unencoded.discard)(self.http)
            return reply if refuses_client(other) else other
        return reply

    def method(self, offered: list[str]) -> str:
        """How the client proves who it is, by OAuth's name for it."""
        if not self.secret:
            return "private_key_jwt" if self.algorithm else "none"
        if self.chosen_method != "auto":
            return self.chosen_method
        only_post = "client_secret_post" in offered and "client_secret_basic" not in offered
        return "client_secret_post" if only_post else "client_secret_basic"

    async def _send(self, method: str, url: str, headers: dict[str, str], body: str | None = None) -> Reply:
        headers = {"Accept": "application/json", **headers}
        return await send(self.http, method, url, max_bytes=_MAX_BYTES, headers=headers, content=body)
