"""What one reading of a chart does to a patient's rows. docs/worklist.md gives the rules."""

import secrets
from collections.abc import Sequence
from copy import copy
from datetime import date, datetime, timedelta
from typing import Any

import msgspec

from cards.engine.assessment import URGENCY_ORDER
from cards.engine.concerns import BY_FEEDBACK, Feedback
from cards.views.worklist import REPORTED, Entry, Reading, Who, bearing_on
from cds_service.store.worklist.events import event, storable
from cds_service.store.worklist.rows import Row
from cds_service.store.worklist.search import searched_text, sort_name

# Why a row closed, where no nurse closed it.
CLOSINGS = {
    "order": "An order in the chart deals with it",
    "card": "A clinician answered its card",
    "chart": "The chart no longer shows it",
    "answered": "She has answered the questionnaire",
    "died": "The patient has died",
    "merged": "Two records were merged, and another row is for the same concern",
}
_MOST_FINGERPRINTS = 8
# A door may have read her stored answers just before a new one was committed, or by a clock that is ahead.
_SETTLING = timedelta(minutes=1)


def is_answered(fingerprint: str, orders: Sequence[str], feedback: Feedback) -> bool:
    """Accepting one of a card's two suggestions leaves the concern open."""
    if fingerprint not in feedback:
        return False
    accepted = feedback[fingerprint]
    return accepted is None or accepted.issuperset(orders)


def happened(row: Row, kind: str, text: str, by: str, now: datetime, **details: Any) -> dict[str, Any]:
    """Each event says what the row was at the time, so that the history can be counted without the rows."""
    who = msgspec.json.decode(row.person, type=Who)
    details |= {name: getattr(row, name) for name in ("model", "recommendation", "cause", "urgency")}
    details |= {"race": who.race, "language": who.language}
    return event(row.ehr, row.patient, kind, text, by, now, row=row.id, details=details)


def close(row: Row, why: str, by: str, now: datetime, **details: Any) -> dict[str, Any]:
    row.closed_at, row.closed_as, row.call_back = now, why, None
    row.version += 1
    return happened(row, "closed", f"Closed. {CLOSINGS[why]}", by, now, why=why, **details)


def reopen(row: Row, by: str, now: datetime) -> dict[str, Any]:
    """It comes back with no owner, so that it does not wait for a nurse who has finished with it."""
    row.closed_at, row.closed_as, row.raised_at = None, "", now
    row.owner = row.owner_name = row.last_contact = ""
    row.version += 1
    return happened(row, "reopened", f"Back on the list. {row.summary}", by, now)


