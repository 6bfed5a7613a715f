"""The cohort's resources on disk, in buckets of a few patients, until they are scored.

A resource is encoded as soon as it is added, and one patient's are decoded at a time. So few objects are alive
at once, and they stay in the processor's cache.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw
from zstandard import compress, decompress

from cds_service.exports.workers import new_file
from fhir_mappings.fhir.resources import Resource

_MOST_HELD = 16 << 20  # bytes

_encode = msgspec.msgpack.Encoder().encode
_decode_extent = msgspec.msgpack.Decoder(list[tuple[str, bool, Raw]]).decode
_decode = msgspec.msgpack.Decoder(list[Resource]).decode
_decode_text = msgspec.msgpack.Decoder(bytes).decode
_decode_lines = msgspec.json.Decoder(Resource).decode_lines


def compressed(lines: bytes) -> bytes:
    return compress(lines, level=1)


class Extent(NamedTuple):
    bucket: int
    path: str
    offset: int
    size: int


class Spill:
    def __init__(self, scratch: Path, buckets: Mapping[str, int]) -> None:
        """`buckets` has each patient's."""
        self._scratch, self._buckets = scratch, buckets
        self._packed: defaultdict[str, list[bytes]] = defaultdict(list)
        self._as_json: defaultdict[str, list[bytes]] = defaultdict(list)
        self._held = 0
        self._extents: list[Extent] = []

    def add(self, patient: str, resource: Resource) -> None:
        try:
            data = _encode(resource)
        except OverflowError:
            # MessagePack has no integer over 64 bits. The rest of that resource may be a warning sign, so keep it.
            self.add_lines(patient, compressed(msgspec.json.encode(resource)))
            return
        self._packed[patient].append(data)
        self._held += len(data)
        if self._held >= _MOST_HELD:
            self.flush()

    def add_lines(self, patient: str, lines: bytes) -> None:
        """`lines` is `compressed` NDJSON that we wrote ourselves."""
        self._as_json[patient].append(lines)
        self._held += len(lines)
        if self._held >= _MOST_HELD:
            self.flush()

    def flush(self) -> list[Extent]:
        """Write what is held. Gives the place of everything written so far."""
        by_bucket: defaultdict[int, list[object]] = defaultdict(list)
        for patient, packed in self._packed.items():
            by_bucket[self._buckets[patient]].append((patient, False, list(map(Raw, packed))))
        for patient, texts in self._as_json.items():
            by_bucket[self._buckets[patient]] += ((patient, True, text) for text in texts)
        if by_bucket:
            with new_file(self._scratch) as (path, file):
                name, offset = str(path), 0
                for bucket, entries in by_bucket.items():
                    size = file.write(_encode(entries))
                    self._extents.append(Extent(bucket, name, offset, size))
                    offset += size
        self._packed.clear()
        self._as_json.clear()
        self._held = 0
        return self._extents


def read(extents: Iterable[Extent]) -> Iterator[tuple[str, list[Resource]]]:
    """Each patient's resources, in order of id."""
    entries: defaultdict[str, list[tuple[bool, Raw]]] = defaultdict(list)
    for _, path, offset, size in extents:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            file.seek(offset)
            for patient, is_json, data in _decode_extent(file.read(size)):
                entries[patient].append((is_json, data))
    for patient in sorted(entries):
        resources: list[Resource] = []
        for is_json, data in entries[patient]:
            resources += _decode_lines(decompress(_decode_text(data))) if is_json else _decode(data)
        yield patient, resources
