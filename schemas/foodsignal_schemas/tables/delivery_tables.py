"""Tables of subscriptions and their delivery queues."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    text,
)

from foodsignal_schemas.tables.base import Identifier, NullableJson, UtcDateTime, metadata

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("name", Identifier, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("secret", Text),
    Column("filters", NullableJson, nullable=False),
    Column("language", Text, nullable=False),
    Column("digest_minutes", Integer),
    # The outbox position of the last event that was matched against the filters.
    Column("position", BigInteger, nullable=False),
    Column("disabled", Boolean, nullable=False),
    # Nothing is sent before this time, because of a dispatcher's lease, a rate limit or a backoff.
    Column("busy_until", UtcDateTime, nullable=False),
    Column("failures", Integer, nullable=False),
    # Incremented by each edit.
    Column("revision", Integer, nullable=False, server_default="1"),
    # The result of the last delivery or test message, and its error if it failed.
    Column("outcome", Text, nullable=False, server_default="untested"),
    Column("error", Text),
)

_IS_WAITING = text("state = 'waiting'")
deliveries = Table(
    "deliveries",
    metadata,
    Column(
        "subscription",
        Identifier,
        ForeignKey("subscriptions.name", ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("position", BigInteger, primary_key=True),
    Column("alert_id", Identifier, nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Text),
    # The `Redaction` of the next attempt.
    Column("refusals", Integer, nullable=False, server_default="0"),
    Index(
        "waiting_deliveries",
        "subscription",
        "position",
        postgresql_where=_IS_WAITING,
        sqlite_where=_IS_WAITING,
    ),
)

# One row for each bot, shared by its subscriptions. The key is a hash, since a bot's id is secret.
rate_limits = Table(
    "rate_limits",
    metadata,
    Column("key", Identifier, primary_key=True),
    Column("available_at", UtcDateTime, nullable=False),
)
