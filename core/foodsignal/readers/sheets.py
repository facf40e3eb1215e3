"""Choosing the sheets of a workbook that hold reviews."""

import re
from collections.abc import Mapping

from foodsignal.readers.column_names import parse_name
from foodsignal.readers.layout import Layout

_SUMMARY_NAME = re.compile(
    r"\b(?:summary|overview|pivot|totals?|stats|statistics|dashboard|top)\b|汇总|统计|概览|排行",
    re.IGNORECASE,
)


def select_sheets(layouts: Mapping[str, Layout]) -> tuple[list[str], list[str]]:
    """Return the names of the sheets to read, and of the other sheets that are not empty.

    If only summaries have a text column, the likeliest other sheet is returned, for its error
    message.
    """
    sheets = [sheet for sheet, layout in layouts.items() if layout.names]
    with_text = [sheet for sheet in sheets if "text" in layouts[sheet].indexes]
    # A sheet of dated or numbered rows holds the reviews even if its text column was not found.
    candidates = [sheet for sheet in sheets if sheet in with_text or _has_row_keys(layouts[sheet])]
    details = [
        sheet
        for sheet in candidates
        if not any(_is_summary(sheet, layouts[sheet], layouts[other]) for other in candidates)
    ]
    selected = [sheet for sheet in details or with_text if sheet in with_text]
    if not selected:
        selected = sorted(details or sheets, key=lambda sheet: -len(layouts[sheet].indexes))[:1]
    return selected, [sheet for sheet in sheets if sheet not in selected]


def _is_summary(sheet: str, layout: Layout, other: Layout) -> bool:
    """Return whether a sheet only summarises or annotates the sheet whose layout is `other`."""
    if layout.names == other.names:
        return False
    if layout.is_text_guessed and "text" in other.indexes and not other.is_text_guessed:
        return len(layout.indexes) < len(other.indexes)
    if _has_row_keys(layout):
        return False
    has_totals = any("count" in parse_name(name).concepts for name in layout.names)
    return bool(_SUMMARY_NAME.search(sheet)) or (has_totals and "created_at" in other.indexes)


def _has_row_keys(layout: Layout) -> bool:
    return "created_at" in layout.indexes or "id" in layout.indexes
