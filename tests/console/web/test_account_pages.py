"""Accounts: recovery after a lockout, changes of role, and the tokens that an admin leaves."""

from html import unescape

import pytest
from sqlalchemy import update

from foodsignal_console.auth import accounts, sessions, tokens
from foodsignal_schemas import tables
from foodsignal_schemas.errors import ConflictError
from tests.support.web_server import SAME_ORIGIN_HEADERS

PASSWORD = "a long enough phrase"


def redeem_new_link(server, name):
    client = server.create_anonymous_client(headers=SAME_ORIGIN_HEADERS, follow_redirects=True)
    link = sessions.create_sign_in_link(server.settings, server.database, name)
    return client, client.post("/sign-in", data={"code": link.partition("code=")[2]})


def list_token_names(database):
    return [token.name for token in tokens.list_api_tokens(database)]


def test_sign_in_link_sets_a_password_during_a_lockout(sqlite_server):
    accounts.add_account(sqlite_server.database, "locked", "viewer")
    guesser = sqlite_server.create_anonymous_client(headers=SAME_ORIGIN_HEADERS)
    form = {"name": "locked", "password": PASSWORD}
    assert [guesser.post("/sign-in", data=form).status_code for _ in range(6)][-1] == 429

    client, _ = redeem_new_link(sqlite_server, "locked")
    for _ in range(6):
        assert client.post("/account", data={"password": "short"}).status_code == 422

    assert client.post("/account", data={"password": PASSWORD}).status_code == 200
    assert guesser.post("/sign-in", data=form).status_code == 303


def test_admin_can_step_down_only_after_another_has_signed_in(web_server):
    ana = web_server.create_session_client("ana", "admin")
    accounts.add_account(web_server.database, "bo", "admin")
    form = {"name": "ana", "role": "viewer"}

    assert ana.post("/settings/people/role", data=form).status_code == 409
    with pytest.raises(ConflictError, match="only admin who has signed in"):
        accounts.remove_account(web_server.database, "ana")

    redeem_new_link(web_server, "bo")
    response = ana.post("/settings/people/role", data=form, follow_redirects=True)
    assert response.status_code == 200
    assert "<span>Viewer</span>" in response.text


def test_producer_cannot_be_invited_and_an_existing_one_is_told_what_to_do(sqlite_server):
    admin = sqlite_server.create_session_client("ana", "admin")
    assert 'value="producer"' not in admin.get("/settings/people").text
    for path in ("/settings/people", "/settings/people/role"):
        assert "create a token" in admin.post(path, data={"name": "ana", "role": "producer"}).text

    with sqlite_server.database.begin_transaction() as connection:
        connection.execute(update(tables.accounts).values(role="producer"))
    _, response = redeem_new_link(sqlite_server, "ana")

    assert response.status_code == 200
    assert "Ask an admin for another role" in response.text


def test_demotion_and_removal_revoke_the_tokens_of_an_admin(database):
    for name in ("ana", "bo"):
        accounts.add_account(database, name, "admin")
    tokens.add_token(database, "root", "admin", "ana")
    tokens.add_token(database, "minted", "admin", "token:root")
    tokens.add_token(database, "dashboard", "viewer", "ana")
    tokens.add_token(database, "feed", "producer", "bo")

    assert accounts.set_role(database, "ana", "admin") == []
    assert accounts.set_role(database, "Ana", "reviewer") == ["root", "minted"]
    assert accounts.remove_account(database, "ana") == ["dashboard"]
    assert list_token_names(database) == ["feed"]


def test_dialogs_name_the_account_and_its_tokens(sqlite_server):
    admin = sqlite_server.create_session_client("ana", "admin")
    tokens.add_token(sqlite_server.database, "feed", "producer", "ana")

    html = unescape(admin.get("/settings/people").text)

    assert 'data-confirm="Delete the account of ana? Their tokens stop working: feed."' in html
    assert 'data-confirm="Change the role of ana? ' in html
    assert 'data-confirm="Revoke the token feed? ' in admin.get("/settings/tokens").text
