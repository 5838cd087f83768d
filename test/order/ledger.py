"""A ledger whose handler refuses a gap, and the faults that it is run through."""

import collections
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Producer

from order.consumers import CONSUMERS
from support.records import create_topic
from support.scene import wait_shared
from support.waiting import wait_for

ACCOUNTS = 1000
FAILURE_SHARE = 0.01
POLICY = ",".join(["50", "100", *["200"] * 10])
OUTAGE_S = 2
EVENTS_A_SECOND = 3000
STALL_S = 120


class Ledger:
    """An event is "ACCOUNT NUMBER AMOUNT". One that it has applied already changes nothing."""

    def __init__(self, seed):
        self.balances = collections.Counter()
        self.applied = 0
        self.outage = None  # The answer to every call, while there is one.
        self.answers = collections.Counter()
        self._next_numbers = collections.Counter()
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def decide(self, call):
        account, number, amount = call.value.split()
        with self._lock:
            outcome = self.outage or self._apply(account, int(number), int(amount))
            self.answers[outcome] += 1
        return {"gap": "fail", "repeat": "ok"}.get(outcome, outcome)

    def _apply(self, account, number, amount):
        if number > self._next_numbers[account]:
            return "gap"
        if self._random.random() < FAILURE_SHARE:
            return "fail"
        if number < self._next_numbers[account]:
            return "repeat"
        self._next_numbers[account] += 1
        self.balances[account] += amount
        self.applied += 1
        return "ok"


class Campaign:
    """Two instances, and a group with the given kinds of consumer, at least two members in all."""

    def __init__(self, brokers, topic, partitions, make_daemon, make_driver, seed):
        self.brokers = brokers
        self.topic = create_topic(brokers, topic, partitions)
        self.make_driver = make_driver
        self.random = random.Random(seed)
        self.ledger = Ledger(seed)
        self.sequences = collections.defaultdict(list)
        self.daemons = [make_daemon().start(), make_daemon().start()]
        self.members = []
        self.may_send = 0
        self.is_over = False
        wait_shared(*self.daemons)

    def start(self, kinds, **options):
        self.options = options | {"prefix": self.daemons[0].prefix, "policy": POLICY}
        self.members = [self.join(kind) for kind in kinds * (2 if len(kinds) == 1 else 1)]
        for _, driver in self.members:
            driver.wait("ready")
        return self

    def join(self, kind):
        language, options = CONSUMERS[kind]
        return kind, self.make_driver(
            language, quiet=True, session_ms=4000, **self.options | options
        )

    def run(self, count, rounds):
        """Each fault has a stretch of the events, and strikes once a third of that is applied."""
        faults = [
            self.stop_a_dependency,
            self.stop_everything,
            self.kill_a_consumer,
            self.rebalance,
            self.kill_an_instance,
            self.delete_a_store,
        ] * rounds
        self.random.shuffle(faults)
        stretch = count // len(faults)
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(self.feed, count, random.Random(self.random.random()))
            try:
                for number, fault in enumerate(faults):
                    self.may_send = (number + 1) * stretch
                    self.wait_applied(number * stretch + stretch // 3)
                    self.may_send += stretch // 3
                    fault()
                self.may_send = count
                self.wait_applied(count)
            finally:
                self.is_over = True
                feeding.result()

    def feed(self, count, chance):
        settings = {"enable.idempotence": True, "partitioner": "murmur2_random", "linger.ms": 20}
        producer = Producer({"bootstrap.servers": self.brokers} | settings)
        for sent in range(count):
            if sent % 100 == 0:
                producer.poll(0)
                time.sleep(100 / EVENTS_A_SECOND)
            while sent >= self.may_send and not self.is_over:
                time.sleep(0.05)
            if self.is_over:
                break
            account = f"account-{chance.randrange(ACCOUNTS)}"
            events = self.sequences[account]
            events.append(f"{account} {len(events)} {chance.randint(-500, 1000)}")
            producer.produce(self.topic, events[-1], account)
        assert producer.flush(STALL_S) == 0

    def wait_applied(self, count):
        def is_applied():
            for kind, driver in self.members:
                assert driver.process.poll() is None, f"{kind} exited"
            assert not self.ledger.answers["gap"], "the handler refused a gap"
            return self.ledger.applied >= count

        wait_for(is_applied, f"{count} events", STALL_S, lambda: self.ledger.applied)

    def outage(self, answer):
        before = self.ledger.answers[answer]
        self.ledger.outage = answer
        wait_for(lambda: self.ledger.answers[answer] > before, "a call in the outage", STALL_S)
        time.sleep(OUTAGE_S)
        self.ledger.outage = None

    def stop_a_dependency(self):
        self.outage("unavailable ledger-db")

    def stop_everything(self):
        self.outage("listed")

    def kill_a_consumer(self):
        kind, driver = self.members.pop(self.random.randrange(len(self.members)))
        driver.kill()
        self.members.append(self.join(kind))
        self.members[-1][1].wait("ready")

    def rebalance(self):
        """A member joins, and the oldest leaves."""
        kind, oldest = self.members.pop(0)
        self.members.append(self.join(kind))
        self.members[-1][1].wait("ready")
        oldest.stop()

    def kill_an_instance(self):
        daemon = self.random.choice(self.daemons)
        daemon.kill()
        daemon.start()

    def delete_a_store(self):
        daemon = self.random.choice(self.daemons)
        daemon.kill()
        daemon.delete_store()
        daemon.start()
