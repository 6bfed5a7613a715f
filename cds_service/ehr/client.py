"""The one FHIR client, for the hooks, the app and screening. It calls its own base and nothing else."""

import asyncio
import re
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from cds_service.ehr import retry
from cds_service.ehr.pool import Pool
from cds_service.ehr.validation import reason_not_to_send
from cds_service.files.encoding import json_as
from cds_service.site.addresses import is_loopback, is_under, resolve
from cds_service.site.settings import Limits
from fhir_mappings.fhir.decode import NotFhir, Page, decode_page
from fhir_mappings.fhir.resources import Issue, Link

# Gives an access token. It is called with True after a 401, to ask for a new one.
TokenSource = Callable[[bool], Awaitable[str]]
T = TypeVar("T", bound="Outcome")

FHIR_JSON = "application/fhir+json"
LARGE_BYTES = 4 << 20  # work on a body this large leaves the event loop, so that other calls go on
_BYTES_PER_VALUE = 16  # real FHIR averages about twice this
_REFUSAL_BYTES = 1 << 16
_GZIP_OR_ZLIB = zlib.MAX_WBITS + 32
_CODINGS = frozenset({"gzip", "x-gzip", "deflate", "br", "zstd", "compress"})
_PASSING = retry.BUSY | {500}


class FhirError(Exception):
    """A call failed. The message holds no address, token or chart text, so it may be logged or shown."""

    def __init__(self, message: str, status: int | None = None, issues: Sequence[Issue] = ()) -> None:
        super().__init__(message)
        self.status = status  # None when the server gave no usable answer
        self.issues = issues  # the server's own words, which may quote a chart: never log them


class Unusable(FhirError):
    """The server answered, but not with the FHIR that was asked for."""


class OutsideBase(FhirError):
    """The server linked to an address that we do not call."""


class OverLimit(FhirError):
    """The answer is larger than `[limits]` allows."""


class InvalidResource(FhirError):
    """We did not send it. Its status is the 422 that a server would have given."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes


Outcome = Reply | FhirError


class Refusal(msgspec.Struct):
    """What a server says is wrong, as an OperationOutcome or as an OAuth error."""

    issue: tuple[Issue, ...] = ()
    error: str = ""
    error_description: str = ""

    @property
    def words(self) -> str:
        words = [self.error, self.error_description]
        for issue in self.issue:
            words += [issue.diagnostics, issue.details.text if issue.details else ""]
        return "; ".join(filter(None, words))


def new_http(*, loopback_only: bool = False) -> Pool:
    return Pool(_refuse_remote) if loopback_only else Pool()


async def _refuse_remote(request: httpx.Request) -> None:
    if not is_loopback(str(request.url)):
        raise FhirError("--dev calls only localhost")


def too_many_values(body: bytes, limits: Limits) -> bool:
    """Millions of tiny values fit within the size limit, and would take many times their size to read."""
    most = (limits.body_mb << 20) // _BYTES_PER_VALUE
    # A value and its comma take two bytes at least, so a smaller body need not be counted.
    return len(body) > 2 * most and body.count(b",") + body.count(b"{") // 2 > most


def decode_bundle(data: bytes | msgspec.Raw, most_entries: int) -> Page:
    """A search's results. Anything but a Bundle raises `NotFhir`, so it cannot pass for "no matches"."""
    if (outline := json_as(_BundleOutline, data)) is None:
        raise NotFhir("expected a Bundle")
    if len(outline.entry or ()) > most_entries:
        raise NotFhir("too many entries")
    return decode_page(data)


def refusal_in(body: bytes) -> Refusal:
    return (json_as(Refusal, body) if len(body) <= _REFUSAL_BYTES else None) or Refusal()


def issues_in(body: bytes) -> Sequence[Issue]:
    return refusal_in(body).issue


def describe(reply: Reply) -> str:
    """The status and the server's words. Use it only for a reply about the client, as others may quote a chart."""
    words = "".join(letter if letter.isprintable() else " " for letter in refusal_in(reply.body).words[:300])
    return f"{reply.status}: {words}" if words else str(reply.status)


def encode_query(**terms: str) -> str:
    """Every value percent-encoded: the SMART launcher's proxy turns // into /, and Tomcat refuses a raw |."""
    return urlencode(terms, quote_via=quote)


