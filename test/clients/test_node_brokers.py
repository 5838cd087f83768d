"""The Node client follows leaders and coordinators itself. These tests start brokers for that."""

import os
import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest

from faults.cluster import Cluster
from support.broker import ROOT, Broker, free_port
from support.commits import commits
from support.records import committed, create_topic, produce, read, wrapper_of

pytestmark = pytest.mark.long

SIGNING_IN = """
import { Consumer, Scheduler } from "retryd";
const [address, password, topic] = process.argv.slice(1);
const sasl = { mechanism: "PLAIN", username: "ann", password };
const kafka = { bootstrapBrokers: [address], sasl };
const scheduler = new Scheduler({ kafka, tiers: [[0, topic]] });
const consumer = new Consumer({
  ...{ kafka, group: topic, topics: [topic] },
  onAssign: () => scheduler.cancel("id"),
  handler: () => consumer.stop(),
});
await consumer.run();
await scheduler.close();
"""


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    port, controller, signed = free_port(), free_port(), free_port()
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="s3cret";'
    ports = {"PLAINTEXT": port, "CONTROLLER": controller, "SASL_PLAINTEXT": signed}
    settings = {
        "listeners": ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SASL_PLAINTEXT:SASL_PLAINTEXT",
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
    }
    broker = Broker(tmp_path_factory.mktemp("kafka"), port, settings).start()
    broker.signed_address = f"127.0.0.1:{signed}"
    yield broker
    broker.kill()


@pytest.fixture
def cluster(tmp_path):
    def start(command, log):
        return subprocess.Popen(command, stdout=log, stderr=log)

    cluster = Cluster(tmp_path, lambda: SimpleNamespace(address="127.0.0.1", start=start))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.kill()


def test_it_signs_in_or_says_why_not(broker, name):
    def run(password):
        script = ["--input-type=module", "-e", SIGNING_IN, broker.signed_address, password, name]
        path = {"PATH": f"{ROOT}/build/clients/node/runtime/bin:{os.environ['PATH']}"}
        options = {"capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(["node", *script], cwd=ROOT / "clients/node", env=path, **options)

    create_topic(broker.address, name)
    signed_in, refused = run("s3cret"), run("mistyped")
    assert signed_in.returncode == 0, signed_in.stderr
    assert committed(broker.address, name, name).offset == 1
    assert refused.returncode == 1
    assert "Invalid username or password" in refused.stderr
    assert "mistyped" not in refused.stderr


def test_it_outlasts_its_only_broker(broker, name, oracle, make_driver):
    """The broker dies during a call, so that call's wrapper and commit find nobody."""
    brokers, is_down = broker.address, threading.Event()
    tier = create_topic(brokers, f"{name}-act-00h01m")
    produce(brokers, create_topic(brokers, name), [{"value": b"before"}, {"value": b"during"}])
    oracle.decide = lambda call: "fail" if call.value == "before" or is_down.wait(120) else ""
    driver = make_driver("node", brokers=brokers, prefix=name, policy=100, ask=oracle.address)
    driver.wait("retried")
    broker.kill()
    is_down.set()
    driver.until(lambda: "cannot reach the group" in driver.log_text(), "a warning")

    broker.start()
    produce(brokers, name, [{"value": b"after"}])
    driver.until(lambda: committed(brokers, f"{name}-group", name).offset == 3, "the commit")
    values = {wrapper_of(record).original.value for record in read(brokers, tier)}
    assert values == {b"before", b"during", b"after"}


def test_a_log_that_was_cut_and_has_grown_again_is_read_from_the_cut(broker, name, make_driver):
    """To a consumer, a broker that comes back with less is an unclean election."""
    brokers, segment = broker.address, broker.folder / f"data/{name}-0/{0:020}.log"
    produce(brokers, create_topic(brokers, name), [{"value": b"kept"}])
    kept_bytes = segment.stat().st_size
    produce(brokers, name, [{"value": b"cut"}] * 2)
    driver = make_driver("node", brokers=brokers, prefix=name, policy=100, session_ms=300_000)
    driver.until(lambda: committed(brokers, f"{name}-group", name).offset == 3, "the commit")

    driver.process.send_signal(signal.SIGSTOP)
    broker.kill()
    os.truncate(segment, kept_bytes)
    broker.start()
    new = [b"new-%d" % n for n in range(4)]
    produce(brokers, name, [{"value": value} for value in new])
    driver.process.send_signal(signal.SIGCONT)
    driver.wait_saved(new[-1])
    assert [event["value"] for event in driver.events("handled")] == [b"kept", b"cut", b"cut", *new]
    assert "has lost its end, and is read again from 1" in driver.log_text()


def test_it_goes_on_without_each_of_three_brokers(cluster, name, make_driver):
    """One of them is the coordinator, and each leads a partition of every topic at first."""
    brokers, tier, sent = cluster.brokers, f"{name}-act-00h01m", set()
    for topic in (name, tier):
        cluster.create(topic, 3)
    driver = make_driver("node", brokers=brokers, prefix=name, policy=100, fail="always")
    driver.wait("ready")

    def send(count):
        values = [b"%d" % n for n in range(len(sent), len(sent) + count)]
        produce(brokers, name, [{"key": value, "value": value} for value in values])
        sent.update(values)

    def offsets():
        live = [node.address for node in cluster.nodes if node.process.poll() is None]
        answers = [commits(address, f"{name}-group", name, [0, 1, 2]) for address in live]
        return sum(commit.offset for answer in answers if answer for commit in answer.values())

    for node in cluster.nodes:
        send(2000)
        node.kill()
        send(100)
        driver.until(lambda: offsets() == len(sent), "the commits")
        assert {wrapper_of(record).original.value for record in read(brokers, tier)} == sent
        if node is not cluster.nodes[-1]:
            node.start()
            cluster.wait_healthy()
