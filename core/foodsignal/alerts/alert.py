"""An alert, and an entry in its audit trail."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec

from foodsignal.alerts.findings import PatternMatch
from foodsignal.alerts.reports import Report
from foodsignal_schemas.messages import (
    CommentKey,
    EventType,
    Hazard,
    Reason,
    Resolution,
    Severity,
    compute_stable_id,
)

AlertStatus = Literal["open", "acknowledged", "snoozed", "resolved"]

MAX_EVENT_QUOTES = 5


class PendingUpdate(msgspec.Struct):
    """The changes that an alert's next event must list, and the reports that it must quote."""

    changes: list[str] = []
    report_keys: list[CommentKey] = []


class Alert(msgspec.Struct):
    """A row of `alerts`. A merchant has at most one that is unresolved."""

    id: str
    merchant_id: str
    # Its position among the merchant's alerts, from 1.
    number: int
    merchant_name: str | None
    region: str | None
    chain_id: str | None
    severity: Severity
    reason: Reason
    hazards: list[Hazard]
    # These two are in event time.
    opened_at: datetime
    last_report_at: datetime
    # The clock time of its latest audit entry.
    touched_at: datetime
    # False while its opening or latest escalation, made by a backfill, has had no event.
    announced: bool = False
    audit_entry_count: int = 0
    # The types of the events that it has emitted, in order.
    events: list[EventType] = []
    acknowledged_by: str | None = None
    assignee: str | None = None
    snoozed_until: datetime | None = None
    resolution: Resolution | None = None
    resolved_at: datetime | None = None
    # True once a person has taken any action on it.
    worked_on: bool = False
    # The union of its reports' claims. A report with any other claim is new harm.
    claims: list[str] = []
    pending_update: PendingUpdate | None = None
    # The pattern rules that have fired since it opened, whether or not they are its reason.
    patterns: list[PatternMatch] = []

    @property
    def reason_match(self) -> PatternMatch | None:
        """The pattern that is its reason, or None if that is one report or a person."""
        return next((match for match in self.patterns if match.explains_reason(self.reason)), None)

    @property
    def is_protected(self) -> bool:
        """Whether only a person may close or lower it."""
        return self.severity != "notice" or self.worked_on

    @property
    def is_open_for_subscribers(self) -> bool:
        """Whether subscribers have received an event for it, and none that resolves it since."""
        return bool(self.events) and self.events[-1] != "alert.resolved"

    @property
    def has_pending_event(self) -> bool:
        return not self.announced or self.pending_update is not None

    def get_status(self, now: datetime) -> AlertStatus:
        if self.resolution:
            return "resolved"
        if self.snoozed_until and self.snoozed_until > now:
            return "snoozed"
        return "acknowledged" if self.acknowledged_by else "open"

    def clear_acknowledgement_and_snooze(self) -> None:
        """Make the status open again, because whoever changed it knew less than is known now."""
        self.acknowledged_by = None
        self.snoozed_until = None

    def record_match(self, match: PatternMatch) -> bool:
        """Add `match` to `patterns`, and return whether no match had its key."""
        known_matches = {known.key: known for known in self.patterns}
        known = known_matches.get(match.key)
        known_matches[match.key] = known.merge_with(match) if known else match
        self.patterns = list(known_matches.values())
        return known is None

    def add_pending_update(self, report: Report, changes: Sequence[str] = ()) -> None:
        """Make the next event list `changes` and quote `report`."""
        pending = self.pending_update or PendingUpdate()
        other_keys = [key for key in pending.report_keys if key != report.key]
        self.pending_update = PendingUpdate(
            changes=list(dict.fromkeys([*pending.changes, *changes])),
            report_keys=[*other_keys, report.key][-MAX_EVENT_QUOTES:],
        )


class AuditEntry(msgspec.Struct):
    """One action on an alert. If `person` is null, a rule took it and `at` is event time."""

    alert_id: str
    step: int
    at: datetime
    person: str | None
    action: str
    detail: str


def create_alert(report: Report, number: int, now: datetime) -> Alert:
    """Return the merchant's alert with that `number`, before `report` and a finding are applied."""
    return Alert(
        # The number is included, because edits can make one comment open two alerts.
        id=compute_stable_id("alert", report.merchant_id, *report.key, str(number)),
        merchant_id=report.merchant_id,
        number=number,
        merchant_name=None,
        region=None,
        chain_id=None,
        severity="notice",
        reason=Reason("report"),
        hazards=[],
        opened_at=report.at,
        last_report_at=report.at,
        touched_at=now,
    )
