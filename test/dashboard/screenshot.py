"""Takes docs/dashboard.png from the running demo: `make dashboard-screenshot`."""

from support.broker import ROOT


def test_the_overview_is_photographed(demo, open_page):
    viewport = {"width": 1280, "height": 1110}
    page = open_page(demo, viewport=viewport, reduced_motion="no-preference")
    page.get_by_label("Traffic").fill("60")
    page.get_by_label("Failure rate").fill("35")
    page.wait_for_timeout(22_000)
    page.get_by_label("Database is down").check()
    page.wait_for_timeout(7000)
    page.get_by_label("Database is down").uncheck()
    page.get_by_label("Database is down").blur()
    page.wait_for_timeout(26_000)
    page.screenshot(path=ROOT / "docs/dashboard.png")
