"""The faults. Each strikes, lasts a while, and undoes what an operator would undo."""

import contextlib
import errno
import json
import signal
import sqlite3
import time
import uuid
from collections.abc import Callable
from typing import NamedTuple

from confluent_kafka import KafkaException, Producer

from faults.cluster import PATIENCE_S, UNSEALED, eventually
from faults.hosts import severed
from faults.instance import PARTITIONS, SESSION_MS
from faults.traffic import plain_headers
from support.waiting import wait_for

SESSION_S = SESSION_MS / 1000
PAGE_BYTES = 16384


class Kind(NamedTuple):
    strike: Callable
    weight: int
    tags: set
    avoids: set


KINDS = {}


def kind(weight, tags, avoids=""):
    """Faults overlap unless one avoids a tag of the other. These tags mean more:

    instance   has an instance to itself
    takeover   can make the others take that instance's partitions
    quiet      does not hold up a takeover, so one can be timed beside it
    store      gives up the copy in a store; `log` gives up Kafka's. Both at once lose records
    root       needs namespaces
    """

    def register(strike):
        KINDS[strike.__name__] = Kind(strike, weight, set(tags.split()), set(avoids.split()))
        return strike

    return register


def stay_away(fault):
    """Long enough for a takeover, or else so short that the return races it."""
    is_long = fault.is_timed or fault.random.random() < 0.5
    time.sleep(SESSION_S + 2 if is_long else fault.random.uniform(0, SESSION_S))


@contextlib.contextmanager
def killed(rig, fault):
    fault.instance.kill()
    rig.note_loss(fault)
    yield
    stay_away(fault)
    fault.instance.start()


@kind(5, "instance takeover")
def kill(rig, fault):
    with killed(rig, fault):
        pass


@kind(3, "instance")
def restart(rig, fault):
    fault.instance.process.terminate()
    status = fault.instance.process.wait(PATIENCE_S)
    assert status >= 0, f"it died of signal {-status} while stopping"
    time.sleep(fault.random.uniform(0, 3))
    fault.instance.start()


@kind(4, "instance takeover")
def freeze(rig, fault):
    fault.instance.process.send_signal(signal.SIGSTOP)
    rig.note_loss(fault)
    stay_away(fault)
    fault.instance.process.send_signal(signal.SIGCONT)


@kind(3, "instance takeover store")
def delete_store(rig, fault):
    if fault.choose("under the running process", "after a kill") == "under the running process":
        fault.instance.delete_store()
        time.sleep(1)
    with killed(rig, fault):
        fault.instance.delete_store()


