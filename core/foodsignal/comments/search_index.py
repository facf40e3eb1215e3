"""An inverted index that finds the few comments in which a rare word can be.

Storing a batch of comments only queues it, with one row. A background thread turns queued batches
into immutable segments. A search reads the queued comments itself and checks the text of each
candidate, so the index affects its speed and never its result.
"""

import threading
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, delete, func, select, update

from foodsignal.comments import postings
from foodsignal.comments.postings import DOCUMENT_BITS, DOCUMENT_MASK
from foodsignal.comments.text_matching import Phrase
from foodsignal.storage.database import Database
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.sql import build_in_condition, insert_bulk, insert_missing
from foodsignal.utils.periodic import run_periodically
from foodsignal_schemas.tables import comments, search_batches, search_documents, search_postings

_LOCK_NAME = "search_index"
# Fewer queued comments cost a search less than another segment would.
_MIN_SEGMENT_COMMENTS = 1_000
# A segment takes whole batches until it has this many comments.
_TARGET_SEGMENT_COMMENTS = 10_000
# Above either count, scanning from the newest comment fills a page sooner.
_MAX_CANDIDATES = 5_000
_MAX_QUEUED_COMMENTS = 20_000
# Checking this many texts costs less than looking up another term.
_FEW_CANDIDATES = 200
# The hashes that one search looks up. More would cost more than they exclude.
_MAX_REQUIRED_TERMS = 8
# The share of the time in which the indexer may compete with the stream.
_DUTY_CYCLE = 0.08
_POLL_INTERVAL_SECONDS = 5

_IS_QUEUED = search_batches.c.segment.is_(None)


def enqueue_batch(connection: Connection, stored_at: datetime) -> None:
    """Queue the comments stored at `stored_at`. Call it in the transaction that stores them."""
    insert_missing(connection, search_batches, [(stored_at, None)])


def run_indexer(database: Database, stop: threading.Event) -> None:
    """Index queued batches until `stop` is set, with a pause after each segment. Blocks."""

    def drain_queue() -> None:
        while not stop.is_set():
            started_at = time.monotonic()
            if not index_next_segment(database):
                return
            stop.wait((time.monotonic() - started_at) * (1 / _DUTY_CYCLE - 1))

    run_periodically(drain_queue, _POLL_INTERVAL_SECONDS, stop)


def index_next_segment(database: Database) -> bool:
    """Index the oldest queued batches. Return False if too few comments are queued."""
    with database.open_snapshot() as connection:
        batch_times = _choose_batches(connection)
        query = select(comments.c.id, comments.c.text).where(comments.c.stored_at.in_(batch_times))
        rows = connection.execute(query).all()
    if not batch_times:
        return False
    # Outside the transaction, which on SQLite blocks the stream.
    buckets = postings.encode_postings([row.text for row in rows])
    comment_ids = [row.id for row in rows]
    database.run_in_transaction(partial(_store_segment, batch_times, comment_ids, buckets))
    return True


def find_candidates(connection: Connection, phrases: Iterable[Phrase]) -> set[str] | None:
    """Return the ids of the indexed comments that may match all `phrases`.

    Returns None if the index does not help. Read `select_queued_comments` in the same snapshot.
    """
    required_terms = _list_required_terms(phrases)[:_MAX_REQUIRED_TERMS]
    queued = select_queued_comments().with_only_columns(comments.c.stored_at)
    if not required_terms or connection.scalar(queued.offset(_MAX_QUEUED_COMMENTS).limit(1)):
        return None
    numbers = _find_documents(connection, required_terms[0])
    for term_hashes in required_terms[1:]:
        if numbers.size > _FEW_CANDIDATES:
            numbers = numbers[np.isin(numbers, _find_documents(connection, term_hashes))]
    if numbers.size > _MAX_CANDIDATES:
        return None
    has_number = search_documents.c.number.in_(numbers.tolist())
    return set(connection.scalars(select(search_documents.c.comment_id).where(has_number)))


def select_queued_comments() -> Select[str, str]:
    """Return a query for the id and text of each comment that is in no segment yet."""
    queued_batches = select(search_batches.c.stored_at).where(_IS_QUEUED)
    return select(comments.c.id, comments.c.text).where(comments.c.stored_at.in_(queued_batches))


def unindex_comments(connection: Connection, comment_ids: Collection[str]) -> None:
    """Delete each segment that has hashes of one of the comments, and queue its batches again."""
    acquire_transaction_lock(connection, _LOCK_NAME)
    has_id = build_in_condition(connection, search_documents.c.comment_id, comment_ids)
    numbers = connection.scalars(select(search_documents.c.number).where(has_id))
    _delete_segments(connection, {number >> DOCUMENT_BITS for number in numbers})


