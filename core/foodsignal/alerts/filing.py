"""Adding a report to its merchant's alert, and removing it again."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from foodsignal.alerts.alert import Alert
from foodsignal.alerts.announcements import emit_pending_event
from foodsignal.alerts.findings import PATTERN_CHANGES, Finding
from foodsignal.alerts.lifecycle import apply_finding, expire_if_quiet, reevaluate_alert
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rules import evaluate_rules, find_single_report_finding, is_more_severe
from foodsignal.alerts.severity import FACTOR_SEVERITIES
from foodsignal.alerts.unit_of_work import AlertUnitOfWork, EventContent
from foodsignal_schemas.messages import Comment, Reason, Severity
from foodsignal_schemas.tables import reports


def add_report(
    unit_of_work: AlertUnitOfWork, report: Report, comment: Comment, at: datetime | None = None
) -> None:
    """Count `report`, and open, reopen, escalate, update or only join its merchant's alert.

    `at` defaults to `report.at`. It is later when an edit adds a claim to an older report.
    The report of a deleted comment is withdrawn at once, unless its alert would be protected.
    """
    at = max(at or report.at, report.at)
    latest = unit_of_work.get_latest_alert(report.merchant_id)
    if latest:
        expire_if_quiet(unit_of_work, latest, at)
    open_alert = latest if latest and not latest.resolution else None
    open_severity = open_alert.severity if open_alert else None
    is_historical = latest is not None and _is_historical(unit_of_work, latest, at)

    unit_of_work.rule_state.apply_report(report, +1)
    known_matches = open_alert.patterns if open_alert else []
    findings = evaluate_rules(report, unit_of_work.rule_state, unit_of_work.settings, known_matches)
    is_known = any(match.includes_report(report) for match in known_matches)
    is_notice = findings[0].severity == "notice" and not is_known
    would_be_protected = not is_notice or (open_alert and open_alert.is_protected)
    if report.deleted and not report.alert_id and not would_be_protected:
        invalidate_report(unit_of_work, report, at)
        return
    if is_historical and is_notice:
        # As a notice it would have expired before the alert opened. It counts only in the rates.
        return

    alert = _select_alert(unit_of_work, latest, report)
    _fill_merchant_details(alert, comment)
    new_harm = _list_new_harm(unit_of_work, alert, report, at)
    _attach_report(unit_of_work, alert, report, at)
    _apply_findings(unit_of_work, alert, open_severity, report, findings, new_harm, at)


def invalidate_report(
    unit_of_work: AlertUnitOfWork, report: Report, at: datetime, person: str | None = None
) -> Report:
    """Stop counting `report`, and return it: dismissed if by a `person`, and otherwise withdrawn.

    The caller must reevaluate or resolve its alert.
    """
    invalidated = replace(report, state="dismissed" if person else "withdrawn")
    unit_of_work.rule_state.apply_report(invalidated, -1)
    if alert := unit_of_work.get_report_alert(report):
        unit_of_work.add_audit_entry(alert, invalidated.state, report.comment_id, at, person)
    return invalidated


def restore_dismissed_reports(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
    conditions = reports.c.alert_id == alert.id, reports.c.state == "dismissed"
    for report in unit_of_work.store.load_reports(*conditions):
        restored = replace(report, state="counts")
        unit_of_work.rule_state.apply_report(restored, +1)
        unit_of_work.link_report(alert, restored)


def detach_report(
    unit_of_work: AlertUnitOfWork, report: Report, new_merchant_id: str, at: datetime
) -> None:
    """Stop counting `report` for its merchant, because it belongs to `new_merchant_id`."""
    unit_of_work.rule_state.apply_report(replace(report, state="withdrawn"), -1)
    alert = unit_of_work.get_report_alert(report)
    if alert is None:
        return
    unit_of_work.add_audit_entry(alert, "moved", f"{report.comment_id} → {new_merchant_id}", at)
    reevaluate_alert(unit_of_work, alert, at)
    if alert.resolution or not alert.is_protected:
        return
    # A protected alert stays open at its severity, so a person must learn that it lost evidence.
    changes = ["report_moved"]
    if alert.is_open_for_subscribers:
        reason = find_single_report_finding(report).reason
        content = EventContent(reason, listed=[report], quoted=[report], changes=changes)
        unit_of_work.emit_event(alert, "alert.updated", at, content=content)
    else:
        alert.add_pending_update(report, changes)


def _apply_findings(
    unit_of_work: AlertUnitOfWork,
    alert: Alert,
    open_severity: Severity | None,
    report: Report,
    findings: Sequence[Finding],
    new_harm: list[str],
    at: datetime,
) -> None:
    """Raise or update `alert` for `report`. `open_severity` is None if it was not open before."""
    best = findings[0]
    if alert.resolution:
        alert.patterns = []
    new_patterns = _record_patterns(unit_of_work, alert, findings)

    if is_more_severe(best.severity, open_severity):
        action = "escalated" if open_severity else "reopened" if alert.resolution else "opened"
        apply_finding(unit_of_work, alert, best, at, action=action, cause=report)
        # That event covers the merchant's own reports, but not a link to other merchants.
        new_harm = []
        new_patterns = [
            finding
            for finding in new_patterns
            if finding.reason.rule == "food" and finding is not best
        ]
    for finding in (best, *new_patterns):
        if _is_better_reason(finding, alert):
            alert.reason = finding.reason

    if changes := new_harm + [PATTERN_CHANGES[finding.reason.rule] for finding in new_patterns]:
        alert.clear_acknowledgement_and_snooze()
        unit_of_work.add_audit_entry(alert, "updated", report.comment_id, at)
        alert.add_pending_update(report, changes)
        emit_pending_event(unit_of_work, alert, at)
    elif unit_of_work.announce and alert.has_pending_event:
        # The first live report announces what a backfill left pending.
        alert.add_pending_update(report)
        emit_pending_event(unit_of_work, alert, at)


def _record_patterns(
    unit_of_work: AlertUnitOfWork, alert: Alert, findings: Sequence[Finding]
) -> list[Finding]:
    """Record the patterns among `findings` on `alert`, and return those that are new harm."""
    new_patterns = []
    for finding in findings:
        if finding.match:
            _attach_historical_reports(unit_of_work, alert, finding)
            if alert.record_match(finding.match) and finding.reason.rule in PATTERN_CHANGES:
                new_patterns.append(finding)
    return new_patterns


def _is_better_reason(finding: Finding, alert: Alert) -> bool:
    """Return whether `finding` has the severity of `alert`, and says more than its reason."""
    if finding.severity != alert.severity or alert.reason.rule == "person":
        return False
    if finding.reason.rule == alert.reason.rule == "severe_report":
        return _get_harm_rank(finding.reason) > _get_harm_rank(alert.reason)
    return finding.reason.rule == "food"


def _get_harm_rank(reason: Reason) -> tuple[int, int]:
    """Return a key that increases with the harm in the reason of a severe report."""
    return -list(FACTOR_SEVERITIES).index(reason.about or ""), reason.people_ill or 0


def _is_historical(unit_of_work: AlertUnitOfWork, latest: Alert, at: datetime) -> bool:
    """Return whether a backfill's report precedes `latest` by more than the quiet period."""
    return not unit_of_work.announce and latest.opened_at - at > unit_of_work.quiet_period


