"""Ranking, importing and classifying an uploaded file, as plain forms. Rows are model-written."""

import csv
import io
import re
from contextlib import closing
from html import unescape

import openpyxl
import pytest

from foodsignal.settings import Settings
from foodsignal_console.services.files import FileRequest
from foodsignal_console.services.ranking import RankingRequest, rank_file
from foodsignal_console.services.ranking_export import save_ranking
from foodsignal_console.services.uploads import ranking
from foodsignal_schemas import limits, tables
from tests.support.comments import COCKROACH_TEXT, ILLNESS_TEXT, SAFE_TEXT
from tests.support.system import wait_until
from tests.support.web_server import WebServer

REVIEWS = f"""Restaurant,Review,Time,Remark
Harbour Curry,{ILLNESS_TEXT},2026-06-01 12:00,{SAFE_TEXT}
Harbour Curry,{SAFE_TEXT},2026-06-02 12:00,{SAFE_TEXT}
Green Bowl,{SAFE_TEXT},2026-06-03 12:00,{COCKROACH_TEXT}
"""
SPANISH_TEXT = "La comida llegó fría y el repartidor tardó muchísimo en encontrar nuestra casa"


@pytest.fixture
def viewer(sqlite_server):
    return sqlite_server.create_session_client("ana", "viewer")


def upload_file(client, content, name="reviews.csv", path="/uploads"):
    """Return the path of the page that follows the upload."""
    response = client.post(path, files={"file": (name, content)})
    assert response.status_code == 303, response.text
    return response.headers["location"]


def wait_for_result(client, path):
    """Return the text of the page at `path`, once its job has ended."""

    def get_finished_page():
        html = client.get(path).raise_for_status().text
        return "data-pending" not in html and html

    return " ".join(unescape(re.sub(r"<[^>]*>", " ", wait_until(get_finished_page))).split())


def rank_upload(client, path, form=()):
    response = client.post(path, data={"next_step": "ranking", **dict(form)})
    assert response.headers["location"] == f"{path}/ranking"
    return wait_for_result(client, f"{path}/ranking")


def read_workbook(content):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(content)}


def test_export_equals_the_workbook_of_the_command(sqlite_server, viewer, tmp_path):
    source = tmp_path / "reviews.csv"
    source.write_text(REVIEWS)
    request = RankingRequest(cite_all_reports=True)
    expected = rank_file(sqlite_server.context, FileRequest([source]), request).ranking
    save_ranking(tmp_path / "expected.xlsx", expected.page.items, sqlite_server.settings.timezone)
    path = upload_file(viewer, REVIEWS)

    page = rank_upload(viewer, path)

    assert "1. Harbour Curry Reported: illness; 1 of 2 comments" in page
    assert ILLNESS_TEXT in page
    workbook = read_workbook(io.BytesIO(viewer.get(f"{path}/ranking.xlsx").content))
    assert workbook == read_workbook(tmp_path / "expected.xlsx")
    assert len(workbook["evidence"]) == 2
    assert sqlite_server.get_rows(tables.comments) == []


def test_corrected_column_replaces_the_detected_one_and_its_ranking(viewer):
    path = upload_file(viewer, REVIEWS)
    assert "Green Bowl" not in rank_upload(viewer, path)

    viewer.post(path, data={"column.text": "Remark"})

    assert '<option value="Remark" selected>' in viewer.get(path).text
    assert viewer.get(f"{path}/ranking.xlsx").status_code == 409
    assert "Green Bowl Reported: a foreign object" in rank_upload(viewer, path)


def test_file_about_one_merchant_takes_the_typed_name(viewer):
    path = upload_file(viewer, f"Review\n{ILLNESS_TEXT}\n")

    assert "1. Harbour Curry" in rank_upload(viewer, path, {"merchant": " Harbour Curry "})


def test_ranking_does_not_start_without_a_text_column(viewer):
    path = upload_file(viewer, REVIEWS)

    response = viewer.post(path, data={"column.text": "", "next_step": "ranking"})

    assert response.headers["location"] == path
    assert "Choose or confirm the column of: Review text" in viewer.get(path).text


