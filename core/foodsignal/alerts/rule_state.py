"""What the rules read: the stored counts and reports, plus the batch up to the current comment.

A rule reads the same values at any batch size. Only the counts of new comments are written before
the batch ends.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Literal, NamedTuple

from foodsignal.alerts.batch_comments import BatchComments
from foodsignal.alerts.daily_counts import (
    CountKind,
    DailyCounts,
    Subject,
    create_daily_counts,
    get_day_start,
    list_comment_subjects,
    list_count_kinds,
    list_report_subjects,
    to_day_number,
)
from foodsignal.alerts.food_subjects import get_food_subjects, get_region_subject
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.alerts.span_index import SpanIndex
from foodsignal_schemas.messages import Comment, CommentKey

# The amounts to add to one subject's counts, by kind and day number.
type _CountChanges = dict[tuple[CountKind, int], int]

# How many of one merchant's reports in a day count for its platform. Review spam at one merchant
# must not raise the rate that is expected of all.
_MAX_DAILY_REPORTS_FOR_PLATFORM = 5
# How many of one merchant's reports count for a food. One kitchen's outbreak is not the food's.
MAX_MERCHANT_FOOD_REPORTS = 2


@dataclass(slots=True)
class _CachedCounts:
    days: range
    counts: DailyCounts
    # The index of the batch's last comment that `counts` includes.
    batch_index: int


class IndexKey(NamedTuple):
    """Which of a subject's reports a `SpanIndex` contains, and the length of its spans."""

    kind: CountKind
    span: timedelta
    exact_times_only: bool

    def includes_report(self, report: Report) -> bool:
        if self.exact_times_only and report.time_is_approximate:
            return False
        return self.kind in list_count_kinds(report)


class _CachedReports:
    """One subject's active reports: those of `loaded_days`, and those that the batch added."""

    def __init__(self) -> None:
        self.loaded_days: set[int] = set()
        self.has_all_days = False
        self._reports: dict[CommentKey, Report] = {}
        self._indexes: dict[IndexKey, SpanIndex] = {}

    def add_report(self, report: Report) -> None:
        self._reports[report.key] = report
        for index_key, index in self._indexes.items():
            if index_key.includes_report(report):
                index.add_report(report)

    def discard_report(self, key: CommentKey) -> None:
        self._reports.pop(key, None)
        for index in self._indexes.values():
            index.discard_report(key)

    def get_index(self, index_key: IndexKey) -> SpanIndex:
        """Return the index for `index_key`, building it on first use."""
        if index_key not in self._indexes:
            index = SpanIndex(index_key.span)
            for report in filter(index_key.includes_report, self._reports.values()):
                index.add_report(report)
            self._indexes[index_key] = index
        return self._indexes[index_key]


