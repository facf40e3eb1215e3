"""The database tables. Importing this package registers all of them with `metadata`.

Every table is exported here. A change to one needs a migration in `migrations/versions`.
"""

from foodsignal_schemas.tables.account_tables import accounts, sessions, tokens
from foodsignal_schemas.tables.alert_tables import (
    alerts,
    audit,
    daily_counts,
    outbox,
    reports,
    stored_settings,
    subject_locks,
    watch_terms,
)
from foodsignal_schemas.tables.base import UtcDateTime, metadata
from foodsignal_schemas.tables.comment_tables import (
    annotation_queue,
    annotations,
    comment_revisions,
    comments,
    merchants,
    rejects,
)
from foodsignal_schemas.tables.delivery_tables import deliveries, rate_limits, subscriptions
from foodsignal_schemas.tables.inspection_tables import (
    establishment_keys,
    establishments,
    inspections,
    match_decisions,
)
from foodsignal_schemas.tables.kafka_tables import kafka_gaps, kafka_positions
from foodsignal_schemas.tables.model_tables import (
    labels,
    models,
    promotions,
    recommenders,
    refreshes,
    samples,
)
from foodsignal_schemas.tables.privacy_tables import erasures, keys
from foodsignal_schemas.tables.search_tables import (
    search_batches,
    search_documents,
    search_postings,
)

__all__ = [
    "UtcDateTime",
    "accounts",
    "alerts",
    "annotation_queue",
    "annotations",
    "audit",
    "comment_revisions",
    "comments",
    "daily_counts",
    "deliveries",
    "erasures",
    "establishment_keys",
    "establishments",
    "inspections",
    "kafka_gaps",
    "kafka_positions",
    "keys",
    "labels",
    "match_decisions",
    "merchants",
    "metadata",
    "models",
    "outbox",
    "promotions",
    "rate_limits",
    "recommenders",
    "refreshes",
    "rejects",
    "reports",
    "samples",
    "search_batches",
    "search_documents",
    "search_postings",
    "sessions",
    "stored_settings",
    "subject_locks",
    "subscriptions",
    "tokens",
    "watch_terms",
]
