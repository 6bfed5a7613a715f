"""Which files an export folder holds, told by their content, and which resource types are complete."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from cds_service.console import printable
from cds_service.errors import UserError
from cds_service.exports import ndjson
from cds_service.exports.completeness import (
    NOT_EXPORTED,
    SERVER_ERROR,
    Deletions,
    LogEvent,
    Manifest,
    Promise,
)
from cds_service.exports.ndjson import Census, lines_of
from cds_service.exports.versions import Copy, without_outdated
from cds_service.files.encoding import UNREADABLE, json_as
from fhir_mappings.fhir.decode import RESOURCE_TYPES, Broken, Page
from fhir_mappings.fhir.resources import Resource
from fhir_mappings.text.encoding import text_of

T = TypeVar("T")
_Role = Literal["ndjson", "document", "manifest", "log", "errors", "deletions", "empty", "other"]

_SNIFF_BYTES = 1 << 14
_ARCHIVES = (b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")  # zip, bzip2, xz and zstd
_NAMES = {"errors": "(?i)error|outcome", "deletions": "(?i)delet|bundle"}  # an empty file has only its name


@dataclass(frozen=True, slots=True)
class DataFile:
    path: Path
    name: str  # relative to the source, for messages
    ndjson: bool  # otherwise one JSON document: a Bundle, an array or a resource
    starts_with: frozenset[str]  # the types of its first lines: a hint, since later ones may differ
    deleted: frozenset[str] = frozenset()  # `Type/id` of resources that no longer exist
    generation: int = 0  # of its export, in a folder that holds a series
    # By id, its resources that a newer version has replaced. Only a scan can tell.
    outdated: Mapping[str, list[Resource]] = field(default_factory=dict, compare=False)

    def surviving(self, resources: list[Resource]) -> list[Resource]:
        if self.outdated:
            resources = [each for each in resources if each not in self.outdated.get(each.id, ())]
        return [each for each in resources if each.key not in self.deleted] if self.deleted else resources

    def only_type(self, census: Census) -> str | None:
        """The type to assume for a line too broken to name its own."""
        types = census.lines.keys() - {None} or RESOURCE_TYPES.intersection(re.split(r"[\W_]", self.name))
        return next(iter(types)) if len(types) == 1 else None


@dataclass(slots=True)
class Export:
    files: list[DataFile] = field(default_factory=list)  # oldest first
    ignored: list[str] = field(default_factory=list)  # names of files that hold no FHIR resources
    promises: dict[Path, Promise] = field(default_factory=dict)  # by folder

    @property
    def exported_on(self) -> date | None:
        """The day that the data describes, where a manifest or log says."""
        return max((p.exported_on for p in self.promises.values() if p.exported_on), default=None)

    @property
    def exported_at(self) -> datetime:
        """The moment that the data describes. With no manifest or log, it is no newer than its oldest file."""
        stated = max((p.exported_at for p in self.promises.values() if p.exported_at), default=None)
        return stated or datetime.fromtimestamp(min(file.path.stat().st_mtime for file in self.files), UTC)

    def gaps(self, censuses: Sequence[Census]) -> dict[str, str]:
        """Each incomplete type and why, given what each of `files` turned out to hold."""
        lines: defaultdict[Path, Counter[str]] = defaultdict(Counter)
        files: defaultdict[Path, Counter[str]] = defaultdict(Counter)
        present = {kind for p in self.promises.values() for kind in p.types if p.lines.get(kind) == 0}
        failed: dict[str, str] = {}
        for file, census in zip(self.files, censuses, strict=True):
            held: Counter[str] = Counter()
            for kind, count in census.lines.items():
                held[kind or file.only_type(census) or ""] += count
            present.update(held)
            failed |= dict.fromkeys(census.faulted, SERVER_ERROR)
            for folder in self.promises.keys() & file.path.parents:
                lines[folder].update(held)
                files[folder].update(held.keys())
        for folder, promise in self.promises.items():
            failed |= promise.shortfalls(lines[folder], files[folder])
        return dict(sorted((dict.fromkeys(RESOURCE_TYPES - present, NOT_EXPORTED) | failed).items()))


class _SmartFetch(Struct, rename="camel"):
    """The `.metadata` file that smart-fetch keeps in each folder."""

    kind: str = ""
    filters: dict[str, list[str]] = {}
    since_resources: frozenset[str] = frozenset()
    done: dict[str, str] = {}


def survey(source: Path) -> Export:
    """Look over a folder and those below it, or one file. Only the start of each data file is read."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    source = source.absolute()
    export = Export()
    try:
        if source.is_file():
            _add_export(export, source.parent, [source], source.parent)
        elif _smart_fetch(source).kind == "managed":
            _add_managed(export, source)
        else:
            _add_export(export, source, list(_walk(source)), source)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return export


