"""`subscriptions edit`."""

import pytest

from foodsignal_schemas.errors import ConflictError


def test_edit_changes_only_the_given_options(commands):
    options = "--region", "Leeds", "--chain", "k", "--digest-minutes", 5, "--language", "zh"
    secret = commands.run("subscriptions", "add", "north", "https://desk.example/a", *options)

    changes = "--severity", "critical", "--region", "", "--no-digest", "--url", "-"
    output = commands.run("subscriptions", "edit", "north", *changes, input="https://new.example/")

    (status,) = commands.run_json("subscriptions")
    assert output == ""
    assert status["url"] == "https://new.example/***"
    assert status["wants"] == {"severity": "critical", "chains": ["k"]}
    assert status["digest_minutes"] is None
    assert status["language"] == "zh"
    with pytest.raises(ConflictError, match="someone else has edited"):
        commands.run("subscriptions", "edit", "north", "--language", "en", "--revision", 1)
    new_secret = commands.run("subscriptions", "edit", "north", "--secret", "")
    assert new_secret.startswith("whsec_")
    assert new_secret != secret
