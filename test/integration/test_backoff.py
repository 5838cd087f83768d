"""The whole cycle, with the Python client as the consumer that fails."""

import pytest
from retry_pb2 import DEAD_REASON_EXHAUSTED

from support.records import create_topic, header, produce, read, wrapper_of
from support.retries import time_ms

EXPONENTIAL_MS = [500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]


@pytest.mark.parametrize(
    ("policy", "options_ms", "deliveries", "destination"),
    [
        pytest.param("exponential", EXPONENTIAL_MS, 9, "own", id="exponential"),
        pytest.param("100,200,300,400", [100, 200, 300, 400], 5, "original", id="four options"),
    ],
)
def test_a_record_that_always_fails_is_delivered_once_more_than_it_has_options(
    brokers, daemon, make_driver, name, policy, options_ms, deliveries, destination
):
    create_topic(brokers, name)
    produce(brokers, name, [{"key": b"key", "value": b"\x00\xff"}])
    driver = make_driver(
        "python", prefix=name, policy=policy, destination=destination, fail="always"
    )
    (letter,) = read(brokers, daemon.dlq, 1, timeout_s=300)

    target = name if destination == "original" else f"{name}.{name}-group.retry"
    handled = driver.events("handled")
    assert [event["attempt"] for event in handled] == list(range(deliveries))
    assert {event["record_topic"] for event in handled} == {name}
    assert {(event["key"], event["value"]) for event in handled} == {(b"key", b"\x00\xff")}

    back = [record for record in read(brokers, target) if header(record, "retryd-id")]
    for sent, record, ms in zip(read(brokers, daemon.tiers[0]), back, options_ms, strict=True):
        assert time_ms(record) >= time_ms(sent) + ms

    dead = wrapper_of(letter)
    assert (dead.dead_reason, dead.original.value) == (DEAD_REASON_EXHAUSTED, b"\x00\xff")
    assert [failure.message for failure in dead.failures] == ["boom"] * deliveries
