"""The rules. Each is a function of one report, the rule state and the settings, in event time.

Some fire on the report alone. The others are patterns: more reports of one kind, about one subject
and within a time span, than the subject's volume of comments explains. `food_rule` has the
one pattern that is tested against a share of reports instead.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple

from foodsignal.alerts.daily_counts import (
    CountKind,
    Subject,
    aggregate_counts,
    get_day_start,
    to_day_number,
)
from foodsignal.alerts.findings import (
    EXACT_TIME_RULES,
    MIN_PATTERN_REPORTS,
    Finding,
    PatternKey,
    PatternMatch,
    count_span,
    list_latest_reports,
)
from foodsignal.alerts.food_rule import find_shared_food
from foodsignal.alerts.rate_model import GammaRate, estimate_baseline_rate
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rule_state import IndexKey, RuleState
from foodsignal.alerts.span_index import SpanIndex
from foodsignal.settings import Settings
from foodsignal_schemas.messages import SEVERITIES, Hazard, Reason, Rule, Severity

_MAX_SPAN_ENDS_PER_DAY = 16


class _Pattern(NamedTuple):
    rule: Rule
    subject: Subject
    # None counts the reports of every hazard.
    hazard: Hazard | None
    span: timedelta
    max_p_value: float

    @property
    def key(self) -> PatternKey:
        return self.rule, self.subject, self.hazard

    @property
    def kind(self) -> CountKind:
        return self.hazard or "reports"

    @property
    def index_key(self) -> IndexKey:
        return IndexKey(self.kind, self.span, exact_times_only=self.rule in EXACT_TIME_RULES)


class _Sample(NamedTuple):
    """The counts to test, and the rate that they are tested against."""

    report_count: int
    comment_count: int
    baseline: GammaRate

    @property
    def expected_count(self) -> float:
        return self.baseline.mean * self.comment_count


def evaluate_rules(
    report: Report,
    rule_state: RuleState,
    settings: Settings,
    known_matches: Iterable[PatternMatch] = (),
) -> list[Finding]:
    """Return the findings that include `report`, the most severe first. There is at least one.

    A pattern that `report` only continues, as one of `known_matches`, is not tested again.
    """
    continued = [match for match in known_matches if match.includes_report(report)]
    findings: list[Finding | None] = [find_single_report_finding(report)]
    if report.ingredients and all(match.reason.rule != "food" for match in continued):
        required_days = get_required_days(to_day_number(report.at), settings)
        findings.append(find_shared_food(report, rule_state, settings, required_days))
    continued_keys = {match.key for match in continued}
    findings += (
        _match_pattern(pattern, report, rule_state, settings)
        for pattern in _iter_patterns(report, settings)
        if pattern.key not in continued_keys
    )
    return sorted(filter(None, findings), key=lambda finding: -get_severity_rank(finding.severity))


def find_single_report_finding(report: Report) -> Finding:
    """Return the more severe of the findings for the hazards and the watch term of `report`."""
    match = report.watch_match
    # At equal severity, a severity factor says more than a watch term, and a bare hazard less.
    is_watch_term_first = match and (
        report.severity == "notice" or is_more_severe(match.severity, report.severity)
    )
    if match and is_watch_term_first:
        return Finding(match.severity, Reason("watch_term", about=match.term), [report])
    assert report.reason, f"report {report.key} has neither a hazard nor a watch term"
    return Finding(report.severity, report.reason, [report])


def get_severity_rank(severity: Severity | None) -> int:
    """Return a number that increases with `severity`, and is lowest for None."""
    return SEVERITIES.index(severity) if severity else -1


def is_more_severe(severity: Severity, other: Severity | None) -> bool:
    return get_severity_rank(severity) > get_severity_rank(other)


def get_required_days(day: int, settings: Settings) -> range:
    """Return the days whose counts the rules may read for a report on `day`."""
    span_days = ceil(max(settings.excess_days, settings.food_days, settings.cluster_hours / 24))
    return range(day - span_days - settings.history_days, day + span_days + 1)


def _iter_patterns(report: Report, settings: Settings) -> Iterator[_Pattern]:
    """Yield the patterns to test. Of two that match and are equally severe, the first is used."""
    merchant: Subject = "merchant", report.merchant_id
    span = timedelta(hours=settings.cluster_hours)
    cluster = _Pattern("cluster", merchant, "illness", span, settings.cluster_chance)
    is_illness = "illness" in report.hazards
    if is_illness and not report.time_is_approximate:
        yield cluster

    span = timedelta(days=settings.excess_days)
    max_p_value = settings.excess_chance
    if report.hazards:
        yield _Pattern("excess", merchant, None, span, max_p_value)
    for hazard in report.hazards:
        if chain_id := report.chain_id:
            yield _Pattern("chain", ("chain", chain_id), hazard, span, max_p_value)
        if item := report.item:
            yield _Pattern("item", ("item", item), hazard, span, max_p_value)

    if is_illness:
        # Reports that would be a cluster if their times were exact are still a warning.
        yield cluster._replace(rule="excess")


def _match_pattern(
    pattern: _Pattern, report: Report, rule_state: RuleState, settings: Settings
) -> Finding | None:
    """Return the finding for the first span that contains `report` and matches `pattern`."""
    # 1. Search the daily counts for windows that could contain such a span.
    for days, upper_bound in _iter_windows(pattern, report, rule_state, settings):
        # 2. Test those counts. They include repeats, so most windows end here without a query.
        if not _is_significant(upper_bound, pattern, settings):
            continue

        # 3. Count the distinct reports in the window's densest span, and test again.
        index = rule_state.get_index(pattern.subject, pattern.index_key, days)
        if index.is_repeat_within_hour(report):
            return None
        span_end = _find_densest_span_end(index, pattern, report, last_day=days[-1])
        if span_end is None:
            continue
        sample = _deduplicate_sample(upper_bound, index, span_end)
        if not _is_significant(sample, pattern, settings):
            continue
        if pattern.rule == "chain" and not _has_several_merchants(index, span_end):
            continue

        # 4. Explain the match.
        return _build_finding(pattern, sample, days, index, span_end)
    return None


def _iter_windows(
    pattern: _Pattern, report: Report, rule_state: RuleState, settings: Settings
) -> Iterator[tuple[range, _Sample]]:
    """Yield each range of days that a span containing `report` may touch, with its counts.

    Windows that end after the report's day are included, because a report that arrives late may
    complete a later span.
    """
    report_day = to_day_number(report.at)
    span_days = ceil(pattern.span / timedelta(days=1))
    required_days = get_required_days(report_day, settings)
    counts = rule_state.get_daily_counts(pattern.subject, required_days)
    for last_day in range(report_day, report_day + span_days + 1):
        # A span ends at a report.
        if not counts[pattern.kind].get(last_day):
            continue
        days = range(last_day - span_days, last_day + 1)
        report_count = aggregate_counts(counts[pattern.kind], days)
        if report_count < MIN_PATTERN_REPORTS:
            continue
        comment_count = max(aggregate_counts(counts["comments"], days), report_count)
        platform_counts = rule_state.get_daily_counts(("platform", report.platform), required_days)
        history = range(days.start - settings.history_days, days.start)
        baseline = estimate_baseline_rate(
            counts, platform_counts, pattern.kind, days, history, settings.usual_report_rate
        )
        yield days, _Sample(report_count, comment_count, baseline)


def _is_significant(sample: _Sample, pattern: _Pattern, settings: Settings) -> bool:
    """Return whether the report count is both well above the expected count and improbable."""
    # At a very large merchant, a slight excess can be improbable and still not matter.
    min_count = max(MIN_PATTERN_REPORTS, settings.least_excess * sample.expected_count)
    if sample.report_count < min_count:
        return False
    p_value = sample.baseline.compute_p_value(sample.report_count, sample.comment_count)
    return p_value <= pattern.max_p_value


def _find_densest_span_end(
    index: SpanIndex, pattern: _Pattern, report: Report, last_day: int
) -> datetime | None:
    """Return the end, on `last_day`, of the span with `report` and the most distinct reports."""
    earliest_end = max(report.at, get_day_start(last_day))
    latest_end = min(report.at + pattern.span, get_day_start(last_day + 1) - timedelta.resolution)
    span_ends = index.sample_times(earliest_end, latest_end, _MAX_SPAN_ENDS_PER_DAY)
    return max(span_ends, key=lambda end: index.count_reports(end).distinct_count, default=None)


def _deduplicate_sample(sample: _Sample, index: SpanIndex, span_end: datetime) -> _Sample:
    distinct_count, repeat_count = index.count_reports(span_end)
    # Repeats are removed from the comments too, or a flood of copies would hide a real cluster.
    comment_count = max(sample.comment_count - repeat_count, distinct_count)
    return _Sample(distinct_count, comment_count, sample.baseline)


def _has_several_merchants(index: SpanIndex, span_end: datetime) -> bool:
    merchant_ids = (report.merchant_id for report in index.iter_distinct(span_end))
    first_id = next(merchant_ids)
    return any(merchant_id != first_id for merchant_id in merchant_ids)


def _build_finding(
    pattern: _Pattern, sample: _Sample, days: range, index: SpanIndex, span_end: datetime
) -> Finding:
    scope, subject_name = pattern.subject
    reason = Reason(pattern.rule, None if scope == "merchant" else subject_name, pattern.hazard)
    reason = count_span(reason, index, span_end, sample.expected_count)
    match = PatternMatch(
        reason, pattern.subject, days[0], days[-1], len(days) - 1, sample.baseline.mean
    )
    return Finding(match.severity, reason, list_latest_reports(index, span_end), match)
