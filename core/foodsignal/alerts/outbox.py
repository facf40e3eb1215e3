"""The transactional outbox: every alert event, in commit order."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, column, func, select, table, update

from foodsignal.storage.database import Database
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.sql import insert_bulk
from foodsignal_schemas.messages import AlertEvent
from foodsignal_schemas.tables import outbox

PAGE_SIZE = 500
_IS_UNSENT = outbox.c.sent_at.is_(None)
# The database assigns the position.
_WRITTEN_COLUMNS = table(
    outbox.name,
    *(column(name, outbox.c[name].type) for name in ("event_id", "event", "written_at")),
)


class OutboxEntry(NamedTuple):
    position: int
    event_id: str
    # An `AlertEvent` as JSON.
    event: str


def write_events(connection: Connection, events: Sequence[AlertEvent]) -> None:
    """Append `events`. Call it last in a transaction, because other writers wait for the commit."""
    # Without the lock a lower position could commit later, and a reader would skip it.
    acquire_transaction_lock(connection, "outbox")
    now = datetime.now(UTC)
    rows = [(event.id, msgspec.json.encode(event).decode(), now) for event in events]
    insert_bulk(connection, _WRITTEN_COLUMNS, rows)


def list_unsent(database: Database) -> list[OutboxEntry]:
    """Return the first page of the entries that have not been sent to Redis."""
    return _load_page(database, _IS_UNSENT)


def list_entries_after(database: Database, position: int) -> list[OutboxEntry]:
    """Return the first page of the entries after `position`."""
    return _load_page(database, outbox.c.position > position)


def get_last_position(database: Database) -> int:
    """Return the position of the newest entry, or 0 if there is none."""
    with database.open_connection() as connection:
        return connection.scalar(select(func.max(outbox.c.position))) or 0


def get_last_sent_id(database: Database, since: datetime) -> str | None:
    """Return the id of the last event sent to Redis, unless it was written before `since`."""
    query = (
        select(outbox.c.event_id, outbox.c.written_at)
        .where(outbox.c.sent_at.is_not(None))
        .order_by(outbox.c.position.desc())
        .limit(1)
    )
    with database.open_connection() as connection:
        row = connection.execute(query).first()
    return row.event_id if row and row.written_at >= since else None


def get_position_before(database: Database, since: datetime) -> int:
    """Return the position just before the first event that was written at or after `since`."""
    query = select(func.min(outbox.c.position)).where(outbox.c.written_at >= since)
    with database.open_connection() as connection:
        first_position: int | None = connection.scalar(query)
    return get_last_position(database) if first_position is None else first_position - 1


def count_unsent(database: Database) -> int:
    with database.open_connection() as connection:
        return connection.scalar(select(func.count()).where(_IS_UNSENT)) or 0


def get_oldest_unsent_time(database: Database) -> datetime | None:
    query = select(outbox.c.written_at).where(_IS_UNSENT).order_by(outbox.c.position).limit(1)
    with database.open_connection() as connection:
        written_at: datetime | None = connection.scalar(query)
    return written_at


def mark_sent(database: Database, entries: Sequence[OutboxEntry]) -> None:
    has_position = outbox.c.position.in_([entry.position for entry in entries])
    statement = update(outbox).where(has_position).values(sent_at=datetime.now(UTC))
    database.run_in_transaction(lambda connection: connection.execute(statement))


def _load_page(database: Database, condition: ColumnElement[bool]) -> list[OutboxEntry]:
    query = (
        select(outbox.c.position, outbox.c.event_id, outbox.c.event)
        .where(condition)
        .order_by(outbox.c.position)
        .limit(PAGE_SIZE)
    )
    with database.open_connection() as connection:
        return [OutboxEntry(*row) for row in connection.execute(query)]
