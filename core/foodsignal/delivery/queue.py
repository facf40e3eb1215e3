"""A subscription's queue of deliveries. Only the holder of its lease sends from it."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select, update

from foodsignal.alerts.outbox import list_entries_after
from foodsignal.delivery.channels.base import (
    DeliveryError,
    GoneError,
    RefusedError,
    SuspectedRefusalError,
)
from foodsignal.delivery.rate_limits import LEASE_DURATION
from foodsignal.delivery.redaction import Redaction
from foodsignal.delivery.subscriptions import Subscription, parse_stream_name
from foodsignal.storage.database import Database
from foodsignal.storage.sql import build_in_condition, convert_row, insert_missing
from foodsignal_schemas.messages import AlertEvent
from foodsignal_schemas.tables import deliveries, outbox, subscriptions
from foodsignal_schemas.timestamps import EPOCH

_OPENING_TYPES = ("alert.opened", "alert.escalated")
_FILTERED_TYPES = (*_OPENING_TYPES, "alert.updated")
_MAX_BATCH_SIZE = 200
_MIN_BACKOFF_SECONDS = 2.0
_MAX_BACKOFF_SECONDS = 600.0
# Keeps the power of two within the range of a float.
_MAX_BACKOFF_EXPONENT = 20

_event_decoder = msgspec.json.Decoder(AlertEvent)


class Delivery(NamedTuple):
    position: int
    due_at: datetime
    redaction: Redaction
    event: AlertEvent


class LastStreamEvent(NamedTuple):
    subscription_name: str
    stream_name: str
    event_id: str


class _DeliveryRow(NamedTuple):
    """A new row of `deliveries`, in the table's column order."""

    subscription: str
    position: int
    alert_id: str
    state: str
    due_at: datetime
    attempts: int = 0
    error: str | None = None
    refusals: int = 0


def list_due_subscriptions(database: Database) -> list[str]:
    """Return the names of the available subscriptions that have new events or due deliveries."""
    now = datetime.now(UTC)
    last_position = select(func.max(outbox.c.position)).scalar_subquery()
    due_deliveries = select(deliveries).where(
        deliveries.c.subscription == subscriptions.c.name,
        deliveries.c.state == "waiting",
        deliveries.c.due_at <= now,
    )
    has_work = (subscriptions.c.position < last_position) | due_deliveries.exists()
    query = select(subscriptions.c.name).where(_is_available(now), has_work)
    with database.open_connection() as connection:
        return list(connection.scalars(query))


def list_stalled_subscriptions(database: Database) -> list[Subscription]:
    """Return the disabled and backing-off subscriptions that have new events."""
    last_position = select(func.max(outbox.c.position)).scalar_subquery()
    is_stalled = subscriptions.c.disabled | (subscriptions.c.failures > 0)
    query = select(subscriptions).where(is_stalled, subscriptions.c.position < last_position)
    with database.open_connection() as connection:
        return [convert_row(row, Subscription) for row in connection.execute(query)]


def acquire_lease(database: Database, name: str) -> Subscription | None:
    """Lease and return subscription `name`, or return None if it is not available.

    If the holder crashes, the lease expires after `LEASE_DURATION`.
    """
    now = datetime.now(UTC)
    statement = (
        update(subscriptions)
        .where(subscriptions.c.name == name, _is_available(now))
        .values(busy_until=now + LEASE_DURATION)
        .returning(subscriptions)
    )
    with database.begin_transaction() as connection:
        row = connection.execute(statement).first()
    return convert_row(row, Subscription) if row else None


def enqueue_events(database: Database, subscription: Subscription, *, for_programs: bool) -> None:
    """Queue the matching events of the outbox's next page, and advance the subscription's position.

    With `for_programs`, the later events of an alert that was queued bypass the filters.
    """
    entries = list_entries_after(database, subscription.position)
    if not entries:
        return
    events = {entry.position: _event_decoder.decode(entry.event) for entry in entries}
    due_at = _compute_due_time(subscription)
    advance_position = (
        update(subscriptions)
        .where(_is_unedited(subscription), subscriptions.c.position == subscription.position)
        .values(position=entries[-1].position)
    )
    with database.begin_transaction() as connection:
        queued_alert_ids = _find_queued_alert_ids(connection, subscription, events.values())
        rows = []
        for position, event in events.items():
            is_match = event.type in _FILTERED_TYPES and subscription.filters.matches_event(event)
            is_follow_up = event.type not in _OPENING_TYPES and event.alert_id in queued_alert_ids
            if is_match or (for_programs and is_follow_up):
                queued_alert_ids.add(event.alert_id)
                rows.append(
                    _DeliveryRow(subscription.name, position, event.alert_id, "waiting", due_at)
                )
        # No row is updated if the subscription was removed, edited or advanced since it was read.
        if connection.execute(advance_position).rowcount:
            insert_missing(connection, deliveries, rows)


