"""The daily counts of a batch's new comments, in total and up to any index in the batch."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import itemgetter

from foodsignal.alerts.daily_counts import Subject, list_comment_subjects, to_day_number
from foodsignal_schemas.messages import Comment


class BatchComments:
    def __init__(self, comments: Iterable[tuple[int, Comment, datetime]] = ()) -> None:
        """Take each new comment with its index in the batch and its time, in order of index."""
        # The index and the day number of each comment.
        self._entries: defaultdict[Subject, list[tuple[int, int]]] = defaultdict(list)
        for index, comment, at in comments:
            entry = index, to_day_number(at)
            for subject in list_comment_subjects(comment):
                self._entries[subject].append(entry)

    def count_by_day(self) -> dict[tuple[Subject, int], int]:
        """Return the number of comments by subject and day number."""
        counts: defaultdict[tuple[Subject, int], int] = defaultdict(int)
        for subject, entries in self._entries.items():
            for _, day in entries:
                counts[subject, day] += 1
        return counts

    def iter_days(self, subject: Subject, after: int, through: int | None = None) -> Iterator[int]:
        """Yield the day of each comment about `subject` whose index is in (`after`, `through`]."""
        entries = self._entries.get(subject, [])
        start = bisect_right(entries, after, key=itemgetter(0))
        stop = None if through is None else bisect_right(entries, through, key=itemgetter(0))
        return map(itemgetter(1), entries[start:stop])
