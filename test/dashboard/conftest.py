"""Chromium, and pages that fail their test on any console error or outside request.

TEST_CHROMIUM names the browser, if it is not `chromium` on the PATH. TEST_FIREFOX names a Firefox
to use in its place.
"""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from dashboard.stage import FIREFOX, Demo, Stage

TIMEOUT_MS = 90_000
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run"]
# Firefox cannot emulate these for a page, so it has reduced motion and the dark theme throughout.
MEDIA = ("reduced_motion", "color_scheme")
PREFERENCES = {"ui.prefersReducedMotion": 1, "layout.css.prefers-color-scheme.content-override": 0}


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def browser(downloads):
    path = shutil.which(FIREFOX or os.environ.get("TEST_CHROMIUM", "chromium"))
    assert path, "install the browser, or set TEST_CHROMIUM or TEST_FIREFOX"
    expect.set_options(timeout=TIMEOUT_MS)
    options = {"executable_path": path, "downloads_path": downloads}
    with sync_playwright() as playwright:
        if FIREFOX:
            # This channel speaks WebDriver BiDi, and so drives a Firefox that is not Playwright's.
            yield playwright.firefox.launch(
                channel="moz-firefox", firefox_user_prefs=PREFERENCES, **options
            )
        else:
            yield playwright.chromium.launch(args=FLAGS, **options)


@pytest.fixture
def open_page(browser):
    """`failing` matches the failed requests that the test provokes, as the console words them."""
    contexts, complaints = [], []

    def open_(service, route="", failing=None, **options):
        def on_console(message):
            is_provoked = failing and re.match(
                f"Failed to load resource.*({failing})", message.text
            )
            if message.type in ("error", "warning") and not is_provoked:
                complaints.append(message.text)

        def on_request(request):
            if not re.match(f"{re.escape(service.url)}/($|assets/|api/v1/)", request.url):
                complaints.append(f"requested {request.url}")

        defaults = {"viewport": {"width": 1360, "height": 900}, "reduced_motion": "reduce"}
        options = {k: v for k, v in (defaults | options).items() if not (FIREFOX and k in MEDIA)}
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", on_console)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", on_request)
        page.goto(f"{service.url}/#/{route}")
        return page

    # The pages would complain if their service went first.
    open_.close = lambda: [contexts.pop().close() for _ in list(contexts)]
    yield open_
    open_.close()
    assert not complaints


@pytest.fixture
def stage(brokers, make_daemon, open_page):
    yield Stage(brokers, make_daemon().start())
    open_page.close()


@pytest.fixture
def demo(tmp_path, open_page):
    demo = Demo(tmp_path)
    try:
        yield demo
        open_page.close()
        demo.stop()
    finally:
        demo.kill()
