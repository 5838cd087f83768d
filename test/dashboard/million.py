"""Prints how long each view takes with a million dead letters: `make bench-dashboard`.

DEAD_LETTERS sets another number. It is not part of `make test`.
"""

import os
import time

from dashboard.stage import button, rows, search, visit
from support.records import admin

COUNT = int(os.environ.get("DEAD_LETTERS", "1000000"))
BATCH = 100_000
ERRORS = ("timed out after {} ms", "row {} is locked", "no stock for item {}", "account {} is shut")


def test_the_views_with_very_many_dead_letters(stage, open_page):
    try:
        for first in range(0, COUNT, BATCH):
            batch = [
                stage.dead(
                    f"order-{n}",
                    b'{"order":%d,"note":"%s"}' % (n, b"x" * 200),
                    ERRORS[n % 4].format(n),
                    group=f"group-{n % 25}",
                )
                for n in range(first, min(COUNT, first + BATCH))
            ]
            stage.add(batch, timeout_s=600)
        print(f"\n{COUNT:,} dead letters; from the action until the answer is on the page:")
        measure(stage, open_page)
    finally:
        client = admin(stage.brokers)
        open_page.close()
        stage.daemon.stop()
        client.delete_topics([stage.daemon.dlq])[stage.daemon.dlq].result()


def measure(stage, open_page):
    page = open_page(stage, "jobs")

    def step(what, action, result):
        started = time.monotonic()
        action()
        # Playwright's own waiting backs off, which would round the times up.
        while not result.count():
            assert time.monotonic() < started + 300, what
        elapsed_ms = (time.monotonic() - started) * 1000
        print(f"{what:36}{elapsed_ms:7.0f} ms{page.locator('*').count():6} elements")

    def link(name):
        return page.get_by_role("link", name=name, exact=True)

    def load():
        page.goto("about:blank")
        page.goto(stage.url)

    step("overview, from an empty tab", load, page.locator(".grave", has_text=f"{COUNT:,}"))
    step(
        "causes",
        lambda: visit(page, "Dead letters"),
        page.get_by_text(f"{COUNT:,} dead letters of"),
    )
    step(
        "the count before a replay of all",
        button(page, "Replay all").click,
        page.get_by_text(f"Replay {COUNT:,} dead"),
    )
    page.keyboard.press("Escape")
    step(
        "records of one cause",
        rows(page).first.get_by_role("link").click,
        page.get_by_text("newest first"),
    )
    step("their next page", link("Next page").click, page.get_by_text("First page"))
    step("one record", rows(page).first.get_by_role("link").click, page.get_by_text("Timeline"))
    step("all records", link("Records").click, page.get_by_text("newest first"))
    step(
        "search for the oldest record's key",
        lambda: search(page, "Key", "order-0"),
        page.get_by_text("1 record,"),
    )
