"""Bulk statements and conditions whose SQL differs between Postgres and SQLite."""

from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any

import msgspec
from sqlalchemy import (
    JSON,
    BindParameter,
    ColumnElement,
    Connection,
    Row,
    Table,
    TableClause,
    Text,
    any_,
    bindparam,
    cast,
    func,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

# As text, because building the expression would take longer than a small batch's query.
_POSTGRES_ARRAY = text("(ARRAY(SELECT json_array_elements_text(CAST(:json_array AS JSON))))")


def _is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def build_in_condition(
    connection: Connection, column: ColumnElement[str], values: Collection[str]
) -> ColumnElement[bool]:
    """Return `column IN values` with one bound parameter, so that `values` can be any size."""
    json_array = _bind_json_array(values)
    if _is_postgres(connection):
        return column == any_(_POSTGRES_ARRAY.bindparams(json_array))
    return column.in_(select(func.json_each(json_array).table_valued("value").c.value))


def _bind_json_array(values: Collection[str]) -> BindParameter[str]:
    return bindparam("json_array", msgspec.json.encode(list(values)).decode(), Text, unique=True)


def build_json_contains_condition(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """Return the condition that a JSON array contains `name`, which must need no escaping."""
    return cast(column, Text).contains(f'"{name}"', autoescape=True)


def insert_missing(connection: Connection, table: Table, rows: Sequence[Sequence[Any]]) -> None:
    """Insert the rows whose primary keys are new. A row has every column, in table order.

    Sort `rows` by key, or two writers can deadlock.
    """
    if rows:
        dialect = postgresql if _is_postgres(connection) else sqlite
        names = table.columns.keys()
        named_rows = [dict(zip(names, row, strict=True)) for row in rows]
        connection.execute(dialect.insert(table).on_conflict_do_nothing(), named_rows)


def insert_bulk(connection: Connection, table: TableClause, rows: Sequence[Sequence[Any]]) -> None:
    """Insert rows, with COPY on Postgres. A row has every column in table order, JSON as text."""
    if not rows:
        return
    if not _is_postgres(connection):
        _insert_sqlite(connection, table, rows)
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(f"COPY {_format_target(connection, table)} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def upsert_rows(
    connection: Connection,
    table: Table,
    rows: Sequence[dict[str, Any]],
    *,
    increment_column: str | None = None,
    ignore_nulls: bool = False,
) -> None:
    """Insert or replace `rows`, locking them in order.

    On a conflict, `increment_column` is incremented instead of replaced. With `ignore_nulls`, a
    null does not replace the stored value.
    """
    if not rows:
        return
    key_names = [column.name for column in table.primary_key]
    value_names = [column.name for column in table.columns if not column.primary_key]
    # Updating a key to itself locks the row of a table that has no other column.
    updated_names = value_names or key_names[:1]
    quote = connection.dialect.identifier_preparer.quote

    def build_assignment(name: str) -> str:
        new_value = f"excluded.{quote(name)}"
        stored_value = f"{table.name}.{quote(name)}"
        if name == increment_column:
            new_value = f"{new_value} + {stored_value}"
        if ignore_nulls:
            new_value = f"coalesce({new_value}, {stored_value})"
        return f"{quote(name)} = {new_value}"

    assignments = ", ".join(map(build_assignment, updated_names))
    conflict_target = ", ".join(map(quote, key_names))
    conflict_clause = f"ON CONFLICT ({conflict_target}) DO UPDATE SET {assignments}"
    if _is_postgres(connection):
        # One JSON parameter is far less work for Python than one parameter per value.
        source = f"SELECT * FROM json_populate_recordset(NULL::{table.name}, %s::json)"
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} {source} {conflict_clause}",
            (msgspec.json.encode(rows).decode(),),
        )
    else:
        values = [[row[column.name] for column in table.columns] for row in rows]
        _insert_sqlite(connection, table, values, conflict_clause, json_is_text=False)


def convert_row[T](row: Row[Any], struct_type: type[T]) -> T:
    """Return a `struct_type` built from the row's columns, matched by name."""
    # msgspec would index a bare row by name for a field that has no column.
    return msgspec.convert(SimpleNamespace(**row._asdict()), struct_type, from_attributes=True)


def _format_target(connection: Connection, table: TableClause) -> str:
    """Return the name of `table` followed by the list of its columns."""
    names = ", ".join(map(connection.dialect.identifier_preparer.quote, table.columns.keys()))
    return f"{table.name} ({names})"


def _insert_sqlite(
    connection: Connection,
    table: TableClause,
    rows: Sequence[Sequence[Any]],
    conflict_clause: str = "",
    *,
    json_is_text: bool = True,
) -> None:
    """Insert through the driver, converting by column to avoid SQLAlchemy's per-row overhead."""
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    dialect = connection.dialect
    for index, column in enumerate(table.columns):
        bind_processor = column.type.dialect_impl(dialect).bind_processor(dialect)
        if isinstance(column.type, JSON):
            if bind_processor and not json_is_text:
                columns[index] = list(map(bind_processor, columns[index]))
        elif bind_processor:
            processed_values = {value: bind_processor(value) for value in set(columns[index])}
            columns[index] = [processed_values[value] for value in columns[index]]
    placeholders = ", ".join("?" * len(columns))
    target = _format_target(connection, table)
    statement = f"INSERT INTO {target} VALUES ({placeholders}) {conflict_clause}"
    connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))
