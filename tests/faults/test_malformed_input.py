"""Malformed messages, unusual topics and bursts, through a real worker."""

import shutil
import subprocess
import sys
import tomllib
from itertools import chain

from foodsignal_schemas import limits
from foodsignal_schemas.tables import comments, rejects
from foodsignal_streamer.kafka.recorder import record_topics
from foodsignal_streamer.kafka.topics import ensure_topics, open_admin_client
from tests.faults import fault_injection
from tests.faults.fault_injection import InjectedFault
from tests.support.comments import (
    ILLNESS_TEXT,
    SAFE_TEXT,
    encode_message,
    make_comment,
    make_comment_stream,
)
from tests.support.system import ROOT, parse_json_lines, wait_until
from tests.support.workers import get_comment_ids


def create_nested_message(depth):
    return b'{"id": "deep", "merchant_id": "m", "text": "x", "more": %b}' % (
        b"[" * depth + b"]" * depth
    )


REJECT_REASONS = {
    b"\xff\xfe not JSON": "not JSON",
    b"[1, 2]": "not a JSON object",
    encode_message(make_comment("types", ["a", "list"])): "text must be a string",
    create_nested_message(limits.MAX_NESTING_DEPTH): "nested more than 64",
    create_nested_message(200_000): "nested more than 64",
    encode_message(make_comment("huge", pad="x" * limits.MAX_MESSAGE_BYTES)): "larger than",
    encode_message(make_comment("long", "x" * (limits.MAX_TEXT_CHARS + 1))): "longer than",
    encode_message(make_comment("a\0b")): "NUL",
    encode_message(make_comment("i" * (limits.MAX_ID_CHARS + 1))): "longer than",
    encode_message(make_comment("year", created_at="9999-01-01")): "not between",
    encode_message(make_comment("epoch", created_at=1e300)): "not a time",
}
VALID_EDGE_CASES = [
    create_nested_message(limits.MAX_NESTING_DEPTH - 1),
    make_comment("nul", "a\0b"),
    make_comment("half", "cut \ud83d"),
    make_comment(7, 12345),
]


def test_each_invalid_message_is_rejected_alone(system):
    valid_messages = make_comment_stream(len(REJECT_REASONS), unsafe_share=0)
    interleaved = chain.from_iterable(zip(REJECT_REASONS, valid_messages, strict=True))
    system.send_messages([*interleaved, None, *VALID_EDGE_CASES], keyed=False)
    system.start("stream")

    system.wait_until_caught_up()
    reasons = {row.payload: row.reason for row in system.get_rows(rejects)}
    assert reasons.keys() == REJECT_REASONS.keys()
    for payload, expected_reason in REJECT_REASONS.items():
        assert expected_reason in reasons[payload]
    valid_ids = {message["id"] for message in valid_messages}
    assert get_comment_ids(system) == {"deep", "nul", "half", "7"} | valid_ids


def test_reject_flood_is_logged_and_can_be_retried(system, system_commands):
    messages = make_comment_stream(1_000)
    for message in messages:
        message["words"] = message.pop("text")
    system.send_messages(messages)
    worker = system.start("stream")
    system.wait_until_caught_up()
    errors = [line for line in parse_json_lines(worker.log()) if line["level"] == "ERROR"]
    assert any(error["rejected"] for error in errors)
    assert system.count_rows(comments) == 0
    assert system.count_rows(rejects) == len(messages)

    system_commands.run("rejects", "--retry", "--column", "text=words")

    assert system.count_rows(comments) == len(messages)
    assert system.count_rows(rejects) == 0
    assert system.get_events()


def test_several_topics_one_of_them_compacted_are_consumed_to_the_end(system):
    compacted = f"{system.overrides['kafka_topic']}-compacted"
    system.overrides["kafka_topic"] += f", {compacted}"
    eager_compaction = {
        "cleanup.policy": "compact",
        "segment.ms": "100",
        "min.cleanable.dirty.ratio": "0",
    }
    with open_admin_client(system.settings) as admin:
        admin.create_topics(
            {compacted: {"num_partitions": 1, "configs": eager_compaction}}, wait_for_metadata=True
        )
    system.send_messages([make_comment("plain", ILLNESS_TEXT)])
    system.send_messages(
        [make_comment(f"old {n}", merchant=f"m{n % 3}") for n in range(30)], topic=compacted
    )

    def is_compacted():
        system.send_messages([make_comment("roll", merchant="roll")], topic=compacted)
        with record_topics(system.settings) as chunks:
            return b"old 0" not in b"".join(chunks)

    wait_until(is_compacted)
    system.start("stream")

    system.wait_until_caught_up()
    assert get_comment_ids(system) == {"plain", "roll", "old 27", "old 28", "old 29"}


def test_topic_recreated_under_a_running_worker_is_read_from_its_start(system):
    system.send_messages(make_comment_stream(500))
    workers = [system.start("stream")]
    system.wait_until_caught_up()
    with open_admin_client(system.settings) as admin:
        admin.delete_topics(system.settings.topics)
        wait_until(lambda: system.overrides["kafka_topic"] not in admin.list_topics())
    ensure_topics(system.settings)
    system.send_messages([make_comment("after", ILLNESS_TEXT, "after")])

    def is_stored_after_any_restart():
        if workers[-1].poll() is not None:
            workers.append(system.start("stream"))
        return system.count_rows(comments) == 501

    wait_until(is_stored_after_any_restart)


def test_a_burst_waits_for_a_slow_worker(system):
    InjectedFault.DELAY_BATCH.enable_in(system.settings.home)
    system.start("stream", module=fault_injection.__name__)
    system.send_messages(
        [make_comment(str(n), SAFE_TEXT, f"m{n % 50}") for n in range(40_000)], batch_size=262_144
    )
    system.wait_until_caught_up()
    assert system.count_rows(comments) == 40_000


def test_worker_exits_when_the_schema_is_newer(system):
    worker = system.start("stream")
    wait_until(lambda: "Consuming" in worker.log())
    with system.database.begin_transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        connection.exec_driver_sql("ALTER TABLE comments RENAME COLUMN text TO words")
    system.send_messages([make_comment("uncommitted")])

    assert worker.wait(60) == 1
    assert system.measure_lag() == 1
    assert worker.log().endswith("has the newer schema 9999; upgrade Foodsignal\n")


def test_worker_runs_on_kafka_libraries_resolved_without_the_lock_file(system, tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    requirements = [line for line in declared if "kafka" in line or "faust" in line]
    uv = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
    install = "pip", "install", "-q", "--python", sys.executable, "--target", tmp_path / "fresh"
    subprocess.run([uv, *install, *requirements], check=True)
    system.send_messages([make_comment("1", ILLNESS_TEXT)], compression_type="zstd")
    system.start("stream", python_path=tmp_path / "fresh")
    wait_until(system.get_events)