def _encoded_link(link: str) -> str:
    """A server may echo our search in its next link with the values decoded. The rest is left as it came."""
    address, mark, query = link.partition("?")
    return address + mark + quote(query, safe="%!$&'()*+,/:;=?@").replace("//", "%2F%2F")


async def send(http: Pool, method: str, url: str, *, max_bytes: int, **options: Any) -> Reply:
    """One call, of any status, with a bound on the answer's size, both as it arrives and once inflated."""
    try:
        async with http.stream(method, url, **options) as response:
            if (body := await _body_of(response, max_bytes)) is None:
                raise OverLimit("the server's answer is too large", response.status_code)
            return Reply(response.status_code, response.headers, body)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise FhirError(f"the server did not answer ({type(error).__name__})") from None


async def _body_of(response: httpx.Response, max_bytes: int) -> bytes | None:
    """None if it is too large. An exception raised from here would keep what was read in memory."""
    arrived = bytearray()
    # Undecoded, because httpx inflates each chunk in full, which can be a thousand times its size.
    async for chunk in response.aiter_raw():
        arrived += chunk
        if len(arrived) > max_bytes:
            return None
    named = response.headers.get("content-encoding", "").lower().replace(",", " ").split()
    if not arrived or _CODINGS.isdisjoint(named):  # some servers put a character set in that header
        return bytes(arrived)
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    with suppress(zlib.error):
        body = inflater.decompress(arrived, max_bytes + 1)
        if len(body) > max_bytes:
            return None
        if inflater.eof and not inflater.unused_data.strip(b"\0\r\n"):
            return body
        del body
    raise httpx.DecodingError("it is damaged, or compressed in a way that we did not ask for")


async def outcome_of(call: Awaitable[Reply]) -> Outcome:
    try:
        return await call
    except FhirError as error:
        return error


async def with_token(call: Callable[[dict[str, str]], Awaitable[T]], token: TokenSource) -> T:
    """Make the call with an Authorization header. After a 401, make it once more with a new token."""
    sent = await token(False)
    reply = await call({"Authorization": f"Bearer {sent}"})
    if reply.status == 401:
        fresh = await token(await token(False) == sent)  # another call may have renewed it meanwhile
        reply = await call({"Authorization": f"Bearer {fresh}"})
    return reply


