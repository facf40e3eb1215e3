"""Storing each comment once, with its latest text and that text's verdict."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from foodsignal.comments.annotations import enqueue_annotations
from foodsignal.comments.identity import (
    DELETED_VERSION,
    CommentHistory,
    HistoryIndex,
    get_plausible_update_time,
    get_version,
    merge_versions,
    select_deleted_history,
    select_history,
)
from foodsignal.comments.merchant_details import MerchantDirectory
from foodsignal.comments.search_index import enqueue_batch
from foodsignal.storage.sql import build_in_condition, convert_row, insert_bulk, upsert_rows
from foodsignal_schemas.identifiers import normalize_id, parse_source_id
from foodsignal_schemas.messages import Comment, CommentKey, Verdict, compute_stable_id
from foodsignal_schemas.tables import comment_revisions, comments

_COMMENT_COLUMNS = [comments.c[name] for name in Comment.__struct_fields__]
_EDITABLE_FIELDS = (
    "merchant_id",
    "text",
    "updated_at",
    "merchant_name",
    "chain_id",
    "region",
    "item",
    "rating",
    "address",
    "url",
    "order_id",
    "deleted",
)


class ClassifiedComment(NamedTuple):
    comment: Comment
    verdict: Verdict
    arrived_at: datetime | None = None


class CommentChange(NamedTuple):
    """A new comment, or a new text, merchant or verdict for a stored one, or its deletion."""

    comment: Comment
    verdict: Verdict
    arrived_at: datetime | None
    is_new: bool
    # The stored version that an edit, a merchant correction or a deletion replaces. None for a new
    # comment and for a new verdict on an unchanged text.
    previous: Comment | None = None

    @property
    def is_new_verdict(self) -> bool:
        """Whether a rescore or a label changed only the verdict."""
        return not self.is_new and self.previous is None


class StoreResult(NamedTuple):
    changes: list[CommentChange]
    # New comments whose id belonged to another comment, with the ids that they were stored under.
    id_conflicts: list[Comment]
    # Deletions that identify no stored comment.
    unmatched_deletions: list[Comment]


class CommentRow(NamedTuple):
    """A row of `comments`, in column order, with JSON columns encoded as text."""

    id: str
    platform: str
    merchant_id: str
    text: str
    created_at: datetime
    updated_at: datetime | None
    author_id: str | None
    merchant_name: str | None
    chain_id: str | None
    region: str | None
    item: str | None
    rating: float | None
    unsafe: bool
    score: float
    hazards: str
    evidence: str
    model: str
    stored_at: datetime
    facts: str | None
    source_id: str | None
    address: str | None
    url: str | None
    order_id: str | None
    deleted: bool
    time_is_approximate: bool
    is_undated: bool


def store_comments(
    connection: Connection, batch: Sequence[ClassifiedComment], erased_keys: Collection[CommentKey]
) -> StoreResult:
    """Store new comments, edits, corrections and deletions, and return those in order.

    The batch is applied one comment at a time in memory, so its size changes nothing. If another
    worker inserts the same comment meanwhile, the transaction fails and is retried.
    No comment is stored under one of `erased_keys`, which reports and events still refer to.
    """
    writer = _BatchWriter(connection, [classified.comment for classified in batch], erased_keys)
    for classified in batch:
        writer.apply_message(classified)
    writer.save_changes()
    return writer.result


def build_source_id_condition(source_id: str) -> ColumnElement[bool]:
    """Return the condition for every stored comment that was sent with `source_id`."""
    spellings = {source_id, normalize_id(source_id)}
    return comments.c.id.in_(spellings) | comments.c.source_id.in_(spellings)


def build_verdict_update(classified: ClassifiedComment) -> dict[str, Any]:
    """Return a row for `update_comments` that sets the comment's verdict."""
    values = asdict(classified.verdict)
    del values["id"]
    return values | _bind_key(classified.comment)


