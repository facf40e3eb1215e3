"""Tables of the search index, which `foodsignal.comments.search_index` describes."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table

from foodsignal_schemas.tables.base import Identifier, UtcDateTime, metadata

# The segment of each batch of comments, or null while the batch waits for the indexer.
search_batches = Table(
    "search_batches",
    metadata,
    Column("stored_at", UtcDateTime, primary_key=True),
    Column("segment", Integer, index=True),
)

# A number's high bits are its segment, and its low 16 bits are what a posting refers to.
search_documents = Table(
    "search_documents",
    metadata,
    Column("number", BigInteger, primary_key=True),
    Column("comment_id", Identifier, primary_key=True),
    sqlite_with_rowid=False,
)

search_postings = Table(
    "search_postings",
    metadata,
    Column("bucket", Integer, primary_key=True),
    Column("segment", Integer, primary_key=True),
    Column("postings", LargeBinary, nullable=False),
)
