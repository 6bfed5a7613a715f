"""An EHR's public keys, kept fresh in the background so that no call with a known key waits for them."""

import asyncio
import logging
import math
import time
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

import msgspec
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, RSAKey

from cds_service import logs
from cds_service.ehr.client import FhirError, send
from cds_service.ehr.pool import Pool
from cds_service.errors import UserError
from cds_service.files.encoding import json_as
from cds_service.site.settings import EhrSettings

KEYS_FRESH_SECONDS = 300  # how long a key that the EHR has withdrawn is still trusted
KEYS_STALE_SECONDS = 86_400  # how long keys outlast an outage of the EHR's JWK Set
RETRY_SECONDS = 60  # after a refresh that failed
REFETCH_SECONDS = 10  # between the reads that unknown keys prompt
_WAIT_SECONDS = 1.5  # for a call whose key is unknown. The read goes on without it
_FETCH_SECONDS = 15
_SHORTEST_RSA_BITS = 2048

MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)

PublicKeys = dict[str, RSAKey | ECKey]  # by kid


class _JwkSet(msgspec.Struct):
    keys: list[dict[str, Any]]


class TrustedKeys:
    """They are first read for the EHR's first call, then on a timer, and when a token names a new one."""

    def __init__(self, ehr: EhrSettings, http: Pool) -> None:
        self.ehr = ehr
        self._http = http
        self._keys: PublicKeys = {}
        self._read_at = self._next_search = -math.inf
        self._reading: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        if ehr.jwks_file:
            try:
                public_keys(ehr.jwks_file.read_bytes())
            except (OSError, ValueError) as error:
                raise UserError(f"cannot use jwks_file {ehr.jwks_file}: {error}") from None

    async def holding(self, kid: str) -> PublicKeys:
        """The keys, after an attempt to get this one if it is not among them."""
        now = time.monotonic()
        if now > self._read_at + KEYS_STALE_SECONDS:
            self._keys = {}
        if kid not in self._keys:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    while kid not in self._keys and (reading := self._reading or self._search(now)):
                        await asyncio.shield(reading)
        return self._keys

    def close(self) -> None:
        for pending in (self._timer, self._reading):
            if pending:
                pending.cancel()

    def _search(self, asked_at: float) -> asyncio.Task[None] | None:
        """This is rate-limited, or anyone could make us flood the EHR by inventing key ids."""
        if asked_at <= self._next_search:
            return None
        self._next_search = time.monotonic() + (REFETCH_SECONDS if self._timer else 0)
        self._refresh()
        return self._reading

    def _refresh(self) -> None:
        self.close()
        self._reading = asyncio.create_task(self._read())

    async def _read(self) -> None:
        pause = RETRY_SECONDS
        try:
            self._keys = public_keys(await self._download())
            self._read_at, pause = time.monotonic(), KEYS_FRESH_SECONDS
        except (FhirError, OSError, ValueError) as error:
            logs.log("jwks-unavailable", logging.ERROR, ehr=self.ehr.id, reason=str(error) or "timed out")
            self._next_search = time.monotonic() + REFETCH_SECONDS
        finally:
            self._reading = None
        self._timer = asyncio.get_running_loop().call_later(pause, self._refresh)

    async def _download(self) -> bytes:
        if self.ehr.jwks_file:
            return self.ehr.jwks_file.read_bytes()
        async with asyncio.timeout(_FETCH_SECONDS):
            reply = await send(self._http, "GET", str(self.ehr.jwks_url), max_bytes=1 << 20)
        if reply.status != 200:
            raise FhirError(f"the server answered {reply.status}")
        return reply.body


def public_keys(data: bytes) -> PublicKeys:
    """Keys of other kinds and uses may share the set, and are passed over."""
    if (listed := json_as(_JwkSet, data.removeprefix(BOM_UTF8))) is None:
        raise ValueError('it is not a JWK Set: {"keys": [...]}')
    keys: PublicKeys = {}
    for jwk in listed.keys:
        try:
            key = RSAKey.import_key(jwk) if jwk["kty"] == "RSA" else ECKey.import_key(jwk)
            weak = isinstance(key, RSAKey) and key.public_key.key_size < _SHORTEST_RSA_BITS
            if jwk.get("use", "sig") == "sig" and not weak:
                keys[jwk["kid"]] = key
        except MALFORMED:
            continue
    return keys
