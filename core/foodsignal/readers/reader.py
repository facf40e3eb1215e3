"""Reading files: detecting each one's format from its content, and converting its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from foodsignal.readers.dates import normalize_dates
from foodsignal.readers.json_formats import is_json, read_objects
from foodsignal.readers.layout import Layout
from foodsignal.readers.merchants import MerchantIndex, choose_default_merchant
from foodsignal.readers.normalization import RowNormalizer
from foodsignal.readers.options import ReadOptions
from foodsignal.readers.report import FileReport, TableReport
from foodsignal.readers.rows import InvalidRow, Item, Row, SourceTable
from foodsignal.readers.sheets import select_sheets
from foodsignal.readers.spool import RecordSpool
from foodsignal.readers.streams import (
    STANDARD_INPUT,
    open_bytes,
    open_text,
    read_lines,
    translate_read_errors,
)
from foodsignal.readers.tabular import Header, read_cells, read_delimited
from foodsignal.readers.validation import check_rows
from foodsignal.readers.workbook import index_sheets, is_workbook, open_workbook, read_sheet
from foodsignal_schemas.decoding import dump_json
from foodsignal_schemas.errors import InvalidMessageError, UserError
from foodsignal_schemas.messages import Record
from foodsignal_schemas.timestamps import MIN_YEAR


def read_records(
    path: Path, options: ReadOptions, open_file: IO[bytes] | None = None
) -> list[Record]:
    """Return the records of `spool_records` as a list, for callers that need all in memory."""
    return list(spool_records(path, options, open_file))


def spool_records(
    path: Path, options: ReadOptions, open_file: IO[bytes] | None = None
) -> RecordSpool:
    """Read one record per row, in file order and in bounded memory.

    `-` is standard input. With `open_file`, `path` is only a name. A bad row gives a record with a
    `problem`. The whole file is validated first: one that cannot be read raises `UserError`.
    """
    merchants = MerchantIndex()
    records, _ = _spool_file(path, _get_name(path), options, merchants, open_file)
    return RecordSpool(merchants.rename_merchants(records)) if merchants.has_renames() else records


def read_files(
    paths: Sequence[Path], options: ReadOptions
) -> tuple[Iterator[Record], list[FileReport]]:
    """Read several files as `spool_records` reads one, and report what was understood of each."""
    merchants = MerchantIndex()
    paths = list(dict.fromkeys(paths))
    name_counts = Counter(map(_get_name, paths))
    spools = []
    reports = []
    for path in paths:
        name = _get_name(path) if name_counts[_get_name(path)] == 1 else str(path)
        spool, report = _spool_file(path, name, options, merchants)
        spools.append(spool)
        reports.append(report)
    records = (record for spool in spools for record in spool)
    return merchants.rename_merchants(records) if merchants.has_renames() else records, reports


def preview_file(path: Path, options: ReadOptions) -> FileReport:
    """Report the layout of a file from its first rows. A missing field is not an error."""
    report = FileReport(_get_name(path), _get_reference_time(path, options))
    with (
        translate_read_errors(path, report.name),
        open_bytes(path, None, options.max_bytes) as stream,
    ):
        report.tables = [table for table, _ in _read_tables(stream, path, options, report)]
    return report


def _spool_file(
    path: Path,
    name: str,
    options: ReadOptions,
    merchants: MerchantIndex,
    open_file: IO[bytes] | None = None,
) -> tuple[RecordSpool, FileReport]:
    report = FileReport(name, _get_reference_time(path, options))
    normalizer = RowNormalizer(options, report, merchants)

    def create_records(stream: IO[bytes]) -> Iterator[Record]:
        for table_report, table in _read_tables(stream, path, options, report):
            report.tables.append(table_report)
            for item in check_rows(table, table_report, options):
                report.row_count += 1
                if options.max_rows and report.row_count > options.max_rows:
                    raise UserError(
                        "it has more than {limit:,} rows; split it, or use `foodsignal classify`",
                        limit=options.max_rows,
                    )
                if isinstance(item, Row):
                    normalizer.normalize_row(item, table_report.merchant)
                elif isinstance(item, Record):
                    report.sources.add(item.source)
                yield _create_record(item, name)

    with translate_read_errors(path, name):
        with open_bytes(path, open_file, options.max_bytes) as stream:
            records = RecordSpool(create_records(stream))
        if order := normalizer.date_order_detector.resolve_order(options.date_order):
            records = RecordSpool(normalize_dates(record, order) for record in records)
    return records, report


def _get_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else path.name


def _get_reference_time(path: Path, options: ReadOptions) -> datetime:
    """Return the time to which the file's relative dates refer: its modification time."""
    if options.reference_time:
        return options.reference_time
    if path.is_file():
        modified_at = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
        # Some archives and build tools reset modification times to the epoch.
        if modified_at.year >= MIN_YEAR:
            return modified_at
    # A pipe gives the same result all day.
    return datetime.now(options.zone).replace(hour=0, minute=0, second=0, microsecond=0)


