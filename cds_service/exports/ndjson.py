"""Reading an export's files in blocks of whole lines: plain or gzipped, from any offset."""

import codecs
import gzip
import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import IO, TypeVar

import msgspec
from isal import igzip, isal_zlib

from cds_service.errors import UserError
from cds_service.exports.completeness import faulted_types
from cds_service.files.encoding import UNREADABLE
from fhir_mappings.fhir.decode import Page, decode_lines
from fhir_mappings.fhir.resources import Resource

T = TypeVar("T")

BLOCK_BYTES = 1 << 19  # more would not stay in the processor's cache while it is split and decoded
MAX_LINE_BYTES = 64 << 20

_GZIP = b"\x1f\x8b"
_MOST_VERDICTS = 500_000  # about 70 MB


class _Typed(msgspec.Struct, rename="camel", gc=False):
    resource_type: str


_typed = msgspec.json.Decoder(_Typed)
decode_resource: Callable[[bytes], Resource] = msgspec.json.Decoder(Resource).decode  # strict, and quick


def is_plain(path: Path) -> bool:
    """Whether reading can start in the middle of the file."""
    with path.open("rb") as stream:
        return stream.read(len(_GZIP)) != _GZIP


@contextmanager
def open_data(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unzipped whatever its name says. Damage found while reading it is a `UserError`."""
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(path.open("rb"))
            if stream.peek(2).startswith(_GZIP):
                stream = stack.enter_context(igzip.open(stream))  # type: ignore[no-untyped-call]
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            yield stream
    except (EOFError, gzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise UserError(f"{path} is truncated or damaged. Download it again.") from error


def blocks(path: Path, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, list[bytes]]]:
    """Each block's offset and lines, for the lines that begin in [start, stop)."""
    with open_data(path) as stream:
        if start:
            stream.seek(start - 1)
            stream.readline(MAX_LINE_BYTES)
        offset = stream.tell() if stream.seekable() else 0
        while (size := BLOCK_BYTES if stop is None else min(BLOCK_BYTES, stop - offset)) > 0:
            block = stream.read(size)
            if not block:
                return
            lines = io.BytesIO(block).readlines()
            rest = b"" if block.endswith(b"\n") else stream.readline(MAX_LINE_BYTES)
            lines[-1] += rest
            if len(lines[-1]) >= MAX_LINE_BYTES:
                raise UserError(f"{path} has a line of over {MAX_LINE_BYTES >> 20} MB: it is not NDJSON.")
            yield offset, lines
            offset += len(block) + len(rest)


def lines_of(path: Path) -> Iterator[bytes]:
    for _, lines in blocks(path):
        yield from lines


def nonblank_lines(path: Path) -> Iterator[bytes]:
    return filterfalse(bytes.isspace, lines_of(path))


def type_of(line: bytes) -> str | None:
    try:
        return _typed.decode(line).resource_type
    except UNREADABLE:
        return None


@dataclass(slots=True)
class Census:
    """What one file, or a part of it, held."""

    lines: Counter[str | None] = field(default_factory=Counter)  # by type; None for a line with no type
    faulted: set[str] = field(default_factory=set)  # types that an OperationOutcome among them spoils

    def add(self, other: "Census") -> None:
        self.lines.update(other.lines)
        self.faulted |= other.faulted

    def read(self, path: Path, line: bytes) -> Page:
        """Decode and count one line. A broken one's message gives the cause alone."""
        if line.isspace():
            return Page()
        kind = type_of(line)
        if kind is None and not line.endswith(b"\n") and _is_cut_short(line):
            raise UserError(f"{path} is truncated: it ends in the middle of a line. Download it again.")
        page = decode_lines([line])
        page.broken = [replace(b, message=b.message.removeprefix("line 1: ")) for b in page.broken]
        if kind == "Bundle":
            self.lines.update(type(resource).__name__ for resource in page.resources)
            self.faulted |= page.withheld
        elif kind == "OperationOutcome":
            self.faulted |= faulted_types(line)
        else:
            self.lines[page.broken[0].type if page.broken and not kind else kind] += 1
        return page


def _is_cut_short(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except UNREADABLE as error:
        return "truncated" in str(error)
    return False


class Verdicts(dict[T, bool]):
    """An export repeats each subject and code many times, so each spelling of one is judged once."""

    def __init__(self, judge: Callable[[T], bool]) -> None:
        self._judge = judge

    def __missing__(self, element: T) -> bool:
        if len(self) >= _MOST_VERDICTS:
            self.clear()
        try:
            verdict = self._judge(element)
        except UNREADABLE:
            verdict = True  # absent or misshapen: the full reading will tell
        self[element] = verdict
        return verdict
