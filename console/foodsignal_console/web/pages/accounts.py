"""Settings: accounts and API tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from foodsignal_console.auth import accounts, tokens
from foodsignal_console.auth.credentials import normalize_account_name
from foodsignal_console.auth.roles import ACCOUNT_ROLES, Role
from foodsignal_console.auth.sessions import create_sign_in_link
from foodsignal_console.web.dependencies import Admin, ContextDep
from foodsignal_console.web.field_types import FormText
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import Renderer, RendererDep

router = APIRouter(prefix="/settings")

RoleField = Annotated[Role, Form()]


@router.get("/people", name="people_page")
def show_accounts(renderer: RendererDep, context: ContextDep, _: Admin) -> Response:
    return _render_accounts(renderer, context)


@router.post("/people", name="invite")
def create_account(
    renderer: RendererDep, context: ContextDep, admin: Admin, name: FormText, role: RoleField
) -> Response:
    accounts.add_account(context.database, name, role)
    return show_sign_in_link(renderer, context, admin, name)


@router.post("/people/link", name="new_link")
def show_sign_in_link(
    renderer: RendererDep, context: ContextDep, _: Admin, name: FormText
) -> Response:
    link = create_sign_in_link(context.settings, context.database, name)
    return _render_accounts(renderer, context, secret=link, recipient=normalize_account_name(name))


def _render_accounts(renderer: Renderer, context: ContextDep, **values: Any) -> Response:
    return renderer.render_page(
        "accounts.html",
        accounts=accounts.list_accounts(context.database),
        tokens=tokens.list_api_tokens(context.database),
        roles=ACCOUNT_ROLES,
        **values,
    )


@router.post("/people/role")
def change_role(
    renderer: RendererDep, context: ContextDep, admin: Admin, name: FormText, role: RoleField
) -> Response:
    accounts.set_role(context.database, name, role)
    has_lost_access = normalize_account_name(name) == admin.name and role != "admin"
    return renderer.redirect_to("/account" if has_lost_access else "/settings/people", Notice.DONE)


@router.post("/people/remove", name="remove_person")
def remove_account(
    renderer: RendererDep, context: ContextDep, _: Admin, name: FormText
) -> Response:
    accounts.remove_account(context.database, name)
    return renderer.redirect_to("/settings/people", Notice.DONE)


@router.get("/tokens", name="tokens_page")
def show_tokens(renderer: RendererDep, context: ContextDep, _: Admin) -> Response:
    return renderer.render_page("tokens.html", tokens=tokens.list_api_tokens(context.database))


@router.post("/tokens", name="new_token")
def create_token(
    renderer: RendererDep, context: ContextDep, admin: Admin, name: FormText, role: RoleField
) -> Response:
    secret = tokens.add_token(context.database, name, role, admin.name)
    return renderer.render_page(
        "tokens.html", tokens=tokens.list_api_tokens(context.database), secret=secret
    )


@router.post("/tokens/revoke", name="revoke")
def revoke_token(renderer: RendererDep, context: ContextDep, _: Admin, name: FormText) -> Response:
    tokens.revoke_token(context.database, name)
    return renderer.redirect_to("/settings/tokens", Notice.DONE)
