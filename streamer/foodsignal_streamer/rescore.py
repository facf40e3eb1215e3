"""Scoring of stored comments with a different model."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, func, select, tuple_

from foodsignal.alerts.announcements import announce_recent_alerts
from foodsignal.alerts.batch_evaluation import raise_alerts
from foodsignal.alerts.severity import list_severity_factors
from foodsignal.comments.annotations import enqueue_annotations
from foodsignal.comments.labels import lock_labels
from foodsignal.comments.merchant_details import MerchantDirectory
from foodsignal.comments.repository import (
    ClassifiedComment,
    CommentChange,
    build_verdict_update,
    update_comments,
)
from foodsignal.storage.database import Database
from foodsignal.storage.sql import build_in_condition, convert_row
from foodsignal.utils.progress import track_progress
from foodsignal_schemas.messages import AlertEvent, Comment, Facts, Verdict
from foodsignal_schemas.tables import comments
from foodsignal_streamer.pipeline import Pipeline

type _ScoredRows = list[tuple[Row[Any], Verdict]]

_COMMENT_KEY = comments.c.id, comments.c.platform


class RescoreResult(NamedTuple):
    scored: int
    flagged: int
    cleared: int
    events: list[AlertEvent]


def rescore_comments(
    pipeline: Pipeline, since: datetime | None, *, announce: bool
) -> Iterator[RescoreResult]:
    """Score the comments that another model scored, one page per transaction. Safe to repeat.

    With `announce`, the changed alerts whose latest report is recent are announced.
    """
    settings = pipeline.settings
    database = pipeline.database
    model = pipeline.get_model()
    filters = [comments.c.model != model.name]
    if since:
        filters.append(comments.c.created_at >= since)
    with database.open_connection() as connection:
        total = connection.scalar(select(func.count()).where(*filters))
    with track_progress("Scoring", total) as advance:
        for rows in _iter_pages(database, filters, settings.batch_size):
            verdicts = model.classify([row.text for row in rows], [row.id for row in rows])
            scored_rows = list(zip(rows, verdicts, strict=True))
            result, merchant_ids = database.run_in_transaction(
                partial(_store_verdicts, pipeline, scored_rows)
            )
            if announce:
                result.events.extend(announce_recent_alerts(settings, database, merchant_ids))
            yield result
            advance(len(rows))


def _iter_pages(
    database: Database, filters: Sequence[ColumnElement[bool]], page_size: int
) -> Iterator[Sequence[Row[Any]]]:
    query = select(comments).where(*filters).order_by(*_COMMENT_KEY).limit(page_size)
    last_key = ("", "")
    while True:
        with database.open_connection() as connection:
            rows = connection.execute(query.where(tuple_(*_COMMENT_KEY) > last_key)).all()
        if not rows:
            return
        yield rows
        last_key = rows[-1].id, rows[-1].platform


def _store_verdicts(
    pipeline: Pipeline, scored_rows: _ScoredRows, connection: Connection
) -> tuple[RescoreResult, set[str]]:
    """Store the verdicts, and return the counts and the ids of the merchants that they affect."""
    # Before the rows, which a new label locks second.
    lock_labels(connection, shared=True)
    unchanged_rows = _lock_unchanged_rows(connection, scored_rows)
    merchants = MerchantDirectory(connection, {row.merchant_id for row, _ in scored_rows})
    batch = []
    for row, verdict in unchanged_rows:
        comment = merchants.fill_missing_details(convert_row(row, Comment))
        batch.append(ClassifiedComment(comment, verdict, row.stored_at))
    corrected = pipeline.corrector.correct_comments(connection, batch)
    update_comments(connection, list(map(build_verdict_update, corrected)))

    # A comment that stays flagged is a change too: its report takes the new facts and score.
    changed_rows = [
        (row, CommentChange(*classified, is_new=False))
        for (row, _), classified in zip(unchanged_rows, corrected, strict=True)
        if (classified.verdict.unsafe or row.unsafe) and not row.deleted
    ]
    flips = [change for row, change in changed_rows if change.verdict.unsafe != row.unsafe]
    enqueue_annotations(connection, {change.arrived_at for change in flips if change.arrived_at})
    changes = [change for _, change in changed_rows]
    changes.sort(key=lambda change: change.comment.written_at)
    events = raise_alerts(connection, changes, pipeline.settings, announce=False)

    flagged_count = sum(change.verdict.unsafe for change in flips)
    result = RescoreResult(len(corrected), flagged_count, len(flips) - flagged_count, events)
    return result, {row.merchant_id for row, change in changed_rows if _changes_claims(row, change)}


def _changes_claims(row: Row[Any], change: CommentChange) -> bool:
    """Return whether the new verdict has other hazards or severity factors than `row`."""
    old_hazards = row.hazards or []
    old_factors = list_severity_factors(old_hazards, msgspec.convert(row.facts, Facts | None))
    verdict = change.verdict
    new_factors = list_severity_factors(verdict.hazards, verdict.facts)
    return {*old_hazards, *old_factors} != {*verdict.hazards, *new_factors}


def _lock_unchanged_rows(connection: Connection, scored_rows: _ScoredRows) -> _ScoredRows:
    """Lock the comments, and omit any that was edited, moved or deleted since the read."""
    has_id = build_in_condition(connection, comments.c.id, [row.id for row, _ in scored_rows])
    query = (
        select(*_COMMENT_KEY, comments.c.merchant_id, comments.c.text, comments.c.deleted)
        .where(has_id)
        .order_by(*_COMMENT_KEY)
        .with_for_update()
    )
    current_values = {tuple(row) for row in connection.execute(query)}
    return [
        (row, verdict)
        for row, verdict in scored_rows
        if (row.id, row.platform, row.merchant_id, row.text, row.deleted) in current_values
    ]
