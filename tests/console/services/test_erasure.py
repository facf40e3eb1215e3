import json
import random
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import delete, insert, select, update

from foodsignal.storage.database import Database
from foodsignal_console.services.erasure import ErasureResult
from foodsignal_schemas import tables
from foodsignal_schemas.errors import NotFoundError, ServiceUnavailableError, UserError
from tests.console.services.helpers import erase_id, only_sqlite, read_column
from tests.support.comments import START, make_comment


def read_sqlite_files(settings):
    """Return the database and its log, read by a child process.

    Closing the files in this process would release its SQLite locks.
    """
    paths = settings.home.glob(f"{settings.sqlite_path.name}*")
    return subprocess.check_output(["cat", *paths])


@pytest.mark.parametrize(("kind", "id_"), [("author", "张三"), ("comment", "7")])
def test_rejects_with_a_platform_are_erased(timeline, kind, id_):
    rejected = {"id": 7, "author_id": "张三", "platform": "app", "text": "no merchant"}
    truncated = json.dumps(rejected).encode()[:-5]
    timeline.send_messages(
        [rejected, truncated, truncated[:39], rejected | {"id": 77, "author_id": "李四"}]
    )

    assert erase_id(timeline, kind, id_) == ErasureResult(comments=0, rejects=3)
    assert len(read_column(timeline.database, tables.rejects.c.id)) == 1


def test_reject_on_another_platform_makes_the_id_ambiguous(timeline):
    rejected = {"id": "1", "platform": "app", "text": "no merchant"}
    timeline.send_messages(
        [make_comment("1", platform="web"), rejected, json.dumps(rejected).encode()[:-5]]
    )

    with pytest.raises(UserError, match="name the platform: 'app', 'web'"):
        erase_id(timeline, "comment", "1")
    assert erase_id(timeline, "comment", "1", "web") == ErasureResult(comments=1, rejects=0)
    assert erase_id(timeline, "comment", "1") == ErasureResult(comments=0, rejects=2)


@pytest.mark.parametrize(
    ("kind", "id_", "platform"),
    [("comment", "2", None), ("author", "b", None), ("comment", "1", "")],
)
def test_unknown_id_raises_and_writes_no_tombstone(timeline, kind, id_, platform):
    timeline.send_messages([make_comment("1", platform="app")])
    with pytest.raises(NotFoundError, match=f"no {kind} '{id_}' is stored"):
        erase_id(timeline, kind, id_, platform)

    timeline.send_messages([make_comment("1"), make_comment("2", author_id="b")])
    assert read_column(timeline.database, tables.comments.c.id) == ["1", "1", "2"]


def test_erasure_can_be_repeated_without_force(timeline):
    timeline.send_messages([make_comment("1", author_id="a", platform="app")])
    erase_id(timeline, "author", "a")
    assert erase_id(timeline, "author", "a") == ErasureResult(comments=0, rejects=0)
    assert erase_id(timeline, "comment", "1") == ErasureResult(comments=0, rejects=0)


@only_sqlite
def test_erase_command_needs_force_for_an_unknown_id(timeline, commands):
    with pytest.raises(UserError, match="--force"):
        commands.run("erase", "comment", "1")
    commands.run("erase", "comment", "1", "--force")

    timeline.send_messages([make_comment("1"), make_comment("2")])
    assert read_column(timeline.database, tables.comments.c.id) == ["2"]


@only_sqlite
def test_erasure_purges_sqlite_files_while_another_connection_is_open(timeline):
    server = Database.from_settings(timeline.settings)
    read_column(server, tables.comments.c.id)
    timeline.send_comment(0, "illness hospital confidential", id="1", author_id="a")
    timeline.send_comment(1, "refunded confidential", id="1", author_id="a")
    assert b"confidential" in read_sqlite_files(timeline.settings)

    erase_id(timeline, "author", "a")

    assert b"confidential" not in read_sqlite_files(timeline.settings)
    server.engine.dispose()


@only_sqlite
def test_purge_removes_stale_copies_after_page_splits(store_settings, database):
    rng = random.Random(1)
    table = tables.watch_terms
    common_values = {"severity": "notice", "added_at": START}
    terms = [f"{'retained' if number % 2 else 'confidential'}-{number}" for number in range(2000)]
    with database.begin_transaction() as connection:
        rows = [common_values | {"term": term, "added_by": ""} for term in terms]
        connection.execute(insert(table), rows)
        for term in rng.choices(terms, k=2000):
            longer_values = {"added_by": "x" * rng.randrange(400)}
            connection.execute(update(table).where(table.c.term == term), longer_values)
        connection.execute(delete(table).where(table.c.term.startswith("confidential")))
    with closing(database.engine.raw_connection()) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert b"confidential" in read_sqlite_files(store_settings)

    database.purge_deleted_rows()

    assert b"confidential" not in read_sqlite_files(store_settings)


@only_sqlite
def test_erasure_fails_while_a_reader_holds_the_log_and_succeeds_when_repeated(timeline):
    timeline.send_comment(0, "confidential", id="1")
    reader = Database.from_settings(timeline.settings)
    with timeline.database.open_connection() as connection:
        connection.exec_driver_sql("PRAGMA busy_timeout=0")
    with reader.open_connection() as connection:
        connection.execute(select(tables.comments)).all()
        with pytest.raises(ServiceUnavailableError, match="repeat the command"):
            erase_id(timeline, "comment", "1")

    erase_id(timeline, "comment", "1")

    assert b"confidential" not in read_sqlite_files(timeline.settings)
    reader.engine.dispose()
