"""The machine's clock is followed only when the broker's agrees with it."""

import pytest

from faults.hosts import Loopback
from faults.instance import Instance
from faults.traffic import plain_headers
from support.broker import ROOT
from support.records import create_topic, produce, read
from support.waiting import wait_for

HOUR_S = 3600


@pytest.fixture
def instance(brokers, name, tmp_path):
    instance = Instance(tmp_path, brokers, name, ROOT / "build/retryd", Loopback())
    yield instance
    instance.kill()


def wait_logged(instance, text):
    wait_for(lambda: instance.logged(text), f"the log to say {text!r}")


def test_a_wrong_step_releases_nothing_early(instance, brokers, name):
    target = create_topic(brokers, f"{name}-orders")
    instance.start()
    wait_for(instance.is_ready, "retryd to be ready")
    produce(brokers, instance.tiers[0], [{"headers": plain_headers(target, 600_000)}])
    wait_for(lambda: instance.metric("retryd_pending") == 1, "the record to wait")

    instance.step_clock(HOUR_S)
    wait_logged(instance, "differs from the broker's by +3")
    produce(brokers, instance.tiers[0], [{"value": b"due", "headers": plain_headers(target, 2500)}])
    assert [record.value() for record in read(brokers, target, 1)] == [b"due"]


@pytest.mark.parametrize("has_state_topic", [True, False])
def test_a_clock_that_is_ahead_at_the_start_releases_nothing_early(
    instance, brokers, name, has_state_topic
):
    target = create_topic(brokers, f"{name}-orders")
    stamped = {"message.timestamp.type": "LogAppendTime"}
    for topic in (*instance.tiers, instance.dlq, f"{name}-state-progress"):
        create_topic(brokers, topic, config=stamped)
    records = [
        {"value": b"%d" % delay_ms, "headers": plain_headers(target, delay_ms)}
        for delay_ms in (600_000, 2000)
    ]
    produce(brokers, instance.tiers[0], records)

    instance.configure({"retry": {"create_topics": has_state_topic}})
    instance.step_clock(HOUR_S)
    instance.start()
    if not has_state_topic:
        wait_logged(instance, "to learn the broker's time")
        create_topic(brokers, f"{name}-state", config=stamped)
    (back,) = read(brokers, target, 1)
    assert back.value() == b"2000"
    assert back.timestamp()[1] >= read(brokers, instance.tiers[0])[1].timestamp()[1] + 2000
    wait_for(lambda: instance.metric("retryd_pending") == 1, "the other record to go on waiting")
    assert instance.metric("retryd_overdue_seconds") == 0


def test_a_clock_that_is_behind_holds_nothing_back(instance, brokers, name):
    target = create_topic(brokers, f"{name}-orders")
    instance.step_clock(-HOUR_S)
    instance.start()
    wait_for(instance.is_ready, "retryd to be ready")
    produce(brokers, instance.tiers[0], [{"headers": plain_headers(target, 100)}])
    (back,) = read(brokers, target, 1)
    assert back.timestamp()[1] >= read(brokers, instance.tiers[0])[0].timestamp()[1] + 100


def test_a_step_that_mends_the_clock_is_followed(instance, brokers, name):
    target = create_topic(brokers, f"{name}-orders")
    instance.step_clock(HOUR_S)
    instance.start()
    wait_for(instance.is_ready, "retryd to be ready")

    instance.step_clock(0)
    records = [
        {"value": b"%d" % delay_ms, "partition": 0, "headers": plain_headers(target, delay_ms)}
        for delay_ms in (600_000, 1)
    ]
    produce(brokers, instance.tiers[0], records)
    assert [record.value() for record in read(brokers, target, 1)] == [b"1"]
