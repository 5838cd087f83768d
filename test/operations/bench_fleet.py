"""Times pages of waiting records from three instances, and measures a rate that they share.

`make bench-fleet` runs it. A page should take under 200 ms, and a rate be kept within 10%.
"""

import json
import os
import statistics
import time
import urllib.parse

from operations.letters import HOUR_MS, wrapper
from support.fleet import PARTITIONS, three_instances
from support.records import create_topic, produce, read
from support.waiting import wait_for

WAITING = int(os.environ.get("WAITING", "1000000"))
RUNS = 21
RATE = 500
CHUNK = 100_000


def fill(brokers, tier, topic, count, partitions):
    record = wrapper(topic, 0, delay_ms=HOUR_MS, value=b"x" * 240)

    def make(n):
        record.id, record.original.key = f"{topic}:{n}", b"key-%d" % n
        return {"value": record.SerializeToString(), "partition": partitions[n % len(partitions)]}

    for first in range(0, count, CHUNK):
        produce(brokers, tier, map(make, range(first, min(first + CHUNK, count))))


def time_page(fleet, size, **query):
    times, pages = [], []
    path = f"/api/v1/pending?{urllib.parse.urlencode(query)}"
    for run in range(RUNS):
        began = time.perf_counter()
        status, answer = fleet[run % len(fleet)].daemon.request("GET", path)
        times.append((time.perf_counter() - began) * 1000)
        assert status == 200, answer
        pages.append(json.loads(answer))
    assert (len(pages[0]["items"]), pages[0]["incomplete"]) == (size, None)
    assert pages == RUNS * pages[:1]
    return f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"


def measure_rate(fleet, brokers, topic, partitions):
    fleet[0].call("PUT", f"/rates/{topic}", {"rate": f"{RATE}/s"})
    fill(brokers, fleet[0].daemon.tiers[1], topic, 10 * RATE, partitions)
    fleet[1].post("/pending/release", {"filter": {"topic": topic}})
    times = sorted(record.timestamp()[1] for record in read(brokers, topic, 10 * RATE))
    seconds = [sum(0 <= at - times[0] - 1000 * n < 1000 for at in times) for n in range(9)]
    overall = len(times) * 1000 / (times[-1] - times[0])
    return f"{overall:.0f}/s, and {min(seconds)} to {max(seconds)} in a second"


def test_three_instances(brokers, name, tmp_path):
    every = range(PARTITIONS)
    with three_instances(tmp_path, brokers, name, {"log": {"level": "warn"}}) as fleet:
        for label, partitions in (("all", every), ("one", [1])):
            topic = create_topic(brokers, f"{name}-{label}")
            print(
                f"\n{RATE}/s, records on {label}:", measure_rate(fleet, brokers, topic, partitions)
            )

        fill(brokers, fleet[0].daemon.tiers[0], "orders", WAITING, every)

        def count():
            return fleet[0].get("/status")["totals"]["waiting"]

        wait_for(lambda: count() == WAITING, "the intake", progress=count)
        middle = fleet[0].get("/pending/record", id=f"orders:{WAITING // 2}")
        print(f"With {WAITING} waiting")
        print("the first page:", time_page(fleet, 50))
        print("a page halfway:", time_page(fleet, 50, cursor=f"{middle['due_ms']}.0.0"))
        print("a search of all, by key:", time_page(fleet, 1, key=f"key-{WAITING // 2}"))
