"""The one pass over the whole export: check every line, and keep the cohort's resources.

This is where the time goes. In a block of sound lines of one type, only the type, id, version and subject are
decoded, and each subject is judged once. Then the cohort's lines are decoded in full. Where those are most of
the lines, as at a cancer centre, every line is decoded in full at once.
"""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import msgspec
from msgspec import Struct

from cds_service.exports import ndjson
from cds_service.exports.cohort import Owners
from cds_service.exports.ndjson import Census, Verdicts
from cds_service.exports.pieces import Piece
from cds_service.exports.repeats import Ids, Ledger, Noted
from cds_service.exports.spill import Extent, Spill
from cds_service.exports.versions import Copy, may_be_an_update, outdated
from cds_service.files.encoding import UNREADABLE
from fhir_mappings.chart.ownership import newness
from fhir_mappings.chart.relevance import worth_keeping
from fhir_mappings.chart.tumours import is_cancer
from fhir_mappings.fhir.attachments import Paper, binary_keys
from fhir_mappings.fhir.decode import RESOURCE_TYPES, Broken, Page
from fhir_mappings.fhir.references import names_of, split_reference
from fhir_mappings.fhir.resources import (
    Binary,
    Clinical,
    Condition,
    DocumentReference,
    DrugUse,
    Medication,
    Meta,
    Observation,
    Patient,
    Reference,
    Resource,
)
from fhir_mappings.readers.medications import ingredient_keys
from fhir_mappings.terminology.codes import Codes

T = TypeVar("T")

MOST_LISTED = 1000  # broken lines that are named; the rest are counted
MOST_EACH = 10  # of one patient's, in one file and of one type

# These do not name their patient in `subject`, so no line of them can be passed over.
_READ_IN_FULL = frozenset({"Bundle", "OperationOutcome", "EpisodeOfCare"})
_DECODED = RESOURCE_TYPES | {"DocumentReference"}  # a line of any other type is only checked and counted
_READ_BY_SUBJECT = _DECODED - {"Patient", "Medication"}

# Looking a type up in a set costs less than isinstance.
_CLINICAL = frozenset(kind for kind in get_args(Resource) if issubclass(kind, Clinical))
_DRUG_USES = frozenset(kind for kind in _CLINICAL if issubclass(kind, DrugUse))
_PAPERS = frozenset(get_args(Paper))
_UNDATED = Meta()
_MOSTLY = 0.6  # above this share of wanted lines, picking them out costs more than decoding the rest

# By the name of a Medication or Binary, the patient of each resource that refers to it.
Links = defaultdict[str, list[str]]


class Place(NamedTuple):
    """A line's number is known only once every block before it has been counted."""

    file: int
    block: int  # its offset
    line: int  # within the block, from 0


@dataclass(slots=True)
class Scanned:
    extents: list[Extent] = field(default_factory=list)
    censuses: defaultdict[int, Census] = field(default_factory=lambda: defaultdict(Census))  # by file
    block_lines: dict[tuple[int, int], int] = field(default_factory=dict)  # by file and offset
    broken_count: int = 0
    broken_lines: list[tuple[Place, str]] = field(default_factory=list)
    # By file, owner (None for anybody) and type.
    damage: dict[tuple[int, str | None, str | None], list[tuple[Place, Broken]]] = field(default_factory=dict)
    ownerless: set[str] = field(default_factory=set)  # the types of resources that name nobody
    drugs: Links = field(default_factory=lambda: Links(list))
    binaries: Links = field(default_factory=lambda: Links(list))
    every_id: list[Noted] = field(default_factory=list)
    kept_ids: list[Noted] = field(default_factory=list)


class _Block(NamedTuple):
    resources: list[Resource]  # those that may be the cohort's
    ids: Ids  # also of strangers' resources, or at least of those that may be updates


class _Subject(Struct, frozen=True, gc=False):
    reference: str = ""


class _Head(Struct, rename="camel", gc=False):
    resource_type: str
    id: Any = ""
    subject: _Subject = _Subject()


_decode_head = msgspec.json.Decoder(_Head).decode


@lru_cache(maxsize=64)
def _decoder_of(kind: str) -> Callable[[bytes], Any]:
    """Reads a line's id, version and subject, and refuses a line of another type."""
    literal: Any = Literal
    fields: list[Any] = [("resourceType", literal[kind])]
    fields += (
        [("id", str, ""), ("meta", Meta | None, None), ("subject", _Subject, _Subject())]
        if kind in _READ_BY_SUBJECT
        else []
    )
    return msgspec.json.Decoder(msgspec.defstruct("Head", fields, gc=False)).decode


