"""Payloads that have a schema, and a long search through payloads."""

import pytest
from playwright.sync_api import expect

from dashboard.stage import Stage, button, region, rows, search
from operations.shop import Avro
from support.registry import StandIn


@pytest.fixture
def registry():
    registry = StandIn()
    yield registry
    registry.stop()


@pytest.fixture
def stage(brokers, registry, make_daemon, open_page):
    settings = {"schema_registry": {"url": registry.url, "timeout": "1m"}}
    yield Stage(brokers, make_daemon(settings).start())
    open_page.close()


def test_an_avro_record_is_found_read_and_mended_as_json(stage, registry, open_page):
    form = Avro(registry.url, stage.topic)
    avro = stage.dead("", form.write(form.order("EUR")))
    avro.original.key = form.key(7)
    stage.add([avro, stage.dead("plain", b"EUR")])

    # The search stands still before the older one, whose schema does not come.
    registry.is_awake.clear()
    page = open_page(stage, "dead", failing="400")
    search(page, "Payload has", '"currency": "EUR"')
    expect(page.get_by_text("Searched")).to_be_visible()
    search(page, "Payload has", "EUR")
    expect(rows(page)).to_contain_text(["plain"])
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped at")).to_be_visible()
    registry.is_awake.set()
    button(page, "Search again").click()
    expect(rows(page)).to_contain_text(["plain", '{"customer":7}'])

    rows(page).get_by_role("link", name="customer").click()
    expect(region(page, "Payload")).to_contain_text('"currency": "EUR"')
    expect(region(page, "Payload")).to_contain_text(f"{stage.topic}-value version 1")
    button(page, "Edit").click()
    box = page.get_by_role("textbox", name="Value", exact=True)
    shown = box.input_value()
    box.fill(shown.replace('"EUR"', "7"))
    button(page, "Save and replay").click()
    expect(page.get_by_role("alert").filter(has_text="total.currency")).to_be_visible()
    box.fill(shown.replace("EUR", "SEK"))
    expect(region(page, "Changes").locator("ins")).to_contain_text(["SEK"])
    button(page, "Save and replay").click()
    [record] = stage.delivered(1)
    assert (record.key(), form.read(record.value())) == (form.key(7), form.order("SEK"))
