"""Real workers against real Kafka, Postgres and Redis."""

import gzip
import signal
import subprocess
import urllib.error
import urllib.request

import pytest

from foodsignal.classifier.model import Model
from foodsignal_schemas.tables import alerts, comments, daily_counts, outbox, rejects, reports
from foodsignal_streamer.heartbeat import STUCK_EXIT_CODE
from tests.faults import fault_injection
from tests.faults.fault_injection import InjectedFault
from tests.support import delayed_watchdog
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    encode_message,
    make_comment,
    make_comment_stream,
    write_lines,
)
from tests.support.system import find_free_port, wait_until
from tests.support.workers import get_comment_ids, lock_table


def get_health_status(port):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz").status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def assert_stored_once_and_alerted(system, messages, model):
    stored_ids = [row.id for row in system.get_rows(comments)]
    assert sorted(stored_ids) == sorted(message["id"] for message in messages)

    verdicts = model.classify([message["text"] for message in messages])
    reported_merchants = {
        message["merchant_id"]
        for message, verdict in zip(messages, verdicts, strict=True)
        if verdict.unsafe
    }
    events = system.get_events()
    alerted_merchants = [
        event["merchant_id"] for event in events if event["type"] == "alert.opened"
    ]
    assert reported_merchants
    assert sorted(alerted_merchants) == sorted(reported_merchants)
    assert {event["id"] for event in events} == {row.event_id for row in system.get_rows(outbox)}


def wait_for_members(system, count):
    wait_until(lambda: system.count_group_members() == count)


def test_a_worker_killed_mid_stream_loses_nothing(system, model):
    messages = make_comment_stream(1_200, merchants=100)
    killed_worker = system.start("stream", batch_size=50)
    surviving_worker = system.start("stream", batch_size=50)
    wait_for_members(system, 2)
    system.send_messages(messages[:400])
    system.wait_until_caught_up()

    # The lock keeps each worker inside a transaction, with more polls behind it.
    with lock_table(system, comments) as count_blocked:
        system.send_messages(messages[400:])
        wait_until(lambda: count_blocked() == 2)
        killed_worker.kill()
    system.start("stream")

    system.wait_until_caught_up()
    assert_stored_once_and_alerted(system, messages, model)
    assert surviving_worker.poll() is None


def test_workers_joining_and_leaving_lose_nothing_even_with_unkeyed_repeats(system, model):
    messages = make_comment_stream(900, merchants=20)
    system.send_messages(messages[:400] + messages[:200], keyed=False)

    # Each rebalance happens while polls are in flight, however fast the machine is.
    with lock_table(system, comments) as count_blocked:
        first_worker = system.start("stream", batch_size=25)
        wait_until(count_blocked)
        second_worker = system.start("stream", batch_size=25)
        wait_for_members(system, 2)
    system.wait_until_caught_up()
    with lock_table(system, comments) as count_blocked:
        system.send_messages(messages[300:], keyed=False)
        wait_until(lambda: count_blocked() == 2)
        second_worker.terminate()

    assert second_worker.wait(60) == 0
    system.wait_until_caught_up()
    assert_stored_once_and_alerted(system, messages, model)
    assert first_worker.poll() is None


def test_two_workers_racing_on_one_merchant_open_one_alert(system):
    for _ in range(2):
        system.start("stream", batch_size=3)
    system.send_messages([make_comment("first", merchant="other")])
    wait_for_members(system, 2)
    system.wait_until_caught_up()
    messages = [make_comment(str(n), f"{ILLNESS_TEXT} #{n}", author_id=n + 1) for n in range(60)]

    # Both workers block with a report in their batch, and are released together.
    with lock_table(system, daily_counts) as count_blocked:
        system.send_messages(messages, keyed=False)
        wait_until(lambda: count_blocked() == 2)

    system.wait_until_caught_up()
    assert system.count_rows(alerts) == 1
    assert system.count_rows(reports) == 60
    events = [(event["type"], event["severity"]) for event in system.get_events()]
    assert events == [("alert.opened", "notice"), ("alert.escalated", "critical")]


def test_recording_is_pseudonymized_and_replays_to_the_live_events(
    system, system_commands, tmp_path
):
    system.overrides["fields"] = "text=review.body, author_id=review.by.id, merchant_id=shop"
    messages = make_comment_stream(400, merchants=15)
    edit = messages[7] | {"merchant_id": "edited", "id": "e"}
    late = make_comment("late", COCKROACH_TEXT, messages[0]["merchant_id"], minute=1)
    undated = {"merchant_id": "undated", "text": ILLNESS_TEXT}
    # These have no ids, so each id is derived from the author. Two reports share one author.
    nested = [
        encode_message(
            {
                "shop": "nested",
                "review": {"body": f"{ILLNESS_TEXT} #{n}", "by": {"id": author, "mail": author}},
            }
        )
        for n, author in enumerate(["kim-private", "kim-private", "lou-private"])
    ]
    system.start("stream")
    system_commands.run("produce", write_lines(tmp_path / "export.jsonl", messages[::-1]))
    system.send_messages(
        [edit, edit | {"text": ILLNESS_TEXT}, edit, late, undated, b"\xff kim-private", None]
    )
    with system.create_producer() as producer:
        for value in nested:
            producer.send(system.settings.kafka_topic, value, b"key-private")
    system.wait_until_caught_up()
    recording = tmp_path / "topic.jsonl.gz"
    system.run("record", recording)

    assert b"private" not in gzip.decompress(recording.read_bytes())
    live_events = sorted(system.get_events(), key=lambda event: event["id"])
    assert {"edited", "undated", "nested"} < {event["merchant_id"] for event in live_events}
    for batch_size in (1, 7, 5_000):
        *events, summary = system_commands.run_json("replay", recording, "--batch-size", batch_size)
        assert sorted(events, key=lambda event: event["id"]) == live_events
        assert summary == {
            "type": "summary",
            "received": 410,
            "stored": 407,
            "duplicates": 1,
            "skipped": 1,
            "rejected": 1,
        }


