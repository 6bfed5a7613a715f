"""JSON to resources. One bad resource is set aside as `Broken`, and the others are still read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_args

import msgspec
from msgspec import Raw

from fhir_mappings.fhir.operation_outcomes import spoiled_in_search
from fhir_mappings.fhir.repairs import repaired
from fhir_mappings.fhir.resources import Bundle, Element, Link, OperationOutcome, Reference, Resource

# These are read where a site has them. No advice rests on their absence, so they are never reported as missing.
DOCUMENT_TYPES = ("DocumentReference", "Binary")
OPTIONAL_TYPES = frozenset({"EpisodeOfCare", *DOCUMENT_TYPES})
RESOURCE_TYPES: frozenset[str] = frozenset(kind.__name__ for kind in get_args(Resource)) - OPTIONAL_TYPES

Payload = Resource | Bundle | OperationOutcome

_TYPE = re.compile(rb'"resourceType"\s*:\s*"([A-Za-z]+)"')
_SUBJECT = re.compile(rb'"subject"\s*:\s*\{\s*"reference"\s*:\s*"([A-Za-z0-9/:._-]+)"')
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class NotFhir(ValueError):
    """The bytes are not JSON, or hold no FHIR resource. The message quotes none of them."""


@dataclass(frozen=True, slots=True)
class Broken:
    """A resource that could not be read. A type or subject of None means that it could be any."""

    type: str | None
    id: str
    subject: Reference | None
    message: str

    @property
    def report(self) -> str:
        return f"{f'{self.type}/{self.id}' if self.type and self.id else 'A resource'} was skipped: {self.message}"


@dataclass(slots=True)
class Page:
    """What one Bundle, array or single resource held."""

    resources: list[Resource] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    next_url: str | None = None
    total: int | None = None
    withheld: frozenset[str] = frozenset()  # the types that an OperationOutcome says may be incomplete


class _RawEntry(Element):
    full_url: str = ""
    resource: Raw = Raw()


class _RawBundle(Element):
    total: int | None = None
    link: tuple[Link, ...] | None = None
    entry: list[Raw] | None = None


class _Head(Element):
    resource_type: str


_payload = msgspec.json.Decoder(Payload)
_lenient = msgspec.json.Decoder(Payload, strict=False)
_head = msgspec.json.Decoder(_Head)


def decode_page(data: bytes | Raw) -> Page:
    """Read a Bundle, a JSON array of resources or one resource. Raises `NotFhir`."""
    try:
        return page_of(_payload.decode(data))
    except _UNREADABLE:
        pass
    try:
        page = Page()
        if bytes(memoryview(data)[:256]).lstrip().startswith(b"["):
            items = msgspec.json.decode(data, type=list[Raw])
            for item in items:
                _add_raw(page, item)
            if items and len(page.broken) == len(items) and not any(b.type for b in page.broken):
                raise NotFhir("no item of the array has a resourceType")
        else:
            _head.decode(data)
            _add_raw(page, data)
        return page
    except RecursionError:
        raise NotFhir("the JSON is nested too deeply") from None
    except UnicodeDecodeError:
        raise NotFhir("the text is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise NotFhir(str(error)) from None


def page_of(payload: Payload) -> Page:
    """For a caller that decoded a `Payload` as part of a larger document."""
    page = Page()
    _add(page, payload)
    return page


def decode_lines(lines: Iterable[bytes]) -> Page:
    """Read NDJSON lines. A broken one's message starts with its number, counted from 1."""
    page = Page()
    for number, line in enumerate(lines, 1):
        if line and not line.isspace():
            known = len(page.broken)
            _add_raw(page, line)
            page.broken[known:] = [
                Broken(b.type, b.id, b.subject, f"line {number}: {b.message}") for b in page.broken[known:]
            ]
    return page


def _add(page: Page, payload: Payload, full_url: str = "") -> None:
    if isinstance(payload, Bundle):
        _read_paging(page, payload.total, payload.link)
        for entry in payload.entry:
            resource = entry.resource
            if type(resource) is OperationOutcome:  # `isinstance` takes four times as long
                _read_outcome(page, resource)
            elif resource is not None:
                resource.full_url = entry.full_url
                page.resources.append(resource)
    elif isinstance(payload, OperationOutcome):
        _read_outcome(page, payload)
    else:
        payload.full_url = full_url
        page.resources.append(payload)


def _read_paging(page: Page, total: int | None, links: Iterable[Link]) -> None:
    page.total = total
    page.next_url = next((link.url for link in links if link.relation == "next" and link.url), page.next_url)


def _read_outcome(page: Page, outcome: OperationOutcome) -> None:
    for issue in outcome.issue:
        page.withheld |= spoiled_in_search(issue, RESOURCE_TYPES)


def _add_raw(page: Page, data: bytes | Raw, full_url: str = "") -> None:
    kind = None
    try:
        try:
            return _add(page, _payload.decode(data), full_url)
        except msgspec.ValidationError:
            kind = _head.decode(data).resource_type
        if kind == "Bundle":
            kind = None
            _add_entries(page, msgspec.json.decode(data, type=_RawBundle))
        elif kind in RESOURCE_TYPES or kind in OPTIONAL_TYPES or kind == "OperationOutcome":
            # Warehouses write nulls for absent elements and quote their numbers. Neither is ambiguous.
            tidy = msgspec.json.encode(repaired(_without_nulls(msgspec.json.decode(data))))
            _add(page, _lenient.decode(tidy), full_url)
    except _UNREADABLE as error:
        if kind == "OperationOutcome":
            page.withheld = RESOURCE_TYPES
        else:
            message = str(error) if isinstance(error, msgspec.DecodeError) else "not readable as JSON"
            page.broken.append(_broken(kind, data, message))
    return None


def _add_entries(page: Page, bundle: _RawBundle) -> None:
    _read_paging(page, bundle.total, bundle.link or ())
    for raw in bundle.entry or ():
        try:
            entry = msgspec.json.decode(raw, type=_RawEntry)
        except msgspec.ValidationError as error:
            page.broken.append(Broken(None, "", None, f"Bundle entry: {error}"))
            continue
        if entry.resource and entry.resource != Raw(b"null"):
            _add_raw(page, entry.resource, entry.full_url)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value


def _broken(kind: str | None, data: bytes | Raw, message: str) -> Broken:
    """Salvage whose resource it was, so that only that patient's facts become unknown."""
    identity, subject = "", None
    try:
        parts = msgspec.json.decode(data, type=dict[str, Raw])
        identity = str(msgspec.json.decode(parts.get("id", b'""')))
        if kind == "Patient":
            subject = Reference(reference=f"Patient/{identity}")
        elif named := parts.get("subject") or parts.get("patient"):
            subject = msgspec.json.decode(named, type=Reference)
    except _UNREADABLE:
        # A line that was cut short still says whose it is, unless two lines ran together.
        text = bytes(data)
        kinds, subjects = _TYPE.findall(text), _SUBJECT.findall(text)
        if len(kinds) == 1 and text.count(b'"subject"') == len(subjects) == 1:
            kind, subject = kinds[0].decode(), Reference(reference=subjects[0].decode())
    return Broken(kind, identity, subject, message)
