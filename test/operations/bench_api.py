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
from pathlib import Path

from operations.letters import letter, outage, send
from support.api import Api
from support.broker import FULL_SPEED, Broker
from support.daemon import Daemon
from support.waiting import wait_for

CHUNK = 100_000
RUNS = 5
STALL = "retryd_loop_longest_stall_seconds"


def load(daemon, count):
    """First two rare dead letters, which a search from the newest finds last; then the outage."""
    rare = [
        letter("refunds", n, group="ledger", error=("Deadlock", table), value=b"needle")
        for n, table in enumerate(("accounts", "entries"))
    ]
    send(daemon, daemon.dlq, rare)
    letters = outage("orders", count - len(rare))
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
        ("groups by error", "/dead/groups", {"error": "negative"}),
        ("page by rare error", "/dead", {"error": "deadlock"}),
        ("page by an id in the error", "/dead", {"error": f"order {count // 20 * 10} "}),
        ("groups by rare error", "/dead/groups", {"error": "deadlock"}),
        ("first answer by payload text", "/dead", {"text": "needle", "wait": "200ms"}),
        ("page by rare payload text", "/dead", {"text": "needle"}),
    ]


def loop_cpu_ms(daemon):
    """How long the loop's thread has been on a core, which other processes do not lengthen."""
    return int(Path(f"/proc/{daemon.process.pid}/schedstat").read_text().split()[0]) / 1e6


def measure(daemon, path, query):
    """Returns the runs' times and their mean CPU time in milliseconds, and the number of items."""
    times = []
    cpu_ms = loop_cpu_ms(daemon)
    for _ in range(RUNS):
        began = time.perf_counter()
        status, body = daemon.request("GET", f"/api/v1{path}?{urllib.parse.urlencode(query)}")
        times.append((time.perf_counter() - began) * 1000)
        assert status == 200, body
    return times, (loop_cpu_ms(daemon) - cpu_ms) / RUNS, len(json.loads(body).get("items", [body]))


def run(daemon, count):
    began = time.monotonic()
    load(daemon, count)
    print(
        f"{count:,} dead letters written and indexed in {time.monotonic() - began:.0f} s; "
        f"CPU {loop_cpu_ms(daemon) / 1000:.0f} s; "
        f"longest stall {daemon.metric(STALL) * 1000:.1f} ms"
    )
    cases = requests(Api(daemon), count)

    # The metric is the longest since the start, so a restart leaves the loading out of it.
    daemon.stop()
    daemon.start()
    print(f"After a restart: longest stall {daemon.metric(STALL) * 1000:.1f} ms\n")
    print(f"{'':28} items  median ms  worst ms  CPU ms  longest stall so far, ms")
    for title, path, query in cases:
        times, cpu_ms, items = measure(daemon, path, query)
        print(
            f"{title:28}{items:6}{statistics.median(times):11.1f}{max(times):10.1f}{cpu_ms:8.1f}"
            f"{daemon.metric(STALL) * 1000:26.1f}",
            flush=True,
        )
    print()
    bulk(daemon)


def bulk(daemon):
    """Exports the smallest of the outage's causes, and then discards it."""
    api = Api(daemon)
    group = api.get("/dead/groups", topic="orders")["items"][-1]

    def export():
        body = daemon.request("GET", f"/api/v1/dead/export?cause={group['id']}")[1]
        assert body.count(b"\n") == group["count"]

    def discard():
        job = api.start_job("discard", filter={"cause": group["id"]})
        wait_for(lambda: api.job(job)["state"] == "done", "the discard", 3600)

    for action in (export, discard):
        began, cpu_ms = time.monotonic(), loop_cpu_ms(daemon)
        action()
        print(
            f"{action.__name__} of {group['count']:,}: {time.monotonic() - began:.1f} s, "
            f"CPU {(loop_cpu_ms(daemon) - cpu_ms) / 1000:.1f} s; "
            f"longest stall so far {daemon.metric(STALL) * 1000:.1f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("letters", type=int, help="how many dead letters to load")
    count = parser.parse_args().letters
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="retryd-bench-"))
        brokers = os.environ.get("TEST_BROKERS")
        if not brokers:
            broker = Broker(f"{folder}/kafka", jvm=FULL_SPEED).start()
            stack.callback(broker.kill)
            brokers = broker.address
        daemon = Daemon(f"{folder}/retryd", brokers, f"b{uuid.uuid4().hex[:10]}")
        daemon.start(ready=False)
        stack.callback(daemon.kill)
        wait_for(daemon.is_ready, "retryd to be ready")
        run(daemon, count)


if __name__ == "__main__":
    main()
