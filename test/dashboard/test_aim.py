"""An action hits what was meant, a search finds what was shown, and stale figures look stale."""

import datetime
import re
import signal

from playwright.sync_api import expect

from dashboard.stage import FIREFOX, button, confirm, region, rows, search, visit
from support.api import Api
from support.records import create_topic


def test_a_double_click_acts_once_and_a_question_names_what_it_is_about(stage, open_page):
    topics = [create_topic(stage.brokers, f"{stage.topic}-{n}") for n in range(7)]
    stage.add([stage.waiting("other", topic=topic) for topic in topics])
    stage.add([stage.waiting("all", group=""), *(stage.waiting("ann") for _ in range(3))])
    stage.add([stage.dead("bob", id="d", error="no stock")])
    api = Api(stage.daemon)
    page = open_page(stage, "waiting", viewport={"width": 1280, "height": 800})
    targets, dialog = rows(region(page, "Targets")), page.get_by_role("dialog")
    expect(targets).to_have_count(8)
    expect(page.get_by_label("Search", exact=True)).to_be_in_viewport()

    # The banner comes between the two clicks, and moves another row's button under the pointer.
    first, second = (button(targets.nth(n), "Pause") for n in (3, 2))
    first.click()
    expect(region(page, "Problems")).to_contain_text("Paused")
    if FIREFOX:  # Its driver cannot send a second click alone.
        second.dispatch_event("click", {"detail": 2})
    else:
        second.hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    button(page, "Resume").click()
    expect(page.get_by_text("Resumed")).to_be_visible()
    assert not api.get("/status")["pauses"]

    targets.filter(has_text="every group").get_by_role("link").click()
    button(page, "Cancel these").click()
    confirm(page, "Cancel 1 record")
    visit(page, "Waiting")
    button(rows(region(page, "Records")).filter(has_text="ann").first, "Cancel").click()
    expect(dialog.locator(".chip")).to_contain_text(["ann", stage.topic, "billing", "timed out"])
    page.keyboard.press("Escape")

    visit(page, "Dead letters")
    button(rows(page), "Discard").click()
    expect(dialog.locator(".chip")).to_contain_text(["no stock", stage.topic, "billing"])
    page.goto(f"{stage.url}/#/dead/record?id=d")
    button(page, "Replay").dblclick()
    expect(page.get_by_role("list", name="Recent jobs")).to_contain_text("bob")
    assert len(api.get("/jobs")["items"]) == 1


def test_a_search_finds_what_the_list_shows(stage, open_page):
    letters = [stage.dead(key) for key in (" ann ", "ann", *(f"k{n}" for n in range(49)))]
    letters[-1].original.key = b"\xff\x00"
    stage.add(letters)
    page = open_page(stage, "dead/records")
    page.get_by_role("link", name="Next page").click()
    expect(rows(page)).to_have_count(1)
    last_page = page.url

    search(page, "Key", "base64:/wA=")
    expect(rows(page)).to_contain_text(["base64:/wA="])
    expect(rows(page)).to_have_count(1)
    search(page, "Key", " ann ")
    expect(page).to_have_url(re.compile(r"key=\+ann\+"))
    expect(page.get_by_label("Search in")).to_have_value("key")
    search(page, "Died since", str(datetime.date.today() - datetime.timedelta(days=1)))
    expect(page).to_have_url(re.compile("since="))
    search(page, "Reason", "Exhausted")
    button(page, "Discard these").click()
    confirm(page, "Discard 1 dead letter")
    search(page, "Reason", "Not retryable")
    expect(page).to_have_url(re.compile("reason=Not"))
    expect(page.get_by_text("Nothing matches")).to_be_visible()

    page.goto(last_page)
    expect(page.get_by_text("This page is past the end")).to_be_visible()
    page.get_by_role("link", name="First page").click()
    expect(rows(page)).to_have_count(50)


def test_a_frozen_service_shows_as_stale_and_leaves_a_gap_in_the_charts(stage, open_page):
    page = open_page(stage, failing="net::ERR_")
    page.route("**/session", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_text("retryd cannot be used")).to_be_visible()
    chart = region(page, "Releases")
    expect(chart.locator(".line")).to_be_attached()
    chart.locator(".plot").press("ArrowLeft")
    expect(chart.get_by_role("status")).to_contain_text("0/s at")

    stage.daemon.process.send_signal(signal.SIGSTOP)
    try:
        expect(region(page, "Problems")).to_contain_text("slow to answer")
        expect(page.locator(".stale")).to_contain_text("Releases")
        page.wait_for_timeout(2000)
    finally:
        stage.daemon.process.send_signal(signal.SIGCONT)
    expect(page.locator(".stale")).to_have_count(0)
    expect(chart.locator(".line").nth(1)).to_be_attached()