class FhirClient:
    """Cheap to make: one per hook call, app request or job, over a shared pool."""

    def __init__(
        self,
        http: Pool,
        base: str,
        token: str | TokenSource | None,
        limits: Limits,
        *,
        deadline: float | None = None,
    ) -> None:
        """`deadline` is a `time.monotonic()` for all calls together. Without it, each call has a minute."""
        self.base = base.rstrip("/")
        self.limits = limits
        self.http = http
        self._token = token
        self._deadline = deadline

    @property
    def out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    async def request(
        self,
        method: str,
        target: str,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        max_bytes: int | None = None,
    ) -> Reply:
        """A 2xx reply, or `FhirError`. `target` is relative to the base, or an address under it."""
        url = target if re.match(r"[A-Za-z][\w+.-]*:|/", target) else f"{self.base}/{target}"
        if not is_under(url, self.base):
            raise OutsideBase("the address is outside this EHR's FHIR base")
        deadline = self._deadline or time.monotonic() + 60
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                most = max_bytes or self.limits.body_mb << 20
                return await self._keep_trying(method, url, body, headers or {}, deadline, most)
        except TimeoutError:
            raise FhirError("the FHIR server did not answer in time") from None

    async def _keep_trying(
        self,
        method: str,
        url: str,
        body: bytes | None,
        extra: Mapping[str, str],
        deadline: float,
        max_bytes: int,
    ) -> Reply:
        headers = {"Accept": FHIR_JSON, **({"Content-Type": FHIR_JSON} if body else {}), **extra}
        # A POST that went unanswered may have worked, and sending it again could make a duplicate.
        repeatable = method != "POST"

        async def call(authorization: dict[str, str]) -> Outcome:
            options = {"content": body, "headers": headers | authorization}
            return await outcome_of(send(self.http, method, url, max_bytes=max_bytes, **options))

        async def attempt() -> Outcome:
            if callable(self._token):
                return await with_token(call, self._token)
            return await call({"Authorization": f"Bearer {self._token}"} if self._token else {})

        def least_wait(outcome: Outcome) -> float | None:
            if isinstance(outcome, FhirError):
                return 0 if repeatable and outcome.status is None else None
            passing = outcome.status == 429 or (repeatable and outcome.status in _PASSING)
            return retry.retry_after(outcome.headers) if passing else None

        def give_up_if_late(outcome: Outcome, seconds: float) -> None:
            if time.monotonic() + seconds >= deadline:
                raise _failure(outcome)

        last = await retry.retried(
            attempt, retry.FHIR_CALL, least_wait=least_wait, before_wait=give_up_if_late
        )
        if isinstance(last, Reply) and 200 <= last.status < 300:
            return last
        raise _failure(last)

    async def read(self, target: str, decode: Callable[[bytes], Page] = decode_page) -> Page:
        """One resource, or one page of a search."""
        body = (await self.request("GET", target)).body
        try:
            if too_many_values(body, self.limits):
                raise OverLimit("the server's answer cannot be used: too many JSON values")
            return await asyncio.to_thread(decode, body) if len(body) > LARGE_BYTES else decode(body)
        except NotFhir as error:
            raise Unusable(f"the server's answer cannot be used: {error}") from None

    async def read_remaining(self, page: Page, kind: str) -> None:
        """Follow `page.next_url` to a search's end. After `FhirError`, the page keeps what was read."""
        seen: set[str] = set()
        while page.next_url:
            entries = len(page.resources) + len(page.broken)
            decode = partial(decode_bundle, most_entries=self.limits.entries - entries)
            more = await self.read(self._next(page.next_url, kind, seen, entries), decode)
            page.resources += more.resources
            page.broken += more.broken
            page.withheld |= more.withheld
            page.next_url = more.next_url
            page.total = more.total if page.total is None else page.total

    async def search(self, query: str) -> list[dict[str, Any]]:
        """Every match as plain JSON, for types that the models do not read. All pages, or `FhirError`."""
        kind, target = query.partition("?")[0], query
        found: list[dict[str, Any]] = []
        seen = {query}
        while True:
            if (bundle := json_as(_PlainBundle, (await self.request("GET", target)).body)) is None:
                raise FhirError("the server's answer is not a FHIR Bundle")
            found += [entry.resource for entry in bundle.entry if entry.resource.get("resourceType") == kind]
            link = next((link.url for link in bundle.link if link.relation == "next"), None)
            if not link:
                return found
            target = self._next(link, kind, seen, len(found))

    def _next(self, link: str, kind: str, seen: set[str], entries: int) -> str:
        if link in seen or len(seen) >= self.limits.pages or entries > self.limits.entries:
            raise OverLimit("the search has too many pages")
        seen.add(link)
        if not (url := resolve(f"{self.base}/{kind}", _encoded_link(link))):
            raise Unusable("the search's next link is not an address")
        return url

    async def create(self, resource: Mapping[str, Any], *, if_none_exist: str | None = None) -> None:
        """POST it once. `if_none_exist` is from `encode_query`.

        After a `FhirError` with no status or a 5xx, the resource may exist: search before trying again.
        """
        if reason := await reason_not_to_send(resource):
            raise InvalidResource(reason, 422)
        await self.request(
            "POST",
            resource["resourceType"],
            body=msgspec.json.encode(resource),
            headers={"If-None-Exist": if_none_exist} if if_none_exist else None,
        )


def _failure(outcome: Outcome) -> FhirError:
    if isinstance(outcome, FhirError):
        return outcome
    return FhirError(f"the FHIR server answered {outcome.status}", outcome.status, issues_in(outcome.body))


class _PlainEntry(msgspec.Struct):
    resource: dict[str, Any] = {}


class _IsBundle(msgspec.Struct, rename="camel"):
    resource_type: Literal["Bundle"]


class _BundleOutline(_IsBundle):
    entry: list[msgspec.Raw] | None = None


class _PlainBundle(_IsBundle):
    link: list[Link] = []
    entry: list[_PlainEntry] = []
