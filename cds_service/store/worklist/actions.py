"""What a nurse does to a row. An outcome that closes it is feedback, which cards and later runs respect."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

import msgspec
import sqlalchemy
from sqlalchemy import Connection, delete, insert

from cards.engine.concerns import digest
from cds_service.store.feedback import FOR_GOOD
from cds_service.store.tables import worklist_feedback
from cds_service.store.worklist import events, rows
from cds_service.store.worklist.changes import happened
from cds_service.store.worklist.rows import Row

OUTCOMES = {
    "reached": "Reached",
    "no-answer": "No answer",
    "declined": "Declined",
    "fills-elsewhere": "Fills elsewhere",
    "passed-on": "Passed to a clinician",
    "resolved": "Resolved",
}
_SPOKE_WITH_HER = ("reached", "declined", "fills-elsewhere")
# How long a row may be put off. Both are our own choice.
_LONGEST_WAIT = timedelta(days=365)
_LONGEST_WAIT_FOR_SAFETY = timedelta(days=7)


class Refused(Exception):
    """The rules do not allow it. The arguments are the form's field, and why in a sentence."""


class Overtaken(Exception):
    """The row has changed since the page was drawn."""


@dataclass(frozen=True, slots=True)
class Action:
    do: Literal["take", "release", "record", "undo"]
    version: int  # of the row, as the nurse saw it
    outcome: str = ""
    assessed: bool = False
    clinician: str = ""
    note: str = ""
    call_back: date | None = None


@dataclass(frozen=True, slots=True)
class Actor:
    user: str
    name: str
    now: datetime  # in the clinic's time zone


class _State(msgspec.Struct):
    """All that an outcome changes, and so all that undoing it puts back."""

    owner: str
    owner_name: str
    call_back: date | None
    last_contact: str


class _Done(msgspec.Struct):
    token: str = ""
    version: int | None = None  # of the row afterwards
    before: _State | None = None


def outcomes_for(row: Row) -> list[str]:
    about_supply = row.recommendation == "adherence-outreach" and row.cause not in ("symptoms", "risk")
    return [each for each in OUTCOMES if each != "fills-elsewhere" or about_supply] if row.is_open else []


def closes(row: Row, outcome: str, assessed: bool) -> bool:
    """A warning sign or safety check closes only once she is assessed, or a named clinician has taken over.

    Any other concern stays open when it is passed on, so that the clinician still gets its card.
    """
    if outcome in ("", "no-answer"):
        return False
    return assessed or outcome == "passed-on" if row.safety else outcome not in ("reached", "passed-on")


def latest_call_back(row: Row, today: date) -> date | None:
    """None if the row cannot be put off."""
    if row.urgency == "same-day" or not row.is_open:
        return None
    return today + (_LONGEST_WAIT_FOR_SAFETY if row.safety else _LONGEST_WAIT)


def undoable(row: Row, history: Sequence[sqlalchemy.Row[Any]]) -> sqlalchemy.Row[Any] | None:
    """The outcome that made the row what it is now, if one did."""
    done = ((each, _done(each)) for each in history if each.row == row.id)
    return next((each for each, what in done if what.before and what.version == row.version), None)


def is_superseded(row: Row, hers: Iterable[Row]) -> bool:
    """Whether the same need has been listed again since this row closed. Undo would then list it twice.

    A report that names no arm may be about either, so only the same side counts.
    """
    names = ("model", "recommendation", "cause", "side")
    return row.closed_at is not None and any(
        other.id != row.id
        and other.raised_at >= row.closed_at
        and other.closed_as not in ("chart", "merged")  # the newer report may have been withdrawn
        and all(getattr(other, name) == getattr(row, name) for name in names)
        for other in hers
    )


def _done(event: sqlalchemy.Row[Any]) -> _Done:
    return msgspec.json.decode(event.details, type=_Done)


