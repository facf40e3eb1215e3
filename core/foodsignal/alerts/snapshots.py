"""Capturing a merchant's reports and alerts before a change, and restoring them to undo it."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection, func, select

from foodsignal.alerts.alert import Alert
from foodsignal.alerts.announcements import emit_pending_event
from foodsignal.alerts.filing import invalidate_report
from foodsignal.alerts.lifecycle import reevaluate_alert, resolve_alert
from foodsignal.alerts.reports import Report
from foodsignal.alerts.unit_of_work import AlertUnitOfWork
from foodsignal_schemas.messages import CommentKey
from foodsignal_schemas.tables import alerts

# These record what has happened, which an undo adds to and never rewrites.
_HISTORY_FIELDS = frozenset({"events", "audit_entry_count", "touched_at"})


class AlertSnapshot(msgspec.Struct):
    """The reports of some of a merchant's comments, and the alerts that changing them affects."""

    merchant_id: str
    comment_keys: list[CommentKey]
    reports: list[Report]
    alerts: list[Alert]


def capture_snapshot(
    unit_of_work: AlertUnitOfWork, merchant_id: str, comment_keys: Sequence[CommentKey]
) -> AlertSnapshot:
    """Lock the merchant and return its snapshot. Make the change in another unit of work."""
    latest = unit_of_work.get_latest_alert(merchant_id)
    reports = list(filter(None, map(unit_of_work.get_report, comment_keys)))
    related = filter(None, [latest, *map(unit_of_work.get_report_alert, reports)])
    alerts_by_id = {alert.id: alert for alert in related}
    return AlertSnapshot(merchant_id, list(comment_keys), reports, list(alerts_by_id.values()))


def get_merchant_revision(connection: Connection, merchant_id: str) -> int:
    """Return a number that increases with every change to any of the merchant's alerts."""
    query = select(func.sum(alerts.c.audit_entry_count)).where(alerts.c.merchant_id == merchant_id)
    return connection.scalar(query) or 0


def restore_snapshot(unit_of_work: AlertUnitOfWork, snapshot: AlertSnapshot, person: str) -> None:
    """Restore the reports and alerts of `snapshot`, and withdraw an alert that was opened since.

    This overwrites later changes, so compare `get_merchant_revision` first.
    """
    latest = unit_of_work.get_latest_alert(snapshot.merchant_id)
    previous_reports = {report.key: report for report in snapshot.reports}
    for key in snapshot.comment_keys:
        _restore_report(unit_of_work, unit_of_work.get_report(key), previous_reports.get(key))
    if latest and all(previous.id != latest.id for previous in snapshot.alerts):
        reevaluate_alert(unit_of_work, latest, unit_of_work.now, person)
    for previous in snapshot.alerts:
        alert = unit_of_work.get_alert(previous.merchant_id, previous.id)
        # Only a merchant's latest alert may be open.
        is_restorable = previous.resolution or alert is latest
        if is_restorable and alert.audit_entry_count != previous.audit_entry_count:
            _restore_alert(unit_of_work, alert, previous, person)


def _restore_report(
    unit_of_work: AlertUnitOfWork, current: Report | None, previous: Report | None
) -> None:
    if current == previous:
        return
    if current and current.is_active:
        invalidate_report(unit_of_work, current, unit_of_work.now)
    if previous is None:
        return
    unit_of_work.rule_state.changed_reports[previous.key] = previous
    if previous.is_active:
        unit_of_work.rule_state.apply_report(previous, +1)
        if alert := unit_of_work.get_report_alert(previous):
            unit_of_work.link_report(alert, previous)


def _restore_alert(
    unit_of_work: AlertUnitOfWork, alert: Alert, previous: Alert, person: str
) -> None:
    """Copy the state of `previous` to `alert`, and tell subscribers if that closes or opens it."""
    now = unit_of_work.now
    unit_of_work.add_audit_entry(alert, "undone", "", now, person)
    if previous.resolution and not alert.resolution:
        resolve_alert(unit_of_work, alert, previous.resolution, now, person)
    for field in set(Alert.__struct_fields__) - _HISTORY_FIELDS:
        setattr(alert, field, getattr(previous, field))
    if previous.is_open_for_subscribers and not alert.is_open_for_subscribers:
        alert.announced = False
        emit_pending_event(unit_of_work, alert, now, person=person)
