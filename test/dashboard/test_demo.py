"""The demo's controls drive real records through the service, and the page shows them."""

import re

from playwright.sync_api import expect

from dashboard.stage import button, confirm, region, rows, visit
from support.waiting import wait_for


def state(page, path):
    return page.request.get(f"{page.url.partition('#')[0]}api/v1/{path}").json()


def wait_until_all_are_saved(page):
    def is_settled():
        demo = state(page, "demo")
        return demo["succeeded"] >= demo["produced"]

    wait_for(is_settled, "every order to be saved")


def test_records_die_at_full_failure_and_are_mended_and_replayed_at_none(demo, open_page):
    page = open_page(demo)
    expect(region(page, "Demo")).to_contain_text(
        re.compile("Time runs [0-9]+\N{MULTIPLICATION SIGN} faster")
    )
    page.get_by_label("Failure rate").fill("100")
    graves = region(page, "Flow").get_by_role("link", name="Dead letters").locator("strong")
    expect(graves).to_have_text(re.compile(r"^\d\d+$"))
    visit(page, "Dead letters")
    expect(rows(page).filter(has_text="Exhausted").first).to_be_visible()

    visit(page, "Overview")
    expect(page.get_by_label("Failure rate")).to_have_value("100")
    page.get_by_label("Failure rate").fill("0")
    page.get_by_label("Traffic").fill("0")
    wait_for(lambda: state(page, "demo")["traffic_per_s"] == 0, "the traffic to stop")
    visit(page, "Waiting")
    assert page.request.post(f"{demo.url}/api/v1/pending/release", data={"all": True}).ok
    expect(page.get_by_text("Nothing waits")).to_be_visible()

    visit(page, "Dead letters")
    page.get_by_role("link", name="currency must be").click()
    expect(page.get_by_text("newest first")).to_be_visible()
    rows(page).first.get_by_role("link").click()
    button(page, "Edit").click()
    value = page.get_by_role("textbox", name="Value", exact=True)
    value.fill(value.input_value().replace('"EURO"', '"EUR"'))
    expect(region(page, "Changes").locator("mark")).to_have_text(["EURO", "EUR"])
    before = state(page, "status")["totals"]["dead_letters"]
    button(page, "Save and replay").click()

    expect(page.get_by_text(f"{before - 1} unresolved")).to_be_visible()
    button(page, "Replay all").click()
    confirm(page, f"Replay {before - 1} dead letters")
    expect(page.get_by_text("No dead letters")).to_be_visible()
    wait_until_all_are_saved(page)
    visit(page, "Overview")
    expect(graves).to_have_text("0")


def test_by_touch_a_scroll_leaves_a_slider_alone_and_a_chart_is_read(demo, open_page):
    page = open_page(demo, viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)
    slider = page.get_by_label("Traffic")
    expect(slider).to_have_value("10")
    box = slider.bounding_box()
    start = {"x": box["x"] + box["width"] * 0.8, "y": box["y"] + box["height"] / 2}
    touch = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), *(("touchMove", 20 * n) for n in range(1, 8))]:
        point = start | {"y": start["y"] - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_for(lambda: page.evaluate("scrollY") > 0, "the page to scroll")

    # Changes go out in order, so this one comes after any that the scroll has sent.
    page.get_by_label("Failure rate").fill("0")
    wait_for(lambda: state(page, "demo")["failure_percent"] == 0, "the later change")
    assert state(page, "demo")["traffic_per_s"] == 10
    slider.tap()
    wait_for(lambda: state(page, "demo")["traffic_per_s"] > 100, "a tap to move it")

    chart = region(page, "Due in the next hour")
    expect(chart.locator(".x-axis")).to_contain_text("now")
    chart.locator(".plot").tap()
    expect(chart.get_by_role("status")).to_contain_text(re.compile(r"\d+ from"))


def test_the_outage_and_the_policy_reach_the_consumer_and_records_move(demo, open_page):
    page = open_page(demo, reduced_motion="no-preference")
    without, with_ = (page.get_by_role("group", name=f"{w} order") for w in ("Without", "With"))
    expect(without).to_contain_text("too soon")
    expect(without).to_contain_text(re.compile(r"[1-9]\d* of \d+ accounts? out of order"))
    expect(with_.locator(".good")).to_have_text(["1 open", "2 credit", "3 debit", "4 close"])
    expect(with_).to_contain_text(re.compile(r"\D0 of [1-9]\d* accounts? out of order"))

    page.get_by_label("Failure rate").fill("0")
    page.get_by_label("Exponential").check()
    page.get_by_label("Database is down").check()
    for twin in ("With backoff alone", "With Unavailable"):
        expect(page.get_by_role("group", name=twin)).to_contain_text(re.compile("calls[1-9]"))
    visit(page, "Waiting")
    expect(region(page, "Targets")).to_contain_text("to orders.billing.retry")
    visit(page, "Overview")
    sources = region(page, "Flow").locator(".sources .strong")
    expect(sources.filter(has_text="orders")).to_have_text(["orders"])
    expect(region(page, "Demo")).to_contain_text(
        f"{state(page, 'demo')['time_factor']}\N{MULTIPLICATION SIGN} faster"
    )
    expect(page.locator(".dot.good").first).to_be_attached()
    expect(region(page, "Releases").locator(".headline")).to_have_text(re.compile(r"^[1-9].*/s"))

    page.emulate_media(reduced_motion="reduce")
    expect(page.locator(".dot")).to_have_count(0)
    expect(page.locator(".wire.busy").first).to_be_attached()

    visit(page, "Waiting")
    expect(region(page, "Records")).to_contain_text("the connection to orders-db")
