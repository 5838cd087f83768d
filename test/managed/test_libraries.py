"""The libraries under each limit of the managed services."""

import functools
import os
import subprocess

import pytest

from order.consumers import CONSUMERS
from order.group import Group
from support.broker import ROOT
from support.driver import LANGUAGES
from support.records import create_topic, produce, read, settings_of, wrapper_of

MIB = 1 << 20
# Spring shares all of this with the plain Java consumer.
each_library = pytest.mark.parametrize("language", [x for x in LANGUAGES if x != "spring"])


@pytest.fixture
def start(make_driver, gateway, name):
    return functools.partial(make_driver, brokers=gateway.address, prefix=name, policy=100)


@pytest.fixture
def tier(brokers, name):
    return create_topic(brokers, f"{name}-act-00h01m", config={"max.message.bytes": 100_000})


@each_library
def test_wrappers_do_without_the_codecs_that_are_refused(
    start, gateway, brokers, name, tier, language
):
    gateway.codecs = ["none", "gzip"]
    values = [b"%d" % n * 5000 for n in range(10)] + [b"x" * 300_000]  # The last needs gzip.
    produce(brokers, create_topic(brokers, name), [{"value": value} for value in values])
    start(language, fail="always").wait("retried", len(values))
    assert {wrapper_of(record).original.value for record in read(brokers, tier)} == set(values)
    assert gateway.refusals >= 2


@each_library
def test_a_schedule_does_without_compression(start, gateway, brokers, tier, language):
    gateway.codecs = ["none"]
    driver = start(language, schedule=True)
    driver.process.communicate(b"schedule - 1 %s\n" % (b"x" * 2000), 120)
    assert len(driver.events("done")) == len(read(brokers, tier)) == 1
    assert gateway.refusals > 0


@each_library
def test_an_own_topic_is_as_large_as_a_source_at_the_cap(start, gateway, brokers, name, language):
    """And a limit that the broker does not report is lifted."""
    gateway.unreported = [b"retention.bytes"]
    source = create_topic(brokers, f"{name}-confluent", config={"max.message.bytes": 8 * MIB})
    create_topic(brokers, f"{source}.mended.retry", config={"retention.bytes": MIB})
    for group in ("created", "mended"):
        driver = start(language, topic=source, group=group)
        driver.wait("ready")
        driver.stop()
        found = settings_of(brokers, f"{source}.{group}.retry")
        assert (found["max.message.bytes"], found["retention.bytes"]) == (str(8 * MIB), "-1")


@each_library
def test_commits_are_few(start, gateway, brokers, name, language):
    create_topic(brokers, name)
    driver = start(language, quiet=True, **{"commit_ms": 250} if language == "java" else {})
    driver.wait("ready")
    gateway.expect_few_commits(f"{name}-group", lambda: produce(brokers, name, [{"value": b"x"}]))


@pytest.mark.parametrize("kind", [kind for kind in CONSUMERS if kind != "spring-batch"])
def test_order_keeps_49_keys_in_1024_bytes_with_few_commits(
    gateway, brokers, name, daemon, oracle, make_driver, kind
):
    group = Group(brokers, name, daemon, oracle, make_driver)
    group.start(kind, brokers=gateway.address).wait("ready")
    gateway.expect_few_commits(group.name, lambda: group.send(["ann"]))

    group.block([f"key{n}" for n in range(55)], followers=0)
    group.driver.wait("blocked")
    group.wait_committed(len(group.sequences["ann"]) + 49)
    group.wait_pending(49)
    group.send(list(group.sequences))
    group.release()
    group.wait_saved()
    group.expect_order()


TOKEN_PROGRAM = """
import base64, json, sys, time, confluent_kafka, retryd

def token(_):
    ends = time.time() + 3600
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, {"sub": "app", "exp": ends})]
    return "".join(base64.urlsafe_b64encode(p).decode().rstrip("=") + "." for p in parts), ends

config = {"bootstrap.servers": sys.argv[1], "auto.offset.reset": "earliest", "oauth_cb": token}
config |= {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}
retrier = retryd.Retrier("g", prefix=sys.argv[2])
consumer = retryd.Consumer(
    config, sys.argv[2:], lambda *_: 1 / 0, retrier, on_event=lambda _: consumer.stop()
)
consumer.run()
print(confluent_kafka.__file__)
"""


def test_oauth_cb_serves_on_the_oldest_confluent_kafka(ports, brokers, name, tier):
    produce(brokers, create_topic(brokers, name), [{"value": b"payment"}])
    oldest = str(ROOT / "build/confluent-kafka-oldest")
    python = ROOT / "build/clients/python/venv/bin/python"
    command = [python, "-c", TOKEN_PROGRAM, f"127.0.0.1:{ports['TOKEN']}", name]
    used = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": oldest}, timeout=120)
    assert used.decode().startswith(oldest)
    assert wrapper_of(read(brokers, tier, 1)[0]).original.value == b"payment"
