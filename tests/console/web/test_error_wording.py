"""A page's errors use the words of the page, and the API's use those of the API."""

import re
from datetime import UTC
from html import unescape

import pytest

from foodsignal_console.web.formatting import Formatter
from foodsignal_schemas.translatable import Translatable
from scripts.update_translations import read_catalog

TERMINAL_SYNTAX = re.compile("--[a-z]|`foodsignal |FOODSIGNAL_")


def get_error(response):
    return unescape(re.search(r'<p id="error">(.*?)</p>', response.text)[1])


def test_invalid_field_is_named_by_its_label_on_a_page(sqlite_server):
    admin = sqlite_server.create_token_client("admin")
    fields = {"name": "s", "url": "https://ops.example/", "digest_minutes": 0}

    page = admin.post("/settings/subscriptions", data=fields)
    problem = sqlite_server.post_json("subscriptions", **fields).json()

    assert get_error(page).startswith("Digest interval, in minutes: ")
    assert "Unprocessable" not in page.text
    assert problem["detail"].startswith("digest_minutes: ")


def test_invalid_rule_is_named_by_its_value(sqlite_server):
    admin = sqlite_server.create_token_client("admin")

    page = admin.post("/settings/rules", data={"cluster_chance": "7"})

    assert get_error(page).startswith("'7' is not allowed: Input should be less than")


def test_refused_address_is_reported_without_its_variable(sqlite_server, receiver):
    admin = sqlite_server.create_token_client("admin")
    sqlite_server.post_json("subscriptions", name="s", url=receiver.get_url("hook"))

    page = admin.post("/settings/subscriptions/test", data={"name": "s"})

    assert get_error(page) == "Not delivered to s: the address is private"
    assert "<span>the address is private</span>" in admin.get("/settings/subscriptions").text
    assert "FOODSIGNAL_" in sqlite_server.post_json("subscriptions/s/test").json()["detail"]


def test_remedy_that_needs_no_terminal_is_kept():
    message = Translatable("it is too long; split it, or use `foodsignal classify`")

    assert Formatter("en", UTC).translate_message(message) == "it is too long; split it"


@pytest.mark.parametrize("language", ["en", "zh"])
def test_no_remedy_of_the_catalog_shows_terminal_syntax(language):
    formatter = Formatter(language, UTC)
    templates = [
        entry.id
        for entry in read_catalog()
        if not entry.pluralizable
        and TERMINAL_SYNTAX.search(entry.id)
        # A cause that has terminal syntax arises only in a terminal.
        and not TERMINAL_SYNTAX.search(entry.id.partition("; ")[0])
    ]

    messages = [formatter.translate_message(Translatable(template)) for template in templates]

    assert len(messages) > 15
    assert list(filter(TERMINAL_SYNTAX.search, messages)) == []
