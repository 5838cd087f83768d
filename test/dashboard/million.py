"""Compares each view at ten thousand and at a million dead letters: `make bench-dashboard`.

DEAD_LETTERS sets another number. It is not part of `make test`.
"""

import os
import statistics
import time

from dashboard.stage import Stage, button, rows, search, visit
from support.daemon import Daemon
from support.records import admin

COUNT = int(os.environ.get("DEAD_LETTERS", "1000000"))
FEW = 10_000
ROUNDS = 5
BATCH = 100_000
ERRORS = ("timed out after {} ms", "row {} is locked", "no stock for item {}", "account {} is shut")


def add(stage, end):
    for start in range(0, end, BATCH):
        batch = [
            stage.dead(
                f"order-{n}",
                b'{"order":%d,"note":"%s"}' % (n, b"x" * 200),
                ERRORS[n % 4].format(n),
                group=f"group-{n % 25}",
            )
            for n in range(start, min(end, start + BATCH))
        ]
        stage.add(batch, timeout_s=600)


def medians(rounds):
    return {what: statistics.median(one[what] for one in rounds) for what in rounds[0]}


def test_the_views_with_very_many_dead_letters(stage, brokers, name, tmp_path, open_page):
    def visit_all(stage, count):
        times_ms = measure(open_page(stage, "jobs"), stage.url, count)
        open_page.close()
        return times_ms

    small = Stage(brokers, Daemon(tmp_path / "small", brokers, f"{name}-small").start())
    try:
        add(small, FEW)
        add(stage, COUNT)
        # In turns, so that whatever else the machine does weighs on both alike.
        rounds = [(visit_all(small, FEW), visit_all(stage, COUNT)) for _ in range(ROUNDS)]
    finally:
        small.daemon.kill()
        stage.daemon.stop()
        client = admin(brokers)
        client.delete_topics([stage.daemon.dlq])[stage.daemon.dlq].result()

    few, many = map(medians, zip(*rounds, strict=True))
    print(f"\nms from the action until the answer is on the page, median of {ROUNDS}")
    print(f"{'dead letters':36}{FEW:10,}{COUNT:11,}  ratio")
    for what in few:
        print(f"{what:36}{few[what]:10.0f}{many[what]:11.0f}{many[what] / few[what]:7.1f}")


def measure(page, url, count):
    times_ms = {}

    def step(what, action, result):
        started = time.monotonic()
        action()
        # Playwright's own waiting backs off, which would round the times up.
        while not result.count():
            assert time.monotonic() < started + 300, what
            time.sleep(0.01)
        times_ms[what] = (time.monotonic() - started) * 1000

    def link(name):
        return page.get_by_role("link", name=name, exact=True)

    def load():
        page.goto("about:blank")
        page.goto(url)

    step("overview, from an empty tab", load, page.locator(".grave", has_text=f"{count:,}"))
    step(
        "causes",
        lambda: visit(page, "Dead letters"),
        page.get_by_text(f"{count:,} dead letters of"),
    )
    step(
        "the count before a replay of all",
        button(page, "Replay all").click,
        page.get_by_text(f"Replay {count:,} dead"),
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
    return times_ms
