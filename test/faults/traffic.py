"""Steady traffic in which every record fails, and the real clients that fail on it.

A record's key is its stream's name and a serial number, so it is unique.
"""

import collections
import random
import subprocess
import threading
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from faults.instance import PARTITIONS
from support.broker import ROOT

TICK_S = 0.2
DELAYS_MS = (100, 100, 500, 500, 1000, 2000, 4000, 8000)


class Stream(NamedTuple):
    share: int
    driver: str = ""  # None of these: the plain form, straight onto a retry topic.
    flags: str = ""


STREAMS = {
    "c": Stream(
        70, "build/clients/c/release/driver", "--policy 1000 --fail never --destination original"
    ),
    "go": Stream(
        14, "build/clients/go/driver", "--policy 200,1000 --fail always --destination original"
    ),
    "python": Stream(
        2, "build/clients/python/driver", "--policy 300,1500 --fail below:2 --destination own"
    ),
    "plain": Stream(12),
    "doomed": Stream(2),  # Its target is the one that faults delete.
}


def plain_headers(target, delay_ms):
    return [("retryd-target", target), ("retryd-delays", f"{delay_ms}ms")]


class Traffic:
    def __init__(self, folder, cluster, prefix, tiers, seed):
        self.folder = folder
        self.cluster = cluster
        self.prefix = prefix
        self.tiers = tiers
        self.random = random.Random(seed)
        self.topics = {name: f"{prefix}-{name}" for name in STREAMS}
        self.drivers = {}
        self.rate_per_s = 0
        self.sent = 0
        self.until_sent = None
        self.refused = collections.deque()
        self.is_aborted = False
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.producer = None
        self.needs_new_producer = True

    def renew_producer(self):
        """One that knew a topic's predecessor can time out on it for ever."""
        self.needs_new_producer = False
        if self.producer is not None:
            self.producer.flush(TICK_S)
            self.producer.purge()
            self.producer.flush()
        self.producer = Producer(
            self.cluster.client
            | {
                "delivery.report.only.error": True,
                "linger.ms": 50,
                "message.timeout.ms": 30000,
                "queue.buffering.max.messages": 1 << 22,
                "topic.metadata.refresh.interval.ms": 2000,
            }
        )

    def read_by(self, name):
        """The topics that a stream's client reads. Its group is named as its topic."""
        topic = self.topics[name]
        return [topic, f"{topic}.{topic}.retry"] if "own" in STREAMS[name].flags else [topic]

    def start_clients(self, make_host):
        for name, stream in STREAMS.items():
            topic = self.topics[name]
            self.cluster.create(topic, 2)
            self.cluster.partitions(topic)
            if stream.driver:
                flags = f"--brokers {self.cluster.brokers} --prefix {self.prefix} {stream.flags}"
                command = [ROOT / stream.driver, "--topic", topic, "--group", topic, *flags.split()]
                with (self.folder / f"client-{name}.log").open("w") as log:
                    self.drivers[name] = make_host().start(command, log, subprocess.DEVNULL)

    def check_clients(self):
        for name, driver in self.drivers.items():
            assert driver.poll() is None, f"the {name} client exited; see {self.folder}"

    def make_record(self, name):
        draw = self.random
        delay_ms = draw.choice(DELAYS_MS)
        # The drivers take "after:" as one failure with that delay, and go by --fail otherwise.
        goes_by_rule = name == "python" or (name == "go" and draw.random() < 0.02)
        start = b"rule " if goes_by_rule else b"after:%d " % delay_ms
        record = {
            "topic": self.topics[name],
            "key": b"%s %d" % (name.encode(), self.sent),
            "value": start + draw.randbytes(draw.randrange(32, 64)),
            "headers": [("h", draw.choice((None, b"", draw.randbytes(4)))), ("h", b"again")],
        }
        if not STREAMS[name].driver:
            record["headers"] += plain_headers(record["topic"], delay_ms)
            record["topic"] = draw.choice(self.tiers)
            record["partition"] = draw.randrange(PARTITIONS)
        return record

    def send(self, record):
        def on_failure(error, _):
            self.refused.append(record)
            self.needs_new_producer |= error.code() == KafkaError._MSG_TIMED_OUT

        try:
            self.producer.produce(**record, on_delivery=on_failure)
        except KafkaException:
            self.refused.append(record)

    def run(self):
        shares = [stream.share for stream in STREAMS.values()]
        credit, last_s = 0.0, time.monotonic()
        while not self.is_aborted:
            time.sleep(TICK_S)
            if self.needs_new_producer:
                self.renew_producer()
            self.producer.poll(0)
            for _ in range(len(self.refused)):
                self.send(self.refused.popleft())
            if self.until_sent is not None and self.sent >= self.until_sent:
                if self.producer.flush(TICK_S) == 0 and not self.refused:
                    return
                continue
            credit -= (last_s - (last_s := time.monotonic())) * self.rate_per_s
            for name in self.random.choices(list(STREAMS), shares, k=int(credit)):
                self.send(self.make_record(name))
                self.sent += 1
            credit %= 1

    def kill(self):
        self.is_aborted = True
        for driver in self.drivers.values():
            driver.kill()
            driver.wait()
