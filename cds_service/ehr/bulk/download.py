"""Fetching an export's files. Each ends up plain, checked and whole on disk, or not there at all."""

import asyncio
import binascii
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import httpx
import msgspec

from cds_service.ehr.bulk import disk
from cds_service.ehr.bulk.job import Download, Held, Job, Status, wait_for
from cds_service.ehr.bulk.pacing import for_each
from cds_service.ehr.bulk.room import Room, TooLarge
from cds_service.ehr.bulk.server import READ_SECONDS, Server
from cds_service.ehr.bulk.tokens import Token
from cds_service.ehr.client import FhirError, Reply
from cds_service.errors import UserError
from cds_service.exports import ndjson
from cds_service.exports.completeness import SERVER_ERROR, faulted_types
from cds_service.files import private
from cds_service.files.encoding import UNREADABLE
from cds_service.site.addresses import resolve

ERRORS = ".errors"  # hidden, so that screening sees only the resources
DELETIONS = ".deleted"

_HEADERS = {"Accept": "application/fhir+ndjson", "Accept-Encoding": "gzip"}
_MOST_LAYERS = 3
_FIRST_TYPE = re.compile(rb'\s*\{\s*"resourceType"\s*:\s*"(\w+)"')


@dataclass(frozen=True)
class _Wanted:
    kind: str  # a resource type, ERRORS or DELETIONS
    url: str
    count: int | None
    name: str
    token: Token | None


async def download(server: Server, token: Token, job: Job, folder: Path) -> Download:
    private.folder(folder)
    counts: dict[str, int] = {}
    refused: dict[str, str] = {}
    room = Room(server.backend.max_export_gb)

    async def fetch(file: _Wanted) -> None:
        if file.name in counts:
            return
        path = folder / file.name
        if not path.exists():
            reply = await server.waits.retried(
                f"Downloading {file.kind.lstrip('.')}",
                lambda: server.follow(partial(_save, server, room, path), file.url, file.token),
            )
            if reply.status != 200:
                refused[file.name] = f"a download was answered with {reply.status}"
                return
        room.take(file.name, path.stat().st_size)  # an earlier run may have fetched it
        counts[file.name] = sum(1 for _ in ndjson.nonblank_lines(path))

    # Links expire, and the manifest gives new ones. So read it again for as long as that helps.
    fewest_refused = None
    while True:
        status = await wait_for(server, token, job)
        wanted = _wanted(server, token, job, status)
        if fewest_refused is None:
            server.say(f"Downloading {sum(not (folder / file.name).exists() for file in wanted):,} files.")
        refused.clear()
        await for_each(wanted, fetch)
        if not refused or (fewest_refused is not None and len(refused) >= fewest_refused):
            break
        fewest_refused = len(refused)

    disk.keep_only(folder, {file.name for file in wanted})
    return _account(folder, job, status, wanted, counts, refused)


def _wanted(server: Server, token: Token, job: Job, status: Status) -> list[_Wanted]:
    listed = [
        *((ERRORS if file.type == "OperationOutcome" else file.type, file) for file in status.output),
        *((ERRORS, file) for file in (status.error or []) + (status.outcome or [])),
        *((DELETIONS, file) for file in status.deleted or [] if job.since),
    ]
    # A server that ignores _type lists more than was asked for. There is no need to hold that.
    files = {
        (kind, resolve(job.status_url, file.url)): file.count
        for kind, file in listed
        if kind in (*job.types, ERRORS, DELETIONS)
    }
    # A renewed link differs in its query, but on some servers the query is what names the file.
    sharing = Counter((kind, url.partition("?")[0]) for kind, url in files)
    wanted = []
    for (kind, url), count in files.items():
        path = url.partition("?")[0]
        name = disk.short_hash(status.transaction_time, path if sharing[kind, path] == 1 else url)
        needs_token = status.requires_access_token
        if needs_token is None:
            needs_token = server.trusts(url)
        wanted.append(_Wanted(kind, url, count, f"{kind}.{name}.ndjson", token if needs_token else None))
    return wanted


