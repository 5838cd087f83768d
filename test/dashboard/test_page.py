"""What holds for the page as a whole: headers, keyboard, layout, failures and size."""

from playwright.sync_api import expect

from dashboard.stage import ROUTES, button, fits_its_window, region, rows, show
from support.api import Api
from support.broker import ROOT

# The words on the page that are spread over two lines, though they would fit on one.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest(".unseen")) continue;
    for (const word of node.data.matchAll(/\\b[a-z]{2,20}\\b/gi)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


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
    stage.add([stage.dead("ann", id="gone", error="the payment provider is unavailable")])
    Api(stage.daemon).run_job("discard", filter={"id": "gone"})
    page = open_page(stage, viewport={"width": 320, "height": 640}, color_scheme="dark")
    for route in ROUTES:
        show(page, stage, route)
        assert fits_its_window(page), route
        assert page.evaluate(BROKEN_WORDS) == [], route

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
        # A notice can pass by, as while a new instance reads the dead-letter topic. None may stay.
        expect(page.locator(".problems *")).to_have_count(0)
        return page.locator("main *:not(.problems *)").count()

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
