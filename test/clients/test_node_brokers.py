"""The Node client follows leaders and coordinators itself. These tests start brokers for that."""

import json
import os
import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest

from faults.cluster import Cluster
from support.broker import ROOT
from support.commits import commits
from support.records import committed, create_topic, produce, read, wrapper_of
from support.secured import PASSWORD, SecuredBroker

pytestmark = pytest.mark.long

SIGNING_IN = """
import { Consumer, Scheduler } from "retryd";
const [kafka, topic] = [JSON.parse(process.argv[1]), process.argv[2]];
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
    login = "org.apache.kafka.common.security"
    settings = {
        "super.users": "User:ANONYMOUS;User:retryd",
        "listener.name.both.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.both.scram-sha-256.sasl.jaas.config": f"{login}.scram.ScramLoginModule "
        "required;",
    }
    broker = SecuredBroker(tmp_path_factory.mktemp("kafka"), ["BOTH"], settings).start()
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


def sign_in(address, topic, **settings):
    kafka = json.dumps({"bootstrapBrokers": [address], **settings})
    return subprocess.run(
        ["node", "--input-type=module", "-e", SIGNING_IN, kafka, topic],
        cwd=ROOT / "clients/node",
        env={"PATH": f"{ROOT}/build/clients/node/runtime/bin:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("listener", "mechanism", "refusal"),
    [("SASL", "PLAIN", "Invalid username or password"), ("BOTH", "SCRAM-SHA-256", "credentials")],
)
def test_it_signs_in_or_says_why_not(broker, name, listener, mechanism, refusal):
    def run(password):
        sasl = {"mechanism": mechanism, "username": "retryd", "password": password}
        tls = {"tls": {"ca": broker.certificate.read_text()}} if listener == "BOTH" else {}
        return sign_in(broker.at[listener], name, sasl=sasl, **tls)

    create_topic(broker.address, name)
    signed_in, refused = run(PASSWORD), run("mistyped")
    assert signed_in.returncode == 0, signed_in.stderr
    assert committed(broker.address, name, name).offset == 1
    assert refused.returncode == 1
    assert refusal in refused.stderr
    assert "mistyped" not in refused.stderr


def test_it_refuses_a_broker_whose_certificate_it_does_not_trust(broker, name):
    create_topic(broker.address, name)
    refused = sign_in(broker.at["TLS"], name, tls={})
    assert refused.returncode == 1
    assert "self-signed certificate" in refused.stderr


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
