"""Order ids, URLs, addresses, deletions and approximate times on pages, in events and exports."""

from datetime import UTC, date

import openpyxl

from foodsignal.alerts.ranking import rank_merchants
from foodsignal.delivery.channels.text_format import format_chat_message
from foodsignal.delivery.redaction import Redaction
from foodsignal_console.services.comment_erasure import erase_comments
from foodsignal_console.services.ranking_export import save_ranking
from tests.support.comments import ILLNESS_TEXT, make_comment
from tests.support.timeline import create_timeline

DETAILS = {"order_id": "=A-17", "url": "https://reviews.example/1", "address": "9 <Bay> St"}
APPROXIMATE_TIME = {"created_at": "2026-03-02T12:34:00Z", "time_is_approximate": True}
EVIDENCE_PATHS = ("/alerts/m", "/alerts/m/report", "/comment?comment_id=1")
LIST_PATHS = ("/", "/search", "/merchant?id=m")


def test_pages_and_api_show_details_approximate_time_and_deletion(sqlite_server):
    message = make_comment("1", ILLNESS_TEXT) | DETAILS | APPROXIMATE_TIME
    sqlite_server.send_messages(message)
    sqlite_server.post_json("alerts/m/actions", action="acknowledge")
    sqlite_server.send_messages(message | {"deleted": True})
    reviewer = sqlite_server.create_session_client("ana", "reviewer")

    pages = {path: reviewer.get(path).text for path in EVIDENCE_PATHS + LIST_PATHS}

    for path, page in pages.items():
        assert "about 2026-03-02" in page, path
        assert "2026-03-02 12:34" not in page, path
        assert "<b>Deleted</b>" in page, path
    for path in EVIDENCE_PATHS:
        assert "=A-17" in pages[path]
        assert "9 &lt;Bay&gt; St" in pages[path]
        assert '<a href="https://reviews.example/1" rel="noreferrer">' in pages[path]
    (report,) = sqlite_server.get_json("alerts/m")["reports"]
    assert report.items() >= (DETAILS | {"deleted": True, "time_is_approximate": True}).items()


def test_undated_comment_shows_no_date(sqlite_server):
    message = make_comment("1", ILLNESS_TEXT) | APPROXIMATE_TIME | {"created_at": None}
    sqlite_server.send_messages(message)
    reviewer = sqlite_server.create_session_client("ana", "reviewer")

    for path in (*EVIDENCE_PATHS, "/search"):
        assert "<span>No date</span>" in reviewer.get(path).text, path
    (merchant,) = sqlite_server.get_json("merchants")["items"]
    assert merchant["evidence"][0]["at"] is None


def test_url_of_another_scheme_is_not_a_link(sqlite_server):
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT) | {"url": "javascript:alert(1)"})
    reviewer = sqlite_server.create_session_client("ana", "reviewer")

    for path in EVIDENCE_PATHS:
        page = reviewer.get(path).text
        assert "<bdi>javascript:alert(1)</bdi>" in page
        assert 'href="javascript' not in page


def test_event_has_the_details_but_chat_and_reduced_messages_do_not():
    timeline = create_timeline()
    timeline.send_comment(0, "illness", **DETAILS)
    (event,) = timeline.events

    (quote,) = event.quotes
    assert {name: getattr(quote, name) for name in DETAILS} == DETAILS
    assert "reviews" not in format_chat_message([event], "en", 4_000).text
    assert Redaction.NO_QUOTES.apply_to(event, for_programs=True).quotes == []


def test_edit_updates_the_details_of_a_retained_report():
    timeline = create_timeline()
    message = timeline.make_message(0, "chemical", **DETAILS)
    timeline.send_messages([message])

    timeline.send_edit(message | {"order_id": "B-2"}, "tasty")

    assert timeline.get_alert().quotes[0].order_id == "B-2"


def test_erasure_removes_the_details_from_the_report():
    timeline = create_timeline()
    timeline.send_comment(0, "chemical", **DETAILS)

    timeline.database.run_in_transaction(
        lambda connection: erase_comments(connection, [("c1", "")], "salt")
    )

    (quote,) = timeline.get_alert().quotes
    assert (quote.order_id, quote.url, quote.address) == (None, None, None)


def test_workbook_has_the_details_as_text(tmp_path):
    timeline = create_timeline()
    timeline.send_comment(0, "illness", **DETAILS, **APPROXIMATE_TIME)
    ranking = rank_merchants(timeline.settings, timeline.database, date(2026, 3, 2), 1, None)

    save_ranking(tmp_path / "ranking.xlsx", ranking.items, UTC)

    headers, cells = openpyxl.load_workbook(tmp_path / "ranking.xlsx")["evidence"].rows
    row = {header.value: cell for header, cell in zip(headers, cells, strict=True)}
    assert row["written"].value == "about 2026-03-02"
    for name, value in DETAILS.items():
        assert (row[name].value, row[name].data_type, row[name].hyperlink) == (value, "s", None)
