"""Stratified sampling of comments for review.

Labels of flagged comments alone would never show what the model misses. Each draw therefore also
takes uncertain comments and a random share of the rest, and records every sampling probability.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select, update

from foodsignal.comments.labels import compute_label_key
from foodsignal.storage.database import Database
from foodsignal.storage.sql import convert_row, insert_missing
from foodsignal_schemas.tables import comments, labels, samples

_MIN_UNCERTAIN_SCORE = 0.05
_FULL_WINDOW = timedelta(days=30)
_SAMPLE_LIFETIME = timedelta(days=7)
# The top three of a label key's 60 bits divide the queue into eight blocks.
_BLOCK_SHIFT = 57
# In the order of how much a label teaches. A stratum's unused share passes to the next.
_STRATA = {
    "uncertain": (0.3, ~comments.c.unsafe & (comments.c.score >= _MIN_UNCERTAIN_SCORE)),
    "flagged": (0.3, comments.c.unsafe),
    "random": (0.4, ~comments.c.unsafe & (comments.c.score < _MIN_UNCERTAIN_SCORE)),
}


class Sample(msgspec.Struct):
    comment_id: str
    platform: str
    text: str
    reason: str
    probability: float
    drawn_at: datetime


class _SampleRow(NamedTuple):
    """A row of `samples`, in column order."""

    comment_id: str
    platform: str
    digest: int
    text: str
    reason: str
    probability: float
    drawn_at: datetime


def load_review_queue(database: Database, size: int = 100) -> list[Sample]:
    """Return the unlabelled samples. If there are none, draw up to `size` comments first."""
    with database.open_connection() as connection:
        if pending := _list_pending_samples(connection):
            return pending
        now = datetime.now(UTC)
        window_start = _choose_window_start(connection, size, now)
        sample_rows = _draw_samples(connection, size, window_start, now)
    with database.begin_transaction() as connection:
        # The samples of one window and stratum form one simple random sample.
        for reason, probability in {row.reason: row.probability for row in sample_rows}.items():
            earlier = update(samples).where(*_match_samples(reason, window_start))
            connection.execute(earlier.values(probability=probability))
        insert_missing(connection, samples, sample_rows)
        return _list_pending_samples(connection)


def _list_pending_samples(connection: Connection) -> list[Sample]:
    """Return the queue: in pseudorandom blocks, and within each block by stratum.

    Each block is an unbiased sample, so a queue that is labelled only in part still measures well.
    """
    is_labelled = select(labels.c.digest).where(labels.c.digest == samples.c.digest).exists()
    # Samples that are never labelled must not block all later draws.
    is_recent = samples.c.drawn_at > datetime.now(UTC) - _SAMPLE_LIFETIME
    digest_order = samples.c.digest, samples.c.comment_id
    query = select(samples).where(~is_labelled, is_recent).order_by(*digest_order)
    rows = sorted(
        connection.execute(query),
        key=lambda row: (row.digest >> _BLOCK_SHIFT, list(_STRATA).index(row.reason)),
    )
    return [convert_row(row, Sample) for row in rows]


def _choose_window_start(connection: Connection, size: int, now: datetime) -> datetime:
    """Return the time of the last draw if `size` comments are newer, else the full window's."""
    last_drawn_at: datetime | None = connection.scalar(select(func.max(samples.c.drawn_at)))
    if last_drawn_at is None:
        return now - _FULL_WINDOW
    new_comments = select(comments.c.id).where(comments.c.stored_at > last_drawn_at)
    has_enough = connection.execute(new_comments.offset(size - 1).limit(1)).first()
    return last_drawn_at if has_enough else min(last_drawn_at, now - _FULL_WINDOW)


def _match_samples(reason: str, window_start: datetime) -> list[ColumnElement[bool]]:
    return [samples.c.reason == reason, samples.c.drawn_at > window_start]


def _draw_samples(
    connection: Connection, size: int, window_start: datetime, now: datetime
) -> list[_SampleRow]:
    """Draw from the comments that were stored after `window_start` and are not yet sampled."""
    is_sampled = select(samples.c.digest).where(
        samples.c.comment_id == comments.c.id,
        samples.c.platform == comments.c.platform,
        samples.c.drawn_at >= comments.c.stored_at,
    )
    window = comments.c.stored_at > window_start, comments.c.stored_at <= now, ~is_sampled.exists()
    counts = select(*(func.count().filter(condition) for _, condition in _STRATA.values()))
    populations = dict(zip(_STRATA, connection.execute(counts.where(*window)).one(), strict=True))
    sample_rows: list[_SampleRow] = []
    cumulative_share = 0.0
    for reason, (share, condition) in _STRATA.items():
        cumulative_share += share
        quota = round(size * cumulative_share) - len(sample_rows)
        # Select only keys, because sorting every comment with its text takes seconds.
        keys = select(comments.c.id, comments.c.platform).where(*window, condition)
        sampled_keys = keys.order_by(func.random()).limit(quota).subquery()
        is_same_comment = (comments.c.id == sampled_keys.c.id) & (
            comments.c.platform == sampled_keys.c.platform
        )
        rows = connection.execute(
            select(sampled_keys, comments.c.text).join(comments, is_same_comment)
        ).all()
        earlier_samples = select(func.count()).where(*_match_samples(reason, window_start))
        earlier_count = connection.execute(earlier_samples).scalar_one()
        population = earlier_count + max(populations[reason], len(rows))
        probability = (earlier_count + len(rows)) / max(population, 1)
        sample_rows += [
            _SampleRow(
                comment_id, platform, compute_label_key(text), text, reason, probability, now
            )
            for comment_id, platform, text in rows
        ]
    return sorted(sample_rows)