def _select_alert(unit_of_work: AlertUnitOfWork, latest: Alert | None, report: Report) -> Alert:
    """Return `latest` if it is unresolved or `report` reopens it, and otherwise a new alert."""
    if latest and (not latest.resolution or _should_reopen(unit_of_work, latest, report)):
        return latest
    return unit_of_work.create_alert(report)


def _should_reopen(unit_of_work: AlertUnitOfWork, alert: Alert, report: Report) -> bool:
    is_resolved_by_person = alert.resolution not in ("expired", "withdrawn")
    time_since_resolution = report.at - (alert.resolved_at or report.at)
    return is_resolved_by_person and time_since_resolution <= unit_of_work.quiet_period


def _fill_merchant_details(alert: Alert, comment: Comment) -> None:
    alert.merchant_name = alert.merchant_name or comment.merchant_name
    alert.region = alert.region or comment.region
    alert.chain_id = alert.chain_id or comment.chain_id


def _list_new_harm(
    unit_of_work: AlertUnitOfWork, alert: Alert, report: Report, at: datetime
) -> list[str]:
    """Return the claims that `report` adds to `alert`, and `recurrence` after a quiet period."""
    new_harm = sorted(report.claims.difference(alert.claims))
    if at - alert.last_report_at > unit_of_work.quiet_period:
        new_harm.append("recurrence")
    return new_harm


def _attach_report(
    unit_of_work: AlertUnitOfWork, alert: Alert, report: Report, at: datetime
) -> None:
    unit_of_work.link_report(alert, report)
    alert.last_report_at = max(alert.last_report_at, at)
    unit_of_work.add_audit_entry(alert, "reported", report.comment_id, at)


def _attach_historical_reports(
    unit_of_work: AlertUnitOfWork, alert: Alert, finding: Finding
) -> None:
    """Attach the merchant's reports in `finding` that have so far counted only in the rates."""
    for matched in finding.reports:
        report = unit_of_work.rule_state.changed_reports.get(matched.key, matched)
        if report.merchant_id == alert.merchant_id and not report.alert_id:
            _attach_report(unit_of_work, alert, report, report.at)
