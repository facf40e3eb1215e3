"""Finding stored comments, newest first.

The index narrows a search for rare words to a few candidates. Any other search scans back through
time in slices, and returns a partial page when it times out.
"""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Annotated

import msgspec
from sqlalchemy import ColumnElement, Connection, desc, exists, func, select, tuple_

from foodsignal.comments.annotations import (
    StoredAnnotation,
    build_annotation_condition,
    get_annotations,
)
from foodsignal.comments.platforms import resolve_platform
from foodsignal.comments.search_index import find_candidates, select_queued_comments
from foodsignal.comments.search_query import parse_query
from foodsignal.comments.text_matching import fold_text
from foodsignal.storage.database import Database
from foodsignal.storage.pagination import (
    CursorString,
    CursorTimestamp,
    Page,
    build_page,
    decode_cursor,
    encode_cursor,
)
from foodsignal.storage.sql import build_in_condition, build_json_contains_condition, convert_row
from foodsignal_schemas.errors import NotFoundError
from foodsignal_schemas.messages import Comment, CommentKey, Facts, Hazard, Span, Verdict
from foodsignal_schemas.tables import comments, merchants, reports

# A comment's values of `_SORT_COLUMNS`.
type _SortKey = tuple[datetime, str, str]

_SORT_COLUMNS = comments.c.created_at, comments.c.id, comments.c.platform
_NEWEST_FIRST = [desc(column) for column in _SORT_COLUMNS]
_SLICE_ROW_COUNT = 5_000
_TIMEOUT_SECONDS = 0.1
_MAX_COUNT = 10_000
# For more merchants, a scan by time is faster than sorting all of their comments.
_MAX_INDEXED_MERCHANTS = 500

# Every search by merchant folds every merchant's name.
_fold_name = lru_cache(maxsize=100_000)(fold_text)

# The report of an edited comment is about its earlier text.
_IS_DISMISSED = exists().where(
    reports.c.comment_id == comments.c.id,
    reports.c.platform == comments.c.platform,
    reports.c.state == "dismissed",
    ~reports.c.edited,
)


class StoredComment(Comment, kw_only=True, omit_defaults=False):
    """A comment with its verdict."""

    unsafe: bool
    score: float
    hazards: list[Hazard]
    evidence: list[Span]
    facts: Facts | None
    model: str
    annotations: list[StoredAnnotation] = msgspec.field(default_factory=list)
    dismissed: Annotated[bool, msgspec.Meta(description="A person dismissed its report.")] = False

    @property
    def verdict(self) -> Verdict:
        return msgspec.convert(self, Verdict, from_attributes=True)


class SearchPage(Page[StoredComment]):
    reached: Annotated[
        datetime | None,
        msgspec.Meta(
            description="The time back to which the search scanned, if it timed out before the "
            "page was full."
        ),
    ] = None
    count: Annotated[
        int | None, msgspec.Meta(description="The number of matches, on the first page only.")
    ] = None
    count_is_exact: Annotated[
        bool, msgspec.Meta(description="False if `count` is a lower bound.")
    ] = False


class SearchFilter(msgspec.Struct, frozen=True):
    """Conditions that a comment must all meet. A dismissed comment counts as safe."""

    # In the syntax of `parse_query`.
    words: str = ""
    merchant_id: str | None = None
    # A merchant's id, or a part of its name.
    merchant: str | None = None
    region: str | None = None
    unsafe: bool | None = None
    hazard: Hazard | None = None
    since: datetime | None = None
    until: datetime | None = None
    annotation: str | None = None

    def build_indexed_conditions(self) -> Iterator[ColumnElement[bool]]:
        """Yield the conditions that an index can evaluate."""
        if self.merchant_id:
            yield comments.c.merchant_id == self.merchant_id
        if self.unsafe or self.hazard:
            yield comments.c.unsafe
        if self.since:
            yield comments.c.created_at >= self.since
        if self.until:
            yield comments.c.created_at < self.until

    def build_scan_conditions(self) -> Iterator[ColumnElement[bool]]:
        """Yield the conditions that require reading each row."""
        if self.region:
            yield func.lower(comments.c.region) == func.lower(self.region.strip())
        if self.unsafe is False:
            yield ~comments.c.unsafe | _IS_DISMISSED
        if self.unsafe or self.hazard:
            yield ~_IS_DISMISSED
        if self.hazard:
            yield build_json_contains_condition(comments.c.hazards, self.hazard)
        if self.annotation:
            yield build_annotation_condition(self.annotation)


