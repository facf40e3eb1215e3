"""An alert's state transitions: opening, escalating, lowering, resolving and expiring.

`person` is None for a transition that a rule makes. Only a person may close or lower an alert that
`is_protected`.
"""

from datetime import datetime

from foodsignal.alerts.alert import Alert
from foodsignal.alerts.announcements import emit_pending_event
from foodsignal.alerts.findings import Finding, PatternMatch
from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rules import evaluate_rules, is_more_severe
from foodsignal.alerts.unit_of_work import AlertUnitOfWork
from foodsignal_schemas.messages import Resolution


def apply_finding(
    unit_of_work: AlertUnitOfWork,
    alert: Alert,
    finding: Finding,
    at: datetime,
    person: str | None = None,
    *,
    action: str,
    cause: Report | None = None,
) -> None:
    """Set the severity and reason of `alert` from `finding`, make it open, and emit an event.

    `cause` is the report that fired the rule, which the event lists last.
    """
    alert.severity = finding.severity
    alert.reason = finding.reason
    alert.resolution = None
    alert.resolved_at = None
    alert.clear_acknowledgement_and_snooze()
    unit_of_work.add_audit_entry(alert, action, _describe_finding(finding), at, person)

    alert.announced = False
    # The new reason supersedes the pending changes.
    alert.pending_update = None
    if cause:
        alert.add_pending_update(cause)
    emit_pending_event(unit_of_work, alert, at, finding, person)


def resolve_alert(
    unit_of_work: AlertUnitOfWork,
    alert: Alert,
    resolution: Resolution,
    at: datetime,
    person: str | None = None,
) -> None:
    """Close `alert`, and emit an event if subscribers know it as open, even in a backfill."""
    alert.resolution = resolution
    alert.resolved_at = at
    alert.pending_update = None
    unit_of_work.add_audit_entry(alert, "resolved", resolution, at, person)
    if alert.is_open_for_subscribers:
        unit_of_work.emit_event(alert, "alert.resolved", at, person)


def expire_if_quiet(unit_of_work: AlertUnitOfWork, alert: Alert, at: datetime) -> bool:
    """Expire an unprotected `alert` that had no report in the quiet period before `at`.

    Returns whether it did.
    """
    quiet_period = unit_of_work.quiet_period
    if alert.resolution or alert.is_protected or at - alert.last_report_at <= quiet_period:
        return False
    resolve_alert(unit_of_work, alert, "expired", alert.last_report_at + quiet_period)
    return True


def reevaluate_alert(
    unit_of_work: AlertUnitOfWork,
    alert: Alert,
    at: datetime,
    person: str | None = None,
    resolution: Resolution = "withdrawn",
) -> None:
    """Update `alert` after it lost a report: lower it, or close it with `resolution`.

    Without a `person`, a protected alert keeps its severity and stays open.
    """
    unit_of_work.mark_changed(alert)
    # A claim that no report makes any more is removed, so that its next report is new harm.
    alert.claims = [
        claim
        for claim in alert.claims
        if any(claim in report.claims for report in unit_of_work.iter_active_reports(alert))
    ]
    if alert.resolution:
        return
    may_lower = bool(person) or not alert.is_protected
    if any(unit_of_work.iter_active_reports(alert)):
        alert.hazards = [hazard for hazard in alert.hazards if hazard in alert.claims]
        if _is_reason_possibly_stale(alert):
            _replace_reason(unit_of_work, alert, at, person, may_lower=may_lower)
        _drop_unsupported_patterns(unit_of_work, alert)
    elif may_lower:
        resolve_alert(unit_of_work, alert, resolution, at, person)


def _is_reason_possibly_stale(alert: Alert) -> bool:
    reason = alert.reason
    if reason.rule == "person":
        return False
    # Any one report supports a notice, so the rules need not run again while its claim remains.
    return alert.severity != "notice" or (reason.hazard or reason.about) not in alert.claims


def _replace_reason(
    unit_of_work: AlertUnitOfWork,
    alert: Alert,
    at: datetime,
    person: str | None,
    *,
    may_lower: bool,
) -> None:
    """Give `alert` the finding that its remaining reports support, unless that is more severe."""
    finding = _find_best_finding(unit_of_work, alert)
    if finding.severity != alert.severity:
        if not may_lower or is_more_severe(finding.severity, alert.severity):
            return
        unit_of_work.add_audit_entry(alert, "lowered", _describe_finding(finding), at, person)
    alert.severity = finding.severity
    alert.reason = finding.reason
    if match := finding.match:
        alert.patterns = [*(known for known in alert.patterns if known.key != match.key), match]


def _drop_unsupported_patterns(unit_of_work: AlertUnitOfWork, alert: Alert) -> None:
    """Remove the patterns that `alert` is no longer part of, so that they can fire again."""

    def is_supported(match: PatternMatch) -> bool:
        if is_more_severe(match.severity, alert.severity):
            return False
        return any(map(match.includes_report, unit_of_work.iter_active_reports(alert)))

    reason_match = alert.reason_match
    alert.patterns = [
        match for match in alert.patterns if match is reason_match or is_supported(match)
    ]


def _find_best_finding(unit_of_work: AlertUnitOfWork, alert: Alert) -> Finding:
    """Return the most severe finding among the reports of `alert`, stopping at its severity."""
    active_reports = unit_of_work.get_active_reports(alert)
    unit_of_work.load_required_counts(active_reports)
    if alert.reason.rule == "severe_report":
        # The reason stays the same if a report still supports it.
        active_reports.sort(key=lambda report: report.reason != alert.reason)
    best: Finding | None = None
    for report in active_reports:
        finding = evaluate_rules(report, unit_of_work.rule_state, unit_of_work.settings)[0]
        if best is None or is_more_severe(finding.severity, best.severity):
            best = finding
        if not is_more_severe(alert.severity, best.severity):
            break
    assert best, f"alert {alert.id} has no active report"
    return best


def _describe_finding(finding: Finding) -> str:
    return f"{finding.severity}: {format_reason(finding.reason)}"
