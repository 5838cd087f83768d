"""All that one case runs on: a database, two instances, two consumers and a steady load."""

import contextlib
import sys
import threading
import time
import uuid

import psycopg
from confluent_kafka import ConsumerGroupState, Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from outage.database import Database
from outage.ledger import Journal, Ledger
from support.broker import ROOT
from support.daemon import Daemon
from support.driver import Driver
from support.oracle import Oracle
from support.records import Reader, admin, create_topic, wrapper_of
from support.scene import wait_shared
from support.waiting import wait_for

PER_S = 100
TICK_S = 0.2
PARTITIONS = 4
START_S = 300
EXPONENTIAL_MS = (500, 1000, 2000, 4000, 8000, 16000, 30000, 30000)
PYTHON = ["env", f"PYTHONPATH={ROOT}/test:{ROOT}/clients/python/src", sys.executable, "-B"]
CONSUMER = [*PYTHON, "-m", "outage.consumer"]
RETRYABLE_TOPIC = [
    *("java", "-Xmx512m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"),
    *("-cp", f"{ROOT}/build/bench/java/classes:{ROOT}/build/bench/java/dependency/*"),
    "io.retryd.bench.SpringOutage",
]


class Stage(contextlib.ExitStack):
    """Leaving it ends every process. What it has recorded stays."""

    def __init__(self, brokers, folder):
        super().__init__()
        self.brokers, self.folder = brokers, folder
        self.topic = self.group = f"t{uuid.uuid4().hex[:10]}"
        self.journal = Journal(folder / "journal")
        self.sent = []  # The time and the kind of each record, by its number.
        self.dead = set()
        self.daemons, self.consumers = [], []
        self._admin = admin(brokers)
        self.callback(delattr, self, "_admin")  # Or it would outlive the broker, and complain.
        self._threads = threading.local()
        self._load_ends = threading.Event()

    def start(self, kind_of, answer, languages, hang_s=0, policy=EXPONENTIAL_MS, patience_s=86_400):
        """kind_of(number) is a record's kind, and answer what a handler says when it fails.

        A language is a driver's, "python" for consumer.py, or "retryable" for Spring alone.
        """
        self._answer, self._languages, self._hang_s = answer, languages, hang_s
        self._options = {"brokers": self.brokers, "topic": self.topic, "group": self.group}
        self._options |= {"prefix": self.topic, "policy": ",".join(map(str, policy))}
        self._options |= {"patience": patience_s * 1000, "session_ms": 15_000}
        self._options |= {"max_poll_ms": 30_000}
        self.database = Database()
        self.callback(self.database.remove)
        self.database.create()
        self._oracle = self.enter_context(Oracle(self._decide))
        create_topic(self.brokers, self.topic, PARTITIONS)
        if "retryable" not in languages:
            self._start_daemons()
        self.start_consumers()
        self._load = threading.Thread(target=self._produce, args=[kind_of])
        self._load.start()
        self.callback(self.end_load)
        for _ in range(3):
            self._catch_up()
        self.steady_at = time.monotonic()

    def _catch_up(self):
        def count_saved():
            self.journal.read()
            return len(self.journal.saved_at)

        count = max(PER_S, len(self.sent))
        wait_for(lambda: count_saved() >= count, "the consumers to catch up", START_S)

    def _start_daemons(self):
        settings = {"kafka": {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 1000}}
        for number in range(2):
            daemon = Daemon(self.folder / f"retryd{number}", self.brokers, self.topic, settings)
            self.daemons.append(daemon.start(ready=False))
            self.callback(daemon.kill)
            wait_for(daemon.is_ready, "retryd to be ready", START_S)
        wait_shared(*self.daemons)

    def start_consumers(self):
        """Starts those that are not running, and waits until the two share the partitions."""
        running = {c.number: c for c in self.consumers if c.process.returncode is None}
        self.consumers = [running.get(n) or self._start_consumer(n) for n in range(2)]
        wait_for(lambda: len(self.members()) == 2, "two consumers", START_S)

    def _start_consumer(self, number):
        language = self._languages[number]
        options = {"ask": self._oracle.address, "quiet": True}
        if language == "python":
            options = {"program": CONSUMER, "answer": self._answer, "hang_s": self._hang_s}
            options |= {"database": self.database.folder, "journal": self.journal.path}
            options["assignor"] = "cooperative-sticky" if "go" in self._languages else "range"
        elif language == "retryable":
            options = {"program": RETRYABLE_TOPIC, "ask": self._oracle.address}
        folder = self.folder / f"{language}-{uuid.uuid4().hex[:4]}"
        consumer = Driver(folder, language, **self._options, **options)
        consumer.number = number
        self.callback(consumer.kill)
        return consumer

    def members(self):
        """The ids of the group's members, if it is stable."""
        for consumer in self.consumers:
            assert consumer.process.poll() is None, consumer.log_text()[-4000:]
        answer = self._admin.describe_consumer_groups([self.group])[self.group]
        if answer.exception() or answer.result().state != ConsumerGroupState.STABLE:
            return set()
        return {member.member_id for member in answer.result().members}

    def redeliveries(self):
        """How many records retryd has written to the group's own topic."""
        own = f"{self.topic}.{self.group}.retry"
        wanted = {TopicPartition(own, number): OffsetSpec.latest() for number in range(PARTITIONS)}
        return sum(end.result().offset for end in self._admin.list_offsets(wanted).values())

    def _decide(self, call):
        if not hasattr(self._threads, "ledger"):
            self._threads.ledger = Ledger(self.database.folder, self.journal.path, self._hang_s)
        try:
            self._threads.ledger.handle(call.value, call.attempt)
        except psycopg.OperationalError:
            return self._answer
        return "ok"

    def _produce(self, kind_of):
        producer = Producer({"bootstrap.servers": self.brokers, "enable.idempotence": True})
        producer.list_topics(self.topic, 60)
        began = time.monotonic()
        while not self._load_ends.wait(TICK_S):
            for number in range(len(self.sent), int((time.monotonic() - began) * PER_S)):
                self.sent.append((time.monotonic(), kind_of(number)))
                producer.produce(self.topic, f"{number} {kind_of(number)}", str(number))
            producer.poll(0)
        producer.flush(60)

    def end_load(self):
        self._load_ends.set()
        self._load.join()

    def finish(self):
        """Ends the load, waits until each record is saved or dead, and checks the database."""
        self.end_load()
        dead_topic = self.daemons[0].dlq if self.daemons else f"{self.topic}-dlt"
        with Reader(self.brokers, dead_topic) as reader:

            def count_ended():
                while letters := reader.poll():
                    values = (
                        wrapper_of(r).original.value if self.daemons else r.value() for r in letters
                    )
                    self.dead |= {int(value.split()[0]) for value in values}
                self.journal.read()
                return len(self.dead | self.journal.saved_at.keys())

            def has_ended():
                time.sleep(0.5)
                return count_ended() == len(self.sent)

            wait_for(has_ended, f"{len(self.sent)} records", 120, count_ended)
        for process in [*self.consumers, *self.daemons]:
            if process.process.returncode is None and self.daemons:
                process.stop()

    def check_database(self):
        rows = {number for (number,) in self.database.run("SELECT number FROM entries")}
        assert rows == {n for n in self.journal.saved_at if self.sent[n][1] == "db"}
