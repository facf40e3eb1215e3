"""The Inspections page, and the ranking's filters on pages and in the API."""

import io
import json

import openpyxl
import pytest

from tests.support.comments import COCKROACH_TEXT, ILLNESS_TEXT, make_comment
from tests.support.system import wait_until

TABLE = """\
License,Name,Address,Date,Result
L1,Tern Grill,12 Tern St,05/04/2026,<b>Fail</b>
"""
COMMENTS = [
    make_comment("c1", ILLNESS_TEXT, "tern", merchant_name="Tern Grill"),
    make_comment("c2", COCKROACH_TEXT, "heron", merchant_name="Heron Noodles"),
]
CONFIRMATION = {"merchant_id": "tern", "establishment_id": "L1", "is_match": "true"}
INSPECTION_HTML = "Inspected on 2026-05-04: &lt;b&gt;Fail&lt;/b&gt;"


@pytest.fixture
def reviewer(sqlite_server):
    return sqlite_server.create_session_client("ana", "reviewer")


def upload_table(client, **form):
    return client.post("/inspections", files={"file": ("table.csv", TABLE)}, data=form)


def test_uploaded_table_is_reviewed_and_then_filters_the_ranking(sqlite_server, reviewer):
    sqlite_server.send_messages(*COMMENTS)
    assert "may be day or month first" in upload_table(reviewer).text

    page = upload_table(reviewer, date_order="mdy").text
    assert "Similar name, unconfirmed address" in page
    assert INSPECTION_HTML not in reviewer.get("/merchants").text
    reviewer.post("/inspections/matches", data=CONFIRMATION)

    assert "No match needs a decision" in reviewer.get("/inspections").text
    assert INSPECTION_HTML in reviewer.get("/merchants").text
    for query, expected_ids in (
        ({}, ["tern", "heron"]),
        ({"exclude_unlicensed": True}, ["tern"]),
        ({"exclude_inspected_days": 29}, ["heron"]),
        ({"exclude_inspected_days": 28}, ["tern", "heron"]),
        ({"hazard": "foreign_object"}, ["heron"]),
        ({"sort": "risk"}, ["heron", "tern"]),
    ):
        rows = sqlite_server.get_json("merchants", **query)["items"]
        assert [row["merchant_id"] for row in rows] == expected_ids, query
    workbook = openpyxl.load_workbook(io.BytesIO(reviewer.get("/merchants.xlsx").content))
    assert [cell.value for cell in workbook["evidence"]["C"][1:]] == ["2026-06-01 00:00"] * 2


def test_ranking_of_an_upload_is_filtered_and_its_matches_are_confirmed(sqlite_server, reviewer):
    upload_table(reviewer, date_order="mdy")
    content = "\n".join(map(json.dumps, COMMENTS))
    path = reviewer.post("/uploads", files={"file": ("reviews.jsonl", content)}).headers["location"]
    reviewer.post(path, data={"next_step": "ranking"})
    wait_until(lambda: "Same place" in reviewer.get(f"{path}/ranking").text)

    reviewer.post(f"{path}/matches", data=CONFIRMATION)

    page = reviewer.get(f"{path}/ranking", params={"hazard": "illness"}).text
    assert INSPECTION_HTML in page
    assert "Heron Noodles" not in page
    assert "Tern Grill" not in reviewer.get(f"{path}/ranking.csv?exclude_inspected_days=90").text
    assert "No merchant matches" in reviewer.get(f"{path}/ranking?severity=critical").text
    sqlite_server.send_messages(*COMMENTS)
    assert INSPECTION_HTML in reviewer.get("/merchants").text
