"""Making stored verdicts, reports and alerts agree with labels, and undoing that."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import batched
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, func, select, tuple_, update

from foodsignal.alerts.announcements import announce_recent_alerts
from foodsignal.alerts.batch_evaluation import raise_alerts
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.alerts.snapshots import (
    AlertSnapshot,
    capture_snapshot,
    get_merchant_revision,
    restore_snapshot,
)
from foodsignal.alerts.unit_of_work import AlertUnitOfWork
from foodsignal.comments.annotations import enqueue_annotations
from foodsignal.comments.corrections import LABEL_MODEL_NAME, correct_verdict
from foodsignal.comments.labels import (
    Label,
    compute_label_key,
    load_current_labels,
    load_known_texts,
    lock_labels,
)
from foodsignal.comments.repository import (
    ClassifiedComment,
    CommentChange,
    build_verdict_update,
    update_comments,
)
from foodsignal.comments.search import StoredComment
from foodsignal.storage.database import Database
from foodsignal.storage.sql import build_in_condition, convert_row
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.messages import UNSAFE, Comment, CommentKey, Verdict
from foodsignal_schemas.tables import comments, labels, reports

_SCAN_BATCH_SIZE = 5_000
_TRANSACTION_BATCH_SIZE = 200


class _MerchantUndoState(msgspec.Struct):
    alerts: AlertSnapshot
    # In the order of `alerts.comment_keys`.
    verdicts: list[Verdict]
    # The merchant's revision after the label.
    revision: int = 0


class _Correction(NamedTuple):
    comment: StoredComment
    verdict: Verdict
    changes_report: bool
    # True if only a label had flagged the comment.
    is_model_safe: bool


def find_copies(
    database: Database, texts: Collection[str], *, flagged_only: bool = False
) -> list[CommentKey]:
    """Return the stored comments that have one of `texts`.

    An index on the text would slow every write, so this scans. Call it outside a transaction.
    """
    query = select(comments.c.id, comments.c.platform)
    if flagged_only:
        query = query.where(comments.c.unsafe)
    with database.open_connection() as connection:
        known_texts = load_known_texts(connection, set(map(compute_label_key, texts)))
        spellings = set(texts).union(*known_texts.values())
        return [
            (row.id, row.platform)
            for batch in batched(spellings, _SCAN_BATCH_SIZE, strict=False)
            for row in connection.execute(query.where(comments.c.text.in_(batch)))
        ]


def apply_label(context: AppContext, label: Label, keys: Collection[CommentKey]) -> Label:
    """Apply a new `label` to the comments `keys` undoably, and return it with its `alert_ids`."""
    updater = _CommentUpdater(context, label.labelled_by, [label])

    def apply_in_transaction(connection: Connection) -> Label:
        corrections = updater.plan_corrections(connection, keys)
        undo_states = _capture_undo_states(context, connection, corrections)
        alert_ids = updater.write_corrections(connection, corrections, announce=True)
        for state in undo_states:
            state.revision = get_merchant_revision(connection, state.alerts.merchant_id)
        statement = update(labels).where(labels.c.position == label.position)
        connection.execute(statement.values(alert_ids=alert_ids, undo_state=undo_states))
        return replace(label, alert_ids=alert_ids)

    return context.database.run_in_transaction(apply_in_transaction)


def apply_labels(
    context: AppContext,
    actor: str,
    keys: Collection[CommentKey],
    new_labels: Iterable[Label] = (),
) -> set[str]:
    """Give the comments `keys` their current labels, and return the ids of the changed alerts.

    As in `rescore`, only alerts with a recent report are announced. Safe to repeat.
    """
    updater = _CommentUpdater(context, actor, new_labels)
    alert_ids: set[str] = set()

    def apply_in_transaction(batch: Sequence[CommentKey], connection: Connection) -> set[str]:
        corrections = updater.plan_corrections(connection, batch)
        alert_ids.update(updater.write_corrections(connection, corrections, announce=False))
        return {correction.comment.merchant_id for correction in corrections}

    for batch in batched(sorted(keys), _TRANSACTION_BATCH_SIZE, strict=False):
        merchant_ids = context.database.run_in_transaction(partial(apply_in_transaction, batch))
        announce_recent_alerts(context.settings, context.database, merchant_ids)
    return alert_ids


def restore_undo_state(
    context: AppContext, connection: Connection, actor: str, label_key: int, undo_state: Any
) -> None:
    """Restore what `apply_label` changed, at each merchant where nothing else has changed since."""
    try:
        states = msgspec.convert(undo_state or [], list[_MerchantUndoState])
    except msgspec.ValidationError:
        # Another release stored it. `apply_labels` still withdraws the label's reports.
        return
    unit_of_work = AlertUnitOfWork(connection, context.settings)
    unit_of_work.lock_latest_alerts([state.alerts.merchant_id for state in states])
    for state in states:
        merchant_id = state.alerts.merchant_id
        keys = state.alerts.comment_keys
        unchanged = {
            comment.key: comment
            for comment in _lock_comments(connection, keys)
            if comment.merchant_id == merchant_id and compute_label_key(comment.text) == label_key
        }
        revision = get_merchant_revision(connection, merchant_id)
        if len(unchanged) == len(keys) and revision == state.revision:
            restore_snapshot(unit_of_work, state.alerts, actor)
            ordered = [unchanged[key] for key in keys]
            restored = map(ClassifiedComment, ordered, state.verdicts, strict=True)
            update_comments(connection, list(map(build_verdict_update, restored)))
    unit_of_work.save_changes()


class _CommentUpdater:
    """Applies current labels to stored comments. `new_labels` are those that `actor` just gave."""

    def __init__(self, context: AppContext, actor: str, new_labels: Iterable[Label]) -> None:
        self._context = context
        self._actor = actor
        self._new_positions = {label.position for label in new_labels}
        self._classify_text: Callable[[str], Verdict] = cache(
            lambda text: context.model.classify([text])[0]
        )
        context.schedule_outbox_flush()

    def plan_corrections(
        self, connection: Connection, keys: Collection[CommentKey]
    ) -> list[_Correction]:
        """Lock the comments `keys`, and return a correction for each that needs one."""
        lock_labels(connection)
        stored_comments = _lock_comments(connection, keys)
        label_keys = [compute_label_key(comment.text) for comment in stored_comments]
        current_labels = load_current_labels(connection, set(label_keys))
        stored_reports = _load_reports(connection, keys)
        scored_comments = {}
        corrections = []
        for comment, label_key in zip(stored_comments, label_keys, strict=True):
            label = current_labels.get(label_key)
            if label and comment.model != LABEL_MODEL_NAME:
                scored_comments[label.position] = comment
            correction = self._plan_correction(comment, label, stored_reports.get(comment.key))
            if correction.changes_report or correction.verdict != comment.verdict:
                corrections.append(correction)
        self._record_model_verdicts(connection, scored_comments)
        return corrections

    def write_corrections(
        self, connection: Connection, corrections: Sequence[_Correction], *, announce: bool
    ) -> list[str]:
        """Store the verdicts, file or withdraw their reports, and return the alerts of those."""
        corrected = [ClassifiedComment(item.comment, item.verdict) for item in corrections]
        update_comments(connection, list(map(build_verdict_update, corrected)))
        _enqueue_flagged(connection, [item.comment for item in corrected if item.verdict.unsafe])

        reported = [correction for correction in corrections if correction.changes_report]
        keys = [correction.comment.key for correction in reported]
        reports_before = _load_reports(connection, keys)
        _lift_dismissals(connection, [item.comment.key for item in reported if item.verdict.unsafe])
        # A person may take back what a person reported. A report of the model is treated as in
        # `rescore`, so that one wrong label cannot close a protected alert.
        for person, is_model_safe in ((self._actor, True), (None, False)):
            changes = [
                CommentChange(item.comment, item.verdict, None, is_new=False)
                for item in reported
                if item.is_model_safe == is_model_safe
            ]
            settings = self._context.settings
            raise_alerts(connection, changes, settings, announce=announce, person=person)
        changed_alert_ids = {
            report.alert_id
            for key, report in _load_reports(connection, keys).items()
            if report.alert_id and report != reports_before.get(key)
        }
        return sorted(changed_alert_ids)

    def _plan_correction(
        self, comment: StoredComment, label: Label | None, report: Report | None
    ) -> _Correction:
        is_dismissed = report is not None and report.state == "dismissed"
        model_verdict = comment.verdict
        if comment.model == LABEL_MODEL_NAME:
            model_verdict = replace(self._classify_text(comment.text), id=comment.id)
        elif label and label.source == "dismissal" and not is_dismissed:
            # This copy was stored before the dismissal, and is for its own alert's reviewer.
            label = None
        verdict = correct_verdict(model_verdict, comment.text, label, comment)

        is_new_hazard_label = (
            label is not None
            and label.position in self._new_positions
            and (label.label, label.source) == (UNSAFE, "direct")
        )
        reported_hazards = report.hazards if report and report.is_active else []
        # A label that repeats the stored report must not reopen its alert.
        changes_report = set(verdict.hazards) != set(reported_hazards) and (
            is_new_hazard_label or (verdict != comment.verdict and not is_dismissed)
        )
        is_model_safe = not model_verdict.unsafe and (comment.unsafe or verdict.unsafe)
        return _Correction(comment, verdict, changes_report, is_model_safe)

    def _record_model_verdicts(
        self, connection: Connection, comments_by_position: Mapping[int, StoredComment]
    ) -> None:
        """Store with each new label what the model had said, and a comment if it names none."""
        for position in self._new_positions.intersection(comments_by_position):
            comment = comments_by_position[position]
            statement = update(labels).where(labels.c.position == position)
            connection.execute(
                statement.values(
                    model=comment.model,
                    flagged=comment.unsafe,
                    comment_id=func.coalesce(labels.c.comment_id, comment.id),
                    platform=func.coalesce(labels.c.platform, comment.platform),
                    merchant_id=func.coalesce(labels.c.merchant_id, comment.merchant_id),
                )
            )


def _capture_undo_states(
    context: AppContext, connection: Connection, corrections: Iterable[_Correction]
) -> list[_MerchantUndoState]:
    comments_by_merchant: defaultdict[str, list[StoredComment]] = defaultdict(list)
    for correction in corrections:
        comments_by_merchant[correction.comment.merchant_id].append(correction.comment)
    unit_of_work = AlertUnitOfWork(connection, context.settings)
    unit_of_work.lock_latest_alerts(list(comments_by_merchant))
    return [
        _MerchantUndoState(
            capture_snapshot(unit_of_work, merchant_id, [comment.key for comment in group]),
            [comment.verdict for comment in group],
        )
        for merchant_id, group in comments_by_merchant.items()
    ]


def _lock_comments(connection: Connection, keys: Collection[CommentKey]) -> list[StoredComment]:
    """Lock the comments `keys`, and return them oldest first."""
    has_id = build_in_condition(connection, comments.c.id, {comment_id for comment_id, _ in keys})
    query = select(comments).where(has_id).order_by(comments.c.id, comments.c.platform)
    key_set = set(keys)
    stored_comments = [
        convert_row(row, StoredComment)
        for row in connection.execute(query.with_for_update())
        if (row.id, row.platform) in key_set
    ]
    return sorted(stored_comments, key=lambda comment: comment.written_at)


def _load_reports(connection: Connection, keys: Collection[CommentKey]) -> dict[CommentKey, Report]:
    comment_ids = {comment_id for comment_id, _ in keys}
    has_id = build_in_condition(connection, reports.c.comment_id, comment_ids)
    return {report.key: report for report in RuleStateStore(connection).load_reports(has_id)}


def _lift_dismissals(connection: Connection, keys: Collection[CommentKey]) -> None:
    """Mark the dismissed reports among `keys` as withdrawn, so that they can be filed again."""
    statement = update(reports).where(reports.c.state == "dismissed").values(state="withdrawn")
    for batch in batched(keys, _TRANSACTION_BATCH_SIZE, strict=False):
        has_key = tuple_(reports.c.comment_id, reports.c.platform).in_(batch)
        connection.execute(statement.where(has_key))


def _enqueue_flagged(connection: Connection, flagged: Sequence[Comment]) -> None:
    """Queue `flagged` for the models that annotate only flagged comments."""
    has_id = build_in_condition(connection, comments.c.id, {comment.id for comment in flagged})
    batch_times = connection.scalars(select(comments.c.stored_at).where(has_id))
    enqueue_annotations(connection, set(batch_times))
