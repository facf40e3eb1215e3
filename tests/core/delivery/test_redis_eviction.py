"""The relay on a real Redis that evicts keys."""

import json
from contextlib import closing, suppress

import pytest
import redis

from foodsignal.alerts import outbox
from foodsignal.delivery.redis_relay import EventStream, Relay
from foodsignal.settings import Settings
from foodsignal.storage.migrate import open_database
from tests.support.delivery import DeliveryHarness, create_event
from tests.support.system import start_dedicated_servers, wait_until

STREAM = "alerts"
INDEX = "alerts:sent"


@pytest.fixture(scope="module")
def redis_url():
    with start_dedicated_servers() as servers:
        yield servers.start("redis")["redis_url"]


@pytest.fixture
def client(redis_url):
    with closing(redis.Redis.from_url(redis_url)) as redis_client:
        redis_client.flushall()
        yield redis_client


@pytest.fixture
def harness(tmp_path, redis_url, client):
    settings = Settings(
        home=tmp_path, database_url=None, kafka_url=None, redis_url=redis_url, redis_stream=STREAM
    )
    database = open_database(settings)
    yield DeliveryHarness(settings, database)
    database.engine.dispose()


def publish_events(harness, event_count):
    events = [create_event() for _ in range(event_count)]
    harness.publish_events(*events)
    return [event.id for event in events]


def relay_events(harness):
    Relay(harness.settings, harness.database).send_pending_events()


def read_event_ids(client, stream=STREAM):
    return [json.loads(fields[b"event"])["id"] for _, fields in client.xrange(stream)]


def evict_volatile_keys(client):
    client.set("cache", "value", ex=3_600)
    client.config_set("maxmemory-policy", "volatile-lru", "maxmemory", 1)
    # The write starts the eviction. Redis accepts it if that has not finished in time.
    with suppress(redis.OutOfMemoryError):
        client.set("other", "value")
    wait_until(lambda: not client.exists("cache") and not client.info("keyspace")["db0"]["expires"])
    client.config_set("maxmemory", 0)


def write_as_release_29d1943(harness, client):
    while entries := outbox.list_unsent(harness.database):
        with client.pipeline() as pipeline:
            for entry in entries:
                pipeline.xadd(STREAM, {"event": entry.event})
                pipeline.set(f"{STREAM}:sent:{entry.event_id}", "", ex=7 * 86_400)
            pipeline.execute()
        outbox.mark_sent(harness.database, entries)


def test_volatile_lru_causes_no_repeats(harness, client):
    harness.add_subscription("stream:filtered")
    expected = []
    for _ in range(3):
        expected += publish_events(harness, 5)
        relay_events(harness)
        harness.drain_queue(2)
        evict_volatile_keys(client)

    assert read_event_ids(client) == expected
    assert read_event_ids(client, "filtered") == expected


def test_evicted_index_causes_no_repeats_even_after_lost_reply(harness, client):
    expected = publish_events(harness, 1_100)
    relay_events(harness)
    expected += publish_events(harness, 5)
    unconfirmed = {entry.event_id: entry.event for entry in outbox.list_unsent(harness.database)}
    EventStream(STREAM, harness.settings).add_events(unconfirmed)
    assert client.delete(INDEX) == 1

    relay_events(harness)

    assert read_event_ids(client) == expected


@pytest.mark.parametrize("is_recreated", [False, True])
def test_evicted_stream_is_repaired_although_index_remains(harness, client, is_recreated):
    expected = publish_events(harness, 5)
    relay_events(harness)
    client.delete(STREAM)
    if is_recreated:
        client.xgroup_create(STREAM, "consumers", id="0", mkstream=True)

    relay_events(harness)

    assert read_event_ids(client) == expected


def test_evicted_subscription_stream_is_repaired(harness, client):
    harness.add_subscription("stream:filtered")
    event = create_event(type="alert.updated")
    harness.publish_events(event)
    relay_events(harness)
    harness.drain_queue(1)
    client.delete("filtered")

    relay_events(harness)
    harness.drain_queue(1)

    assert read_event_ids(client, "filtered") == [event.id]


@pytest.mark.parametrize("is_index_evicted", [False, True])
@pytest.mark.parametrize("retained_count", [0, 2])
def test_trimmed_events_are_not_repeated(harness, client, retained_count, is_index_evicted):
    event_ids = publish_events(harness, 5)
    relay_events(harness)
    client.xtrim(STREAM, retained_count, approximate=False)
    if is_index_evicted:
        client.delete(INDEX)
    new_ids = publish_events(harness, 1)

    relay_events(harness)

    assert read_event_ids(client) == event_ids[5 - retained_count :] + new_ids


@pytest.mark.parametrize("are_markers_evicted", [False, True])
def test_upgrade_causes_no_repeats(harness, client, are_markers_evicted):
    expected = publish_events(harness, 600)
    write_as_release_29d1943(harness, client)
    if are_markers_evicted:
        evict_volatile_keys(client)
    expected += publish_events(harness, 2)

    relay_events(harness)

    assert read_event_ids(client) == expected


def test_index_drops_events_older_than_its_retention(harness, client):
    client.xadd(STREAM, {"event": '{"id":"old"}'}, id="1000-0")
    stream = EventStream(STREAM, harness.settings)
    assert stream.add_events({}, after="old")

    stream.add_events({"new": '{"id":"new"}'})

    assert client.zscore(INDEX, "old") is None
