"""Emitting the event that brings subscribers up to date: at once, or after a backfill."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from itertools import batched, chain

from sqlalchemy import Connection, select

from foodsignal.alerts.alert import Alert, PendingUpdate
from foodsignal.alerts.findings import PATTERN_CHANGES, Finding, supports_reason
from foodsignal.alerts.recounting import recount_pattern
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rules import find_single_report_finding, get_severity_rank
from foodsignal.alerts.unit_of_work import AlertUnitOfWork, EventContent
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.sql import build_in_condition
from foodsignal_schemas.messages import AlertEvent, EventType
from foodsignal_schemas.tables import alerts

_BATCH_SIZE = 200
# A chat message has an event's last three quotes, and one of them must show the reason.
_MAX_QUOTED_CAUSES = 2


def emit_pending_event(
    unit_of_work: AlertUnitOfWork,
    alert: Alert,
    at: datetime,
    finding: Finding | None = None,
    person: str | None = None,
) -> None:
    """Emit one event for all that subscribers do not know yet. In a backfill it stays pending."""
    if not unit_of_work.announce:
        return
    pending = alert.pending_update or PendingUpdate()
    pending_reports = map(unit_of_work.get_report, pending.report_keys)
    causes = [report for report in pending_reports if report and report.is_active]
    event_type: EventType
    other_reports = []
    if alert.announced:
        event_type = "alert.updated"
        finding = _explain_update(unit_of_work, alert, causes, pending.changes)
    else:
        event_type = "alert.escalated" if alert.is_open_for_subscribers else "alert.opened"
        if person or not finding:
            other_reports = unit_of_work.get_active_reports(alert)
        finding = finding or unit_of_work.get_current_finding(alert)

    # A report is quoted only beside what it states: the reason, or one of the changes.
    quoted_causes = [
        report for report in causes if pending.changes or supports_reason(report, finding.reason)
    ]
    content = EventContent(
        finding.reason,
        listed=_join_reports(other_reports, finding.reports, causes),
        quoted=_join_reports(finding.reports, quoted_causes[-_MAX_QUOTED_CAUSES:]),
        changes=pending.changes,
        report_count=finding.reason.reports if finding.reports else 0,
    )
    alert.announced = True
    alert.pending_update = None
    unit_of_work.emit_event(alert, event_type, at, person, content=content)


def announce_recent_alerts(
    settings: Settings, database: Database, merchant_ids: Iterable[str]
) -> list[AlertEvent]:
    """Emit the pending event of each unresolved alert of `merchant_ids`, and return the events.

    Skips alerts whose latest report is more than `quiet_days` before the clock. Idempotent, so
    it is safe to call again after a failure. Each transaction covers at most 200 alerts.
    """
    with database.open_connection() as connection:
        query = select(alerts.c.merchant_id).where(
            build_in_condition(connection, alerts.c.merchant_id, set(merchant_ids)),
            alerts.c.resolution.is_(None),
            ~alerts.c.announced | alerts.c.pending_update.is_not(None),
        )
        pending_ids = sorted(connection.scalars(query))
    events = []
    for batch in batched(pending_ids, _BATCH_SIZE, strict=False):
        events += database.run_in_transaction(partial(_announce_batch, settings, batch))
    return events


def _explain_update(
    unit_of_work: AlertUnitOfWork, alert: Alert, causes: Sequence[Report], changes: Sequence[str]
) -> Finding:
    """Return a reason that is true of `causes`, and any other reports to quote for it."""
    for match in reversed(alert.patterns):
        if PATTERN_CHANGES.get(match.reason.rule) in changes:
            return recount_pattern(match, unit_of_work.rule_state)
    if not causes:
        return unit_of_work.get_current_finding(alert)._replace(reports=[])
    reason_match = alert.reason_match
    if reason_match and all(map(reason_match.includes_report, causes)):
        return recount_pattern(reason_match, unit_of_work.rule_state, max_reports=0)
    findings = map(find_single_report_finding, reversed(causes))
    return max(findings, key=lambda finding: get_severity_rank(finding.severity))


def _join_reports(*groups: Sequence[Report]) -> list[Report]:
    """Concatenate `groups`, keeping only the last occurrence of each report."""
    last_first = reversed(list(chain(*groups)))
    return list({report.key: report for report in last_first}.values())[::-1]


def _announce_batch(
    settings: Settings, merchant_ids: Sequence[str], connection: Connection
) -> list[AlertEvent]:
    unit_of_work = AlertUnitOfWork(connection, settings)
    for alert in unit_of_work.lock_latest_alerts(merchant_ids):
        is_recent = unit_of_work.now - alert.last_report_at <= unit_of_work.quiet_period
        if is_recent and alert.has_pending_event and not alert.resolution:
            emit_pending_event(unit_of_work, alert, alert.last_report_at)
    return unit_of_work.save_changes()
