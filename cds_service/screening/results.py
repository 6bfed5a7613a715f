"""The output folder. A run works in a hidden folder inside it, and replaces nothing until all is written."""

import fcntl
import os
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from cds_service.errors import UserError
from cds_service.screening.workers import RunFailed


class Busy(UserError):
    exit_code = 75  # EX_TEMPFAIL


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise RunFailed(f"{error.strerror or error}{where}. Earlier results are untouched.") from error


@contextmanager
def working_in(out: Path) -> Iterator[Path]:
    """Lock `out` against other runs, and give a scratch folder on the same disk."""
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = os.open(out, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(f"Cannot use {out} as the output folder: {error.strerror}.") from None
    scratch = out.absolute() / ".onco-cds-work"
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(f"Another run is writing to {out}.") from None
        try:
            with disk_errors():
                if scratch.exists():  # a killed run's
                    _move_up(scratch / "ready", out)
                    shutil.rmtree(scratch)
                scratch.mkdir(mode=0o700)
                yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os.close(handle)


@contextmanager
def private_file(path: Path) -> Iterator[BinaryIO]:
    """A new file that only its owner can read, safely on disk when the block ends."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def join(parts: Iterable[Path], file: BinaryIO) -> None:
    for part in parts:
        with part.open("rb") as source:
            shutil.copyfileobj(source, file)
        part.unlink()


@contextmanager
def publishing(scratch: Path, out: Path) -> Iterator[Path]:
    """The files written to the given folder replace those in `out`, all or none."""
    staged = scratch / "staged"
    staged.mkdir()
    yield staged
    for path in staged.iterdir():
        if (out / path.name).is_dir():
            raise UserError(f"{out / path.name} is a folder, so the results cannot be written.")
    # Renames need no space and take microseconds. Signals wait for them; after a SIGKILL between two,
    # the next run finishes the job.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        _move_up(staged.rename(scratch / "ready"), out)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _move_up(ready: Path, out: Path) -> None:
    for path in sorted(ready.glob("*")):
        path.replace(out / path.name)


def check_writable(path: Path) -> None:
    """Before a long run, not after it."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UserError(f"Cannot write {path}: its folder is missing or read-only.")
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file.")


def unused_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in chain([path], names) if not name.exists())


def replace_file(path: Path, content: bytes) -> None:
    with disk_errors(), tempfile.TemporaryDirectory(prefix=".onco-cds-", dir=path.parent) as scratch:
        with private_file(Path(scratch, path.name)) as file:
            file.write(content)
        Path(scratch, path.name).replace(path)
