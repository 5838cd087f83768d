"""The whole cycle, with the Python client as the consumer that fails."""

import pytest
from retry_pb2 import DEAD_REASON_EXHAUSTED

from support.records import create_topic, header, produce, read, wrapper_of
from support.retries import time_ms

EXPONENTIAL_MS = [500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]


@pytest.mark.parametrize(
    ("policy", "options_ms", "deliveries", "target"),
    [
        pytest.param("exponential", EXPONENTIAL_MS, 9, "{0}.{0}-group.retry", id="exponential"),
        pytest.param("100,200,300,400", [100, 200, 300, 400], 5, "{0}", id="four options"),
    ],
)
def test_a_record_that_always_fails_is_delivered_once_more_than_it_has_options(
    brokers, daemon, make_driver, name, policy, options_ms, deliveries, target
):
    create_topic(brokers, name)
    produce(brokers, name, [{"key": b"key", "value": b"\x00\xff"}])
    driver = make_driver("python", prefix=name, policy=policy, fail="always")
    (letter,) = read(brokers, daemon.dlq, 1, timeout_s=300)

    target = target.format(name)
    handled = driver.events("handled")
    assert [event["attempt"] for event in handled] == list(range(deliveries))
    assert [event["read_from"] for event in handled] == [name] + [target] * len(options_ms)
    assert {(event["key"], event["value"]) for event in handled} == {(b"key", b"\x00\xff")}

    back = [record for record in read(brokers, target) if header(record, "retryd-id")]
    for sent, record, ms in zip(read(brokers, daemon.tiers[0]), back, options_ms, strict=True):
        assert time_ms(record) >= time_ms(sent) + ms

    dead = wrapper_of(letter)
    assert (dead.dead_reason, dead.original.value) == (DEAD_REASON_EXHAUSTED, b"\x00\xff")
    assert [failure.message for failure in dead.failures] == ["boom"] * deliveries