def act(
    connection: Connection, ehr: str, row_id: str, action: Action, by: Actor, days: Mapping[str, int]
) -> Row | None:
    """None if there is no such row. `days` says how long each outcome keeps a row away."""
    events.take_turn(connection)
    row = rows.get(connection, ehr, row_id)
    if row is None:
        return None
    history = [each for each in events.of_patient(connection, ehr, row.ids) if each.row == row.id]
    token = digest(by.user, action)
    if any(_done(each).token == token for each in history):
        return row  # a double click, or a retry after a reply that was lost
    waits_until = row.call_back if row.call_back and row.call_back > by.now.date() else None
    only_a_note = action.do == "record" and not action.outcome and action.call_back == waits_until
    if action.version != row.version and not only_a_note:
        raise Overtaken
    details: dict[str, Any] = {"token": token}
    if only_a_note:
        if not action.note:
            raise Refused("outcome", "Choose what happened, or write a note.")
        kind, text = "note", "Note"
    elif action.do == "undo":
        kind, text = "undone", _undo(connection, row, history, details)
    elif not row.is_open:
        raise Refused("outcome", "This row is closed. Choose “Only a note” to keep what you wrote.")
    elif action.do == "take":
        taken_over = row.owner not in ("", by.user)
        kind, text = "taken", f"Taken over from {row.owner_name}" if taken_over else "Taken"
        row.owner, row.owner_name = by.user, by.name
    elif action.do == "release":
        kind, text, row.owner, row.owner_name = "released", "Given back to the team", "", ""
    else:
        kind, text = _record(row, action, by, days, details)
    if not only_a_note:
        row.version += 1
        details["version"] = row.version
        rows.replace(connection, [row])
    if kind == "closed":
        until = FOR_GOOD if row.safety else by.now + timedelta(days[action.outcome])
        about = {"ehr": ehr, "patient": row.patient, "fingerprint": row.fingerprints, "quiet_until": until}
        connection.execute(insert(worklist_feedback).values(row=row.id, version=row.version, **about))
    event = happened(row, kind, text, by.user, by.now, **details)
    events.append(connection, event | {"by_name": by.name, "note": action.note})
    return row


def _record(
    row: Row, action: Action, by: Actor, days: Mapping[str, int], details: dict[str, Any]
) -> tuple[str, str]:
    outcome, assessed = action.outcome, action.assessed and row.safety
    closing = closes(row, outcome, assessed)
    _check(row, action, by.now.date(), closing)
    details["before"] = _State(row.owner, row.owner_name, row.call_back, row.last_contact)
    row.call_back = None if closing else action.call_back
    if outcome == "passed-on" and not closing and (last := latest_call_back(row, by.now.date())):
        row.call_back = row.call_back or min(by.now.date() + timedelta(days[outcome]), last)
    if not row.owner:
        row.owner, row.owner_name = by.user, by.name
    call_back = f"Call back on {row.call_back}" if row.call_back else ""
    if not outcome:
        return "call-back", call_back or "Call-back date removed"
    said = f"Passed to {action.clinician}" if outcome == "passed-on" else OUTCOMES[outcome]
    if assessed:
        said = "Reached and assessed" if outcome == "reached" else f"{said}, after being reached and assessed"
    row.last_contact = f"{said} ({by.now.day} {by.now:%b})"
    details |= {"outcome": outcome, "reached": assessed or outcome in _SPOKE_WITH_HER}
    if not closing:
        return "contact", ". ".join(filter(None, (said, call_back)))
    row.closed_at, row.closed_as = by.now, outcome
    details["why"] = outcome
    return "closed", f"Closed. {said}"


def _check(row: Row, action: Action, today: date, closing: bool) -> None:
    outcome = action.outcome
    if outcome and outcome not in outcomes_for(row):
        raise Refused("outcome", "That outcome does not apply to this row.")
    if outcome == "passed-on" and not any(map(str.isalpha, action.clinician)):
        raise Refused("clinician", "Give the name of the clinician who has taken over.")
    if row.safety and outcome in ("declined", "resolved") and not action.assessed:
        raise Refused(
            "assessed",
            "This closes only once the patient has been reached and assessed. Otherwise, pass it to a clinician.",
        )
    if action.assessed and outcome in ("", "no-answer"):
        raise Refused("outcome", "Nobody is assessed without being reached. Choose what happened.")
    if action.call_back and not closing:
        last = latest_call_back(row, today)
        if last is None:
            raise Refused("call_back", "A same-day row cannot be put off.")
        if not today < action.call_back <= last:
            raise Refused("call_back", f"Choose a call-back date from tomorrow to {last}.")


def _undo(
    connection: Connection, row: Row, history: Sequence[sqlalchemy.Row[Any]], details: dict[str, Any]
) -> str:
    last = undoable(row, history)
    if last is None or (before := _done(last).before) is None:
        raise Refused("outcome", "There is nothing to undo.")
    if is_superseded(row, rows.of_patients(connection, row.ehr, row.ids)):
        raise Refused("outcome", "A newer row has taken this one's place. Record what happened there.")
    given = (worklist_feedback.c.row == row.id, worklist_feedback.c.version == row.version)
    connection.execute(delete(worklist_feedback).where(*given))
    for name, value in msgspec.structs.asdict(before).items():
        setattr(row, name, value)
    row.closed_at, row.closed_as = None, ""
    details["undoes"] = last.id
    return f"Undone: {last.text}"
