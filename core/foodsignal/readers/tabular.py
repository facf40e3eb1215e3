"""Reading CSV, TSV and spreadsheets: header detection, and conversion of cells to fields."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import IO, NamedTuple

from foodsignal.readers.column_names import is_text_name, parse_name
from foodsignal.readers.columns import match_columns
from foodsignal.readers.detection import detect_layout
from foodsignal.readers.layout import Layout
from foodsignal.readers.options import ReadOptions
from foodsignal.readers.rows import (
    OVERSIZED_ROW_PROBLEM,
    SAMPLE_ROW_COUNT,
    InvalidRow,
    Item,
    Row,
    SourceTable,
    take_sample,
)
from foodsignal.readers.streams import read_lines
from foodsignal.utils.formula_escaping import unescape_formula
from foodsignal_schemas import limits

SEPARATORS = ",\t;|"
MAX_HEADER_ROWS = 50
_MAX_NAME_CHARS = 120
# A number, a date or the end of a sentence.
_DATA_CELL = re.compile(r"\A[\d\W]*\d[\d\WTZ]*\Z|[!。！]|\w{4}\.\Z")
ROUNDED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_NULL_CELLS = frozenset({"NULL", "null", "\\N", "N/A", "NaN", "nan", "NaT", "None", "-"})
_VERBATIM_FIELDS = ("text", "label")
_ID_FIELDS = ("id", "merchant_id")
# A row without a match is blank, a Markdown code fence or a rule.
_TABLE_CONTENT = re.compile(r"[^\s\0`:=-]")
# In a file of one column, "-" is a text.
_LIST_CONTENT = re.compile(r"[^\s\0`]")
# A row with a value in one of these fields is not a row of units.
_CONTENT_FIELDS = ("text", "title", "translation", "extra_text", "tags", *_ID_FIELDS)

csv.field_size_limit(limits.MAX_ROW_CHARS)

type NumberedCells = tuple[int, list[str]]


class Header(NamedTuple):
    """A header row: its line number, its cells, and the index of each field's alias."""

    number: int
    names: list[str]
    columns: dict[str, int]


def read_delimited(text: IO[str], options: ReadOptions) -> tuple[Header, SourceTable]:
    """Read CSV or TSV, with the separator that gives the best header."""
    leading_lines = list(islice(read_lines(text), MAX_HEADER_ROWS))
    headers = {
        separator: _find_header(split_rows(leading_lines, 0, separator), options.columns)
        for separator in SEPARATORS
    }

    def score_separator(separator: str) -> tuple[int, ...]:
        header = headers[separator]
        is_table = _count_names(header) > 1 and bool(header.columns)
        return is_table, *_score_words(header), *_score_aliases(header), len(header.names)

    separator = max(SEPARATORS, key=score_separator)
    header = headers[separator]
    body = split_rows(read_lines(text), header.number, separator, len(header.names))
    table = _create_table(header, body, options)
    # A comment keeps its text as written, because its id may be derived from it.
    if not options.reads_comments:
        table = table._replace(rows=map(_unescape_text, table.rows))
    return header, table


def _unescape_text(item: Item) -> Item:
    """Remove the apostrophe that kept a spreadsheet from evaluating the text."""
    if isinstance(item, Row) and "text" in item.fields:
        item.fields["text"] = unescape_formula(item.fields["text"])
    return item


def read_cells(sheet: Iterable[list[str]], options: ReadOptions) -> SourceTable:
    """Read the rows of one sheet of a spreadsheet."""
    rows = enumerate(sheet, 1)
    leading_rows = list(islice(rows, MAX_HEADER_ROWS))
    header = _find_header(leading_rows, options.columns)
    return _create_table(header, chain(leading_rows[header.number :], rows), options)


def _create_table(
    header: Header, body: Iterable[NumberedCells | InvalidRow], options: ReadOptions
) -> SourceTable:
    """Detect the layout from the first rows of `body`, and convert all rows by it."""
    rows = align_rows(header, body)
    sample = take_sample(rows, lambda row: sum(map(len, row[1])))
    sample_cells = [row[1] for row in sample if not isinstance(row, InvalidRow)]
    is_complete = len(sample) < SAMPLE_ROW_COUNT
    layout = detect_layout(header.names, sample_cells, options, is_complete=is_complete)
    if options.reads_comments and sample and _is_units_row(sample[0], layout):
        del sample[0]
    converted = (
        row if isinstance(row, InvalidRow) else _convert_row(*row, layout)
        for row in chain(sample, rows)
    )
    return SourceTable(layout, converted)


