"""Rate limits that subscriptions share, and the migration that adds them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import msgspec
import pytest
from sqlalchemy import MetaData, Table, insert, select

from foodsignal.delivery.channels import factory
from foodsignal.delivery.channels.chinese_chat_bots import DingTalk
from foodsignal.delivery.subscriptions import (
    encode_signing_secret,
    find_subscription,
    list_subscription_statuses,
)
from foodsignal.storage.database import Database
from foodsignal.storage.migrate import run_migrations
from foodsignal_schemas.errors import ConflictError
from foodsignal_schemas.tables import deliveries, outbox, rate_limits
from tests.support.delivery import DeliveryHarness, create_event, patch_dns
from tests.support.mock_receivers import BOT_SECRET


@pytest.fixture
def harness(store_settings, database, monkeypatch):
    # Long enough that the pause cannot end during a test.
    monkeypatch.setattr(DingTalk, "pause_seconds", 600)
    return DeliveryHarness(store_settings, database)


def test_subscriptions_of_one_bot_share_its_rate_limit(harness, receiver):
    names = ["a", "b", "c"]
    for name in names:
        harness.add_subscription(
            f"{receiver.get_url('dingtalk')}&{name}", "dingtalk", name, secret=BOT_SECRET
        )
    harness.publish_events(create_event())

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(harness.deliver_message, names))

    assert sorted(results) == [False, False, True]
    assert len(receiver.requests) == 1
    assert not any(status.is_failing for status in list_subscription_statuses(harness.database))
    for name in names:
        harness.drain_queue(1, name)
    assert len(receiver.requests) == 3


def test_different_bots_have_separate_rate_limits(harness, receiver):
    for name in ("a", "b"):
        harness.add_subscription(receiver.get_url("dingtalk") + name, "dingtalk", name)
    harness.publish_events(create_event())
    receiver.refusals = {"Foodsignal": (200, {}, {"errcode": 0})}

    assert harness.deliver_message("a")
    assert harness.deliver_message("b")


def test_failed_request_and_test_message_count_towards_rate_limit(harness, receiver, monkeypatch):
    monkeypatch.setattr(factory, "_TEST_MESSAGE_TIMEOUT_SECONDS", -1)
    harness.add_subscription(receiver.get_url("dingtalk"), "dingtalk", secret=BOT_SECRET)
    harness.publish_events(create_event())
    receiver.queued_responses = [(429, {"Retry-After": "7200"}, {})]
    harness.deliver_message()

    with pytest.raises(ConflictError, match="rate limit"):
        factory.send_test_message(harness.settings, harness.database, "s")

    with harness.database.open_connection() as connection:
        available_at = connection.scalar(select(rate_limits.c.available_at))
    assert (available_at - datetime.now(UTC)).total_seconds() > 3_600


def test_migration_reroutes_chat_urls_stored_as_webhooks(store_settings, receiver, monkeypatch):
    store_settings.home.mkdir(exist_ok=True)
    database = Database.from_settings(store_settings)
    run_migrations(database, "0008")
    generated_secret = encode_signing_secret(None)
    now = datetime.now(UTC)
    rows = []
    for name, url, secret in [
        ("discord", f"http://discordapp.com:{receiver.port}/discord", generated_secret),
        ("dingtalk", "https://oapi.dingtalk.io/robot/send?access_token=T", BOT_SECRET),
        ("googlechat", "https://chat.googleapis.com/v1/spaces/S/messages", generated_secret),
        ("teams", "https://p.logic.azure.com/workflows/W/triggers/manual/paths", generated_secret),
        ("webhook", "https://desk.example/hook", generated_secret),
    ]:
        rows.append((name, "webhook", url, secret, {}, "en", None, 0, False, now, 0))
    with database.begin_transaction() as connection:
        old_subscriptions = Table("subscriptions", MetaData(), autoload_with=connection)
        connection.execute(insert(old_subscriptions).values(rows))
        for position, (event_type, state) in enumerate(
            [("alert.opened", "failed"), ("alert.resolved", "waiting")], 1
        ):
            event = create_event(type=event_type)
            encoded = msgspec.json.encode(event).decode()
            connection.execute(insert(outbox).values((position, event.id, encoded, now, None)))
            row = ("discord", position, event.alert_id, state, now, 3, "HTTP 400", 2)
            connection.execute(insert(deliveries).values(row))

    run_migrations(database)

    for status in list_subscription_statuses(database):
        assert status.channel == status.name
    assert find_subscription(database, "discord").secret is None
    assert find_subscription(database, "dingtalk").secret == BOT_SECRET
    assert find_subscription(database, "webhook").secret == generated_secret
    patch_dns(monkeypatch, {"discordapp.com": "127.0.0.1"})
    DeliveryHarness(store_settings, database).drain_queue(3, "discord")
    (message,) = receiver.accepted
    assert message.count("Found glass") == 1
    database.engine.dispose()
