"""Making one search in a way that the server accepts, and remembering that way for the next call."""

import asyncio
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from cds_service.ehr.client import FhirClient, FhirError
from cds_service.ehr.pool import Pool
from fhir_mappings.fhir.decode import Page
from fhir_mappings.fhir.operation_outcomes import OFTEN_UNSUPPORTED, words_of
from fhir_mappings.fhir.resources import Issue

# IIS, which fronts Epic, refuses a query of over 2,048 bytes by default. The rest is room for paging.
_LONGEST_QUERY = 1800
# After this the plain search is tried again, so that an upgrade or a passing fault hides nothing for long.
REMEMBERED_SECONDS = 900
_INVALID = (400, 422)
_COUNT = re.compile(r"&_count=\d+")


@dataclass(frozen=True, slots=True)
class _RequiredParameter:
    """A parameter without which some servers will not search a type."""

    parameter: str
    # These are tried in order. Each holds the parameter's value for one or more searches.
    attempts: tuple[tuple[str, ...], ...]
    optional: frozenset[str] = frozenset()  # values that a server may refuse because it has no such records
    refusals: tuple[int, ...] = _INVALID  # the statuses that may mean that it is missing


_EPIC_CATEGORIES = ("laboratory", "vital-signs", "social-history", "survey", "exam", "imaging")
_REQUIRED = {
    # Every intent but proposal and option, which are not read. athena demands one, and knows only the first two.
    "MedicationRequest": _RequiredParameter(
        "intent",
        (("order,plan,original-order,reflex-order,filler-order,instance-order",), ("order,plan",)),
        refusals=(*_INVALID, 403),
    ),
    # Epic refuses the last three of FHIR's nine categories.
    "Observation": _RequiredParameter(
        "category",
        (
            (",".join((*_EPIC_CATEGORIES, "procedure", "therapy", "activity")),),
            (",".join(_EPIC_CATEGORIES),),
            _EPIC_CATEGORIES,
        ),
        optional=frozenset({"survey", "exam", "imaging"}),
    ),
    # US Core's category for every kind of note and report.
    "DocumentReference": _RequiredParameter("category", (("clinical-note",),)),
    # US Core's three categories, and Epic's own for past illnesses.
    "Condition": _RequiredParameter(
        "category",
        (("problem-list-item", "encounter-diagnosis", "health-concern", "medical-history"),),
        optional=frozenset({"health-concern", "medical-history"}),
    ),
}


@dataclass(frozen=True, slots=True)
class _Way:
    """How to search a type. With no values there is no search to make: the server keeps no such records."""

    values: tuple[str, ...] = ("",)  # of the demanded parameter. The blank leaves it out
    attempts: int = 0  # how many of the demand's attempts have been used
    counted: bool = True  # whether to ask for a page size


_PLAIN = _Way()
# By connection pool (each EHR has its own), then FHIR base and type: the way that worked, and until when.
_learnt: WeakKeyDictionary[Pool, dict[tuple[str, str], tuple[_Way, float]]] = WeakKeyDictionary()


def _recall(client: FhirClient, kind: str) -> _Way:
    way, until = _learnt.get(client.http, {}).get((client.base, kind), (_PLAIN, 0))
    return way if time.monotonic() < until else _PLAIN


def _remember(client: FhirClient, kind: str, way: _Way) -> None:
    _learnt.setdefault(client.http, {})[client.base, kind] = (way, time.monotonic() + REMEMBERED_SECONDS)


def is_unsupported(client: FhirClient, kind: str, error: FhirError) -> bool:
    """Only for types that the advice can do without. For any other, a refusal leaves the type unknown."""
    learnt = _learnt.get(client.http, {}).get((client.base, kind))
    if learnt and learnt[0].values:
        return False  # it has answered this search before
    said = any(issue.code == "not-supported" for issue in error.issues) or _mention(error.issues, "supported")
    return kind in OFTEN_UNSUPPORTED and (error.status in (404, 405, 501) or (error.status == 400 and said))


def note_unsupported(client: FhirClient, kind: str) -> None:
    _remember(client, kind, _Way(values=()))


def names_a_demand(kind: str, issues: Iterable[Issue]) -> bool:
    """Whether a refusal is about a parameter that `search_into` can add or leave out."""
    demand = _REQUIRED.get(kind)
    return _mention(issues, "_count", *([demand.parameter] if demand else []))


def _mention(issues: Iterable[Issue], *words: str) -> bool:
    return any(word in words_of(issue).lower() for issue in issues for word in words)


async def search_into(pages: list[Page], client: FhirClient, kind: str, query: str) -> None:
    """Fill `pages` with the results. After a `FhirError` they hold what was read, and one is unfinished."""
    way = known = _recall(client, kind)
    demand = _REQUIRED.get(kind)
    while True:
        started = [
            (value, Page(next_url=f"{client.base}/{part}"))
            for value in way.values
            for part in _split(_with_parameters(query, demand, value, way.counted))
        ]
        pages[:] = [page for _, page in started] or [Page()]
        errors = await asyncio.gather(*(_read(client, page, kind) for _, page in started))
        failed = [(value, page, error) for (value, page), error in zip(started, errors, strict=True) if error]
        answered = len(failed) < len(started)
        if answered and demand:
            absent = {value for value, _, error in failed if _has_none(error)} & demand.optional
            absent -= {value for value, page in started if page.resources}
            pages[:] = [page for value, page in started if value not in absent]
            failed = [each for each in failed if each[0] not in absent]
            way = replace(way, values=tuple(value for value in way.values if value not in absent))
        if answered and (way != known or kind in OFTEN_UNSUPPORTED):
            _remember(client, kind, way)
        if not failed:
            return
        # A search that began well and then broke off was not refused for its parameters.
        begun = answered or any(page.resources or page.broken for page in pages)
        error = failed[0][2]
        if begun or not (another := _another_way(way, demand, error)):
            raise error
        way = another


def _has_none(error: FhirError) -> bool:
    """Epic also answers 400 for a category that it has, when the client is not authorized for it."""
    return error.status in _INVALID and not _mention(error.issues, "authoriz")


def _another_way(way: _Way, demand: _RequiredParameter | None, error: FhirError) -> _Way | None:
    if way.counted and error.status in _INVALID and _mention(error.issues, "_count"):
        return replace(way, counted=False)
    if not demand or way.attempts == len(demand.attempts):
        return None
    if error.status in demand.refusals or (error.status == 403 and _mention(error.issues, demand.parameter)):
        return replace(way, values=demand.attempts[way.attempts], attempts=way.attempts + 1)
    return None


async def _read(client: FhirClient, page: Page, kind: str) -> FhirError | None:
    try:
        await client.read_remaining(page, kind)
    except FhirError as error:
        return error
    return None


def _with_parameters(query: str, demand: _RequiredParameter | None, value: str, counted: bool) -> str:
    query = query if counted else _COUNT.sub("", query)
    return f"{query}&{demand.parameter}={value}" if demand and value else query


def _split(query: str) -> list[str]:
    """Searches that together match the same, each with a part of the list of codes short enough for a URL."""
    listed = re.search(r"(?<=[?&](?:code|type)=)[^&]+", query)
    if len(query) <= _LONGEST_QUERY or not listed:
        return [query]
    before, after = query[: listed.start()], query[listed.end() :]
    parts: list[str] = []
    for code in listed[0].split(","):  # a comma within a code is percent-encoded
        if parts and len(before + parts[-1] + code + after) < _LONGEST_QUERY:
            parts[-1] += f",{code}"
        else:
            parts.append(code)
    return [before + part + after for part in parts]
