"""FHIR dates. A date is the day as written: no time zone shifts it."""

import re
from calendar import monthrange
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime
from functools import lru_cache

from msgspec import Struct

from fhir_mappings.fhir.resources import Period

_PARTIAL = re.compile(r"([0-9]{4})(?:-([0-9]{2}))?")
_EPOCH = date(1970, 1, 1).toordinal()
_DAY = 86_400
DAYS_A_MONTH = 30.4375  # on average
_EARLIEST = date(1901, 1, 1)  # an earlier date is taken to be a placeholder. Our own choice


class BadDate(ValueError):
    def __init__(self, message: str = "a date is not a valid FHIR date") -> None:
        super().__init__(message)


class When(Struct, frozen=True, gc=False):
    """A day, or the span of days that a partial date such as 2026-03 allows."""

    first: date
    last: date
    text: str  # without the time
    at: float  # seconds since 1970, to order by: noon UTC where no time is given
    timed: bool = False

    @classmethod
    def on(cls, day: date) -> "When":
        return cls(day, day, day.isoformat(), _noon(day))

    def after(self, other: "When") -> bool:
        """Certainly later."""
        return self.at > other.at if self.timed and other.timed else self.first > other.last


def parse(text: str) -> When | None:
    """None for an absent date. Raises `BadDate`."""
    if not text:
        return None
    if len(text) < 10:
        return _partial(text)
    day = day_of(text)
    if len(text) > 10:
        try:
            moment = datetime.fromisoformat(text)
            at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return When(day, day, text[:10], at, True)
        except ValueError:
            pass  # FHIR allows a leap second, Python does not; the day is all that a model needs
    return When(day, day, text[:10], _noon(day))


def day_of(text: str) -> date:
    """The day of a whole date or of a time. Raises `BadDate`."""
    try:
        if text[4:8:3] == "--" and text[10:11] in "T ":
            return date.fromisoformat(text[:10])
    except ValueError:
        pass
    raise BadDate


def start_or_end(period: Period | None) -> str:
    return period.start or period.end if period else ""


def end_of(period: Period | None) -> When | None:
    return parse(period.end) if period else None


def is_placeholder(text: str, born: date | None) -> bool:
    """Systems write year 1, 1900-01-01 or 9999 where they have no date. A date before her birth counts as one too."""
    if not text or earliest(born) <= text < "9999":  # nearly every date, settled without parsing it
        return False
    try:
        when = parse(text)
    except BadDate:
        return text.startswith("0000")
    return when is not None and (when.last.isoformat() < earliest(born) or when.first.year == MAXYEAR)


@lru_cache(maxsize=64)  # asked for with every date in a chart
def earliest(born: date | None) -> str:
    """Any earlier date is a placeholder."""
    return max(born or _EARLIEST, _EARLIEST).isoformat()


def _partial(text: str) -> When:
    match = _PARTIAL.fullmatch(text)
    if not match or match[1] == "0000" or not "01" <= (match[2] or "01") <= "12":
        raise BadDate
    year = int(match[1])
    first_month, last_month = (int(match[2]),) * 2 if match[2] else (1, 12)
    first = date(year, first_month, 1)
    return When(first, date(year, last_month, monthrange(year, last_month)[1]), text, _noon(first))


def _noon(day: date) -> float:
    return (day.toordinal() - _EPOCH + 0.5) * _DAY


def add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if not MINYEAR <= year <= MAXYEAR:
        return date.min if year < MINYEAR else date.max
    return date(year, month + 1, day.day if day.day <= 28 else min(day.day, monthrange(year, month + 1)[1]))


def completed_years(born: date, on: date) -> int:
    return on.year - born.year - ((on.month, on.day) < (born.month, born.day))


def day_text(when: When | None) -> str | None:
    return when.text if when else None


def time_of(when: When | None) -> float:
    """For sorting: the undated come first."""
    return when.at if when else float("-inf")
