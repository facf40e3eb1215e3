"""Add the labels that each refresh found to be probable mistakes."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("refreshes", sa.Column("suspect_labels", sa.JSON()))
