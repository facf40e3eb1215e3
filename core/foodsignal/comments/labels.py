"""Storage of people's labels. A label belongs to a text, and the latest label of a text applies."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import batched
from typing import Annotated, Literal

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select

from foodsignal.storage.database import Database
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.pagination import CursorInteger, Page, build_page, decode_cursor
from foodsignal.storage.sql import convert_row
from foodsignal_schemas.messages import Hazard, compute_stable_id
from foodsignal_schemas.tables import labels, samples

type LabelSource = Literal["direct", "dismissal", "confirmation"]

_KEY_BATCH_SIZE = 5_000


class Label(msgspec.Struct, kw_only=True):
    # 0 until it is stored. No position is ever used twice.
    position: int = 0
    text: str
    label: str
    hazards: list[Hazard] = []
    labelled_by: str
    labelled_at: datetime = msgspec.field(default_factory=partial(datetime.now, UTC))
    source: Annotated[
        LabelSource,
        msgspec.Meta(description="`direct`, unless an action on an alert implied the label."),
    ] = "direct"
    # The comment that the author saw, if any.
    comment_id: str | None = None
    platform: str | None = None
    merchant_id: str | None = None
    alert_ids: Annotated[
        list[str], msgspec.Meta(description="The alerts in which the label changed a report.")
    ] = []

    @property
    def key(self) -> int:
        return compute_label_key(self.text)

    def agrees_with(self, other: Label) -> bool:
        return self.label == other.label and set(self.hazards) == set(other.hazards)


_SELECT_LABELS = select(*(labels.c[name] for name in Label.__struct_fields__))


def compute_label_key(text: str) -> int:
    """Return a key for `text` that ignores a spreadsheet's leading `'` and whitespace changes."""
    return int(compute_stable_id(" ".join(text.lstrip("'").split()))[:15], 16)


def lock_labels(connection: Connection, *, shared: bool = False) -> None:
    """Block other changes to labels until the transaction ends.

    Each batch of comments holds the lock as `shared`, so it commits either before a new label or
    with that label applied. Positions follow commit order.
    """
    acquire_transaction_lock(connection, "labels", shared=shared)


def insert_labels(connection: Connection, new_labels: Sequence[Label]) -> list[Label]:
    """Store `new_labels`, and return them with their positions."""
    if not new_labels:
        return []
    lock_labels(connection)
    rows = [asdict(label) | {"digest": label.key} for label in new_labels]
    for row in rows:
        del row["position"]
    statement = insert(labels).returning(labels)
    return [convert_row(row, Label) for row in connection.execute(statement, rows)]


def load_current_labels(connection: Connection, keys: Iterable[int]) -> dict[int, Label]:
    """Return the latest label of each of `keys` that has one."""
    query = _SELECT_LABELS.add_columns(labels.c.digest).order_by(labels.c.position)
    return {
        row.digest: convert_row(row, Label)
        for batch in batched(keys, _KEY_BATCH_SIZE, strict=False)
        for row in connection.execute(query.where(labels.c.digest.in_(batch)))
    }


def load_known_texts(connection: Connection, keys: Iterable[int]) -> dict[int, list[str]]:
    """Return the spellings under which each of `keys` was sampled or labelled, in that order."""
    texts_by_key: dict[int, list[str]] = {}
    for batch in batched(keys, _KEY_BATCH_SIZE, strict=False):
        for table in (samples, labels):
            query = select(table.c.digest, table.c.text).where(table.c.digest.in_(batch))
            for key, text in connection.execute(query.distinct()):
                texts_by_key.setdefault(key, []).append(text)
    return texts_by_key


def get_label(database: Database, text: str) -> Label | None:
    """Return the label that applies to `text`."""
    key = compute_label_key(text)
    with database.open_connection() as connection:
        return load_current_labels(connection, [key]).get(key)


def get_label_at(database: Database, position: int) -> Label | None:
    with database.open_connection() as connection:
        row = connection.execute(_SELECT_LABELS.where(labels.c.position == position)).first()
    return convert_row(row, Label) if row else None


def list_labels(database: Database, limit: int, cursor: str | None) -> Page[Label]:
    """Return a page of all labels, newest first."""
    query = _SELECT_LABELS.order_by(labels.c.position.desc()).limit(limit + 1)
    if cursor:
        query = query.where(labels.c.position < decode_cursor(cursor, CursorInteger))
    with database.open_connection() as connection:
        page_labels = [convert_row(row, Label) for row in connection.execute(query)]
    return build_page(page_labels, limit, lambda label: label.position)


def delete_labelled_texts(connection: Connection, texts: Iterable[str]) -> None:
    digests = set(map(compute_label_key, texts))
    for table in (labels, samples):
        connection.execute(delete(table).where(table.c.digest.in_(digests)))
