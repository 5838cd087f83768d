"""Finding, reading, editing and resolving dead letters."""

import json
import re

from playwright.sync_api import expect

from dashboard.stage import MARKUP, button, confirm, edit_box, region, rows, search, visit
from support.retries import theirs
from support.waiting import wait_for


def test_markup_in_a_record_shows_as_text_in_every_view(stage, open_page):
    fields = {"group": MARKUP, "request_id": MARKUP, "headers": [(MARKUP, MARKUP.encode())]}
    stage.add([stage.dead(MARKUP, MARKUP.encode(), MARKUP, id=MARKUP, **fields)])
    stage.add([stage.waiting(MARKUP, MARKUP.encode(), MARKUP, **fields)])
    page = open_page(stage, "dead/records")

    def shows_as_text(locator):
        expect(locator).to_contain_text(MARKUP)
        expect(page.locator("body :is(b, script, img[src=x])")).to_have_count(0)

    shows_as_text(rows(page))
    search(page, "Payload has", MARKUP)
    shows_as_text(page.locator(".chip"))
    button(page, "Replay these").click()
    shows_as_text(page.get_by_role("dialog"))
    page.keyboard.press("Escape")
    rows(page).get_by_role("link").click()
    shows_as_text(page.get_by_label("Value", exact=True))
    shows_as_text(region(page, "Timeline"))
    button(page, "Edit").click()
    edit_box(page, "Value").fill(MARKUP * 2)
    shows_as_text(region(page, "Changes").locator("ins"))

    visit(page, "Dead letters")
    shows_as_text(rows(page))
    visit(page, "Waiting")
    shows_as_text(region(page, "Records"))
    rows(region(page, "Records")).get_by_role("link").click()
    shows_as_text(page.get_by_label("Value", exact=True))


def test_a_list_that_lags_says_so(stage, open_page):
    page = open_page(stage, "jobs")
    empty = {"items": [], "next_cursor": None, "total": 0, "group_count": 0}
    page.route(
        re.compile(r"/api/v1/dead(/groups)?\?"),
        lambda route: route.fulfill(json=empty | {"incomplete": f"of {route.request.url}"}),
    )
    for route, request in {
        "dead": "dead/groups?",
        "dead/records": "dead?limit",
        "dead/records?text=ann": "dead?text=ann",
    }.items():
        page.goto(f"{stage.url}/#/{route}")
        text = f"This list is incomplete, because of {stage.url}/api/v1/{request}"
        expect(page.get_by_text(text)).to_be_visible()


def test_filters_live_in_the_address_and_bound_what_a_change_touches(stage, open_page, downloads):
    stage.add([stage.dead(f"slow{n}", error=f"timed out after {n} ms") for n in range(60)])
    stage.add([stage.dead(f"full{n}", error="disk & queue full", group="mail") for n in range(3)])
    page = open_page(stage, "dead", failing="400")
    expect(rows(page)).to_contain_text(["timed out after # ms", "disk & queue full"])

    search(page, "Error has", rows(page).first.get_by_role("link").inner_text())
    expect(rows(page)).to_have_text([re.compile("timed out after # ms.*60")])
    page.get_by_role("link", name="Remove the filter Error has").click()
    page.get_by_role("link", name="timed out after").click()
    expect(rows(page)).to_have_count(50)
    page.get_by_role("link", name="Next page").click()
    expect(rows(page)).to_have_count(10)
    page.reload()
    expect(rows(page)).to_have_count(10)
    page.get_by_role("link", name="Remove the filter Cause").click()
    search(page, "Error has", "  DISK & QUEUE ")
    expect(page).to_have_url(f"{stage.url}/#/dead/records?error=DISK+%26+QUEUE")
    expect(rows(page)).to_have_count(3)
    search(page, "Key", "nobody")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.go_back()

    button(page, "Export").click()
    confirm(page, "Export 3 dead letters")

    def saved_lines():
        whole = [path for path in downloads.iterdir() if path.suffix in ("", ".jsonl")]
        return whole and whole[0].read_text().splitlines()

    lines = wait_for(saved_lines, "the export to be saved")
    assert [json.loads(line)["key"]["text"] for line in lines] == ["full0", "full1", "full2"]

    button(page, "Discard these").click()
    expect(button(page, "Discard 3 dead letters")).to_be_enabled()
    stage.add([stage.dead("late", error="disk & queue full")])
    confirm(page, "Discard 3 dead letters")
    expect(rows(page)).to_have_text([re.compile("late")])

    page.goto(f"{stage.url}/#/dead?tpoic=orders")
    expect(page.get_by_role("alert")).to_contain_text("tpoic")
    button(page, "Discard these").click()
    expect(page.get_by_role("dialog")).to_contain_text("is not a filter")
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])