def _is_units_row(row: NumberedCells | InvalidRow, layout: Layout) -> bool:
    """Return whether `row` only annotates the header, with cells such as "1 to 5" or "UTC"."""
    if isinstance(row, InvalidRow):
        return False
    _, cells = row
    values = {name: cells[index] for name, index in layout.indexes.items()}
    if any(_TABLE_CONTENT.search(values.get(name, "")) for name in _CONTENT_FIELDS):
        return False
    # A number or a date is a value, and makes the row a rating without text.
    return not any(map(_DATA_CELL.match, cells))


def split_rows(
    lines: Iterable[str], start: int, separator: str, column_count: int = 0
) -> Iterator[NumberedCells | InvalidRow]:
    """Yield the rows after line `start` with their line numbers.

    A stray quote is text: the lines that it seemed to enclose are parsed again as rows.
    """
    unread = islice(lines, start, None)
    pushed_back: deque[str] = deque()
    row_lines: list[str] = []
    max_chars = limits.MAX_ROW_CHARS

    def iter_lines() -> Iterator[str]:
        char_count = 0
        for line in chain((pushed_back.popleft() for _ in range(len(pushed_back))), unread):
            char_count = len(line) + (char_count if row_lines else 0)
            row_lines.append(line)
            if char_count > max_chars:
                raise csv.Error
            yield line

    def join_single_column(cells: list[str]) -> list[str]:
        # Single-column files are usually unquoted, so a separator is part of the text.
        return [separator.join(cells)] if column_count == 1 else cells

    number = start + 1
    while True:
        try:
            for cells in csv.reader(
                iter_lines(), delimiter=separator, strict=True, skipinitialspace=column_count != 1
            ):
                if separator == "\t" and _is_each_line_a_row(row_lines, column_count):
                    raise csv.Error
                yield number, join_single_column(cells)
                number += len(row_lines)
                row_lines.clear()
        except csv.Error:
            line, *later_lines = row_lines
            pushed_back.extendleft(reversed(later_lines))
            row_lines.clear()
            if len(line) > max_chars:
                yield InvalidRow(number, line, OVERSIZED_ROW_PROBLEM)
            else:
                yield number, join_single_column(_split_unquoted(line, separator, column_count))
            number += 1
        else:
            return


def _is_each_line_a_row(lines: list[str], column_count: int) -> bool:
    """Return whether each of several lines has `column_count` tab-separated cells.

    TSV is often written unquoted, so two stray quotes can seem to enclose the rows between them.
    """
    return (
        len(lines) > 1
        and column_count > 1
        and all(line.count("\t") == column_count - 1 for line in lines)
    )


def _split_unquoted(line: str, separator: str, column_count: int) -> list[str]:
    """Split a line with invalid quoting, honouring quotes only if that gives `column_count`."""
    line = line.rstrip("\r\n")
    cells = line.split(separator)
    if len(cells) > column_count > 1:
        lenient = next(csv.reader([line], delimiter=separator))
        return lenient if len(lenient) == column_count else cells
    return cells


def _find_header(rows: Iterable[NumberedCells | InvalidRow], mapping: Mapping[str, str]) -> Header:
    """Return the first of the rows that name the most fields, preferring one with a text column."""
    candidates = [
        Header(number, cells, match_columns(cells, mapping))
        for number, cells in (row for row in rows if not isinstance(row, InvalidRow))
        if any(map(str.strip, cells))
    ]
    if not candidates:
        return Header(0, [], {})
    by_aliases = max(candidates, key=_score_aliases)
    if "text" in by_aliases.columns and _count_names(by_aliases) > 1:
        return by_aliases
    by_words = max(candidates, key=_score_words)
    has_text, known_count = _score_words(by_words)
    # A title row is narrower than the header.
    widest = max(candidates, key=_count_names)
    if "text" in by_aliases.columns:
        # A lone "Reviews" is the header of a list of texts, unless a table follows it.
        tables = [by_words] if has_text and known_count > 1 else [widest] if widest.columns else []
        return next(
            (header for header in tables if _is_table_header(header, candidates)), by_aliases
        )
    if has_text and (known_count > 1 or not _is_table_header(widest, candidates)):
        return by_words
    return widest


