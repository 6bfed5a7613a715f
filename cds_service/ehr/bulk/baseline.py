"""What `--since` keeps between runs: the cohort's resources that bear on a model, and when they were read."""

import io
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec
from isal.isal_zlib import crc32
from zstandard import decompress

from cds_service.ehr.bulk import disk
from cds_service.ehr.bulk.job import NeedsFullExport
from cds_service.ehr.bulk.source import Source
from cds_service.errors import RunFailed
from cds_service.exports.spill import compressed
from cds_service.files import private
from fhir_mappings.fhir.merges import Replacement
from fhir_mappings.fhir.resources import Patient, Resource
from fhir_mappings.terminology.codes import Codes

# A row has one patient's resources of one type, as compressed NDJSON, and a JSON array of their keys in order.
# Settled resources (exports/settled.py) are in rows of their own, which a later run need not decode until it scores.
_SCHEMA = """
    CREATE TABLE baseline (json BLOB NOT NULL);
    CREATE TABLE resource (
        type TEXT, patient TEXT, settled INTEGER, checksum INTEGER, keys BLOB NOT NULL, lines BLOB NOT NULL -- zstd
    );
    CREATE INDEX by_type ON resource (type, settled);
"""

_encode_lines = msgspec.json.Encoder().encode_lines
_decode_keys = msgspec.json.Decoder(list[str]).decode


class Row(NamedTuple):
    type: str
    patient: str
    keys: bytes
    lines: bytes


class Stale(NamedTuple):
    """What was kept and no longer holds."""

    keys: set[str]  # of the resources that have been changed or deleted
    patients: set[str]  # who have left the Group


class Baseline(msgspec.Struct, tag="1", tag_field="version"):
    fingerprint: str
    transaction_time: str  # the next run's _since
    full_at: float  # when the last full export was made, in epoch seconds
    types: tuple[str, ...]  # those that the server accepts
    exported: frozenset[str]  # those that it has ever sent
    members: frozenset[str] | None
    merges: frozenset[Replacement] = frozenset()  # everybody's, since a link may be on one record only


def fingerprint(source: Source, codes: Codes) -> str:
    """Everything that decides which resources, and which of their elements, are kept."""
    table = msgspec.json.encode(codes.index | codes.prefixes, order="sorted").decode()
    parts = version("onco-cds"), _SCHEMA, source.url, *source.types, table, *Patient.__struct_fields__
    return disk.short_hash(*parts)


@contextmanager
def opened(path: Path) -> Iterator["Kept"]:
    """Changes are only ever made to a new file, so there is no journal."""
    private.touch(path)
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("PRAGMA temp_store = MEMORY")  # never a file outside this folder
            yield Kept(connection)
    except sqlite3.OperationalError as error:
        raise RunFailed(f"Cannot use {path}: {error}.") from None


def read_baseline(path: Path, expected: str, most_days: float) -> Baseline:
    if not path.exists():
        raise NeedsFullExport("no earlier --since run is kept")
    try:
        with opened(path) as kept:
            baseline = kept.baseline()
            if baseline.fingerprint != expected:
                raise NeedsFullExport("the code map, the types or onco-cds has changed")
            kept.check()
    except (RunFailed, sqlite3.DatabaseError, ValueError, TypeError):
        raise NeedsFullExport("what was kept is damaged, or from another version") from None
    if time.time() - baseline.full_at > most_days * 86400:
        # Servers need not report deletions, so they build up until a full export.
        raise NeedsFullExport(f"the last one was over {most_days:g} days ago")
    return baseline


class Kept:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def create(self, baseline: Baseline) -> None:
        self._sql.executescript(_SCHEMA)
        self._sql.execute("INSERT INTO baseline VALUES (?)", [msgspec.json.encode(baseline)])

    def add(self, patient: str, resources: Iterable[Resource], *, settled: bool = False) -> None:
        by_type = defaultdict(list)
        for resource in resources:
            by_type[type(resource)].append(resource)
        for kind, some in by_type.items():
            keys = msgspec.json.encode([each.key for each in some])
            self.add_row(Row(kind.__name__, patient, keys, compressed(_encode_lines(some))), settled=settled)

    def add_row(self, row: Row, *, settled: bool) -> None:
        values = row.type, row.patient, settled, _checksum(row.keys, row.lines), row.keys, row.lines
        self._sql.execute("INSERT INTO resource VALUES (?, ?, ?, ?, ?, ?)", values)

    def baseline(self) -> Baseline:
        [(text,)] = self._sql.execute("SELECT json FROM baseline")
        return msgspec.json.decode(text, type=Baseline)

    def check(self) -> None:
        """Damage must be found now, while a full export can still be made in its place."""
        is_whole = self._sql.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        rows = self._sql.execute("SELECT checksum, keys, lines FROM resource")
        if not is_whole or any(checksum != _checksum(keys, lines) for checksum, keys, lines in rows):
            raise ValueError("damaged")

    def patients(self) -> set[str]:
        rows = self._sql.execute("SELECT patient FROM resource WHERE type = 'Patient'")
        return {patient for (patient,) in rows}

    def records(self) -> set[str]:
        """The id of every Patient, with the retired ones that are kept under their survivor's id."""
        rows = self._sql.execute("SELECT keys FROM resource WHERE type = 'Patient'")
        return {key.removeprefix("Patient/") for (keys,) in rows for key in _decode_keys(keys)}

    def lines(self, kind: str, stale: Stale) -> Iterator[bytes]:
        """Those that are not settled."""
        for row in self._rows(stale, "settled = 0 AND type = ?", kind):
            yield from decompress(row.lines).split(b"\n")[:-1]

    def settled(self, stale: Stale) -> Iterator[Row]:
        return self._rows(stale, "settled = 1")

    def _rows(self, stale: Stale, where: str, *values: str) -> Iterator[Row]:
        query = f"SELECT type, patient, keys, lines FROM resource WHERE {where}"  # noqa: S608 - our own text
        for row in map(Row._make, self._sql.execute(query, values)):
            if row.patient in stale.patients:
                continue
            keys = _decode_keys(row.keys)
            if stale.keys.isdisjoint(keys):
                yield row
            elif any(current := [key not in stale.keys for key in keys]):
                yield row._replace(
                    keys=msgspec.json.encode(list(compress(keys, current))),
                    lines=compressed(b"".join(compress(io.BytesIO(decompress(row.lines)), current))),
                )


def _checksum(keys: bytes, lines: bytes) -> int:
    return crc32(lines, crc32(keys))