def test_a_paced_replay_shows_its_progress_and_can_be_cancelled(stage, open_page):
    stage.add([stage.dead(f"k{n}") for n in range(600)])
    page = open_page(stage, "dead")
    button(page, "Replay all").click()
    page.get_by_label("Rate").fill("2")
    expect(page.get_by_role("dialog")).to_contain_text("about 5 min")
    confirm(page, "Replay 600 dead letters")

    jobs = page.get_by_role("list", name="Recent jobs")
    expect(jobs).to_contain_text(re.compile(r"[1-9]\d* of 600 · at 2/s · .* left"))
    button(jobs, "Cancel").click()
    visit(page, "Jobs")
    expect(page.get_by_text("Cancelled", exact=True)).to_be_visible()
    done = int(page.get_by_role("progressbar").get_attribute("aria-valuenow"))
    assert 0 < done < 600
    assert len(stage.delivered(done)) == done
    assert stage.totals()["dead_letters"] == 600 - done


def test_an_edit_changes_only_the_bytes_that_were_edited(stage, open_page):
    value = b'{"id": 12345678901234567890,\r\n "currency": "EURO"}'
    headers = [("raw", b"\xff\x00"), ("none", None), ("cr", b"a\rb"), ("old", b"1")]
    stage.add([stage.dead("k", value, headers=headers, id="one")])
    page = open_page(stage, "dead/record?id=one", failing="400")
    shown = page.get_by_label("Value", exact=True)
    expect(shown).to_contain_text('"id": 12345678901234567890')
    copied = shown.inner_text().replace("\n", " ")  # As a one-line field takes a paste.
    visit(page, "Dead letters")
    search(page, "Payload has", copied)
    expect(page.locator(".chip")).to_contain_text("EURO")
    rows(page).get_by_role("link", name="k", exact=True).click()

    button(page, "Edit").click()
    edit_box(page, "Key").fill("mistake")
    edit_box(page, "Target topic").fill("no such topic!")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("target")
    edit_box(page, "Target topic").fill(stage.topic)
    button(page, "Save").click()
    expect(region(page, "Payload, as edited")).to_contain_text("mistake")
    button(page, "Undo the edit").click()
    expect(region(page, "Payload")).not_to_contain_text("mistake")

    button(page, "Edit").click()
    box = edit_box(page, "Value")
    text = box.input_value()
    box.fill(text[:-1])
    expect(region(page, "Changes")).to_contain_text("was JSON, and now is not")
    box.fill(text.replace("EURO", "EUR"))
    button(page, "Remove the header").last.click()
    button(page, "Add a header").click()
    edit_box(page, "Header name").last.fill("new")
    page.get_by_label("Header value as").last.select_option("base64")
    edit_box(page, "Header value").last.fill("*")
    expect(region(page, "Changes")).to_contain_text("holds something else")
    edit_box(page, "Header value").last.fill("gA==")
    button(page, "Save and replay").click()

    (record,) = stage.delivered(1)
    assert (record.key(), record.value()) == (b"k", value.replace(b"EURO", b"EUR"))
    assert theirs(record) == [*headers[:3], ("new", b"\x80")]
