"""Changing a subscription without losing the events that it is owed."""

from datetime import UTC, datetime

from sqlalchemy import Connection, update

from foodsignal.alerts.outbox import get_last_position
from foodsignal.delivery import queue
from foodsignal.delivery.channels.factory import open_channel, prepare_signing_secret
from foodsignal.delivery.subscriptions import Subscription, find_subscription, resume_deliveries
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_schemas.errors import ConflictError
from foodsignal_schemas.tables import deliveries, subscriptions

_DESTINATION_FIELDS = ("channel", "url", "secret")
_EDITABLE_FIELDS = (*_DESTINATION_FIELDS, "filters", "language", "digest_minutes")


def update_subscription(
    settings: Settings, database: Database, current: Subscription, edited: Subscription
) -> str | None:
    """Replace `current` with `edited`, and return the signing secret if the user has not seen it.

    Raises `ConflictError` if the stored revision is not `edited.revision`. New filters apply only
    to later events. A new destination receives the undelivered events at once.
    """
    new_secret = None
    if edited.secret is None or (edited.secret, edited.channel) != (
        current.secret,
        current.channel,
    ):
        new_secret = prepare_signing_secret(edited)
    channel = open_channel(edited, settings)
    last_position = get_last_position(database)
    while (stored := find_subscription(database, current.name)).position < last_position:
        queue.enqueue_events(database, stored, for_programs=channel.for_programs)

    statement = (
        update(subscriptions)
        .filter_by(name=edited.name, revision=edited.revision)
        .values({name: getattr(edited, name) for name in _EDITABLE_FIELDS})
        .values(revision=edited.revision + 1)
    )
    with database.begin_transaction() as connection:
        if edited.revision != current.revision or not connection.execute(statement).rowcount:
            raise ConflictError(
                "someone else has edited the subscription {name!r}; look at it again first",
                name=edited.name,
            )
        if any(getattr(edited, name) != getattr(current, name) for name in _DESTINATION_FIELDS):
            resume_deliveries(connection, edited.name)
            _forget_outcome(connection, edited.name)
        if edited.digest_minutes != current.digest_minutes:
            _end_digest_period(connection, edited.name)
    return new_secret


def _forget_outcome(connection: Connection, name: str) -> None:
    """Clear the errors of the previous destination."""
    connection.execute(
        update(subscriptions).filter_by(name=name).values(outcome="untested", error=None)
    )
    connection.execute(
        update(deliveries).filter_by(subscription=name, state="waiting").values(error=None)
    )


def _end_digest_period(connection: Connection, name: str) -> None:
    now = datetime.now(UTC)
    is_held = deliveries.c.subscription == name, deliveries.c.due_at > now
    connection.execute(update(deliveries).where(*is_held).values(due_at=now))
