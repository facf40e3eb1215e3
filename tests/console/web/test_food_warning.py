"""A food warning on the alert's page, in its printed report and in the API."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.timeline import Timeline

SHOP_NAMES = ("Pier One", "Pearl <b>Bar</b>", "海味轩", "Dock House")
WHY = "4 illness reports name oysters at 4 merchants in 3 hours; 0.08 expected"


def test_page_and_printed_report_list_every_merchant_and_comment(sqlite_server, open_page):
    timeline = Timeline(sqlite_server.settings, sqlite_server.database)
    messages = [
        timeline.make_message(hour, "illness oysters", merchant_id=f"s{hour}", merchant_name=name)
        for hour, name in enumerate(SHOP_NAMES)
    ]
    timeline.send_messages(messages)
    page = open_page(sqlite_server.create_sign_in_link("ana", "reviewer"))
    expect(page.locator("[data-row] .reason", has_text=WHY)).to_have_count(2)

    for link_name in (SHOP_NAMES[2], "Printable report"):
        page.get_by_role("link", name=link_name).click()

        expect(page.locator(".linked h2")).to_have_text(WHY)
        expect(page.locator(".linked b a")).to_have_text(list(reversed(SHOP_NAMES)))
        expect(page.locator(".linked .comment")).to_have_text(
            [message["text"] for message in reversed(messages)]
        )
    assert Axe().run(page).violations_count == 0

    (pattern,) = sqlite_server.get_json("alerts/s2")["linked"]
    assert [shop["merchant_id"] for shop in pattern["merchants"]] == ["s3", "s2", "s1", "s0"]
