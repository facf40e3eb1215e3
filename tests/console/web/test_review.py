"""The Review page, and labels in the API."""

import re
from html import unescape

from foodsignal_schemas import tables
from foodsignal_trainer.refresh.history import begin_refresh, finish_refresh
from tests.support.comments import ILLNESS_TEXT, SAFE_TEXT, make_comment


def read_label_form(html):
    """Return the hidden fields of the form that has the label buttons."""
    (form,) = (form for form in html.split("<form ") if 'name="choice"' in form)
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form))


def submit_label(client, path, page, choice):
    fields = read_label_form(page.text) | {"choice": choice}
    return client.post(path, data=fields, follow_redirects=True)


def get_labels(server):
    return [(row.labelled_by, row.label) for row in server.get_rows(tables.labels)]


def test_review_highlights_the_suspicious_clause(sqlite_server):
    sqlite_server.send_messages(make_comment("1", f"lovely pizza, {ILLNESS_TEXT}, <b>sadly"))

    html = sqlite_server.create_session_client("ana", "reviewer").get("/review").text

    assert f'lovely pizza, <mark class="match">{ILLNESS_TEXT}</mark>, &lt;b&gt;sadly' in html


def test_review_names_the_raised_alerts_and_tells_a_second_reviewer(sqlite_server):
    sqlite_server.send_messages(
        make_comment("1", SAFE_TEXT, "a", merchant_name="Harbour Curry"),
        make_comment("2", SAFE_TEXT, "b"),
    )
    ana = sqlite_server.create_session_client("ana", "reviewer")
    bo = sqlite_server.create_session_client("bo", "reviewer")
    stale_page = bo.get("/review")

    ana_html = submit_label(ana, "/review", ana.get("/review"), "illness").text
    bo_html = submit_label(bo, "/review", stale_page, "safe").text

    assert 'data-notice="The last label raised 2 alerts"' in ana_html
    assert "Harbour Curry" in ana_html
    assert "Your label was not saved, because ana had already labelled" in bo_html
    assert get_labels(sqlite_server) == [("ana", "unsafe")]
    assert len(sqlite_server.get_json("alerts")["items"]) == 2


def test_comment_page_and_api_replace_only_a_label_that_was_seen(sqlite_server):
    sqlite_server.send_messages(make_comment("1", SAFE_TEXT))
    bo = sqlite_server.create_session_client("bo", "reviewer")
    stale_page = bo.get("/comment?comment_id=1")
    sqlite_server.post_json("labels", comment_id="1", label="unsafe").raise_for_status()

    refusal = submit_label(bo, "/comment", stale_page, "safe")
    assert refusal.status_code == 409
    assert "already labelled as a hazard by token:admin" in unescape(refusal.text)

    page = submit_label(bo, "/comment", bo.get("/comment?comment_id=1"), "safe")
    assert "The last label withdrew a report from 1 alert" in page.text
    assert sqlite_server.post_json("labels", comment_id="1", label="unsafe").status_code == 409
    response = sqlite_server.post_json("labels", comment_id="1", label="unsafe", replaces=2)
    assert response.status_code == 201


def test_comment_page_does_not_label_a_text_that_replaced_the_shown_one(sqlite_server):
    sqlite_server.send_messages(make_comment("1", SAFE_TEXT))
    client = sqlite_server.create_session_client("ana", "reviewer")
    stale_page = client.get("/comment?comment_id=1")
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT))

    assert submit_label(client, "/comment", stale_page, "safe").status_code == 409
    assert get_labels(sqlite_server) == []


def test_probable_mistake_gets_a_second_review(sqlite_server):
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT))
    position = sqlite_server.post_json("labels", comment_id="1", label="safe").json()["position"]
    refresh_position = begin_refresh(sqlite_server.database, position)
    with sqlite_server.database.begin_transaction() as connection:
        finish_refresh(connection, refresh_position, "refused", "", suspect_labels=[[position, 1]])
    client = sqlite_server.create_session_client("ana", "reviewer")
    assert "Probable mistakes <b>1</b>" in client.get("/review").text
    assert sqlite_server.get_json("labels/suspects")[0]["text"] == ILLNESS_TEXT

    page = submit_label(client, "/review", client.get("/review?second=true"), "unsafe")

    assert "Probable mistakes <b>0</b>" in page.text
    assert "The last label raised 1 alert" in page.text
    assert get_labels(sqlite_server) == [("token:admin", "safe"), ("ana", "unsafe")]


def test_api_classifies_and_stores_a_repeat_with_its_label(sqlite_server):
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT))
    sqlite_server.post_json("labels", comment_id="1", label="safe").raise_for_status()

    sqlite_server.send_messages(make_comment("2", ILLNESS_TEXT, "other"))
    verdicts = sqlite_server.post_json("classify", texts=[ILLNESS_TEXT, f"{ILLNESS_TEXT}!"]).json()

    assert not sqlite_server.get_json("comments/2")["unsafe"]
    assert [verdict["unsafe"] for verdict in verdicts] == [False, True]
