"""Waiting records, their targets, and the instances that hold them."""

import re
import socket

import pytest
from playwright.sync_api import expect

from dashboard.stage import button, confirm, region, rows, search, visit


def test_records_are_found_released_and_cancelled_and_a_pause_holds_them(stage, open_page):
    stage.add([stage.waiting(key, key.encode() * 2) for key in ("ann", "bob", "cy")])
    page = open_page(stage)
    expect(region(page, "Due in the next hour")).to_contain_text("3 records")
    expect(page.locator(".tier", has_text=stage.daemon.tiers[2]).locator("strong")).to_have_text(
        "3"
    )

    region(page, "Flow").get_by_role("link", name=stage.topic).click()
    records, health = rows(region(page, "Records")), page.get_by_role("status", name="Health")
    expect(records).to_have_count(3)
    button(records.filter(has_text="cy"), "Cancel").click()
    confirm(page, "Cancel 1 record")
    expect(records).to_contain_text(["ann", "bob"])

    button(page, "Pause").click()
    expect(region(page, "Problems")).to_contain_text("Paused")
    expect(health).to_contain_text("problem")
    search(page, "Payload has", "bobbob")
    expect(records).to_have_count(1)
    button(page, "Release these now").click()
    confirm(page, "Release 1 record")
    assert not stage.delivered(0)

    button(page, "Resume").click()
    assert [record.key() for record in stage.delivered(1)] == [b"bob"]
    expect(health).to_have_text("Healthy")
    visit(page, "Waiting")
    expect(records).to_have_text([re.compile("ann")])


@pytest.mark.one_process("a second joins it")
def test_every_instance_is_listed_with_its_partitions(stage, make_daemon, open_page):
    stage.add([stage.waiting("ann")])
    page = open_page(stage, "instances")
    cards = page.locator(".instance")
    expect(cards).to_contain_text(["8 partitions"])
    expect(
        cards.locator(".holding", has_text=stage.daemon.tiers[2]).locator("strong")
    ).to_have_text(["1", "0"])

    make_daemon({"retry": {"instance_name": "birch"}}).start()
    expect(cards).to_contain_text(["4 partitions", "4 partitions"])
    for name in ("birch", socket.gethostname()):
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
