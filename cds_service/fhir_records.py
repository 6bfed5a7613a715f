"""One patient's record: what was prefetched, completed from the FHIR server."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cds_service.fhir_client import FhirClient, FhirError
from fhir_mappings import needs
from fhir_mappings.codes import Codes
from fhir_mappings.decode import Page
from fhir_mappings.record import Record
from fhir_mappings.resources import Medication

# IIS, which fronts Epic, refuses a query of over 2,048 bytes by default. The rest is room for paging.
_LONGEST_QUERY = 1800
_DRUG_READERS = 8
_DRUG = re.compile(r"(https?://[^?#]+/)?Medication/[\w.-]+(/_history/[\w.-]+)?")


@dataclass(frozen=True, slots=True)
class Fetched:
    record: Record
    failures: list[FhirError]


async def read_record(
    client: FhirClient | None,
    patient_id: str,
    codes: Codes,
    prefetched: Mapping[str, Page] | None = None,
    *,
    drafts: Page | None = None,
    selected: frozenset[str] | None = None,
    base: str = "",
) -> Fetched:
    """Never raises: a type that failed, was cut short or was withheld is left out of `Record.complete`.

    `prefetched` is by `Search.key`. With no client, it is all there is.
    """
    drafts = drafts or Page()
    searches = needs.searches(codes)
    pages = {key: [page] for key, page in (prefetched or {}).items()}
    failures: list[FhirError] = []
    if client:
        reads = []
        for search in searches:
            if search.key not in pages:
                queries = split_query(search.query(patient_id))
                pages[search.key] = [Page(next_url=f"{client.base}/{query}") for query in queries]
            for page in pages[search.key]:
                if page.next_url:
                    reads.append(_read_on(client, page, search, failures))
        if reads:
            await asyncio.gather(*reads)

    resources, broken, incomplete = [], list(drafts.broken), set()
    for search in searches:
        found = pages.get(search.key, [])
        if not found or not all(_is_whole(page, search.type) for page in found):
            incomplete.add(search.type)
        for page in found:
            resources += page.resources
            broken += page.broken
    if client and (references := needs.unresolved_drugs([*resources, *drafts.resources])):
        resources += (await read_drugs(client, references, failures)).resources
    record = Record(
        patient_id,
        resources,
        frozenset(needs.TYPES) - incomplete,
        broken,
        drafts.resources,
        selected,
        client.base if client else base,
    )
    return Fetched(record, failures)


async def read_drugs(
    client: FhirClient, references: Iterable[str], failures: list[FhirError] | None = None
) -> Page:
    """The Medications that can be read. Epic and Oracle refer to them, but neither search nor export them."""
    waiting = iter(sorted(reference for reference in references if _DRUG.fullmatch(reference)))
    drugs = Page()

    async def read() -> None:
        for reference in waiting:
            try:
                page = await client.read(reference)
            except FhirError as error:
                if failures is not None:
                    failures.append(error)
                if client.out_of_time:
                    return  # even a call that is given up at once costs a millisecond, and there may be thousands
            else:
                drugs.resources += [found for found in page.resources if isinstance(found, Medication)]

    await asyncio.gather(*(read() for _ in range(_DRUG_READERS)))
    return drugs


def split_query(query: str) -> list[str]:
    """Searches that together match the same, each with a part of the `code` list short enough for a URL."""
    listed = re.search(r"(?<=[?&]code=)[^&]+", query)
    if len(query) <= _LONGEST_QUERY or not listed:
        return [query]
    before, after = query[: listed.start()], query[listed.end() :]
    parts: list[str] = []
    for code in re.split(r"(?<!\\)(?<!%5C),", listed[0]):  # an escaped comma belongs to its code
        if parts and len(before + parts[-1] + code + after) < _LONGEST_QUERY:
            parts[-1] += f",{code}"
        else:
            parts.append(code)
    return [before + part + after for part in parts]


async def _read_on(client: FhirClient, page: Page, search: needs.Search, failures: list[FhirError]) -> None:
    try:
        if "?" in search.template:
            await client.read_remaining(page, search.type)
        elif page.next_url:
            page.resources += (await client.read(page.next_url)).resources
            page.next_url = None
    except FhirError as error:
        failures.append(error)


def _is_whole(page: Page, kind: str) -> bool:
    if page.next_url or page.withheld:
        return False
    # A client may cut a prefetch short and leave no link. Then only the total shows it.
    if page.total is not None and page.total > len(page.resources) + len(page.broken):
        return False
    # Results of another type mean that someone entered the wrong search under this key.
    return not page.resources or any(type(resource).__name__ == kind for resource in page.resources)