class Changes:
    """Works on copies of her rows. With no `feedback`, it takes the reading's word for what is answered."""

    def __init__(
        self,
        ehr: str,
        reading: Reading,
        stored: Sequence[Row],
        feedback: Feedback | None,
        by: str,
        now: datetime,
    ) -> None:
        self._ehr, self._reading, self._feedback, self._by, self._now = ehr, reading, feedback, by, now
        self._person = msgspec.json.encode(reading.who).decode()
        self.new: list[tuple[Row, Entry]] = []
        self.events: list[dict[str, Any]] = []
        copies = [copy(row) for row in stored]
        self._apply(copies)
        self.changed = [row for row, before in zip(copies, stored, strict=True) if row != before]
        for row in self.changed:
            row.read_at = max(row.read_at, reading.read_at)

    def __bool__(self) -> bool:
        return bool(self.new or self.changed)

    def _apply(self, rows: list[Row]) -> None:
        reading = self._reading
        for row in rows:
            self._identify(row)
        # Where merged records had a row each, the one that is open, and then the one that is taken, goes on.
        spare = sorted(
            (row for row in rows if row.model in reading.models),
            key=lambda row: (not row.is_open, not row.owner, row.first_listed, row.id),
        )
        unmatched = []
        for entry in reading.entries:
            if same := [row for row in spare if _is_same(row, entry)]:
                same.sort(key=lambda row: row.identity != entry.identity)
                spare.remove(same[0])
                self._found(same[0], entry)
            elif not self._addressed(entry):
                unmatched.append(entry)
        for entry in unmatched:
            either_side = reading.is_report and not entry.side
            alike = [row for row in spare if _is_alike(row, entry, either_side=either_side)]
            # Newer data has overtaken it. A warning sign is left out only while a row for one is open.
            if any(self._is_newer(row) and (row.is_open or not entry.safety) for row in alike):
                continue
            # A second report, or the next gap, is the same job for whoever has the row.
            if row_to_continue := next(filter(self._may_continue, alike), None):
                spare.remove(row_to_continue)
                self._found(row_to_continue, entry)
            else:
                self._open(entry)
        for row in spare:
            self._not_found(row)

    def _is_newer(self, row: Row) -> bool:
        return row.read_at > self._reading.read_at

    def _read_as_much(self, row: Row) -> bool:
        """Whether this reading saw everything that the row's state rests on."""
        return self._reading.read.issuperset(filter(None, row.rests_on.split(",")))

    def _may_end(self, row: Row) -> bool:
        return self._reading.may_close and self._read_as_much(row) and not self._is_newer(row)

    def _may_continue(self, row: Row) -> bool:
        return row.is_open and (self._reading.is_report or self._may_end(row))

    def _addressed(self, entry: Entry) -> str:
        """Feedback may have been given since the chart was assessed, so the store has the last word."""
        if self._feedback is None or entry.addressed_by not in ("", BY_FEEDBACK):
            return entry.addressed_by
        return BY_FEEDBACK if is_answered(entry.fingerprint, entry.orders, self._feedback) else ""

    def _identify(self, row: Row) -> None:
        reading, ids = self._reading, "\n".join(self._reading.ids)
        if self._is_newer(row):
            return
        # A reading that missed a merge must not hide what was recorded under her other id.
        if reading.may_close or set(reading.ids) >= set(row.ids):
            row.patient, row.patient_ids = reading.ids[0], ids
        if row.person != self._person and reading.who.name:
            row.person, row.language = self._person, storable(reading.who.language)[:60]
            row.search, row.sort_name = searched_text(reading.who), sort_name(reading.who)

    def _open(self, entry: Entry) -> None:
        reading = self._reading
        row = Row(
            id=secrets.token_hex(12),
            ehr=self._ehr,
            patient=reading.ids[0],
            patient_ids="\n".join(reading.ids),
            person=self._person,
            search=searched_text(reading.who),
            sort_name=sort_name(reading.who),
            language=storable(reading.who.language)[:60],
            fingerprints=",".join((entry.fingerprint, *entry.or_fingerprints)),
            model=entry.model,
            recommendation=entry.recommendation,
            due=entry.due or date.max,
            rests_on=",".join(entry.rests_on),
            read_at=reading.read_at,
            raised_at=self._now,
            first_listed=reading.today,
            **_content(entry),
        )
        self.new.append((row, entry))
        self.events.append(happened(row, "opened", f"Listed. {row.summary}", self._by, self._now))

    def _found(self, row: Row, entry: Entry) -> None:
        addressed = self._addressed(entry)
        more_urgent = URGENCY_ORDER[entry.urgency] < row.rank
        if self._is_newer(row):
            return
        if row.identity == entry.report and row.is_open and not self._reading.is_report:
            # Her chart adds the arm to a report, which is no news. The other arm is no longer this row's.
            row.fingerprints = row.fingerprint
            self._also_known_as(row, entry)
        is_news = (
            entry.safety or self._reading.is_report
        ) and entry.fingerprint not in row.fingerprints.split(",")
        if addressed and row.is_open:
            if self._reading.may_close and (entry.identity == row.identity or self._read_as_much(row)):
                why = "card" if addressed == BY_FEEDBACK else "order"
                self._close(row, why, **({"order": addressed} if why == "order" else {}))
        elif addressed:
            self._agree(row, bearing_on(row.model, self._reading.read))
        elif row.is_open:
            if more_urgent or is_news or self._may_end(row):
                self._refresh(row, entry)
            elif self._reading.may_close:
                self._also_known_as(row, entry)
            self._agree(row, entry.rests_on)
        else:
            by_chart = row.closed_as in ("order", "chart", "died", "answered")
            # With less of the chart, a concern may only seem open or changed.
            same = entry.fingerprint == row.fingerprint
            if more_urgent or is_news or self._read_as_much(row) or (same and not by_chart):
                self._take_content(row, entry)
                row.fingerprints, row.rests_on = entry.fingerprint, ",".join(entry.rests_on)
                row.due, row.first_listed = entry.due or date.max, self._reading.today
                self.events.append(reopen(row, self._by, self._now))

    def _refresh(self, row: Row, entry: Entry) -> None:
        rank, due = URGENCY_ORDER[entry.urgency], entry.due or date.max
        is_new = entry.fingerprint not in row.fingerprints.split(",")
        worse = rank < row.rank or (is_new and (entry.safety or entry.identity != row.identity))
        changed = is_new or rank != row.rank
        if rank > row.rank:
            row.fingerprints = ""  # an outcome for the milder concern must not cover the worse one
        # Most due dates are counted from today. The first is kept, so that a row can become overdue.
        row.due = due if is_new and not worse and rank == row.rank else min(row.due, due)
        self._take_content(row, entry)
        self._also_known_as(row, entry)
        if worse:
            row.call_back, row.last_contact, row.raised_at = None, "", self._now
        if changed:
            row.version += 1
            row.rests_on = ",".join(entry.rests_on)
            kind, text = ("worsened", "Raised again") if worse else ("changed", "Changed")
            self.events.append(happened(row, kind, f"{text}. {row.summary}", self._by, self._now))

    def _take_content(self, row: Row, entry: Entry) -> None:
        for name, value in _content(entry).items():
            setattr(row, name, value)

    def _also_known_as(self, row: Row, entry: Entry) -> None:
        """Doors that read different parts of a chart give different fingerprints. An outcome covers them all."""
        known = dict.fromkeys(
            filter(None, (*row.fingerprints.split(","), entry.fingerprint, *entry.or_fingerprints))
        )
        row.fingerprints = ",".join(list(known)[-_MOST_FINGERPRINTS:])

    def _agree(self, row: Row, read: list[str]) -> None:
        """A reading that comes to the same result with less of the chart shows that the rest is not needed.

        So an export that never holds some type can end a row that a hook call raised, once it has found it too.
        """
        if self._reading.may_close and set(read) < set(row.rests_on.split(",")):
            row.rests_on = ",".join(read)

    def _not_found(self, row: Row) -> None:
        reading = self._reading
        just_reported = row.identity.startswith(REPORTED) and reading.read_at < row.read_at + _SETTLING
        if self._is_newer(row) or just_reported:
            return
        if not row.is_open:
            self._agree(row, bearing_on(row.model, reading.read))
        elif reading.deceased:
            self._close(row, "died")
        elif self._may_end(row):
            twin = any(entry.identity == row.identity for entry in reading.entries)
            self._close(row, "merged" if twin else "chart")

    def _close(self, row: Row, why: str, **details: Any) -> None:
        row.rests_on = ",".join(bearing_on(row.model, self._reading.read))
        self.events.append(close(row, why, self._by, self._now, **details))


def _is_alike(row: Row, entry: Entry, *, either_side: bool = False) -> bool:
    names = ("model", "recommendation", "cause", *(() if either_side else ("side",)))
    return all(getattr(row, name) == getattr(entry, name) for name in names)


def _is_same(row: Row, entry: Entry) -> bool:
    return row.identity in (entry.identity, entry.report) or (
        entry.fingerprint in row.fingerprints.split(",") and _is_alike(row, entry)
    )


def _content(entry: Entry) -> dict[str, Any]:
    return {
        "identity": entry.identity,
        "fingerprint": entry.fingerprint,
        "side": entry.side,
        "cause": entry.cause,
        "safety": entry.safety,
        "rank": URGENCY_ORDER[entry.urgency],
        "risk": entry.risk_high,
        "summary": storable(entry.summary),
        "orders": ",".join(entry.orders),
        "explained": msgspec.json.encode(entry.explanation).decode(),
    }
