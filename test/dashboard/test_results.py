"""Nothing is green that did not happen, and no one's edit is lost or sent unseen."""

from playwright.sync_api import expect

from dashboard.stage import button, confirm, edit_box, region, rows, visit
from support.api import Api
from support.records import create_topic
from support.waiting import wait_for


def test_what_was_not_done_is_not_green_and_says_why(stage, open_page):
    api = Api(stage.daemon)
    stage.add([stage.dead(key, id=key, error=f"no {key}") for key in ("ann", "bob")])
    stage.add([stage.waiting("cy", id="cy")])
    page = open_page(stage, "dead/records?id=ann", failing="400|404")
    dialog, jobs = page.get_by_role("dialog"), page.get_by_role("list", name="Recent jobs")

    def is_refused(label, reason):
        button(dialog, label).click()
        expect(dialog.get_by_role("alert")).to_contain_text(reason)
        assert page.locator(".toast.good").count() == 0

    button(page, "Replay these").click()
    edit_box(page, "Target topic").fill(f"{stage.topic}-typo")
    is_refused("Replay 1 dead letter", "typo does not exist")
    edit_box(page, "Target topic").fill("")
    api.run_job("discard", filter={"id": "ann"})
    confirm(page, "Replay 1 dead letter")
    expect(jobs).to_contain_text("0 of 1 · 1 resolved by someone else")
    expect(jobs).to_contain_text("it was discarded by local")
    assert page.locator(".toast.good").count() == 0

    # A page that never showed the dead letter still knows which it was.
    visit(page, "Jobs")
    page.reload()
    expect(page.locator(".job").last.locator(".chip")).to_contain_text(
        ["ann", stage.topic, "billing", "no ann"]
    )

    visit(page, "Waiting")
    button(rows(region(page, "Records")), "Cancel").click()
    expect(button(dialog, "Cancel 1 record")).to_be_enabled()
    api.post("/pending/release", {"all": True})
    api.wait_for_pending(0)
    is_refused("Cancel 1 record", "had already left")
    button(dialog, "Close").click()

    api.call("PUT", f"/pauses/{stage.topic}")
    stage.add([stage.waiting("di", delay_ms=0)])
    button(page, "Release all now").click()
    is_refused("Release 1 record", "until the pause of the target is lifted")
    button(dialog, "Close").click()

    button(page, "Pause a topic").click()
    edit_box(page, "Topic").fill("ordres")
    is_refused("Pause", "no record for ordres")
    assert len(api.get("/pauses")["items"]) == 1
    confirm(page, "Pause")
    assert len(api.get("/pauses")["items"]) == 2


def test_an_edit_keeps_its_typing_and_shows_another_persons_beside_it(stage, open_page):
    api, other = Api(stage.daemon), create_topic(stage.brokers, f"{stage.topic}-other")
    stage.add([stage.dead("k", b"old", id="d")])
    page = open_page(stage, "dead/records", failing="409")
    value = edit_box(page, "Value")
    rows(page).get_by_role("link").click()
    button(page, "Edit").click()
    value.fill("mine")
    for mode in ("null", "text"):
        page.get_by_label("Value as").select_option(mode)
    page.go_back()
    rows(page).get_by_role("link").click()
    expect(value).to_have_value("mine")

    api.edit("d", value="theirs", target=other)
    button(page, "Save and replay").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved: local has changed")
    expect(region(page, "Their version").locator("ins")).to_have_text([other, "theirs"])
    expect(region(page, "Changes").locator("ins")).to_have_text(["mine"])
    button(page, "Save").click()
    expect(region(page, "Payload, as edited")).to_contain_text("mine")
    assert api.get("/dead/record", id="d")["edit"]["target"] == stage.topic

    # An open editor does not follow the changes of others, so this one is surely unseen.
    button(page, "Edit").click()
    api.edit("d", target=other)
    button(page, "Save and replay").click()
    expect(page.get_by_text("Nothing was replayed: local has changed it")).to_be_visible()
    expect(region(page, "Details")).to_contain_text(f"Target{other}")

    held = []
    page.route("**/dead/record?*seen=*", lambda route: held.append(route))
    button(page, "Edit").click()
    value.fill("late")
    button(page, "Save and replay").click()
    expect(button(page, "Save")).to_be_disabled()
    button(page, "Cancel").click()
    expect(region(page, "Payload, as edited")).to_be_visible()
    wait_for(lambda: page.title() and held, "the request")[0].continue_()
    expect(region(page, "Payload, as edited")).to_contain_text("late")
    assert api.get("/jobs")["items"] == []
