"""The connections for outgoing calls. They follow no redirect, and carry no cookie from one user to the next."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, Self

import httpx

_CALLS_AT_ONCE = 64


class Pool:
    """Lends each call a client of its own, and makes it wait here while there are too many.

    One shared client would poll all its connections twice for every call, which took a third of the CPU. And in
    its queue, a call that meets its deadline can keep a connection for ever, so that a spell of slowness at the
    EHR would disable it until a restart.
    """

    def __init__(self, *checks: Callable[[httpx.Request], Awaitable[None]]) -> None:
        """Each check sees a request before it is sent, and may raise."""
        self._new_client = partial(
            httpx.AsyncClient,
            verify=httpx.create_ssl_context(),  # shared, since it is slow to load
            timeout=httpx.Timeout(30, connect=10),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            headers={"User-Agent": "onco-cds", "Accept-Encoding": "gzip"},
            # Calls to loopback may be plain http, so they never go by way of HTTP_PROXY.
            mounts=dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]")),
            event_hooks={"request": list(checks)},
        )
        self._idle = [self._new_client()]  # so that a fault in the proxy's address shows at the start
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE)

    @asynccontextmanager
    async def stream(self, method: str, url: str, **options: Any) -> AsyncIterator[httpx.Response]:
        async with self._turns:
            # The last one that was used is the likeliest to have its connection still open.
            client = self._idle.pop() if self._idle else self._new_client()
            try:
                async with client.stream(method, url, **options) as response:
                    yield response
            except BaseException:
                # If a call is cancelled as it connects, the client neither uses that connection nor closes it.
                await client.aclose()
                raise
            self._idle.append(client)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
