"""The HTTP API."""

import json
from itertools import chain, islice

import jsonschema
import pytest

from foodsignal.classifier.bundle import Bundle
from foodsignal.comments import search
from foodsignal_console.auth.tokens import revoke_token
from foodsignal_schemas import tables
from foodsignal_trainer.recommender.repository import refresh_recommender
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    SAFE_TEXT,
    encode_message,
    make_comment,
    make_comment_stream,
)


def test_object_array_and_json_lines_are_stored_before_the_response(web_server):
    post = web_server.create_token_client("producer").post
    single = post("/api/v1/comments", json=make_comment("1", ILLNESS_TEXT)).json()
    batch = web_server.send_messages(
        make_comment("1", ILLNESS_TEXT),
        {"text": "whose?"},
        make_comment("2"),
        make_comment("3", ""),
        7,
    )
    lines = post(
        "/api/v1/comments",
        content=encode_message(make_comment("4")) + b"\n{oops\n\n",
        headers={"content-type": "application/x-ndjson"},
    ).json()

    assert single["stored"] == 1
    assert lines["stored"] == 1
    assert lines["rejected"] == 1
    assert batch == {
        "type": "summary",
        "received": 5,
        "stored": 1,
        "duplicates": 1,
        "skipped": 1,
        "rejected": 2,
        "rejects": [
            {"index": 1, "reason": "merchant_id is missing"},
            {"index": 4, "reason": "message is not a JSON object"},
        ],
    }
    assert len(web_server.get_rows(tables.comments)) == 3
    assert len(web_server.get_rows(tables.rejects)) == 3


@pytest.mark.parametrize("body", [b"{oops", b'{"text": "whose?"}', b"[" * 100_000], ids=len)
def test_request_without_a_valid_comment_returns_422(sqlite_server, body):
    response = sqlite_server.create_token_client("producer").post("/api/v1/comments", content=body)
    assert response.status_code == 422
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json().keys() == {"type", "title", "status", "detail"}


def test_classify_and_explain_store_nothing(sqlite_server):
    verdicts = sqlite_server.post_json("classify", texts=[ILLNESS_TEXT, SAFE_TEXT]).json()
    words = sqlite_server.post_json("explain", text=COCKROACH_TEXT).json()["words"]
    assert [verdict["hazards"] for verdict in verdicts] == [["illness"], []]
    assert words[0]["word"] in ("蟑螂", "一只", "里")
    assert sqlite_server.get_rows(tables.comments) == []


def test_pagination_returns_every_item_once_and_in_order(web_server):
    web_server.send_messages(
        *(
            comment | {"created_at": "2026-06-01"}
            for comment in make_comment_stream(300, unsafe_share=0.3)
        )
    )
    for path, key in (("alerts", "alert_id"), ("comments", "id"), ("merchants", "merchant_id")):
        expected_ids = [item[key] for item in web_server.get_json(path, limit=500)["items"]]
        actual_ids = [item[key] for item in chain(*web_server.iter_pages(path, limit=7))]
        assert actual_ids == expected_ids
        assert len(set(actual_ids)) > 30
    assert (
        web_server.create_token_client("admin").get("/api/v1/alerts?cursor=nonsense").status_code
        == 422
    )


def test_alerts_are_filtered(web_server):
    web_server.send_messages(
        make_comment("1", ILLNESS_TEXT, "a", region="Leeds", merchant_name="100% Curry"),
        make_comment("2", COCKROACH_TEXT, "b", region="York", merchant_name="100 Buns"),
        make_comment("3", COCKROACH_TEXT, "c"),
    )
    web_server.post_json("alerts/a/actions", action="assign", assignee="ana")
    web_server.post_json("alerts/b/actions", action="escalate", severity="critical")
    web_server.post_json("alerts/c/actions", action="snooze")

    def find_ids(**query):
        return "".join(
            alert["merchant_id"] for alert in web_server.get_json("alerts", **query)["items"]
        )

    assert find_ids() == "ba"
    assert find_ids(status="snoozed") == "c"
    assert find_ids(status="resolved") == ""
    assert find_ids(severity="critical") == "b"
    assert find_ids(hazard="illness") == "a"
    assert find_ids(region=" leeds") == "a"
    assert find_ids(assignee="ana") == "a"
    assert find_ids(merchant="100% c") == "a"