@kind(3, "instance takeover store")
def corrupt_store(rig, fault):
    store = fault.instance.store
    with killed(rig, fault):
        with contextlib.closing(sqlite3.connect(store)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        data = bytearray(store.read_bytes())
        damage = fault.choose("header", "pages", "cut short", "payloads")
        if damage == "header":
            data[:100] = fault.random.randbytes(100)
        elif damage == "pages":
            for start in range(PAGE_BYTES * fault.random.randint(1, 3), len(data), 3 * PAGE_BYTES):
                data[start : start + PAGE_BYTES] = fault.random.randbytes(PAGE_BYTES)
        elif damage == "cut short":
            del data[len(data) // 2 :]
        else:
            data = data.replace(b"after:", b"aFter:")
        store.write_bytes(data)


@kind(3, "instance store root")
def full_disk(rig, fault):
    ballast = fault.instance.disk / "ballast"
    with ballast.open("wb", buffering=0) as file:
        for _ in range(16):  # Again and again, to take whatever the store frees.
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            time.sleep(0.4)
    ballast.unlink()


@kind(4, "instance takeover root")
def partition_instance(rig, fault):
    ours, brokers = fault.instance.host, [node.host for node in rig.cluster.nodes]
    shapes = ["from all brokers", "from all replies"] + ["from one broker"] * (not fault.is_timed)
    shape = fault.choose(*shapes)
    if shape == "from one broker":
        brokers = [fault.random.choice(brokers)]
    pairs = [(broker, ours) for broker in brokers]
    if shape != "from all replies":
        pairs += [(ours, broker) for broker in brokers]
    with severed(pairs):
        rig.note_loss(fault)
        stay_away(fault)


@kind(2, "instance takeover pause", avoids="log brokers pause")
def paused_takeover(rig, fault):
    def ask(method):
        path = f"/api/v1/pauses/{rig.traffic.topics['go']}"

        def is_done():
            with contextlib.suppress(OSError):
                return fault.instance.is_ready() and fault.instance.request(method, path)[0] == 200

        wait_for(is_done, f"{method} {path}", PATIENCE_S)

    ask("PUT")
    time.sleep(2)
    kill(rig, fault)
    ask("DELETE")


def step_clock(fault, sign):
    fault.instance.step_clock(sign * fault.choose(3, 600, 7200))
    time.sleep(fault.random.uniform(3, 7))
    fault.instance.step_clock(0)


@kind(2, "instance quiet")
def clock_forward(rig, fault):
    step_clock(fault, 1)


@kind(2, "instance quiet")
def clock_back(rig, fault):
    step_clock(fault, -1)


@kind(3, "instance quiet")
def fatal_producer_error(rig, fault):
    switch = fault.instance.fatal_switch
    switch.touch()
    wait_for(lambda: not switch.exists(), "the producer to fail", PATIENCE_S)


@kind(2, "brokers", avoids="brokers topic")
def restart_broker(rig, fault):
    node = rig.cluster.nodes[fault.choose(0, 1, 2)]
    node.process.send_signal(signal.Signals[fault.choose("SIGTERM", "SIGKILL")])
    node.process.wait(PATIENCE_S)
    node.start()


@kind(1, "brokers root", avoids="brokers topic")
def partition_broker(rig, fault):
    hosts = [each.host for each in rig.cluster.nodes + rig.instances]
    alone = hosts.pop(fault.choose(0, 1, 2))
    with severed([(alone, other) for other in hosts] + [(other, alone) for other in hosts]):
        time.sleep(8)


@kind(0.5, "brokers", avoids="brokers topic")
def broker_outage(rig, fault):
    rig.cluster.kill()
    time.sleep(fault.random.uniform(0, 4))
    for node in rig.cluster.nodes:
        node.start()


@kind(3, "leaders", avoids="brokers leaders")
def move_leaders(rig, fault):
    rig.cluster.move_leaders(fault.random)


def replace_target(rig, fault, absent_s):
    topic = rig.traffic.topics["doomed"]
    rig.archive.save_for_good(topic)
    rig.cluster.delete(topic)
    time.sleep(absent_s)
    rig.cluster.create(topic, fault.choose(1, 2, 3))


@kind(2, "topic target quiet", avoids="target")
def delete_target(rig, fault):
    replace_target(rig, fault, 7)  # Longer than [retry] missing_target_grace.


@kind(2, "topic target quiet", avoids="target")
def recreate_target(rig, fault):
    replace_target(rig, fault, 0)


def wait_until_stored(rig, topic, ends):
    """What no instance has read yet would be lost with the log, whatever retryd did."""

    def is_stored():
        commits = rig.cluster.commits(rig.group, topic)
        return all(
            json.loads(commits[partition].metadata or "{}").get("read", 0) >= end
            for partition, end in ends.items()
        )

    eventually(is_stored, f"retryd to have read {topic}")


@kind(1.5, "topic log", avoids="log store transaction")
def recreate_retry_topic(rig, fault):
    topic = rig.tiers[fault.choose(0, 1)]
    rig.archive.save_for_good(topic)
    wait_until_stored(rig, topic, rig.cluster.ends(topic))
    rig.cluster.delete(topic)
    rig.note_last_copies()
    if fault.choose("by an operator", "by retryd") == "by an operator":
        rig.cluster.create(topic, PARTITIONS)
    rig.cluster.configure(topic, UNSEALED)


@kind(1.5, "topic log", avoids="log store")
def trim_retry_topic(rig, fault):
    topic = rig.tiers[fault.choose(0, 1)]
    rig.archive.save(topic)
    ends = rig.cluster.ends(topic)
    rig.archive.save(topic)
    wait_until_stored(rig, topic, ends)
    rig.cluster.trim(topic, ends)
    rig.note_last_copies()


@kind(3, "transaction quiet", avoids="transaction brokers")
def abort_transaction(rig, fault):
    """Writes to every partition in a transaction that commits, then in one that aborts."""
    name = f"transaction {uuid.uuid4().hex}"
    settings = {"transactional.id": rig.prefix, "transaction.timeout.ms": 20000}
    headers = plain_headers(rig.traffic.topics["plain"], 0)

    def transact():
        producer = Producer(rig.cluster.client | settings)
        producer.init_transactions(30)
        for end in (producer.commit_transaction, producer.abort_transaction):
            producer.begin_transaction()
            for topic in rig.tiers:
                producer.list_topics(topic, 30)
                for serial in range(10 * PARTITIONS):
                    key = f"{name} {end.__name__} {topic} {serial}"
                    producer.produce(topic, key, key, serial % PARTITIONS, headers=headers)
            if producer.flush(30):
                raise KafkaException("the transaction's records are still on their way")
            end(30)
        return True

    eventually(transact, "a transaction to abort")
