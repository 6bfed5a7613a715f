"""JSON logs that hold no patient data.

Only fields that our own code chose are written. Other libraries' messages and every exception's text are
withheld, since httpx logs addresses, SQLAlchemy quotes rows, and a ValueError quotes whatever it was given.
"""

import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

_logger = logging.getLogger("onco-cds")


def log(event: str, level: int = logging.INFO, /, **fields: Any) -> None:
    """The caller answers for `fields`: no name, id, token, address or chart text."""
    if _logger.isEnabledFor(level):
        # Making the record here skips logging's walk up the stack, on every hook call.
        record = _logger.makeRecord(_logger.name, level, "", 0, "%s %s", (event, fields), None)
        record.event, record.fields = event, fields
        _logger.handle(record)


def describe(error: BaseException) -> dict[str, Any]:
    """What was raised and where, without what it said."""
    frames = traceback.walk_tb(error.__traceback__)
    trace = [f"{'/'.join(Path(frame.f_code.co_filename).parts[-2:])}:{line}" for frame, line in frames]
    return {"error": type(error).__name__, "trace": trace[-12:]}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        if record.name == _logger.name:
            line |= {"event": record.__dict__["event"], **record.__dict__["fields"]}
        elif record.name == "uvicorn.error" and "Traceback" not in str(record.msg):
            line |= {"event": "server", "message": record.getMessage().strip()}  # about workers and sockets
        else:
            line |= {"event": "library", "logger": record.name, "at": f"{record.filename}:{record.lineno}"}
        if record.exc_info and record.exc_info[1]:
            line |= describe(record.exc_info[1])
        return msgspec.json.encode(line).decode()


def write_json_logs() -> None:
    """One JSON object a line, on standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # never written
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # its report of a failed write would print the message's arguments
    _logger.setLevel(logging.INFO)
