"""Reading tables that do not hold comments, as rows of text under a header."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, NamedTuple

from foodsignal.readers.json_formats import is_json, read_values
from foodsignal.readers.json_layout import format_cell
from foodsignal.readers.nesting import flatten_object
from foodsignal.readers.rows import InvalidRow
from foodsignal.readers.streams import open_text, read_lines
from foodsignal.readers.tabular import (
    MAX_HEADER_ROWS,
    SEPARATORS,
    Header,
    NumberedCells,
    align_rows,
    split_rows,
)
from foodsignal.readers.workbook import index_sheets, is_workbook, open_workbook, read_sheet

# Returns a higher number for a row that is more likely to be the header.
HeaderScorer = Callable[[Sequence[str]], int]


class RawTable(NamedTuple):
    sheet: str | None
    names: list[str]
    # Each has at least one cell for each name.
    rows: Iterator[NumberedCells | InvalidRow]


def read_raw_tables(
    stream: IO[bytes], score_header: HeaderScorer, max_bytes: int
) -> Iterator[RawTable]:
    """Yield the table of a text file, or of each sheet. Consume each table's rows in turn."""
    if is_workbook(stream):
        with open_workbook(stream, max_bytes) as workbook:
            for sheet, offset in index_sheets(workbook).items():
                rows = enumerate(read_sheet(workbook, offset), 1)
                leading_rows = list(islice(rows, MAX_HEADER_ROWS))
                header = _find_header(leading_rows, score_header)
                body = chain(leading_rows[header.number :], rows)
                yield RawTable(sheet, header.names, align_rows(header, body))
    else:
        with open_text(stream) as text:
            yield _read_objects(text) if is_json(text) else _read_delimited(text, score_header)


def _read_delimited(text: IO[str], score_header: HeaderScorer) -> RawTable:
    leading_lines = list(islice(read_lines(text), MAX_HEADER_ROWS))
    headers = {
        separator: _find_header(split_rows(leading_lines, 0, separator), score_header)
        for separator in SEPARATORS
    }
    separator, header = max(
        headers.items(), key=lambda item: (score_header(item[1].names), len(item[1].names))
    )
    body = split_rows(read_lines(text), header.number, separator, len(header.names))
    return RawTable(None, header.names, align_rows(header, body))


def _find_header(rows: Iterable[NumberedCells | InvalidRow], score_header: HeaderScorer) -> Header:
    valid_rows = (row for row in rows if not isinstance(row, InvalidRow))
    headers = (Header(number, cells, {}) for number, cells in valid_rows if any(cells))
    return max(headers, key=lambda header: score_header(header.names), default=Header(0, [], {}))


def _read_objects(text: IO[str]) -> RawTable:
    """Read JSON objects, whose columns are dotted paths. An object may omit any of them."""
    objects = (value for _, value in read_values(text) if isinstance(value, dict))
    names = list(dict.fromkeys(path for value in objects for path, _ in flatten_object(value)))

    def convert_value(number: int, value: object) -> NumberedCells | InvalidRow:
        if isinstance(value, InvalidRow):
            return value
        if not isinstance(value, dict):
            return InvalidRow(number, str(value), "the row is not a JSON object")
        members = dict(flatten_object(value))
        return number, [format_cell(members.get(name)) for name in names]

    return RawTable(None, names, (convert_value(*item) for item in read_values(text)))
