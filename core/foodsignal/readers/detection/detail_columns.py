"""Choosing the columns of a review's ids, address, region, URL and rating."""

from foodsignal.readers.detection.chooser import ColumnChooser
from foodsignal_schemas.translatable import Translatable

_MIN_TEXTS_PER_REPEATED_ID = 4


def choose_ids(chooser: ColumnChooser) -> None:
    """Choose the ids of the review, the order and the author."""
    chooser.choose_column(
        "id",
        lambda column: (
            (
                column.name.has_only("id")
                or (column.name.has_any("review") and column.name.has_any("id number"))
            )
            and not column.name.has_any("author merchant order reply count item attribute")
            and "asin" not in column.name.words
            and column.is_nearly_unique
            and not (column.name.has_any("number") and column.name.words[-1].endswith("s"))
        ),
    )
    _discard_repeated_id(chooser)
    chooser.choose_by_words("order_id", "order", "id number", excluded="count time item")
    not_author = "reply media url count attribute time address region location rating body"
    chooser.choose_by_words("author_id", "author", "id", excluded=f"{not_author} order")
    chooser.choose_column(
        "author_id",
        lambda column: (
            column.name.has_any("author")
            and (column.name.has_any("name title") or column.name.has_only("author"))
            and not column.name.has_any(f"{not_author} merchant")
            and column.has_words
        ),
    )


def _discard_repeated_id(chooser: ColumnChooser) -> None:
    """Ignore an id column whose few values would make different reviews edits of each other."""
    id_column = chooser.chosen.get("id")
    text_column = chooser.chosen.get("text")
    if not id_column or not text_column or "id" in chooser.options.columns:
        return
    is_standard = id_column.header == "id" and text_column.header == "text"
    if is_standard or "updated_at" in chooser.chosen:
        return
    pairs = {pair for pair in zip(id_column.cells, text_column.cells, strict=True) if all(pair)}
    if id_column.values and len(pairs) >= _MIN_TEXTS_PER_REPEATED_ID * id_column.distinct_count:
        del chooser.chosen["id"]
        chooser.layout.warnings.append(
            Translatable(
                "Column {column!r} is not used as the id, because different texts share one "
                "value in it.",
                column=id_column.header,
            )
        )


def choose_details(chooser: ColumnChooser) -> None:
    """Choose the address, the region, the URL and the rating."""
    not_place = "author reply order other_event attribute url id"
    chooser.choose_by_words("address", "address", excluded=f"{not_place} region")
    chooser.choose_by_words("region", "region", excluded=not_place)
    chooser.choose_column(
        "url",
        lambda column: (
            column.name.has_any("url")
            and not column.name.has_any("author reply media")
            and (column.name.has_any("review") or not column.name.has_any("merchant item"))
            and column.has_urls
        ),
        lambda column: (column.name.has_any("review"), -len(column.name.words)),
    )
    chooser.choose_by_words(
        "rating",
        "rating",
        excluded="count merchant author id time",
        check=lambda column: column.has_numbers,
    )
