"""Reading an alert's patterns: their current counts, and their reports at other merchants."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection

from foodsignal.alerts.alert import Alert
from foodsignal.alerts.findings import Finding
from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.alerts.recounting import load_recount_data, recount_pattern
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rule_state import RuleState
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.comments.merchant_details import MerchantDirectory
from foodsignal_schemas.messages import Reason

_SHARED_RULES = ("chain", "item", "food")


class LinkedMerchant(msgspec.Struct):
    merchant_id: str
    merchant_name: str | None
    # Newest first.
    reports: list[Report]


class LinkedPattern(msgspec.Struct):
    """A chain, item or food warning, with every merchant and every distinct report behind it."""

    reason: Reason
    why: str
    merchants: list[LinkedMerchant]

    @property
    def reports(self) -> list[Report]:
        return [report for merchant in self.merchants for report in merchant.reports]


def create_rule_state(connection: Connection, shown_alerts: Sequence[Alert]) -> RuleState:
    """Return a state for reading only, with the counts for the patterns of `shown_alerts`."""
    rule_state = RuleState(RuleStateStore(connection))
    load_recount_data([match for alert in shown_alerts for match in alert.patterns], rule_state)
    return rule_state


def recount_alert_patterns(
    alert: Alert, alert_reports: list[Report], rule_state: RuleState, max_reports: int | None
) -> list[Finding]:
    """Return the current findings of the patterns to show, with the alert's reason first."""
    reason_match = alert.reason_match
    # Beside any other reason, an excess only repeats that the alert has several reports.
    other_matches = [
        match
        for match in alert.patterns
        if match is not reason_match and match.reason.rule != "excess"
    ]
    matches = [reason_match, *other_matches] if reason_match else other_matches
    if matches:
        rule_state.set_all_reports(("merchant", alert.merchant_id), alert_reports)
    return [recount_pattern(match, rule_state, alert.resolved_at, max_reports) for match in matches]


def list_linked_patterns(
    connection: Connection, alert: Alert, findings: Sequence[Finding]
) -> list[LinkedPattern]:
    """Return those of `findings` that are about several merchants, grouped by merchant."""
    shared = [finding for finding in findings if finding.reason.rule in _SHARED_RULES]
    merchant_ids = {report.merchant_id for finding in shared for report in finding.reports}
    if not merchant_ids:
        return []
    directory = MerchantDirectory(connection, merchant_ids)
    patterns = []
    for finding in shared:
        merchants: dict[str, LinkedMerchant] = {}
        for report in reversed(finding.reports):
            name = directory.get_details(report.merchant_id).merchant_name
            empty_merchant = LinkedMerchant(report.merchant_id, name, [])
            merchants.setdefault(report.merchant_id, empty_merchant).reports.append(report)
        is_reason = alert.reason_match is finding.match
        if is_reason or merchants.keys() - {alert.merchant_id}:
            why = format_reason(finding.reason)
            patterns.append(LinkedPattern(finding.reason, why, list(merchants.values())))
    return patterns