def test_actions_are_audited_and_store_labels(web_server):
    web_server.send_messages(make_comment("1", ILLNESS_TEXT), make_comment("2", COCKROACH_TEXT))
    path = f"alerts/{web_server.get_json('alerts')['items'][0]['alert_id']}"
    assert (
        web_server.post_json(f"{path}/actions", action="acknowledge").json()["status"]
        == "acknowledged"
    )
    assert web_server.post_json(f"{path}/actions", action="dismiss", comment_id="2").json()[
        "comment_ids"
    ] == ["1"]
    assert (
        web_server.post_json(f"{path}/actions", action="resolve").json()["detail"]
        == "resolve needs resolution"
    )
    web_server.post_json(f"{path}/actions", action="resolve", resolution="confirmed")

    assert web_server.post_json(f"{path}/actions", action="acknowledge").status_code == 409
    assert web_server.post_json("alerts/nothing/actions", action="acknowledge").status_code == 404
    assert [
        entry["action"]
        for entry in web_server.get_json(path)["audit"]
        if entry["person"] == "token:admin"
    ] == [
        "acknowledged",
        "dismissed",
        "lowered",
        "resolved",
    ]
    assert [
        (label["text"], label["label"]) for label in web_server.get_json("labels")["items"]
    ] == [(ILLNESS_TEXT, "unsafe"), (COCKROACH_TEXT, "safe")]


def test_unsafe_label_opens_an_alert_and_undo_withdraws_it(web_server):
    web_server.send_messages(make_comment("1", SAFE_TEXT))
    label = web_server.post_json(
        "labels", comment_id="1", label="unsafe", hazards=["spoilage"]
    ).json()
    assert [
        (alert["hazards"], alert["comment_ids"]) for alert in web_server.get_json("alerts")["items"]
    ] == [(["spoilage"], ["1"])]

    undo = f"/api/v1/labels/{label['position']}"
    assert web_server.create_token_client("reviewer").delete(undo).status_code == 404
    assert web_server.create_token_client("admin").delete(undo).status_code == 204

    assert web_server.get_json("alerts")["items"] == web_server.get_json("labels")["items"] == []


def test_search_ignores_script_and_case_and_escapes_wildcards(web_server):
    texts = ["湯裡有頭髮", "汤里有头发", "A HAIR in the Soup", "100% soup_kitchen", "1000 soups"]
    web_server.send_messages(
        *(make_comment(str(index), text, minute=index * 1440) for index, text in enumerate(texts))
    )

    def find_ids(**query):
        return "".join(
            comment["id"] for comment in web_server.get_json("comments", **query)["items"]
        )

    assert find_ids(q="头发") == "10"
    assert find_ids(q="頭髮") == "10"
    assert find_ids(q="soup hair") == "2"
    assert find_ids(q="100%") == "3"
    assert find_ids(q="soup_kitchen") == "3"
    assert find_ids(q="' OR 1=1 --") == ""
    assert find_ids(since="2026-06-02", until="2026-06-03") == "21"


def test_search_resumes_from_the_cursor_after_a_timeout(web_server, monkeypatch):
    comments = make_comment_stream(200, unsafe_share=0.1)
    web_server.send_messages(*comments)
    monkeypatch.setattr(search, "find_candidates", lambda *_: None)
    monkeypatch.setattr(search, "_SLICE_ROW_COUNT", 16)
    monkeypatch.setattr(search, "_TIMEOUT_SECONDS", 0)
    pages = list(web_server.iter_pages("comments", q="蟑螂", limit=2))
    assert [] in pages
    assert [comment["id"] for comment in chain(*pages)] == [
        comment["id"] for comment in reversed(comments) if "蟑螂" in comment["text"]
    ]


def test_merchant_and_overview_count_the_stored_comments(web_server):
    web_server.send_messages(
        make_comment("1", ILLNESS_TEXT, "a/b", region="Leeds", merchant_name="Slash"),
        make_comment("2", SAFE_TEXT, "a/b", minute=1440),
        make_comment("3", COCKROACH_TEXT, "other", minute=1440),
        "not an object",
    )
    merchant = web_server.get_json("merchants/a%2Fb")
    overview = web_server.get_json("overview", days=2)
    assert merchant["merchant_name"] == "Slash"
    assert [(day["comments"], day["reports"]) for day in merchant["timeline"][-2:]] == [
        (1, 1),
        (1, 0),
    ]
    assert overview == {
        "comments": {"2026-06-01": 1, "2026-06-02": 2},
        "reports": 2,
        "hazards": {"illness": 1, "foreign_object": 1},
        "regions": {"Leeds": 1, "": 1},
        "unread_languages": None,
    }
    assert web_server.get_json("vitals")["rejects"] == 1