def update_comments(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Update one comment for each of `rows`, which must all set the same columns."""
    if rows:
        statement = update(comments).where(
            comments.c.id == bindparam("key_id"), comments.c.platform == bindparam("key_platform")
        )
        connection.execute(statement, rows)


class _BatchWriter:
    """Applies the messages of one batch in memory, then writes each table once."""

    def __init__(
        self,
        connection: Connection,
        messages: Sequence[Comment],
        erased_keys: Collection[CommentKey],
    ) -> None:
        self.result = StoreResult(changes=[], id_conflicts=[], unmatched_deletions=[])
        self._connection = connection
        self._messages = messages
        self._now = datetime.now(UTC)
        self._index = HistoryIndex(_lock_histories(connection, messages), erased_keys)
        self._new_rows: list[CommentRow] = []
        self._version_updates: dict[CommentKey, dict[str, Any]] = {}
        self._time_updates: dict[CommentKey, dict[str, Any]] = {}
        self._deletion_updates: dict[CommentKey, dict[str, Any]] = {}
        self._revision_rows: dict[tuple[CommentKey, str], dict[str, Any]] = {}

    @cached_property
    def _directory(self) -> MerchantDirectory:
        # Loaded on first use, because a batch of redeliveries does not need it.
        merchant_ids = {message.merchant_id for message in self._messages}
        return MerchantDirectory(self._connection, merchant_ids)

    def apply_message(self, classified: ClassifiedComment) -> None:
        message = classified.comment
        candidates = self._index.get_candidates(message)
        if message.deleted:
            self._apply_deletion(select_deleted_history(candidates, message), classified)
        elif not candidates and not self._index.is_erased(message):
            self._insert_comment(classified, message.id)
        elif (history := select_history(candidates, message)) is None:
            self._insert_comment(classified, self._index.allocate_id(message))
        elif history.is_redelivery(message):
            return
        elif history.precedes_deletion(message):
            self._record_revision(history, message)
        elif history.is_current_version(message) and not history.current.deleted:
            self._advance_update_time(history, message)
        elif history.is_outdated(message, self._now):
            self._record_revision(history, message)
        else:
            self._replace_version(history, classified)

    def save_changes(self) -> None:
        connection = self._connection
        # In key order, or two workers with the same comments can deadlock. A row starts with its
        # key, which is unique, so no other field is compared.
        insert_bulk(connection, comments, sorted(self._new_rows))
        update_comments(connection, list(self._version_updates.values()))
        update_comments(connection, list(self._time_updates.values()))
        update_comments(connection, list(self._deletion_updates.values()))
        upsert_rows(connection, comment_revisions, list(self._revision_rows.values()))
        if self.result.changes:
            self._directory.save_changes()
            enqueue_batch(connection, self._now)
            enqueue_annotations(connection, [self._now], list(self._version_updates))

    def _insert_comment(self, classified: ClassifiedComment, stored_id: str) -> None:
        message, verdict, arrived_at = classified
        comment = self._directory.merge_details(message, self._now)
        if stored_id != message.id:
            comment = replace(comment, id=stored_id)
            verdict = replace(verdict, id=stored_id)
            self.result.id_conflicts.append(comment)
        self._index.add_history(CommentHistory(comment))
        self._new_rows.append(_create_row(comment, verdict, self._now))
        self.result.changes.append(CommentChange(comment, verdict, arrived_at, is_new=True))

    def _replace_version(self, history: CommentHistory, classified: ClassifiedComment) -> None:
        """Apply an edit or a merchant correction, either of which restores a deleted comment."""
        message, verdict, arrived_at = classified
        previous = history.current
        comment = self._directory.merge_details(merge_versions(previous, message), self._now)
        verdict = replace(verdict, id=comment.id)
        # Without a new time the stored one stays, so that older versions are still outdated.
        updated_at = message.updated_at or get_plausible_update_time(previous, self._now)
        current = replace(
            comment,
            created_at=previous.created_at,
            time_is_approximate=previous.time_is_approximate,
            is_undated=previous.is_undated,
            updated_at=updated_at,
        )
        self._record_revision(history, previous)
        history.current = current

        self._version_updates[current.key] = {
            **build_verdict_update(ClassifiedComment(current, verdict)),
            **{name: getattr(current, name) for name in _EDITABLE_FIELDS},
            "stored_at": self._now,
        }
        self._time_updates.pop(current.key, None)
        self._deletion_updates.pop(current.key, None)

        if comment.text == previous.text:
            # A correction moves the comment to another merchant, not to another time.
            comment = replace(current, updated_at=previous.updated_at)
        self.result.changes.append(
            CommentChange(comment, verdict, arrived_at, is_new=False, previous=previous)
        )

    def _apply_deletion(
        self, history: CommentHistory | None, classified: ClassifiedComment
    ) -> None:
        """Mark the comment as deleted. Its text and verdict stay, because they may be evidence."""
        deletion, _, arrived_at = classified
        if history is None:
            self.result.unmatched_deletions.append(deletion)
            return
        if not history.is_new_deletion(deletion, self._now):
            return
        merchant_id, text = DELETED_VERSION
        deleted_at = get_plausible_update_time(deletion, self._now)
        marker = replace(deletion, merchant_id=merchant_id, text=text, updated_at=deleted_at)
        self._record_revision(history, marker)
        previous = history.current
        if previous.deleted:
            return
        current = replace(previous, deleted=True)
        history.current = current
        self._deletion_updates[current.key] = _bind_key(current) | {"deleted": True}
        verdict = self._load_verdict(current)
        self.result.changes.append(
            CommentChange(current, verdict, arrived_at, is_new=False, previous=previous)
        )

    def _load_verdict(self, comment: Comment) -> Verdict:
        """Return the comment's current verdict, which this batch may not have written yet."""
        for change in reversed(self.result.changes):
            if change.comment.id == comment.id and change.comment.platform == comment.platform:
                return change.verdict
        query = select(comments).filter_by(id=comment.id, platform=comment.platform)
        return convert_row(self._connection.execute(query).one(), Verdict)

    def _advance_update_time(self, history: CommentHistory, message: Comment) -> None:
        current = replace(history.current, updated_at=message.updated_at)
        history.current = current
        self._time_updates[current.key] = _bind_key(current) | {"updated_at": current.updated_at}

    def _record_revision(self, history: CommentHistory, revision: Comment) -> None:
        """Remember a version that is not the current one, to recognize its redelivery."""
        version = get_version(revision)
        digest = compute_stable_id(*version)
        history.other_versions[version] = revision.updated_at
        self._revision_rows[history.current.key, digest] = {
            "comment_id": history.current.id,
            "platform": revision.platform,
            "digest": digest,
            "text": revision.text,
            "replaced_at": self._now,
            "merchant_id": revision.merchant_id,
            "updated_at": revision.updated_at,
        }


def _lock_histories(connection: Connection, messages: Sequence[Comment]) -> list[CommentHistory]:
    """Lock and return every stored comment that one of `messages` may be about."""
    message_ids = {message.id for message in messages}
    query = select(*_COMMENT_COLUMNS).order_by(comments.c.id, comments.c.platform).with_for_update()
    histories: dict[CommentKey, CommentHistory] = {}
    # Two statements, so that the second sees a conflict stored by a worker that the first awaited.
    for column in (comments.c.id, comments.c.source_id):
        has_id = build_in_condition(connection, column, message_ids)
        for row in connection.execute(query.where(has_id)).all():
            comment = Comment(*row)
            histories[comment.id, comment.platform] = CommentHistory(comment)
    if histories:
        _load_other_versions(connection, histories)
    return list(histories.values())


def _load_other_versions(
    connection: Connection, histories: dict[CommentKey, CommentHistory]
) -> None:
    comment_ids = {comment_id for comment_id, _ in histories}
    has_id = build_in_condition(connection, comment_revisions.c.comment_id, comment_ids)
    query = select(comment_revisions).where(has_id).order_by(comment_revisions.c.replaced_at)
    for row in connection.execute(query):
        if history := histories.get((row.comment_id, row.platform)):
            history.other_versions[row.merchant_id, row.text] = row.updated_at


def _create_row(comment: Comment, verdict: Verdict, now: datetime) -> CommentRow:
    source_id = parse_source_id(comment.id)
    # By position, because keyword arguments would double the cost of this call for every comment.
    return CommentRow(
        comment.id,
        comment.platform,
        comment.merchant_id,
        comment.text,
        comment.created_at,
        comment.updated_at,
        comment.author_id,
        comment.merchant_name,
        comment.chain_id,
        comment.region,
        comment.item,
        comment.rating,
        verdict.unsafe,
        verdict.score,
        _encode_json(verdict.hazards) if verdict.hazards else "[]",
        _encode_json(verdict.evidence) if verdict.evidence else "[]",
        verdict.model,
        now,
        _encode_json(verdict.facts) if verdict.facts else None,
        None if source_id == comment.id else source_id,
        comment.address,
        comment.url,
        comment.order_id,
        comment.deleted,
        comment.time_is_approximate,
        comment.is_undated,
    )


def _encode_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _bind_key(comment: Comment) -> dict[str, Any]:
    return {"key_id": comment.id, "key_platform": comment.platform}