def _all_of_one_type(lines: list[bytes]) -> list[Any]:
    resources = list(map(ndjson.decode_resource, lines))
    if len(set(map(type, resources))) > 1:
        raise msgspec.ValidationError("the lines are of several types")
    return resources


@dataclass
class Scanner:
    buckets: Mapping[str, int]  # of each patient in the cohort
    owners: Owners
    misshapen: set[str]
    codes: Codes
    scratch: Path
    keep_all: bool  # also the Observations that no model reads

    def __call__(self, task: list[Piece]) -> Scanned:
        scanned, spill = Scanned(), Spill(self.scratch, self.buckets)
        for piece in task:
            census, mostly_wanted = scanned.censuses[piece.index], False
            with (
                Ledger(self.scratch, piece, scanned.every_id) as every,
                Ledger(self.scratch, piece, scanned.kept_ids) as kept,
            ):
                for offset, lines in piece.blocks():
                    scanned.block_lines[piece.index, offset] = len(lines)
                    read = self._read_sound(piece, lines, census, mostly_wanted)
                    resources, ids = read or self._read_carefully(piece, offset, lines, scanned)
                    mostly_wanted = len(resources) > _MOSTLY * len(lines)
                    every.add(offset, ids)
                    if piece.file.generation and "Medication" in ids:
                        # A chart is given every copy of a drug, but not which export each came in.
                        kept.add(offset, {"Medication": ids["Medication"]})
                    kept.add(offset, self._keep(piece.file.surviving(resources), scanned, spill))
        scanned.extents = spill.flush()
        return scanned

    def misleading(self, versions: list[Copy]) -> Iterator[Copy]:
        """The older copies of one resource that a scan must leave out, or a chart would take one to be current."""
        replaced = outdated(versions)
        yield from replaced
        gone, by_owner = set(map(id, replaced)), defaultdict(list)
        for copy in versions:
            if id(copy) not in gone and isinstance(copy.resource, Clinical):
                by_owner[self.owners.owner(copy.resource.subject)].append(copy)
        for owner, hers in by_owner.items():
            if owner in self.buckets:
                *older, newest = sorted(hers, key=lambda each: newness(each.resource))
                yield from (each for each in older if self._outlives(each.resource, newest.resource))

    def _outlives(self, older: Resource, newer: Resource) -> bool:
        """Whether the older would still count, once only what is worth keeping is left of each."""
        if type(older) is Condition and type(newer) is Condition:
            return is_cancer(older, self.codes) and not is_cancer(newer, self.codes)
        old, new = self._worth_keeping(older), self._worth_keeping(newer)
        return old is not None and (new is None or newness(old) > newness(new))

    def _worth_keeping(self, resource: Resource) -> Resource | None:
        return (
            resource
            if self.keep_all and type(resource) is Observation
            else worth_keeping(resource, self.codes)
        )

    @cached_property
    def _wanted(self) -> Verdicts[str]:
        return Verdicts(self._matters)

    def _matters(self, reference: str) -> bool:
        # With no reference, only the full reading can tell. A diagnosis that could not be read is reported.
        if not reference or reference in self.misshapen:
            return True
        subject = Reference(reference=reference)
        owner = self.owners.owner(subject)
        return owner in self.buckets if owner else self.owners.could_be_anybodys(subject)

    def _read_sound(
        self, piece: Piece, lines: list[bytes], census: Census, mostly_wanted: bool
    ) -> _Block | None:
        """None unless all the lines are of one type and readable."""
        kind, wanted = ndjson.type_of(lines[0]), self._wanted
        if kind is None or kind in _READ_IN_FULL:
            return None
        try:
            if kind not in _DECODED:
                deque(map(_decoder_of(kind), lines), maxlen=0)
                block = _Block([], {})
            elif kind in _READ_BY_SUBJECT and not mostly_wanted:
                block = self._pick(kind, lines, in_a_series=bool(piece.file.generation))
            else:
                resources = _all_of_one_type(lines)
                ids = [each.id for each in resources]
                if kind in _READ_BY_SUBJECT:
                    resources = [
                        each for each in resources if not each.subject or wanted[each.subject.reference]
                    ]
                block = _Block(resources, {kind: ids})
        except UNREADABLE:
            return None
        census.lines[kind] += len(lines)
        return block

    def _pick(self, kind: str, lines: list[bytes], *, in_a_series: bool) -> _Block:
        """This loop runs for nearly every line of an export."""
        decode_head, wanted = _decoder_of(kind), self._wanted
        resources, ids = [], []
        for line in lines:
            head = decode_head(line)
            if wanted[head.subject.reference]:
                resources.append(ndjson.decode_resource(line))
                ids.append(head.id)
            elif in_a_series or ((meta := head.meta) and meta != _UNDATED and may_be_an_update(meta)):
                ids.append(head.id)
        return _Block(resources, {kind: ids} if ids else {})

    def _read_carefully(self, piece: Piece, offset: int, lines: list[bytes], scanned: Scanned) -> _Block:
        census, wanted = scanned.censuses[piece.index], self._wanted
        resources, ids = list[Resource](), defaultdict(list)
        for number, line in enumerate(lines):
            try:
                head = _decode_head(line)
                kind = head.resource_type
                if a_strangers := kind in _READ_BY_SUBJECT and not wanted[head.subject.reference]:
                    ids[kind].append(str(head.id))
                if a_strangers or not (kind in _DECODED or kind in _READ_IN_FULL):
                    census.lines[kind] += 1
                    continue
            except UNREADABLE:
                pass
            page = census.read(piece.file.path, line)
            resources += page.resources
            self._note_broken(page, Place(piece.index, offset, number), scanned)
        for resource in resources:
            ids[type(resource).__name__].append(resource.id)
        return _Block(resources, ids)

    def _note_broken(self, page: Page, place: Place, scanned: Scanned) -> None:
        for broken in page.broken:
            scanned.broken_count += 1
            _keep_first(scanned.broken_lines, (place, broken.message), MOST_LISTED)
            owner = self.owners.owner(broken.subject)
            if owner in self.buckets if owner else self.owners.could_be_anybodys(broken.subject):
                _keep_first(
                    scanned.damage.setdefault((place.file, owner, broken.type), []),
                    (place, broken),
                    MOST_EACH,
                )

    def _keep(self, resources: list[Resource], scanned: Scanned, spill: Spill) -> Ids:
        """Gives the ids of the resources that had an effect."""
        owner_of, cohort = self.owners.owner, self.buckets
        ids: defaultdict[type, list[str]] = defaultdict(list)
        resource: Any  # mypy cannot follow a test of its type by a set
        for resource in resources:
            kind = type(resource)
            if kind in _CLINICAL:
                owner = owner_of(resource.subject)
                if (
                    not owner
                    and kind is not DocumentReference
                    and self.owners.could_be_anybodys(resource.subject)
                ):
                    scanned.ownerless.add(kind.__name__)
                    ids[kind].append(resource.id)
            else:
                owner = self.owners.id_of(resource) if kind is Patient else None
            if owner is None or owner not in cohort:
                continue
            kept: Any = self._worth_keeping(resource)
            if kept is None:
                continue
            spill.add(owner, kept)
            ids[kind].append(kept.id)
            if kind in _DRUG_USES:
                if resource.medication_reference:
                    scanned.drugs[split_reference(resource.medication_reference.reference)[1]].append(owner)
            elif kind in _PAPERS:
                for key in binary_keys(kept):
                    scanned.binaries[key].append(owner)
        return {kind.__name__: some for kind, some in ids.items()}


def _keep_first(found: list[tuple[Place, T]], item: tuple[Place, T], most: int) -> None:
    """The earliest in the export, so that how it was divided makes no difference."""
    insort(found, item, key=itemgetter(0))
    del found[most:]


def keep_linked(
    kind: type[Medication | Binary],
    links: Links,
    buckets: Mapping[str, int],
    scratch: Path,
    task: list[Piece],
) -> tuple[list[Extent], Links]:
    """These name no patient, so each goes to all who refer to it. Also gives the links to drugs' ingredients."""
    spill, ingredients, seen = Spill(scratch, buckets), Links(list), set[bytes]()
    for piece in task:
        for resource in piece.resources(kind):
            patients = {patient for name in names_of(resource) for patient in links.get(name, ())}
            # A drug may be there once for each patient who takes it, and then each would get every copy.
            if not patients or (digest := sha256(msgspec.json.encode(resource)).digest()) in seen:
                continue
            seen.add(digest)
            for patient in patients:
                spill.add(patient, resource)
            for name in ingredient_keys(resource) if isinstance(resource, Medication) else ():
                ingredients[name] += patients
    return spill.flush(), ingredients
