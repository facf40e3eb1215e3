"""Deleting old data. Alerts, their comments, and labels are never deleted."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, delete, select, tuple_

from foodsignal.alerts.daily_counts import to_day_number
from foodsignal.alerts.rules import get_required_days
from foodsignal.comments.search_index import unindex_batches
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.stored_settings import load_effective_settings
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.tables import (
    alerts,
    comment_revisions,
    comments,
    daily_counts,
    labels,
    rejects,
    reports,
    samples,
)

# Small enough that no worker waits long for a row lock.
_BATCH_SIZE = 5_000


def prune_database(context: AppContext, days: int) -> Counter[str]:
    """Delete everything older than `days`, and return the deleted row count of each table."""
    row_counts: Counter[str] = Counter()
    batches = prune_expired_data(context.settings, context.database, days, datetime.now(UTC))
    for table_name, row_count in batches:
        row_counts[table_name] += row_count
    return row_counts


def prune_expired_data(
    settings: Settings, database: Database, days: int, now: datetime
) -> Iterator[tuple[str, int]]:
    """Delete data stored more than `days` before `now`, in batches.

    Yields the table's name and the row count after each transaction; the caller may stop at any.
    Age counts from storage time, so backfilled comments are kept for the full period.
    """
    cutoff = now - timedelta(days=days)
    with database.open_connection() as connection:
        settings = load_effective_settings(connection, settings)
    first_required_day = get_required_days(to_day_number(cutoff), settings).start
    for table, condition in _build_conditions(cutoff, first_required_day).items():
        while row_count := database.run_in_transaction(partial(_delete_batch, table, condition)):
            yield table.name, row_count
    database.run_in_transaction(partial(unindex_batches, stored_before=cutoff))


def _build_conditions(
    cutoff: datetime, first_required_day: int
) -> dict[Table, ColumnElement[bool]]:
    """Return the condition for deleting a row of each table, in the order of deletion."""
    is_evidence = _has_row(reports, comment_id=comments.c.id, platform=comments.c.platform)
    has_comment = _has_row(
        comments, id=comment_revisions.c.comment_id, platform=comment_revisions.c.platform
    )
    is_labelled = _has_row(labels, digest=samples.c.digest)
    # An alert's chart needs the counts of its merchant and of the platform.
    has_alert = _has_row(alerts, merchant_id=daily_counts.c.subject)
    is_charted = (daily_counts.c.scope == "platform") | (
        (daily_counts.c.scope == "merchant") & has_alert
    )
    return {
        comments: (comments.c.stored_at < cutoff) & ~is_evidence,
        comment_revisions: ~has_comment,
        samples: (samples.c.drawn_at < cutoff) & ~is_labelled,
        rejects: rejects.c.rejected_at < cutoff,
        daily_counts: (daily_counts.c.day < first_required_day) & ~is_charted,
    }


def _has_row(table: Table, **values: ColumnElement[object]) -> ColumnElement[bool]:
    """Return an EXISTS condition for a row of `table` whose columns equal `values`."""
    return select(table).where(*(table.c[name] == value for name, value in values.items())).exists()


def _delete_batch(table: Table, condition: ColumnElement[bool], connection: Connection) -> int:
    batch_keys = select(*table.primary_key).where(condition).limit(_BATCH_SIZE).correlate(None)
    # `condition` is repeated because a concurrent edit may have renewed a selected row.
    statement = delete(table).where(tuple_(*table.primary_key).in_(batch_keys), condition)
    return connection.execute(statement).rowcount
