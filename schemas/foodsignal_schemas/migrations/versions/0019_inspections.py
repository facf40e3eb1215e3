"""Imported inspections and licences, and the reviewed matches to merchants."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "establishments",
        sa.Column("id", Id, primary_key=True),
        sa.Column("merchant_id", Id),
        sa.Column("license_id", Id),
        sa.Column("name", sa.Text),
        sa.Column("other_name", sa.Text),
        sa.Column("address", sa.Text),
        sa.Column("is_license_active", sa.Boolean),
        sa.Column("license_expires_on", sa.Date),
    )
    op.create_table(
        "establishment_keys",
        sa.Column("key", Id, primary_key=True),
        sa.Column("establishment_id", Id, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "inspections",
        sa.Column("establishment_id", Id, primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("result", sa.Text),
        sa.Column("violation_count", sa.Integer),
        sa.Column("serious_count", sa.Integer),
        sa.Column("is_serious", sa.Boolean),
        sa.Column("is_out_of_business", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "match_decisions",
        sa.Column("merchant_id", Id, primary_key=True),
        sa.Column("establishment_id", Id, primary_key=True),
        sa.Column("is_match", sa.Boolean, nullable=False),
        sa.Column("decided_by", sa.Text, nullable=False),
        sa.Column("decided_at", sa.DateTime(timezone=True), nullable=False),
    )
