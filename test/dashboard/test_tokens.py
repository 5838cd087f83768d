"""Signing in, and that a token is offered what it may do and nothing else.

A 403 is a console error, so any request that the page should not have made fails its test.
"""

import re
import signal

import pytest
from playwright.sync_api import expect

from dashboard.stage import ROUTES, Stage, button, confirm, edit_box, region, rows, show, visit
from support.api import Api

READ, ADMIN, TEAM, BLIND = (f"{who}-0123456789abcdef" for who in ("read", "admin", "team", "blind"))
CHANGES = re.compile("Replay|Discard|Edit|Undo|Release|Cancel|Pause|Resume")
SECRET = "s3cret"


@pytest.fixture
def stage(brokers, make_daemon, tmp_path, open_page):
    (tmp_path / "tokens").write_text(
        f"read {READ} viewer\nadmin {ADMIN} on-call\n"
        f"admin {TEAM} team topics=*-orders groups=bill*\nadmin {BLIND} blind payloads=no\n"
    )
    stage = Stage(brokers, make_daemon({"http": {"token_file": tmp_path / "tokens"}}).start())
    stage.headers = {"Authorization": f"Bearer {ADMIN}"}
    stage.add([stage.dead(SECRET, id="d"), stage.dead("k", group="theirs")])
    stage.add([stage.waiting(SECRET, id="w"), stage.waiting("k", group="theirs")])
    Api(stage.daemon, ADMIN).edit("d", value=SECRET)
    yield stage
    open_page.close()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_a_token_is_asked_for_and_a_read_token_is_offered_no_change(stage, tmp_path, open_page):
    page = open_page(stage, "dead", failing="401|503")
    sign_in(page, "wrong-0123456789abcdef")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    sign_in(page, f"read {READ} viewer")
    expect(page.get_by_role("alert")).to_contain_text("one word")
    sign_in(page, f" Bearer {READ} ")
    expect(rows(page)).to_have_count(2)
    expect(page.get_by_text("Read-only")).to_be_visible()
    for route in ROUTES:
        show(page, stage, route)
        assert page.get_by_role("button", name=CHANGES).count() == 0, route

    button(page, "Sign out").click()
    page.reload()
    page.get_by_label("Token").fill(ADMIN)
    button(page, "Sign in").dblclick()
    # A page that had started twice would answer each key twice, and pass over the first row.
    visit(page, "Dead letters")
    expect(rows(page)).to_have_count(2)
    page.keyboard.press("j")
    expect(rows(page).first.get_by_role("link")).to_be_focused()

    visit(page, "Waiting")
    button(rows(region(page, "Targets")).first, "Pause").click()
    expect(region(page, "Targets")).to_contain_text("by on-call")

    page.route("**/pauses/*", lambda route: route.fulfill(status=503, json={"error": "no broker"}))
    button(rows(region(page, "Targets")).first, "Resume").click()
    expect(page.get_by_text("no broker")).to_be_visible()
    button(page, "Sign out").click()
    sign_in(page, ADMIN)
    expect(region(page, "Targets")).to_be_visible()
    assert page.locator(".toast").count() == 0

    (tmp_path / "tokens").write_text(f"read {READ}\n")
    stage.daemon.process.send_signal(signal.SIGHUP)
    expect(page.get_by_role("alert")).to_contain_text("does not accept")


def test_a_limited_token_is_offered_only_what_it_may_do(stage, open_page):
    admin = Api(stage.daemon, ADMIN)
    page = open_page(stage, failing="401")
    main, targets = page.locator("main"), rows(region(page, "Targets"))
    sign_in(page, TEAM)
    expect(page.get_by_text("Limited")).to_have_attribute("title", re.compile("Groups: bill"))
    for route in ROUTES:
        show(page, stage, route)
        assert not re.search("theirs|room for", main.inner_text()), route

    visit(page, "Waiting")
    button(targets, "Pause").click()
    button(targets, "Resume").click()
    expect(page.get_by_text("Resumed")).to_be_visible()
    button(page, "Pause a topic").click()
    edit_box(page, "Topic").fill(stage.topic)
    edit_box(page, "Group").fill("billing")
    confirm(page, "Pause")
    assert [pause["group"] for pause in admin.get("/pauses")["items"]] == ["billing"]
    admin.call("PUT", f"/pauses/{stage.topic}")
    expect(targets.get_by_role("button")).to_have_count(0)
    for query in ({}, {"group": "billing"}):
        admin.call("DELETE", f"/pauses/{stage.topic}", **query)

    button(page, "Sign out").click()
    sign_in(page, BLIND)
    for route in ROUTES:
        show(page, stage, route)
        assert SECRET not in main.inner_html(), route
        offers = main.locator("button, option").all_inner_texts()
        assert not {"Export", "Edit", "Undo the edit", "Download", "Key", "Payload has"} & {*offers}

    show(page, stage, "dead/records?id=d")
    button(page, "Replay these").click()
    expect(page.get_by_role("dialog").locator("input")).to_have_count(1)
    confirm(page, "Replay 1 dead letter")
    expect(page.get_by_role("list", name="Recent jobs")).to_contain_text("Key(hidden)")
    assert stage.delivered(1)[0].value() == SECRET.encode()
