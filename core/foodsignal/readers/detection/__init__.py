"""Choosing the column of each field, by the columns' names and a sample of their values.

The user's mapping comes first, then a well-known name unless the values contradict it, then the
words of a name together with the values, and last the values alone.
"""

from collections.abc import Sequence

from foodsignal.readers.column_values import Column
from foodsignal.readers.columns import FIELDS, normalize_name
from foodsignal.readers.detection.chooser import ColumnChooser
from foodsignal.readers.detection.detail_columns import choose_details, choose_ids
from foodsignal.readers.detection.merchant_columns import MERCHANT_FIELDS, choose_merchant
from foodsignal.readers.detection.text_columns import choose_text, choose_text_parts
from foodsignal.readers.detection.time_columns import choose_times
from foodsignal.readers.layout import Layout
from foodsignal.readers.options import ReadOptions

_PREVIEW_ROW_COUNT = 5
# These have their own function, which also weighs the aliases.
_CHECKED_FIELDS = ("text", "created_at", "title")


def detect_layout(
    names: list[str], rows: Sequence[Sequence[str]], options: ReadOptions, *, is_complete: bool
) -> Layout:
    """Choose the columns from the sample `rows`. `is_complete` means that there are no others."""
    columns = [
        Column(index, name, [row[index] for row in rows]) for index, name in enumerate(names)
    ]
    sample_rows = [list(row[: len(names)]) for row in rows[:_PREVIEW_ROW_COUNT]]
    layout = Layout(names, {}, sample_rows)
    chooser = ColumnChooser(layout, columns, options, is_complete=is_complete)
    _choose_mapped_columns(chooser)
    _choose_aliases(chooser)
    choose_text(chooser)
    choose_times(chooser)
    if options.reads_comments:
        choose_ids(chooser)
        choose_details(chooser)
        choose_merchant(chooser)
        choose_text_parts(chooser)
    chosen = chooser.chosen
    if "merchant_name" in chosen and not options.columns.get("merchant_id"):
        chosen.setdefault("merchant_id", chosen["merchant_name"])
    if options.merchant:
        for name in MERCHANT_FIELDS:
            chosen.pop(name, None)
    layout.indexes = {name: column.index for name, column in chosen.items()}
    return layout


def _choose_mapped_columns(chooser: ColumnChooser) -> None:
    for field_name, header in chooser.options.columns.items():
        matches = [column for column in chooser.columns if column.header == header] or [
            column
            for column in chooser.columns
            if normalize_name(column.header) == normalize_name(header)
        ]
        if header and matches:
            chooser.assign_column(field_name, matches[0])


def _choose_aliases(chooser: ColumnChooser) -> None:
    for field_name in FIELDS:
        if field_name not in _CHECKED_FIELDS:
            chooser.choose_alias(field_name)
