"""Signing in and out, and the user's own password and language."""

from contextlib import nullcontext

from fastapi import APIRouter, Response

from foodsignal.utils.i18n import Language
from foodsignal_console.auth import sessions
from foodsignal_console.web.dependencies import AuthenticatedCaller, ContextDep, get_context
from foodsignal_console.web.field_types import FormText, ShortText
from foodsignal_console.web.middleware.authentication import (
    get_session_cookie_name,
    get_session_secret,
)
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rate_limiting import limit_password_attempts, reset_password_attempts
from foodsignal_console.web.rendering import Renderer, RendererDep
from foodsignal_schemas.errors import UserError

router = APIRouter()

_LANGUAGE_COOKIE_SECONDS = 365 * 86_400


@router.get("/sign-in", name="sign_in_page")
def show_sign_in(renderer: RendererDep, code: ShortText = "", back: ShortText = "/") -> Response:
    """Render the form. Only its POST redeems `code`, so a chat's link preview cannot consume it."""
    return renderer.render_page("sign_in.html", code=code, back=back)


@router.post("/sign-in")
def sign_in(
    renderer: RendererDep,
    context: ContextDep,
    name: FormText = "",
    password: FormText = "",
    code: FormText = "",
    back: FormText = "/",
) -> Response:
    if code:
        if not (session_secret := sessions.redeem_link(context.database, code)):
            raise UserError("this link has been used or has expired; ask an admin for a new one")
    else:
        with limit_password_attempts(renderer.request, name):
            if not (session_secret := sessions.sign_in(context.database, name, password)):
                raise UserError("the name or the password is wrong")
    if caller := sessions.authenticate_session(context.database, session_secret):
        reset_password_attempts(renderer.request, caller.name)
        # An account that an older version invited as a producer can open no other page.
        back = back if caller.has_role("viewer") else "/account"
    return _redirect_with_session(renderer, session_secret, back)


@router.post("/sign-out")
def sign_out(renderer: RendererDep, context: ContextDep, _: AuthenticatedCaller) -> Response:
    sessions.sign_out(context.database, get_session_secret(renderer.request))
    response = renderer.redirect_to("/sign-in")
    response.delete_cookie(get_session_cookie_name(renderer.request))
    return response


@router.get("/account", name="account_page")
def show_account(renderer: RendererDep, _: AuthenticatedCaller) -> Response:
    return renderer.render_page("account.html", min_password_length=sessions.MIN_PASSWORD_LENGTH)


@router.post("/account")
def change_password(
    renderer: RendererDep,
    context: ContextDep,
    caller: AuthenticatedCaller,
    password: FormText,
    current: FormText = "",
) -> Response:
    if not sessions.authenticate_session(context.database, get_session_secret(renderer.request)):
        raise UserError("a token has no password")
    # After a sign-in link there is no password to guess, so a lockout must not block a new one.
    limit = limit_password_attempts(renderer.request, caller.name)
    with nullcontext() if caller.lacks_password else limit:
        session_secret = sessions.change_password(context.database, caller.name, current, password)
    return _redirect_with_session(renderer, session_secret, "/account", Notice.PASSWORD_SAVED)


@router.get("/language")
def choose_language(renderer: RendererDep, to: Language, back: ShortText = "/") -> Response:
    response = renderer.redirect_to(back)
    response.set_cookie("language", to, max_age=_LANGUAGE_COOKIE_SECONDS)
    return response


def _redirect_with_session(
    renderer: Renderer, session_secret: str, path: str, notice: Notice | None = None
) -> Response:
    request = renderer.request
    console_url = get_context(request).settings.console_url
    response = renderer.redirect_to(path, notice)
    response.set_cookie(
        get_session_cookie_name(request),
        session_secret,
        max_age=int(sessions.SESSION_LIFETIME.total_seconds()),
        secure=console_url.startswith("https") or request.url.scheme == "https",
        httponly=True,
    )
    return response
