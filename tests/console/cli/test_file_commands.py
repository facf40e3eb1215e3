"""Comment identities and announcements in `import`, `produce`, `ranking` and `rejects`."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest
from kafka import KafkaConsumer

from foodsignal_console.services.files import read_comments
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import Record
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_streamer.replay import replay_records
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    SAFE_TEXT,
    make_comment,
    write_lines,
)

PRAISE = "很好吃"
ILLNESS = "吃完拉肚子"


@pytest.fixture
def repeated_rows_path(tmp_path):
    rows = [f"busy,{PRAISE}"] * 200 + [f"busy,{ILLNESS}"] + [f"risky,{ILLNESS}"] * 5
    rows += [f"risky,{PRAISE} {index}" for index in range(5)]
    path = tmp_path / "repeated.csv"
    path.write_text("\n".join(["merchant,text", *rows]))
    return path


def write_clusters(path, **age_by_merchant):
    """Write three authors' illness reports for each merchant, of the given age."""
    now = datetime.now(UTC)
    return write_lines(
        path,
        (
            make_comment(
                f"{merchant}-{author}", f"{ILLNESS_TEXT} {author}", merchant, author_id=author
            )
            | {"created_at": (now - age).isoformat()}
            for merchant, age in age_by_merchant.items()
            for author in ("ann", "bob", "cho")
        ),
    )


def test_ranking_counts_equal_rows_without_id_time_or_author(commands, repeated_rows_path):
    ranking = commands.run_json("ranking", repeated_rows_path)
    counts = [(row["merchant_id"], row["reports"], row["comments"]) for row in ranking]
    assert counts == [("risky", 5, 10), ("busy", 1, 201)]


def test_import_of_equal_undated_rows_announces_a_warning_and_is_idempotent(
    commands, repeated_rows_path
):
    *events, summary = commands.run_json("import", repeated_rows_path)
    assert summary["stored"] == 211
    assert [event["rule"] for event in events if event["merchant_id"] == "risky"] == ["excess"]

    (repeated_summary,) = commands.run_json("import", repeated_rows_path)
    assert repeated_summary["stored"] == 0


@pytest.mark.parametrize("fields", ["", "text=body, merchant_id=shop.id, id=review.id"])
def test_produce_sends_equal_rows_with_the_ids_that_import_derives(
    system, system_commands, tmp_path, fields
):
    message = (
        {"body": ILLNESS_TEXT, "shop": {"id": "m"}}
        if fields
        else {"text": ILLNESS_TEXT, "merchant_id": "m"}
    )
    path = write_lines(tmp_path / "repeated.jsonl", [message] * 3)
    system.overrides["fields"] = fields
    settings = system.settings
    records = read_comments(settings, path, {}, datetime.now(UTC))
    expected_ids = [settings.decoder.decode_comment(record).id for record in records]

    for _ in range(2):
        system_commands.run("produce", path)

    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000}
    consumer = KafkaConsumer(*settings.topics, bootstrap_servers=settings.brokers, **options)
    with closing(consumer):
        messages = [next(consumer) for _ in range(6)]
    consumed = [
        Record(message.value, message.topic, message.offset, message.partition)
        for message in messages
    ]
    assert len(set(expected_ids)) == 3
    assert [settings.decoder.decode_comment(record).id for record in consumed] == expected_ids * 2


def test_ranking_keeps_both_comments_when_two_sheets_number_from_one(commands, tmp_path):
    header = ["id", "merchant", "text"]
    path = tmp_path / "sheets.xlsx"
    workbook = openpyxl.Workbook(write_only=True)
    for row in ([1, "Alpha", ILLNESS_TEXT], [1, "Beta", SAFE_TEXT]):
        sheet = workbook.create_sheet()
        sheet.append(header)
        sheet.append(row)
    workbook.save(path)

    assert [row["merchant_id"] for row in commands.run_json("ranking", path)] == ["Alpha"]


def test_import_announces_only_alerts_with_a_recent_report(system, system_commands, tmp_path):
    path = write_clusters(tmp_path / "x.jsonl", recent=timedelta(hours=1), old=timedelta(days=200))

    system_commands.run("import", path)

    (event,) = system.get_events()
    assert event["type"] == "alert.opened"
    assert event["merchant_id"] == "recent"
    assert event["rule"] == "cluster"


def test_import_with_no_notify_announces_nothing(system, system_commands, tmp_path):
    path = write_clusters(tmp_path / "x.jsonl", recent=timedelta(hours=1))

    (summary,) = system_commands.run_json("import", path, "--no-notify")

    assert summary["stored"] == 3
    assert system.get_events() == []


def test_import_announces_what_an_interrupted_import_stored(
    system, system_commands, model, tmp_path
):
    path = write_clusters(tmp_path / "x.jsonl", recent=timedelta(hours=1))
    pipeline = Pipeline(system.settings, system.database, lambda: model)
    records = read_comments(system.settings, path, {}, datetime.now(UTC))
    list(replay_records(pipeline, records, batch_size=10, backfill=True))

    *_, summary = system_commands.run_json("import", path)

    assert summary["stored"] == 0
    assert [event["merchant_id"] for event in system.get_events()] == ["recent"]


def test_import_announces_old_reports_only_with_notify(system, system_commands, tmp_path):
    messages = [
        make_comment("2", ILLNESS_TEXT, minute=2),
        make_comment("3", COCKROACH_TEXT, minute=3),
        make_comment("1"),
    ]
    path = write_lines(tmp_path / "x.jsonl", messages)
    assert system_commands.run_json("import", path)[0]["stored"] == 3
    assert system_commands.run_json("import", path)[0]["stored"] == 0
    (alert,) = system_commands.run_json("alerts")
    assert alert["comment_ids"] == ["3", "2"]
    assert system.get_events() == []
    other_path = write_lines(tmp_path / "y.jsonl", [make_comment("5", ILLNESS_TEXT)])

    system_commands.run("import", other_path, "--notify")

    (event,) = system.get_events()
    assert event["type"] == "alert.opened"
    assert "5" in event["comment_ids"]


def test_rejects_can_be_retried_and_discarded(system, system_commands):
    system.send_messages([make_comment("1", ILLNESS_TEXT, created_at="1/2/2026"), b"{oops"])
    worker = system.start("stream")
    system.wait_until_caught_up()
    worker.terminate()
    assert len(system_commands.run_json("rejects")) == 2

    system_commands.run("rejects", "--retry", date_order="dmy")

    assert [event["at"] for event in system.get_events()] == ["2026-02-01T00:00:00Z"]
    (reject,) = system_commands.run_json("rejects")
    assert reject["payload"] == "{oops"
    with pytest.raises(UserError, match="--discard requires"):
        system_commands.run("rejects", "--discard")
    system_commands.run("rejects", "--discard", reject["id"][:8])
    assert system_commands.run_json("rejects") == []


@pytest.mark.parametrize("command", ["replay", "import"])
@pytest.mark.parametrize("content", ["", "merchant,text\n", "[]"])
def test_file_without_rows_is_an_error(commands, tmp_path, command, content):
    path = tmp_path / "export"
    path.write_text(content)
    with pytest.raises(UserError, match="export has no rows"):
        commands.run(command, path)
