"""Reading alerts with their reports and audit trails."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Literal

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    case,
    desc,
    func,
    or_,
    select,
    true,
    tuple_,
)

from foodsignal.alerts.alert import Alert, AlertStatus, AuditEntry
from foodsignal.alerts.alert_patterns import (
    LinkedPattern,
    create_rule_state,
    list_linked_patterns,
    recount_alert_patterns,
)
from foodsignal.alerts.findings import (
    PATTERN_CHANGES,
    Finding,
    list_supporting_reports,
    supports_reason,
)
from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.alerts.reports import Report, get_approximate_times, sort_reports
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.alerts.rules import get_severity_rank
from foodsignal.storage.database import Database
from foodsignal.storage.pagination import (
    CursorInteger,
    CursorString,
    CursorTimestamp,
    Page,
    build_page,
    decode_cursor,
)
from foodsignal.storage.sql import build_in_condition, build_json_contains_condition, convert_row
from foodsignal_schemas.errors import NotFoundError
from foodsignal_schemas.messages import (
    SEVERITIES,
    Hazard,
    Quote,
    Reason,
    Resolution,
    Rule,
    Severity,
)
from foodsignal_schemas.tables import alerts, audit, reports

StatusFilter = Literal["active", AlertStatus, "all"]

_MAX_SUMMARY_QUOTES = 3
_MIN_ID_PREFIX_LENGTH = 6
_SEVERITY_RANKS = {severity: get_severity_rank(severity) for severity in SEVERITIES}
_SORT_COLUMNS = case(_SEVERITY_RANKS, value=alerts.c.severity), alerts.c.last_report_at, alerts.c.id


class AlertSummary(msgspec.Struct):
    """An alert, with the ids of its active reports, newest first.

    The counts in its reasons are current, and its first quote is from a report behind `reason`.
    """

    alert_id: str
    merchant_id: str
    merchant_name: str | None
    region: str | None
    status: AlertStatus
    resolution: Resolution | None
    assignee: str | None
    severity: Severity
    rule: Rule
    why: str
    opened_at: datetime
    last_report_at: datetime
    comment_ids: list[str]
    hazards: list[Hazard]
    quotes: list[Quote]
    reason: Reason
    acknowledged_by: str | None
    snoozed_until: datetime | None
    opened_at_is_approximate: bool
    last_report_at_is_approximate: bool
    # A suspected cluster or a food that the alert is part of, unless that is its `reason`.
    other_reasons: list[Reason]


class AlertDetail(msgspec.Struct):
    case: AlertSummary
    reports: list[Report]
    audit: list[AuditEntry]
    linked: list[LinkedPattern]

    @property
    def approximate_times(self) -> set[datetime]:
        """The times of its reports and audit entries that are estimates."""
        return get_approximate_times(self.reports)


class AlertFilter(msgspec.Struct, frozen=True):
    """The status `active` means open or acknowledged. `merchant` is part of a name or an id."""

    status: StatusFilter = "active"
    severity: Severity | None = None
    hazard: Hazard | None = None
    region: str | None = None
    assignee: str | None = None
    merchant: str | None = None
    merchant_id: str | None = None

    def build_conditions(self, now: datetime) -> Iterator[ColumnElement[bool]]:
        yield _build_status_condition(self.status, now)
        if self.severity:
            yield alerts.c.severity == self.severity
        if self.assignee:
            yield alerts.c.assignee == self.assignee
        if self.merchant_id:
            yield alerts.c.merchant_id == self.merchant_id
        if self.hazard:
            yield build_json_contains_condition(alerts.c.hazards, self.hazard)
        if self.region:
            yield build_region_condition(self.region)
        if substring := (self.merchant or "").strip():
            yield or_(
                alerts.c.merchant_name.icontains(substring, autoescape=True),
                alerts.c.merchant_id.icontains(substring, autoescape=True),
            )


def list_alert_summaries(
    database: Database, filters: AlertFilter, limit: int | None = None, cursor: str | None = None
) -> Page[AlertSummary]:
    """Return a page of alerts, the most severe first and then by latest report."""
    now = datetime.now(UTC)
    query = select(alerts).where(*filters.build_conditions(now)).order_by(*map(desc, _SORT_COLUMNS))
    if cursor:
        last_key = decode_cursor(cursor, tuple[CursorInteger, CursorTimestamp, CursorString])
        query = query.where(tuple_(*_SORT_COLUMNS) < last_key)
    with database.open_connection() as connection:
        # One extra row shows whether there is a next page.
        rows = connection.execute(query.limit(limit and limit + 1))
        page = build_page([convert_row(row, Alert) for row in rows], limit, _get_sort_key)
        reports_by_alert = _load_reports(connection, [alert.id for alert in page.items])
        rule_state = create_rule_state(connection, page.items)
        summaries = []
        for alert in page.items:
            alert_reports = reports_by_alert[alert.id]
            findings = recount_alert_patterns(alert, alert_reports, rule_state, max_reports=0)
            summaries.append(_summarize_alert(alert, alert_reports, findings, now))
    return Page(summaries, page.next)


def count_alerts(database: Database, filters: AlertFilter) -> dict[Severity, int]:
    """Return the number of matching alerts of each severity, the most severe first."""
    query = (
        select(alerts.c.severity, func.count().label("total"))
        .where(*filters.build_conditions(datetime.now(UTC)))
        .group_by(alerts.c.severity)
    )
    with database.open_connection() as connection:
        counts = {row.severity: row.total for row in connection.execute(query)}
    return {severity: counts.get(severity, 0) for severity in reversed(SEVERITIES)}


def get_alert_detail(database: Database, reference: str) -> AlertDetail:
    """Return the alert that `find_alert` finds, with all its reports and audit entries."""
    with database.open_connection() as connection:
        alert = find_alert(connection, reference)
        alert_reports = _load_reports(connection, [alert.id])[alert.id]
        audit_query = select(audit).where(audit.c.alert_id == alert.id).order_by(audit.c.step)
        audit_entries = [convert_row(row, AuditEntry) for row in connection.execute(audit_query)]
        rule_state = create_rule_state(connection, [alert])
        findings = recount_alert_patterns(alert, alert_reports, rule_state, max_reports=None)
        linked = list_linked_patterns(connection, alert, findings)
    summary = _summarize_alert(alert, alert_reports, findings, datetime.now(UTC))
    return AlertDetail(summary, alert_reports, audit_entries, linked)


def find_alert(connection: Connection, reference: str) -> Alert:
    """Return the alert whose id is `reference`, else that merchant's latest, else by id prefix."""
    has_id = alerts.c.id == reference
    exact_query = (
        select(alerts)
        .where(has_id | (alerts.c.merchant_id == reference))
        .order_by(has_id.desc(), alerts.c.number.desc())
    )
    rows = connection.execute(exact_query.limit(1)).all()
    if not rows and len(reference) >= _MIN_ID_PREFIX_LENGTH:
        # A range can use the index. Ids are hexadecimal, so "g" sorts after any next character.
        prefix_query = select(alerts).where(alerts.c.id >= reference, alerts.c.id < f"{reference}g")
        rows = connection.execute(prefix_query.limit(2)).all()
    if not rows:
        raise NotFoundError(
            "no alert or merchant has the id {reference!r}; "
            "list them with `foodsignal alerts --all`",
            reference=reference,
        )
    if len(rows) > 1:
        raise NotFoundError(
            "several alerts match {reference!r}; list them with `foodsignal alerts --all`",
            reference=reference,
        )
    return convert_row(rows[0], Alert)


