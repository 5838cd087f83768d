"""What holds for the page as a whole: access, headers, keyboard, layout, failures and size."""

import re
import signal

from playwright.sync_api import expect

from dashboard.stage import button, confirm, region, rows, visit
from support.broker import ROOT

READ, ADMIN = "read-0123456789abcdef", "admin-0123456789abcdef"
CHANGES = re.compile("Replay|Discard|Edit|Release|Cancel|Pause|Resume")
ROUTES = (
    "",
    "waiting",
    "waiting/record?id=w",
    "blocked",
    "dead",
    "dead/records",
    "dead/record?id=d",
    "jobs",
    "instances",
)


def show(page, stage, route):
    page.goto(f"{stage.url}/#/{route}")
    expect(page.locator("h1").first).to_be_attached()
    expect(page.get_by_label("Loading")).to_have_count(0)


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_every_file_is_built_in_and_the_page_has_a_strict_policy(stage, open_page):
    for path in (ROOT / "modules/web").iterdir():
        if path.suffix in (".js", ".css", ".svg"):
            assert stage.daemon.request("GET", f"/assets/{path.name}") == (200, path.read_bytes())
    assert stage.daemon.request("GET", "/assets/web.mk")[0] == 404

    page = open_page(stage)
    policy = page.request.get(stage.url).headers["content-security-policy"]
    sources = {word for directive in policy.split(";") for word in directive.split()[1:]}
    assert sources == {"'none'", "'self'", "'script'"}
    assert "default-src 'none'" in policy
    assert "require-trusted-types-for 'script'" in policy

    expect(region(page, "Flow")).to_contain_text("No failure yet")
    expect(page.locator("input")).to_have_count(0)
    expect(region(page, "Demo")).to_have_count(0)
    assert stage.daemon.request("GET", "/api/v1/demo")[0] == 404


def test_a_token_is_asked_for_and_a_read_token_is_offered_no_change(stage, tmp_path, open_page):
    stage.add([stage.dead("k", id="d")])
    stage.add([stage.waiting("k", id="w")])
    tokens = tmp_path / "tokens"
    tokens.write_text(f"read {READ} viewer\nadmin {ADMIN} on-call\n")
    stage.daemon.stop()
    stage.daemon.configure({"http": {"token_file": tokens}})
    stage.daemon.start()

    page = open_page(stage, "dead", failing="401")
    sign_in(page, "wrong-0123456789abcdef")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    sign_in(page, f"read {READ} viewer")
    expect(page.get_by_role("alert")).to_contain_text("one word")
    sign_in(page, f" Bearer {READ} ")
    expect(rows(page)).to_have_count(1)
    expect(page.get_by_text("Read-only")).to_be_visible()
    for route in ROUTES:
        show(page, stage, route)
        assert page.get_by_role("button", name=CHANGES).count() == 0, route

    button(page, "Sign out").click()
    page.reload()
    sign_in(page, ADMIN)
    visit(page, "Waiting")
    button(page, "Pause a topic").click()
    page.get_by_role("textbox", name="Topic").fill("mail")
    confirm(page, "Pause")
    expect(region(page, "Targets")).to_contain_text("by on-call")

    tokens.write_text(f"read {READ}\n")
    stage.daemon.process.send_signal(signal.SIGHUP)
    expect(page.get_by_role("alert")).to_contain_text("does not accept")


def test_a_dead_letter_is_found_and_edited_with_the_keyboard_alone(stage, open_page):
    stage.add([stage.dead(key, b"old") for key in ("ann", "anna", "bob")])
    page = open_page(stage)
    keys = page.keyboard
    expect(region(page, "Flow")).to_be_visible()
    keys.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next or previous row")
    keys.press("Escape")

    keys.type("gd")
    expect(page.get_by_role("heading", name="Dead letters")).to_be_focused()
    keys.type("/timed\n")
    expect(page.locator(".chip")).to_contain_text("timed")
    expect(page.get_by_label("Search", exact=True)).to_be_focused()
    expect(rows(page)).to_have_count(1)
    keys.press("Escape")
    keys.type("j\n")
    expect(rows(page)).to_have_count(3)
    keys.type("jjjk\n")
    expect(page.get_by_text("key anna")).to_be_visible()
    keys.press("e")
    keys.press("Control+a")
    keys.type("new")
    for _ in range(5):
        keys.press("Tab")
    expect(button(page, "Save and replay")).to_be_focused()
    keys.press("Enter")
    assert [(record.key(), record.value()) for record in stage.delivered(1)] == [(b"anna", b"new")]


def test_every_view_fits_a_narrow_window_and_the_theme_is_kept(stage, open_page):
    long = {"value": b"v" * 3000, "error": "e" * 3000, "group": "g" * 200}
    stage.add([stage.dead("k" * 300, id="d", **long)])
    stage.add([stage.waiting("k" * 300, id="w", **long)])
    page = open_page(stage, viewport={"width": 360, "height": 740}, color_scheme="dark")
    for route in ROUTES:
        show(page, stage, route)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, route

    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 15, 20)")
    button(page, "Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")


def test_the_page_says_what_is_missing_and_recovers_when_the_service_is_back(stage, open_page):
    page = open_page(stage, failing="404|503|net::ERR_")
    for route, text in {
        "waiting": "Nothing waits",
        "jobs": "No jobs yet",
        "waiting/record?id=gone": "does not wait",
        "dead/record?id=gone": "No such dead letter",
        "nowhere": "No such page",
        "dead": "No dead letters",
    }.items():
        page.goto(f"{stage.url}/#/{route}")
        expect(page.get_by_text(text)).to_be_visible()

    health = page.get_by_role("status", name="Health")
    stage.daemon.stop()
    expect(health).to_have_text("Offline")
    expect(region(page, "Problems")).to_contain_text("No contact with retryd")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    stage.daemon.start()
    expect(health).to_have_text("Healthy")
    expect(page.get_by_text("No dead letters")).to_be_visible()


def test_requests_and_elements_do_not_grow_with_the_number_of_records(stage, open_page):
    def add(count):
        stage.add([stage.dead("k", group=f"g{n}") for n in range(count)])
        stage.add([stage.waiting("k", group=f"g{n % 20}") for n in range(count)])

    def measure(route):
        show(page, stage, route)
        expect(page.locator("tbody").last.locator("tr")).to_have_count(50)
        return page.locator("main *").count()

    routes = ("dead", "waiting", "dead/records")
    add(60)
    page = open_page(stage, "jobs")
    few = [measure(route) for route in routes]
    show(page, stage, "jobs")
    add(3000)
    requests = []
    page.on("request", lambda request: requests.extend(request.url.split("/api/v1/")[1:]))
    assert [measure(route) for route in routes] == few
    assert set(requests) <= {
        "status",
        "outages?limit=100",
        "blocked?limit=100",
        "jobs",
        "dead/groups?limit=50",
        "pending?limit=50",
        "dead?limit=50",
    }

    lines = b"".join(b"line %d\n" % n for n in range(80_000))
    stage.add([stage.dead("k", lines, id="d", headers=[("h", b"v")] * 3000)])
    show(page, stage, "dead/record?id=d")
    expect(page.get_by_text("download it to see the rest")).to_be_visible()
    assert page.locator("main *").count() < 1000
