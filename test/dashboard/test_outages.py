"""Outages and blocked keys, with the test in the consumer's place."""

import re

from playwright.sync_api import expect
from retry_pb2 import DEAD_REASON_EXHAUSTED, Failure

from dashboard.stage import MARKUP, button, confirm, fits_its_window, region, rows, search, visit
from support.api import Api
from support.records import header, produce
from support.retries import HOUR_MS, gated, ordered, receipt

PHONE = {"width": 320, "height": 640}


def publish(stage, records):
    produce(stage.brokers, stage.daemon.tiers[0], records)


def assert_is_plain_text_that_fits(page):
    expect(page.locator("body :is(b, script, img[src=x])")).to_have_count(0)
    assert fits_its_window(page)


def test_an_outage_is_seen_first_is_probed_and_shows_its_recovery(stage, open_page):
    failures = [Failure(type="Down", message=f"refused {MARKUP}")]
    publish(stage, [gated(stage.topic, dependency=MARKUP, failures=failures) for _ in range(9)])
    page = open_page(stage, viewport=PHONE)
    outage, health = region(page, f"Outage: {MARKUP}"), page.get_by_role("status", name="Health")
    expect(outage).to_contain_text(f"refused {MARKUP}")
    expect(outage).to_contain_text(re.compile(r"is unavailablebegan .* ago"))
    expect(outage).to_contain_text(re.compile(r"billing\d waitingnext probe"))
    expect(outage).to_be_in_viewport(ratio=1)
    expect(health).to_have_text("1 outage")
    assert_is_plain_text_that_fits(page)

    visit(page, "Waiting")
    expect(page.get_by_role("heading", name="Waiting", exact=True)).to_be_in_viewport()
    expect(region(page, "Targets")).to_contain_text("Held")
    visit(page, "Overview")

    stage.delivered(1)
    button(outage, "Probe now").click()
    expect(page.get_by_text("Sent 1 probe.")).to_be_visible()
    publish(stage, [receipt(stage.delivered(2)[-1])])
    expect(outage).to_contain_text("is back")
    expect(outage.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "1")

    for count in range(3, 10):
        publish(stage, [receipt(stage.delivered(count)[count - 1])])
    expect(health).to_have_text("Healthy")

    publish(stage, [gated(stage.topic, dependency=name) for name in ("", "db", "mail") * 5])
    button(page, "Show all 3 outages").click()
    expect(page.get_by_role("heading", name="What billing needs is unavailable")).to_be_visible()
    expect(page.locator(".outage")).to_have_count(3)


def test_a_blocked_key_shows_what_blocks_it_and_what_waits_behind(stage, open_page):
    # No consumer is here to hand back a record that retryd sends as a check.
    Api(stage.daemon).call("PUT", f"/pauses/{stage.topic}")
    key = MARKUP.encode()
    death = {"dead_reason": DEAD_REASON_EXHAUSTED, "failures": [Failure(message="no such account")]}
    produce(stage.brokers, stage.daemon.dlq, [ordered(stage.topic, 10, key=key, **death)])
    publish(stage, [ordered(stage.topic, n, n - 2, key=key) for n in (16, 12, 14)])
    publish(stage, [ordered(stage.topic, 20, delay_ms=HOUR_MS), ordered(stage.topic, 21, 20)])
    page = open_page(stage, viewport=PHONE)
    expect(region(page, "Problems")).to_contain_text("1 blocked key3 records cannot go on")
    page.get_by_role("link", name="See blocked").click()
    expect(rows(page).filter(has_text="A retry")).to_contain_text("ann")
    search(page, "Key", MARKUP)
    expect(rows(page)).to_contain_text([f"{MARKUP}A dead letterno such account"])
    assert_is_plain_text_that_fits(page)

    rows(page).get_by_role("link", name=MARKUP).click()
    expect(rows(region(page, "Behind it"))).to_contain_text([f"Offset {n}" for n in (12, 14, 16)])
    assert_is_plain_text_that_fits(page)
    page.get_by_role("link", name="See the dead letter").click()
    expect(page.get_by_text("3 records wait behind this dead letter")).to_be_visible()
    button(page, "Discard").click()
    expect(page.get_by_role("dialog")).to_contain_text("3 records wait behind it")
    page.goto(f"{stage.url}/#/dead")
    button(page, "Discard all").click()
    expect(page.get_by_role("dialog")).to_contain_text("3 records wait behind 1 of the dead")


def test_a_key_whose_record_is_gone_is_released(stage, open_page):
    follower = ordered(stage.topic, 11, 10)
    publish(stage, [follower])
    # A new owner asks the consumer at once, where the old one would wait half a minute.
    stage.daemon.stop()
    stage.daemon.start()
    publish(stage, [receipt(stage.delivered(1)[0], done=9), follower])

    page = open_page(stage)
    visit(page, "Blocked")
    expect(rows(page)).to_contain_text(["A lost record"])
    button(rows(page), "Release").click()
    expect(page.get_by_role("dialog")).to_contain_text("offset 10 counts as finished")
    confirm(page, "Release 1 record")
    marker = stage.delivered(2)[1]
    assert (marker.value(), header(marker, "retryd-group")) == (None, "billing")
