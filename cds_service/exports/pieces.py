"""Dividing an export's files into tasks of about equal size."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from cds_service.exports import ndjson
from cds_service.exports.folder import DataFile
from cds_service.files.encoding import UNREADABLE
from fhir_mappings.fhir.decode import decode_lines
from fhir_mappings.fhir.resources import Resource

R = TypeVar("R", bound=Resource)

_TASKS_PER_WORKER = 16  # enough that workers finish together
_SMALLEST_TASK = 1 << 16
_GZIP_RATIO = 10
_MOST_STRIPES = 4  # beyond this, inflating is nearly all of each stripe's work


@dataclass(frozen=True, slots=True)
class Piece:
    """A range of a plain file. A gzipped one can be entered only at its start, so each of its pieces
    inflates all of it and decodes every `stripes`-th block."""

    index: int  # of the file in the export
    file: DataFile
    start: int = 0
    stop: int | None = None
    stripe: int = 0
    stripes: int = 1

    def blocks(self) -> Iterator[tuple[int, list[bytes]]]:
        return islice(ndjson.blocks(self.file.path, self.start, self.stop), self.stripe, None, self.stripes)

    def resources(self, kind: type[R], offsets: Container[int] | None = None) -> Iterator[R]:
        """Its readable resources of one type, in all its blocks or only in those at `offsets`."""
        for offset, lines in self.blocks():
            if offsets is None or offset in offsets:
                found = self.file.surviving(_decode(lines, kind.__name__))
                yield from (each for each in found if isinstance(each, kind))


def _decode(lines: list[bytes], kind: str) -> list[Resource]:
    if ndjson.type_of(lines[0]) == kind:
        with suppress(*UNREADABLE):
            return list(map(ndjson.decode_resource, lines))
    return decode_lines(line for line in lines if ndjson.type_of(line) in (kind, "Bundle")).resources


def tapering(count: int, workers: int) -> Iterator[tuple[int, int]]:
    """Divides `count` things into ranges that get shorter, so that there are few and workers still finish together."""
    start = 0
    while start < count:
        stop = start + max((count - start) // (4 * workers), 1)
        yield start, stop
        start = stop


def plan(files: Iterable[tuple[int, DataFile]], workers: int) -> list[list[Piece]]:
    """Large files are split and small ones share a task. The longest tasks come first."""
    sized = []
    for index, file in files:
        plain = ndjson.is_plain(file.path)
        sized.append((file.path.stat().st_size * (1 if plain else _GZIP_RATIO), index, file, plain))
    total = sum(size for size, *_ in sized)
    target = max(total // (workers * _TASKS_PER_WORKER), _SMALLEST_TASK)
    pieces: list[tuple[int, Piece]] = []
    for size, index, file, plain in sized:
        if plain:
            for start in range(0, size, target):
                pieces.append((min(target, size - start), Piece(index, file, start, start + target)))
        else:
            stripes = min(max(round(workers * size / total), 1), _MOST_STRIPES)
            pieces += ((size // stripes, Piece(index, file, 0, None, n, stripes)) for n in range(stripes))
    tasks: list[list[Piece]] = []
    room = 0
    for size, piece in sorted(pieces, key=lambda pair: -pair[0]):
        if size > room:
            tasks.append([])
            room = target
        tasks[-1].append(piece)
        room -= size
    return tasks
