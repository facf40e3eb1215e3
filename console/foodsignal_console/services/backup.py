"""Backups: the whole database and its models in one SQLite file.

A backup restores into SQLite or Postgres. It has the schema of the version that wrote it, which
later versions upgrade with their migrations.
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import (
    JSON,
    URL,
    Column,
    Connection,
    LargeBinary,
    MetaData,
    Table,
    Text,
    cast,
    exc,
    func,
    insert,
    inspect,
    select,
)

from foodsignal.classifier.bundle import Bundle
from foodsignal.registry import Registry
from foodsignal.storage.database import Database
from foodsignal.storage.migrate import ensure_current_schema, get_schema_revision, run_migrations
from foodsignal.storage.sql import insert_bulk
from foodsignal.utils.progress import track_progress
from foodsignal_schemas.errors import ServiceUnavailableError, UserError
from foodsignal_schemas.tables import metadata, models

_BATCH_SIZE = 10_000
# Only a backup has this table.
_bundle_files = Table(
    "bundle_files",
    MetaData(),
    Column("model", Text),
    Column("name", Text),
    Column("content", LargeBinary),
)


def write_backup(registry: Registry, path: Path) -> int:
    """Write a consistent snapshot to the new file `path`, and return its row count.

    Workers may keep running. The file appears atomically, readable by its owner only.
    """
    if path.exists():
        raise UserError("{path} exists already; choose another name or remove it", path=path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as directory:
        temporary_path = Path(directory, "backup")
        temporary_path.touch(0o600)
        with open_sqlite_file(temporary_path) as backup:
            run_migrations(backup)
            with registry.database.open_snapshot() as source, backup.begin_transaction() as target:
                row_count = _copy_tables(source, target)
                _save_bundles(registry, target)
        temporary_path.rename(path)
    return row_count


def restore_backup(registry: Registry, path: Path) -> int:
    """Restore `path` into an empty database in one transaction, and return the row count."""
    with (
        tempfile.TemporaryDirectory() as directory,
        # A copy, because an older backup is migrated in place.
        open_sqlite_file(Path(shutil.copy(path, directory))) as backup,
    ):
        _validate_backup(backup, path)
        ensure_current_schema(backup, get_schema_revision(backup))
        with backup.open_connection() as source, registry.database.begin_transaction() as target:
            _require_empty(registry.database, target)
            _restore_bundles(registry, source, path)
            return _copy_tables(source, target)


@contextmanager
def open_sqlite_file(path: Path) -> Iterator[Database]:
    database = Database(URL.create("sqlite", database=str(path)))
    try:
        yield database
    finally:
        # Closing the last connection checkpoints the write-ahead log into the file.
        database.engine.dispose()


def _validate_backup(backup: Database, path: Path) -> None:
    try:
        with backup.open_connection() as connection:
            is_intact = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
            is_valid = is_intact and inspect(connection).has_table(_bundle_files.name)
    except exc.DatabaseError, ServiceUnavailableError:
        is_valid = False
    if not is_valid:
        raise UserError(
            "{path} is damaged, or is not a file that `foodsignal backup` wrote", path=path
        )


def _require_empty(database: Database, connection: Connection) -> None:
    for table in metadata.sorted_tables:
        if connection.execute(select(table).limit(1)).first():
            raise UserError(
                "{database} has rows in {table}; restore into a new one",
                database=database,
                table=table.name,
            )


def _save_bundles(registry: Registry, backup: Connection) -> None:
    _bundle_files.create(backup)
    for model_name in backup.scalars(select(models.c.name)).all():
        for filename, content in registry.fetch_bundle(model_name).to_files().items():
            row = {"model": model_name, "name": filename, "content": content}
            backup.execute(insert(_bundle_files).values(row))


def _restore_bundles(registry: Registry, backup: Connection, path: Path) -> None:
    files_by_model: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for row in backup.execute(select(_bundle_files)):
        files_by_model[row.model][row.name] = row.content
    for model_name, files in files_by_model.items():
        registry.upload_bundle(Bundle.from_files(files, f"the model {model_name} in {path}"))


def _copy_tables(source: Connection, target: Connection) -> int:
    row_count = 0
    with track_progress("Rows", None) as advance:
        for table in metadata.sorted_tables:
            # `insert_bulk` takes JSON as text.
            columns = (
                cast(column, Text) if isinstance(column.type, JSON) else column
                for column in table.columns
            )
            result = source.execute(select(*columns).execution_options(yield_per=_BATCH_SIZE))
            for rows in result.partitions():
                insert_bulk(target, table, rows)
                row_count += len(rows)
                advance(len(rows))
            _advance_sequence(target, table)
    return row_count


def _advance_sequence(connection: Connection, table: Table) -> None:
    """Move a Postgres sequence past the copied ids. SQLite derives the next id from the rows."""
    column = table.autoincrement_column
    if column is not None and connection.dialect.name != "sqlite":
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.max(column))))
