"""What a rule returns when it fires, and which reports its reason is about."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from math import ceil
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from foodsignal.alerts.daily_counts import CountKind, Subject, to_day_number
from foodsignal.alerts.reports import Report, sort_reports
from foodsignal.alerts.span_index import SpanIndex
from foodsignal_schemas.messages import Hazard, Reason, Rule, Severity

type PatternKey = tuple[Rule, Subject, Hazard | None]

_get_identity = attrgetter("rule", "about", "hazard")

MAX_EVENT_REPORTS = 20
MIN_PATTERN_REPORTS = 2
# These rules assert that their reports are close in time, which an estimated time cannot show.
EXACT_TIME_RULES = ("cluster", "food")
# What an event lists in `changes` when one of these rules fires without raising the severity.
PATTERN_CHANGES: dict[Rule, str] = {"cluster": "suspected_cluster", "food": "shared_food"}


class PatternMatch(msgspec.Struct, frozen=True):
    """The subject and the days on which a pattern rule fired, from which it can be recounted."""

    # As it was when the rule fired.
    reason: Reason
    subject: Subject
    first_day: int
    last_day: int
    # The rule's window. A report within this many days of `last_day` may continue the pattern.
    span_days: int
    # The expected reports per comment. For the food rule, the ingredient's usual share.
    rate: float

    @property
    def key(self) -> PatternKey:
        return self.reason.rule, self.subject, self.reason.hazard

    @property
    def severity(self) -> Severity:
        return "critical" if self.reason.rule == "cluster" else "warning"

    @property
    def kind(self) -> CountKind:
        return self.reason.hazard or "reports"

    def explains_reason(self, reason: Reason) -> bool:
        """Return whether `reason` differs from this match's reason in its counts at most."""
        return _get_identity(reason) == _get_identity(self.reason)

    def covers_day(self, day: int) -> bool:
        return self.first_day <= day <= self.last_day + self.span_days

    def includes_report(self, report: Report) -> bool:
        return self.covers_day(to_day_number(report.at)) and supports_reason(report, self.reason)

    def merge_with(self, other: PatternMatch) -> PatternMatch:
        """Return one match for two with the same key: their union, or the later if far apart."""
        earlier, later = sorted((self, other), key=lambda match: match.first_day)
        if not earlier.covers_day(later.first_day):
            return later
        return replace(earlier, last_day=max(earlier.last_day, later.last_day))


class Finding(NamedTuple):
    """A rule that fired, and the reports that fired it."""

    severity: Severity
    reason: Reason
    # Oldest first. Usually only the latest `MAX_EVENT_REPORTS` of the `reason.reports` that match.
    reports: list[Report]
    # None for a rule that fires on one report.
    match: PatternMatch | None = None


def supports_reason(report: Report, reason: Reason) -> bool:
    """Return whether `report` states what `reason` says, at whatever time."""
    if reason.rule in EXACT_TIME_RULES and report.time_is_approximate:
        return False
    if reason.hazard and reason.hazard not in report.hazards:
        return False
    match reason.rule:
        case "severe_report" | "watch_term":
            people_ill = (report.facts and report.facts.people_ill) or 0
            states_it = reason.about in report.claims and people_ill >= (reason.people_ill or 0)
            # An erased report has no facts, and keeps its reason.
            return states_it or report.reason == reason
        case "chain":
            return report.chain_id == reason.about
        case "item":
            return report.item == reason.about
        case "food":
            return reason.about in report.ingredients
        case "excess":
            return bool(report.hazards)
        case _:
            return True


def list_supporting_reports(reports: Iterable[Report], reason: Reason) -> list[Report]:
    """Return those of `reports` that support `reason`, with the best one to quote last."""
    supporting = sort_reports(report for report in reports if supports_reason(report, reason))
    return sorted(supporting, key=lambda report: report.reason == reason)


def count_span(
    reason: Reason, index: SpanIndex, span_end: datetime, expected_count: float
) -> Reason:
    """Return `reason` with the counts of the non-empty span of `index` that ends at `span_end`."""
    duration = next(index.iter_distinct(span_end)).at - index.get_first_time(span_end)
    hours = max(1, ceil(duration / timedelta(hours=1)))
    merchant_count = None
    if reason.rule == "food":
        merchant_count = len({report.merchant_id for report in index.iter_distinct(span_end)})
    return replace(
        reason,
        reports=index.count_reports(span_end).distinct_count,
        merchants=merchant_count,
        hours=None if index.has_approximate_time(span_end) else hours,
        # One significant digit below 1, so that a small count does not read as 0.
        expected=float(f"{expected_count:.1g}") if expected_count < 1 else round(expected_count, 1),
    )


def list_latest_reports(
    index: SpanIndex, span_end: datetime, max_count: int | None = MAX_EVENT_REPORTS
) -> list[Report]:
    """Return the latest distinct reports in the span that ends at `span_end`, oldest first."""
    return list(islice(index.iter_distinct(span_end), max_count))[::-1]
