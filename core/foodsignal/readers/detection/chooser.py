"""The state of one table's detection: which column each field has, and which are unused."""

from collections.abc import Callable

from foodsignal.readers.column_values import Column
from foodsignal.readers.columns import get_alias_rank
from foodsignal.readers.layout import Layout
from foodsignal.readers.options import ReadOptions

_TRAINING_FIELDS = ("label", "hazards", "evidence", "sample_weight")
# Only whole comments have these. A text to classify stays verbatim, for its evidence offsets.
_COMMENT_ONLY_FIELDS = ("title", "translation", "extra_text", "tags")


class ColumnChooser:
    """Gives fields their columns, one at a time. Each column is chosen for at most one field."""

    def __init__(
        self, layout: Layout, columns: list[Column], options: ReadOptions, *, is_complete: bool
    ) -> None:
        self.layout = layout
        self.columns = columns
        self.options = options
        self.is_complete = is_complete
        self.unused = list(columns)
        self.chosen: dict[str, Column] = {}
        ignored = _TRAINING_FIELDS if options.reads_comments else _COMMENT_ONLY_FIELDS
        self._closed_fields = {*options.columns, *ignored}

    def assign_column(self, field_name: str, column: Column) -> None:
        self.chosen[field_name] = column
        if column in self.unused:
            self.unused.remove(column)

    def is_open(self, field_name: str) -> bool:
        return field_name not in self.chosen and field_name not in self._closed_fields

    def choose_column(
        self,
        field_name: str,
        is_candidate: Callable[[Column], object],
        score: Callable[[Column], tuple[float, ...]] = lambda column: (-len(column.name.words),),
    ) -> None:
        """Give an open field its best unused candidate: by default, the one with fewest words."""
        if self.is_open(field_name) and (candidates := list(filter(is_candidate, self.unused))):
            self.assign_column(field_name, max(candidates, key=score))

    def choose_by_words(
        self,
        field_name: str,
        *required: str,
        excluded: str,
        check: Callable[[Column], object] = lambda column: column.values,
    ) -> None:
        """Choose a column whose name has a concept of each `required` group and none `excluded`."""
        self.choose_column(
            field_name,
            lambda column: (
                all(map(column.name.has_any, required))
                and not column.name.has_any(excluded)
                and check(column)
            ),
        )

    def choose_alias(self, field_name: str) -> None:
        self.choose_column(
            field_name,
            lambda column: get_alias_rank(field_name, column.header),
            lambda column: (get_alias_rank(field_name, column.header),),
        )
