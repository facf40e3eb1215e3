"""Bearer tokens for the API."""

from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection, delete, insert, select

from foodsignal.storage.database import Database
from foodsignal.storage.sql import convert_row
from foodsignal_console.auth.credentials import generate_secret, hash_secret, normalize_account_name
from foodsignal_console.auth.roles import Caller, Role
from foodsignal_schemas.errors import ConflictError, NotFoundError
from foodsignal_schemas.tables import tokens

# An account name cannot contain a colon, so a token cannot impersonate an account.
_TOKEN_PREFIX = "token:"


class Token(msgspec.Struct):
    name: str
    role: Role
    created_by: str
    created_at: datetime


def add_token(database: Database, name: str, role: Role, created_by: str) -> str:
    """Create a token and return its secret. Only the secret's digest is stored."""
    name = normalize_account_name(name)
    secret = f"fs_{generate_secret()}"

    def insert_token(connection: Connection) -> None:
        if connection.scalar(select(tokens.c.name).where(tokens.c.name == name)):
            raise ConflictError(
                "the token {name!r} exists; revoke it or choose another name", name=name
            )
        connection.execute(
            insert(tokens).values(
                name=name,
                digest=hash_secret(secret),
                role=role,
                created_by=created_by,
                created_at=datetime.now(UTC),
            )
        )

    database.run_in_transaction(insert_token)
    return secret


def revoke_token(database: Database, name: str) -> None:
    statement = delete(tokens).where(tokens.c.name == normalize_account_name(name))
    with database.begin_transaction() as connection:
        if not connection.execute(statement).rowcount:
            raise NotFoundError("there is no token {name!r}", name=name)


def revoke_excess_tokens(connection: Connection, creator: str, role: Role | None) -> list[str]:
    """Revoke the tokens of `creator` that permit more than `role`, and return their names.

    Without a `role`, revoke them all. The tokens that a revoked token created are revoked too.
    """
    query = select(tokens.c.name, tokens.c.role, tokens.c.created_by).order_by(tokens.c.name)
    excess_rows = [
        row
        for row in connection.execute(query)
        if role is None or not Caller(creator, role).has_role(row.role)
    ]
    names: list[str] = []
    creators = {creator}
    while revoked := [row.name for row in excess_rows if row.created_by.casefold() in creators]:
        names += revoked
        excess_rows = [row for row in excess_rows if row.name not in revoked]
        creators = {_TOKEN_PREFIX + name for name in revoked}
    connection.execute(delete(tokens).where(tokens.c.name.in_(names)))
    return names


def list_api_tokens(database: Database) -> list[Token]:
    with database.open_connection() as connection:
        rows = connection.execute(select(tokens).order_by(tokens.c.name))
        return [convert_row(row, Token) for row in rows]


def authenticate_token(database: Database, secret: str) -> Caller | None:
    query = select(tokens.c.name, tokens.c.role).where(tokens.c.digest == hash_secret(secret))
    with database.open_connection() as connection:
        row = connection.execute(query).first()
    return Caller(_TOKEN_PREFIX + row.name, row.role) if row else None
