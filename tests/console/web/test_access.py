"""Authentication, roles and request checks."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import update

import foodsignal_console.web
from foodsignal_console.auth import accounts, sessions, tokens
from foodsignal_console.web.server import create_app
from foodsignal_schemas import limits, tables
from foodsignal_schemas.errors import ConflictError
from tests.support.web_server import SAME_ORIGIN_HEADERS

PASSWORD = "a long enough phrase"
ROLES = {"producer", "viewer", "reviewer", "admin"}
READERS = ROLES - {"producer"}
REVIEWERS = {"reviewer", "admin"}
PUBLIC_PATHS = {"/healthz", "/sign-in", "/language", "/static"}
# Written from the docs, independently of the routes. The first match applies.
ALLOWED_ROLES = [
    (r"\w+ /(account|sign-out|api/v1/(classify|openapi.json))", ROLES),
    (r"POST /api/v1/comments", {"producer", "admin"}),
    (r"\w+ /(settings|api/v1/(subscriptions|watch-terms|rules|erasures)).*", {"admin"}),
    (r"\w+ /uploads/.*/(import|matches)", REVIEWERS),
    (r"POST /inspections.*", REVIEWERS),
    (r"POST /(try.*|uploads.*|api/v1/explain)", READERS),
    (r"\w+ /(review.*|api/v1/labels/queue)", REVIEWERS),
    (r"GET .*", READERS),
    (r"\w+ /(api/v1/)?(alerts|labels|comment).*", REVIEWERS),
    (r".*", {"admin"}),
]


def list_protected_routes(server):
    app = create_app(server.context, with_console=True)
    routes = [route for route in iter_route_contexts(app.routes) if route.path not in PUBLIC_PATHS]
    assert len(routes) > 70
    return [(method, route.path) for route in routes for method in route.methods]


def send_request(client, method, path):
    """Return the response without reading its body, because an event stream never ends."""
    with client.stream(method, re.sub(r"\{.*?\}", "x", path)) as response:
        return response


def get_code(sign_in_link):
    return sign_in_link.partition("code=")[2]


@pytest.mark.parametrize(
    "headers",
    [SAME_ORIGIN_HEADERS, {"authorization": "Bearer fs_made-up"}],
    ids=["no token", "unknown token"],
)
def test_every_route_rejects_anonymous_requests(sqlite_server, headers):
    client = sqlite_server.create_anonymous_client(headers=headers)
    unknown_routes = [("GET", "/no-such-page"), ("GET", "/api/v1/nothing")]
    for method, path in list_protected_routes(sqlite_server) + unknown_routes:
        response = send_request(client, method, path)
        is_redirected = response.headers.get("location", "").startswith("/sign-in?")
        assert response.status_code == 401 or is_redirected, (method, path)


def test_every_route_allows_exactly_the_documented_roles(sqlite_server):
    for method, path in list_protected_routes(sqlite_server):
        route = f"{method} {path}"
        expected = next(roles for pattern, roles in ALLOWED_ROLES if re.fullmatch(pattern, route))
        statuses = {
            role: send_request(sqlite_server.create_token_client(role), method, path).status_code
            for role in ROLES
        }
        assert {role for role, status in statuses.items() if status != 403} == expected, route
        assert max(statuses.values()) < 500, route


def test_health_check_and_sign_in_page_are_public(sqlite_server):
    client = sqlite_server.create_anonymous_client()

    assert client.get("/healthz").text == "OK\n"
    policy = client.get("/sign-in").raise_for_status().headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")


def test_static_route_does_not_serve_files_outside_its_directory(sqlite_server):
    client = sqlite_server.create_anonymous_client()
    static_directory = Path(foodsignal_console.web.__file__).with_name("static")
    assert (static_directory / "../server.py").is_file()

    assert client.get("/static/main.js").status_code == 200
    assert client.get("/static/%2e%2e/server.py").status_code == 404


def test_sign_in_link_works_once_and_is_not_consumed_by_get(web_server):
    link = web_server.create_sign_in_link("ana", "viewer")
    form = {"code": get_code(link)}
    first_client = web_server.create_anonymous_client(headers=SAME_ORIGIN_HEADERS)
    second_client = web_server.create_anonymous_client(headers=SAME_ORIGIN_HEADERS)
    assert "set-cookie" not in second_client.get(link).headers

    cookie = first_client.post("/sign-in", data=form).headers["set-cookie"]

    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert first_client.get("/").status_code == 200
    assert second_client.post("/sign-in", data=form).status_code == 422


def test_expired_link_and_session_are_rejected(web_server):
    client = web_server.create_session_client("ana", "viewer")
    link = web_server.create_sign_in_link("bo", "viewer")

    with web_server.database.begin_transaction() as connection:
        connection.execute(update(tables.sessions).values(expires_at=datetime.now(UTC)))

    assert client.get("/").status_code == 303
    assert sessions.redeem_link(web_server.database, get_code(link)) is None


def test_password_change_ends_other_sessions_and_sign_out_ends_this_one(web_server):
    laptop = web_server.create_session_client("ana", "viewer")
    phone = web_server.create_anonymous_client(headers=SAME_ORIGIN_HEADERS)
    assert laptop.post("/account", data={"password": "short"}).status_code == 422
    laptop.post("/account", data={"password": PASSWORD})
    phone.post("/sign-in", data={"name": " Ana", "password": PASSWORD})
    assert phone.get("/").status_code == 200

    form = {"password": PASSWORD[::-1]}
    assert laptop.post("/account", data=form | {"current": "wrong"}).status_code == 422
    laptop.post("/account", data=form | {"current": PASSWORD})
    assert laptop.get("/").status_code == 200
    assert phone.get("/").status_code == 303

    old_cookies = dict(laptop.cookies)
    laptop.post("/sign-out")
    assert web_server.create_anonymous_client(cookies=old_cookies).get("/").status_code == 303


def test_secrets_are_not_stored_in_plaintext(sqlite_server):
    client = sqlite_server.create_session_client("ana", "admin")
    client.post("/account", data={"password": PASSWORD})
    token = tokens.add_token(sqlite_server.database, "feed", "producer", "ana")
    code = get_code(sqlite_server.create_sign_in_link("bo", "viewer"))

    for table in (tables.accounts, tables.sessions, tables.tokens):
        stored_text = str(sqlite_server.get_rows(table))
        for secret in (PASSWORD, token, code, *client.cookies.values()):
            assert secret not in stored_text


def test_sign_in_is_rate_limited_even_with_the_correct_password(sqlite_server):
    owner = sqlite_server.create_session_client("guessed", "viewer")
    owner.post("/account", data={"password": PASSWORD})
    client = sqlite_server.create_anonymous_client(headers=SAME_ORIGIN_HEADERS)

    statuses = [
        client.post("/sign-in", data={"name": "guessed", "password": password}).status_code
        for password in [*"12345", PASSWORD]
    ]

    assert statuses == [422] * 5 + [429]


def test_revocation_and_role_change_apply_immediately(web_server):
    token_client = web_server.create_token_client("viewer")
    session_client = web_server.create_session_client("ana", "reviewer")
    assert token_client.get("/metrics").status_code == 200
    assert session_client.get("/review").status_code == 200

    tokens.revoke_token(web_server.database, "viewer")
    assert token_client.get("/metrics").status_code == 401
    accounts.set_role(web_server.database, "ana", "viewer")
    assert session_client.get("/review").status_code == 403
    accounts.remove_account(web_server.database, "ana")
    assert session_client.get("/").status_code == 303


def test_only_admin_cannot_be_demoted(database):
    assert accounts.ensure_initial_admin(database) == "admin"
    with pytest.raises(ConflictError, match="only admin"):
        accounts.set_role(database, "admin", "viewer")
    sessions.change_password(database, "admin", "", PASSWORD)
    assert accounts.ensure_initial_admin(database) is None


def test_cross_site_post_is_rejected(sqlite_server):
    cookies = sqlite_server.create_session_client("ana", "admin").cookies
    client = sqlite_server.create_anonymous_client(cookies=cookies)
    form = {"term": "rat"}

    for headers in (
        {},
        {"sec-fetch-site": "same-site"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ):
        assert client.post("/settings/terms", data=form, headers=headers).status_code == 403, (
            headers
        )
    assert sqlite_server.get_rows(tables.watch_terms) == []

    client.post("/settings/terms", data=form, headers={"origin": sqlite_server.url})
    assert len(sqlite_server.get_rows(tables.watch_terms)) == 1


def test_redirect_never_leads_to_another_site(sqlite_server):
    client = sqlite_server.create_anonymous_client()
    for back in ("//e.example", "/\\e.example", "https://e.example", "/\t/e.example"):
        response = client.get("/language", params={"to": "zh", "back": back})
        assert response.headers["location"] == "/"


def test_oversized_body_returns_413(sqlite_server):
    client = sqlite_server.create_token_client("producer")
    chunks = [b" " * 1_000_000] * (limits.MAX_REQUEST_BYTES // 1_000_000 + 1)
    too_many_comments = json.dumps([{}] * (limits.MAX_REQUEST_COMMENTS + 1))
    for body in (iter(chunks), b"".join(chunks), too_many_comments):
        response = client.post("/api/v1/comments", content=body)
        assert response.status_code == 413
        assert response.json()["status"] == 413