def iter_events(response):
    position = None
    for line in response.iter_lines():
        field, _, value = line.partition(": ")
        if field == "data":
            event = json.loads(value)
        elif field == "id" and position is not None:
            yield value, event
        position = value if field == "id" else position


def test_event_stream_resumes_and_ends_when_the_token_is_revoked(web_server):
    viewer = web_server.create_token_client("viewer")
    web_server.send_messages(make_comment("0", ILLNESS_TEXT, "before"))
    with viewer.stream("GET", "/api/v1/events") as live:
        web_server.send_messages(make_comment("1", ILLNESS_TEXT, "first"))
        last_id, first = next(iter_events(live))
    web_server.send_messages(
        make_comment("2", ILLNESS_TEXT, "missed"), make_comment("3", ILLNESS_TEXT, "missed too")
    )

    with viewer.stream("GET", "/api/v1/events", headers={"last-event-id": last_id}) as resumed:
        events = iter_events(resumed)
        assert [event["merchant_id"] for _, event in islice(events, 2)] == ["missed", "missed too"]
        revoke_token(web_server.database, "viewer")
        assert list(events) == []
    assert first["merchant_id"] == "first"
    assert first["link"] == f"{web_server.url}/alerts/{first['alert_id']}"


def test_rule_change_applies_to_the_next_batch(web_server):
    def send_two_illness_reports(merchant):
        web_server.send_messages(
            *(
                make_comment(f"{merchant}{index}", f"{ILLNESS_TEXT} {index}", merchant, index * 180)
                for index in range(2)
            )
        )
        return web_server.get_json("alerts", merchant_id=merchant)["items"][0]["severity"]

    assert send_two_illness_reports("a") == "critical"
    patch = web_server.create_token_client("admin").patch
    assert patch("/api/v1/rules", json={"cluster_hours": 2, "quiet_days": 0}).status_code == 422
    assert patch("/api/v1/rules", json={"home": 1}).status_code == 404
    assert send_two_illness_reports("b") == "critical"
    patch("/api/v1/rules", json={"cluster_hours": 2}).raise_for_status()
    assert send_two_illness_reports("c") == "warning"


def test_subscription_list_omits_the_secret_and_url_credentials(sqlite_server):
    url = "https://ops.example/hook?token=hunter2"
    created = sqlite_server.post_json(
        "subscriptions", name="ops", url=url, regions=["Leeds"]
    ).json()
    listing = json.dumps(sqlite_server.get_json("subscriptions"))
    assert created["secret"].startswith("whsec_")
    assert "Leeds" in listing
    assert "hunter2" not in listing
    assert created["secret"] not in listing
    assert sqlite_server.post_json("subscriptions", name="ops", url=url).status_code == 409


def test_models_are_promoted_and_rolled_back(sqlite_server, small_bundle):
    bundle = Bundle.load(small_bundle)
    sqlite_server.context.registry.publish_bundle(bundle)

    def get_champions(response):
        return [version["name"] for version in response.json() if version["champion"]]

    assert get_champions(sqlite_server.post_json("models/promote", name=bundle.name)) == [
        bundle.name
    ]
    assert get_champions(sqlite_server.post_json("models/rollback"))[0].startswith("cascade-")
    assert sqlite_server.post_json("models/rollback").status_code == 409
    assert [entry["by"] for entry in sqlite_server.get_json("models/decisions")] == [
        "token:admin"
    ] * 2


def test_responses_match_the_openapi_document(sqlite_server):
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT), make_comment("2"))
    sqlite_server.send_messages(
        *(make_comment(author, merchant="n", author_id=author, rating=5) for author in "ab")
    )
    refresh_recommender(sqlite_server.database)
    sqlite_server.post_json("labels", comment_id="1", label="unsafe")
    document = sqlite_server.get_json("openapi.json")
    path_parameters = {"alert_id": "m", "merchant_id": "m", "comment_id": "1"}
    for path, methods in document["paths"].items():
        content = methods.get("get", {}).get("responses", {}).get("200", {}).get("content")
        if content and "text/event-stream" not in content:
            response = sqlite_server.get_json(
                path.removeprefix("/api/v1/").format(**path_parameters), user="a"
            )
            schema = content["application/json"]["schema"]
            assert schema, path
            jsonschema.validate(response, schema | {"components": document["components"]})
