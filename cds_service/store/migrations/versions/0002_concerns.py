"""Feedback is about one concern, no longer about a pathway's whole advice.

The fingerprints here are worked out as the code of this revision does, from what each card recorded. Nothing is
imported from that code, since a migration has to give the same result in every later release.
"""

import json
from datetime import datetime
from hashlib import sha256
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BATCH = 1000
_FOR_GOOD = datetime.fromisoformat("9999-01-01")
_CLOSING = ("already-done", "patient-declined", "not-appropriate", "wrong-data")
_INPUT_OF_CAUSE = {"clot": "clot_signs", "bleeding": "vaginal_bleeding", "swelling": "arm_swelling"}
_SYMPTOMS = (
    *("insomnia", "joint_pain", "hot_flashes", "headaches", "gynecologic", "vaginal_discharge", "cognitive"),
    *("weight_problems", "pain_with_intercourse"),
)

_cards = sa.table(
    "cards",
    *map(sa.column, ("uuid", "assessment", "assessment_key", "fingerprint", "concern")),
    sa.column("created_at", sa.DateTime),
)
_feedback = sa.table(
    "feedback", *map(sa.column, ("card", "fingerprint", "reason")), sa.column("quiet_until", sa.DateTime)
)


def upgrade() -> None:
    op.add_column("cards", sa.Column("concern", sa.Text, nullable=False, server_default="{}"))
    op.add_column("feedback", sa.Column("orders", sa.Text))
    connection, last = op.get_bind(), ""
    batch = sa.select(_cards).order_by(_cards.c.uuid).limit(_BATCH)
    while rows := connection.execute(batch.where(_cards.c.uuid > last)).all():
        _rewrite(connection, [_converted(row) for row in rows])
        last = rows[-1].uuid


def _rewrite(connection: sa.Connection, cards: list[dict[str, Any]]) -> None:
    uuid, fingerprint = sa.bindparam("id", type_=sa.Text), sa.bindparam("new", type_=sa.Text)
    of_card = _feedback.update().where(_feedback.c.card == uuid)
    connection.execute(
        _cards.update()
        .where(_cards.c.uuid == uuid)
        .values(fingerprint=fingerprint, concern=sa.bindparam("json")),
        cards,
    )
    connection.execute(of_card.values(fingerprint=fingerprint), cards)
    # A report no longer lapses, so the clinician's word that closed it must not lapse either.
    if safety := [each for each in cards if each["safety"]]:
        closing = sa.or_(*(_feedback.c.reason == reason for reason in _CLOSING))
        not_replaced = _feedback.c.quiet_until > sa.bindparam("shown", type_=sa.DateTime)
        connection.execute(of_card.where(closing, not_replaced).values(quiet_until=_FOR_GOOD), safety)


def _converted(card: sa.Row[Any]) -> dict[str, Any]:
    found = json.loads(card.assessment)
    advice, inputs, fingerprints = found["recommendation"], found["inputs"], [card.fingerprint]
    swollen = advice == "measure-arm" and found["urgency"] == "soon"
    cause = "swelling" if swollen else found["episode"].partition(":")[0]
    safety = swollen or advice == "clinician-review"
    if safety:
        # Only the sign that the card led with. Another that it mentioned has had no answer of its own.
        given = inputs[_INPUT_OF_CAUSE.get(cause, cause)]
        drug = [] if cause in _INPUT_OF_CAUSE else [inputs["drug"]["value"]]
        fingerprints = [
            _digest(cause, found["side"] if swollen else None, [(given["source"], given["date"])], *drug)
        ]
    elif advice == "adherence-outreach":
        fingerprints = _outreach(card.assessment_key, found)
    concern = {
        "recommendation": advice,
        "urgency": found["urgency"],
        "safety": safety,
        "orders": found["orders"],
    }
    return {
        "id": card.uuid,
        "new": ",".join(fingerprints),
        "json": json.dumps(concern),
        "safety": safety,
        "shown": card.created_at,
    }


def _outreach(key: str, found: dict[str, Any]) -> list[str]:
    """One card gave every reason to call her, so its feedback covers them all."""
    inputs, episode = found["inputs"], found["episode"]
    drug = inputs["drug"]
    scores = [(name, int(inputs[name]["value"] or 0)) for name in _SYMPTOMS]
    worst = sorted((each for each in scores if each[1] >= 3), key=lambda each: -each[1])
    fingerprints = [] if episode.startswith("symptoms:") else [_digest(key, episode, drug["value"])]
    if worst:
        latest = max((inputs[name] for name, _ in worst), key=lambda given: given["date"] or "")
        reported = [each for each in worst if inputs[each[0]]["date"] == latest["date"]]
        fingerprints.append(_digest("adherence-outreach", latest["source"], reported))
    if episode.startswith("coverage:") and "appears to have stopped" in found["reason"]:
        fingerprints.append(_digest(key, f"stop:{drug['source']}", drug["value"]))
    if not worst and not episode.startswith("risk:") and "above its threshold" in found["reason"]:
        answered = (
            inputs[name] for name in (*_SYMPTOMS, "happy", "calm") if inputs[name]["value"] is not None
        )
        fingerprints.append(_digest(key, f"risk:{next(answered)['source']}", drug["value"]))
    return fingerprints


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]