def read_ndjson(export: Export) -> tuple[Page, frozenset[str]]:
    """Every NDJSON resource in memory, and the complete types: the plain path that screening must match."""
    whole, copies = Page(), list[Copy]()
    censuses = [Census() for _ in export.files]
    for file, census in zip(export.files, censuses, strict=True):
        broken: list[Broken] = []
        for number, line in enumerate(lines_of(file.path) if file.ndjson else (), 1):
            page = census.read(file.path, line)
            copies += (Copy(each, file.generation) for each in file.surviving(page.resources))
            broken += (replace(b, message=f"{file.name}, line {number}: {b.message}") for b in page.broken)
        whole.broken += (replace(b, type=b.type or file.only_type(census)) for b in broken)
    whole.resources = without_outdated(copies)
    return whole, RESOURCE_TYPES.difference(export.gaps(censuses))


def _add_managed(export: Export, source: Path) -> None:
    """smart-fetch's numbered exports: for each type, the last full one and the changes since."""
    numbered = [(int(m[1]), path) for path in source.iterdir() if (m := re.match(r"(\d+)\.", path.name))]
    replaced: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()
    for number, folder in sorted(numbered, reverse=True):
        metadata = _smart_fetch(folder)
        if metadata.filters.keys() <= replaced:
            continue
        one = Export()
        deleted |= _add_export(one, folder, list(_walk(folder)), source)
        current = (file for file in one.files if not file.starts_with & replaced)
        export.files[:0] = (replace(file, deleted=deleted, generation=number) for file in current)
        export.ignored += one.ignored
        export.promises[folder] = one.promises[folder]
        export.promises[folder].types = RESOURCE_TYPES.intersection(metadata.filters) - replaced
        replaced |= metadata.filters.keys() - metadata.since_resources
    for promise in export.promises.values():
        promise.changes_only -= replaced
    # A type is not complete just because smart-fetch followed some references to it.
    exported = {"Medication"}.union(*(promise.types for promise in export.promises.values()))
    export.promises[source] = Promise(failed=dict.fromkeys(RESOURCE_TYPES - exported, NOT_EXPORTED))


def _add_export(export: Export, top: Path, paths: list[Path], source: Path) -> frozenset[str]:
    """Add the files under `top`, and return what they say was deleted."""
    found: defaultdict[_Role, list[Path]] = defaultdict(list)
    files = []
    for path in paths:
        role, types = _sniff(path)
        if role in ("empty", "other") and path.name.lower() == "manifest.json":
            _read(path, msgspec.Raw)  # raises if it is damaged: without it, missing lines would go unnoticed
        found[role].append(path)
        if role in ("ndjson", "document"):
            files.append(DataFile(path, printable(str(path.relative_to(source))), role == "ndjson", types))
    export.ignored += (printable(str(path.relative_to(source))) for path in found["other"])
    for folder in sorted({top, *(path.parent for path in found["manifest"] + found["log"])}):
        export.promises[folder] = _promise(folder, found)
    census = Census()
    for path in found["errors"]:
        for line in lines_of(path):
            if census.read(path, line).broken:
                census.faulted |= RESOURCE_TYPES
    export.promises[top].fail(census.faulted, SERVER_ERROR)
    deleted = frozenset(
        key for path in found["deletions"] for bundle in _read_each(path, Deletions) for key in bundle.keys
    )
    export.files += (replace(file, deleted=deleted) for file in files)
    return deleted


def _promise(folder: Path, found: defaultdict[_Role, list[Path]]) -> Promise:
    promise = Promise()
    promise.read_manifests([_read(path, Manifest) for path in found["manifest"] if path.parent == folder])
    logs = [path for path in found["log"] if path.parent == folder]
    for path in logs:
        promise.read_log(_read_each(path, LogEvent))
    metadata = _smart_fetch(folder)
    if metadata.kind == "output":
        promise.changes_only = RESOURCE_TYPES & metadata.since_resources
        promise.read_filters(f"{kind}?{query}" for kind, each in metadata.filters.items() for query in each)
        promise.fail(RESOURCE_TYPES - metadata.filters.keys() - {"Medication"}, NOT_EXPORTED)
        if not logs:
            promise.fail(metadata.filters.keys() - metadata.done.keys(), "smart-fetch did not finish it")
    listed: dict[_Role, bool] = {"errors": promise.lists_errors, "deletions": promise.lists_deletions}
    for role in listed:
        empty = [
            path for path in found["empty"] if re.search(_NAMES[role], f"{path.parent.name}/{path.name}")
        ]
        if listed[role] and not any(folder in path.parents for path in found[role] + empty):
            promise.fail(RESOURCE_TYPES, f"the export lists a file of {role} that is not in the folder")
    return promise


