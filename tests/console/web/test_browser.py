"""The console in real Chromium."""

import re

import openpyxl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from foodsignal_schemas import tables
from tests.support.comments import COCKROACH_TEXT, ILLNESS_TEXT, SAFE_TEXT, make_comment
from tests.support.system import wait_until

MARKUP = '<img src=x onerror="window.ran=1"></p><script>window.ran=1</script> &amp; {{7*7}}'
PAGES_WITH_USER_TEXT = (
    *("/", "/alerts/m", "/alerts/m/report", "/merchants", "/merchant?id=m", "/overview", "/review"),
    *("/search?q=curry", "/comment?comment_id=1"),
)
PAGES = (
    *PAGES_WITH_USER_TEXT,
    *("/recommend", "/try", "/uploads", "/inspections", "/models", "/models/words", "/account"),
    *(
        f"/settings/{section}"
        for section in ("subscriptions", "terms", "rules", "people", "tokens")
    ),
    *("/no-such-page", "/sign-in"),
)


def test_alert_appears_and_is_resolved_without_a_reload(sqlite_server, open_page):
    page = open_page(sqlite_server.create_sign_in_link("ana", "reviewer"))
    expect(page.get_by_text("No open alerts")).to_be_visible()
    page.evaluate("window.loadedOnce = true")

    sqlite_server.send_messages(
        make_comment("1", ILLNESS_TEXT, merchant_name="Harbour Curry"),
        make_comment("2", COCKROACH_TEXT, minute=1),
    )
    # The timeout is shorter than the periodic refresh, so the update came from an event.
    expect(page.locator("[data-row]")).to_contain_text("2 reports", timeout=8_000)
    page.keyboard.press("j")
    page.keyboard.press("a")
    expect(page.locator("[data-row]")).to_contain_text("Acknowledged")
    assert page.evaluate("window.loadedOnce")

    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Harbour Curry")
    expect(page.locator("mark.evidence")).to_have_text([COCKROACH_TEXT, ILLNESS_TEXT])
    page.get_by_role("button", name="Dismiss").first.click()
    expect(page.locator("li.dismissed")).to_contain_text(COCKROACH_TEXT)
    page.keyboard.press("c")
    expect(page.locator("#status")).to_have_text("Resolved · Confirmed")
    page.keyboard.press("i")
    expect(page.get_by_text("No open alerts")).to_be_visible()

    audit_entries = [
        (row.person, row.action) for row in sqlite_server.get_rows(tables.audit) if row.person
    ]
    assert audit_entries == [
        ("ana", "acknowledged"),
        ("ana", "dismissed"),
        ("ana", "lowered"),
        ("ana", "resolved"),
    ]
    assert [(row.text, row.label) for row in sqlite_server.get_rows(tables.labels)] == [
        (COCKROACH_TEXT, "safe"),
        (ILLNESS_TEXT, "unsafe"),
    ]


def test_selection_survives_live_updates_and_filters_update_the_url(sqlite_server, open_page):
    sqlite_server.send_messages(*(make_comment(name, ILLNESS_TEXT, name) for name in "abc"))
    page = open_page(sqlite_server.create_sign_in_link("ana", "reviewer"))
    for name in "ab":
        page.get_by_role("checkbox", name=name, exact=True).check()
    sqlite_server.send_messages(make_comment("d", COCKROACH_TEXT, "d", minute=5))
    expect(page.locator("[data-row]")).to_have_count(4)

    page.get_by_role("button", name="Snooze a day").click()
    expect(page.locator("a.title")).to_have_text(["d", "c"])
    page.get_by_label("Hazard").select_option("illness")
    expect(page).to_have_url(re.compile("hazard=illness"))
    expect(page.locator("a.title")).to_have_text(["c"])


def test_review_shortcuts_label_and_undo(sqlite_server, open_page):
    sqlite_server.send_messages(
        make_comment("1", ILLNESS_TEXT),
        make_comment("2", SAFE_TEXT),
        make_comment("3", COCKROACH_TEXT),
    )
    page = open_page(sqlite_server.create_sign_in_link("ana", "reviewer"))
    page.goto(f"{sqlite_server.url}/review")
    first_text = page.locator(".sample").inner_text()

    def get_labels():
        return [(row.text, row.label, row.hazards) for row in sqlite_server.get_rows(tables.labels)]

    page.keyboard.press("n")
    expect(page.locator("#remaining")).to_have_text("2 left")
    assert get_labels() == [(first_text, "safe", [])]
    page.keyboard.press("u")
    expect(page.locator("#remaining")).to_have_text("3 left")
    expect(page.locator(".sample")).to_have_text(first_text)
    page.keyboard.press("3")
    expect(page.locator("#remaining")).to_have_text("2 left")
    assert get_labels() == [(first_text, "unsafe", ["spoilage"])]


