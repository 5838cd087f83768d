"""Instances that share partitions, and records whose deliveries are counted."""

import base64
import collections
import json

from confluent_kafka import Producer

from support.commits import commits
from support.records import create_topic, produce, read
from support.waiting import wait_for

SETTINGS = {
    "kafka": {"topic.metadata.refresh.interval.ms": 500},
    "retry": {"sweep_interval": "500ms"},
}
PARTITIONS = 8  # Four tiers of two.


def api(daemon, path, method="GET", body=None):
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} if data else {}
    status, answer = daemon.request(method, f"/api/v1/{path}", data, headers)
    assert status in (200, 202), answer
    return json.loads(answer)


def places(partitions):
    return {(each["topic"], each["partition"]) for each in partitions}


def owned(daemon):
    members = api(daemon, "instances")["items"] if daemon.is_ready() else []
    held = places(each for member in members if member["is_self"] for each in member["partitions"])
    return held if held and daemon.metric("retryd_partitions_owned") == len(held) else set()


def wait_shared(*daemons, partitions=PARTITIONS):
    def is_shared():
        shares = [owned(daemon) for daemon in daemons]
        return all(shares) and sum(map(len, shares)) == len(set().union(*shares)) == partitions

    wait_for(is_shared, "the partitions to be shared out")


def wait_pending(count, *daemons):
    wait_for(
        lambda: sum(daemon.metric("retryd_pending") for daemon in daemons) == count,
        f"{count} records to wait",
    )


def offsets_in(text):
    """A set as docs/wire-format.md describes it."""
    numbers, number, shift = [], 0, 0
    for byte in base64.b64decode(text):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers, number, shift = [*numbers, number], 0, 0
    end = 0
    for gap, words, bits in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True):
        start, end = end + gap, end + gap + words
        yield from (at for at in range(start * 64, end * 64) if bits >> at % 64 & 1)


def wait_told(brokers, daemon, count):
    """Until the progress topic says that this many offsets are done."""

    def count_done():
        done = collections.defaultdict(set)
        for record in read(brokers, f"{daemon.prefix}-state-progress"):
            entry = json.loads(record.value() or "{}")
            done[entry.get("lineage")] |= set(offsets_in(entry.get("done", "")))
        return sum(map(len, done.values()))

    wait_for(lambda: count_done() == count, "the progress topic to say what is done")


class Scene:
    """Two instances, a target, and records that wait until the test lets them go."""

    def __init__(self, brokers, name, make_daemon, settings=None):
        self.brokers = brokers
        self.group = f"{name}d"
        self.target = create_topic(brokers, f"{name}-orders")
        self.first, self.second = make_daemon(SETTINGS), make_daemon(SETTINGS)
        for daemon in (self.first, self.second):
            daemon.configure(settings or {})
        self.tier = self.first.tiers[0]
        self.sent = []
        self.first.start()

    def join(self):
        self.second.start()
        wait_shared(self.first, self.second)

    def send(self, count, delay="0ms", partitions=(0, 1), target=None, in_transaction=False):
        """Returns the values, which are unique."""
        values = [b"%d" % (len(self.sent) + n) for n in range(count)]
        self.sent += values
        headers = {"retryd-target": target or self.target, "retryd-delays": delay}
        records = [
            {"value": value, "partition": partitions[n % len(partitions)], "headers": headers}
            for n, value in enumerate(values)
        ]
        if in_transaction:
            producer = Producer({"bootstrap.servers": self.brokers, "transactional.id": self.group})
            producer.init_transactions(60)
            producer.begin_transaction()
            producer.list_topics(self.tier, 60)
            for record in records:
                producer.produce(self.tier, **record)
            producer.commit_transaction(60)
        else:
            produce(self.brokers, self.tier, records)
        return values

    def checkpoints(self):
        found = wait_for(lambda: commits(self.brokers, self.group, self.tier, [0, 1]), "commits")
        empty = '{"anchor": [-1, 0], "marks": []}'
        return [json.loads(commit.metadata or empty) for commit in found.values()]

    def delivered(self):
        return collections.Counter(record.value() for record in read(self.brokers, self.target))

    def wait_delivered(self, values):
        wait_for(lambda: self.delivered().keys() >= set(values), f"{len(values)} redeliveries")

    def mix_done_and_waiting(self):
        """Leaves 40 delivered records behind 20 that wait, so the offset alone would repeat."""
        self.send(20, "1h")
        self.wait_delivered(self.send(40))
        wait_told(self.brokers, self.first, 40)

    def release(self, *daemons):
        for daemon in daemons:
            api(daemon, "pending/release", "POST", {"all": True})

    def expect_each_once(self, *daemons):
        """The instances stop first, so that no repeat is still to come."""
        self.wait_delivered(self.sent)
        wait_pending(0, *daemons)
        for daemon in daemons:
            daemon.stop()
        assert self.delivered() == collections.Counter(self.sent)
