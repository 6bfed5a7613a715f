"""Deciding from a few undecoded bytes whether a line needs reading in full."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from cds_service.screening.ndjson import UNREADABLE

T = TypeVar("T")

_MOST = 500_000  # about 70 MB


class Verdicts(dict[bytes, bool], Generic[T]):
    """An export repeats each subject and code many times, so each spelling of one is judged once."""

    def __init__(self, shape: type[T], judge: Callable[[T], bool]) -> None:
        self._decode, self._judge = msgspec.json.Decoder(shape).decode, judge

    def __missing__(self, element: bytes) -> bool:
        if len(self) >= _MOST:
            self.clear()
        try:
            verdict = self._judge(self._decode(element))
        except UNREADABLE:
            verdict = True  # absent or misshapen: the full reading will tell
        self[element] = verdict
        return verdict