def build_open_warning_query() -> Select[str]:
    """Return a query for the ids of merchants with an unresolved warning or critical alert."""
    return select(alerts.c.merchant_id).where(
        alerts.c.resolution.is_(None), alerts.c.severity != "notice"
    )


def build_region_condition(region: str) -> ColumnElement[bool]:
    """Return the condition that an alert is in `region`, ignoring case."""
    return func.lower(alerts.c.region) == func.lower(region.strip())


def _build_status_condition(status: StatusFilter, now: datetime) -> ColumnElement[bool]:
    is_unresolved = alerts.c.resolution.is_(None)
    is_active = is_unresolved & (alerts.c.snoozed_until.is_(None) | (alerts.c.snoozed_until <= now))
    conditions: dict[StatusFilter, ColumnElement[bool]] = {
        "active": is_active,
        "open": is_active & alerts.c.acknowledged_by.is_(None),
        "acknowledged": is_active & alerts.c.acknowledged_by.is_not(None),
        "snoozed": is_unresolved & (alerts.c.snoozed_until > now),
        "resolved": ~is_unresolved,
        "all": true(),
    }
    return conditions[status]


def _get_sort_key(alert: Alert) -> tuple[int, datetime, str]:
    return _SEVERITY_RANKS[alert.severity], alert.last_report_at, alert.id


def _load_reports(connection: Connection, alert_ids: Sequence[str]) -> dict[str, list[Report]]:
    """Return the reports of each alert, newest first."""
    has_alert = build_in_condition(connection, reports.c.alert_id, alert_ids)
    reports_by_alert = defaultdict(list)
    for report in reversed(sort_reports(RuleStateStore(connection).load_reports(has_alert))):
        reports_by_alert[report.alert_id].append(report)
    return reports_by_alert


def _summarize_alert(
    alert: Alert, alert_reports: list[Report], findings: Sequence[Finding], now: datetime
) -> AlertSummary:
    reasons = [finding.reason for finding in findings]
    reason, *other_reasons = reasons if alert.reason_match else [alert.reason, *reasons]
    active_reports = [report for report in alert_reports if report.is_active]
    supporting = list_supporting_reports(active_reports, reason)[::-1]
    # The first quote is shown beside the reason, so without a report for it there is none.
    others = (report for report in active_reports if not supports_reason(report, reason))
    quoted = islice(chain(supporting, others), _MAX_SUMMARY_QUOTES) if supporting else ()
    approximate_times = get_approximate_times(alert_reports)
    return AlertSummary(
        alert_id=alert.id,
        merchant_id=alert.merchant_id,
        merchant_name=alert.merchant_name,
        region=alert.region,
        status=alert.get_status(now),
        resolution=alert.resolution,
        assignee=alert.assignee,
        severity=alert.severity,
        rule=reason.rule,
        why=format_reason(reason),
        opened_at=alert.opened_at,
        last_report_at=alert.last_report_at,
        comment_ids=[report.comment_id for report in active_reports],
        hazards=alert.hazards,
        quotes=[report.quote for report in quoted],
        reason=reason,
        acknowledged_by=alert.acknowledged_by,
        snoozed_until=alert.snoozed_until,
        opened_at_is_approximate=alert.opened_at in approximate_times,
        last_report_at_is_approximate=alert.last_report_at in approximate_times,
        other_reasons=[other for other in other_reasons if other.rule in PATTERN_CHANGES],
    )
