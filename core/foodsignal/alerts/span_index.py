"""An index that counts the distinct reports in any time span by binary search."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from operator import itemgetter
from typing import NamedTuple

from foodsignal.alerts.reports import DedupKey, Report
from foodsignal_schemas.messages import CommentKey

type _SortKey = tuple[datetime, CommentKey]

_get_time = itemgetter(0)


class SpanCounts(NamedTuple):
    distinct_count: int
    repeat_count: int


class SpanIndex:
    """A set of reports, queried by closed intervals of length `span`.

    A report's predecessor is the latest earlier report with the same author or text, at most
    `span` before it. A report is a repeat in an interval that also contains its predecessor.
    """

    def __init__(self, span: timedelta) -> None:
        self._span = span
        self._reports: dict[CommentKey, Report] = {}
        self._sort_keys: list[_SortKey] = []
        self._sort_keys_by_dedup_key: defaultdict[DedupKey, list[_SortKey]] = defaultdict(list)
        self._predecessor_time_by_key: dict[CommentKey, datetime] = {}
        # For the reports with a predecessor: their times, and their predecessors' times, sorted.
        self._repeat_times: list[datetime] = []
        self._predecessor_times: list[datetime] = []
        # The times of the reports with `time_is_approximate`, sorted.
        self._approximate_times: list[datetime] = []

    def add_report(self, report: Report) -> None:
        """Insert `report`, replacing any report with the same key."""
        self.discard_report(report.key)
        self._reports[report.key] = report
        insort(self._sort_keys, report.sort_key)
        if report.time_is_approximate:
            insort(self._approximate_times, report.at)
        for dedup_key in report.dedup_keys:
            insort(self._sort_keys_by_dedup_key[dedup_key], report.sort_key)
        self._set_predecessor(report)
        self._update_successors(report)

    def discard_report(self, key: CommentKey) -> None:
        """Remove the report with `key`, if there is one."""
        if not (report := self._reports.pop(key, None)):
            return
        _remove_sorted(self._sort_keys, report.sort_key)
        if report.time_is_approximate:
            _remove_sorted(self._approximate_times, report.at)
        for dedup_key in report.dedup_keys:
            _remove_sorted(self._sort_keys_by_dedup_key[dedup_key], report.sort_key)
        self._clear_predecessor(report)
        self._update_successors(report)

    def is_repeat(self, report: Report, end: datetime) -> bool:
        """Return whether `report` has a predecessor in the span that ends at `end`."""
        predecessor_time = self._predecessor_time_by_key.get(report.key)
        return predecessor_time is not None and predecessor_time >= end - self._span

    def is_repeat_within_hour(self, report: Report) -> bool:
        """Return whether `report` has a predecessor in the same clock hour."""
        predecessor_time = self._predecessor_time_by_key.get(report.key)
        hour_start = report.at.replace(minute=0, second=0, microsecond=0)
        return predecessor_time is not None and predecessor_time >= hour_start

    def count_reports(self, end: datetime) -> SpanCounts:
        """Return the numbers of distinct reports and of repeats in the span that ends at `end`."""
        start = end - self._span
        # A predecessor before `start` implies a repeat before `end`, so the subtraction is exact.
        repeat_count = bisect_right(self._repeat_times, end)
        repeat_count -= bisect_left(self._predecessor_times, start)
        return SpanCounts(len(self._find_indices(start, end)) - repeat_count, repeat_count)

    def iter_distinct(self, end: datetime) -> Iterator[Report]:
        """Yield the distinct reports in the span that ends at `end`, newest first."""
        start = end - self._span
        for index in reversed(self._find_indices(start, end)):
            key = self._sort_keys[index][1]
            predecessor_time = self._predecessor_time_by_key.get(key)
            if predecessor_time is None or predecessor_time < start:
                yield self._reports[key]

    def has_approximate_time(self, end: datetime) -> bool:
        """Return whether a report in the span that ends at `end` has an approximate time."""
        times = self._approximate_times
        return bisect_left(times, end - self._span) < bisect_right(times, end)

    def get_first_time(self, end: datetime) -> datetime:
        """Return the time of the earliest report in the non-empty span that ends at `end`."""
        return self._sort_keys[self._find_indices(end - self._span, end).start][0]

    def sample_times(self, start: datetime, end: datetime, max_count: int) -> list[datetime]:
        """Return up to `max_count` evenly spaced report times in [start, end], newest first."""
        indices = self._find_indices(start, end)
        step = len(indices) // max_count + 1
        sample = indices[::-step]
        return list(dict.fromkeys(self._sort_keys[index][0] for index in sample))

    def _find_indices(self, start: datetime, end: datetime) -> range:
        return range(
            bisect_left(self._sort_keys, start, key=_get_time),
            bisect_right(self._sort_keys, end, key=_get_time),
        )

    def _set_predecessor(self, report: Report) -> None:
        earlier_times = []
        for dedup_key in report.dedup_keys:
            sort_keys = self._sort_keys_by_dedup_key[dedup_key]
            if index := bisect_left(sort_keys, report.sort_key):
                earlier_times.append(_get_time(sort_keys[index - 1]))
        predecessor_time = max(earlier_times, default=None)
        if predecessor_time and report.at - predecessor_time <= self._span:
            self._predecessor_time_by_key[report.key] = predecessor_time
            insort(self._repeat_times, report.at)
            insort(self._predecessor_times, predecessor_time)

    def _clear_predecessor(self, report: Report) -> None:
        if predecessor_time := self._predecessor_time_by_key.pop(report.key, None):
            _remove_sorted(self._repeat_times, report.at)
            _remove_sorted(self._predecessor_times, predecessor_time)

    def _update_successors(self, report: Report) -> None:
        for dedup_key in report.dedup_keys:
            sort_keys = self._sort_keys_by_dedup_key[dedup_key]
            index = bisect_right(sort_keys, report.sort_key)
            if index < len(sort_keys):
                successor = self._reports[sort_keys[index][1]]
                self._clear_predecessor(successor)
                self._set_predecessor(successor)


def _remove_sorted[T: (datetime, _SortKey)](values: list[T], value: T) -> None:
    del values[bisect_left(values, value)]