def _account(
    folder: Path,
    job: Job,
    status: Status,
    wanted: list[_Wanted],
    counts: Mapping[str, int],
    refused: Mapping[str, str],
) -> Download:
    """What arrived, and which types it leaves in doubt."""
    filtered = {
        kind: "the client's scope grants only a part of it" for kind in job.types if kind in job.filtered
    }
    result = Download(status.transaction_time, [], [], filtered)
    for file in wanted:
        reason = refused.get(file.name)
        if reason is None:
            count = counts[file.name]
            if count < (file.count or 0):
                reason = f"a file has {count:,} of the {file.count:,} resources that the manifest lists"
            if file.kind == ERRORS:
                faulted = set[str]().union(*map(faulted_types, ndjson.nonblank_lines(folder / file.name)))
                result.failed |= {kind: SERVER_ERROR for kind in job.types if kind in faulted}
            elif _first_type(folder / file.name) == b"OperationOutcome":
                reason = SERVER_ERROR
                (folder / file.name).unlink()
            elif file.kind == DELETIONS:
                result.deletions.append(file.name)
            else:
                result.files.append(Held(file.kind, file.name, count))
        if reason:
            # A lost file of errors or deletions could have been about any type.
            result.failed |= dict.fromkeys([file.kind] if file.kind in job.types else job.types, reason)
    return result


def _first_type(path: Path) -> bytes | None:
    with ndjson.open_data(path) as stream:
        match = _FIRST_TYPE.match(stream.read(200))
    return match[1] if match else None


async def _save(server: Server, room: Room, path: Path, url: str, more: Mapping[str, str]) -> Reply:
    """Raises `FhirError` if the file arrives damaged, so that it is tried again."""
    arrived = path.with_name(f".{path.name}.part")
    headers = {**_HEADERS, **more}
    try:
        async with server.http.stream("GET", url, headers=headers, timeout=READ_SECONDS) as response:
            if response.status_code == 200:
                with private.touch(arrived).open("wb") as file:
                    # Undecoded, because httpx does not notice a gzip stream that is cut short.
                    async for chunk in response.aiter_raw():
                        room.take(path.name, file.tell() + len(chunk))
                        file.write(chunk)
                await asyncio.to_thread(_unpack, arrived, path, room)
            return Reply(response.status_code, response.headers, b"")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise FhirError(f"the connection broke ({type(error).__name__})") from None
    finally:
        arrived.unlink(missing_ok=True)


def _unpack(arrived: Path, path: Path, room: Room) -> None:
    """A gzip file may be gzipped again in transit, or wrapped in a Binary. Every layer is measured."""
    sent = arrived.stat().st_size
    try:
        for _ in range(_MOST_LAYERS + 1):
            is_plain = ndjson.is_plain(arrived)
            if is_plain and _first_type(arrived) != b"Binary":
                _check_lines(arrived)
                with arrived.open("rb") as whole:
                    os.fsync(whole.fileno())
                arrived.replace(path)
                return
            with ndjson.open_data(arrived) as stream, private.atomic_file(arrived) as file:
                if is_plain:
                    file.write(_unwrapped(stream))
                else:
                    while block := stream.read(ndjson.BLOCK_BYTES):
                        room.take(path.name, file.tell() + len(block), sent)
                        file.write(block)
    except TooLarge:
        raise
    except UserError:
        raise FhirError("the file is truncated or damaged") from None
    raise FhirError("the file is compressed or wrapped too many times")


def _check_lines(arrived: Path) -> None:
    last = b"\n"
    for offset, block in ndjson.blocks(arrived):
        if offset < 4 and block[0].lstrip().startswith(b"<"):
            raise FhirError("a web page came in place of the file")
        last = block[-1]
    if not last.endswith(b"\n"):
        ndjson.Census().read(arrived, last)  # raises if the line is cut short


class _Binary(msgspec.Struct):
    data: str = ""


def _unwrapped(stream: IO[bytes]) -> bytes:
    """Older versions of HAPI send the NDJSON inside a Binary resource."""
    text = stream.read(ndjson.MAX_LINE_BYTES)
    try:
        return binascii.a2b_base64(msgspec.json.decode(text, type=_Binary).data)
    except (*UNREADABLE, ValueError):
        raise FhirError("the file is a Binary resource that is too large or damaged") from None
