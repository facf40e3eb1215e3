"""Tables of alerts, reports, rule state and the outbox."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    false,
    text,
)

from foodsignal_schemas.tables.base import Identifier, NullableJson, Serial, UtcDateTime, metadata

# Daily counts of comments and reports. Concurrent writers use different shards to avoid blocking.
daily_counts = Table(
    "daily_counts",
    metadata,
    Column("scope", Identifier, primary_key=True),
    Column("subject", Identifier, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("kind", Identifier, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("count", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# A row to lock for each merchant, chain, item and region that has had a report.
subject_locks = Table(
    "subject_locks",
    metadata,
    Column("scope", Identifier, primary_key=True),
    Column("subject", Identifier, primary_key=True),
)

_IS_OPEN = text("resolution IS NULL")
alerts = Table(
    "alerts",
    metadata,
    Column("id", Identifier, primary_key=True),
    Column("merchant_id", Identifier, nullable=False),
    # The alert's sequence number within its merchant.
    Column("number", Integer, nullable=False),
    Column("merchant_name", Text),
    Column("region", Text),
    Column("chain_id", Identifier),
    Column("severity", Text, nullable=False),
    Column("reason", NullableJson, nullable=False),
    Column("hazards", NullableJson, nullable=False),
    Column("opened_at", UtcDateTime, nullable=False),
    Column("last_report_at", UtcDateTime, nullable=False),
    Column("touched_at", UtcDateTime, nullable=False),
    # False if a backfill opened or last escalated the alert and no event has been emitted yet.
    Column("announced", Boolean, nullable=False),
    Column("audit_entry_count", Integer, nullable=False),
    Column("events", NullableJson, nullable=False),
    Column("acknowledged_by", Text),
    Column("assignee", Text),
    Column("snoozed_until", UtcDateTime),
    Column("resolution", Text),
    Column("resolved_at", UtcDateTime),
    Column("worked_on", Boolean, nullable=False, server_default=false()),
    Column("claims", NullableJson, nullable=False, server_default="[]"),
    Column("pending_update", NullableJson),
    Column("patterns", NullableJson, nullable=False, server_default="[]"),
    Index("alerts_of_a_merchant", "merchant_id", "number", unique=True),
    Index(
        "one_open_alert_a_merchant",
        "merchant_id",
        unique=True,
        postgresql_where=_IS_OPEN,
        sqlite_where=_IS_OPEN,
    ),
)

reports = Table(
    "reports",
    metadata,
    Column("comment_id", Identifier, primary_key=True),
    Column("platform", Identifier, primary_key=True),
    Column("alert_id", Identifier, nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("merchant_id", Identifier, nullable=False),
    Column("chain_id", Identifier),
    Column("item", Identifier),
    Column("at", UtcDateTime, nullable=False, index=True),
    Column("author_id", Identifier),
    Column("text_digest", Identifier),
    Column("hazards", NullableJson, nullable=False),
    Column("facts", NullableJson),
    Column("watch_match", NullableJson),
    Column("excerpt", Text, nullable=False),
    Column("edited", Boolean, nullable=False, server_default=false()),
    Column("address", Text),
    Column("url", Text),
    Column("order_id", Text),
    Column("deleted", Boolean, nullable=False, server_default=false()),
    Column("time_is_approximate", Boolean, nullable=False, server_default=false()),
    Column("is_undated", Boolean, nullable=False, server_default=false()),
    Column("severity", Text, nullable=False, server_default="notice"),
    Column("reason", NullableJson),
    Column("score", Double, nullable=False, server_default="1"),
    Column("region", Identifier, nullable=False, server_default=""),
    Column("ingredients", NullableJson, nullable=False, server_default="[]"),
    *(
        Index(f"reports_by_{column}", column, "at")
        for column in ("merchant_id", "chain_id", "item")
    ),
)

audit = Table(
    "audit",
    metadata,
    Column("alert_id", Identifier, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("person", Text),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
)

watch_terms = Table(
    "watch_terms",
    metadata,
    Column("term", Identifier, primary_key=True),
    Column("severity", Text, nullable=False),
    Column("added_by", Text, nullable=False),
    Column("added_at", UtcDateTime, nullable=False),
)

# The rule settings changed in the console, and the console's URL.
stored_settings = Table(
    "stored_settings",
    metadata,
    Column("name", Identifier, primary_key=True),
    Column("value", NullableJson, nullable=False),
    Column("changed_by", Text, nullable=False),
    Column("changed_at", UtcDateTime, nullable=False),
)

_IS_UNSENT = text("sent_at IS NULL")
outbox = Table(
    "outbox",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("event_id", Identifier, nullable=False, unique=True),
    Column("event", Text, nullable=False),
    Column("written_at", UtcDateTime, nullable=False),
    Column("sent_at", UtcDateTime),
    Index("unsent_events", "position", postgresql_where=_IS_UNSENT, sqlite_where=_IS_UNSENT),
)
