"""Bringing the rows up to date. Every door calls `update` with what it found in a chart."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Connection, select

from cards.engine.concerns import NO_FEEDBACK, combined
from cards.views.worklist import Reading
from cds_service.store import feedback
from cds_service.store.tables import feedback as card_feedback
from cds_service.store.tables import worklist_rows
from cds_service.store.worklist import events, listed, rows
from cds_service.store.worklist.changes import Changes, close, is_answered, reopen


def update(connection: Connection, ehr: str, readings: Sequence[Reading], by: str, now: datetime) -> None:
    """Call it in a transaction, with one reading for each patient. It writes nothing if nothing has changed.

    `by` is the door, or the user, that the history is to name.
    """
    if readings := with_news(connection, ehr, readings, now):
        write(connection, ehr, readings, by, now)


def with_news(connection: Connection, ehr: str, readings: Sequence[Reading], now: datetime) -> list[Reading]:
    """The readings that would change a row. It only reads, so it need not hold up other writers."""
    stored = _rows_for(connection, ehr, readings)
    return [
        each for each, hers in zip(readings, stored, strict=True) if Changes(ehr, each, hers, None, "", now)
    ]


def write(connection: Connection, ehr: str, readings: Sequence[Reading], by: str, now: datetime) -> None:
    events.take_turn(connection)
    ids = [id_ for each in readings for id_ in each.ids]
    given = feedback.standing_for_everyone(connection, ehr, now, ids)
    changes = [
        Changes(ehr, each, hers, combined(given.get(id_, NO_FEEDBACK) for id_ in each.ids), by, now)
        for each, hers in zip(readings, _rows_for(connection, ehr, readings), strict=True)
    ]
    if new := [pair for each in changes for pair in each.new]:
        # Screening may have listed the concern before the worklist was turned on.
        since = listed.listed(connection, ehr, ids)
        for row, entry in new:
            row.first_listed = since.get((row.patient, entry.task), row.first_listed)
        rows.add(connection, [row for row, _ in new])
    rows.replace(connection, (row for each in changes for row in each.changed))
    events.append(connection, *(added for each in changes for added in each.events))


def _rows_for(connection: Connection, ehr: str, readings: Sequence[Reading]) -> list[list[rows.Row]]:
    by_patient = defaultdict(list)
    for row in rows.of_patients(connection, ehr, {id_ for each in readings for id_ in each.ids}):
        by_patient[row.patient].append(row)
    return [[row for id_ in each.ids for row in by_patient[id_]] for each in readings]


def listed_patients(connection: Connection, ehr: str) -> set[str]:
    """Those with an open row that `close_without_cancer` could close."""
    columns = worklist_rows.c
    ordinary = (columns.ehr == ehr, columns.closed_at.is_(None), ~columns.safety)
    return set(connection.scalars(select(columns.patient).where(*ordinary)))


def close_without_cancer(
    connection: Connection, ehr: str, patients: Collection[str], read_at: datetime, now: datetime
) -> None:
    """For patients whose diagnoses were all read, and who turn out to have no cancer.

    The rest of the chart was not read, so a warning sign or safety check stays until somebody deals with it.
    """
    events.take_turn(connection)
    for row in rows.of_patients(connection, ehr, patients):
        if row.is_open and not row.safety and row.read_at <= read_at:
            row.read_at, row.rests_on = read_at, "Condition"
            events.append(connection, close(row, "chart", "screening", now))
            rows.replace(connection, [row])


def after_feedback(connection: Connection, ehr: str, card: str, now: datetime) -> None:
    """Close the row of a card that has just been answered, or bring it back if the answer was taken back."""
    events.take_turn(connection)
    about = select(card_feedback.c.patient, card_feedback.c.fingerprint).where(card_feedback.c.card == card)
    patient, fingerprints = connection.execute(about.limit(1)).one()
    same = select(worklist_rows).where(
        worklist_rows.c.ehr == ehr, worklist_rows.c.fingerprint.in_(fingerprints.split(","))
    )
    for row in rows.found_by(connection, same):
        if patient not in row.ids:
            continue
        given = feedback.standing(connection, ehr, row.ids, None, now).for_everyone
        answered = is_answered(row.fingerprint, row.orders.split(",") if row.orders else (), given)
        if answered and row.is_open:
            events.append(connection, close(row, "card", "feedback", now, card=card))
        elif not answered and row.closed_as == "card":
            events.append(connection, reopen(row, "feedback", now))
        else:
            continue
        rows.replace(connection, [row])
