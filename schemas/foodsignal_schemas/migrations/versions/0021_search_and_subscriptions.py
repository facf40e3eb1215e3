"""Add the search index, and each subscription's revision and last outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

Identifier = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

comments = sa.table("comments", sa.column("stored_at"))
subscriptions = sa.table("subscriptions", *map(sa.column, ("name", "failures", "outcome")))
deliveries = sa.table("deliveries", *map(sa.column, ("subscription", "state")))


def upgrade() -> None:
    _create_search_index()
    _add_subscription_columns()


def _create_search_index() -> None:
    """Create the index's tables, and queue every stored batch of comments."""
    search_batches = op.create_table(
        "search_batches",
        sa.Column("stored_at", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("segment", sa.Integer, index=True),
    )
    op.create_table(
        "search_documents",
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("comment_id", Identifier, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "search_postings",
        sa.Column("bucket", sa.Integer, primary_key=True),
        sa.Column("segment", sa.Integer, primary_key=True),
        sa.Column("postings", sa.LargeBinary, nullable=False),
    )
    batch_times = sa.select(comments.c.stored_at).distinct()
    op.execute(search_batches.insert().from_select(["stored_at"], batch_times))


def _add_subscription_columns() -> None:
    for column in (
        sa.Column("revision", sa.Integer, nullable=False, server_default="1"),
        sa.Column("outcome", sa.Text, nullable=False, server_default="untested"),
        sa.Column("error", sa.Text),
    ):
        op.add_column("subscriptions", column)
    has_delivered = sa.exists().where(
        deliveries.c.subscription == subscriptions.c.name, deliveries.c.state == "sent"
    )
    op.execute(subscriptions.update().where(has_delivered).values(outcome="ok"))
    op.execute(subscriptions.update().where(subscriptions.c.failures > 0).values(outcome="failing"))
