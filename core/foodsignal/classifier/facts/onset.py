"""The delay from eating to falling ill."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from foodsignal.classifier.facts.context import CLAUSE, SENTENCE, ReportText, get_window_size
from foodsignal.classifier.facts.lexicon import Mention, has_term
from foodsignal.classifier.facts.numbers import parse_first_number

_HOURS_BY_TIME_PHRASE = {"that_night": 6.0, "next_day": 24.0, "third_day": 48.0, "today": 24.0}
_HOURS_BY_UNIT = {"minute": 1 / 60, "hour": 1.0, "day": 24.0}


def find_onset_hours(report: ReportText, harms: Sequence[Mention]) -> float | None:
    """Return the hours from eating to the first of `harms`, by the most exact statement of it."""
    if not harms:
        return None
    harm_starts = [harm.start for harm in harms]
    times = report.find_mentions("delay", "clock_time", *_HOURS_BY_TIME_PHRASE)
    onsets = [time for time in times if _is_onset(report, time, harm_starts)]
    for onset in onsets:
        if onset.list_name == "delay":
            return _parse_delay(onset.phrase)
    clock_times = (time for time in times if time.list_name == "clock_time")
    for meal, onset in pairwise(clock_times):
        if onset in onsets and meal.start < harm_starts[0]:
            return _compute_clock_difference(meal.phrase, onset.phrase)
    for onset in onsets:
        if onset.list_name == "today" and not _is_meal_yesterday(report, onset, harm_starts[0]):
            continue
        if onset.list_name in _HOURS_BY_TIME_PHRASE:
            return _HOURS_BY_TIME_PHRASE[onset.list_name]
        if has_term(onset.phrase, "night_hour"):
            return _HOURS_BY_TIME_PHRASE["that_night"]
    return None


def _is_onset(report: ReportText, time: Mention, harm_starts: Sequence[int]) -> bool:
    """Return whether `time` dates the start of the illness, rather than another event."""

    def has_harm_between(start: int, end: int) -> bool:
        return bisect_left(harm_starts, start) < bisect_left(harm_starts, end)

    if has_term(time.phrase, "onset_label"):
        return True
    clause_start, clause_end = report.get_span_around(time, CLAUSE)
    if has_term(report.text[clause_start:clause_end], "other_event"):
        return False
    is_since_meal = (
        has_term(time.phrase, "meal")
        or report.is_followed_by(time, "meal")
        or report.is_preceded_by(time, "onset_label")
    )
    if has_harm_between(clause_start, time.start):
        # Chinese puts a time before its verb, so a time after the harm dates the next event.
        return time.phrase.isascii()
    if has_harm_between(time.start - len(report.get_text_before(time, SENTENCE)), time.start):
        return is_since_meal
    if has_harm_between(time.end, time.end + len(report.get_text_after(time, SENTENCE)) + 1):
        return True
    is_before_illness = time.end <= harm_starts[0] <= time.end + get_window_size(time)
    return time.list_name == "delay" and (is_before_illness or is_since_meal)


def _is_meal_yesterday(report: ReportText, today: Mention, illness_start: int) -> bool:
    days = report.find_mentions("yesterday")
    return bool(days) and days[0].start < today.start < illness_start


def _parse_delay(phrase: str) -> float:
    unit_hours = (hours for name, hours in _HOURS_BY_UNIT.items() if has_term(phrase, name))
    count = parse_first_number(phrase)
    if has_term(phrase, "and_a_half"):
        count = (count or 1) + 0.5
    elif has_term(phrase, "half"):
        count = 0.5
    return round((count or 1) * next(unit_hours, 1.0), 2)


def _compute_clock_difference(meal: str, onset: str) -> float | None:
    """Return the hours between two times of day, assuming the shortest positive difference."""
    # Without a marker such as "pm" or 下午, an hour is known only modulo 12.
    period = 24 if has_term(meal, "day_half") and has_term(onset, "day_half") else 12
    return round((_parse_clock_time(onset) - _parse_clock_time(meal)) % period, 2) or None


def _parse_clock_time(phrase: str) -> float:
    hour_text, _, minute_text = phrase.partition(":")
    hour = (parse_first_number(hour_text) or 0) % 12 + (parse_first_number(minute_text) or 0) / 60
    if phrase.endswith("半"):
        hour += 0.5
    return hour + 12 if has_term(phrase, "after_noon") else hour
