"""Choosing the columns of the merchant's id, name and branch."""

import re
from functools import partial

from foodsignal.readers.column_values import Column
from foodsignal.readers.detection.chooser import ColumnChooser
from foodsignal.readers.merchants import REVIEW_RESOURCE
from foodsignal_schemas.identifiers import normalize_author_id

MERCHANT_FIELDS = ("merchant_id", "merchant_name")

_MAX_NAME_WORDS = 12
_SMALL_SAMPLE_SIZE = 20
_NOT_MERCHANT = "author reply body tag address region url rating media count attribute order item"


def choose_merchant(chooser: ColumnChooser) -> None:
    """Choose the merchant's columns, or suggest one, or mark the table as about one merchant."""
    if not chooser.options.columns.get("merchant_id"):
        chooser.choose_column(
            "merchant_name",
            lambda column: (
                column.name.has_any("merchant location")
                and not column.name.has_any(f"{_NOT_MERCHANT} id number")
                and (column.name.has_any("name title") or _is_bare_merchant_name(column))
                and _has_labels(column)
            ),
        )
    name = chooser.chosen.get("merchant_name")
    chooser.choose_by_words(
        "merchant_id",
        "merchant location",
        "id number",
        excluded=f"{_NOT_MERCHANT} review time",
        # An id identifies a merchant only if it is about as specific as the name.
        check=lambda column: column.distinct_count * 2 > (name.distinct_count if name else 0),
    )
    if "merchant_id" in chooser.chosen:
        chooser.choose_column("merchant_name", partial(_is_name_of_merchant_id, chooser))
    else:
        chooser.choose_column("merchant_name", _is_generic_merchant_name)
    if not _has_merchant(chooser):
        chooser.choose_column("merchant_id", _has_review_resources)
    if _has_merchant(chooser):
        # Beside a chain's name, "Branch" or a street in "Location" tells its places apart.
        chooser.choose_column("address", _is_branch)
    elif candidates := list(filter(partial(_may_hold_merchants, chooser), chooser.unused)):
        likeliest = max(candidates, key=lambda c: (c.has_proper_names, -c.distinct_count))
        chooser.layout.suggestions["merchant_id"] = likeliest.header
    else:
        chooser.layout.is_about_one_merchant = bool(chooser.columns)


def _has_merchant(chooser: ColumnChooser) -> bool:
    return any(name in chooser.chosen for name in MERCHANT_FIELDS)


def _is_name_of_merchant_id(chooser: ColumnChooser, column: Column) -> bool:
    """Return whether a column such as `title` has one value for each repeated merchant id."""
    if not _is_generic_name(column) or not _has_labels(column):
        return False
    id_column = chooser.chosen["merchant_id"]
    pairs = set(zip(id_column.cells, column.cells, strict=True))
    return len(pairs) == id_column.distinct_count < len(id_column.values)


def _may_hold_merchants(chooser: ColumnChooser, column: Column) -> bool:
    """Return whether taking the whole file for one merchant might merge this column's."""
    is_constant = chooser.is_complete and column.distinct_count == 1
    if is_constant or not _has_labels(column) or column.name.has_any(f"{_NOT_MERCHANT} time"):
        return False
    if _is_generic_name(column):
        if column.name.has_any("title"):
            return column.has_proper_names and not column.name.has_only("title")
        return "author_id" in chooser.chosen or "address" in chooser.chosen
    if column.name.has_any("merchant"):
        return True
    if column.name.has_any("review title translation continuation other_event"):
        return False
    is_code = max(map(len, column.values)) <= 2 and "".join(column.values).isalpha()
    if (is_code and "".join(column.values).isascii()) or column.has_prose:
        return False
    # Values such as "2 hari lalu" or "3 reviews" are quantities.
    quantity_count = sum(value.split()[0].isdecimal() for value in column.values)
    if quantity_count * 2 >= len(column.values):
        return False
    return not column.is_nearly_unique or column.has_proper_names


def _has_labels(column: Column) -> bool:
    """Return whether the values are short words, as names are."""
    return (
        column.has_words
        and column.mean_word_count <= _MAX_NAME_WORDS
        and not column.has_dates
        and not column.has_times_of_day
        and not _has_review_resources(column)
    )


def _is_bare_merchant_name(column: Column) -> bool:
    """Return whether the name is like "Outlet" or "Which restaurant did you visit?"."""
    name = column.name
    is_question = "which" in name.words or column.header.rstrip().endswith("?")
    return name.has_any("merchant") and (name.has_only("merchant location") or is_question)


def _is_generic_name(column: Column) -> bool:
    name = column.name
    is_of_review = not {"review", "comment"}.isdisjoint(name.words) or "评" in column.header
    is_generic = not {"name", "title", "名称"}.isdisjoint(name.words)
    return is_generic and not is_of_review and name.concepts <= {"name", "title", "review"}


def _is_generic_merchant_name(column: Column) -> bool:
    """Return whether a column such as `title` holds places, and not headlines or people."""
    if not _is_generic_name(column) or not _has_labels(column):
        return False
    names = [value for value in column.values if normalize_author_id(value)]
    distinct_share = len(set(names)) / len(names) if names else 1
    # Headlines such as "Five Stars" also repeat, but among many others.
    if len(names) >= _SMALL_SAMPLE_SIZE:
        return distinct_share <= 0.3
    return distinct_share <= (0.7 if column.has_proper_names else 0.5)


def _is_branch(column: Column) -> bool:
    if not column.name.has_only("merchant location name") or not column.has_words:
        return False
    if not {"branch", "outlet", "分店"}.isdisjoint(column.name.words):
        return True
    has_street_numbers = all(re.search(r"\d", value) for value in column.values)
    return column.name.has_any("location") and has_street_numbers


def _has_review_resources(column: Column) -> bool:
    return bool(column.values) and all(map(REVIEW_RESOURCE.fullmatch, column.values))
