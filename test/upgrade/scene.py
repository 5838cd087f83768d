"""A service with a little of everything in it, and what must become of that."""

import collections
import json

from retry_pb2 import DEAD_REASON_EXHAUSTED

from support.records import create_topic, produce, read
from support.retries import HOUR_MS, values, wrapped
from support.waiting import wait_for

WAITING = [f"waiting {n}" for n in range(4)]
PAUSED = [f"paused {n}" for n in range(6)]
DELIVERED = [f"delivered {n}" for n in range(40)]
UNRESOLVED = ["edited", "untouched"]


def call(daemon, method, path, body=None):
    """Not support.api, which holds every answer to today's description of the API."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} if data else {}
    status, answer = daemon.request(method, f"/api/v1{path}", data, headers)
    assert status < 300, f"{method} {path}: {status} {answer}"
    return json.loads(answer)


def listed(daemons, path, member="id"):
    pages = [call(daemon, "GET", path)["items"] for daemon in daemons]
    return sorted({item[member] for page in pages for item in page})


def wait_until_listed(daemons, path, ids):
    wait_for(lambda: listed(daemons, f"{path}?limit=1000") == sorted(ids), f"{path} to list {ids}")


class Scene:
    """Each record's value is its id. What is delivered stands behind what waits, on both
    partitions, so a committed offset alone would repeat it."""

    def __init__(self, brokers, name):
        self.brokers = brokers
        self.open, self.paused = f"{name}-open", f"{name}-paused"
        create_topic(brokers, self.open)
        create_topic(brokers, self.paused)

    def write(self, topic, target, ids, **fields):
        records = [
            wrapped(target, id.encode(), id=id, **fields) | {"partition": n % 2}
            for n, id in enumerate(ids)
        ]
        produce(self.brokers, topic, records)

    def set_up(self, *daemons):
        first, tier = daemons[0], daemons[0].tiers[0]
        call(first, "PUT", f"/pauses/{self.paused}")
        for daemon in daemons:
            wait_for(lambda d=daemon: listed([d], "/pauses", "topic"), "the pause")
        self.write(tier, self.open, [*WAITING, "cancelled"], delay_ms=HOUR_MS)
        self.write(tier, self.open, DELIVERED)
        letters = [*UNRESOLVED, "discarded", "replayed"]
        self.write(first.dlq, self.open, letters, dead_reason=DEAD_REASON_EXHAUSTED)

        wait_until_listed([first], "/dead", letters)
        call(first, "PATCH", "/dead/record?id=edited", {"value": "mended"})
        call(first, "POST", "/jobs", {"action": "discard", "filter": {"id": "discarded"}})
        call(first, "POST", "/jobs", {"action": "replay", "filter": {"id": "replayed"}})
        self.wait_for_delivery([*DELIVERED, "replayed"])

        # Last, since checkpoint 1 forgets some of what has overtaken a record that is due.
        self.write(tier, self.paused, PAUSED)
        wait_until_listed(daemons, "/pending", [*WAITING, *PAUSED, "cancelled"])
        for daemon in daemons:
            call(daemon, "POST", "/pending/cancel", {"filter": {"id": "cancelled"}})
        self.check_intact(*daemons)

    def discard_one_more(self, id, through, daemons):
        self.write(through.dlq, self.open, [id], dead_reason=DEAD_REASON_EXHAUSTED)
        for daemon in daemons:
            wait_until_listed([daemon], "/dead", [*UNRESOLVED, id])
        call(through, "POST", "/jobs", {"action": "discard", "filter": {"id": id}})

    def deliveries(self):
        records = read(self.brokers, self.open) + read(self.brokers, self.paused)
        return collections.Counter(value.decode() for value in values(records))

    def wait_for_delivery(self, ids):
        wait_for(lambda: set(ids) <= set(self.deliveries()), f"{len(ids)} deliveries")

    def check_intact(self, *daemons):
        wait_until_listed(daemons, "/pending", WAITING + PAUSED)
        self.check_decisions(*daemons)

    def check_decisions(self, *daemons):
        for daemon in daemons:
            wait_until_listed([daemon], "/dead", UNRESOLVED)
            assert listed([daemon], "/pauses", "topic") == [self.paused]
        assert not set(self.deliveries()) & {*WAITING, *PAUSED, "cancelled", "discarded"}

    def play_out(self, *daemons):
        """Lets everything go, stops the daemons, and returns what is owed in all."""
        call(daemons[0], "DELETE", f"/pauses/{self.paused}")
        call(daemons[0], "POST", "/jobs", {"action": "replay", "all": True})
        for daemon in daemons:
            call(daemon, "POST", "/pending/release", {"all": True})
        owed = [*WAITING, *PAUSED, *DELIVERED, "replayed", "mended", "untouched"]
        self.wait_for_delivery(owed)
        wait_until_listed(daemons, "/pending", [])
        for daemon in daemons:
            daemon.stop()
        return collections.Counter(owed)
