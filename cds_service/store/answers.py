"""Cards that were issued, what clinicians answered, and which advice therefore stays away."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, or_, select, update

from cds_service.store.schema import upsert
from cds_service.store.tables import cards, feedback

# Each answer is compared with the card's others while hook calls wait, so their number has to be bounded.
_MOST_ANSWERS = 50
_UUID = re.compile(r'"uuid":"([0-9a-f-]{36})"')
_CARD = {column.name: bindparam(column.name, type_=column.type) for column in cards.columns}
_QUIET = select(feedback.c.card).where(
    feedback.c.ehr == _CARD["ehr"],
    feedback.c.patient == _CARD["patient"],
    feedback.c.assessment_key == _CARD["assessment_key"],
    feedback.c.fingerprint == _CARD["fingerprint"],
    feedback.c.quiet_until > _CARD["created_at"],
    or_(feedback.c.quiet_for.is_(None), feedback.c.quiet_for == _CARD["user_id"]),
)
# One statement both asks and records, since each costs a hook call as much as scoring a model.
_ADD_CARD = (
    insert(cards)
    .from_select(list(_CARD), select(*_CARD.values()).where(~_QUIET.exists()))
    .execution_options(preserve_rowcount=True)
)


@dataclass(frozen=True, slots=True)
class Answer:
    card: str
    outcome: str
    occurred_at: datetime
    suggestions: Sequence[str]
    reason: str | None
    comment: str | None
    quiet: timedelta
    for_everyone: bool


def record_cards(connection: Connection, call: dict[str, Any], issued: Sequence[dict[str, Any]]) -> set[str]:
    """Record the cards that have no standing answer, and give their uuids.

    `call` has the columns that one hook call's cards share, and each of `issued` has the rest.
    """
    return {card["uuid"] for card in issued if connection.execute(_ADD_CARD, call | card).rowcount}


def record_answer(connection: Connection, ehr: str, answer: Answer, now: datetime) -> str | None:
    """Give the card's model. None for a repeat, an answer too many, or a card that this EHR was never sent."""
    sent = select(cards).where(cards.c.uuid == answer.card, cards.c.ehr == ehr, cards.c.silent.is_(False))
    card = connection.execute(sent).first()
    if card is None:
        return None
    this_card = feedback.c.card == card.uuid
    if connection.execute(select(func.count()).where(this_card)).scalar_one() >= _MOST_ANSWERS:
        return None
    # Whatever the EHR's clock says, the answer came between the card and now.
    answered_at = min(max(answer.occurred_at, card.created_at), now)
    row = {
        "card": card.uuid,
        "outcome": answer.outcome,
        "occurred_at": answer.occurred_at,
        "suggestions": ",".join(sorted(set(_UUID.findall(card.body)).intersection(answer.suggestions))),
        "received_at": now,
        "reason": answer.reason,
        "comment": answer.comment,
        "ehr": ehr,
        "patient": card.patient,
        "assessment_key": card.assessment_key,
        "fingerprint": card.fingerprint,
        "quiet_for": None if answer.for_everyone else card.user_id,
        "quiet_until": answered_at + answer.quiet,
    }
    add = upsert(connection, feedback).on_conflict_do_nothing().returning(feedback.c.card)
    if connection.execute(add, row).first() is None:
        return None
    # A change of mind ends the earlier answer, in whichever order the two arrive.
    latest = connection.scalar(select(func.max(feedback.c.occurred_at)).where(this_card))
    earlier = update(feedback).where(this_card, feedback.c.occurred_at < latest)
    connection.execute(earlier.values(quiet_until=card.created_at))
    return str(card.model)


def answered(connection: Connection, ehr: str, now: datetime) -> set[tuple[str, str, str]]:
    """The patient, assessment key and fingerprint of all advice that stays away for everyone."""
    standing = select(feedback.c.patient, feedback.c.assessment_key, feedback.c.fingerprint).where(
        feedback.c.ehr == ehr, feedback.c.quiet_until > now, feedback.c.quiet_for.is_(None)
    )
    return {(patient, key, fingerprint) for patient, key, fingerprint in connection.execute(standing)}
