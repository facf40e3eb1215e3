"""`inspections`, and the rankings that use its records. All rows are model-written."""

import csv

import openpyxl
import pytest

from foodsignal_schemas.errors import NotFoundError, UserError
from tests.support.comments import ILLNESS_TEXT, make_comment, write_lines

MERCHANTS = {
    "recent": ("Tern Grill", "12 Tern Street, Leeds"),
    "overdue": ("Heron Noodles", "3 Oak Road"),
    "revoked": ("Larkspur Cafe", "8 Elm Avenue"),
    "uncertain": ("Willow Bakery", None),
    "unlisted": ("Ghost Kitchen", "1 Yew Lane"),
}
TABLE = """\
Permit No,Business Name,Address,Permit Status,Inspection Date,Critical Violations
1,TERN GRILL LLC,12 TERN ST,Active,2026-01-10,2
1,TERN GRILL LLC,12 TERN ST,Active,2026-06-20,0
2,HERON NOODLES,3 OAK RD,Active,2026-01-15,1
3,LARKSPUR CAFE,8 ELM AVE,Revoked,2026-01-20,4
4,WILLOW BAKERY,5 ASH ST,Active,2026-06-25,1
"""


@pytest.fixture
def comments_path(tmp_path):
    comments = [
        make_comment(id_, ILLNESS_TEXT, id_, merchant_name=name, address=address)
        for id_, (name, address) in MERCHANTS.items()
    ]
    return write_lines(tmp_path / "comments.jsonl", comments)


@pytest.fixture
def table_path(tmp_path):
    path = tmp_path / "inspections.csv"
    path.write_text(TABLE)
    return path


def list_ranked_ids(commands, *arguments):
    return [row["merchant_id"] for row in commands.run_json("ranking", *arguments)]


def test_ranking_of_a_file_shows_the_records_and_leaves_places_out(
    commands, comments_path, table_path
):
    with pytest.raises(UserError, match="no inspection or licence table has been imported"):
        commands.run("ranking", comments_path, "--exclude-unlicensed")
    commands.run("inspections", "import", table_path)

    text = commands.run("ranking", comments_path)

    assert "Inspected on 2026-06-20; serious violations: 0\n    Valid licence" in text
    assert "Possibly in the inspection records: WILLOW BAKERY, 5 ASH ST (id 4)" in text
    filters = ("--exclude-unlicensed", "--exclude-inspected", 90)
    assert list_ranked_ids(commands, comments_path, *filters) == ["overdue", "uncertain"]


def test_uncertain_match_counts_once_confirmed_and_outlasts_a_second_import(
    system_commands, comments_path, table_path
):
    commands = system_commands
    commands.run("import", comments_path)
    (summary,) = commands.run_json("inspections", "import", table_path)
    assert (summary["matched"], summary["uncertain"], summary["unmatched"]) == (3, 1, 1)
    (match,) = commands.run_json("inspections", "review")
    assert match["merchant_id"] == "uncertain"
    assert [candidate["establishment_id"] for candidate in match["candidates"]] == ["4"]
    with pytest.raises(NotFoundError, match="no imported establishment has the id '9'"):
        commands.run("inspections", "confirm", "uncertain", "9")

    commands.run("inspections", "confirm", "uncertain", "4")
    commands.run("inspections", "reject", "overdue", "2")
    commands.run("inspections", "import", table_path)

    assert commands.run_json("inspections", "review") == []
    assert {row["merchant_id"]: row["license_status"] for row in commands.run_json("ranking")} == {
        "recent": "valid",
        "overdue": "unlisted",
        "revoked": "not_valid",
        "uncertain": "valid",
        "unlisted": "unlisted",
    }
    (backtest,) = commands.run_json("inspections", "report")
    assert [(item["picks"], item["serious"]) for item in backtest["methods"]] == [(2, 1)] * 3
    assert "do not show that the ranking differs" in commands.run("inspections", "report")


def test_exports_have_every_report_with_its_date(commands, tmp_path, table_path):
    comments = [
        make_comment(f"c{day}", f"{ILLNESS_TEXT} {day}", "1", minute=day * 24 * 60)
        for day in range(5)
    ]
    commands.run("import", write_lines(tmp_path / "comments.jsonl", comments))
    commands.run("inspections", "import", table_path)
    expected_times = [f"2026-06-0{day} 00:00" for day in range(1, 6)]

    commands.run("ranking", "--out", tmp_path / "ranked.xlsx")
    commands.run("ranking", "--out", tmp_path / "ranked.csv")

    headers, *rows = openpyxl.load_workbook(tmp_path / "ranked.xlsx")["evidence"].values
    assert sorted(row[headers.index("written")] for row in rows) == expected_times
    with (tmp_path / "ranked.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert sorted(line[:16] for line in row["all_reports"].splitlines()) == expected_times
    assert row["last_inspection"] == "2026-06-20"
