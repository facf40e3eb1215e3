"""Exporting to CSV and xlsx, such that no text is interpreted as a formula."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from foodsignal.utils.formula_escaping import escape_formula
from foodsignal_schemas.errors import UserError

_MAX_COLUMN_WIDTH_PIXELS = 700

type Rows = Iterable[Sequence[object]]
type Sheet = tuple[Sequence[str], Rows]


def render_csv(headers: Sequence[str], rows: Rows) -> bytes:
    """Return UTF-8 CSV with a byte order mark, without which Excel assumes a legacy encoding."""
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    writer.writerow(headers)
    writer.writerows(map(_escape_cell, row) for row in rows)
    return output.getvalue().encode("utf-8-sig")


def _escape_cell(cell: object) -> object:
    return escape_formula(cell) if isinstance(cell, str) else cell


def render_xlsx(headers: Sequence[str], rows: Rows) -> bytes:
    return render_workbook({None: (headers, rows)})


def render_workbook(sheets: Mapping[str | None, Sheet]) -> bytes:
    """Return an xlsx file. A sheet whose name is None gets the default name."""
    import xlsxwriter

    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as workbook:
        for name, (headers, rows) in sheets.items():
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, headers, workbook.add_format({"bold": True}))
            for row_index, row in enumerate(rows, 1):
                for column_index, cell in enumerate(row):
                    write = sheet.write_string if isinstance(cell, str) else sheet.write_number
                    if write(row_index, column_index, cell) < 0:
                        raise UserError("a comment is too long for an Excel cell; export it as CSV")
            sheet.freeze_panes(1, 0)
            sheet.autofit(_MAX_COLUMN_WIDTH_PIXELS)
    return output.getvalue()


RENDERERS = {"csv": render_csv, "xlsx": render_xlsx}


def build_sheet(items: Iterable[object], *fields: str) -> Sheet:
    """Return a sheet with a row for each item and a column for each attribute in `fields`."""
    return fields, [[format_cell(getattr(item, field)) for field in fields] for item in items]


def format_cell(value: object) -> object:
    """Convert `value` to a string or a number."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(map(str, value))
        case datetime():
            return value.isoformat(" ", "seconds")
        case _:
            return value


def check_spreadsheet_path(path: Path) -> None:
    """Raise `UserError` unless `path` has a supported suffix and its directory exists."""
    if path.suffix.lower().lstrip(".") not in RENDERERS:
        raise UserError("{path} must end in .xlsx or .csv", path=path)
    if not path.parent.is_dir():
        raise UserError(
            "there is no folder {directory}; create it, or save elsewhere", directory=path.parent
        )
