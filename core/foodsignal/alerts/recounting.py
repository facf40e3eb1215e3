"""The current counts of a pattern, which change after it fires as reports arrive or are dismissed.

They are computed on demand, because the reports of a chain, an item or a food belong to many
alerts, and a batch locks only those of its own merchants.
"""

from collections.abc import Collection
from datetime import datetime

from foodsignal.alerts.daily_counts import CountKind, Subject, aggregate_counts, to_day_number
from foodsignal.alerts.findings import (
    EXACT_TIME_RULES,
    MAX_EVENT_REPORTS,
    MIN_PATTERN_REPORTS,
    Finding,
    PatternMatch,
    count_span,
    list_latest_reports,
)
from foodsignal.alerts.food_subjects import split_food_subject
from foodsignal.alerts.rule_state import RuleState

# A pattern continues while its window has this multiple of the expected reports.
_MIN_CONTINUING_RATIO = 2
_MAX_CONTINUING_DAYS = 90


def load_recount_data(matches: Collection[PatternMatch], rule_state: RuleState) -> None:
    """Load at once the daily counts that `recount_pattern` reads for any of `matches`."""
    if not matches:
        return
    subjects = {match.subject for match in matches}
    subjects.update(_get_exposure(match)[0] for match in matches)
    day_ranges = list(map(_get_possible_days, matches))
    start = min(days.start for days in day_ranges)
    rule_state.load_counts(subjects, range(start, max(days.stop for days in day_ranges)))


def recount_pattern(
    match: PatternMatch,
    rule_state: RuleState,
    resolved_at: datetime | None = None,
    max_reports: int | None = MAX_EVENT_REPORTS,
) -> Finding:
    """Return the finding of `match` over all the days on which it continued, up to `resolved_at`.

    If too few of its reports still count to be a pattern, the reason is the one that it fired with.
    """
    possible_days = _get_possible_days(match)
    exposure_subject, exposure_kind = _get_exposure(match)
    report_counts = rule_state.get_daily_counts(match.subject, possible_days)[match.kind]
    exposures = rule_state.get_daily_counts(exposure_subject, possible_days)[exposure_kind]

    last_day = match.last_day
    stop_day = to_day_number(resolved_at) + 1 if resolved_at else possible_days.stop
    for day in range(last_day + 1, min(stop_day, possible_days.stop)):
        if day > last_day + match.span_days:
            break
        window = range(max(day - match.span_days, match.first_day), day + 1)
        min_count = _MIN_CONTINUING_RATIO * match.rate * aggregate_counts(exposures, window)
        if report_counts.get(day) and aggregate_counts(report_counts, window) >= min_count:
            last_day = day

    days = range(match.first_day, last_day + 1)
    index, span_end = rule_state.get_day_index(
        match.subject, match.kind, days, exact_times_only=match.reason.rule in EXACT_TIME_RULES
    )
    reports = list_latest_reports(index, span_end, max_reports)
    distinct_count, repeat_count = index.count_reports(span_end)
    if distinct_count < MIN_PATTERN_REPORTS:
        return Finding(match.severity, match.reason, reports, match)
    exposure = aggregate_counts(exposures, days)
    if exposure_kind == "comments":
        exposure = max(exposure - repeat_count, distinct_count)
    reason = count_span(match.reason, index, span_end, match.rate * exposure)
    return Finding(
        match.severity, match.reason if reason.merchants == 1 else reason, reports, match
    )


def _get_possible_days(match: PatternMatch) -> range:
    return range(match.first_day, match.last_day + _MAX_CONTINUING_DAYS + 1)


def _get_exposure(match: PatternMatch) -> tuple[Subject, CountKind]:
    """Return the daily count that `match.rate` is a rate of."""
    if match.reason.rule != "food":
        return match.subject, "comments"
    _, region = split_food_subject(match.subject)
    return ("region", region), "illness"
