"""A step of the clock is followed only when the broker's clock agrees with it."""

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
    wait_logged(instance, "has stepped by +3600.0 s and the broker's has not")
    produce(brokers, instance.tiers[0], [{"value": b"due", "headers": plain_headers(target, 2500)}])
    assert [record.value() for record in read(brokers, target, 1)] == [b"due"]


def test_a_step_that_mends_the_clock_is_followed(instance, brokers, name):
    target = create_topic(brokers, f"{name}-orders")
    instance.step_clock(HOUR_S)
    instance.start()
    wait_for(instance.is_ready, "retryd to be ready")

    instance.step_clock(0)
    wait_logged(instance, "following the system's clock, which has stepped by -3600.0 s")
    records = [
        {"value": b"%d" % delay_ms, "partition": 0, "headers": plain_headers(target, delay_ms)}
        for delay_ms in (600_000, 1)
    ]
    produce(brokers, instance.tiers[0], records)
    assert [record.value() for record in read(brokers, target, 1)] == [b"1"]