@pytest.mark.parametrize(
    "rows",
    [
        [("", f"{ILLNESS_TEXT} {index}") for index in range(9)],
        [("Casa Luna", f"{SPANISH_TEXT} {index}") for index in range(9)],
    ],
    ids=["rejected", "unread language"],
)
def test_mostly_unread_file_is_not_an_all_clear(viewer, rows):
    content = io.StringIO()
    csv.writer(content).writerows([("merchant_id", "text"), ("Green Bowl", SAFE_TEXT), *rows])
    path = upload_file(viewer, content.getvalue())

    page = rank_upload(viewer, path)

    assert "This result is incomplete" in page
    assert "No hazard was reported" not in page
    assert "incomplete-ranking" in viewer.get(f"{path}/ranking.csv").headers["content-disposition"]


def test_file_over_the_row_limit_is_refused(viewer, monkeypatch):
    monkeypatch.setattr(ranking, "MAX_UPLOAD_ROWS", 2)

    page = rank_upload(viewer, upload_file(viewer, REVIEWS))

    assert "the file has 3 rows, and an upload may have 2" in page


@pytest.mark.parametrize("content", [b"", b"\n\n", b"PK\x03\x04 not a workbook"])
def test_unreadable_file_is_refused_and_not_kept(viewer, content):
    assert viewer.post("/uploads", files={"file": ("bad.xlsx", content)}).status_code == 422
    assert "bad.xlsx" not in viewer.get("/uploads").text


def test_import_stores_the_comments_once_and_opens_the_alert(sqlite_server):
    reviewer = sqlite_server.create_session_client("bo", "reviewer")
    path = upload_file(reviewer, REVIEWS)
    assert reviewer.post(f"{path}/import").status_code == 409
    rank_upload(reviewer, path)

    for expected_count in (3, 0):
        reviewer.post(f"{path}/import")
        page = wait_for_result(reviewer, f"{path}/import")
        assert f"{expected_count} new comments were imported" in page

    assert len(sqlite_server.get_rows(tables.comments)) == 3
    assert len(sqlite_server.get_rows(tables.alerts)) == 1


def test_upload_is_private_to_its_account(sqlite_server, viewer):
    admin = sqlite_server.create_session_client("bo", "admin")
    path = upload_file(viewer, REVIEWS)
    rank_upload(viewer, path)
    try_path = path.replace("/uploads", "/try")

    for url in (path, f"{path}/ranking", f"{path}/ranking.csv", f"{try_path}/verdicts.csv"):
        assert admin.get(url).status_code == 404, url
    for url in (path, f"{path}/import", f"{path}/delete", try_path):
        assert admin.post(url).status_code == 404, url
    assert "reviews.csv" not in admin.get("/uploads").text

    assert "reviews.csv" in viewer.get("/uploads").text
    viewer.post(f"{path}/delete")
    assert viewer.get(path).status_code == 404


def test_other_process_explains_that_it_lacks_the_upload(sqlite_server, viewer, model):
    path = upload_file(viewer, REVIEWS)
    settings = Settings(home=sqlite_server.settings.home, kafka_url=None, redis_url=None)

    with closing(WebServer(settings, sqlite_server.database, model)) as other_server:
        response = other_server.create_token_client("viewer").get(path)

    assert response.status_code == 409
    assert "reached another of its processes" in response.text


def test_try_it_keeps_the_file_for_another_column_and_for_the_export(viewer):
    path = upload_file(viewer, REVIEWS, path="/try/file")
    assert ILLNESS_TEXT in wait_for_result(viewer, path)

    viewer.post(path, data={"column": "Remark"})

    assert "1 report among 3 comments" in wait_for_result(viewer, path)
    assert COCKROACH_TEXT in viewer.get(f"{path}/verdicts.csv").content.decode()


def test_try_it_reports_too_many_rows_and_unread_languages(viewer):
    long_file = "text\n" + "a\n" * (limits.MAX_REQUEST_COMMENTS + 1)
    spanish_file = f"text\n{SPANISH_TEXT}\n"

    pages = [
        wait_for_result(viewer, upload_file(viewer, content, path="/try/file"))
        for content in (long_file, spanish_file)
    ]

    assert "more than 10,000 rows" in pages[0]
    assert "About 100% of the comments are in Spanish" in pages[1]
