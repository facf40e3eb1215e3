"""Settings and Search, where their behaviour is the browser's."""

from playwright.sync_api import expect

from tests.support.comments import ILLNESS_TEXT, SAFE_TEXT, make_comment


def test_export_has_a_filter_that_was_typed_and_not_submitted(sqlite_server, open_page):
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT), make_comment("2", SAFE_TEXT))
    page = open_page(sqlite_server.create_sign_in_link("ana", "viewer"))
    page.goto(f"{sqlite_server.url}/search")
    expect(page.locator("#count")).to_have_text("2 comments")

    page.fill("[name=q]", "salad")
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    page.press("[name=q]", "Enter")

    exported = download.value.path().read_text()
    assert SAFE_TEXT in exported
    assert ILLNESS_TEXT not in exported
    expect(page.locator("#count")).to_have_text("1 comment")


def test_subscription_state_changes_without_a_reload(sqlite_server, open_page, receiver):
    # The receiver is on loopback, which the server refuses by default.
    sqlite_server.post_json("subscriptions", name="ops", url=receiver.get_url("hook"))
    page = open_page(sqlite_server.create_sign_in_link("ana", "admin"))
    page.goto(f"{sqlite_server.url}/settings/subscriptions")
    badge = page.locator("#subscriptions .badge")

    page.get_by_role("button", name="Send a test").click()
    expect(badge).to_have_text("Failing")

    page.get_by_role("link", name="Edit").click()
    page.fill("[name=url]", receiver.get_url("new"))
    page.get_by_role("button", name="Save").click()
    expect(badge).to_have_text("Nothing delivered yet")
