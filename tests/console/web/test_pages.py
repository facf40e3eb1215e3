"""The console's pages, without a browser."""

import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from foodsignal_console.services import search
from foodsignal_console.web.highlighting import highlight_evidence
from foodsignal_schemas import tables
from tests.support.comments import ILLNESS_TEXT, SAFE_TEXT, make_comment


@given(st.text("ab 头髮", max_size=30), st.data())
def test_highlighting_preserves_every_character(text, data):
    boundaries = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=6)))
    evidence = list(zip(boundaries[::2], boundaries[1::2], strict=False))
    segments = highlight_evidence(text, evidence, data.draw(st.text("ab 头发(", max_size=4)))
    assert "".join(segment.text for segment in segments) == text
    highlighted_length = sum(len(segment.text) for segment in segments if segment.css_class)
    assert highlighted_length >= sum(end - start for start, end in evidence)


def test_export_contains_every_match_as_text_or_returns_422(web_server, monkeypatch):
    web_server.send_messages(
        *(make_comment(str(n), f"=SUM({n}) {ILLNESS_TEXT}", minute=n) for n in range(60)),
        make_comment("x", SAFE_TEXT),
    )
    viewer = web_server.create_token_client("viewer")
    sheet = viewer.get("/search.csv?q=curry", headers={"cookie": "zone=Asia%2FShanghai"})
    rows = list(csv.DictReader(io.StringIO(sheet.content.decode("utf-8-sig"))))
    assert len(rows) == 60
    assert rows[-1]["text"] == f"'=SUM(0) {ILLNESS_TEXT}"
    assert rows[-1]["created_at"] == "2026-06-01 08:00:00+08:00"
    assert b"'=SUM" in viewer.get("/merchants.csv").content
    monkeypatch.setattr(search, "MAX_EXPORT_ROWS", 59)
    assert viewer.get("/search.xlsx?q=curry").status_code == 422


def test_pages_show_an_empty_state(web_server):
    client = web_server.create_session_client("ana", "admin")
    for path, expected_text in {
        "/": "No open alerts",
        "/review": "No comments to review",
        "/merchants": "No merchant has a report",
        "/search": "No comment matches",
        "/overview": "No comments received yet",
        "/models": "None yet",
        "/alerts/gone": "This item does not exist",
    }.items():
        assert expected_text in client.get(path).text


def test_label_applies_to_the_text_shown_before_an_edit(sqlite_server):
    client = sqlite_server.create_session_client("ana", "reviewer")
    sqlite_server.send_messages(make_comment("1", SAFE_TEXT))
    key = re.search(r'name="key" value="(\d+)"', client.get("/review").text)[1]
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT))
    client.post("/review", data={"comment_id": "1", "platform": "", "key": key, "choice": "safe"})
    assert [(row.text, row.label) for row in sqlite_server.get_rows(tables.labels)] == [
        (SAFE_TEXT, "safe")
    ]


def test_settings_forms_work_without_javascript(sqlite_server):
    client = sqlite_server.create_session_client("ana", "admin")
    blank_fields = dict.fromkeys(("secret", "digest_minutes", "chains", "merchants"), "")
    form = {"name": "ops", "url": "https://ops.example/", "regions": "Leeds, 杭州，York"}
    assert "whsec_" in client.post("/settings/subscriptions", data=form | blank_fields).text
    client.post("/settings/rules", data={"quiet_days": "30", "cluster_hours": "72"})
    invitation_page = client.post("/settings/people", data={"name": "Bo", "role": "viewer"}).text

    assert sqlite_server.get_json("subscriptions")[0]["wants"] == {
        "regions": ["Leeds", "杭州", "York"]
    }
    assert [(row.name, row.value) for row in sqlite_server.get_rows(tables.stored_settings)] == [
        ("quiet_days", 30)
    ]
    assert f"{sqlite_server.url}/sign-in?code=" in invitation_page


def test_resolve_returns_409_when_report_count_is_stale(sqlite_server):
    client = sqlite_server.create_session_client("ana", "reviewer")
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT))
    (selection,) = re.findall(r'name="ids" value="(.+?)"', client.get("/").text)
    sqlite_server.send_messages(make_comment("2", f"{ILLNESS_TEXT} too"))

    client.post("/alerts", data={"choice": "false_alarm", "ids": selection})
    response = client.post(
        "/alerts/m", data={"action": "resolve", "resolution": "confirmed", "seen": 1}
    )

    assert response.status_code == 409
    assert len(sqlite_server.get_json("alerts")["items"][0]["comment_ids"]) == 2


def test_label_that_matches_the_verdict_does_not_reopen_an_alert(sqlite_server):
    sqlite_server.post_json("watch-terms", term="salad")
    sqlite_server.send_messages(make_comment("1", SAFE_TEXT))
    sqlite_server.post_json("alerts/m/actions", action="resolve", resolution="not_confirmed")
    sqlite_server.post_json("labels", comment_id="1", label="safe").raise_for_status()
    assert sqlite_server.get_json("alerts")["items"] == []


def test_empty_platform_field_selects_the_comment_without_a_platform(sqlite_server):
    client = sqlite_server.create_session_client("ana", "reviewer")
    sqlite_server.send_messages(
        make_comment("1", ILLNESS_TEXT), make_comment("1", f"{ILLNESS_TEXT} too", platform="app")
    )
    client.post("/alerts/m", data={"action": "dismiss", "comment_id": "1", "platform": ""})
    assert [
        quote["platform"] for quote in sqlite_server.get_json("alerts")["items"][0]["quotes"]
    ] == ["app"]
    client.post("/comment", data={"choice": "illness", "comment_id": "1", "platform": ""})
    assert [row.text for row in sqlite_server.get_rows(tables.labels)] == [
        ILLNESS_TEXT,
        ILLNESS_TEXT,
    ]


def test_unusual_input_renders_a_page_or_a_clear_error(sqlite_server):
    long_text = f"{ILLNESS_TEXT}. " * 2_500
    sqlite_server.send_messages(
        make_comment("1", SAFE_TEXT),
        make_comment("1", ILLNESS_TEXT, "renamed"),
        make_comment("2", long_text),
    )
    viewer = sqlite_server.create_token_client("viewer")
    for path in ("/alerts/renamed", "/?path=x", "/search?q=curry"):
        assert viewer.get(path).status_code == 200
    assert "export it as CSV" in viewer.get("/search.xlsx").text
