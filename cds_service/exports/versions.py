"""Several versions of one resource in one export.

A chart uses the newest of its own copies. This finds the older copies that a chart could not know to be so.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fhir_mappings.chart.ownership import newness
from fhir_mappings.fhir.references import split_reference
from fhir_mappings.fhir.resources import Binary, Clinical, Meta, Patient, Resource


class Copy(NamedTuple):
    resource: Resource
    generation: int = 0  # of the export that it came in, where a folder holds a series
    file: int = 0


def without_outdated(copies: list[Copy]) -> list[Resource]:
    gone = {id(each) for versions in by_resource(copies) for each in outdated(versions)}
    return [each.resource for each in copies if id(each) not in gone]


def by_resource(copies: Iterable[Copy]) -> Iterator[list[Copy]]:
    """The copies of each resource that has several."""
    found = defaultdict(list)
    for copy in copies:
        resource = copy.resource
        if resource.id and type(resource) is not Binary:
            server = split_reference(resource.full_url)[0] if resource.full_url else ""
            found[type(resource), resource.id, server].append(copy)
    return (versions for versions in found.values() if len(versions) > 1)


def outdated(versions: list[Copy]) -> list[Copy]:
    """Those that were in another chart than the newest is, or that only their export's age shows to be older."""
    newest = max(versions, key=lambda each: (each.generation, newness(each.resource)))
    whose, rank = _whose(newest.resource), newness(newest.resource)
    return [
        each
        for each in versions
        if _is_earlier(each, newest) and (_whose(each.resource) != whose or newness(each.resource) > rank)
    ]


def may_be_an_update(meta: Meta) -> bool:
    return meta.version_id != "1" and bool(meta.version_id or meta.last_updated)


def _whose(resource: Resource) -> object:
    """A Patient's links say whose chart it is part of, and a later version may undo a merge."""
    if isinstance(resource, Clinical):
        return resource.subject and (resource.subject.reference or resource.subject.identifier)
    return resource.link if isinstance(resource, Patient) else None


def _is_earlier(copy: Copy, newest: Copy) -> bool:
    """Without proof, they may be two resources that happen to share an id, and neither must be lost."""
    if copy.generation != newest.generation:
        return True
    old, new = copy.resource.meta or Meta(), newest.resource.meta or Meta()
    if not may_be_an_update(new):
        return False
    if old.version_id and new.version_id:
        return old.version_id != new.version_id
    return bool(old.last_updated) and newness(copy.resource)[0] < newness(newest.resource)[0]
