"""The state folder, which holds the SQLite store and the service's keys."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cds_service.errors import UserError


@contextmanager
def locked(state_dir: Path | None) -> Iterator[Path]:
    """Create the folder for its owner only, and keep other workers out while its files are set up."""
    if state_dir is None:
        raise UserError("set state_dir in the settings: it is the folder for the store and the keys")
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = state_dir / "lock"
        lock.touch(mode=0o600)
        with lock.open("w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            yield state_dir
    except OSError as error:
        raise UserError(f"cannot write to state_dir {state_dir}: {error.strerror}") from None