def test_worker_reads_every_codec_and_skips_aborted_transactions(system):
    topic = system.settings.kafka_topic
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        system.send_messages([make_comment(codec, "tasty " * 50)], compression_type=codec)
    system.send_messages(
        [make_comment("before"), b"{broken", make_comment("nul", "a\0b"), make_comment("after")],
        keyed=False,
    )
    with system.create_producer(transactional_id=topic) as producer:
        producer.init_transactions()
        for name, end_transaction in (
            ("committed", producer.commit_transaction),
            ("aborted", producer.abort_transaction),
        ):
            producer.begin_transaction()
            producer.send(topic, encode_message(make_comment(name)), b"m")
            producer.flush()
            end_transaction()
    system.start("stream")

    system.wait_until_caught_up()
    stored_ids = get_comment_ids(system)
    assert stored_ids == {"gzip", "snappy", "lz4", "zstd", "before", "nul", "after", "committed"}
    (reject,) = system.get_rows(rejects)
    assert reject.payload == b"{broken"
    assert reject.source == topic
    assert reject.reason.startswith("not JSON")
    recorded = system.run("record", "--raw", "-").stdout
    assert '"payload":"{broken"' in recorded
    assert f'"partition":{reject.partition},"offset":{reject.offset},' in recorded
    assert "aborted" not in recorded


def test_worker_retries_during_postgres_and_redis_outages(system, proxy):
    postgres = proxy(system.overrides["database_url"])
    redis = proxy(system.overrides["redis_url"])
    port = find_free_port()
    worker = system.start("stream", "--port", port, database_url=postgres.url, redis_url=redis.url)
    system.send_messages([make_comment("first")])
    system.wait_until_caught_up()
    assert get_health_status(port) == 200

    postgres.drop_connections()
    redis.drop_connections()
    system.send_messages([make_comment("during", ILLNESS_TEXT)])
    wait_until(lambda: get_health_status(port) == 503)
    assert system.measure_lag() == 1

    postgres.restore_connections()
    wait_until(lambda: system.measure_lag() == 0 and "cannot use Redis" in worker.log())
    assert system.count_rows(alerts) == 1
    assert system.get_events() == []

    redis.restore_connections()
    system.wait_until_caught_up()
    assert [event["comment_ids"] for event in system.get_events()] == [["during"]]
    assert get_health_status(port) == 200


def test_sigterm_stores_and_commits_the_current_batch(system):
    worker = system.start("stream")
    system.send_messages([make_comment("first")])
    system.wait_until_caught_up()
    with lock_table(system, comments) as count_blocked:
        system.send_messages([make_comment("in flight", ILLNESS_TEXT)])
        wait_until(count_blocked)
        worker.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(1)

    assert worker.wait(60) == 0
    assert system.count_rows(comments) == 2
    assert system.measure_lag() == 0
    assert len(system.get_events()) == 1


def test_a_stuck_worker_exits_without_committing(system, proxy):
    postgres = proxy(system.overrides["database_url"])
    worker = system.start(
        "stream", module=delayed_watchdog.__name__, database_url=postgres.url, stuck_seconds=5
    )
    system.send_messages([make_comment("first")])
    system.wait_until_caught_up()

    postgres.freeze_connections()
    system.send_messages([make_comment("second")])
    system.overrides["home"].mkdir(exist_ok=True)
    (system.overrides["home"] / delayed_watchdog.ENABLE_FILE).touch()

    assert worker.wait(60) == STUCK_EXIT_CODE
    assert system.measure_lag() == 1


def test_an_unexpected_failure_ends_the_process_without_committing(system):
    with system.database.begin_transaction() as connection:
        connection.exec_driver_sql("ALTER TABLE comments RENAME TO renamed")
    system.send_messages([make_comment("uncommitted")])

    assert system.start("stream").wait(60) == 1
    assert system.measure_lag() == 1


@pytest.mark.parametrize("next_partition", [0, 1], ids=["same partition", "other partition"])
def test_poll_that_faust_drops_is_read_again(system, next_partition):
    trigger_file = InjectedFault.DROP_POLL.enable_in(system.settings.home)
    system.send_messages([make_comment("dropped")], partition=0)
    worker = system.start("stream", module=fault_injection.__name__)
    wait_until(lambda: not trigger_file.exists())
    system.send_messages([make_comment("next")], partition=next_partition)

    system.wait_until_caught_up()
    assert get_comment_ids(system) == {"dropped", "next"}
    assert worker.poll() is None


def test_an_encoder_bundle_serves_the_stream(system, encoder_bundle):
    messages = make_comment_stream(300, merchants=10)
    system.send_messages(messages)
    system.start("up", "--port", find_free_port(), "--model", encoder_bundle)

    system.wait_until_caught_up()
    model = Model.load(encoder_bundle)
    assert_stored_once_and_alerted(system, messages, model)
    assert {row.model for row in system.get_rows(comments)} == {model.name}