def list_due_deliveries(database: Database, subscription: Subscription) -> list[Delivery]:
    """Return the deliveries that the next message may contain, in outbox order."""
    query = (
        select(deliveries.c.position, deliveries.c.due_at, deliveries.c.refusals, outbox.c.event)
        .join(outbox, outbox.c.position == deliveries.c.position)
        .where(deliveries.c.subscription == subscription.name, deliveries.c.state == "waiting")
        .where(deliveries.c.due_at <= datetime.now(UTC))
        .order_by(deliveries.c.position)
        .limit(_MAX_BATCH_SIZE)
    )
    with database.open_connection() as connection:
        due = [
            Delivery(
                row.position, row.due_at, Redaction(row.refusals), _event_decoder.decode(row.event)
            )
            for row in connection.execute(query)
        ]
    if not due:
        return []
    first = due[0]
    if first.redaction >= Redaction.NO_QUOTES_UNBATCHED:
        return [first]
    if subscription.digest_minutes:
        # One digest at a time, so that a retried digest has the same events and the same id.
        due = [delivery for delivery in due if delivery.due_at == first.due_at]
    return list(takewhile(lambda delivery: delivery.redaction is first.redaction, due))


def release_lease(database: Database, subscription: Subscription, delay_seconds: float) -> None:
    """End the lease after `delay_seconds`, recording neither a success nor a failure."""
    with database.begin_transaction() as connection:
        _release_lease_after(connection, subscription, delay_seconds)


def mark_delivered(
    database: Database, subscription: Subscription, batch: list[Delivery], delay_seconds: float
) -> None:
    """Mark `batch` as sent, reset the back-off, and end the lease after `delay_seconds`."""
    outcome = {"outcome": "ok", "error": None} if batch else {}
    with database.begin_transaction() as connection:
        _release_lease_after(connection, subscription, delay_seconds, failures=0, **outcome)
        _update_deliveries(connection, subscription, batch, state="sent", error=None)


def schedule_retry(
    database: Database, subscription: Subscription, batch: list[Delivery], error: DeliveryError
) -> None:
    """Record a failed attempt and delay the whole queue, which keeps its order.

    A refusal advances `batch` to the next `Redaction`, with no back-off. After the last one, a
    definite refusal marks the event as failed; a suspected one was not about the content, so the
    events get their quotes back and the queue backs off as for any other error.
    """
    delay_seconds = _compute_backoff(subscription.failures)
    changes: dict[str, object] = {"error": str(error), "attempts": deliveries.c.attempts + 1}
    if batch and isinstance(error, RefusedError | SuspectedRefusalError):
        if redaction := batch[0].redaction.get_next(len(batch)):
            changes["refusals"] = redaction.value
            delay_seconds = _MIN_BACKOFF_SECONDS
        elif isinstance(error, RefusedError):
            changes["state"] = "failed"
            delay_seconds = _MIN_BACKOFF_SECONDS
        else:
            _reset_redactions(database, subscription)
    with database.begin_transaction() as connection:
        is_current = _release_lease_after(
            connection,
            subscription,
            max(delay_seconds, error.retry_after),
            failures=subscription.failures + 1,
            disabled=isinstance(error, GoneError),
            outcome="failing",
            error=str(error),
        )
        if is_current:
            _update_deliveries(connection, subscription, batch, **changes)


