"""What people do to an alert, and the scheduled expiry of quiet notices."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, select

from foodsignal.alerts import filing, lifecycle
from foodsignal.alerts.alert import Alert
from foodsignal.alerts.findings import Finding
from foodsignal.alerts.queries import find_alert
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rules import is_more_severe
from foodsignal.alerts.unit_of_work import AlertUnitOfWork
from foodsignal.comments.platforms import resolve_platform
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_schemas.errors import ConflictError, UserError
from foodsignal_schemas.limits import MAX_NOTE_CHARS
from foodsignal_schemas.messages import Reason, Resolution, Severity
from foodsignal_schemas.tables import alerts

type _Action[T] = Callable[[AlertUnitOfWork, Alert], T]

_EXPIRY_BATCH_SIZE = 500


class AlertActions:
    """The actions of the person `name`. Each method is one transaction.

    `reference` is an alert's id, a prefix of it, or a merchant's id for its latest alert.
    `seen_count` is the number of reports that the person was shown. If the alert now has more,
    the action raises `ConflictError`, so that nobody hides a report that they have not read.
    """

    def __init__(self, name: str, settings: Settings, database: Database) -> None:
        self.name = name
        self.settings = settings
        self.database = database

    def acknowledge_alert(self, reference: str) -> None:
        """Acknowledge the alert, unless someone already has."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
            _require_unresolved(alert)
            if alert.acknowledged_by:
                return
            alert.acknowledged_by = self.name
            unit_of_work.add_audit_entry(alert, "acknowledged", "", unit_of_work.now, self.name)
            if alert.is_open_for_subscribers:
                unit_of_work.emit_event(alert, "alert.acknowledged", unit_of_work.now, self.name)

        self._run_action(reference, apply_action)

    def assign_alert(self, reference: str, assignee: str) -> None:
        """Set the assignee, or clear it if `assignee` is empty."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
            _require_unresolved(alert)
            alert.assignee = assignee or None
            unit_of_work.add_audit_entry(alert, "assigned", assignee, unit_of_work.now, self.name)

        self._run_action(reference, apply_action)

    def add_note(self, reference: str, text: str) -> None:
        """Add `text` to the audit trail of the alert, which may be resolved."""
        if len(text) > MAX_NOTE_CHARS:
            raise UserError(
                "the note has {length:,} characters; the limit is {limit:,}",
                length=len(text),
                limit=MAX_NOTE_CHARS,
            )

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
            unit_of_work.add_audit_entry(alert, "noted", text, unit_of_work.now, self.name)

        self._run_action(reference, apply_action)

    def snooze_alert(
        self, reference: str, duration: timedelta, seen_count: int | None = None
    ) -> None:
        """Hide the alert for `duration`, or until it escalates or gets new harm."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
            _require_unresolved(alert)
            _require_all_reports_seen(unit_of_work, alert, seen_count)
            alert.snoozed_until = unit_of_work.now + duration
            detail = f"until {alert.snoozed_until:%Y-%m-%d %H:%M} UTC"
            unit_of_work.add_audit_entry(alert, "snoozed", detail, unit_of_work.now, self.name)

        self._run_action(reference, apply_action)

    def escalate_alert(self, reference: str, severity: Severity) -> None:
        """Raise the alert to `severity`, which no rule and no dismissal then lowers."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
            _require_unresolved(alert)
            if not is_more_severe(severity, alert.severity):
                raise ConflictError("the alert is {severity} already", severity=alert.severity)
            reason = Reason("person", about=self.name)
            finding = Finding(severity, reason, unit_of_work.get_active_reports(alert))
            lifecycle.apply_finding(
                unit_of_work, alert, finding, unit_of_work.now, self.name, action="escalated"
            )

        self._run_action(reference, apply_action)

    def resolve_alert(
        self, reference: str, resolution: Resolution, seen_count: int | None = None
    ) -> list[Report]:
        """Close the alert, and return the reports that it had. `false_alarm` dismisses them."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> list[Report]:
            _require_unresolved(alert)
            _require_all_reports_seen(unit_of_work, alert, seen_count)
            active_reports = unit_of_work.get_active_reports(alert)
            if resolution == "false_alarm":
                for report in active_reports:
                    filing.invalidate_report(unit_of_work, report, unit_of_work.now, self.name)
                alert.claims = []
            lifecycle.resolve_alert(unit_of_work, alert, resolution, unit_of_work.now, self.name)
            return active_reports

        return self._run_action(reference, apply_action)

    def reopen_alert(self, reference: str) -> None:
        """Reopen the merchant's latest alert as acknowledged, restoring a false alarm's reports."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
            if not alert.resolution:
                raise ConflictError("the alert is open already")
            if alert is not unit_of_work.get_latest_alert(alert.merchant_id):
                raise ConflictError("the merchant has had a later alert; reopen or use that one")
            if alert.resolution == "false_alarm":
                filing.restore_dismissed_reports(unit_of_work, alert)
            finding = unit_of_work.get_current_finding(alert)
            lifecycle.apply_finding(
                unit_of_work, alert, finding, unit_of_work.now, self.name, action="reopened"
            )
            alert.acknowledged_by = self.name

        self._run_action(reference, apply_action)

    def dismiss_report(
        self, reference: str, comment_id: str, platform: str | None = None
    ) -> Report:
        """Stop counting one report, lower or close the alert accordingly, and return the report."""

        def apply_action(unit_of_work: AlertUnitOfWork, alert: Alert) -> Report:
            _require_unresolved(alert)
            report = _find_active_report(unit_of_work, alert, comment_id, platform)
            now = unit_of_work.now
            filing.invalidate_report(unit_of_work, report, now, self.name)
            lifecycle.reevaluate_alert(unit_of_work, alert, now, self.name, "false_alarm")
            return report

        return self._run_action(reference, apply_action)

    def _run_action[T](self, reference: str, apply_action: _Action[T]) -> T:
        def run_transaction(connection: Connection) -> T:
            unit_of_work = AlertUnitOfWork(connection, self.settings)
            # The alert may change before its merchant is locked, so it is read again.
            unlocked = find_alert(connection, reference)
            alert = unit_of_work.get_alert(unlocked.merchant_id, unlocked.id)
            result = apply_action(unit_of_work, alert)
            unit_of_work.save_changes()
            return result

        return self.database.run_in_transaction(run_transaction)


def expire_quiet_notices(settings: Settings, database: Database, now: datetime) -> int:
    """Expire the notices that are quiet both in event time and by the clock; return their number.

    By event time alone, a worker that consumes a backlog would expire alerts as it opened them.
    """
    total_count = 0
    while expired_count := database.run_in_transaction(partial(_expire_batch, settings, now)):
        total_count += expired_count
    return total_count


def _expire_batch(settings: Settings, now: datetime, connection: Connection) -> int:
    unit_of_work = AlertUnitOfWork(connection, settings)
    cutoff = now - unit_of_work.quiet_period
    query = select(alerts.c.merchant_id).where(
        alerts.c.resolution.is_(None),
        alerts.c.severity == "notice",
        ~alerts.c.worked_on,
        alerts.c.last_report_at < cutoff,
        alerts.c.touched_at < cutoff,
    )
    merchant_ids = connection.scalars(query.limit(_EXPIRY_BATCH_SIZE)).all()
    expired_count = 0
    # The conditions are checked again, because an alert may change before it is locked.
    for alert in unit_of_work.lock_latest_alerts(merchant_ids):
        if alert.touched_at < cutoff and lifecycle.expire_if_quiet(unit_of_work, alert, now):
            expired_count += 1
    unit_of_work.save_changes()
    return expired_count


def _require_unresolved(alert: Alert) -> None:
    if alert.resolution:
        raise ConflictError(
            "the alert is resolved ({resolution}); reopen it first", resolution=alert.resolution
        )


def _require_all_reports_seen(
    unit_of_work: AlertUnitOfWork, alert: Alert, seen_count: int | None
) -> None:
    if seen_count is not None and len(unit_of_work.get_active_reports(alert)) > seen_count:
        raise ConflictError("new reports have come since this was shown; reload and read them")


def _find_active_report(
    unit_of_work: AlertUnitOfWork, alert: Alert, comment_id: str, platform: str | None
) -> Report:
    reports_by_platform = {
        report.platform: report
        for report in unit_of_work.iter_active_reports(alert)
        if report.comment_id == comment_id
    }
    platform = resolve_platform(comment_id, reports_by_platform, platform)
    if platform is None:
        raise ConflictError(
            "the alert has no report {comment_id!r} that still counts", comment_id=comment_id
        )
    return reports_by_platform[platform]
