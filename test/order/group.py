"""An ordered group whose handler a test steers, key by key."""

import collections
import time

from confluent_kafka import TopicPartition

from order.check import tried_too_soon
from order.consumers import CONSUMERS
from support.api import Api, Cli
from support.records import admin, committed, create_topic, produce
from support.waiting import wait_for

HOUR_MS = 3_600_000


class Group:
    """A key's values are KEY-0, KEY-1 and so on. A record that fails waits until it is released.

    `answers` has the answer for a value, or else for its key. The default is "ok".
    """

    def __init__(self, brokers, topic, daemon, oracle, make_driver, partitions=1):
        self.brokers, self.daemon, self.oracle = brokers, daemon, oracle
        self.make_driver = make_driver
        self.topic = create_topic(brokers, topic, partitions)
        self.name = f"{topic}-group"
        self.own = f"{topic}.{self.name}.retry"
        self.api, self.cli = Api(daemon), Cli(daemon)
        self.admin = admin(brokers)
        self.answers = {}
        self.sequences = collections.defaultdict(list)
        self.dropped_at = {}
        self.driver = None
        oracle.decide = lambda call: (
            self.answers.get(call.value) or self.answers.get(call.value.rpartition("-")[0], "ok")
        )

    def start(self, kind="go", ordered=True, **options):
        language, own_options = CONSUMERS[kind]
        options = {"policy": HOUR_MS, "ask": self.oracle.address} | own_options | options
        options |= {"ordered": True} if ordered else {}
        self.driver = self.make_driver(language, prefix=self.daemon.prefix, **options)
        return self.driver

    def add(self, key):
        """Returns the key's next value, for the caller to write."""
        self.sequences[key].append(f"{key}-{len(self.sequences[key])}")
        return self.sequences[key][-1]

    def send(self, keys, count=1, partition=0):
        """Writes so many records of each key. `keys` is a list, or maps each to its partition."""
        places = keys if isinstance(keys, dict) else dict.fromkeys(keys, partition)
        records = [
            {"key": key, "value": self.add(key), "partition": number}
            for _ in range(count)
            for key, number in places.items()
        ]
        produce(self.brokers, self.topic, records)
        return [record["value"] for record in records]

    def block(self, keys, followers=2, answer="fail", partition=0):
        """Writes for each key a record that fails, and its followers."""
        self.answers |= {f"{key}-{len(self.sequences[key])}": answer for key in keys}
        return self.send(keys, 1 + followers, partition)

    def wait_saved(self, *keys):
        """Until all values of the keys, or of every key, are saved or dropped."""
        wanted = {value for key in keys or self.sequences for value in self.sequences[key]}
        wanted -= self.dropped_at.keys()
        try:
            self.driver.until(lambda: self.oracle.saved() >= wanted, "the records to be saved")
        except AssertionError as error:
            error.add_note(f"missing: {sorted(wanted - self.oracle.saved())[:20]}")
            raise

    def wait_pending(self, count):
        def waiting():
            order = {"filter": {"topic": self.topic}, "dry_run": True}
            answer = self.api.post("/pending/release", order, expect=None)
            return answer.get("matched", -1)

        wait_for(lambda: waiting() == count, f"{count} waiting records", 120)

    def wait_committed(self, offset, partition=0):
        self.driver.until(lambda: self.commit(partition).offset == offset, f"a commit of {offset}")

    def commit(self, partition=0):
        return committed(self.brokers, self.name, self.topic, partition)

    def release(self):
        """The handler accepts everything from now on, and what has failed is due."""
        self.answers.clear()
        self.api.post("/pending/release", {"filter": {"topic": self.topic, "error": "boom"}})

    def drop(self, value):
        """Call it just before the value is finished without a call."""
        self.dropped_at[value] = time.monotonic()

    def trim(self, topic, ends):
        """Does what retention would: deletes each partition's records below its offset."""
        places = [TopicPartition(topic, *place) for place in ends.items()]
        for deleted in self.admin.delete_records(places).values():
            deleted.result()

    def expect_order(self, *keys):
        sequences = {key: self.sequences[key] for key in keys or self.sequences}
        assert tried_too_soon(sequences, self.oracle.calls, self.dropped_at) == []
