"""The entry point of the rules: from a batch's stored comments to its alerts and events."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, select, tuple_

from foodsignal.alerts.batch_comments import BatchComments
from foodsignal.alerts.daily_counts import list_comment_subjects
from foodsignal.alerts.filing import add_report
from foodsignal.alerts.food_subjects import list_counted_subjects
from foodsignal.alerts.reports import Report, create_report, get_event_time
from foodsignal.alerts.revisions import Revision, apply_revision
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.alerts.unit_of_work import AlertUnitOfWork
from foodsignal.alerts.watch_terms import WatchMatcher, load_watch_matcher
from foodsignal.comments.merchant_details import MerchantDirectory
from foodsignal.comments.repository import CommentChange
from foodsignal.settings import Settings
from foodsignal.storage.sql import build_in_condition
from foodsignal_schemas.messages import AlertEvent, CommentKey, Hazard
from foodsignal_schemas.tables import reports


def raise_alerts(
    connection: Connection,
    changes: Sequence[CommentChange],
    settings: Settings,
    *,
    announce: bool,
    person: str | None = None,
) -> list[AlertEvent]:
    """Apply `changes` in order to the counts, reports and alerts, and return the emitted events.

    Call it last in the transaction. `person` is set when `changes` are that person's labels.
    """
    if not changes:
        return []
    unit_of_work = AlertUnitOfWork(connection, settings, announce=announce)
    rule_state = unit_of_work.rule_state
    changes = _fill_merchant_details(connection, changes)
    event_times = [
        get_event_time(change.comment, change.arrived_at, unit_of_work.now) for change in changes
    ]
    batch_reports = _create_reports(changes, event_times, load_watch_matcher(connection))
    new_comments = (
        (index, change.comment, event_times[index])
        for index, change in enumerate(changes)
        if change.is_new
    )
    rule_state.store_comment_counts(BatchComments(new_comments))

    # Lock and load in bulk, so that the loop below rarely needs a query.
    new_reports = list(filter(None, batch_reports))
    revised = [change for change in changes if not change.is_new]
    _lock_subjects(unit_of_work, new_reports, revised)
    unit_of_work.load_required_counts(new_reports)
    stored_reports = _load_stored_reports(connection, revised)

    for index, (change, report) in enumerate(zip(changes, batch_reports, strict=True)):
        rule_state.batch_index = index
        comment = change.comment
        if change.is_new:
            if report:
                add_report(unit_of_work, report, comment)
        else:
            previous = change.previous or comment
            at = event_times[index]
            revision = Revision(previous, comment, report, at, change.arrived_at, person)
            stored = rule_state.changed_reports.get(comment.key) or stored_reports.get(comment.key)
            apply_revision(unit_of_work, revision, stored)
    return unit_of_work.save_changes()


def get_reported_hazards(connection: Connection, key: CommentKey) -> list[Hazard]:
    """Return the hazards of the comment's active report, or an empty list if it has none."""
    query = select(reports.c.hazards).where(
        tuple_(reports.c.comment_id, reports.c.platform) == key, reports.c.state == "counts"
    )
    return connection.scalar(query) or []


def _fill_merchant_details(
    connection: Connection, changes: Sequence[CommentChange]
) -> Sequence[CommentChange]:
    """Give a comment with a new verdict the merchant details that arrived after it was stored."""
    merchant_ids = {change.comment.merchant_id for change in changes if change.is_new_verdict}
    if not merchant_ids:
        return changes
    directory = MerchantDirectory(connection, merchant_ids)
    return [
        change._replace(comment=directory.fill_missing_details(change.comment))
        if change.is_new_verdict
        else change
        for change in changes
    ]


def _create_reports(
    changes: Sequence[CommentChange], event_times: Sequence[datetime], find_term: WatchMatcher
) -> list[Report | None]:
    """Return a report for each change that is unsafe or has a watch term, and None for others."""
    batch_reports: list[Report | None] = []
    for change, at in zip(changes, event_times, strict=True):
        watch_match = find_term(change.comment.text)
        if watch_match or change.verdict.unsafe:
            batch_reports.append(create_report(change.comment, change.verdict, watch_match, at))
        else:
            batch_reports.append(None)
    return batch_reports


def _lock_subjects(
    unit_of_work: AlertUnitOfWork, new_reports: Sequence[Report], revised: Sequence[CommentChange]
) -> None:
    subjects = {subject for report in new_reports for subject in list_counted_subjects(report)}
    for change in revised:
        subjects.update(list_comment_subjects(change.comment))
        if change.previous:
            subjects.update(list_comment_subjects(change.previous))
    # The rules only read a platform's counts, and locking it would serialize all workers. A
    # region's lock covers its foods.
    locked = [(scope, name) for scope, name in subjects if scope not in ("platform", "food")]
    unit_of_work.lock_subjects(locked)


def _load_stored_reports(
    connection: Connection, revised: Sequence[CommentChange]
) -> dict[CommentKey, Report]:
    if not revised:
        return {}
    comment_ids = {change.comment.id for change in revised}
    has_id = build_in_condition(connection, reports.c.comment_id, comment_ids)
    return {report.key: report for report in RuleStateStore(connection).load_reports(has_id)}
