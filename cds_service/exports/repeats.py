"""The resources that the scan kept and that the export holds more than once.

Another version may be on any line, even a stranger's. So the scan notes ids in scratch files, and the blocks
that have a repeated one are read again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple, get_args

import msgspec

from cds_service.exports.pieces import Piece
from cds_service.exports.versions import Copy, by_resource
from cds_service.exports.workers import Workers, new_file
from fhir_mappings.fhir.resources import Resource

# These bound the memory. A type with more is gone through in several rounds.
_MOST_KEPT = 500_000
_MOST_REPEATED = 25_000

_TYPES = {kind.__name__: kind for kind in get_args(Resource)}
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[int, list[str]]).decode

Ids = Mapping[str, list[str]]  # by type
Choose = Callable[[list[Copy]], Iterable[Copy]]  # is given the copies of one resource


class Noted(NamedTuple):
    kind: str
    piece: Piece
    path: Path  # each line has a block's offset and ids


class Ledger(ExitStack):
    """Notes ids from one piece, in a file for each type, and adds the files to `noted`."""

    def __init__(self, scratch: Path, piece: Piece, noted: list[Noted]) -> None:
        super().__init__()
        self._scratch, self._piece, self._noted = scratch, piece, noted
        self._files: dict[str, IO[bytes]] = {}

    def add(self, offset: int, ids: Ids) -> None:
        for kind, some in ids.items():
            if kind not in self._files:
                path, self._files[kind] = self.enter_context(new_file(self._scratch))
                self._noted.append(Noted(kind, self._piece, path))
            self._files[kind].write(_encode((offset, some)) + b"\n")


def among_repeats(choose: Choose, kept: list[Noted], every: list[Noted], workers: Workers) -> list[Copy]:
    """The copies that `choose` picks, of each resource that is in `kept` and more than once in `every`."""
    by_type: defaultdict[str, tuple[list[Noted], list[Noted]]] = defaultdict(lambda: ([], []))
    for each in kept:
        by_type[each.kind][0].append(each)
    for each in every:
        by_type[each.kind][1].append(each)
    found = workers.map("Looking for newer versions", partial(_of_one_type, choose), list(by_type.values()))
    return list(chain.from_iterable(found))


def _of_one_type(choose: Choose, task: tuple[list[Noted], list[Noted]]) -> list[Copy]:
    kept, every = task
    chosen: list[Copy] = []
    for ids in _sets_of(_ids(kept), _MOST_KEPT):
        if sum(map(ids.__contains__, _ids(every))) == len(ids):
            continue
        counts = Counter(filter(ids.__contains__, _ids(every)))
        for repeated in _sets_of((id_ for id_, count in counts.items() if count > 1), _MOST_REPEATED):
            for versions in by_resource(copy for each in every for copy in _copies(each, repeated)):
                chosen += choose(versions)
    return chosen


def _copies(noted: Noted, ids: set[str]) -> Iterator[Copy]:
    if offsets := {offset for offset, some in _blocks(noted) if not ids.isdisjoint(some)}:
        piece = noted.piece
        for resource in piece.resources(_TYPES[noted.kind], offsets):
            if resource.id in ids:
                yield Copy(resource, piece.file.generation, piece.index)


def _blocks(noted: Noted) -> Iterator[tuple[int, list[str]]]:
    with noted.path.open("rb") as file:
        yield from map(_decode, file)


def _ids(noted: list[Noted]) -> Iterator[str]:
    return chain.from_iterable(ids for each in noted for _, ids in _blocks(each))


def _sets_of(ids: Iterator[str], size: int) -> Iterator[set[str]]:
    while some := set(islice(ids, size)):
        yield some - {""}