def unindex_batches(connection: Connection, stored_before: datetime) -> None:
    """Delete each segment with a batch before `stored_before`, and queue what remains of it."""
    acquire_transaction_lock(connection, _LOCK_NAME)
    is_expired = search_batches.c.stored_at < stored_before
    query = select(search_batches.c.segment).where(is_expired, ~_IS_QUEUED)
    _delete_segments(connection, set(connection.scalars(query)))
    has_comments = select(comments).where(comments.c.stored_at == search_batches.c.stored_at)
    connection.execute(delete(search_batches).where(is_expired, ~has_comments.exists()))


def _choose_batches(connection: Connection) -> list[datetime]:
    """Return the `stored_at` of each batch of the next segment, or none if it would be small."""
    batch_size = select(func.count()).where(comments.c.stored_at == search_batches.c.stored_at)
    query = (
        select(search_batches.c.stored_at, batch_size.scalar_subquery())
        .where(_IS_QUEUED)
        .order_by(search_batches.c.stored_at)
        .limit(_MIN_SEGMENT_COMMENTS)
    )
    batch_times = []
    comment_count = 0
    # Row by row, so that the database counts no more batches than the segment takes.
    with connection.execute(query.execution_options(yield_per=10)) as rows:
        for stored_at, size in rows:
            batch_times.append(stored_at)
            comment_count += size
            if comment_count >= _TARGET_SEGMENT_COMMENTS:
                break
    # Batches that edits or erasures have emptied must not fill the query's limit for ever.
    return batch_times if max(comment_count, len(batch_times)) >= _MIN_SEGMENT_COMMENTS else []


def _store_segment(
    batch_times: Sequence[datetime],
    comment_ids: Sequence[str],
    buckets: Sequence[bytes],
    connection: Connection,
) -> None:
    """Store a segment, unless one of its comments was indexed, edited or erased in the meantime."""
    acquire_transaction_lock(connection, _LOCK_NAME)
    is_chosen = search_batches.c.stored_at.in_(batch_times)
    queued_count = connection.scalar(select(func.count()).where(is_chosen, _IS_QUEUED))
    comment_count = connection.scalar(
        select(func.count()).where(comments.c.stored_at.in_(batch_times))
    )
    if (queued_count, comment_count) != (len(batch_times), len(comment_ids)):
        return
    segment = (connection.scalar(select(func.max(search_batches.c.segment))) or 0) + 1
    connection.execute(update(search_batches).where(is_chosen).values(segment=segment))
    # In a batch of over 2**16 comments, several share a number.
    documents = dict.fromkeys(
        (segment << DOCUMENT_BITS | index & DOCUMENT_MASK, comment_id)
        for index, comment_id in enumerate(comment_ids)
    )
    insert_bulk(connection, search_documents, list(documents))
    rows = [(bucket, segment, content) for bucket, content in enumerate(buckets)]
    insert_bulk(connection, search_postings, rows)


def _delete_segments(connection: Connection, segments: Iterable[int]) -> None:
    # Lets the primary key find a segment's rows.
    in_any_bucket = search_postings.c.bucket.in_(range(postings.BUCKET_COUNT))
    for segment in segments:
        first_number = segment << DOCUMENT_BITS
        in_segment = search_documents.c.number.between(first_number, first_number | DOCUMENT_MASK)
        connection.execute(delete(search_documents).where(in_segment))
        connection.execute(delete(search_postings).filter_by(segment=segment).where(in_any_bucket))
        connection.execute(update(search_batches).filter_by(segment=segment).values(segment=None))


def _list_required_terms(phrases: Iterable[Phrase]) -> list[list[int]]:
    """Return lists of hashes, such that a matching text has at least one hash of each list."""
    tokens = [spellings for phrase in phrases for spellings in phrase.tokens]
    required_terms: list[list[int]] = []
    # Longer tokens first, because they are rarer.
    for spellings in sorted(tokens, key=lambda spellings: -len(spellings[0])):
        # Only a word has several spellings, and each of those has one hash.
        hashes = map(postings.hash_token, spellings)
        required_terms += map(list, zip(*hashes, strict=True))
    return required_terms


def _find_documents(connection: Connection, term_hashes: Iterable[int]) -> NDArray[np.int64]:
    """Return the number of each document that has one of `term_hashes`."""
    numbers = [np.empty(0, np.int64)]
    for term_hash in term_hashes:
        query = select(search_postings.c.segment, search_postings.c.postings).where(
            search_postings.c.bucket == postings.get_bucket(term_hash)
        )
        for segment, content in connection.execute(query):
            numbers.append(segment << DOCUMENT_BITS | postings.decode_documents(content, term_hash))
    return np.concatenate(numbers)
