"""One transaction's changes to alerts, made in memory and then saved together."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, func, select, tuple_

from foodsignal.alerts.alert import MAX_EVENT_QUOTES, Alert, AuditEntry, create_alert
from foodsignal.alerts.daily_counts import Subject, to_day_number
from foodsignal.alerts.findings import MAX_EVENT_REPORTS, Finding, list_supporting_reports
from foodsignal.alerts.food_subjects import list_counted_subjects
from foodsignal.alerts.outbox import write_events
from foodsignal.alerts.phone_masking import mask_phone_numbers
from foodsignal.alerts.reason_formatting import describe_event
from foodsignal.alerts.recounting import recount_pattern
from foodsignal.alerts.reports import Report, get_approximate_times, sort_reports
from foodsignal.alerts.rule_state import RuleState
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.alerts.rules import get_required_days
from foodsignal.settings import Settings
from foodsignal.storage.sql import build_in_condition, convert_row, upsert_rows
from foodsignal.storage.stored_settings import load_effective_settings
from foodsignal_schemas.messages import (
    AlertEvent,
    CommentKey,
    EventType,
    Quote,
    Reason,
    compute_stable_id,
)
from foodsignal_schemas.tables import alerts, audit, reports


class EventContent(NamedTuple):
    """What an event says. The caps on its ids and its quotes retain the last reports."""

    reason: Reason
    listed: Sequence[Report] = ()
    quoted: Sequence[Report] = ()
    changes: Sequence[str] = ()
    # Set if `listed` is only part of the reports that the event is about.
    report_count: int = 0


class AlertUnitOfWork:
    """Loads each alert once, and collects changes, audit entries and events for `save_changes`.

    It makes no decisions; `filing` and `lifecycle` do. If `announce` is False, as in a backfill,
    they emit events only for resolutions and moved reports.
    """

    def __init__(
        self, connection: Connection, settings: Settings, *, announce: bool = True
    ) -> None:
        self.now = datetime.now(UTC)
        self.announce = announce
        self.settings = load_effective_settings(connection, settings)
        self.quiet_period = timedelta(days=self.settings.quiet_days)
        self.store = RuleStateStore(connection)
        self.rule_state = RuleState(self.store)
        self._connection = connection
        # By merchant id. None for a locked merchant that has had no alert.
        self._latest_alerts: dict[str, Alert | None] = {}
        # By alert id.
        self._loaded_alerts: dict[str, Alert] = {}
        self._changed_alerts: dict[str, Alert] = {}
        # By alert id. `rule_state.changed_reports` supersedes both.
        self._stored_reports: dict[str, list[Report]] = {}
        self._linked_reports: defaultdict[str, dict[CommentKey, Report]] = defaultdict(dict)
        self._audit_entries: list[AuditEntry] = []
        self._events: list[AlertEvent] = []

    def lock_subjects(self, subjects: Collection[Subject]) -> None:
        """Lock `subjects`, and load the latest alert of each merchant among them."""
        self.store.lock_subjects(subjects)
        merchant_ids = {name for scope, name in subjects if scope == "merchant"}
        if new_ids := merchant_ids.difference(self._latest_alerts):
            self._load_latest_alerts(new_ids)

    def lock_latest_alerts(self, merchant_ids: Sequence[str]) -> list[Alert]:
        """Lock the merchants, and return the latest alert of each that has one."""
        self.lock_subjects([("merchant", merchant_id) for merchant_id in merchant_ids])
        return list(filter(None, map(self.get_latest_alert, merchant_ids)))

    def get_latest_alert(self, merchant_id: str) -> Alert | None:
        """Lock the merchant and return its latest alert, which may be resolved."""
        if merchant_id not in self._latest_alerts:
            self.lock_subjects([("merchant", merchant_id)])
        return self._latest_alerts[merchant_id]

    def get_alert(self, merchant_id: str, alert_id: str) -> Alert:
        """Lock the merchant and return its alert with `alert_id`."""
        self.get_latest_alert(merchant_id)
        if alert_id not in self._loaded_alerts:
            row = self._connection.execute(select(alerts).where(alerts.c.id == alert_id)).one()
            self._loaded_alerts[alert_id] = convert_row(row, Alert)
        return self._loaded_alerts[alert_id]

    def get_report_alert(self, report: Report) -> Alert | None:
        """Return the alert that `report` is attached to, which may be resolved."""
        return self.get_alert(report.merchant_id, report.alert_id) if report.alert_id else None

    def create_alert(self, report: Report) -> Alert:
        """Create the next alert of the report's merchant."""
        previous = self.get_latest_alert(report.merchant_id)
        alert = create_alert(report, previous.number + 1 if previous else 1, self.now)
        self._latest_alerts[alert.merchant_id] = alert
        self._loaded_alerts[alert.id] = alert
        self._stored_reports[alert.id] = []
        return alert

    def mark_changed(self, alert: Alert) -> None:
        self._changed_alerts[alert.id] = alert

    def load_required_counts(self, new_reports: Collection[Report]) -> None:
        """Load at once the daily counts that the rules may read for any of `new_reports`."""
        if not new_reports:
            return
        subjects = {subject for report in new_reports for subject in list_counted_subjects(report)}
        days = [to_day_number(report.at) for report in new_reports]
        start = get_required_days(min(days), self.settings).start
        stop = get_required_days(max(days), self.settings).stop
        self.rule_state.load_counts(subjects, range(start, stop))

    def link_report(self, alert: Alert, report: Report) -> None:
        """Make `report` one of the reports of `alert`, and add its hazards and claims."""
        report.alert_id = alert.id
        self.rule_state.changed_reports[report.key] = report
        self._linked_reports[alert.id][report.key] = report
        alert.hazards = list(dict.fromkeys(alert.hazards + report.hazards))
        alert.claims = sorted(report.claims.union(alert.claims))

    def update_report(self, stored: Report, updated: Report) -> None:
        """Replace `stored` with `updated`, which has the same alert, without running the rules."""
        if not stored.is_active:
            self.rule_state.changed_reports[updated.key] = updated
            return
        self.rule_state.apply_report(stored, -1)
        self.rule_state.apply_report(updated, +1)
        self._linked_reports[updated.alert_id][updated.key] = updated

    def get_report(self, key: CommentKey) -> Report | None:
        if report := self.rule_state.changed_reports.get(key):
            return report
        has_key = tuple_(reports.c.comment_id, reports.c.platform) == key
        return next(iter(self.store.load_reports(has_key)), None)

    def get_active_reports(self, alert: Alert) -> list[Report]:
        """Return the active reports of `alert`, oldest first."""
        return sort_reports(self.iter_active_reports(alert))

    def iter_active_reports(self, alert: Alert) -> Iterator[Report]:
        """Yield the active reports of `alert`, unordered. Queries once for each alert."""
        if alert.id not in self._stored_reports:
            self._stored_reports[alert.id] = self.store.load_reports(reports.c.alert_id == alert.id)
        changed_reports = self.rule_state.changed_reports
        for report in self._stored_reports[alert.id]:
            if report.is_active and report.key not in changed_reports:
                yield report
        for report in self._linked_reports[alert.id].values():
            if report.alert_id == alert.id and changed_reports[report.key] is report:
                yield report

    def get_current_finding(self, alert: Alert) -> Finding:
        """Return the reason of `alert` with its current counts, and the reports to quote for it."""
        if match := alert.reason_match:
            return recount_pattern(match, self.rule_state)
        supporting = list_supporting_reports(self.iter_active_reports(alert), alert.reason)
        quoted = supporting if alert.reason.rule == "person" else supporting[-1:]
        return Finding(alert.severity, alert.reason, quoted)

    def add_audit_entry(
        self, alert: Alert, action: str, detail: str, at: datetime, person: str | None = None
    ) -> None:
        """Append to the audit trail of `alert`. An entry with a `person` makes it protected."""
        alert.audit_entry_count += 1
        alert.touched_at = self.now
        if person is not None:
            alert.worked_on = True
        self.mark_changed(alert)
        entry = AuditEntry(alert.id, alert.audit_entry_count, at, person, action, detail)
        self._audit_entries.append(entry)

    def emit_event(
        self,
        alert: Alert,
        event_type: EventType,
        at: datetime,
        person: str | None = None,
        *,
        content: EventContent | None = None,
    ) -> None:
        """Queue an event. Without `content`, it has the alert's current reason and no reports."""
        if content is None:
            reason = self.get_current_finding(alert).reason if alert.reason_match else alert.reason
            content = EventContent(reason)
        alert.events = [*alert.events, event_type]
        self.mark_changed(alert)
        quotes = [report.quote for report in content.quoted[-MAX_EVENT_QUOTES:]]
        if self.settings.mask_phones:
            quotes = list(map(_mask_quote, quotes))
        event = AlertEvent(
            id=compute_stable_id(alert.id, event_type, str(alert.events.count(event_type))),
            type=event_type,
            alert_id=alert.id,
            sequence=len(alert.events),
            merchant_id=alert.merchant_id,
            merchant_name=alert.merchant_name,
            region=alert.region,
            chain_id=alert.chain_id,
            severity=alert.severity,
            rule=content.reason.rule,
            why=describe_event(content.reason, content.changes),
            reason=content.reason,
            at=at,
            comment_ids=[report.comment_id for report in content.listed[-MAX_EVENT_REPORTS:]],
            hazards=alert.hazards,
            quotes=quotes,
            by=person,
            resolution=alert.resolution,
            link=self.settings.build_console_link(f"/alerts/{alert.id}"),
            report_count=max(content.report_count, len(content.listed)),
            changes=list(content.changes),
            time_is_approximate=at in get_approximate_times(content.listed),
        )
        self._events.append(event)

    def save_changes(self) -> list[AlertEvent]:
        """Write every change, and return the events. Call it last in the transaction."""
        # In order of first change, so that an alert closes before the merchant's next one opens.
        upsert_rows(self._connection, alerts, list(map(asdict, self._changed_alerts.values())))
        upsert_rows(self._connection, audit, list(map(asdict, self._audit_entries)))
        self.rule_state.save_changes()
        if self._events:
            write_events(self._connection, self._events)
        return self._events

    def _load_latest_alerts(self, merchant_ids: Collection[str]) -> None:
        latest_numbers = (
            select(alerts.c.merchant_id, func.max(alerts.c.number))
            .where(build_in_condition(self._connection, alerts.c.merchant_id, merchant_ids))
            .group_by(alerts.c.merchant_id)
        )
        is_latest = tuple_(alerts.c.merchant_id, alerts.c.number).in_(latest_numbers)
        self._latest_alerts |= dict.fromkeys(merchant_ids)
        for row in self._connection.execute(select(alerts).where(is_latest)):
            alert = convert_row(row, Alert)
            self._latest_alerts[alert.merchant_id] = alert
            self._loaded_alerts[alert.id] = alert


def _mask_quote(quote: Quote) -> Quote:
    # A delivery address often includes the customer's phone number.
    address = quote.address and mask_phone_numbers(quote.address)
    return replace(quote, text=mask_phone_numbers(quote.text), address=address)