class _Scan:
    """The execution of a `SearchFilter` on one snapshot."""

    def __init__(self, connection: Connection, filters: SearchFilter) -> None:
        self._connection = connection
        self._phrases = parse_query(filters.words)
        self._indexed_conditions = list(filters.build_indexed_conditions())
        self._scan_conditions = list(filters.build_scan_conditions())
        # Set if there are too many for an indexed condition.
        self._merchant_ids: set[str] = set()
        if filters.merchant:
            self._restrict_to_merchants(_find_merchant_ids(connection, filters.merchant))
        self._is_sliced = bool(self._phrases or self._scan_conditions or self._merchant_ids)
        if (candidate_ids := find_candidates(connection, self._phrases)) is not None:
            self._restrict_to_candidates(candidate_ids)

    def read_slice(
        self, start: _SortKey | None, limit: int
    ) -> tuple[list[CommentKey], _SortKey | None]:
        """Return up to `limit` matches of the slice after `start`, and the start of the next."""
        conditions = list(self._indexed_conditions)
        if start:
            conditions.append(tuple_(*_SORT_COLUMNS) < start)
        end = self._find_slice_end(conditions) if self._is_sliced else None
        if end:
            conditions.append(tuple_(*_SORT_COLUMNS) >= end)
        query = (
            select(comments.c.id, comments.c.platform)
            .where(*conditions, *self._scan_conditions)
            .order_by(*_NEWEST_FIRST)
        )
        if not (self._phrases or self._merchant_ids):
            rows = self._connection.execute(query.limit(limit)).all()
            return [(comment_id, platform) for comment_id, platform in rows], end
        text_query = query.add_columns(comments.c.merchant_id, comments.c.text)
        keys = (
            (comment_id, platform)
            for comment_id, platform, merchant_id, text in self._connection.execute(
                text_query
            ).all()
            if (not self._merchant_ids or merchant_id in self._merchant_ids)
            and self._matches_text(text)
        )
        return list(islice(keys, limit)), end

    def _restrict_to_merchants(self, merchant_ids: set[str]) -> None:
        if len(merchant_ids) > _MAX_INDEXED_MERCHANTS:
            self._merchant_ids = merchant_ids
        else:
            self._indexed_conditions.append(comments.c.merchant_id.in_(merchant_ids))

    def _restrict_to_candidates(self, candidate_ids: set[str]) -> None:
        queued_rows = self._connection.execute(select_queued_comments()).all()
        queued_ids = {comment_id for comment_id, text in queued_rows if self._matches_text(text)}
        has_id = build_in_condition(self._connection, comments.c.id, candidate_ids | queued_ids)
        self._indexed_conditions.append(has_id)
        self._is_sliced = False

    def _matches_text(self, text: str) -> bool:
        folded_text = fold_text(text)
        return all(phrase.find_span(folded_text) for phrase in self._phrases)

    def _find_slice_end(self, conditions: list[ColumnElement[bool]]) -> _SortKey | None:
        """Return the sort key of the slice's last row, or None if no full slice remains."""
        query = select(*_SORT_COLUMNS).where(*conditions).order_by(*_NEWEST_FIRST)
        row = self._connection.execute(query.offset(_SLICE_ROW_COUNT - 1).limit(1)).first()
        return (row.created_at, row.id, row.platform) if row else None


def query_comments(
    database: Database, filters: SearchFilter, limit: int, cursor: str | None = None
) -> SearchPage:
    """Return a page of matches. After a timeout it is short or empty, and has a next cursor."""
    position: _SortKey | None = None
    if cursor:
        position = decode_cursor(cursor, tuple[CursorTimestamp, CursorString, CursorString])
    # One extra match shows whether there is a next page. The first page goes on, to count them.
    max_matches = limit + 1 if cursor else max(limit + 1, _MAX_COUNT)
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    keys: list[CommentKey] = []
    with database.open_snapshot() as connection:
        scan = _Scan(connection, filters)
        while True:
            slice_keys, position = scan.read_slice(position, max_matches - len(keys))
            keys += slice_keys
            if position is None or len(keys) == max_matches or time.monotonic() > deadline:
                break
        page_keys = keys[: limit + 1]
        stored_comments = _load_comments(connection, [comment_id for comment_id, _ in page_keys])

    page = build_page([stored_comments[key] for key in page_keys], limit, _get_sort_key)
    result = SearchPage(page.items, page.next)
    if position and not page.next:
        result.next = encode_cursor(position)
        result.reached = position[0]
    if not cursor:
        result.count = len(keys)
        result.count_is_exact = position is None and len(keys) < max_matches
    return result


def get_comments_by_id(
    database: Database, comment_ids: Iterable[str]
) -> dict[CommentKey, StoredComment]:
    """Return the comments of every platform that have one of `comment_ids`."""
    with database.open_connection() as connection:
        return _load_comments(connection, list(comment_ids))


def find_comment(database: Database, comment_id: str, platform: str | None) -> StoredComment:
    """Return the stored comment. `platform` is required only if several have `comment_id`."""
    stored_comments = get_comments_by_id(database, [comment_id]).values()
    by_platform = {comment.platform: comment for comment in stored_comments}
    platform = resolve_platform(comment_id, by_platform, platform)
    if platform is None:
        raise NotFoundError("no stored comment has the id {comment_id!r}", comment_id=comment_id)
    return by_platform[platform]


def _find_merchant_ids(connection: Connection, merchant: str) -> set[str]:
    """Return `merchant` itself, and the id of each merchant whose name has all of its words."""
    rows = connection.execute(select(merchants.c.id, merchants.c.merchant_name)).all()
    matches = [(merchant_id, _fold_name(name)) for merchant_id, name in rows if name]
    for word in fold_text(merchant).split():
        matches = [(merchant_id, name) for merchant_id, name in matches if word in name]
    return {merchant.strip(), *(merchant_id for merchant_id, _ in matches)}


def _get_sort_key(comment: Comment) -> _SortKey:
    return comment.created_at, comment.id, comment.platform


def _load_comments(
    connection: Connection, comment_ids: list[str]
) -> dict[CommentKey, StoredComment]:
    has_id = build_in_condition(connection, comments.c.id, comment_ids)
    rows = connection.execute(select(comments, _IS_DISMISSED.label("dismissed")).where(has_id))
    stored_comments = [convert_row(row, StoredComment) for row in rows]
    annotations = get_annotations(connection, comment_ids)
    for comment in stored_comments:
        comment.annotations = annotations.get(comment.key, [])
    return {comment.key: comment for comment in stored_comments}
