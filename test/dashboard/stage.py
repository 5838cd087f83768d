"""Services with something to show, and the parts of the page that many tests use."""

import json
import os
import re
import subprocess
import time

from playwright.sync_api import expect
from retry_pb2 import DEAD_REASON_EXHAUSTED, Failure

from support.broker import free_port
from support.daemon import BINARY
from support.records import create_topic, produce, read
from support.retries import HOUR_MS, wrapper
from support.waiting import wait_for

FIREFOX = os.environ.get("TEST_FIREFOX")
MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script><b>bold</b>'
ROUTES = (
    "",
    "waiting",
    "waiting/record?id=w",
    "blocked",
    "dead",
    "dead/records",
    "dead/record?id=d",
    "jobs",
    "instances",
)


class Stage:
    """A daemon on a real broker, and a topic whose records fail."""

    def __init__(self, brokers, daemon, topic=None):
        self.brokers = brokers
        self.daemon = daemon
        self.url = daemon.url
        self.topic = topic or create_topic(brokers, f"{daemon.prefix}-orders")
        self.headers = {}

    def failed(self, key, value=b"{}", error="timed out", **fields):
        failure = Failure(at_ms=int(time.time() * 1000), type="Trouble", message=error)
        fields = {"group": "billing", "failures": [failure]} | fields
        return wrapper(fields.pop("topic", self.topic), value, key=key.encode(), **fields)

    def dead(self, *arguments, **fields):
        return self.failed(*arguments, dead_reason=DEAD_REASON_EXHAUSTED, **fields)

    def waiting(self, *arguments, delay_ms=HOUR_MS // 2, **fields):
        return self.failed(*arguments, delay_ms=delay_ms, **fields)

    def totals(self):
        """Waits while a new instance says that it has not counted all dead letters."""

        def if_complete():
            status = json.loads(self.daemon.request("GET", "/api/v1/status", None, self.headers)[1])
            codes = [problem["code"] for problem in status["problems"]]
            return "dead_letters_unindexed" not in codes and status["totals"]

        return wait_for(if_complete, "the dead-letter topic to be read")

    def add(self, wrappers, timeout_s=60):
        """Publishes dead letters or waiting records, and waits until the daemon has them."""
        is_dead = bool(wrappers[0].dead_reason)
        topic, total = (
            (self.daemon.dlq, "dead_letters") if is_dead else (self.daemon.tiers[2], "waiting")
        )
        wanted = self.totals()[total] + len(wrappers)
        records = ({"value": one.SerializeToString(), "partition": 0} for one in wrappers)
        produce(self.brokers, topic, records)
        wait_for(lambda: self.totals()[total] == wanted, f"{wanted} {total}", timeout_s)

    def delivered(self, count):
        return read(self.brokers, self.topic, count)


class Demo:
    """`retryd demo`, at the address that it prints."""

    def __init__(self, folder):
        self.output = folder / "demo.out"
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                [BINARY, "demo", "--listen", f"127.0.0.1:{free_port()}"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | {"G_SLICE": "always-malloc", "TMPDIR": str(folder)},
            )

    @property
    def url(self):
        pattern = re.compile(r"http://[\d.:]+")
        return wait_for(lambda: pattern.search(self.output.read_text()), "the demo's address")[0]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.output.read_text()[-8000:]

    def kill(self):
        self.process.kill()
        self.process.wait()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def edit_box(page, name):
    """A field's hint is the end of its name."""
    return page.get_by_role("textbox", name=re.compile(f"^{name}( [A-Z].*)?$"))


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def rows(within):
    return within.locator("tbody tr")


def visit(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def show(page, stage, route):
    page.goto(f"{stage.url}/#/{route}")
    expect(page.locator("h1").first).to_be_attached()
    expect(page.get_by_label("Loading")).to_have_count(0)


def fits_its_window(page):
    return page.evaluate(
        "(({ scrollWidth: a, clientWidth: b }) => a === b)(document.documentElement)"
    )


def search(page, field, text):
    page.get_by_label("Search in").select_option(label=field)
    page.get_by_label("Search", exact=True).fill(text)
    page.keyboard.press("Enter")


def confirm(page, label):
    """Presses the dialog's button, which says how many records it will change."""
    dialog = page.get_by_role("dialog")
    button(dialog, label).click()
    dialog.wait_for(state="detached")
