"""Tables of imported inspections and licences, and of the reviewed matches to merchants."""

from sqlalchemy import Boolean, Column, Date, Integer, Table, Text

from foodsignal_schemas.tables.base import Identifier, UtcDateTime, metadata

# A place as the inspecting authority lists it.
establishments = Table(
    "establishments",
    metadata,
    Column("id", Identifier, primary_key=True),
    # The ids as the table gave them.
    Column("merchant_id", Identifier),
    Column("license_id", Identifier),
    Column("name", Text),
    Column("other_name", Text),
    Column("address", Text),
    Column("is_license_active", Boolean),
    Column("license_expires_on", Date),
)

# Keys derived from ids, names and addresses. Only establishments that share a key with a merchant
# are compared with it.
establishment_keys = Table(
    "establishment_keys",
    metadata,
    Column("key", Identifier, primary_key=True),
    Column("establishment_id", Identifier, primary_key=True),
    sqlite_with_rowid=False,
)

inspections = Table(
    "inspections",
    metadata,
    Column("establishment_id", Identifier, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("result", Text),
    Column("violation_count", Integer),
    Column("serious_count", Integer),
    Column("is_serious", Boolean),
    Column("is_out_of_business", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# A person's decision overrides the automatic matching.
match_decisions = Table(
    "match_decisions",
    metadata,
    Column("merchant_id", Identifier, primary_key=True),
    Column("establishment_id", Identifier, primary_key=True),
    Column("is_match", Boolean, nullable=False),
    Column("decided_by", Text, nullable=False),
    Column("decided_at", UtcDateTime, nullable=False),
)
