"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _hooks()
    _app()
    _screening()


def _hooks() -> None:
    op.create_table(
        "cards",
        sa.Column("uuid", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False, index=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in (
                *("ehr", "patient", "user_id", "service", "hook", "hook_instance", "model", "model_version"),
                *("recommendation", "assessment_key", "fingerprint", "assessment", "body"),
            )
        ),
        sa.Column("silent", sa.Boolean, nullable=False),
        sa.Index("ix_cards_ehr_patient", "ehr", "patient"),
    )
    op.create_table(
        "feedback",
        sa.Column("card", sa.Text, sa.ForeignKey("cards.uuid", ondelete="CASCADE"), primary_key=True),
        sa.Column("outcome", sa.Text, primary_key=True),
        sa.Column("occurred_at", sa.DateTime, primary_key=True),
        sa.Column("suggestions", sa.Text, primary_key=True),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("comment", sa.Text),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("ehr", "patient", "assessment_key", "fingerprint")
        ),
        sa.Column("quiet_for", sa.Text),
        sa.Column("quiet_until", sa.DateTime, nullable=False),
        sa.Index("ix_feedback_ehr_patient", "ehr", "patient"),
    )
    op.create_table(
        "used_tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.DateTime, nullable=False, index=True),
    )


def _app() -> None:
    op.create_table(
        "app_state",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False, index=True),
    )


def _screening() -> None:
    op.create_table(
        "worklist",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("ehr", "patient", "task")),
        sa.Column("first_listed", sa.Date, nullable=False),
    )