class RuleState:
    """A write-back cache over `store`, for one transaction."""

    def __init__(self, store: RuleStateStore) -> None:
        self._store = store
        # What `save_changes` writes.
        self.changed_reports: dict[CommentKey, Report] = {}
        self._count_changes: defaultdict[Subject, _CountChanges] = defaultdict(dict)
        # What was read, with those changes applied.
        self._counts: dict[Subject, _CachedCounts] = {}
        self._reports: defaultdict[Subject, _CachedReports] = defaultdict(_CachedReports)
        self._batch_comments = BatchComments()
        # The index of the batch's current comment. Later comments are hidden from the rules.
        self.batch_index = -1

    def store_comment_counts(self, batch_comments: BatchComments) -> None:
        """Write the counts of the batch's new comments. Call it first, before any lock is taken.

        It is the largest write, so other workers must not wait for it.
        """
        self._batch_comments = batch_comments
        self._store.add_counts(
            (subject, day, "comments", count)
            for (subject, day), count in batch_comments.count_by_day().items()
        )

    def load_counts(self, subjects: Collection[Subject], days: range) -> None:
        """Cache the counts of `subjects` on `days`, with one statement."""
        stored_counts = self._store.load_daily_counts(subjects, days)
        for subject in subjects:
            counts = stored_counts.get(subject) or create_daily_counts()
            for (kind, day), change in self._count_changes.get(subject, {}).items():
                counts[kind][day] += change
            counts["comments"].subtract(self._batch_comments.iter_days(subject, self.batch_index))
            self._counts[subject] = _CachedCounts(days, counts, self.batch_index)

    def set_all_reports(self, subject: Subject, reports: Iterable[Report]) -> None:
        """Use the active ones of `reports` as all the reports about `subject`, without a query."""
        cached = self._reports[subject] = _CachedReports()
        cached.has_all_days = True
        for report in reports:
            if report.is_active:
                cached.add_report(report)

    def get_daily_counts(self, subject: Subject, days: range) -> DailyCounts:
        """Return counts that are complete for `days`. They may include other days."""
        cached = self._counts.get(subject)
        if cached is None:
            self.load_counts([subject], days)
        elif days.start < cached.days.start or days.stop > cached.days.stop:
            start = min(days.start, cached.days.start)
            stop = max(days.stop, cached.days.stop)
            self.load_counts([subject], range(start, stop))

        cached = self._counts[subject]
        if cached.batch_index < self.batch_index:
            new_days = self._batch_comments.iter_days(subject, cached.batch_index, self.batch_index)
            cached.counts["comments"].update(new_days)
            cached.batch_index = self.batch_index
        return cached.counts

    def get_index(self, subject: Subject, index_key: IndexKey, days: range) -> SpanIndex:
        """Return an index of the active reports about `subject` that is complete for `days`.

        Each stored report is read at most once for a subject in a batch.
        """
        cached = self._reports[subject]
        for is_loaded, group in groupby(days, key=lambda day: day in cached.loaded_days):
            if not is_loaded and not cached.has_all_days:
                missing_days = list(group)
                self._load_reports(subject, range(missing_days[0], missing_days[-1] + 1))
        return cached.get_index(index_key)

    def get_day_index(
        self, subject: Subject, kind: CountKind, days: range, *, exact_times_only: bool
    ) -> tuple[SpanIndex, datetime]:
        """Return an index of the reports about `subject`, and the end of its span of `days`."""
        span = timedelta(days=len(days)) - timedelta.resolution
        index = self.get_index(subject, IndexKey(kind, span, exact_times_only), days)
        return index, get_day_start(days.start) + span

    def add_count(self, subject: Subject, kind: CountKind, day: int, change: int) -> None:
        changes = self._count_changes[subject]
        changes[kind, day] = changes.get((kind, day), 0) + change
        if cached := self._counts.get(subject):
            cached.counts[kind][day] += change

    def count_comment(self, comment: Comment, at: datetime, change: Literal[1, -1] = 1) -> None:
        day = to_day_number(at)
        for subject in list_comment_subjects(comment):
            self.add_count(subject, "comments", day, change)

    def apply_report(self, report: Report, change: Literal[1, -1]) -> None:
        """Record `report` as changed, and add it to the counts (+1) or remove it from them (-1)."""
        self.changed_reports[report.key] = report
        merchant, *groups, platform = list_report_subjects(report)
        food_subjects = get_food_subjects(report)
        day = to_day_number(report.at)
        merchant_counts = self.get_daily_counts(merchant, range(day, day + 1))

        def count_for_merchant(kind: CountKind) -> int:
            """Apply `change`, and return the merchant's count for the day with `report` in it."""
            self.add_count(merchant, kind, day, change)
            return merchant_counts[kind][day] - min(change, 0)

        for kind in list_count_kinds(report):
            if count_for_merchant(kind) <= _MAX_DAILY_REPORTS_FOR_PLATFORM:
                self.add_count(platform, kind, day, change)
            for group in groups:
                self.add_count(group, kind, day, change)
        if food_subjects and count_for_merchant("foods") <= MAX_MERCHANT_FOOD_REPORTS:
            self.add_count(get_region_subject(report), "illness", day, change)
        for ingredient, subject in food_subjects.items():
            if count_for_merchant(ingredient) <= MAX_MERCHANT_FOOD_REPORTS:
                self.add_count(subject, "illness", day, change)

        for subject in (merchant, *groups, *food_subjects.values()):
            if change > 0:
                self._reports[subject].add_report(report)
            else:
                self._reports[subject].discard_report(report.key)

    def save_changes(self) -> None:
        self._store.save_reports(self.changed_reports.values())
        self._store.add_counts(
            (subject, day, kind, change)
            for subject, changes in self._count_changes.items()
            for (kind, day), change in changes.items()
        )

    def _load_reports(self, subject: Subject, days: range) -> None:
        cached = self._reports[subject]
        cached.loaded_days.update(days)
        for report in self._store.load_subject_reports(subject, days):
            if report.is_active and report.key not in self.changed_reports:
                cached.add_report(report)
