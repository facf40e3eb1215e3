"""Writes alerts and alert events to standard output."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo

from rich.text import Text

from foodsignal.alerts.alert_patterns import LinkedPattern
from foodsignal.alerts.queries import AlertDetail, AlertSummary
from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.alerts.reports import Report
from foodsignal.alerts.time_formatting import format_report_time
from foodsignal.utils.text import strip_control_characters
from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.output import stdout, write_json, write_line, write_table, write_value
from foodsignal_schemas.messages import AlertEvent, Summary
from foodsignal_streamer.event_diff import EventDifference

# These load the classifier, which listing alerts does not need.
with import_lazily():
    from foodsignal_console.services import ingestion
    from foodsignal_streamer import pipeline

_SEVERITY_COLORS = {"notice": "yellow", "warning": "dark_orange", "critical": "red"}


def write_batch_results(
    results: Iterable[pipeline.BatchResult], zone: tzinfo, *, as_json: bool
) -> None:
    """Write each batch's events as it finishes, then the total counts."""
    total = Summary()
    for result in ingestion.log_rejects(results):
        write_events(result.events, zone, as_json=as_json)
        total.add_counts(result.summary)
    write_value(total, as_json=as_json)


def write_events(events: Sequence[AlertEvent], zone: tzinfo, *, as_json: bool) -> None:
    if as_json:
        write_json(events)
        return
    for event in events:
        stdout.print(_format_event(event, zone), soft_wrap=True)


def write_differences(
    differences: Sequence[EventDifference], zone: tzinfo, *, as_json: bool
) -> None:
    """Write each event that was added with a plus, and each that was removed with a minus."""
    if as_json:
        write_json(differences)
        return
    for difference in differences:
        event = difference.event
        sign = ("+ ", "bold green") if difference.only == "after" else ("- ", "bold red")
        text = Text.assemble(sign, _format_event(event, zone))
        if event.comment_ids:
            comments = "comments " + " ".join(event.comment_ids)
            details = ", ".join([event.type, event.rule, *event.hazards, comments])
            text.append(f"\n    {strip_control_characters(details)}", "dim")
        stdout.print(text, soft_wrap=True)


def write_alert_table(alerts: Iterable[AlertSummary], zone: tzinfo) -> None:
    rows = (
        (
            alert.alert_id[:8],
            format_report_time(
                alert.last_report_at, zone, is_approximate=alert.last_report_at_is_approximate
            ),
            alert.severity,
            alert.resolution or alert.status,
            alert.merchant_name or alert.merchant_id,
            len(alert.comment_ids),
            " ".join(_list_explanations(alert)),
        )
        for alert in alerts
    )
    write_table(("alert", "last report", "severity", "status", "merchant", "reports", "why"), rows)


def write_alert_detail(detail: AlertDetail, zone: tzinfo) -> None:
    """Write an alert's heading and reason, then tables of the reports and the audit trail."""
    alert = detail.case
    state = ", ".join(filter(None, (alert.status, alert.resolution, alert.assignee)))
    write_line(f"{alert.severity.upper()}  {alert.merchant_name or alert.merchant_id}  ({state})")
    for line in _list_explanations(alert):
        write_line(line)
    print()
    report_rows = (
        (
            format_report_time(report.written_at, zone, is_approximate=report.time_is_approximate),
            report.comment_id,
            _format_report_state(report),
            ", ".join(report.hazards),
            report.excerpt,
        )
        for report in detail.reports
    )
    write_table(("written", "comment", "", "hazards", "evidence"), report_rows)
    print()
    for pattern in detail.linked:
        _write_linked_pattern(pattern, zone)
    approximate_times = detail.approximate_times
    audit_rows = (
        (
            format_report_time(entry.at, zone, is_approximate=entry.at in approximate_times),
            entry.person or "",
            entry.action,
            entry.detail,
        )
        for entry in detail.audit
    )
    write_table(("when", "who", "did", ""), audit_rows)


def _list_explanations(alert: AlertSummary) -> list[str]:
    """Return the alert's reason, the quote that supports it, and its other reasons."""
    quotes = [f"“{quote.text}”" for quote in alert.quotes[:1]]
    return [alert.why, *quotes, *map(format_reason, alert.other_reasons)]


def _write_linked_pattern(pattern: LinkedPattern, zone: tzinfo) -> None:
    write_line(pattern.why)
    rows = (
        (
            merchant.merchant_name or merchant.merchant_id,
            format_report_time(report.written_at, zone, is_approximate=report.time_is_approximate),
            report.comment_id,
            report.excerpt,
        )
        for merchant in pattern.merchants
        for report in merchant.reports
    )
    write_table(("merchant", "written", "comment", "evidence"), rows)
    print()


def _format_report_state(report: Report) -> str:
    flags = {"edited": report.edited, "deleted": report.deleted}
    return ", ".join([report.state, *(name for name, is_set in flags.items() if is_set)])


def _format_event(event: AlertEvent, zone: tzinfo) -> Text:
    local_time = format_report_time(event.at, zone, is_approximate=event.time_is_approximate)
    merchant = strip_control_characters(event.merchant_name or event.merchant_id)
    if event.type in ("alert.acknowledged", "alert.resolved"):
        return Text(f"{local_time}  {event.resolution or 'acknowledged'}  {merchant}", "dim")
    return Text.assemble(
        (f"{local_time}  ", "dim"),
        (event.severity.upper(), f"bold {_SEVERITY_COLORS[event.severity]}"),
        (f"  {merchant}  ", "bold"),
        (strip_control_characters(event.why), "cyan"),
        *(f"\n    “{strip_control_characters(quote.text)}”" for quote in event.quotes),
    )
