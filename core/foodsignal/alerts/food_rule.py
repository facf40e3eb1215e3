"""The food rule: illness reports at several merchants of a region name one ingredient.

Among the region's illness reports that name any ingredient, the share that names this one is tested
against its usual share. A wave of illness with no common food therefore does not fire the rule.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from math import ceil
from operator import itemgetter

from foodsignal.alerts.daily_counts import Subject, aggregate_counts, to_day_number
from foodsignal.alerts.findings import Finding, PatternMatch, count_span, list_latest_reports
from foodsignal.alerts.food_subjects import (
    get_food_subjects,
    get_region_subject,
    split_food_subject,
)
from foodsignal.alerts.ingredients import IngredientEntry, get_ingredient_entries
from foodsignal.alerts.rate_model import BetaShare, compute_posterior_share
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rule_state import MAX_MERCHANT_FOOD_REPORTS, RuleState
from foodsignal.settings import Settings
from foodsignal_schemas.messages import Reason

# A few reports coincide far more often than many, so the p-value of fewer than this many is
# multiplied by the factor for each missing one.
_FULL_EVIDENCE_COUNT = 6
_MISSING_REPORT_FACTOR = 4
# The same for a staple, which is on the plate beside whichever food is at fault.
_STAPLE_FACTOR = 10


def find_shared_food(
    report: Report, rule_state: RuleState, settings: Settings, required_days: range
) -> Finding | None:
    """Return the finding for the ingredient of `report` that is the least likely to be chance."""
    candidates = (
        candidate
        for subject in get_food_subjects(report).values()
        for candidate in _test_food(report, subject, rule_state, settings, required_days)
    )
    _, finding = min(candidates, key=itemgetter(0), default=(1, None))
    return finding


def _test_food(
    report: Report,
    subject: Subject,
    rule_state: RuleState,
    settings: Settings,
    required_days: range,
) -> Iterator[tuple[float, Finding]]:
    """Yield the p-value and the finding of each window in which `subject` is significant."""
    ingredient, _ = split_food_subject(subject)
    entry = get_ingredient_entries()[ingredient]
    food_counts = rule_state.get_daily_counts(subject, required_days)["illness"]
    region = get_region_subject(report)
    region_counts = rule_state.get_daily_counts(region, required_days)["illness"]
    lengths = _list_window_lengths(entry, settings.food_days)
    for days in _iter_windows(to_day_number(report.at), food_counts, lengths):
        # 1. Test the daily counts. They include repeats, so most windows end here without a query.
        upper_bound = aggregate_counts(food_counts, days)
        if upper_bound < settings.food_merchants:
            continue
        other_count = max(aggregate_counts(region_counts, days) - upper_bound, 0)
        history = range(days.start - settings.history_days, days.start)
        share = compute_posterior_share(
            aggregate_counts(food_counts, history),
            aggregate_counts(region_counts, history),
            entry.share,
        )
        compute_p_value = partial(_compute_p_value, entry, share, other_count, settings)
        if compute_p_value(upper_bound) > settings.food_chance:
            continue

        # 2. Test the distinct reports.
        index, span_end = rule_state.get_day_index(subject, "illness", days, exact_times_only=True)
        if index.is_repeat(report, span_end):
            continue
        merchant_counts = Counter(other.merchant_id for other in index.iter_distinct(span_end))
        if len(merchant_counts) < settings.food_merchants:
            continue
        p_value = compute_p_value(_sum_capped_counts(merchant_counts))
        if p_value > settings.food_chance:
            continue

        # 3. Explain the match.
        expected_count = share.mean * (upper_bound + other_count)
        reason = count_span(Reason("food", ingredient, "illness"), index, span_end, expected_count)
        match = PatternMatch(reason, subject, days[0], days[-1], settings.food_days, share.mean)
        yield p_value, Finding(match.severity, reason, list_latest_reports(index, span_end), match)


def _list_window_lengths(entry: IngredientEntry, max_length: int) -> list[int]:
    """Return lengths in days: short ones for a sudden outbreak, and long ones for a slow one."""
    lengths = {ceil(max_length / divisor) for divisor in (4, 2, 1)}
    # In a quiet region, all the reports of one day can name a staple by chance.
    return sorted(lengths if entry.is_staple else {1, *lengths})


def _iter_windows(day: int, counts: Counter[int], lengths: list[int]) -> Iterator[range]:
    """Yield the ranges of days that contain `day` and end on a day with a report.

    Ranges that end after `day` are included, because a report that arrives late may complete them.
    """
    for length in lengths:
        for last_day in range(day, day + length):
            if counts.get(last_day):
                yield range(last_day - length + 1, last_day + 1)


def _sum_capped_counts(merchant_counts: Counter[str]) -> int:
    """Return the report count of two or more merchants, without any one's own outbreak."""
    _, (_, second_highest) = merchant_counts.most_common(2)
    cap = min(second_highest, MAX_MERCHANT_FOOD_REPORTS)
    return sum(min(count, cap) for count in merchant_counts.values())


def _compute_p_value(
    entry: IngredientEntry, share: BetaShare, other_count: int, settings: Settings, count: int
) -> float:
    """Return the adjusted p-value of `count` reports, beside `other_count` for other foods."""
    # In a large region, a slight excess can be improbable and still not matter. Odds, unlike a
    # share, can be several times their usual value for the commonest food too.
    if count < settings.least_excess * share.odds * other_count:
        return 1
    p_value = share.compute_p_value(count, count + other_count)
    for _ in range(count, _FULL_EVIDENCE_COUNT):
        p_value *= _MISSING_REPORT_FACTOR
    return p_value * _STAPLE_FACTOR if entry.is_staple else p_value
