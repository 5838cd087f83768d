"""Times the API's answers over many dead letters. `make bench-api` runs it."""

import argparse
import contextlib
import itertools
import json
import os
import statistics
import tempfile
import time
import urllib.parse
import uuid

from operations.letters import letter, outage, send
from support.api import Api
from support.broker import Broker
from support.daemon import Daemon
from support.waiting import wait_for

CHUNK = 100_000
RUNS = 5
STALL = "retryd_loop_longest_stall_seconds"


def load(daemon, count):
    """One rare dead letter first, which a search from the newest finds last; then the outage."""
    rare = letter("refunds", 0, group="ledger", error=("Deadlock", "rare"), value=b"needle")
    send(daemon, daemon.dlq, [rare])
    letters = outage("orders", count - 1)
    while chunk := list(itertools.islice(letters, CHUNK)):
        send(daemon, daemon.dlq, chunk)
    Api(daemon).wait_for_dead(count, timeout_s=3600)


def requests(api, count):
    middle = api.get("/dead/record", id=f"orders:{count // 2}")
    cursor = api.get("/dead", until=middle["died_at_ms"] + 1, limit=1)["next_cursor"]
    return [
        ("first page", "/dead", {}),
        ("a page halfway", "/dead", {"cursor": cursor}),
        ("a page of 1,000", "/dead", {"limit": 1000}),
        ("page by cause", "/dead", {"cause": middle["cause"]}),
        ("page by common topic", "/dead", {"topic": "orders"}),
        ("page by rare topic", "/dead", {"topic": "refunds"}),
        ("page by rare group", "/dead", {"group": "ledger"}),
        ("page by key", "/dead", {"key": f"key-{count // 2}"}),
        ("page by request id", "/dead", {"request_id": middle["request_id"]}),
        ("page by time", "/dead", {"until": middle["died_at_ms"]}),
        ("page by common error", "/dead", {"error": "negative"}),
        ("one record", "/dead/record", {"id": middle["id"]}),
        ("groups", "/dead/groups", {}),
        ("groups by topic", "/dead/groups", {"topic": "orders"}),
        ("status", "/status", {}),
        ("groups by time", "/dead/groups", {"since": "1d"}),
        ("page by rare error", "/dead", {"error": "deadlock"}),
        ("page by rare payload text", "/dead", {"text": "needle"}),
    ]


def measure(daemon, path, query):
    """Returns the times of the runs in milliseconds, and the number of items."""
    times = []
    for _ in range(RUNS):
        began = time.perf_counter()
        status, body = daemon.request("GET", f"/api/v1{path}?{urllib.parse.urlencode(query)}")
        times.append((time.perf_counter() - began) * 1000)
        assert status == 200, body
    return times, len(json.loads(body).get("items", [body]))


def run(daemon, count):
    began = time.monotonic()
    load(daemon, count)
    print(
        f"{count:,} dead letters written and indexed in {time.monotonic() - began:.0f} s; "
        f"longest stall {daemon.metric(STALL) * 1000:.1f} ms"
    )
    cases = requests(Api(daemon), count)

    # The metric is the longest since the start, so a restart leaves the loading out of it.
    daemon.stop()
    daemon.start()
    print(f"After a restart: longest stall {daemon.metric(STALL) * 1000:.1f} ms\n")
    print(f"{'':28}{'items':>6}{'median ms':>11}{'worst ms':>10}{'longest stall so far, ms':>26}")
    for title, path, query in cases:
        times, items = measure(daemon, path, query)
        print(
            f"{title:28}{items:6}{statistics.median(times):11.1f}{max(times):10.1f}"
            f"{daemon.metric(STALL) * 1000:26.1f}",
            flush=True,
        )
    print(f"\n{STALL} {daemon.metric(STALL)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("letters", type=int, help="how many dead letters to load")
    count = parser.parse_args().letters
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="retryd-bench-"))
        brokers = os.environ.get("TEST_BROKERS")
        if not brokers:
            broker = Broker(f"{folder}/kafka").start()
            stack.callback(broker.kill)
            brokers = broker.address
        daemon = Daemon(f"{folder}/retryd", brokers, f"b{uuid.uuid4().hex[:10]}")
        daemon.start(ready=False)
        stack.callback(daemon.kill)
        wait_for(daemon.is_ready, "retryd to be ready")
        run(daemon, count)


if __name__ == "__main__":
    main()
