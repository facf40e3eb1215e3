"""Editing a subscription, and the state that the console shows for it."""

import hmac
import re
from base64 import b64encode
from html import unescape

import pytest
from standardwebhooks import Webhook

from foodsignal.delivery import dispatcher
from foodsignal.delivery.subscriptions import SubscriptionFilter, find_subscription
from tests.support.delivery import DeliveryHarness, create_event

LIST_PATH = "/settings/subscriptions"
EDIT_PATH = "/settings/subscriptions/edit?name=s"


@pytest.fixture
def store_settings(store_settings):
    return store_settings.model_copy(update={"allow_private_webhooks": True})


@pytest.fixture
def harness(store_settings, database):
    return DeliveryHarness(store_settings, database)


@pytest.fixture
def admin(web_server):
    return web_server.create_token_client("admin")


def patch_subscription(admin, **fields):
    return admin.patch("/api/v1/subscriptions/s", json=fields)


def get_badge(admin):
    return re.search(r'class="badge.*?>(.*?)<', admin.get(LIST_PATH).text)[1]


def test_new_url_receives_the_owed_events_with_the_same_secret(harness, receiver, admin):
    harness.add_subscription(receiver.get_url("old"))
    secret = find_subscription(harness.database, "s").secret
    harness.publish_events(create_event("first"))
    receiver.queued_responses = [(410, {}, {})]
    harness.deliver_message()
    harness.publish_events(create_event("second"))

    response = patch_subscription(admin, url=receiver.get_url("new"), severity="critical")
    harness.publish_events(create_event("below the new severity"))
    while harness.deliver_message():
        pass

    assert response.json() == {"name": "s", "secret": None}
    _, *requests = receiver.requests
    assert {request.path for request in requests} == {"/new"}
    events = [Webhook(secret).verify(request.body, request.headers) for request in requests]
    assert [event["merchant_name"] for event in events] == ["first", "second"]


def test_patch_changes_only_its_fields_and_refuses_a_stale_revision(harness, receiver, admin):
    filters = SubscriptionFilter(regions=["Leeds"])
    harness.add_subscription(receiver.get_url("old"), "wecom", filters=filters, language="zh")

    assert patch_subscription(admin, revision=1, url=receiver.get_url("new")).status_code == 200
    assert patch_subscription(admin, revision=1, regions=[]).status_code == 409
    assert patch_subscription(admin, url="ftp:").status_code == 422
    assert patch_subscription(admin, region=[]).status_code == 422

    subscription = find_subscription(harness.database, "s")
    assert subscription.url == receiver.get_url("new")
    assert subscription.revision == 2
    assert subscription.channel == "wecom"
    assert subscription.filters == filters
    assert subscription.language == "zh"


def test_ending_digests_releases_the_held_events(harness, receiver, admin):
    harness.add_subscription(receiver.get_url("hook"), digest_minutes=10_000)
    harness.publish_events(create_event())

    patch_subscription(admin, digest_minutes=None)

    assert harness.deliver_message()


def test_failure_of_the_old_url_during_an_edit_does_not_disable_the_new_one(
    harness, receiver, admin, monkeypatch
):
    harness.add_subscription(receiver.get_url("old"))
    harness.publish_events(create_event())
    receiver.queued_responses = [(410, {}, {})]
    send_events = dispatcher.send_within_rate_limit

    def edit_and_send(*arguments):
        monkeypatch.setattr(dispatcher, "send_within_rate_limit", send_events)
        patch_subscription(admin, url=receiver.get_url("new"))
        send_events(*arguments)

    monkeypatch.setattr(dispatcher, "send_within_rate_limit", edit_and_send)

    assert not harness.deliver_message()
    assert harness.deliver_message()
    assert [request.path for request in receiver.requests] == ["/old", "/new"]


def test_edit_form_keeps_the_url_the_secret_and_a_value_with_a_comma(harness, receiver, admin):
    filters = SubscriptionFilter(regions=["Washington, DC"], chains=["k"], hazards=["illness"])
    harness.add_subscription(receiver.get_url("hook"), filters=filters, digest_minutes=5)
    original = find_subscription(harness.database, "s")
    html = admin.get(EDIT_PATH).text
    form = dict(re.findall(r'<input type="(?!checkbox)\w+" name="(\w+)" value="(.*?)"', html))
    form |= {"severity": "critical", "language": "en", "chains": "", "merchants": "a，b"}

    assert admin.post(EDIT_PATH, data=form).status_code == 303
    assert admin.post(EDIT_PATH, data=form).status_code == 409

    edited = find_subscription(harness.database, "s")
    assert "TOKEN" not in html
    assert edited.url == original.url
    assert edited.secret == original.secret
    assert edited.digest_minutes == 5
    assert edited.filters == SubscriptionFilter("critical", [], ["Washington, DC"], [], ["a", "b"])


def test_state_follows_test_messages(harness, receiver, admin, web_server):
    harness.add_subscription(receiver.get_url("hook"))
    assert get_badge(admin) == "Nothing delivered yet"
    assert web_server.get_json("vitals")["failing_subscriptions"] == 0

    receiver.queued_responses = [(500, {}, {})]
    admin.post(f"{LIST_PATH}/test", data={"name": "s"})
    admin.post(f"{LIST_PATH}/retry", data={"name": "s"})
    harness.deliver_message()
    assert get_badge(admin) == "Failing"
    assert "HTTP 500" in admin.get(LIST_PATH).text

    admin.post(f"{LIST_PATH}/test", data={"name": "s"})
    assert get_badge(admin) == "Working"
    assert "HTTP 500" not in admin.get(LIST_PATH).text


def test_state_is_failing_with_failed_events_and_retrying_until_they_arrive(
    harness, receiver, admin
):
    harness.add_subscription(receiver.get_url("hook"))
    receiver.refusals = {"refused": (400, {}, {})}
    harness.publish_events(create_event(alert_id="refused"), create_event())
    harness.drain_queue(5)
    assert get_badge(admin) == "Failing"

    receiver.refusals = {}
    admin.post(f"{LIST_PATH}/retry", data={"name": "s"})
    assert get_badge(admin) == "Retrying"

    harness.drain_queue(1)
    assert get_badge(admin) == "Working"


def test_disabled_subscription_counts_the_events_that_it_is_owed(harness, receiver, admin):
    harness.add_subscription(receiver.get_url("hook"))
    harness.publish_events(create_event())
    receiver.queued_responses = [(410, {}, {})]
    harness.deliver_message()
    harness.publish_events(create_event(), create_event())

    dispatcher.fill_stalled_queues(harness.settings, harness.database)

    html = unescape(admin.get(LIST_PATH).text)
    assert "3 waiting, 0 failed" in html
    assert "Remove s and discard its undelivered events (3)?" in html


def test_typed_secret_is_the_signing_key(receiver, web_server):
    url = receiver.get_url("hook")
    created = web_server.post_json("subscriptions", name="s", url=url, secret="open sesame!").json()

    web_server.post_json("subscriptions/s/test").raise_for_status()

    (request,) = receiver.requests
    prefix = f"{request.headers['webhook-id']}.{request.headers['webhook-timestamp']}."
    digest = hmac.digest(b"open sesame!", prefix.encode() + request.body, "sha256")
    assert request.headers["webhook-signature"] == f"v1,{b64encode(digest).decode()}"
    assert Webhook(created["secret"]).verify(request.body, request.headers)
    invalid = web_server.post_json("subscriptions", name="t", url=url, secret="whsec_not base64!")
    assert "must continue in base64" in invalid.json()["detail"]