def _sniff(path: Path) -> tuple[_Role, frozenset[str]]:
    with ndjson.open_data(path) as stream:
        start = stream.read(_SNIFF_BYTES)
        head = start.lstrip()
        named = path.name.lower().removesuffix(".gz").endswith((".ndjson", ".jsonl"))
        if head.startswith(_ARCHIVES) and ".ndjson" in path.name.lower():
            raise UserError(f"{path} is compressed, but not with gzip. Unpack it first.")
        if b"\0" in start[:4]:  # never in UTF-8 JSON
            return _sniff_other_encoding(path, text_of(start), named)
        if not head or not (named or head.startswith((b"{", b"["))):
            return "other" if head else "empty", frozenset()
        head += stream.readline(ndjson.MAX_LINE_BYTES)
        more = bool(stream.read(_SNIFF_BYTES).strip())
    lines = head.rstrip().split(b"\n")
    first = lines[0].strip()
    indented = first == b"{" or first.startswith(b"[")
    types = frozenset(() if indented else filter(None, map(ndjson.type_of, lines)))
    role: _Role = "ndjson"
    if types == {"OperationOutcome"}:
        role = "errors"
    elif types == {"Bundle"} and (deletions := json_as(Deletions, first)) and deletions.entry:
        role = "deletions"
    elif types == {"Bundle"} and len(lines) == 1 and not more and not named:
        role = "document"
    elif not types:
        if json_as(LogEvent, first):
            role = "log"
        elif b'"resourceType"' not in head and b'"output"' in head and b'"transactionTime"' in head:
            role = "manifest"
        elif b'"resourceType"' in head and (indented or not named):
            role = "document"
        elif not named or json_as(dict, first) is not None:
            role = "other"
    if role == "document":
        types = frozenset(kind.decode() for kind in re.findall(rb'"resourceType"\s*:\s*"(\w+)"', head))
    return role, types


def _sniff_other_encoding(path: Path, text: str, named: bool) -> tuple[_Role, frozenset[str]]:
    """Windows PowerShell saves UTF-16. A document is decoded whole, but NDJSON is read in blocks of UTF-8."""
    text = text.strip()
    types = frozenset(re.findall(r'"resourceType"\s*:\s*"(\w+)"', text))
    first, _, rest = text.partition("\n")
    if types and not named and (not rest or first.strip() == "{" or first.startswith("[")):
        return "document", types
    if named or text.startswith("{"):
        raise UserError(
            f"{path} is not UTF-8, as an export's files must be. If PowerShell saved it, it is UTF-16: "
            "convert it with `iconv -f UTF-16 -t UTF-8`."
        )
    return "other", frozenset()


def _walk(folder: Path) -> Iterator[Path]:
    """Each file once, though links may lead to it twice. Hidden files and folders are skipped."""

    def refuse(error: OSError) -> None:
        raise error

    seen: set[tuple[int, int]] = set()

    def is_new(path: Path) -> bool:
        status, before = path.stat(), len(seen)
        seen.add((status.st_dev, status.st_ino))
        return len(seen) > before

    is_new(folder)
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in sorted(folders) if name[0] != "." and is_new(Path(parent, name))]
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if is_new(path) and path.is_file():
                yield path


def _smart_fetch(folder: Path) -> _SmartFetch:
    path = folder / ".metadata"
    return _read(path, _SmartFetch) if path.is_file() else _SmartFetch()


def _read(path: Path, shape: type[T]) -> T:
    return _decode(path, b"".join(lines_of(path)), shape)


def _read_each(path: Path, shape: type[T]) -> list[T]:
    return [_decode(path, line, shape) for line in ndjson.nonblank_lines(path)]


def _decode(path: Path, data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except UNREADABLE as error:
        raise UserError(f"{path} is damaged, so what the export holds is in doubt: {error}") from error
