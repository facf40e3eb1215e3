"""Choosing the columns of the times at which a review was written, edited and retrieved."""

from collections.abc import Callable

from foodsignal.readers.column_values import Column
from foodsignal.readers.columns import get_alias_rank
from foodsignal.readers.detection.chooser import ColumnChooser


def choose_times(chooser: ColumnChooser) -> None:
    """Choose the retrieval, edit and creation times, and a time of day apart from its date."""

    def has_dates(column: Column) -> bool:
        return column.has_dates

    chooser.choose_by_words("retrieved_at", "retrieved", excluded="", check=has_dates)
    chooser.choose_by_words(
        "updated_at", "updated", excluded="reply author merchant order", check=has_dates
    )

    def rank_name(column: Column) -> int:
        """Return 3 for the time of the review, 2 for any time, 1 for another event's time."""
        name = column.name
        if get_alias_rank("created_at", column.header):
            return 3
        is_of_other_entity = name.has_any("author merchant") and not name.has_any("review")
        if name.has_any("reply updated retrieved id count") or is_of_other_entity:
            return 0
        if not name.has_any("time created"):
            return 0
        if name.has_any("other_event order"):
            return 1
        return 3 if name.has_any("review created rating") else 2

    def score_date_column(column: Column) -> tuple[float, ...]:
        return (
            rank_name(column),
            not column.has_ambiguous_dates,
            get_alias_rank("created_at", column.header),
            len(column.values),
        )

    # In order of preference. An unreadable column still tells the user which one was meant.
    conditions: list[Callable[[Column], object]] = [
        lambda column: rank_name(column) > 1 and column.has_dates,
        lambda column: rank_name(column) > 1 and column.has_approximate_dates,
        lambda column: rank_name(column) and column.has_dates,
        lambda column: get_alias_rank("created_at", column.header) and not column.has_times_of_day,
        lambda column: (
            chooser.options.reads_comments
            and not column.name.concepts
            and not column.has_numbers
            and not column.has_prose
            and column.has_approximate_dates
        ),
    ]
    for condition in conditions:
        chooser.choose_column("created_at", condition, score_date_column)
    if date := chooser.chosen.get("created_at"):
        # "Order time" does not belong to "Review date".
        chooser.choose_column(
            "time_of_day",
            lambda column: (
                column.name.has_any("time")
                and column.name.concepts <= date.name.concepts | {"time", "review", "created"}
                and column.has_times_of_day
            ),
        )
