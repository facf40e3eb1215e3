"""Choosing the columns of the text, and of the title, translation and tags that go with it."""

from foodsignal.readers.column_names import is_other_than_text, is_text_name
from foodsignal.readers.column_values import Column
from foodsignal.readers.columns import get_alias_rank
from foodsignal.readers.detection.chooser import ColumnChooser


def choose_text(chooser: ColumnChooser) -> None:
    """Choose the text column by its name, or else as the only prose; otherwise suggest one."""

    def is_named(column: Column) -> bool:
        if get_alias_rank("text", column.header):
            return column.header == "text" or not column.has_numbers
        # The first rows may all be ratings without text.
        may_be_text = (column.has_words and not column.has_dates) or not column.values
        return is_text_name(column.name) and may_be_text

    def score_text_column(column: Column) -> tuple[float, ...]:
        return (
            column.header == "text" and bool(column.values),
            column.has_prose,
            bool(column.values),
            get_alias_rank("text", column.header),
            column.name.has_any("review") and not column.name.has_any("continuation"),
            column.mean_word_count * len(column.values),
        )

    if "text" not in chooser.options.required_fields:
        chooser.choose_alias("text")
    if "text" not in chooser.options.required_fields or not chooser.is_open("text"):
        return
    prose = _find_prose_columns(chooser)
    named = list(filter(is_named, chooser.unused))
    # A column such as "Complaint" may hold only a category, and the text be elsewhere.
    is_convincing = any(c.has_prose or get_alias_rank("text", c.header) for c in named)
    if named and (is_convincing or not prose):
        chooser.assign_column("text", max(named, key=score_text_column))
    elif len(prose) == 1:
        chooser.assign_column("text", prose[0])
        chooser.layout.is_text_guessed = True
    elif candidates := prose or [column for column in chooser.unused if column.has_words]:
        likeliest = max(candidates, key=lambda column: column.mean_word_count)
        chooser.layout.suggestions["text"] = likeliest.header
        chooser.unused.remove(likeliest)


def choose_text_parts(chooser: ColumnChooser) -> None:
    """Choose the columns that are read with the text, and list the prose that stays unread."""

    def has_words(column: Column) -> bool:
        return column.has_words

    not_customer = "reply merchant author item attribute id url media count"
    chooser.choose_alias("title")
    chooser.choose_by_words(
        "title", "title", excluded=f"{not_customer} translation", check=has_words
    )
    chooser.choose_column(
        "translation",
        lambda column: (
            column.name.has_any("translation")
            and not column.name.has_any(f"{not_customer} title")
            # A file may have no translated review among its first rows.
            and (column.has_words or not column.values)
        ),
        lambda column: (column.name.has_any("review body"), column.mean_word_count),
    )
    chooser.choose_by_words("tags", "tag", excluded=f"{not_customer} time", check=has_words)
    text = chooser.chosen.get("text")
    is_text_certain = text and get_alias_rank("text", text.header)
    chooser.choose_column(
        "extra_text",
        lambda column: (
            is_text_name(column.name)
            and (
                (column.has_words or not column.values)
                if column.name.has_any("continuation")
                else column.has_prose and not is_text_certain
            )
        ),
        lambda column: (column.mean_word_count * len(column.values),),
    )
    chooser.layout.unused_prose_names = [column.header for column in _find_prose_columns(chooser)]


def _find_prose_columns(chooser: ColumnChooser) -> list[Column]:
    return [c for c in chooser.unused if not is_other_than_text(c.name) and c.has_prose]