def _is_table_header(header: Header, rows: list[Header]) -> bool:
    """Return whether `header` has several columns, and nearly all later `rows` have as many."""
    widths = [len(row.names) for row in rows if row.number > header.number]
    return _count_names(header) > 1 and widths.count(len(header.names)) > 0.8 * len(widths)


def _score_aliases(header: Header) -> tuple[bool, int]:
    return "text" in header.columns, len(header.columns)


def _score_words(header: Header) -> tuple[bool, int]:
    """Return whether a cell names a text column, and how many cells have a known word."""
    names = [name for name in header.names if _is_name(name)]
    if "text" not in header.columns and len(names) < sum(map(bool, header.names)) * 0.8:
        return False, 0
    parsed_names = list(map(parse_name, names))
    known_count = sum(bool(name.concepts) for name in parsed_names)
    has_text = "text" in header.columns or any(map(is_text_name, parsed_names))
    return has_text, max(known_count, len(set(header.columns.values())))


def _count_names(header: Header) -> int:
    """Return the number of cells up to the last one that can be a column's name."""
    indexes = [index for index, name in enumerate(header.names) if _is_name(name)]
    return indexes[-1] + 1 if len(indexes) > 1 else len(indexes)


def _is_name(cell: str) -> bool:
    return 0 < len(cell.strip()) <= _MAX_NAME_CHARS and not _DATA_CELL.search(cell)


def align_rows(
    header: Header, body: Iterable[NumberedCells | InvalidRow]
) -> Iterator[NumberedCells | InvalidRow]:
    """Yield rows with a cell for each column, skipping repeated headers and rows of no content."""
    column_count = len(header.names)
    content_pattern = _TABLE_CONTENT if column_count > 1 else _LIST_CONTENT
    for row in body:
        if isinstance(row, InvalidRow):
            yield row
            continue
        number, cells = row
        is_repeated_header = cells == header.names and column_count > 1
        content = "".join(cells)
        if is_repeated_header or not content_pattern.search(content):
            continue
        if "\0" in content:
            # A fixed-width export pads its cells with NUL.
            cells = [cell.rstrip("\0") for cell in cells]
        if len(cells) > column_count and any(map(str.strip, cells[column_count:])):
            yield _repair_row(number, cells, column_count)
        elif len(cells) < column_count:
            yield number, cells + [""] * (column_count - len(cells))
        else:
            yield number, cells


def _repair_row(number: int, cells: list[str], column_count: int) -> NumberedCells | InvalidRow:
    """Rejoin the JSON values that were written without quotes, if that gives `column_count`."""
    joined: list[str] = []
    depth = 0
    for cell in cells:
        if depth > 0:
            joined[-1] += f",{cell}"
        else:
            joined.append(cell)
        if depth > 0 or cell.startswith(("{", "[")):
            depth += sum(map(cell.count, "{[")) - sum(map(cell.count, "}]"))
    if len(joined) == column_count and not depth:
        return number, joined
    problem = f"{len(cells)} cells under {column_count} headers; quote a text that holds commas"
    return InvalidRow(number, ",".join(cells), problem)


def _convert_row(number: int, cells: list[str], layout: Layout) -> Row | InvalidRow:
    fields = {
        name: cells[index] if name in _VERBATIM_FIELDS or cells[index] not in _NULL_CELLS else ""
        for name, index in layout.indexes.items()
    }
    for name in _ID_FIELDS:
        if name in fields and "+" in fields[name] and ROUNDED_ID.fullmatch(fields[name]):
            problem = f"a spreadsheet rounded {name} to {fields[name]}; save it as text"
            return InvalidRow(number, ",".join(cells), problem)
    # Many authors share one rounded id, and would count as one person.
    if "+" in fields.get("author_id", "") and ROUNDED_ID.fullmatch(fields["author_id"]):
        fields["author_id"] = ""
    return Row(number, fields)
