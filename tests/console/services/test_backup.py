import pytest
from sqlalchemy import insert

from foodsignal.classifier.bundle import Bundle
from foodsignal.delivery.subscriptions import Subscription, insert_subscription
from foodsignal_console.auth.tokens import add_token, authenticate_token
from foodsignal_console.services.backup import restore_backup, write_backup
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.tables import kafka_gaps, kafka_positions
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh.labels import add_labels
from tests.console.services.helpers import create_settings, open_registry, read_tables
from tests.support.comments import (
    ILLNESS_TEXT,
    START,
    make_comment,
    make_comment_stream,
    make_records,
)

MESSAGES = [
    *make_comment_stream(300),
    make_comment("escapes", "tab\t\\N 'é' 😀\r\n", author_id="a", rating=4.5),
    b"\xff\x00",
]


def insert_kafka_state(database):
    partition = {"consumer_group": "group", "topic": "topic", "partition": 0}
    position = {"next_offset": 2**40, "backfill_end_offset": 0, "backfill_before": START}
    gap = {"start_offset": 5, "detected_at": START}
    with database.begin_transaction() as connection:
        connection.execute(insert(kafka_positions), partition | position)
        connection.execute(insert(kafka_gaps), partition | gap)


def test_backup_round_trips_from_sqlite_through_postgres(
    tmp_path, postgres_url, model, small_bundle
):
    original = open_registry(tmp_path / "original")
    pipeline = Pipeline(create_settings(tmp_path / "original"), original.database, lambda: model)
    pipeline.process_records(make_records(MESSAGES))
    bundle = Bundle.load(small_bundle)
    original.publish_and_promote(bundle, "ana", "")
    add_labels(original.database, [Example(ILLNESS_TEXT, "unsafe", ["illness"])], "ana")
    insert_subscription(original.database, Subscription("north", "redis", "stream:north"))
    token = add_token(original.database, "feed", "producer", "ana")
    insert_kafka_state(original.database)
    postgres = open_registry(tmp_path / "postgres", postgres_url)
    sqlite = open_registry(tmp_path / "sqlite")

    for source, target, filename in ((original, postgres, "first"), (postgres, sqlite, "second")):
        write_backup(source, tmp_path / filename)
        restore_backup(target, tmp_path / filename)
        assert read_tables(target.database) == read_tables(original.database)
        assert target.fetch_bundle(target.get_champion()) == bundle

    assert (tmp_path / "first").stat().st_mode & 0o077 == 0
    assert authenticate_token(postgres.database, token).role == "producer"
    settings = create_settings(tmp_path / "postgres", postgres_url)
    records = make_records([*MESSAGES, make_comment("new", ILLNESS_TEXT, "new")])
    result = Pipeline(settings, postgres.database, lambda: model).process_records(records)
    assert result.summary.stored == 1
    assert len(result.events) == 1


def test_backup_and_restore_commands_refuse_to_overwrite(commands, tmp_path):
    path = tmp_path / "monday.backup"
    commands.run("watch", "add", "almond")
    commands.run("backup", path)

    with pytest.raises(UserError, match="exists already"):
        commands.run("backup", path)
    with pytest.raises(UserError, match="restore into a new one"):
        commands.run("restore", path)


def test_restore_rejects_empty_foreign_and_truncated_files(tmp_path):
    registry = open_registry(tmp_path / "home")
    path = tmp_path / "backup"
    write_backup(registry, path)

    for content in (b"", b"id,text\n" * 500, path.read_bytes()[:20_000]):
        path.write_bytes(content)
        with pytest.raises(UserError, match="is damaged, or is not a file that"):
            restore_backup(registry, path)
