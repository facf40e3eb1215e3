"""Add each label's origin, its effects and the model's verdict, and when each refresh finished."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

Identifier = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

comments = sa.table(
    "comments",
    *map(sa.column, ("id", "platform", "merchant_id", "text", "unsafe", "score", "model")),
    *(sa.column(name, sa.JSON) for name in ("hazards", "evidence", "facts")),
)
reports = sa.table(
    "reports",
    *map(sa.column, ("comment_id", "platform", "state", "edited")),
    *(sa.column(name, sa.JSON) for name in ("hazards", "facts")),
)
labels = sa.table(
    "labels",
    *map(sa.column, ("text", "label")),
    *map(sa.column, ("digest", "comment_id", "platform", "merchant_id", "model", "flagged")),
)
samples = sa.table("samples", *map(sa.column, ("digest", "comment_id", "platform", "reason")))
promotions = sa.table("promotions", *map(sa.column, ("model", "decided_by", "decided_at")))
refreshes = sa.table("refreshes", *map(sa.column, ("outcome", "challenger", "finished_at")))


def upgrade() -> None:
    # SQLite adds AUTOINCREMENT only by recreating the table.
    recreate = op.get_bind().dialect.name == "sqlite"
    with op.batch_alter_table(
        "labels",
        recreate="always" if recreate else "never",
        table_kwargs={"sqlite_autoincrement": True},
    ) as table:
        table.add_column(sa.Column("source", sa.Text, nullable=False, server_default="direct"))
        for name in ("comment_id", "platform", "merchant_id"):
            table.add_column(sa.Column(name, Identifier))
        table.add_column(sa.Column("alert_ids", sa.JSON, nullable=False, server_default="[]"))
        table.add_column(sa.Column("model", sa.Text))
        table.add_column(sa.Column("flagged", sa.Boolean))
        table.add_column(sa.Column("undo_state", sa.JSON))
    op.add_column("refreshes", sa.Column("finished_at", sa.DateTime(timezone=True)))
    _populate_sampled_labels()
    _flag_labelled_reports(op.get_bind())
    _populate_promotion_times()


def _populate_sampled_labels() -> None:
    """Copy the comment and the model's verdict from a sample of each labelled text."""
    has_key = (comments.c.id == samples.c.comment_id) & (comments.c.platform == samples.c.platform)
    sampled = (
        sa.select(
            samples.c.digest,
            samples.c.comment_id,
            samples.c.platform,
            comments.c.merchant_id,
            comments.c.model,
            (samples.c.reason == "flagged").label("flagged"),
        )
        .outerjoin(comments, has_key)
        .subquery()
    )
    values = {column.name: column for column in sampled.c if column.name != "digest"}
    op.execute(labels.update().where(labels.c.digest == sampled.c.digest).values(values))


def _flag_labelled_reports(connection: sa.Connection) -> None:
    """Give each unflagged comment whose report a label filed the verdict of that report."""
    has_key = (comments.c.id == reports.c.comment_id) & (comments.c.platform == reports.c.platform)
    unsafe_texts = sa.select(labels.c.text).where(labels.c.label == "unsafe")
    query = (
        sa.select(reports, comments.c.text)
        .join(comments, has_key)
        .where(reports.c.state == "counts", ~reports.c.edited, ~comments.c.unsafe)
        .where(comments.c.text.in_(unsafe_texts))
    )
    for row in connection.execute(query).all():
        if row.hazards:
            is_comment = comments.c.id == row.comment_id, comments.c.platform == row.platform
            verdict = {"unsafe": True, "score": 1, "model": "label", "hazards": row.hazards}
            verdict |= {"evidence": [[0, len(row.text)]], "facts": row.facts}
            connection.execute(comments.update().where(*is_comment).values(verdict))


def _populate_promotion_times() -> None:
    promoted_at = sa.select(sa.func.min(promotions.c.decided_at)).where(
        promotions.c.model == refreshes.c.challenger, promotions.c.decided_by == "trainer"
    )
    statement = refreshes.update().where(refreshes.c.outcome == "promoted")
    op.execute(statement.values(finished_at=promoted_at.scalar_subquery()))
