"""What is wrong with the service is plain at a glance, and the notice goes when it is mended."""

import random
import socket

from playwright.sync_api import expect

from dashboard.stage import region
from support.api import Api
from support.records import create_topic, produce
from support.retries import wrapped
from support.waiting import wait_for


def test_a_full_store_shows_until_it_has_drained(brokers, make_daemon, open_page, name):
    daemon = make_daemon({"store": {"max_size": "4MiB"}}).start()
    api = Api(daemon)
    targets = [create_topic(brokers, f"{name}-{n}") for n in range(10)]
    for target in targets:
        api.call("PUT", f"/pauses/{target}")
    value = random.Random(1).randbytes(600_000)
    produce(brokers, daemon.tiers[0], [wrapped(target, value) for target in targets])

    page = open_page(daemon)
    expect(region(page, "Problems")).to_contain_text("The store is full")
    for target in targets:
        api.call("DELETE", f"/pauses/{target}")
    expect(page.get_by_role("status", name="Health")).to_have_text("Healthy")
    open_page.close()


def test_a_broker_that_does_not_answer_shows(make_daemon, open_page):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        daemon = make_daemon({"kafka": {"bootstrap.servers": address}}).start(ready=False)
        wait_for(lambda: daemon.logged("listens on"), "retryd to listen")

        page = open_page(daemon, failing="503")
        expect(region(page, "Problems")).to_contain_text("The broker is away")
        open_page.close()
