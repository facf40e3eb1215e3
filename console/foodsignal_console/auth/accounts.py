"""User accounts."""

from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection, delete, exists, insert, select, update

from foodsignal.storage.database import Database
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.sql import convert_row
from foodsignal_console.auth.credentials import normalize_account_name
from foodsignal_console.auth.roles import ACCOUNT_ROLES, Role
from foodsignal_console.auth.tokens import revoke_excess_tokens
from foodsignal_schemas.errors import ConflictError, NotFoundError, UserError
from foodsignal_schemas.tables import accounts, sessions

_INITIAL_ADMIN_NAME = "admin"


class Account(msgspec.Struct):
    name: str
    role: Role
    has_password: bool
    created_at: datetime


def list_accounts(database: Database) -> list[Account]:
    query = select(accounts, accounts.c.password_hash.is_not(None).label("has_password"))
    with database.open_connection() as connection:
        rows = connection.execute(query.order_by(accounts.c.name))
        return [convert_row(row, Account) for row in rows]


def has_account(connection: Connection, name: str) -> bool:
    return connection.scalar(select(accounts.c.name).where(accounts.c.name == name)) is not None


def add_account(database: Database, name: str, role: Role) -> None:
    """Create an account without a password. Its owner sets one through a sign-in link."""
    name = normalize_account_name(name)
    _require_account_role(role)
    with database.begin_transaction() as connection:
        acquire_transaction_lock(connection, "accounts")
        if has_account(connection, name):
            raise ConflictError("{name!r} has an account already", name=name)
        _insert_account(connection, name, role)


def set_role(database: Database, name: str, role: Role) -> list[str]:
    """Change an account's role. Revoke its tokens that permit more, and return their names."""
    _require_account_role(role)
    return _modify_account(database, name, role)


def remove_account(database: Database, name: str) -> list[str]:
    """Delete an account. Revoke the tokens that it created, and return their names."""
    return _modify_account(database, name, None)


def ensure_initial_admin(database: Database) -> str | None:
    """Return the oldest admin's name while no admin has a password, and otherwise None.

    Creates the account `admin` if there is no admin and that name is free.
    """
    with database.begin_transaction() as connection:
        acquire_transaction_lock(connection, "accounts")
        if has_password_by_name := _list_admins(connection):
            return None if any(has_password_by_name.values()) else next(iter(has_password_by_name))
        if has_account(connection, _INITIAL_ADMIN_NAME):
            return None
        _insert_account(connection, _INITIAL_ADMIN_NAME, "admin")
        return _INITIAL_ADMIN_NAME


def _insert_account(connection: Connection, name: str, role: Role) -> None:
    connection.execute(insert(accounts).values(name=name, role=role, created_at=datetime.now(UTC)))


def _list_admins(connection: Connection) -> dict[str, bool]:
    """Map each admin's name to whether it has a password, oldest first."""
    query = select(accounts).where(accounts.c.role == "admin").order_by(accounts.c.created_at)
    return {row.name: bool(row.password_hash) for row in connection.execute(query)}


def _require_account_role(role: Role) -> None:
    if role not in ACCOUNT_ROLES:
        raise UserError("a producer is a program and has no account; create a token for it")


def _has_signed_in_admin(connection: Connection) -> bool:
    """Return whether an admin has a password or a session, and so can invite the others."""
    has_session = exists().where(
        sessions.c.account == accounts.c.name,
        sessions.c.kind == "session",
        sessions.c.expires_at > datetime.now(UTC),
    )
    has_access = accounts.c.password_hash.is_not(None) | has_session
    query = select(accounts.c.name).where(accounts.c.role == "admin", has_access)
    return connection.scalar(query) is not None


def _modify_account(database: Database, name: str, role: Role | None) -> list[str]:
    """Set the account's `role`, or without one delete it, unless that locks every admin out."""
    normalized_name = normalize_account_name(name)
    statement = update(accounts).values(role=role) if role else delete(accounts)
    with database.begin_transaction() as connection:
        acquire_transaction_lock(connection, "accounts")
        old_admins = _list_admins(connection)
        had_signed_in_admin = _has_signed_in_admin(connection)
        if not connection.execute(statement.where(accounts.c.name == normalized_name)).rowcount:
            raise NotFoundError("{name!r} has no account", name=name)
        if old_admins and not _list_admins(connection):
            raise ConflictError("{name!r} is the only admin; add another admin first", name=name)
        if had_signed_in_admin and not _has_signed_in_admin(connection):
            raise ConflictError(
                "{name!r} is the only admin who has signed in; another admin must sign in first",
                name=name,
            )
        if role and normalized_name not in old_admins:
            return []
        return revoke_excess_tokens(connection, normalized_name, role)
