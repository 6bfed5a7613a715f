"""Weights, heights and BMIs. A chart can have hundreds, and a pathway wants only those nearest to some day.

So they are filed by day, and a day's Observations are read when it is asked for.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from math import inf

from fhir_mappings.fhir.dates import BadDate, day_of, earliest
from fhir_mappings.fhir.resources import Observation
from fhir_mappings.readers.findings import Finding, in_time_order
from fhir_mappings.readers.reading import Reading


class Vitals:
    """The measurements of one vital sign."""

    def __init__(self, read: Callable[[Observation], list[Finding]]) -> None:
        self._read = read
        self._unread: defaultdict[date, list[Observation]] = defaultdict(list)
        self._found: dict[date | None, list[Finding]] = {}  # a partial date is filed under its first day
        self._days: list[date] = []

    def add(self, finding: Finding) -> None:
        self._found.setdefault(finding.when.first if finding.when else None, []).append(finding)

    def put_off(self, observations: Iterable[Observation], reading: Reading) -> list[Observation]:
        """Gives back those whose date may be a placeholder, too late or at fault. They must be read now."""
        first, today, doubtful = earliest(reading.born), reading.today, []
        for each in observations:
            try:
                if first <= each.effective_date_time < today and each.issued < today:
                    self._unread[day_of(each.effective_date_time)].append(each)
                    continue
            except BadDate:
                pass
            doubtful.append(each)
        return doubtful

    def nearest(self, day: date, suits: Callable[[Finding], object], most_days: float = inf) -> list[Finding]:
        """Of the dated ones that suit, all that are as near to the day as any, in time order."""
        days = self._sorted_days()
        before = (after := bisect_left(days, day)) - 1
        while around := days[max(before, 0) : before + 1] + days[after : after + 1]:
            if (gap := min(abs(each - day) for each in around)).days > most_days:
                break
            near = [each for each in around if abs(each - day) == gap]
            if found := [one for each in near for one in self._on(each) if suits(one)]:
                return sorted(found, key=in_time_order)
            before -= near[0] < day
            after += near[-1] >= day
        return []

    def latest_first(self) -> Iterator[Finding]:
        """The undated come last."""
        for day in (*reversed(self._sorted_days()), None):
            yield from sorted(self._on(day), key=in_time_order, reverse=True)

    def _sorted_days(self) -> list[date]:
        self._days = self._days or sorted(filter(None, {*self._unread, *self._found}))
        return self._days

    def _on(self, day: date | None) -> list[Finding]:
        for observation in self._unread.pop(day, ()) if day else ():
            for finding in self._read(observation):
                self.add(finding)
        return self._found.get(day, [])
