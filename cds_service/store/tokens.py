"""Client tokens that have been used, so that no worker accepts one twice, even after a restart."""

from datetime import datetime

from sqlalchemy import Connection, delete, select

from cds_service.store.schema import upsert
from cds_service.store.tables import used_tokens

SWEEP_BATCH = 1000


def use_token(connection: Connection, digest: str, expires_at: datetime) -> bool:
    """False if it was used before."""
    insert = upsert(connection, used_tokens).on_conflict_do_nothing().returning(used_tokens.c.digest)
    return connection.execute(insert, {"digest": digest, "expires_at": expires_at}).first() is not None


def sweep_tokens(connection: Connection, before: datetime) -> int:
    expired = select(used_tokens.c.digest).where(used_tokens.c.expires_at < before).limit(SWEEP_BATCH)
    return connection.execute(delete(used_tokens).where(used_tokens.c.digest.in_(expired))).rowcount
