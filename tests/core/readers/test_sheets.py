from datetime import date

import openpyxl
import pytest

from foodsignal.readers import ReadOptions, read_records
from foodsignal_schemas.errors import UserError


def write_workbook(path, sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_summary_is_not_read_in_place_of_a_sheet_without_a_text_column(tmp_path):
    sheets = {
        "reviews": [("Store ID", "Review Date", "Rating"), ("a1", date(2026, 3, 2), 1)],
        "Top Ten": [("Store ID", "Total 5 star Ratings", "Comment"), ("a1", 1, "A fine lunch.")],
    }
    path = write_workbook(tmp_path / "reviews.xlsx", sheets)

    with pytest.raises(UserError, match=r"no text column among .*'Review Date'"):
        list(read_records(path, ReadOptions()))


def test_undated_reviews_are_read_beside_a_dated_sheet_without_texts(tmp_path):
    sheets = {
        "reviews": [("Store ID", "Comment"), ("a1", "There was glass in my soup.")],
        "stores": [("Store ID", "Date"), ("a1", date(2026, 3, 2))],
    }
    path = write_workbook(tmp_path / "reviews.xlsx", sheets)

    (record,) = read_records(path, ReadOptions())

    assert b"glass in my soup" in record.value