def _read_tables(
    stream: IO[bytes], path: Path, options: ReadOptions, report: FileReport
) -> Iterator[tuple[TableReport, SourceTable]]:
    """Yield each table of the file with its report. Consume each table's rows in turn."""
    file_name = None if path == STANDARD_INPUT else report.name

    def describe_table(table: SourceTable, sheet_count: int = 1) -> TableReport:
        merchant = options.merchant
        if table.layout.is_about_one_merchant and not merchant:
            merchant = choose_default_merchant(file_name, table.sheet, sheet_count)
        return TableReport.from_layout(table.layout, table.sheet, merchant, options)

    if is_workbook(stream):
        with open_workbook(stream, options.max_bytes) as workbook:
            offsets = index_sheets(workbook)

            def read_table(sheet: str) -> SourceTable:
                table = read_cells(read_sheet(workbook, offsets[sheet]), options)
                return table._replace(sheet=sheet)

            layouts = {sheet: read_table(sheet).layout for sheet in offsets}
            sheets, report.skipped_sheets = select_sheets(layouts)
            for table in map(read_table, sheets):
                yield describe_table(table, len(sheets)), table
    else:
        with open_text(stream) as text:
            if text_table := _read_text_table(text, path, options):
                yield describe_table(text_table), text_table


def _read_text_table(text: IO[str], path: Path, options: ReadOptions) -> SourceTable | None:
    if is_json(text):
        return read_objects(text, options)
    first_number, _ = next(_read_nonblank_lines(text), (None, ""))
    if first_number is None:
        return None
    header, table = read_delimited(text, options)
    may_be_prose = path.suffix == ".txt" or path == STANDARD_INPUT
    needs_only_text = tuple(options.required_fields) == ("text",) and not options.columns
    if may_be_prose and needs_only_text and not _is_header(header, first_number):
        rows = (Row(number, {"text": line}) for number, line in _read_nonblank_lines(text))
        return SourceTable(Layout(["text"], {"text": 0}), rows)
    return table


def _read_nonblank_lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its line number and without its line ending."""
    lines = enumerate(read_lines(text), 1)
    return ((number, line.rstrip("\r\n")) for number, line in lines if line.strip())


def _is_header(header: Header, first_line_number: int) -> bool:
    """Return whether `header` is a real header, and not a line of prose such as "review"."""
    is_first = header.number == first_line_number
    return "text" in header.columns and (is_first or len(header.columns) > 1)


def _create_record(item: Item, source: str) -> Record:
    if isinstance(item, Row):
        try:
            return Record(dump_json(item.fields), source, item.number)
        except InvalidMessageError as error:
            return Record(b"", source, item.number, problem=str(error))
    if isinstance(item, InvalidRow):
        content = item.content.encode(errors="replace")
        return Record(content, source, item.number, problem=item.problem)
    return item
