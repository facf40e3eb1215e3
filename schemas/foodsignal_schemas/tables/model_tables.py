"""Tables of the model registry, labels and refreshes."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    LargeBinary,
    Table,
    Text,
)

from foodsignal_schemas.tables.base import Identifier, NullableJson, Serial, UtcDateTime, metadata

models = Table(
    "models",
    metadata,
    Column("name", Identifier, primary_key=True),
    Column("task", Text, nullable=False),
    Column("manifest", Text, nullable=False),
    Column("added_at", UtcDateTime, nullable=False),
)

# Each task's champions as a stack: a row with a model pushes it, and one without rolls back.
promotions = Table(
    "promotions",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("task", Text, nullable=False),
    Column("model", Identifier, ForeignKey("models.name")),
    Column("decided_by", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("decided_at", UtcDateTime, nullable=False),
)

# Every label ever assigned. For each text, the latest one applies.
labels = Table(
    "labels",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("digest", BigInteger, nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("hazards", NullableJson, nullable=False),
    Column("labelled_by", Text, nullable=False),
    Column("labelled_at", UtcDateTime, nullable=False),
    Column("source", Text, nullable=False, server_default="direct"),
    Column("comment_id", Identifier),
    Column("platform", Identifier),
    Column("merchant_id", Identifier),
    Column("alert_ids", NullableJson, nullable=False, server_default="[]"),
    # The model that had scored the text, and its verdict. Null if no stored comment had them.
    Column("model", Text),
    Column("flagged", Boolean),
    # The verdicts, reports and alerts that the label changed, as they were before.
    Column("undo_state", NullableJson),
    # Workers poll for later positions, so an undone label's position must not be used again.
    sqlite_autoincrement=True,
)

# Comments sampled for labelling, each with its sampling probability.
samples = Table(
    "samples",
    metadata,
    Column("comment_id", Identifier, primary_key=True),
    Column("platform", Identifier, primary_key=True),
    Column("digest", BigInteger, primary_key=True),
    Column("text", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("probability", Double, nullable=False),
    Column("drawn_at", UtcDateTime, nullable=False),
)

refreshes = Table(
    "refreshes",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("started_at", UtcDateTime, nullable=False),
    # The position of the last label that the refresh used.
    Column("last_label", BigInteger, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("champion", Text),
    Column("challenger", Text),
    Column("metrics", NullableJson),
    # The template and values of `reason`, for translation. Null where it has only English text.
    Column("reason_message", NullableJson),
    Column("finished_at", UtcDateTime),
    # A pair of position and cross-validated score for each label that is probably a mistake.
    Column("suspect_labels", NullableJson),
)

# The current recommender, and a row without `content` for each fit in progress.
recommenders = Table(
    "recommenders",
    metadata,
    Column("id", Identifier, primary_key=True),
    Column("started_at", UtcDateTime, nullable=False),
    # The `stored_at` of the newest comment that it was fitted on.
    Column("newest_comment", UtcDateTime),
    Column("content", LargeBinary),
)