def find_last_stream_events(database: Database, since: datetime) -> list[LastStreamEvent]:
    """Return the last event sent to each subscription that has a Redis Stream.

    A subscription is omitted if that event was written before `since`.
    """
    last_position = (
        select(deliveries.c.position)
        .where(deliveries.c.subscription == subscriptions.c.name, deliveries.c.state == "sent")
        .order_by(deliveries.c.position.desc())
        .limit(1)
        .correlate(subscriptions)
        .scalar_subquery()
    )
    query = (
        select(subscriptions.c.name, subscriptions.c.url, outbox.c.event_id)
        .join_from(subscriptions, outbox, outbox.c.position == last_position)
        .where(subscriptions.c.channel == "redis", outbox.c.written_at >= since)
    )
    with database.open_connection() as connection:
        return [
            LastStreamEvent(row.name, parse_stream_name(row.url), row.event_id)
            for row in connection.execute(query)
        ]


def reset_stream_deliveries(
    database: Database, after_position: int, name: str | None = None
) -> None:
    """Queue the Redis Stream deliveries after `after_position` again.

    This applies to subscription `name`, or to all if it is None. Each Stream drops the events
    that it still has.
    """
    names = select(subscriptions.c.name).where(subscriptions.c.channel == "redis")
    if name is not None:
        names = names.where(subscriptions.c.name == name)
    statement = (
        update(deliveries)
        .where(deliveries.c.subscription.in_(names), deliveries.c.position > after_position)
        .values(state="waiting")
    )
    database.run_in_transaction(lambda connection: connection.execute(statement))


def _is_available(now: datetime) -> ColumnElement[bool]:
    """Return the condition that a subscription is neither leased, delayed nor disabled."""
    return (subscriptions.c.busy_until <= now) & ~subscriptions.c.disabled


def _is_unedited(subscription: Subscription) -> ColumnElement[bool]:
    """Return the condition for the row of `subscription`, unless it was edited since."""
    has_revision = subscriptions.c.revision == subscription.revision
    return (subscriptions.c.name == subscription.name) & has_revision


def _find_queued_alert_ids(
    connection: Connection, subscription: Subscription, events: Collection[AlertEvent]
) -> set[str]:
    """Return the alert ids of `events` for which `subscription` already has a delivery."""
    alert_ids = {event.alert_id for event in events}
    query = select(deliveries.c.alert_id).where(
        deliveries.c.subscription == subscription.name,
        build_in_condition(connection, deliveries.c.alert_id, alert_ids),
    )
    return set(connection.scalars(query))


def _compute_due_time(subscription: Subscription) -> datetime:
    """Return the end of the current digest period, or the current time without a digest."""
    now = datetime.now(UTC)
    if not subscription.digest_minutes:
        return now
    period = timedelta(minutes=subscription.digest_minutes)
    return now + period - (now - EPOCH) % period


def _compute_backoff(failure_count: int) -> float:
    exponent = min(failure_count, _MAX_BACKOFF_EXPONENT)
    return min(_MIN_BACKOFF_SECONDS * 2.0**exponent, _MAX_BACKOFF_SECONDS)


def _reset_redactions(database: Database, subscription: Subscription) -> None:
    statement = (
        update(deliveries)
        .where(deliveries.c.subscription == subscription.name)
        .where(deliveries.c.state == "waiting", deliveries.c.refusals > 0)
        .values(refusals=0)
    )
    database.run_in_transaction(lambda connection: connection.execute(statement))


def _release_lease_after(
    connection: Connection, subscription: Subscription, delay_seconds: float, **changes: object
) -> bool:
    """Make `subscription` available after `delay_seconds`, and apply `changes` to its row.

    If it was edited during the lease, the attempt says nothing about its new destination. Then it
    only becomes available at once, and the result is False.
    """
    now = datetime.now(UTC)
    statement = update(subscriptions).where(_is_unedited(subscription))
    busy_until = now + timedelta(seconds=delay_seconds)
    if connection.execute(statement.values(busy_until=busy_until, **changes)).rowcount:
        return True
    connection.execute(
        update(subscriptions).filter_by(name=subscription.name).values(busy_until=now)
    )
    return False


def _update_deliveries(
    connection: Connection, subscription: Subscription, batch: list[Delivery], **changes: object
) -> None:
    positions = [delivery.position for delivery in batch]
    connection.execute(
        update(deliveries)
        .where(deliveries.c.subscription == subscription.name, deliveries.c.position.in_(positions))
        .values(changes)
    )
