"""Commands that manage console accounts and API tokens."""

import logging
from typing import Annotated

from typer import Context, Option, Typer

from foodsignal_console.auth.roles import Role
from foodsignal_console.cli import defaults
from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    Actor,
    JsonFlag,
    Name,
    resolve_actor,
)
from foodsignal_console.services.context import AppContext

with import_lazily():
    from foodsignal_console.auth import accounts, sessions, tokens
    from foodsignal_console.cli import output

log = logging.getLogger(__name__)

app = Typer()
people_app = Typer()
tokens_app = Typer()
app.add_typer(people_app, name="people")
app.add_typer(tokens_app, name="tokens")

RoleOption = Annotated[Role, Option("--role", help="The permission level.")]


@people_app.callback(invoke_without_command=True)
def list_accounts(invocation: Context, as_json: JsonFlag = False) -> None:
    """List, add and remove console accounts.

    Example: foodsignal people --json
    """
    if invocation.invoked_subcommand:
        return
    with AppContext() as context:
        items = accounts.list_accounts(context.database)
    output.write_items(items, "name", "role", "has_password", as_json=as_json)


@people_app.command("add")
def add_account(name: Name, role: RoleOption = defaults.ACCOUNT_ROLE) -> None:
    """Create an account and print its one-time sign-in link.

    Example: foodsignal people add north-desk --role reviewer
    """
    with AppContext() as context:
        accounts.add_account(context.database, name, role)
        print(sessions.create_sign_in_link(context.settings, context.database, name))


@people_app.command("link")
def create_sign_in_link(name: Name) -> None:
    """Print a one-time sign-in link that sets a new password. It expires after a day.

    Example: foodsignal people link admin
    """
    with AppContext() as context:
        print(sessions.create_sign_in_link(context.settings, context.database, name))


@people_app.command("role")
def set_role(name: Name, role: Role) -> None:
    """Change an account's role at once, and revoke its tokens that permit more.

    Example: foodsignal people role north-desk admin
    """
    with AppContext() as context:
        _log_revoked_tokens(accounts.set_role(context.database, name, role))


@people_app.command("remove")
def remove_account(name: Name) -> None:
    """Delete an account, its sessions and its tokens. Its audit trail entries remain.

    Example: foodsignal people remove north-desk
    """
    with AppContext() as context:
        _log_revoked_tokens(accounts.remove_account(context.database, name))


def _log_revoked_tokens(names: list[str]) -> None:
    if names:
        log.warning("Revoked the tokens %s; give their programs new ones", ", ".join(names))


@tokens_app.callback(invoke_without_command=True)
def list_tokens(invocation: Context, as_json: JsonFlag = False) -> None:
    """List, add and revoke API tokens.

    Example: foodsignal tokens --json
    """
    if invocation.invoked_subcommand:
        return
    with AppContext() as context:
        items = tokens.list_api_tokens(context.database)
    output.write_items(items, "name", "role", "created_by", as_json=as_json)


@tokens_app.command("add")
def add_token(name: Name, role: RoleOption = defaults.TOKEN_ROLE, actor: Actor = None) -> None:
    """Create a token and print it. It cannot be shown again.

    Example: foodsignal tokens add orders-service --role producer
    """
    with AppContext() as context:
        print(tokens.add_token(context.database, name, role, resolve_actor(actor)))


@tokens_app.command("revoke")
def revoke_token(name: Name) -> None:
    """Revoke a token, with immediate effect.

    Example: foodsignal tokens revoke orders-service
    """
    with AppContext() as context:
        tokens.revoke_token(context.database, name)