def test_markup_in_user_text_is_escaped(sqlite_server, open_page):
    text = f"{ILLNESS_TEXT} {MARKUP}"
    sqlite_server.send_messages(make_comment("1", text, merchant_name=MARKUP, region=MARKUP))
    sqlite_server.post_json("alerts/m/actions", action="note", text=MARKUP)
    page = open_page(sqlite_server.create_sign_in_link("ana", "admin"))
    for path in PAGES_WITH_USER_TEXT:
        page.goto(sqlite_server.url + path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("window.ran") is None
    page.goto(f"{sqlite_server.url}/try")
    page.locator("textarea").fill(text)
    page.get_by_role("button", name="Classify").click()
    expect(page.locator("#verdict .comment")).to_have_text(text)


def test_uploaded_file_is_classified_and_exported_without_formulas(
    sqlite_server, open_page, tmp_path
):
    upload = tmp_path / "评论.csv"
    upload.write_text(f"评论内容\n{SAFE_TEXT}\n=1+1 {COCKROACH_TEXT}\n", "gb18030")
    page = open_page(sqlite_server.create_sign_in_link("ana", "viewer"))
    page.goto(f"{sqlite_server.url}/try")
    page.locator("[type=file]").set_input_files(upload)
    page.get_by_role("button", name="Show verdicts").click()
    expect(page.locator("#verdicts h2")).to_have_text("1 report among 2 comments")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export to Excel").click()
    download.value.save_as(tmp_path / "verdicts.xlsx")

    text, unsafe = openpyxl.load_workbook(tmp_path / "verdicts.xlsx").active[3][1:3]
    assert text.value == f"=1+1 {COCKROACH_TEXT}"
    assert text.data_type == "s"
    assert unsafe.value == "yes"


def test_form_error_is_shown_and_preserves_the_input(sqlite_server, open_page):
    page = open_page(sqlite_server.create_sign_in_link("ana", "admin"))
    page.goto(f"{sqlite_server.url}/settings/tokens")
    page.get_by_label("Name").fill("two words")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("status")).to_contain_text("with no spaces")
    expect(page.get_by_label("Name")).to_have_value("two words")

    page.get_by_label("Name").fill("orders")
    page.get_by_role("button", name="Create").click()
    bearer = {"authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    producer = sqlite_server.create_anonymous_client(headers=bearer)
    assert producer.post("/api/v1/comments", json=make_comment("1")).is_success


def test_pages_use_the_browser_language_and_time_zone(sqlite_server, open_page):
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT))
    page = open_page(
        sqlite_server.create_sign_in_link("ana", "viewer"),
        locale="zh-CN",
        timezone_id="Asia/Shanghai",
    )
    page.locator("a.title").click()
    expect(page.locator("main")).to_contain_text("2026-06-01 08:00 触发")
    page.get_by_role("link", name="English").click()
    expect(page.locator("main")).to_contain_text("Opened 2026-06-01 08:00")


@pytest.mark.parametrize(
    ("locale", "width", "scheme"),
    [("en", 1280, "light"), ("zh-CN", 360, "dark")],
    ids=["desktop", "phone"],
)
def test_every_page_fits_the_viewport_and_has_no_serious_axe_violation(
    sqlite_server, open_page, locale, width, scheme
):
    sqlite_server.send_messages(
        make_comment("1", ILLNESS_TEXT),
        make_comment("2", f"{ILLNESS_TEXT} {'x' * 200}"),
        make_comment("3", COCKROACH_TEXT, "n"),
    )
    sqlite_server.post_json("subscriptions", name="desktop", url="https://ops.example/hook")
    sqlite_server.post_json("watch-terms", term="almond")
    options = {
        "locale": locale,
        "color_scheme": scheme,
        "viewport": {"width": width, "height": 800},
    }
    page = open_page(sqlite_server.create_sign_in_link("ana", "admin"), **options)
    requested_urls = []
    violations = []
    page.on("request", lambda request: requested_urls.append(request.url))
    for path in PAGES:
        assert page.goto(sqlite_server.url + path).status == (404 if "no-such" in path else 200)
        expect(page.locator("[data-pending]")).to_have_count(0)
        violations += [
            (path, violation["id"], violation["nodes"][0]["html"])
            for violation in Axe().run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    assert violations == []
    assert all(url.startswith(sqlite_server.url) for url in requested_urls)


def test_demo_serves_a_live_console_and_leaves_no_files(cli, open_page):
    demo = cli.start("demo", "--seconds", 3, database_url="postgresql://127.0.0.1:1/none")
    page = open_page(wait_until(lambda: re.search(r"http://\S+code=\S+", demo.log()))[0])
    expect(page.locator("[data-row]").first).to_contain_text("A suspected cluster")
    expect(page.get_by_text("蟑螂").or_(page.get_by_text("虫子"))).to_be_visible()
    wait_until(lambda: "54 received, 51 stored, 1 duplicates, 1 skipped, 1 rejected" in demo.log())
    demo.terminate()
    assert demo.wait(30) == 0
    assert not cli.overrides["home"].exists()
